"""The method that takes a step's channel from the circuit once, and iterates it natively."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial, reduce
from itertools import product

import numpy as np

from qrecall.circuits.lowering.between import qubit_count
from qrecall.circuits.lowering.code import Code
from qrecall.circuits.lowering.inputs import angles_of, require_rotation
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
from qrecall.reservoirs.engines.banded.engine import checked_memory
from qrecall.reservoirs.engines.dense import Dense
from qrecall.reservoirs.engines.products import FROM_PROBES, PROBES
from qrecall.reservoirs.engines.transfer import Transfer, TransferStepper
from qrecall.reservoirs.exact import Exact
from qrecall.reservoirs.formulas.block_product import LocalGate, block_product
from qrecall.reservoirs.method import Footprint, Stepper
from qrecall.reservoirs.model.cycle import Cycle
from qrecall.reservoirs.model.dynamics.gates import Gates
from qrecall.reservoirs.spaces.basis import NOTHING, Basis
from qrecall.reservoirs.spaces.state import Start, State

MOST_NOISY_QUBITS = 5


@dataclass(frozen=True, repr=False)
class Compiled(CircuitMethod):
    """The results of `Aer`, to 1e-9, at the speed of the native engines.

    It takes the same synthesis, backend, noise_model and qubits. Without noise it works on the code
    words alone and reaches the sizes that `Exact` does. With noise it takes up to five qubits.

    >>> from qrecall import Reservoir, simulate
    >>> bosons = Reservoir.random("boson", sites=4, levels=5, seed=1)  # 12 qubits
    >>> simulate(bosons, [0.1, 0.7], Compiled()).error < 1e-4
    True
    """

    def footprint(self, cycle: Cycle) -> Footprint:
        memory = self.memory(cycle)
        self.noise(qubit_count(cycle))
        return Footprint(memory, batches=False)

    def memory(self, cycle: Cycle) -> int:
        qubits = qubit_count(cycle)
        if not self.is_noisy and cycle.replace.is_rotation:
            return checked_memory(cycle, "Compiled", copies=2)
        if not self.is_noisy:
            return Dense().cost(cycle).memory
        require_rotation(cycle.replace)
        if qubits > MOST_NOISY_QUBITS:
            advice = "Aer" if aer_memory(cycle) <= memory_limit() else "fewer sites or levels"
            raise TooLargeError(
                f"Compiled takes at most {MOST_NOISY_QUBITS} noisy qubits, since their channel has "
                f"16**qubits entries; got {qubits}: use {advice}"
            )
        return 200 * 16**qubits

    def start(self, cycles: Sequence[Cycle], start: Start, threads: int) -> Stepper:
        if self.is_noisy:
            transfers = [_transfer(Simulated(self, cycle), threads) for cycle in cycles]
            return TransferStepper(cycles[0], transfers, start)
        return native(cycles, [self.synthesis.step(cycle) for cycle in cycles], start, threads)


def native(cycles: Sequence[Cycle], steps: Sequence[Step], start: Start, threads: int) -> Stepper:
    """The cycles with these gates in place of their motion, in the native engines."""
    kinds = {step.conserves for step in steps}
    conserves = kinds.pop() if len(kinds) == 1 else NOTHING
    gates = (
        Gates(cycles[0].sites, step, partial(_unitary_blocks, step), conserves, step.details)
        for step in steps
    )
    changed = [cycle.swapped(cycle.motion, own) for cycle, own in zip(cycles, gates, strict=True)]
    return Exact().start(changed, start, threads)


def _unitary_blocks(step: Step, space: Basis) -> list[Complexes]:
    """The gates between two nodes, multiplied out on the code words, in the sites' basis."""

    def multiplied(pieces: Sequence[Piece], power: int) -> list[Complexes]:
        gates = [
            LocalGate(Code(len(sites), space.levels).decode(matrix), sites)
            for (_, sites), matrix in zip(pieces, piece_matrices(pieces), strict=True)
        ]
        return [block_product(space, states, gates, power) for states in space.blocks]

    blocks = multiplied(step.pieces, step.repetitions)
    if step.frame:
        frames = multiplied(step.frame, 1)
        blocks = [f @ block @ dagger(f) for f, block in zip(frames, blocks, strict=True)]
    return list(map(reunitarized, blocks))


def _transfer(circuit: Simulated, threads: int) -> Transfer:
    blocks, code = circuit.blocks, circuit.code
    size, site = 2**blocks.qubits, 2 ** (code.width * circuit.cycle.replace.sites)
    rest = size // site

    def applied(channel: Complexes, matrices: Complexes) -> Complexes:
        flat = matrices.mT.reshape(-1, size**2)
        return (flat @ channel.T).reshape(matrices.shape).mT

    def carried(matrices: Complexes) -> Floats:
        return to_real(without_fastest(matrices, site)).reshape(*matrices.shape[:-2], -1)

    def embedded(entries: Floats) -> Complexes:
        sigma = to_hermitian(entries.reshape(*entries.shape[:-1], rest, rest))
        return np.kron(sigma, np.diag(np.eye(site)[0]))

    inputs = circuit.cycle.replace.sites
    # The first site's input changes fastest, as its weight does.
    samples = np.array(list(product(angles_of(*PROBES.T), repeat=inputs)))[:, ::-1]
    sampled = [superoperator(blocks.inject.assign_parameters(row), threads) for row in samples]
    injections = np.tensordot(reduce(np.kron, [FROM_PROBES] * inputs), sampled, 1)
    evolve = np.linalg.matrix_power(superoperator(blocks.evolve, threads), blocks.repetitions)
    between, leave = (superoperator(part, threads) for part in (blocks.between, blocks.leave))
    states = np.array([applied(channel, embedded(np.eye(rest**2))) for channel in injections])
    features = []
    for _ in range(circuit.cycle.nodes):
        states = applied(evolve, states)
        seen = without_ancillas(applied(leave, states), code.qubits).reshape(
            len(states) * rest**2, -1
        )
        features.append((circuit.observables @ seen.T).real.T.reshape(len(states), rest**2, -1))
    states = applied(between, states)

    def end_state(entries: Floats, weights: Floats) -> State:
        return circuit.state(np.tensordot(np.outer(weights, entries), states, 2))

    def carried_from(start: Start) -> Floats:
        matrix = circuit.starting_matrix(start)
        return carried(np.pad(matrix, (0, size - len(matrix))))

    matrices = np.concatenate([carried(states), *features], axis=2)
    return Transfer(matrices, carried_from, end_state, circuit.details)
