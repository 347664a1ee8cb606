"""One step as a list of 4 x 4 tile products, planned once for a layout.

The new state is σ' = Σ_l K_l σ K_l†. Cut every matrix into panels of four rows, and write A[p] for
a panel and A[p, q] for the tile where it meets four columns. The kernel has one operation, a sum of
products A[p] · B[q]†, and both halves of the step take that form:

    Y_l[a, c] = K_l[a] · σ[c]†        since σ is Hermitian, this is a tile of Y_l = K_l σ;
    σ'[b, a]  = Σ_l K_l[b] · Y_l[a]†.

σ' is Hermitian too, so only its tiles with b ≤ a are made. Each product runs over the band of K_l's
panel alone, so Y_l[a] is needed only in the columns that those panels b reach: about half.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from qrecall.reservoirs._kernels.lanes import WIDTH
from qrecall.reservoirs._support.arrays import Array, Integers
from qrecall.reservoirs.engines.banded.layout import COLUMN, Layout

GROUP = 4
"""Panels of Y made together, so that each panel of σ and K is fetched once for all of them."""
TILE = WIDTH * COLUMN


class Tiles(NamedTuple):
    """What the kernel writes. Offsets count doubles; scratch space for Y follows the two states."""

    destination: Integers
    in_new_state: Integers
    terms: Integers
    """How many products are summed. In a `Part`, the running total."""


class Terms(NamedTuple):
    """The products, in the order of their tiles."""

    kraus: Integers
    """The offset of K's panel."""
    other: Integers
    """And of the other factor's, at the first column of the band."""
    columns: Integers


class Part(NamedTuple):
    """One thread's share: `Tiles` and `Terms`, each as the columns of one array."""

    tiles: Integers
    terms: Integers

    @classmethod
    def of(cls, plans: list[tuple[Tiles, Terms]]) -> Part:
        tiles, terms = (np.hstack(columns) for columns in zip(*plans, strict=True))
        running = Tiles(*tiles)._replace(terms=Tiles(*tiles).terms.cumsum())
        return cls(np.column_stack(running), np.ascontiguousarray(terms.T))


class Program(NamedTuple):
    parts: tuple[Part, ...]
    mirrors: Integers
    """Rows of (upper tile, lower tile), for the lower tiles that the next step reads."""
    work_size: int


@lru_cache(maxsize=8)
def program_for(layout: Layout, threads: int) -> Program:
    group = min(GROUP, layout.panels)
    scratch_size = group * len(layout.branches) * layout.panels * TILE
    shares: list[list[tuple[Tiles, Terms]]] = [[] for _ in range(threads)]
    loads = np.zeros(threads)
    read = np.zeros((layout.panels, layout.panels), bool)
    # Last panels first: they cost most, and the cheap ones then even out the threads.
    for start in reversed(range(0, layout.panels, group)):
        thread = int(loads.argmin())
        panels = np.arange(start, min(start + group, layout.panels))
        plan = _Group(layout, panels, 2 * layout.state_size + thread * scratch_size)
        plan.mark_read(read)
        for tiles, terms in (plan.first_half(), plan.second_half()):
            shares[thread].append((tiles, terms))
            loads[thread] += terms.columns.sum()
    lower, upper = (WIDTH * index for index in np.nonzero(np.tril(read, -1)))
    mirrors = np.column_stack([layout.address(upper, lower), layout.address(lower, upper)])
    parts = tuple(map(Part.of, filter(None, shares)))
    return Program(parts, mirrors, 2 * layout.state_size + threads * scratch_size)


class _Group:
    """Some panels of Y, and the same columns of σ'. An index `a` counts within these panels."""

    def __init__(self, layout: Layout, panels: Integers, scratch: int) -> None:
        self._layout, self._panels, self._kraus = layout, panels, layout.kraus
        kraus, residue, shape = (
            layout.kraus,
            layout.panel_residue,
            (len(panels), len(layout.branches)),
        )
        self._y_offset = scratch + layout.panels * TILE * np.arange(np.prod(shape)).reshape(shape)
        above = np.arange(layout.panels)[:, None] <= panels
        self._made = above & (residue[:, None] == residue[panels])
        """[b, a]: whether that tile of σ' is computed."""
        filled = kraus.width.T > 0
        self._used = self._made[:, :, None] & filled[:, None] & filled[panels]
        """[b, a, l]: whether branch l adds to it."""
        beyond = layout.panels * WIDTH
        self._first = np.where(self._used, kraus.first.T[:, None], beyond).min(axis=0) // WIDTH
        self._stop = -(-np.where(self._used, kraus.stop.T[:, None], 0).max(axis=0) // WIDTH)
        """[a, l]: the range of tiles c in which Y_l[a] is needed."""

    def first_half(self) -> tuple[Tiles, Terms]:
        every, kraus = np.arange(self._layout.panels)[:, None, None], self._kraus
        c, a, branch = np.nonzero((self._first <= every) & (every < self._stop))
        band = branch, self._panels[a]
        sigma = self._layout.address(c * WIDTH, kraus.first[band])
        return (
            Tiles(self._y_offset[a, branch] + c * TILE, np.zeros_like(c), np.ones_like(c)),
            Terms(kraus.offset[band], sigma, kraus.width[band]),
        )

    def second_half(self) -> tuple[Tiles, Terms]:
        (b, a), kraus = np.nonzero(self._made), self._kraus
        destination = self._layout.address(b * WIDTH, self._panels[a] * WIDTH)
        tiles = Tiles(destination, np.ones_like(b), self._used[b, a].sum(axis=1))
        b, a, branch = np.nonzero(self._used)
        y = self._y_offset[a, branch] + COLUMN * kraus.first[branch, b]
        return tiles, Terms(kraus.offset[branch, b], y, kraus.width[branch, b])

    def mark_read(self, read: Array) -> None:
        """Set the tiles of σ that the first half reads."""
        for (a, branch), first in np.ndenumerate(self._first):
            band = branch, self._panels[a]
            columns = slice(self._kraus.first[band] // WIDTH, -(-self._kraus.stop[band] // WIDTH))
            read[first : self._stop[a, branch], columns] = True
