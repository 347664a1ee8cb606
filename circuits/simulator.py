"""Aer's density-matrix simulator, set up so that one shot is the exact average."""

from collections.abc import Sequence

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction, Instruction
from qiskit.quantum_info import DensityMatrix
from qiskit_aer import AerSimulator
from qiskit_aer.library import SaveDensityMatrix

from qrecall.reservoirs.arrays import Complexes


class Recording:
    """A circuit that starts from a density matrix and saves others on the way."""

    def __init__(self, qubits: int, start: Complexes) -> None:
        """`start` is on the lowest qubits; the others start in |0⟩."""
        self.circuit = QuantumCircuit(qubits)
        self._saves = 0
        padded = np.zeros((2**qubits,) * 2, complex)
        padded[: len(start), : len(start)] = start / start.trace().real
        # Aer's own SetDensityMatrix diagonalizes the state to check it, a minute at 12 qubits.
        load = Instruction("set_density_matrix", qubits, 0, [DensityMatrix(padded)])
        self.extend([CircuitInstruction(load, self.circuit.qubits)])

    def extend(self, instructions: Sequence[CircuitInstruction]) -> None:
        """Append instructions that are already on this circuit's qubits, without copying them."""
        for instruction in instructions:
            self.circuit._append(instruction)

    def save(self, qubits: int) -> None:
        """Save the state of the lowest qubits."""
        save = SaveDensityMatrix(qubits, label=str(self._saves))
        self.circuit._append(CircuitInstruction(save, self.circuit.qubits[:qubits]))
        self._saves += 1

    def run(self, threads: int) -> list[Complexes]:
        """The saved states, in order. A recording runs once."""
        simulator = AerSimulator(
            method="density_matrix",
            enable_truncation=False,
            fusion_enable=False,
            max_parallel_threads=threads,
        )
        result = simulator.run(self.circuit, shots=1).result()
        if not result.success:
            raise RuntimeError(f"Aer could not run the circuit: {result.status}")
        saved = result.data(0)
        # A circuit refers to itself, so its instructions would wait for the garbage collector.
        self.circuit.clear()
        return [saved[str(index)].data for index in range(self._saves)]
