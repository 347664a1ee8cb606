"""Qiskit's synthesis of any unitary, which beats a product formula on six to eight qubits."""

from collections.abc import Iterator

from qiskit import QuantumCircuit
from qiskit.synthesis import qs_decomposition

from qrecall.circuits.lowering.encoding import Encoding
from qrecall.circuits.lowering.routing import line_target, transpile_block
from qrecall.circuits.simulators.fusion import unitary_of
from qrecall.circuits.synthesis.compact.fitted import ROUNDING, target_on_code
from qrecall.circuits.synthesis.step import Piece, Step
from qrecall.reservoirs._support.arrays import Complexes, dagger
from qrecall.reservoirs.model.hamiltonian import segment_unitary
from qrecall.reservoirs.model.reservoir import Reservoir

MOST_QUBITS = 8


def expected_gates(qubits: int) -> float:
    """On a line, roughly."""
    return 0.85 * 4**qubits


def shannon_step(reservoir: Reservoir, tolerance: float) -> Step | None:
    encoding = Encoding.of(reservoir)
    target = target_on_code(encoding, segment_unitary(reservoir))
    allowed = tolerance if encoding.is_full else min(tolerance, 10 * ROUNDING)
    for circuit in _decompositions(target.unitary):
        gates = transpile_block(circuit, line_target(encoding.qubits), level=3)
        # Qiskit rounds two-qubit blocks that are nearly special, so the error has to be measured.
        error = target.error_of(unitary_of(gates), reservoir.virtual_nodes)
        if error <= allowed:
            pieces = (Piece(gates, tuple(range(reservoir.sites))),)
            details = {"construction": "shannon", "error": error}
            return Step(encoding, pieces, 1, details, conserving=False)
    return None


def _decompositions(unitary: Complexes) -> Iterator[QuantumCircuit]:
    """The second has other blocks, and serves where one of the first's is rounded."""
    yield qs_decomposition(unitary)
    yield qs_decomposition(dagger(unitary)).inverse()
