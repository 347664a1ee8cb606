"""Which entries of the state just after an injection the features depend on.

That state is (the inputs' density matrix) ⊗ σ, so each of its entries is one of σ's times a weight.
An observable links only a few blocks, and the kernel records those entries alone.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from qrecall.reservoirs._kernels.lanes import WIDTH
from qrecall.reservoirs._support.arrays import Floats, Integers
from qrecall.reservoirs.engines.banded.layout import Layout
from qrecall.reservoirs.model.observables import ObservableSet
from qrecall.reservoirs.spaces.entries import Entries

_DENSE_STATES = 8


class Touched(NamedTuple):
    """The features that a rectangle adds to, and the cells of it that they depend on."""

    features: Integers
    cells: Integers
    weights: sparse.csr_array
    """[feature, cell]."""


@dataclass(frozen=True, eq=False)
class Pair:
    """Two blocks that some observable links, the left one not above the right."""

    left: int
    right: int
    states: tuple[int, int]
    injected: tuple[int, int]
    """How many of each block's states an injection can leave."""
    observables: sparse.csr_array
    """Each observable's rectangle as one row, doubled for its mirror image."""
    cells: Integers
    """Which doubles of the flattened complex rectangle of the injected state are sampled."""
    samples: Integers
    """Where those are in a row of samples."""
    multiplicity: Floats
    """2 for a cell that also stands for its mirror image within the rectangle."""

    @cached_property
    def stacked(self) -> Any:
        """The observables' rectangles, one above the other. Dense if small, which is quicker."""
        stacked = self.observables.reshape((-1, self.states[1])).tocsr()
        return stacked.toarray() if max(self.states) <= _DENSE_STATES else stacked

    @cached_property
    def touched(self) -> Touched:
        entries = self.observables
        features = np.flatnonzero(np.diff(entries.indptr))
        cells, places = np.unique(entries.indices.astype(np.int64), return_inverse=True)
        starts = np.append(entries.indptr[features], entries.nnz)
        shape = len(features), len(cells)
        return Touched(
            features, cells, sparse.csr_array((entries.data.conj(), places, starts), shape)
        )

    @cached_property
    def is_real_and_square(self) -> bool:
        return self.left == self.right and not self.observables.data.imag.any()


class _Cells(NamedTuple):
    """For each double that is sampled of a pair of blocks."""

    cell: Integers
    multiplicity: Floats
    address: Integers
    """In the packed σ."""
    weight: Integers
    """Which entry of the inputs' density matrix multiplies it; past the last, with a minus."""


class Sampling:
    def __init__(self, layout: Layout, observables: ObservableSet) -> None:
        self.layout, self.count = layout, len(observables.names)
        space, table = layout.space, observables.entries(layout.space)
        left, right = space.block_of[table.row], space.block_of[table.column]
        linked = (left <= right) & ((right - left) % layout.period == 0)
        blocks = sorted(set(zip(left[linked].tolist(), right[linked].tolist(), strict=True)))
        sampled = {pair: self._cells(*pair) for pair in blocks or [(0, 0)]}
        addresses = np.concatenate([cells.address for cells in sampled.values()])
        kinds = np.concatenate([cells.weight for cells in sampled.values()])
        # Sorted by weight, so that the kernel computes each weight once a step.
        signed = np.concatenate([layout.injection, -layout.injection]).reshape(
            -1, layout.injection.shape[2]
        )
        order = np.lexsort((addresses, kinds))
        present, counts = np.unique(kinds, return_counts=True)
        self.samples = (addresses[order], counts.cumsum(), signed[present])
        self.size = len(order)
        position, start = np.argsort(order), 0
        self.pairs: list[Pair] = []
        for (n, m), (cells, multiplicity, _, _) in sampled.items():
            stacked = self._stack(table.where((left == n) & (right == m)), n, m)
            where = position[start : start + len(cells)]
            if len(cells):
                states = len(space.blocks[n]), len(space.blocks[m])
                injected = len(layout.injected[n]), len(layout.injected[m])
                self.pairs.append(Pair(n, m, states, injected, stacked, cells, where, multiplicity))
            start += len(cells)

    def _cells(self, left: int, right: int) -> _Cells:
        layout, space = self.layout, self.layout.space
        rows, columns = (space.blocks[n][layout.injected[n]] for n in (left, right))
        level, slot = space.input_level, layout.slot[space.rest_of]
        wanted = layout.injection.sum(axis=2)[level[rows, None], level[columns]] > 0
        x, y = np.nonzero(np.triu(wanted) if left == right else wanted)
        a, b = slot[rows[x]], slot[columns[y]]
        cell = 2 * (x * len(columns) + y)
        multiplicity = 1.0 + ((left == right) & (x != y))
        address = layout.address(np.minimum(a, b), np.maximum(a, b))
        kind = level[rows[x]] * len(layout.injection) + level[columns[y]]
        conjugated = kind + (a > b) * len(layout.injection) ** 2
        # The kernel keeps σ's upper triangle, so an entry below it has its imaginary part negated.
        return _Cells(
            np.concatenate([cell, (cell + 1)[a != b]]),
            np.concatenate([multiplicity, multiplicity[a != b]]),
            np.concatenate([address, (address + WIDTH)[a != b]]),
            np.concatenate([kind, conjugated[a != b]]),
        )

    def _stack(self, entries: Entries, left: int, right: int) -> sparse.csr_array:
        rows, columns = self.layout.space.blocks[left], self.layout.space.blocks[right]
        cell = np.searchsorted(rows, entries.row) * len(columns) + np.searchsorted(
            columns, entries.column
        )
        values = entries.value * (1 + (left != right))
        shape = (self.count, len(rows) * len(columns))
        return sparse.csr_array((values, (entries.owner, cell)), shape)


sampling_for = lru_cache(maxsize=8)(Sampling)
