"""The method that takes a step's channel from the circuit once, and iterates it natively."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import product

import numpy as np

from qrecall.circuits.lowering.between import qubit_count
from qrecall.circuits.lowering.encoding import Encoding, input_angles
from qrecall.circuits.simulators.fusion import piece_matrices, reunitarized
from qrecall.circuits.simulators.method import (
    CircuitMethod,
    Simulated,
    aer_memory,
    without_ancillas,
)
from qrecall.circuits.simulators.simulator import superoperator
from qrecall.circuits.synthesis.step import Piece, Step
from qrecall.reservoirs._support.arrays import (
    Complexes,
    Floats,
    dagger,
    to_hermitian,
    to_real,
    without_fastest,
)
from qrecall.reservoirs._support.quotas import TooLargeError, memory_limit
from qrecall.reservoirs.engines.banded.injection import FROM_SAMPLES, SAMPLED_INPUTS
from qrecall.reservoirs.engines.banded.stepper import NativeStepper, checked_memory
from qrecall.reservoirs.engines.transfer import Transfer, TransferStepper
from qrecall.reservoirs.formulas.block_product import LocalGate, block_product
from qrecall.reservoirs.method import Footprint, Stepper
from qrecall.reservoirs.model.reservoir import Reservoir
from qrecall.reservoirs.spaces.fock import FockSpace, shared
from qrecall.reservoirs.spaces.state import State

MOST_NOISY_QUBITS = 5


@dataclass(frozen=True, repr=False)
class Compiled(CircuitMethod):
    """The results of `Aer`, to 1e-9, at the speed of the native engines.

    It takes the same synthesis, backend, noise_model and qubits. Without noise it works on the code
    words alone and reaches the sizes that `Exact` does. With noise it takes up to five qubits.

    >>> from qrecall import simulate
    >>> bosons = Reservoir.random("boson", sites=4, levels=5, seed=1)  # 12 qubits
    >>> simulate(bosons, [0.1, 0.7], Compiled()).error < 1e-4
    True
    """

    def footprint(self, reservoir: Reservoir) -> Footprint:
        memory = self.memory(reservoir)
        self.noise(qubit_count(reservoir))
        return Footprint(memory, batches=False)

    def memory(self, reservoir: Reservoir) -> int:
        qubits = qubit_count(reservoir)
        if not self.is_noisy:
            return checked_memory(reservoir, "Compiled", copies=2)
        if qubits > MOST_NOISY_QUBITS:
            advice = "Aer" if aer_memory(reservoir) <= memory_limit() else "fewer sites or levels"
            raise TooLargeError(
                f"Compiled takes at most {MOST_NOISY_QUBITS} noisy qubits, since their channel has "
                f"16**qubits entries; got {qubits}: use {advice}"
            )
        return 200 * 16**qubits

    def start(self, reservoirs: Sequence[Reservoir], initial: State, threads: int) -> Stepper:
        if self.is_noisy:
            circuits = (Simulated(self, reservoir, initial.space) for reservoir in reservoirs)
            return TransferStepper([_transfer(circuit, initial, threads) for circuit in circuits])
        model, steps = reservoirs[0], [self.synthesis.step(reservoir) for reservoir in reservoirs]
        conserved = all(step.conserving for step in steps)
        space = shared(replace(initial.space, conserved=conserved))
        blocks = zip(*(_unitary_blocks(step, space) for step in steps), strict=True)
        powers = range(1, model.virtual_nodes + 1)
        propagators = [
            np.stack([np.linalg.matrix_power(np.array(block), power) for power in powers], axis=1)
            for block in blocks
        ]
        return NativeStepper(model, propagators, initial, threads, [step.details for step in steps])


def _unitary_blocks(step: Step, space: FockSpace) -> list[Complexes]:
    """The gates between two nodes, multiplied out on the code words, in the sites' basis."""

    def multiplied(pieces: Sequence[Piece], power: int) -> list[Complexes]:
        gates = [
            LocalGate(Encoding(len(sites), space.levels).decode(matrix), sites)
            for (_, sites), matrix in zip(pieces, piece_matrices(pieces), strict=True)
        ]
        return [block_product(space, states, gates, power) for states in space.blocks]

    blocks = multiplied(step.pieces, step.repetitions)
    if step.frame:
        frames = multiplied(step.frame, 1)
        blocks = [f @ block @ dagger(f) for f, block in zip(frames, blocks, strict=True)]
    return list(map(reunitarized, blocks))


def _transfer(circuit: Simulated, initial: State, threads: int) -> Transfer:
    blocks, encoding = circuit.blocks, circuit.encoding
    size, site = 2**blocks.qubits, 2 ** (encoding.width * circuit.reservoir.input_sites)
    rest = size // site

    def applied(channel: Complexes, matrices: Complexes) -> Complexes:
        flat = matrices.mT.reshape(-1, size**2)
        return (flat @ channel.T).reshape(matrices.shape).mT

    def carried(matrices: Complexes) -> Floats:
        return to_real(without_fastest(matrices, site)).reshape(*matrices.shape[:-2], -1)

    def embedded(entries: Floats) -> Complexes:
        sigma = to_hermitian(entries.reshape(*entries.shape[:-1], rest, rest))
        return np.kron(sigma, np.diag(np.eye(site)[0]))

    inputs = circuit.reservoir.input_sites
    # The first site's input changes fastest, as its weight does.
    samples = input_angles(np.array(list(product(SAMPLED_INPUTS, repeat=inputs)))[:, ::-1])
    sampled = [superoperator(blocks.inject.assign_parameters(row), threads) for row in samples]
    injections = np.tensordot(reduce(np.kron, [FROM_SAMPLES] * inputs), sampled, 1)
    evolve = np.linalg.matrix_power(superoperator(blocks.evolve, threads), blocks.repetitions)
    between, leave = (superoperator(part, threads) for part in (blocks.between, blocks.leave))
    states = np.array([applied(channel, embedded(np.eye(rest**2))) for channel in injections])
    features = []
    for _ in range(circuit.reservoir.virtual_nodes):
        states = applied(evolve, states)
        seen = without_ancillas(applied(leave, states), encoding.qubits).reshape(
            len(states) * rest**2, -1
        )
        features.append((circuit.observables @ seen.T).real.T.reshape(len(states), rest**2, -1))
    states = applied(between, states)

    def end_state(entries: Floats, weights: Floats) -> State:
        return circuit.state(np.tensordot(np.outer(weights, entries), states, 2))

    start = circuit.starting_matrix(initial)
    matrices = np.concatenate([carried(states), *features], axis=2)
    return Transfer(
        matrices, carried(np.pad(start, (0, size - len(start)))), end_state, circuit.details
    )
