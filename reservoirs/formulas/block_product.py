"""Multiplies out local gates within the blocks that they keep apart."""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from qrecall.reservoirs._kernels.jit import compiled, copy
from qrecall.reservoirs._support.arrays import Array, Complexes, Integers
from qrecall.reservoirs.spaces.basis import Basis


class LocalGate(NamedTuple):
    matrix: Array
    """With the first site as the fastest index."""
    sites: tuple[int, ...] = ()
    """If there are none, `matrix` is a diagonal on the whole space."""


@compiled
def _apply(gate: Complexes, groups: Integers, place: Integers, block: Complexes) -> None:
    """In place. Rows that the gate leaves alone, half of them for a hop, are never touched."""
    side, width = len(gate), block.shape[1]
    new, moves = np.empty((side, width), np.complex128), np.zeros(side, np.bool_)
    for a in range(side):
        for b in range(side):
            moves[a] |= gate[a, b] != (a == b)
    for states in groups:
        for a in range(side):
            if moves[a] and place[states[a]] >= 0:
                total = new[a]
                total[:] = 0
                for b in range(side):
                    factor = gate[a, b]
                    if factor != 0 and place[states[b]] >= 0:
                        row = block[place[states[b]]]
                        for column in range(width):
                            total[column] += factor * row[column]
        for a in range(side):
            if moves[a] and place[states[a]] >= 0:
                copy(new[a], block[place[states[a]]])


@lru_cache(maxsize=256)
def _groups(levels: int, count: int, sites: tuple[int, ...]) -> Integers:
    """The space's states, by [the other sites' levels, these sites' levels]."""
    own = [count - 1 - site for site in reversed(sites)]
    states = np.arange(levels**count).reshape((levels,) * count)
    moved = np.moveaxis(states, own, range(count - len(own), count))
    return moved.copy().reshape(-1, levels ** len(sites))


def block_product(space: Basis, states: Integers, gates: Iterable[LocalGate], power: int) -> Array:
    """One block of the product, with the first gate acting first, to this power."""
    block, place = np.eye(len(states), dtype=complex), np.full(space.size, -1)
    place[states] = np.arange(len(states))
    for matrix, sites in gates:
        if not sites:
            block *= matrix[states, None]
        elif sites == tuple(range(space.sites)):
            block = matrix[np.ix_(states, states)] @ block
        else:
            gate = np.ascontiguousarray(matrix, complex)
            _apply(gate, _groups(space.levels, space.sites, sites), place, block)
    return np.linalg.matrix_power(block, power)
