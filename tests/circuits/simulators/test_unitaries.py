"""Long circuits multiplied out by the kernel, against Qiskit's own matrices."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.circuit.random import random_circuit
from qiskit.quantum_info import Operator

from qrecall.circuits.simulators import unitaries


@pytest.mark.parametrize("qubits", [1, 2, 3, 5])
def test_the_kernel_gives_qiskits_matrix_with_its_phase(qubits, monkeypatch):
    monkeypatch.setattr(unitaries, "_FEW_GATES", 0)
    circuit = random_circuit(qubits, 12, max_operands=min(qubits, 3), seed=qubits)
    circuit.global_phase = 0.7
    assert_allclose(unitaries.unitary_of(circuit), Operator(circuit).data, atol=1e-12)


def test_values_go_to_their_own_parameters():
    circuit, angles = QuantumCircuit(2), ParameterVector("a", 3)
    circuit.rx(2 * angles[2], 0)
    circuit.rzz(angles[0] - 1, 0, 1)
    matrix = unitaries.unitary_by_values(circuit, angles)
    for values in np.random.default_rng(0).normal(size=(3, 3)):
        assert Operator(circuit.assign_parameters(values[::2])).equiv(matrix(values))
