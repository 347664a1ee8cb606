"""Where a reservoir's Kraus operators and reduced state sit in the kernel's memory.

Only σ, the state without the input sites, carries over, and σ' = Σ_l K_l σ K_l† with
K_l = a K_l⁰ + b K_l¹ for the input's amplitudes a and b. With σ's basis sorted by particle
number each K_l is banded.

A matrix is stored as panels of four rows. A panel holds, column after column, four real parts and
then four imaginary parts.
"""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache, reduce
from typing import NamedTuple

import numpy as np

from qrecall.reservoirs._kernels.lanes import WIDTH
from qrecall.reservoirs._support.arrays import Array, Complexes, Floats, Integers
from qrecall.reservoirs.spaces.basis import NUMBER, Basis, Branch

COLUMN = 2 * WIDTH
"""Doubles in one column of a panel."""
NEGLIGIBLE_COHERENCE = 1e-15


@dataclass(frozen=True)
class Layout:
    space: Basis
    excitation: int
    period: int
    """σ links only particle numbers that differ by a multiple of this."""

    @cached_property
    def _site_branches(self) -> list[Branch]:
        return self.space.site_branches(self.excitation)

    @cached_property
    def branches(self) -> list[Branch]:
        """For all input sites, with a part for each of `products.vector`."""
        joint, levels = [Branch(0, (0,), (1,))], self.space.levels
        for _ in range(self.space.fed):
            joint = [
                Branch(
                    high.level_out * levels + low.level_out,
                    tuple(a * levels + b for a in high.levels_in for b in low.levels_in),
                    tuple(a * b for a in high.factors for b in low.factors),
                )
                for high in joint
                for low in self._site_branches
            ]
        return joint

    @cached_property
    def injection(self) -> Floats:
        """The injected state: [level, level', :] multiplies `products.weights`."""
        matrix = np.zeros((self.space.levels, self.space.levels, 3))
        # Every level that comes out has the same input, so one of them gives it.
        for _, (empty, excited), (a, b) in (b for b in self._site_branches if not b.level_out):
            matrix[empty, empty, 0] += a * a
            matrix[excited, excited, 1] += b * b
            matrix[empty, excited, 2] += a * b
            matrix[excited, empty, 2] += a * b
        factors: list[Array] = [matrix] * self.space.fed
        return reduce(np.kron, factors)

    @cached_property
    def injected(self) -> list[Integers]:
        """In each block, the positions of the states that an injection can leave."""
        reached = self.injection.sum(axis=(1, 2))[self.space.input_level] > 0
        return [np.flatnonzero(reached[states]) for states in self.space.blocks]

    @cached_property
    def slot(self) -> Integers:
        """σ's rows in the kernel: by residue of the particle number, each starting a panel."""
        particles = self.space.rest.block_of
        order = np.argsort(particles, kind="stable")
        slot, start = np.empty_like(particles), 0
        for residue in range(min(self.period, int(particles.max()) + 1)):
            members = order[particles[order] % self.period == residue]
            slot[members] = start + np.arange(len(members))
            start += -(-len(members) // WIDTH) * WIDTH
        return slot

    @cached_property
    def panels(self) -> int:
        return int(self.slot.max()) // WIDTH + 1

    @property
    def state_size(self) -> int:
        return self.panels * self.panels * WIDTH * COLUMN

    @cached_property
    def panel_residue(self) -> Integers:
        residue = np.empty(self.panels, np.int64)
        residue[self.slot // WIDTH] = self.space.rest.block_of % self.period
        return residue

    def address(self, row: Array, column: Array) -> Integers:
        """Where the real part of σ's entry is, by slots. The imaginary part is WIDTH further."""
        return (row // WIDTH * self.panels * WIDTH + column) * COLUMN + row % WIDTH

    def pack(self, reduced: Array, out: Floats) -> None:
        address = self.address(self.slot[:, None], self.slot)
        out[..., address] = reduced.real
        out[..., address + WIDTH] = reduced.imag

    def unpack(self, packed: Floats) -> Complexes:
        """σ from its upper triangle, the only part that the kernel keeps whole."""
        row, column = self.slot[:, None], self.slot
        address = self.address(np.minimum(row, column), np.maximum(row, column))
        reduced = packed[address].astype(complex)
        reduced.imag = np.sign(column - row) * packed[address + WIDTH]
        return reduced

    @cached_property
    def multiplicity(self) -> Floats:
        """How many of σ's entries each packed one stands for."""
        counts = np.zeros(self.state_size)
        self.pack((1 + 1j) * (1 + np.sign(self.slot - self.slot[:, None])), counts)
        return counts

    @cached_property
    def kraus(self) -> KrausPacking:
        return KrausPacking(self)


class _Piece(NamedTuple):
    """A rectangle of one block of U that is part of a Kraus operator."""

    branch: int
    part: int
    factor: float
    source: Integers
    rows: Integers
    columns: Integers


class KrausPacking:
    """The band of each K_l, panel by panel, and how to fill it from U's blocks."""

    def __init__(self, layout: Layout) -> None:
        pieces = _pieces(layout)
        shape = (len(layout.branches), layout.panels)
        self.first = np.full(shape, layout.panels * WIDTH)
        self.stop = np.zeros(shape, np.int64)
        for piece in pieces:
            np.minimum.at(self.first[piece.branch], piece.rows // WIDTH, piece.columns.min())
            np.maximum.at(self.stop[piece.branch], piece.rows // WIDTH, piece.columns.max() + 1)
        self.width = (self.stop - self.first).clip(0)
        self.offset = COLUMN * (self.width.cumsum().reshape(shape) - self.width)
        self.size = COLUMN * int(self.width.sum())
        targets = []
        for branch, part, _, _, rows, columns in pieces:
            panel = rows // WIDTH
            start = self.offset[branch, panel] - COLUMN * self.first[branch, panel] + rows % WIDTH
            targets.append((part * self.size + start[:, None] + COLUMN * columns).ravel())
        self._target = np.concatenate(targets)
        self._source = np.concatenate([piece.source.ravel() for piece in pieces])
        self._factor = np.concatenate([np.full(p.source.size, p.factor) for p in pieces])

    def pack(self, blocks: list[Complexes], out: Floats) -> None:
        """Write K⁰, K¹, ... of each realization, from blocks [realization, row, column]."""
        flat = np.concatenate([block.reshape(len(block), -1) for block in blocks], axis=1)
        values = flat[:, self._source] * self._factor
        out[:, self._target] = values.real
        out[:, self._target + WIDTH] = values.imag


def _pieces(layout: Layout) -> list[_Piece]:
    pieces, start = [], 0
    for states in layout.space.blocks:
        level, slot = layout.space.input_level[states], layout.slot[layout.space.rest_of[states]]
        for branch, (level_out, levels_in, factors) in enumerate(layout.branches):
            rows = np.flatnonzero(level == level_out)
            for part in range(len(factors)):
                columns = np.flatnonzero(level == levels_in[part])
                if factors[part] and rows.size and columns.size:
                    source = start + rows[:, None] * len(states) + columns
                    pieces.append(
                        _Piece(branch, part, factors[part], source, slot[rows], slot[columns])
                    )
        start += len(states) ** 2
    return pieces


_shared_layout = lru_cache(maxsize=8)(Layout)


def layout_for(space: Basis, excitation: int, reduced: Complexes) -> Layout:
    """The sparsest layout that holds this initial state and all that follows from it."""
    period = excitation if space.conserves == NUMBER else 1
    if period > 1:
        rows, columns = np.nonzero(abs(reduced) > NEGLIGIBLE_COHERENCE)
        gaps = space.rest.block_of[rows] - space.rest.block_of[columns]
        period = math.gcd(period, int(np.gcd.reduce(gaps)))
    return _shared_layout(space, excitation, period)
