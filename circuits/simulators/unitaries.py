"""The matrix of a circuit's gates."""

from collections.abc import Callable, Sequence

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.quantum_info import Operator

from qrecall.circuits.listing import listing_of, plain_operations
from qrecall.reservoirs._support.arrays import Complexes, Floats
from qrecall.reservoirs.engines.vectors.gates import GateSequence

_FEW_GATES = 2**19
"""Gates times the matrix's entries, of which it counts at least 1,024."""


def unitary_of(circuit: QuantumCircuit) -> Complexes:
    """By Qiskit for a few gates, and by a kernel, which is slower to start, for many."""
    if len(circuit) * max(4**circuit.num_qubits, 1024) < _FEW_GATES:
        return np.asarray(Operator(circuit).data)
    plain = plain_operations(circuit)
    return np.exp(1j * plain.global_phase) * unitary_by_values(plain, ())(np.empty(0))


def unitary_by_values(
    circuit: QuantumCircuit, parameters: Sequence[Parameter]
) -> Callable[[Floats], Complexes]:
    """A function from these parameters' values to the matrix, up to a phase."""
    return GateSequence(listing_of(circuit, parameters)).matrix
