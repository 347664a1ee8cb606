"""The method that runs the circuit on Aer."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from qiskit import QuantumCircuit

from qrecall.circuits.lowering.between import qubit_count
from qrecall.circuits.lowering.encoding import input_angles
from qrecall.circuits.potts.aer import evolve_on_aer
from qrecall.circuits.simulators.fusion import fused_channel, fused_circuit
from qrecall.circuits.simulators.method import (
    CHUNK_BYTES,
    CircuitMethod,
    Simulated,
    aer_memory,
    without_ancillas,
)
from qrecall.circuits.simulators.simulator import Recording
from qrecall.circuits.synthesis.step import MOST_GATES, require_gates
from qrecall.reservoirs._support.arrays import Complexes, Floats
from qrecall.reservoirs._support.quotas import TooLargeError, memory_limit, require_memory
from qrecall.reservoirs.method import Footprint, Progress, Stepper
from qrecall.reservoirs.model.reservoir import Reservoir
from qrecall.reservoirs.potts.evolution import Evolution, Job
from qrecall.reservoirs.spaces.state import State

_INSTRUCTION_BYTES = 1024


@dataclass(frozen=True, repr=False)
class Aer(CircuitMethod):
    """Run the circuit on Aer's density-matrix simulator. Results are exact averages.

    Args:
        synthesis: How the evolution becomes gates. `Trotter()` by default.
        backend: A device, whose noise is added on the qubits that the circuit would use, idle time
            included.
        noise_model: Your own noise, in place of the backend's or without a backend.
        qubits: The backend's qubits to use, in order. By default its best line.
        fuse: Multiply a step's gates out once, rather than have Aer apply each gate at every step.
            The features are the same. For a Potts network, False runs the gates and resets that
            are exported, in place of noise channels.

    >>> from qrecall import simulate
    >>> run = simulate(Reservoir.random("fermion", seed=1), [0.1, 0.7], Aer())
    >>> run.features.shape, run.error < 1e-4
    ((2, 10), True)
    """

    fuse: bool = field(default=True, kw_only=True)

    def footprint(self, reservoir: Reservoir) -> Footprint:
        qubits = qubit_count(reservoir)
        memory = aer_memory(reservoir)
        if memory > memory_limit():
            advice = "use fewer sites or levels" + self._or_compiled(reservoir)
            require_memory(memory, f"Aer's density matrix of {qubits} qubits", advice)
        self.noise(qubits)
        return Footprint(memory, batches=False)

    def _or_compiled(self, reservoir: Reservoir) -> str:
        """Advice, where it would work."""
        from qrecall.circuits.simulators.compiled import Compiled

        try:
            Compiled(self.synthesis, self.backend, noise_model=self.noise_model).memory(reservoir)
        except TooLargeError:
            return ""
        return ", or use Compiled, which gives the same results"

    def start(self, reservoirs: Sequence[Reservoir], initial: State, threads: int) -> Stepper:
        return _AerStepper([_AerRun(self, reservoir, initial, threads) for reservoir in reservoirs])

    def evolve_network(self, job: Job) -> Evolution:
        return evolve_on_aer(job, self, self.fuse)


class _AerRun:
    """One reservoir, run in chunks of steps so that memory stays flat."""

    def __init__(self, method: Aer, reservoir: Reservoir, initial: State, threads: int) -> None:
        self.simulated = simulated = Simulated(method, reservoir, initial.space)
        self._threads, self._noisy, blocks = threads, method.is_noisy, simulated.blocks
        self._fuse = method.fuse and method.is_noisy
        fused: QuantumCircuit | None = None
        if method.fuse:
            fused = (
                fused_channel(blocks.evolve, blocks.repetitions, threads)
                if self._noisy
                else fused_circuit(simulated.step)
            )
        if fused is None and blocks.step_size(reservoir.virtual_nodes) > MOST_GATES:
            advice = "pass a larger tolerance or fewer steps" + method._or_compiled(reservoir)
            require_gates(blocks.step_size(reservoir.virtual_nodes), advice)
        evolution = blocks.evolve if fused is None else fused
        self._qubits = max(blocks.qubits, evolution.num_qubits)
        # Qubits belong to a register of one size, so all parts move onto the recording's.
        widen = QuantumCircuit(self._qubits).compose
        self._blocks = blocks.map(widen)
        self._evolution = list(widen(evolution).data) * (blocks.repetitions if fused is None else 1)
        matrices = sum(getattr(p, "nbytes", 0) for gate in self._evolution for p in gate.params)
        node_bytes = (
            16 * 4**self._qubits + matrices + _INSTRUCTION_BYTES * (len(self._evolution) + 3)
        )
        self._chunk = max(1, CHUNK_BYTES // (reservoir.virtual_nodes * node_bytes))
        self.matrix = simulated.starting_matrix(initial)

    def advance(self, inputs: Floats, features: Floats | None, progress: Progress) -> None:
        simulated, between = self.simulated, list(self._blocks.between.data)
        for start in range(0, len(inputs), self._chunk):
            chunk = inputs[start : start + self._chunk]
            recording = Recording(self._qubits, self.matrix, self._fuse)
            for angles in input_angles(chunk).tolist():
                recording.extend(self._blocks.injection(angles))
                for _ in range(simulated.reservoir.virtual_nodes):
                    recording.extend(self._evolution)
                    if features is not None:
                        recording.save(simulated.blocks.qubits)
                recording.extend(between)
            if between or features is None:
                recording.save(simulated.blocks.qubits)
            saved = recording.run(self._threads)
            self.matrix = saved.pop() if between else saved[-1]
            if features is not None:
                values = simulated.observables @ self._read(saved).reshape(len(saved), -1).T
                features[start : start + len(chunk)] = values.real.T.reshape(len(chunk), -1)
            progress(len(chunk))

    def _read(self, saved: list[Complexes]) -> Complexes:
        """The states that a measurement would see."""
        count, leave = self.simulated.encoding.qubits, list(self._blocks.leave.data)
        if not (self._noisy and leave):
            return self.simulated.in_site_basis(without_ancillas(np.array(saved), count))
        # The run does not go through these gates, so each state takes them on a branch of its own.
        recording = Recording(self._qubits, saved[0], self._fuse)
        for matrix in saved:
            recording.load(matrix)
            recording.extend(leave)
            recording.save(count)
        return np.array(recording.run(self._threads))


@dataclass
class _AerStepper:
    runs: list[_AerRun]

    def advance(self, inputs: Floats, features: Floats | None, progress: Progress) -> None:
        for index, run in enumerate(self.runs):
            run.advance(inputs[index], None if features is None else features[index], progress)

    def checkpoint(self) -> Callable[[], None]:
        saved = [run.matrix for run in self.runs]

        def restore() -> None:
            for run, matrix in zip(self.runs, saved, strict=True):
                run.matrix = matrix

        return restore

    def state(self, index: int) -> State:
        return self.runs[index].simulated.state(self.runs[index].matrix)

    def details(self, index: int) -> Mapping[str, Any]:
        return self.runs[index].simulated.details
