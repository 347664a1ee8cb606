"""The method that runs the circuit on Aer."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np
from scipy import sparse

from qrecall.circuits.encoding import Encoding, input_angle
from qrecall.circuits.fusion import fused_circuit
from qrecall.circuits.potts.aer import evolve_on_aer
from qrecall.circuits.potts.gates import checked_trotter
from qrecall.circuits.simulator import Recording
from qrecall.circuits.step import Synthesis, checked_synthesis, require_gates
from qrecall.circuits.trotter import Trotter
from qrecall.reservoirs.arrays import Floats
from qrecall.reservoirs.fock import observable_table
from qrecall.reservoirs.method import Footprint, Progress, Stepper
from qrecall.reservoirs.model import Reservoir
from qrecall.reservoirs.potts.evolution import Evolution, Job
from qrecall.reservoirs.resources import require_memory
from qrecall.reservoirs.state import State

_CHUNK_BYTES = 2**24
_INSTRUCTION_BYTES = 1024


@dataclass(frozen=True)
class Aer:
    """Run the circuit on Aer's density-matrix simulator. Results are exact averages.

    Args:
        synthesis: How the evolution becomes gates. `Trotter()` by default.
        fuse: Multiply a step's gates into unitaries once, rather than have Aer apply each gate at
            every step. The features are the same. For a Potts network, False runs the gates and
            resets that are exported, in place of noise channels.

    >>> from qrecall import simulate
    >>> run = simulate(Reservoir.random("fermion", seed=1), [0.1, 0.7], Aer())
    >>> run.features.shape, run.error < 1e-4
    ((2, 10), True)
    """

    synthesis: Synthesis = field(default_factory=Trotter)
    _: KW_ONLY
    fuse: bool = True

    def __post_init__(self) -> None:
        checked_synthesis(self.synthesis)

    def footprint(self, reservoir: Reservoir) -> Footprint:
        qubits = Encoding.of(reservoir).qubits
        # Python and Aer each hold the start, the running state, and every unitary and saved state.
        memory = 16 * 4**qubits * (6 + 4 * reservoir.virtual_nodes) + 8 * _CHUNK_BYTES
        require_memory(
            memory,
            f"Aer's density matrix of {qubits} qubits",
            "use fewer sites or levels, or the Exact method",
        )
        return Footprint(memory, batches=False)

    def start(self, reservoirs: Sequence[Reservoir], initial: State, threads: int) -> Stepper:
        return _AerStepper([_AerRun(self, reservoir, initial, threads) for reservoir in reservoirs])

    def evolve_network(self, job: Job) -> Evolution:
        return evolve_on_aer(job, checked_trotter(self.synthesis), self.fuse)


class _AerRun:
    """One reservoir, run in chunks of steps so that memory stays flat."""

    def __init__(self, method: Aer, reservoir: Reservoir, initial: State, threads: int) -> None:
        self._reservoir, self._space, self._threads = reservoir, initial.space, threads
        self.step = method.synthesis.step(reservoir)
        encoding, nodes = self.step.encoding, reservoir.virtual_nodes
        if not method.fuse:
            require_gates(nodes * self.step.gate_count, "pass fuse=True, or a larger tolerance")
        evolution = fused_circuit(self.step) if method.fuse else self.step.circuit()
        self._qubits, self._evolution = evolution.num_qubits, list(evolution.data)
        node_bytes = 32 * 4**self._qubits + _INSTRUCTION_BYTES * (len(evolution) + 3)
        self._chunk = max(1, _CHUNK_BYTES // (nodes * node_bytes))
        vacuum = np.diag(np.eye(encoding.levels)[0])
        self._matrix = encoding.encode(np.kron(initial.reduced, vacuum))
        owner, row, column, value = observable_table(initial.space, reservoir.observable_set)
        cell = encoding.code_words[column] * 2**encoding.qubits + encoding.code_words[row]
        shape = (len(reservoir.observable_set.names), 4**encoding.qubits)
        self._observables = sparse.csr_array((value, (owner, cell)), shape)

    def advance(self, inputs: Floats, features: Floats | None, progress: Progress) -> None:
        encoding, reservoir = self.step.encoding, self._reservoir
        for start in range(0, len(inputs), self._chunk):
            chunk = inputs[start : start + self._chunk]
            recording = Recording(self._qubits, self._matrix)
            for u in chunk:
                encoding.inject(recording.circuit, input_angle(u), reservoir.excitation)
                for _ in range(reservoir.virtual_nodes):
                    recording.extend(self._evolution)
                    if features is not None:
                        recording.save(encoding.qubits)
            if features is None:
                recording.save(encoding.qubits)
            saved = recording.run(self._threads)
            self._matrix = saved[-1]
            if features is not None:
                values = self._observables @ np.reshape(saved, (len(saved), -1)).T
                features[start : start + len(chunk)] = values.real.T.reshape(len(chunk), -1)
            progress(len(chunk))

    def state(self) -> State:
        return State.from_matrix(self._space, self.step.encoding.decode(self._matrix))


@dataclass
class _AerStepper:
    runs: list[_AerRun]

    def advance(self, inputs: Floats, features: Floats | None, progress: Progress) -> None:
        for index, run in enumerate(self.runs):
            run.advance(inputs[index], None if features is None else features[index], progress)

    def state(self, index: int) -> State:
        return self.runs[index].state()

    def details(self, index: int) -> Mapping[str, Any]:
        return self.runs[index].step.details
