"""The method that runs the circuit on Aer."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import cast

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction
from qiskit.quantum_info import Kraus

from qrecall.circuits.lowering.blocks import assigned
from qrecall.circuits.lowering.inputs import input_angles, input_states
from qrecall.circuits.potts.aer import evolve_on_aer
from qrecall.circuits.simulators.bosons.uncut import with_uncut_bosons
from qrecall.circuits.simulators.fusion import FusedGates, fused_channel, fused_circuit
from qrecall.circuits.simulators.method import (
    CHUNK_BYTES,
    CircuitMethod,
    Simulated,
    SimulatedRun,
    aer_memory,
    without_ancillas,
)
from qrecall.circuits.simulators.simulator import Recording
from qrecall.circuits.synthesis.step import MOST_GATES, require_gates
from qrecall.reservoirs._support.arrays import Complexes, Floats
from qrecall.reservoirs._support.quotas import TooLargeError, memory_limit, require_memory
from qrecall.reservoirs.engines.runs import Runs
from qrecall.reservoirs.method import Footprint, Progress, Stepper
from qrecall.reservoirs.model.cycle import Cycle
from qrecall.reservoirs.potts.evolution import Evolution, Request
from qrecall.reservoirs.spaces.state import Start
lazy from qrecall.circuits.simulators.compiled import Compiled, noiseless

_INSTRUCTION_BYTES = 1024
_MOST_FUSED_A_STEP = 3


@with_uncut_bosons
@dataclass(frozen=True, repr=False)
class Aer(CircuitMethod):
    """The method that runs a model's circuit on Qiskit Aer's density-matrix simulator.

    It gives exact averages, for up to about 12 qubits. To add the noise of finite shots, wrap it in
    `Shots`. For a reservoir, `Compiled` gives the same results more quickly.

    Args:
        synthesis: How the evolution becomes gates: `Trotter()`, the default, or `Compact()`. Bosons
            without a cutoff need `Compact`.
        backend: A Qiskit backend whose noise is added, idle time included, on the qubits that the
            circuit would use. None means no device.
        noise_model: An Aer `NoiseModel` to use in place of the backend's noise, or without a
            backend. With neither, there is no noise.
        qubits: The backend's qubits to use, in order. None means its line of qubits with the lowest
            errors.
        fuse: Whether to multiply a step's gates out once, rather than have Aer apply each gate at
            every step. The features are the same. False also runs the very gates, ancillas and
            resets that are exported, in place of channels for the jumps and the inputs' states.

    Examples:
        >>> from qrecall import Reservoir, simulate
        >>> run = simulate(Reservoir.random("fermion", seed=1), [0.1, 0.7], Aer())
        >>> run.features.shape, run.error < 1e-4
        ((2, 10), True)
    """

    fuse: bool = field(default=True, kw_only=True)

    @property
    def uses_channels(self) -> bool:
        return self.fuse and not self.is_noisy

    def footprint(self, cycle: Cycle) -> Footprint:
        qubits = self.qubit_count(cycle)
        memory = aer_memory(cycle, qubits)
        if memory > memory_limit():
            advice = "use fewer sites or levels" + self._or_compiled(cycle)
            require_memory(memory, f"Aer's density matrix of {qubits} qubits", advice)
        self.noise(qubits)
        return Footprint(memory, batches=False)

    def _or_compiled(self, cycle: Cycle) -> str:
        """Advice, where it would work."""

        try:
            Compiled(self.synthesis, self.backend, noise_model=self.noise_model).memory(cycle)
        except TooLargeError:
            return ""
        return ", or use Compiled, which gives the same results"

    def started(self, cycles: Sequence[Cycle], start: Start, threads: int) -> Stepper:
        runs = [_AerRun(self, cycle, threads) for cycle in cycles]
        return _AerRuns(runs, cycles[0].sites, self, threads).at(start)

    def evolve_network(self, request: Request) -> Evolution:
        return evolve_on_aer(request, self, self.fuse)


class _AerRun(SimulatedRun):
    """One reservoir, run in chunks of steps so that memory stays flat."""

    def __init__(self, method: Aer, cycle: Cycle, threads: int) -> None:
        self.simulated = simulated = Simulated(method, cycle)
        self._threads, self.noisy, blocks = threads, method.is_noisy, simulated.blocks
        self._multiplies_out = method.fuse
        self._fuse = method.fuse and (method.is_noisy or simulated.step.channels is not None)
        self._gates = None
        if self._fuse and not self.noisy:
            self._gates = FusedGates(blocks.evolve, blocks.repetitions, cycle.replace.columns)
        # A driven step's gates are only known with its inputs, but their number is not.
        evolution, repetitions = self._fused([0.5] * cycle.replace.columns)
        if repetitions * len(evolution) * cycle.nodes > MOST_GATES:
            advice = "pass a larger tolerance or fewer steps" + method._or_compiled(cycle)
            require_gates(blocks.step_size(cycle.nodes), advice)
        self._qubits = max(blocks.qubits, evolution.num_qubits)
        # Qubits belong to a register of one size, so all parts move onto the recording's.
        self._widen = QuantumCircuit(self._qubits).compose
        self._blocks = blocks.map(self._widen)
        self._evolution = list(self._widen(evolution).data) * repetitions
        matrices = repetitions * sum(getattr(p, "nbytes", 0) for g in evolution for p in g.params)
        node_bytes = (
            16 * 4**self._qubits + matrices + _INSTRUCTION_BYTES * (len(self._evolution) + 3)
        )
        self._chunk = max(1, CHUNK_BYTES // (cycle.nodes * node_bytes))

    def _fused(self, angles: list[float]) -> tuple[QuantumCircuit, int]:
        """From one reading to the next: a circuit, and its repetitions."""
        step, blocks = self.simulated.step, self.simulated.blocks
        if self._multiplies_out and not self._fuse:
            return fused_circuit(step), 1
        if self._gates:
            evolve, repetitions = self._gates(angles), self._gates.repetitions
        else:
            evolve, repetitions = assigned(blocks.evolve, angles), blocks.repetitions
        # A channel that serves one step alone repays its powers only on very few qubits.
        is_worth_it = not blocks.evolve.num_parameters or blocks.qubits <= _MOST_FUSED_A_STEP
        if self._multiplies_out and is_worth_it and len(evolve) * repetitions > 1:
            fused = fused_channel(evolve, repetitions, self._threads)
            return (evolve, repetitions) if fused is None else (fused, 1)
        return evolve, repetitions

    def _steps(self, inputs: Floats) -> Iterator[tuple[list[CircuitInstruction], ...]]:
        """Each step's injection and evolution."""
        stage, blocks = self.simulated.cycle.replace, self._blocks
        if self.simulated.takes_states:
            for states in zip(*input_states(stage, inputs), strict=True):
                yield list(_prepared(blocks.inject, states).data), self._evolution
            return
        for angles in input_angles(stage, inputs).tolist():
            evolution = self._evolution
            if blocks.evolve.num_parameters:
                circuit, repetitions = self._fused(angles)
                evolution = list(self._widen(circuit).data) * repetitions
            yield blocks.injection(angles), evolution

    def advance(self, inputs: Floats, features: Floats | None, progress: Progress) -> None:
        simulated = self.simulated
        between, within = list(self._blocks.between.data), list(self._blocks.within.data)
        for start in range(0, len(inputs), self._chunk):
            chunk = inputs[start : start + self._chunk]
            recording = Recording(self._qubits, self.saved, self._fuse, self._threads)
            for injection, evolution in self._steps(chunk):
                recording.extend(injection)
                for after in [within] * (simulated.cycle.nodes - 1) + [between]:
                    recording.extend(evolution)
                    if features is not None:
                        recording.save(simulated.blocks.qubits)
                    recording.extend(after)
            if between or features is None:
                recording.save(simulated.blocks.qubits)
            saved = recording.run()
            self.saved = saved.pop() if between else saved[-1]
            if features is not None:
                values = simulated.observables @ self._read(saved).reshape(len(saved), -1).T
                features[start : start + len(chunk)] = values.real.T.reshape(len(chunk), -1)
            progress(len(chunk))

    def _read(self, saved: list[Complexes]) -> Complexes:
        """The states that a measurement would see."""
        count, leave = self.simulated.code.qubits, list(self._blocks.leave.data)
        if not (self.noisy and leave):
            return self.simulated.in_site_basis(without_ancillas(np.array(saved), count))
        # The run does not go through these gates, so each state takes them on a branch of its own.
        recording = Recording(self._qubits, saved[0], self._fuse, self._threads)
        for matrix in saved:
            recording.load(matrix)
            recording.extend(leave)
            recording.save(count)
        return np.array(recording.run())


def _prepared(resets: QuantumCircuit, states: Sequence[Complexes]) -> QuantumCircuit:
    """With the channels that give the first qubits these states, whatever they held."""
    circuit, width = resets.copy(), len(states[0]).bit_length() - 1
    for index, state in enumerate(states):
        chances, vectors = np.linalg.eigh(state)
        parts = (vectors * np.sqrt(chances.clip(0))).T
        channel = Kraus([np.outer(part, old) for part in parts for old in np.eye(len(state))])
        circuit.append(channel.to_instruction(), range(index * width, (index + 1) * width))
    return circuit


@dataclass
class _AerRuns(Runs):
    method: Aer
    threads: int

    def forgetting(self, inputs: Floats, enough: float) -> Floats:

        if self.method.is_noisy:
            return super().forgetting(inputs, enough)
        # The same gates, far quicker than two more runs on Aer.
        simulated = [cast(_AerRun, run).simulated for run in self.runs]
        cycles, steps = [each.cycle for each in simulated], [each.step for each in simulated]
        twin = noiseless(cycles, steps, np.zeros(self.sites, int), self.threads)
        return twin.forgetting(inputs, enough)
