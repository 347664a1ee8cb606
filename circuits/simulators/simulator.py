"""Aer's simulators, set up so that one shot is the exact average."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction, Instruction
from qiskit.quantum_info import DensityMatrix
from qiskit_aer import AerSimulator
from qiskit_aer.library import SaveDensityMatrix, SaveSuperOp

from qrecall.reservoirs._support.arrays import Complexes
from qrecall.reservoirs._support.parallel import heed_stop

_WORK_A_RUN = 10**8
"""Entries of the density matrix times the sides of the gates: under half a second."""
_FEWEST_A_RUN = 50
"""Instructions, so that handing a large state back and forth stays a small share."""


class Recording:
    """A circuit that starts from a density matrix and saves others on the way.

    Nothing can interrupt Aer, so a long circuit runs in pieces, as it is written.
    """

    def __init__(self, qubits: int, start: Complexes, fuse: bool, threads: int) -> None:
        self.circuit = QuantumCircuit(qubits)
        self._fuse, self._threads, self._entries = fuse, threads, max(4**qubits, 1024)
        self._saved, self._saves, self._work = list[Complexes](), 0, 0
        self.load(start)

    def load(self, matrix: Complexes) -> None:
        """Set the state of the lowest qubits, and the others to |0⟩."""
        count = self.circuit.num_qubits
        padded = np.zeros((2**count,) * 2, complex)
        padded[: len(matrix), : len(matrix)] = matrix / matrix.trace().real
        # Aer's own SetDensityMatrix diagonalizes the state to check it, a minute at 12 qubits.
        load = Instruction("set_density_matrix", count, 0, [DensityMatrix(padded)])
        self.circuit._append(CircuitInstruction(load, self.circuit.qubits))

    def extend(self, instructions: Iterable[CircuitInstruction]) -> None:
        """Append instructions that are already on this circuit's qubits, without copying them."""
        for instruction in instructions:
            if self._work > _WORK_A_RUN and len(self.circuit) > _FEWEST_A_RUN:
                self.save(self.circuit.num_qubits)
                self.load(self.run().pop())
            self.circuit._append(instruction)
            self._work += self._entries << len(instruction.qubits)

    def save(self, qubits: int) -> None:
        """Save the state of the lowest qubits."""
        save = SaveDensityMatrix(qubits, label=str(self._saves))
        self.circuit._append(CircuitInstruction(save, self.circuit.qubits[:qubits]))
        self._saves += 1

    def run(self) -> list[Complexes]:
        """All the saved states, in order."""
        heed_stop()
        saved = _run(self.circuit, "density_matrix", self._threads, self._fuse)
        # A circuit refers to itself, so its instructions would wait for the garbage collector.
        self.circuit.clear()
        self._saved += [saved[str(index)].data for index in range(self._saves)]
        self._saves = self._work = 0
        return self._saved


def superoperator(circuit: QuantumCircuit, threads: int) -> Complexes:
    """The circuit's channel, as a matrix on density matrices flattened column by column."""
    saving = circuit.copy()
    saving.append(SaveSuperOp(circuit.num_qubits, label="channel"), saving.qubits)
    return np.asarray(_run(saving, "superop", threads)["channel"].data)


def _run(
    circuit: QuantumCircuit, method: str, threads: int, fuse: bool = True
) -> Mapping[str, Any]:
    # Aer's own fusion joins each two-qubit gate, its noise and the rotations around it, which by
    # default it does for far larger circuits alone.
    simulator = AerSimulator(
        method=method,
        enable_truncation=False,
        fusion_enable=fuse,
        max_parallel_threads=threads,
        fusion_threshold=1,
        fusion_max_qubit=2,
    )
    result = simulator.run(circuit, shots=1).result()
    if not result.success:
        raise RuntimeError(f"Aer could not run the circuit: {result.status}")
    return result.data(0)
