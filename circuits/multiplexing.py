"""Rotations whose angle depends on the state of other qubits."""

from collections.abc import Sequence

import numpy as np
from qiskit import QuantumCircuit

from qrecall.reservoirs.arrays import Floats


def multiplexed_ry(
    circuit: QuantumCircuit, angles: Floats, controls: Sequence[int], target: int
) -> None:
    """Ry(angles[k]) where the controls spell k, lowest bit first: one CX and one Ry an angle."""
    count = len(angles)
    spectrum = _walsh_transform(angles) / count
    gray = [index ^ index >> 1 for index in range(count)]
    for word, following in zip(gray, gray[1:] + gray[:1], strict=True):
        circuit.ry(spectrum[word], target)
        if controls:
            circuit.cx(controls[(word ^ following).bit_length() - 1], target)


def multiplexed_rz(
    circuit: QuantumCircuit, angles: Floats, controls: Sequence[int], target: int
) -> None:
    circuit.rx(-np.pi / 2, target)
    multiplexed_ry(circuit, angles, controls, target)
    circuit.rx(np.pi / 2, target)


def diagonal_phases(circuit: QuantumCircuit, phases: Floats, qubits: Sequence[int]) -> None:
    """exp(i · phases[k]) where the qubits spell k."""
    for index, target in enumerate(qubits):
        low, high = phases[::2], phases[1::2]
        multiplexed_rz(circuit, high - low, qubits[index + 1 :], target)
        phases = (low + high) / 2
    circuit.global_phase += phases[0]


def _walsh_transform(values: Floats) -> Floats:
    for _ in range(len(values).bit_length() - 1):
        values = np.concatenate([values[::2] + values[1::2], values[::2] - values[1::2]])
    return values
