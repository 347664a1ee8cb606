"""Rotations whose angle depends on the state of other qubits."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterExpression, ParameterVector

from qrecall.reservoirs._support.arrays import Floats


def multiplexed_ry(
    circuit: QuantumCircuit,
    angles: Floats,
    controls: Sequence[int],
    target: int,
    on_line: bool = False,
) -> None:
    """Ry(angles[k]) where the controls spell k, lowest bit first: one CX and one Ry an angle.

    `on_line` uses neighbours alone. A control then counts as the parity of itself and all qubits
    between it and the target.
    """
    multiplexed_turns(circuit, turns_of(angles), controls, target, on_line)


def turns_of(angles: Floats) -> Floats:
    """The Ry gates' own angles, along the first axis."""
    return _walsh_transform(angles) / len(angles)


def multiplexed_turns(
    circuit: QuantumCircuit,
    spectrum: Any,
    controls: Sequence[int],
    target: int,
    on_line: bool = False,
) -> None:
    """`multiplexed_ry`, from `turns_of` its angles or from parameters for those."""
    if any(isinstance(angle, ParameterExpression) for angle in spectrum):
        # Qiskit cannot assign an expression whose parameters have cancelled.
        _append_turns(circuit, spectrum, controls, target, on_line)
        return
    gates = _multiplexor(tuple(controls), target, on_line).assign_parameters(spectrum)
    circuit.compose(gates, range(gates.num_qubits), inplace=True, copy=False)


@lru_cache(maxsize=256)
def _multiplexor(controls: tuple[int, ...], target: int, on_line: bool) -> QuantumCircuit:
    """With its angles open: filling them in is far quicker than appending each gate again."""
    circuit = QuantumCircuit(max(target, *controls, 0) + 1)
    spectrum = ParameterVector("multiplexed", 2 ** len(controls))
    _append_turns(circuit, spectrum, controls, target, on_line)
    return circuit


def _append_turns(
    circuit: QuantumCircuit, spectrum: Any, controls: Sequence[int], target: int, on_line: bool
) -> None:
    gray = [index ^ index >> 1 for index in range(len(spectrum))]
    for word, following in zip(gray, gray[1:] + gray[:1], strict=True):
        circuit.ry(spectrum[word], target)
        if controls:
            control = controls[(word ^ following).bit_length() - 1]
            way = range(control, target, 1 if control < target else -1) if on_line else [control]
            ladder = list(pairwise([*way, target]))
            for pair in ladder + ladder[-2::-1]:
                circuit.cx(*pair)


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
