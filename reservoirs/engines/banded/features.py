"""Features from the state just after an injection, of which the kernel samples a few blocks.

Observables are pulled back through U once, and a feature is then a dot product with the samples.
Where observables far outnumber the states, it is cheaper to push the sampled blocks forward.
"""

from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from scipy import sparse

from qrecall.reservoirs._kernels.lanes import WIDTH
from qrecall.reservoirs._support.arrays import Array, Complexes, Floats, Integers, dagger
from qrecall.reservoirs.engines.banded.layout import Layout
from qrecall.reservoirs.model.observables import ObservableSet
from qrecall.reservoirs.spaces.fock import Entries, observable_table

LARGEST_TABLE = 2**31
"""Bytes of pulled-back observables for one reservoir. Past this the state is pushed forward."""
_TEMPORARY_ENTRIES = 2**22

Reader = Callable[[slice, Floats, Floats], object]
"""Takes some realizations and their samples [realization, step, :], and fills their features."""


class _Pair(NamedTuple):
    """Two particle-number blocks that some observable links, the left one not above the right."""

    left: int
    right: int
    observables: sparse.csr_array
    """Each observable's rectangle as one row, doubled for its mirror image."""
    cells: Integers
    """Which doubles of the flattened complex rectangle of the injected state are sampled."""
    samples: Integers
    """Where those are in a row of samples."""
    multiplicity: Floats
    """2 for a cell that also stands for its mirror image within the rectangle."""


class Sampling:
    """Which entries of the injected state the kernel records for a set of observables."""

    def __init__(self, layout: Layout, observables: ObservableSet) -> None:
        self.layout, self.count = layout, len(observables.names)
        space, table = layout.space, observable_table(layout.space, observables)
        left, right = space.particles[table.row], space.particles[table.column]
        linked = (left <= right) & ((right - left) % layout.period == 0)
        blocks = sorted(set(zip(left[linked].tolist(), right[linked].tolist(), strict=True)))
        sampled = {pair: self._cells(*pair) for pair in blocks or [(0, 0)]}
        addresses, kinds = (
            np.concatenate([cells[part] for cells in sampled.values()]) for part in (2, 3)
        )
        # Sorted by weight, so that the kernel computes each weight once a step.
        signed = np.concatenate([layout.injection, -layout.injection]).reshape(
            -1, layout.injection.shape[2]
        )
        order = np.lexsort((addresses, kinds))
        present, counts = np.unique(kinds, return_counts=True)
        self.samples = (addresses[order], counts.cumsum(), signed[present])
        self.size = len(order)
        position, start = np.argsort(order), 0
        self.pairs = []
        for (n, m), (cells, multiplicity, _, _) in sampled.items():
            stacked = self._stack(table.where((left == n) & (right == m)), n, m)
            where = position[start : start + len(cells)]
            if len(cells):
                self.pairs.append(_Pair(n, m, stacked, cells, where, multiplicity))
            start += len(cells)

    def _cells(self, left: int, right: int) -> tuple[Array, Array, Array, Array]:
        """For each double sampled: its cell, multiplicity, address in σ and kind of weight."""
        layout, space = self.layout, self.layout.space
        rows, columns = (space.blocks[n][layout.injected[n]] for n in (left, right))
        level, slot = space.input_level, layout.slot[layout.rest_of]
        wanted = layout.injection.sum(axis=2)[level[rows, None], level[columns]] > 0
        x, y = np.nonzero(np.triu(wanted) if left == right else wanted)
        a, b = slot[rows[x]], slot[columns[y]]
        cell = 2 * (x * len(columns) + y)
        multiplicity = 1.0 + ((left == right) & (x != y))
        address = layout.address(np.minimum(a, b), np.maximum(a, b))
        kind = level[rows[x]] * len(layout.injection) + level[columns[y]]
        conjugated = kind + (a > b) * len(layout.injection) ** 2
        return (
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

    @cached_property
    def _stacked(self) -> list[sparse.csr_array]:
        """Each pair's rectangles one above the other."""
        sizes = self.layout.space.block_sizes
        return [pair.observables.reshape((-1, sizes[pair.right])).tocsr() for pair in self.pairs]

    def reader(self, propagators: list[Complexes]) -> Reader:
        """From U's blocks [realization, node, row, column]."""
        columns = [u[..., kept] for u, kept in zip(propagators, self.layout.injected, strict=True)]
        nodes = propagators[0].shape[1]
        pushing = sum(
            4 * columns[p.left][0, 0].size * sum(columns[p.right].shape[2:]) for p in self.pairs
        )
        pulling = self.size * self.count
        if pulling > pushing or 8 * pulling * nodes > LARGEST_TABLE:
            return _PushForward(self, columns)
        table = self._pull_back(columns)
        return lambda group, samples, out: np.matmul(samples, table[group].mT, out=out)

    def _pull_back(self, columns: list[Complexes]) -> Floats:
        """[realization, feature, sample]."""
        batch = columns[0].shape[:2]
        table = np.empty((*batch, self.count, self.size))
        for pair, stacked in zip(self.pairs, self._stacked, strict=True):
            left, right = dagger(columns[pair.left]), columns[pair.right]
            height, width = left.shape[3], right.shape[3]
            flat = right.transpose(2, 0, 1, 3).reshape(right.shape[2], -1)
            chunk = max(1, _TEMPORARY_ENTRIES // (height * flat.shape[1]))
            for first in range(0, self.count, chunk):
                some = stacked
                if chunk < self.count:
                    some = some[first * height : (first + chunk) * height]
                applied = (some @ flat).reshape(-1, height, *batch, width)
                pulled = left[:, :, None] @ applied.transpose(2, 3, 0, 1, 4)
                doubles = np.ascontiguousarray(pulled).reshape(*pulled.shape[:3], -1).view(float)
                cells = doubles[..., pair.cells] * pair.multiplicity
                table[:, :, first : first + chunk, pair.samples] = cells
        return table.reshape(batch[0], batch[1] * self.count, self.size)


class _PushForward:
    def __init__(self, sampling: Sampling, columns: list[Complexes]) -> None:
        self._pairs, self._columns = sampling.pairs, columns
        self._readouts = [pair.observables.conj() for pair in self._pairs]

    def __call__(self, group: slice, samples: Floats, out: Floats) -> None:
        for member in range(len(samples)):
            self._read(group.start + member, samples[member], out[member])

    def _read(self, index: int, samples: Floats, out: Floats) -> None:
        out[:] = 0
        for pair, readout in zip(self._pairs, self._readouts, strict=True):
            left, right = self._columns[pair.left][index], self._columns[pair.right][index]
            # One triangle, doubled, gives the same real part as the whole Hermitian block.
            injected = np.zeros((len(samples), left.shape[2], right.shape[2]), complex)
            doubles = injected.reshape(len(samples), -1).view(float)
            doubles[:, pair.cells] = samples[:, pair.samples] * pair.multiplicity
            for node, features in enumerate(np.split(out, len(left), axis=1)):
                evolved = left[node] @ injected @ dagger(right[node])
                features += (readout @ evolved.reshape(len(samples), -1).T).real.T


sampling_for = lru_cache(maxsize=8)(Sampling)
