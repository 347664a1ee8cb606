"""Rotations whose angle depends on the state of other qubits."""

from collections.abc import Sequence

from qiskit import QuantumCircuit
from scipy.linalg import hadamard

from qrecall.reservoirs.arrays import Floats


def multiplexed_ry(
    circuit: QuantumCircuit, angles: Floats, controls: Sequence[int], target: int
) -> None:
    """Ry(angles[k]) where the controls spell k, lowest bit first: one CX and one Ry an angle."""
    count = len(angles)
    spectrum = hadamard(count) @ angles / count
    gray = [index ^ index >> 1 for index in range(count)]
    for word, following in zip(gray, gray[1:] + gray[:1], strict=True):
        circuit.ry(spectrum[word], target)
        if controls:
            circuit.cx(controls[(word ^ following).bit_length() - 1], target)
