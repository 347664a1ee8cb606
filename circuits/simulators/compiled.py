"""The method that takes a step's channel from the circuit once, and iterates it natively."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import product

import numpy as np

from qrecall.circuits.listing import listing_of
from qrecall.circuits.lowering.inputs import angles_of, step_parameters
from qrecall.circuits.simulators import strings
from qrecall.circuits.simulators.bosons.uncut import with_uncut_bosons
from qrecall.circuits.simulators.bosons.working import Working
from qrecall.circuits.simulators.fusion import piece_blocks, reunitarized
from qrecall.circuits.simulators.listed import ListedRun
from qrecall.circuits.simulators.method import (
    CircuitMethod,
    Simulated,
    aer_memory,
    without_ancillas,
)
from qrecall.circuits.simulators.simulator import superoperator
from qrecall.circuits.synthesis.step import Step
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
from qrecall.reservoirs.engines.choice import cheapest
from qrecall.reservoirs.engines.products import FROM_PROBES, PROBES
from qrecall.reservoirs.engines.runs import Runs
from qrecall.reservoirs.engines.staged.engine import Staged
from qrecall.reservoirs.engines.transfer import Transfer, TransferStepper
from qrecall.reservoirs.engines.vectors.engine import Vectors
from qrecall.reservoirs.exact import Exact
from qrecall.reservoirs.formulas.splitters import uncut_of
from qrecall.reservoirs.method import Footprint, Stepper
from qrecall.reservoirs.model.cycle import Cycle
from qrecall.reservoirs.model.dynamics.gates import Gates
from qrecall.reservoirs.model.dynamics.instructions import Instructions
from qrecall.reservoirs.spaces.basis import NOTHING, NUMBER, Basis
from qrecall.reservoirs.spaces.state import Start, State

MOST_MULTIPLIED_OUT = 5
"""Noisy qubits, whose channel has 16**qubits entries."""


@with_uncut_bosons
@dataclass(frozen=True, repr=False)
class Compiled(CircuitMethod):
    """The method that gives `Aer`'s results for a reservoir, to 1e-9, in the native engines.

    It multiplies the circuit's gates out once, with their noise, and applies the result at every
    step. Without noise it reaches the sizes that `Exact` does. With noise it takes up to ten
    qubits, and is quickest up to five.

    Args:
        synthesis: How the evolution becomes gates: `Trotter()`, the default, or `Compact()`. Bosons
            without a cutoff need `Compact`.
        backend: A Qiskit backend whose noise is added, idle time included, on the qubits that the
            circuit would use. None means no device.
        noise_model: An Aer `NoiseModel` to use in place of the backend's noise, or without a
            backend. With neither, there is no noise.
        qubits: The backend's qubits to use, in order. None means its line of qubits with the lowest
            errors.

    Examples:
        >>> from qrecall import Reservoir, simulate
        >>> bosons = Reservoir.random("boson", sites=4, levels=5, seed=1)  # 12 qubits
        >>> simulate(bosons, [0.1, 0.7], Compiled()).error < 1e-4
        True
    """

    def footprint(self, cycle: Cycle) -> Footprint:
        memory = self.memory(cycle)
        self.noise(self.qubit_count(cycle))
        return Footprint(memory, batches=False)

    def memory(self, cycle: Cycle) -> int:
        qubits = self.qubit_count(cycle)
        if not self.is_noisy and _needs_working_basis(cycle):
            return Working().cost(cycle).memory
        if not self.is_noisy and cycle.is_plain:
            return checked_memory(cycle, "Compiled", copies=2)
        if not self.is_noisy:
            held = cycle if _runs_on_sites(cycle) else replace(cycle, sites=qubits, levels=2)
            return cheapest([Vectors(), Staged()], held)[1].memory
        if qubits > strings.MOST_QUBITS:
            fits = aer_memory(cycle, qubits) <= memory_limit()
            advice = "Aer" if fits else "fewer sites or levels"
            raise TooLargeError(
                f"Compiled takes at most {strings.MOST_QUBITS} noisy qubits; got {qubits}: use "
                + advice
            )
        return 200 * (16 if qubits <= MOST_MULTIPLIED_OUT else 4) ** qubits

    def started(self, cycles: Sequence[Cycle], start: Start, threads: int) -> Stepper:
        if not self.is_noisy:
            return noiseless(cycles, list(map(self.synthesis.step, cycles)), start, threads)
        circuits = [Simulated(self, cycle) for cycle in cycles]
        if circuits[0].blocks.qubits > MOST_MULTIPLIED_OUT:
            return Runs(list(map(strings.StringRun, circuits)), cycles[0].sites).at(start)
        if not cycles[0].replace.is_rotation:
            return Runs(list(map(ListedRun, circuits)), cycles[0].sites).at(start)
        return TransferStepper(cycles[0], [_transfer(each, threads) for each in circuits], start)


def _runs_on_sites(cycle: Cycle) -> bool:
    """A listing of gates needs qubits, where a fixed unitary can be cut down to the code words."""
    return cycle.has_propagator or cycle.levels == 2


def _needs_working_basis(cycle: Cycle) -> bool:
    return uncut_of(cycle) is not cycle and (bool(cycle.channel) or not cycle.has_propagator)


def noiseless(
    cycles: Sequence[Cycle], steps: Sequence[Step], start: Start, threads: int
) -> Stepper:
    """The cycles with these gates in place of their motion, in the native engines."""
    pairs = list(zip(cycles, steps, strict=True))
    if _needs_working_basis(cycles[0]):
        changed = [cycle.swapped(cycle.motion, _as_gates(step, NUMBER)) for cycle, step in pairs]
        return Working().start(changed, start, threads)
    if not _runs_on_sites(cycles[0]):
        runs = [ListedRun(Simulated(Compiled(), *pair)) for pair in pairs]
        return Runs(runs, cycles[0].sites).at(start)
    if not cycles[0].has_propagator:
        changed = [cycle.swapped(cycle.motion, _listed(cycle, step)) for cycle, step in pairs]
        return Exact().start(changed, start, threads)
    kinds = {step.conserves for step in steps}
    conserves = kinds.pop() if len(kinds) == 1 else NOTHING
    changed = [cycle.swapped(cycle.motion, _as_gates(step, conserves)) for cycle, step in pairs]
    return Exact().start(changed, start, threads)


def _as_gates(step: Step, conserves: int) -> Gates:
    return Gates(step.code.sites, step, partial(_unitary_blocks, step), conserves, step.details)


def _listed(cycle: Cycle, step: Step) -> Instructions:
    circuit, columns = step.joined(step.simulated), cycle.replace.columns
    if step.frame:
        leave = step.joined(step.frame)
        circuit = leave.inverse().compose(circuit).compose(leave)
    listed = partial(listing_of, circuit, step_parameters(columns), step.repetitions)
    return Instructions(cycle.sites, circuit, columns, (), listed, step.details)


def _unitary_blocks(step: Step, space: Basis) -> list[Complexes]:
    """The gates between two nodes, multiplied out on the code words, in the sites' basis."""
    blocks = piece_blocks(step.pieces, space, step.repetitions)
    if step.frame:
        frames = piece_blocks(step.frame, space)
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
    within = superoperator(blocks.within, threads) if blocks.within.data else None
    states = np.array([applied(channel, embedded(np.eye(rest**2))) for channel in injections])
    features = []
    for node in range(circuit.cycle.nodes):
        states = applied(evolve, applied(within, states) if node and within is not None else states)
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
