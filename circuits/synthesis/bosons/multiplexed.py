"""Any real gate on two boson sites that keeps their particle number, for 3 to 8 levels.

An adder puts the total, modulo the code's size, on half of the qubits. What is left is a rotation
of the other half that depends on the total. Repeated cosine-sine decompositions make that
2**width − 1 layers, each a Ry of one qubit whose angle depends on all the others.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.quantum_info import Operator, Pauli, PauliList
from scipy.linalg import cossin, hadamard

from qrecall.circuits.synthesis.bosons.routes import routed, without_frame
from qrecall.reservoirs._support.arrays import Floats


class _Routes(NamedTuple):
    """The shortest that a beam search found."""

    adder: str
    layers: dict[int, str]
    """By the qubit that turns, from the first decomposition to the last. The others hold the total.
    The first route returns to its frame. The others do so only with their mirror images."""


_ROUTES = {
    2: _Routes(
        "0XX 0ZZ 1XX 2XX 2ZZ 1XZ 2XX 1ZX 0ZX",
        {
            2: "0ZX 1ZX 2XZ 0ZX 1ZX 2XZ 0ZX 1ZX 2XZ 0ZX 1ZX 2XZ",
            1: "0ZX 1XZ 0ZX 2XZ 1XZ 2XZ 1XZ 0ZX 1XZ",
        },
    ),
    3: _Routes(
        "4XX 4XZ 3XX 1XZ 3ZZ 4XZ 1ZX 2ZX 3ZX 0XZ 0ZX 1XX 1ZZ 2XZ 3ZX 4ZZ 4XX 3XZ 4XZ 3ZX 2XX 3ZZ "
        "4XX 4ZZ 1XZ 3ZX 2XX 0ZZ 2ZZ 1XX 3XX 2ZZ 2XZ 3XZ 1ZX 0XX ",
        {
            1: (
                "0ZX 1YX 1XZ 2XZ 1YX 3XZ 2XZ 1YX 3XZ 2XZ 1YX 0ZX 1YX 2XZ 0ZX 1YX 2ZX 2XZ 3XZ 4XZ "
                "3XZ 2ZX 4XZ 3XZ 2XZ 2ZX 1YX 2XZ 0ZX 1YX 2XZ 0ZX 1YX 2XZ 3XZ 2XZ 3XZ 2XZ 1YX 2XZ "
                "0ZX 1YX 2XZ 4XZ 3XZ 2XZ 3XZ 2XZ 4XZ 0ZX 1XZ 1YX "
            ),
            3: (
                "2ZX 3XZ 2XY 2ZX 1ZX 2XY 0ZX 1ZX 2XY 3XZ 2XY 3XZ 1ZX 2XY 1ZX 0ZX 1ZX 2ZX 2XY 3XZ "
                "2ZX 4XZ 3XZ 2ZX 4XZ 3XZ 2XY 2ZX 1ZX 2XY 0ZX 1ZX 2XY 3XZ 2XY 1ZX 3XZ 2XY 1ZX 0ZX "
                "1ZX 2ZX 2XY 3XZ 2ZX "
            ),
            2: (
                "1ZX 2XZ 1ZX 0ZX 1ZX 2XZ 3XZ 2XZ 3XZ 2XZ 1ZX 0ZX 2XZ 1ZX 0ZX 2XZ 1ZX 2YX 2XZ 3XZ "
                "2YX 4XZ 3XZ 2YX 4XZ 3XZ 2XZ 2YX 1ZX 0ZX 2XZ 1ZX 0ZX 2XZ 1ZX 2XZ 3XZ 2XZ 3XZ 2XZ "
                "1ZX 0ZX 1ZX 2XZ 1ZX "
            ),
        },
    ),
}
WIDTHS = tuple(_ROUTES)


def carries(width: int) -> tuple[PauliList, list[float]]:
    """Rotations that flip each bit of the second site where the lower bits carry into it.

    The total's bits are then the parities of the two sites' bits. A flip is Ry(π), so it has signs.
    """
    words, strings, angles = np.arange(4**width), [], []
    for bit in reversed(range(1, width)):
        carry = (words % 2**bit + (words >> width) % 2**bit) >> bit
        spectrum = np.pi * hadamard(len(words)) @ carry / len(words)
        for controls in np.flatnonzero(spectrum.round(9)).tolist():
            strings.append(_y_and_z(2 * width, width + bit, controls))
            angles.append(spectrum[controls])
    return PauliList(strings), angles


def multiplexed_pair(width: int, matrix: Floats) -> QuantumCircuit:
    """For a matrix on all the code words, whose block for each total has the determinant 1."""
    adder, layers, change = _template(width)
    turning = list(_ROUTES[width].layers)
    order = [qubit for qubit in range(2 * width) if qubit not in turning] + turning
    axes = [2 * width - 1 - qubit for qubit in order]
    words = np.arange(4**width).reshape((2,) * 2 * width).transpose(axes).reshape(2**width, -1)
    blocks = (change @ matrix @ change.T)[words[:, :, None], words[:, None]]
    spectra = []
    for qubit, angles in _decomposed(blocks, turning):
        by_word = np.empty(words.size)
        by_word[words.ravel()] = angles.ravel()
        spectra.append((hadamard(words.size) @ by_word / words.size)[_controls(2 * width, qubit)])
    return adder.compose(layers.assign_parameters(np.ravel(spectra))).compose(adder.inverse())


def _decomposed(blocks: Floats, turning: Sequence[int]) -> Iterator[tuple[int, Floats]]:
    """Each layer's qubit, and its angle for each of the blocks' rows, in the order of acting."""
    if not turning:
        return
    half = blocks.shape[-1] // 2
    firsts, angles, lasts = [], [], []
    for block in blocks:
        last, _, first = cossin(block, half, half, separate=True)
        for side in (*(each.T for each in last), *first):
            side[0] *= np.sign(np.linalg.det(side))
        turned = block[:, :half] @ first[0].T
        cosines, sines = np.sum(last * turned.reshape(2, half, half), axis=1)
        angles += [2 * np.arctan2(sines, cosines)] * 2
        firsts += first
        lasts += last
    yield from _decomposed(np.array(firsts), turning[1:])
    yield turning[0], np.array(angles)
    yield from _decomposed(np.array(lasts), turning[1:])


@cache
def _template(width: int) -> tuple[QuantumCircuit, QuantumCircuit, Floats]:
    """The adder, the layers with their angles open, and the adder's matrix."""
    routes, count = _ROUTES[width], 2 * width
    adder, frame = routed(*carries(width), routes.adder)
    for bit in range(width):
        total = Pauli((np.arange(count) % width == bit, np.zeros(count))).evolve(frame, frame="s")
        for qubit in np.flatnonzero(total.x).tolist():
            adder.h(qubit)
    top, *lower = routes.layers
    before = list[int]()
    for qubit in reversed(lower):
        before = [*before, qubit, *before]
    half = " ".join(routes.layers[qubit] for qubit in before).split()
    strings = [
        _y_and_z(count, qubit, controls)
        for qubit in (*before, top, *before)
        for controls in _controls(count, qubit)
    ]
    route = " ".join([*half, routes.layers[top], *half[::-1]])
    layers = routed(PauliList(strings), ParameterVector("angle", len(strings)), route)
    return adder, without_frame(layers), Operator(adder).data.real


def _controls(count: int, target: int) -> list[int]:
    """Each set of the other qubits, as a word."""
    return [word for word in range(2**count) if not word >> target & 1]


def _y_and_z(count: int, target: int, controls: int) -> Pauli:
    qubits = np.arange(count)
    return Pauli(((controls >> qubits & 1) | (qubits == target), qubits == target))
