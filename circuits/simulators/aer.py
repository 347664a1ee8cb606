"""The method that runs the circuit on Aer."""

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction

from qrecall.circuits.lowering.between import qubit_count
from qrecall.circuits.lowering.inputs import input_angles, preparation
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
from qrecall.reservoirs.engines import forgetting
from qrecall.reservoirs.method import Footprint, Progress, Stepper
from qrecall.reservoirs.model.cycle import Cycle
from qrecall.reservoirs.potts.evolution import Evolution, Request
from qrecall.reservoirs.spaces.state import Start, State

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

    >>> from qrecall import Reservoir, simulate
    >>> run = simulate(Reservoir.random("fermion", seed=1), [0.1, 0.7], Aer())
    >>> run.features.shape, run.error < 1e-4
    ((2, 10), True)
    """

    fuse: bool = field(default=True, kw_only=True)

    def footprint(self, cycle: Cycle) -> Footprint:
        qubits = qubit_count(cycle)
        memory = aer_memory(cycle)
        if memory > memory_limit():
            advice = "use fewer sites or levels" + self._or_compiled(cycle)
            require_memory(memory, f"Aer's density matrix of {qubits} qubits", advice)
        self.noise(qubits)
        return Footprint(memory, batches=False)

    def _or_compiled(self, cycle: Cycle) -> str:
        """Advice, where it would work."""
        from qrecall.circuits.simulators.compiled import Compiled

        try:
            Compiled(self.synthesis, self.backend, noise_model=self.noise_model).memory(cycle)
        except TooLargeError:
            return ""
        return ", or use Compiled, which gives the same results"

    def start(self, cycles: Sequence[Cycle], start: Start, threads: int) -> Stepper:
        return _AerStepper([_AerRun(self, cycle, threads).at(start) for cycle in cycles], threads)

    def evolve_network(self, request: Request) -> Evolution:
        return evolve_on_aer(request, self, self.fuse)


class _AerRun:
    """One reservoir, run in chunks of steps so that memory stays flat."""

    def __init__(self, method: Aer, cycle: Cycle, threads: int) -> None:
        self.simulated = simulated = Simulated(method, cycle)
        self._threads, self.noisy, blocks = threads, method.is_noisy, simulated.blocks
        self._fuse = method.fuse and method.is_noisy
        fused: QuantumCircuit | None = None
        if method.fuse:
            fused = (
                fused_channel(blocks.evolve, blocks.repetitions, threads)
                if self.noisy
                else fused_circuit(simulated.step)
            )
        if fused is None and blocks.step_size(cycle.nodes) > MOST_GATES:
            advice = "pass a larger tolerance or fewer steps" + method._or_compiled(cycle)
            require_gates(blocks.step_size(cycle.nodes), advice)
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
        self._chunk = max(1, CHUNK_BYTES // (cycle.nodes * node_bytes))
        self.matrix = np.empty((0, 0), complex)

    def at(self, start: Start) -> "_AerRun":
        """A run of the same circuit from this start."""
        run = copy.copy(self)
        run.matrix = self.simulated.starting_matrix(start)
        return run

    def _injections(self, inputs: Floats) -> Iterator[list[CircuitInstruction]]:
        stage, code = self.simulated.cycle.replace, self.simulated.code
        if stage.is_rotation:
            yield from map(self._blocks.injection, input_angles(stage, inputs).tolist())
            return
        for row in inputs:
            circuit = self._blocks.inject.copy()
            for site, u in enumerate(row):
                circuit.append(preparation(stage, code, u), code.qubits_of(site))
            yield list(circuit.data)

    def advance(self, inputs: Floats, features: Floats | None, progress: Progress) -> None:
        simulated, between = self.simulated, list(self._blocks.between.data)
        for start in range(0, len(inputs), self._chunk):
            chunk = inputs[start : start + self._chunk]
            recording = Recording(self._qubits, self.matrix, self._fuse, self._threads)
            for injection in self._injections(chunk):
                recording.extend(injection)
                for _ in range(simulated.cycle.nodes):
                    recording.extend(self._evolution)
                    if features is not None:
                        recording.save(simulated.blocks.qubits)
                recording.extend(between)
            if between or features is None:
                recording.save(simulated.blocks.qubits)
            saved = recording.run()
            self.matrix = saved.pop() if between else saved[-1]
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


@dataclass
class _AerStepper:
    runs: list[_AerRun]
    threads: int

    def advance(self, inputs: Floats, features: Floats | None, progress: Progress) -> None:
        for index, run in enumerate(self.runs):
            run.advance(inputs[index], None if features is None else features[index], progress)

    def checkpoint(self) -> Callable[[], None]:
        saved = [run.matrix for run in self.runs]

        def restore() -> None:
            for run, matrix in zip(self.runs, saved, strict=True):
                run.matrix = matrix

        return restore

    def forgetting(self, inputs: Floats, enough: float) -> Floats:
        from qrecall.circuits.simulators.compiled import native

        cycles = [run.simulated.cycle for run in self.runs]
        if not self.runs[0].noisy:
            # The same gates, far quicker than two more runs on Aer.
            steps, vacuum = (
                [run.simulated.step for run in self.runs],
                np.zeros(cycles[0].sites, int),
            )
            return native(cycles, steps, vacuum, self.threads).forgetting(inputs, enough)

        def started(start: Start) -> Stepper:
            return _AerStepper([run.at(start) for run in self.runs], self.threads)

        return forgetting.by_two_runs(started, cycles[0].sites, inputs, enough)

    def state(self, index: int) -> State:
        return self.runs[index].simulated.state(self.runs[index].matrix)

    def details(self, index: int) -> Mapping[str, Any]:
        return self.runs[index].simulated.details
