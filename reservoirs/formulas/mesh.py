"""A one-particle unitary as few rotations of neighbouring modes, for fermions or bosons alike.

A change of basis among the modes that nothing singles out commutes with the rest of a step. With
k modes pinned, the one that makes the propagator banded leaves about k·N rotations. Further changes
of that kind reorder them into 2k layers: for k = 1, the form of Cantero, Moral and Velázquez.
"""

import cmath
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from qrecall.reservoirs._support.arrays import Array, Complexes, dagger
from qrecall.reservoirs._support.parallel import heed_stop

_ROUNDING = 1e-15
Blocks = list[tuple[int, Array]]
"""Phases, and 2 x 2 blocks of determinant 1, each with its first mode, as they are multiplied."""


class Mesh(NamedTuple):
    """The unitary is frame · step · frame†."""

    step: Blocks
    frame: Blocks
    """Leads from the working modes to the sites. The k-th pinned site is working mode k."""


class Turn(NamedTuple):
    """exp(i · phase · n) on a mode, and then exp(angle · (b†a − a†b)) with the next mode, b."""

    mode: int
    phase: float
    angle: float


def mesh_of(unitary: Complexes, pinned: Sequence[int]) -> Mesh:
    modes, count = len(unitary), len(pinned)
    order = [*pinned, *sorted(set(range(modes)) - set(pinned))]
    banded, change = _banded(unitary[np.ix_(order, order)], count)
    rotations, phases = eliminated(banded)
    # Each block's layer, if the layers were staircases. A phase goes with its mode's first block.
    placed = [(2 * column + count - 1 - k, (k, block)) for column, k, block in rotations]
    placed += [(min(k, modes - 2) + count - 1, _phase(k, value)) for k, value in enumerate(phases)]
    period, inverse = 2 * count, dagger(change)
    for first in range(period, modes + count, period):
        # These blocks touch no pinned mode, so conjugation moves them to the step's other end.
        inverse = product([block for layer, block in placed if layer >= first], inverse)
    step = [block for _, block in sorted(placed, key=lambda each: each[0] % period)]
    frame = dagger(inverse)[np.argsort(order)]
    fixed = next((k for k, site in enumerate(pinned) if k != site), count)
    return Mesh(step, [(k + fixed, block) for k, block in factorized(frame[fixed:, fixed:])])


def eliminated(unitary: Array) -> tuple[list[tuple[int, int, Array]], Array]:
    """Blocks on rows k and k + 1 whose product, times a diagonal on the right, is the matrix.

    Each comes after the column in which it makes a zero, and k. Entries that are already zero cost
    no block. A real rotation leaves a diagonal of ones.
    """
    remaining, rotations = unitary.copy(), []
    for column in range(len(remaining) - 1):
        heed_stop()
        for k in reversed(range(column, len(remaining) - 1)):
            top, bottom = remaining[k : k + 2, column]
            if abs(bottom) > _ROUNDING or (k == column and np.isrealobj(top) and top < 0):
                block = np.array([[top, -bottom.conj()], [bottom, top.conj()]])
                block /= np.hypot(abs(top), abs(bottom))
                remaining[k : k + 2] = dagger(block) @ remaining[k : k + 2]
                rotations.append((column, k, block))
    return rotations, remaining.diagonal()


def factorized(unitary: Complexes) -> Blocks:
    rotations, phases = eliminated(unitary)
    return [(k, block) for _, k, block in rotations] + list(
        map(_phase, range(len(phases)), phases, strict=True)
    )


def product(blocks: Blocks, matrix: Array) -> Complexes:
    """The blocks times the matrix."""
    matrix = matrix.astype(complex)
    for k, block in reversed(blocks):
        matrix[k : k + len(block)] = block @ matrix[k : k + len(block)]
    return matrix


def turns(blocks: Blocks, modes: int) -> Iterable[Turn]:
    """The blocks in the order that they act, with angles up to π/2. The last have phases alone."""
    owed = [0.0] * modes
    for k, block in reversed(blocks):
        if len(block) == 1:
            owed[k] += cmath.phase(block[0, 0])
            continue
        (cos, alpha), (sin, beta) = cmath.polar(block[0, 0]), cmath.polar(block[1, 0])
        # Only the two modes' relative phase has to act now: a common one commutes with the turn.
        yield Turn(k, owed[k] - owed[k + 1] + alpha + beta, math.atan2(sin, cos))
        owed[k], owed[k + 1] = owed[k + 1] - beta, owed[k + 1] - alpha
    yield from (Turn(k, phase, 0.0) for k, phase in enumerate(owed) if phase)


def _phase(mode: int, value: complex) -> tuple[int, Array]:
    return mode, np.array([[value]])


def _banded(unitary: Complexes, pinned: int) -> tuple[Complexes, Complexes]:
    """change† · unitary · change with `pinned` diagonals below the main one, and that change."""
    banded, change = unitary.astype(complex), np.eye(len(unitary), dtype=complex)
    for column in range(len(unitary) - pinned - 1):
        heed_stop()
        rest = slice(column + pinned, None)
        # Householder's reflection, 1 − mirror · mirror†, clears the column below its first entry.
        mirror = banded[rest, column].copy()
        if np.linalg.norm(mirror[1:]) > _ROUNDING:
            mirror[0] += np.exp(1j * np.angle(mirror[0])) * np.linalg.norm(mirror)
            mirror *= np.sqrt(2) / np.linalg.norm(mirror)
            banded[rest] -= np.outer(mirror, mirror.conj() @ banded[rest])
            for matrix in banded, change:
                matrix[:, rest] -= np.outer(matrix[:, rest] @ mirror, mirror.conj())
    return np.triu(banded, -pinned), change
