"""Qiskit's synthesis of any unitary, which beats a product formula on six to eight qubits."""

from collections.abc import Iterator

from qiskit import QuantumCircuit
from qiskit.synthesis import qs_decomposition

from qrecall.circuits.lowering.code import Code
from qrecall.circuits.lowering.gates.routing import line_target, transpile_block
from qrecall.circuits.simulators.unitaries import unitary_of
from qrecall.circuits.synthesis.compact.fitted import ROUNDING, target_on_code
from qrecall.circuits.synthesis.step import Piece, Step
from qrecall.reservoirs._support.arrays import Complexes, dagger
from qrecall.reservoirs.model.cycle import Cycle
from qrecall.reservoirs.spaces.basis import NOTHING

MOST_QUBITS = 8


def expected_gates(qubits: int) -> float:
    """On a line, roughly."""
    return 0.85 * 4**qubits


def shannon_step(cycle: Cycle, tolerance: float) -> Step | None:
    code = Code.of(cycle)
    target = target_on_code(code, cycle.unitary())
    allowed = tolerance if code.is_full else min(tolerance, 10 * ROUNDING)
    for circuit in _decompositions(target.unitary):
        gates = transpile_block(circuit, line_target(code.qubits), level=3)
        # Qiskit rounds two-qubit blocks that are nearly special, so the error has to be measured.
        error = target.error_of(unitary_of(gates), cycle.nodes)
        if error <= allowed:
            pieces = (Piece(gates, tuple(range(cycle.sites))),)
            details = {"construction": "shannon", "error": error}
            return Step(code, pieces, 1, details, conserves=NOTHING)
    return None


def _decompositions(unitary: Complexes) -> Iterator[QuantumCircuit]:
    """The second has other blocks, and serves where one of the first's is rounded."""
    yield qs_decomposition(unitary)
    yield qs_decomposition(dagger(unitary)).inverse()
