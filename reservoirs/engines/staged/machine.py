"""Assembles the kernel's table of instructions, and runs it on one density matrix."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from qrecall.reservoirs._kernels import cells
from qrecall.reservoirs._kernels.cells import CELL, LANES, Strands
from qrecall.reservoirs._kernels.lanes import aligned_zeros
from qrecall.reservoirs._support.arrays import Array, Complexes, Floats, Integers
from qrecall.reservoirs._support.parallel import heed_stop
from qrecall.reservoirs.engines.series import WORK_A_CALL
from qrecall.reservoirs.engines.staged import kernel
from qrecall.reservoirs.engines.staged.kernel import GROUP
from qrecall.reservoirs.method import Progress
from qrecall.reservoirs.spaces.basis import Basis

_CACHED_NUMBERS = 2**16
_FEWEST_ROWS = 32
"""Steps whose numbers are made together, so that a large table is not fetched again for each."""
_MOST_NUMBERS = 2**23

Emit = Callable[[], None]
"""Appends the instructions of something that is set up once, and may be used many times."""
Outside = Callable[[Floats, Floats], None]
"""Changes the cells in place, given one step's inputs."""
Provider = Callable[[Floats], Floats]
"""From inputs [step, column] to numbers [step, :]. It may also have `expect(all the inputs)`."""


class Pattern(NamedTuple):
    """Which entries of a matrix a product uses, in the kernel's order."""

    lists: Integers
    rows: Integers
    columns: Integers

    @classmethod
    def of(cls, blocks: Sequence[Integers], kept: Integers, side: int) -> Pattern:
        """For the `kept` columns of a matrix with these blocks."""
        size = sum(map(len, blocks))
        groups, listed, rows, columns = [], list[Array](), [], []
        blocks = [*blocks, np.arange(size, side)]
        at = 1 + (GROUP + 2) * sum(-(-len(states) // GROUP) for states in blocks)
        for states in blocks:
            listed.append(own := np.flatnonzero(np.isin(kept, states)))
            # A last group that is not full repeats a row.
            filled = states[np.arange(-(-len(states) // GROUP) * GROUP).clip(max=len(states) - 1)]
            for group in filled.reshape(-1, GROUP):
                groups += [*group, at, len(own)]
                rows.append(np.tile(group, len(own)))
                columns.append(np.repeat(kept[own], GROUP))
            at += len(own)
        lists = np.concatenate([[len(rows)], groups, *listed]).astype(np.int64)
        return cls(lists, np.concatenate(rows), np.concatenate(columns))

    def pack(self, matrices: Array) -> Floats:
        """[..., row, column] as [..., number]."""
        return np.ascontiguousarray(matrices[..., self.rows, self.columns], complex).view(float)


class Assembler:
    """The matrix has `size` states. It moves between two buffers, and ends in the first."""

    def __init__(self, size: int) -> None:
        self.size, self.side = size, cells.padded(size)
        self.lists, self.fixed = [np.zeros(1, np.int64)], [np.zeros(1)]
        self.strands = [Strands(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0))]
        self.providers, self.width = list[Provider](), 0
        self.table, self.works = list[Any](), list[float]()
        self.features = self.most_read = 0
        # A margin lies around the buffers, since a strand reads a little past its cell.
        self.buffers = self.home = CELL, CELL + 2 * self.side**2

    def listed(self, integers: Any) -> int:
        self.lists.append(np.asarray(integers, np.int64))
        return sum(map(len, self.lists[:-1]))

    def held(self, numbers: Floats) -> int:
        self.fixed.append(numbers)
        return sum(map(len, self.fixed[:-1]))

    def provided(self, provider: Provider, size: int) -> int:
        """Where a provider's numbers will be in each step's row."""
        self.providers.append(provider)
        self.width += size
        return self.width - size

    def _stranded(self, strands: Strands) -> int:
        before = sum(len(each.sources) for each in self.strands)
        self.strands.append(strands._replace(starts=strands.starts + before))
        return sum(len(each.starts) for each in self.strands[:-1])

    def _append(self, code: int, *own: int, work: float = 0, moves: bool = True) -> None:
        self.table.append((code, *self.buffers, *own, *[0] * (6 - len(own))))
        self.works.append(work + 16 * self.side**2)
        self.buffers = self.buffers[::-1] if moves else self.buffers

    def _by_panels(self, code: int, at: int, columns: int, work: float, *own: int) -> None:
        """In as many parts as keep each short. `work` is one panel's."""
        panels, together = cells.padded(columns) // LANES, max(1, int(WORK_A_CALL // (work + 1)))
        for first in range(0, panels, together):
            last = min(panels, first + together)
            self._append(code, at, first, last, *own, work=work * (last - first), moves=False)

    def linear(self, channel: Any, out: int | None = None) -> Emit:
        """A sparse map on the matrix flattened row by row, to one with `out` states."""
        strands = Strands.between(channel, out or self.size, self.size, self.side)
        at, count, work = self._stranded(strands), len(strands.starts) // 2, len(strands.weights)
        return lambda: self._append(kernel.LINEAR, at, count, work=8 * work)

    def reading(self, observables: Any) -> Emit:
        """The real part of a sparse map from the flattened matrix gives the next features."""
        entries, count = sparse.coo_array(observables), observables.shape[0]
        targets = 2 * entries.row.astype(np.int64) - entries.row % LANES
        sources, filled = cells.places(entries.col, self.size, self.side), cells.padded(count)
        at = self._stranded(Strands.of(targets, sources, entries.data, filled // LANES))
        self.most_read = max(self.most_read, 2 * filled)

        def emit() -> None:
            scratch = self.home[1] + 2 * self.side**2
            self.table.append((kernel.READ, self.buffers[0], scratch, at, filled // LANES))
            self.table[-1] += count, self.features, 0, 0
            self.works.append(64 * entries.nnz)
            self.features += count

        return emit

    def sandwich(self, pattern: Pattern, kept: int, values: Floats | Provider) -> Emit:
        """σ → V σ V† = V (V σ)†, for a matrix σ with as many states as V has columns."""
        at, work = self.listed(pattern.lists), 4 * LANES * len(pattern.rows)
        varies = callable(values)
        of = self.provided(values, 2 * len(pattern.rows)) if callable(values) else self.held(values)

        def emit() -> None:
            self._by_panels(kernel.MULTIPLY, at, kept, work, of, varies, False)
            self.buffers = self.buffers[::-1]
            self._append(kernel.DAGGER, 0, self.side, cells.padded(kept))
            # The result is Hermitian, so its upper half gives the rest.
            self._by_panels(kernel.MULTIPLY, at, self.size, work, of, varies, True)
            self.buffers = self.buffers[::-1]
            self._append(kernel.MIRROR, moves=False)

        return emit

    def gates(self, table: Integers, both_sides: bool = True) -> Emit:
        """ρ → G (G ρ)†, for rows of the kernel's gates."""
        at, work = self.listed([len(table), *table.ravel()]), 8 * LANES * self.size * len(table)

        def emit() -> None:
            self._by_panels(kernel.GATES, at, self.size, work, self.size)
            if both_sides:
                self._append(kernel.DAGGER, 0, self.side, self.side)
                self._by_panels(kernel.GATES, at, self.size, work, self.size)

        return emit

    def joining(self, space: Basis, fed: Callable[[Floats], Complexes]) -> Emit:
        """From the matrix of the sites that are not fed, to that of all."""
        levels, indices = space.levels**space.fed, np.c_[space.input_level, space.rest_of]
        at = self.listed([space.size, levels, *indices.ravel()])
        of = self.provided(lambda u: fed(u).reshape(len(u), -1).view(float), 2 * levels**2)
        return lambda: self._append(kernel.JOIN, at, of, work=64 * self.size**2)

    def outside(self, change: Outside) -> Emit:
        def emit() -> None:
            self.go_home()
            self.table.append(change)
            self.works.append(0)

        return emit

    def go_home(self) -> None:
        if self.buffers != self.home:
            self._append(kernel.COPY)


class Machine:
    """What an assembler was given, as one step."""

    def __init__(self, assembled: Assembler) -> None:
        assembled.go_home()
        self._size, self._side = assembled.size, assembled.side
        self._providers, self._width = assembled.providers, assembled.width
        starts, sources, weights = map(np.concatenate, zip(*assembled.strands, strict=True))
        strands = starts, sources, aligned_zeros(len(weights))
        strands[2][:] = weights
        memory = aligned_zeros(4 * self._side**2 + assembled.most_read + 2 * CELL)
        self.cells = memory[slice(*assembled.home)]
        lists, fixed = np.concatenate(assembled.lists), np.concatenate(assembled.fixed)
        self._arguments = self._side, memory, lists, fixed, strands
        self._parts = _in_parts(assembled.table, assembled.works)
        rows = max(_FEWEST_ROWS, _CACHED_NUMBERS // max(1, self._width))
        most = WORK_A_CALL // (1 + sum(assembled.works)), _MOST_NUMBERS // max(1, self._width)
        self._rows = max(1, int(min(rows, *most)))

    @property
    def matrix(self) -> Complexes:
        return cells.read(self.cells, self._side, self._size)

    @matrix.setter
    def matrix(self, matrix: Array) -> None:
        cells.write(matrix, self.cells, self._side)

    def advance(self, inputs: Floats, features: Floats | None, progress: Progress) -> None:
        """Feed inputs [step, column], and fill features [step, :] if given."""
        for provider in self._providers:
            if hasattr(provider, "expect"):
                provider.expect(inputs)
        # Short steps go through the kernel together. Others take its parts in turn.
        together = self._rows if len(self._parts) == 1 and not callable(self._parts[0]) else 1
        for first in range(0, len(inputs), self._rows):
            chunk = inputs[first : first + self._rows]
            made = [provider(chunk) for provider in self._providers] or [np.empty((len(chunk), 0))]
            varying = made[0] if len(made) == 1 else np.concatenate(made, axis=1)
            found = np.empty((len(chunk), 0 if features is None else features.shape[1]))
            for step in range(0, len(chunk), together):
                rows = slice(step, step + together)
                self._step(chunk[step], varying[rows], found[rows])
                progress(len(found[rows]))
            if features is not None:
                features[first : first + self._rows] = found

    def _step(self, inputs: Floats, varying: Floats, features: Floats) -> None:
        for part in self._parts:
            if callable(part):
                part(self.cells, inputs)
            else:
                kernel.run(part, *self._arguments, varying, features)
            heed_stop()


def _in_parts(table: list[Any], works: list[float]) -> list[Any]:
    """Runs of instructions that are short enough for one call, and what lies outside the kernel."""
    parts, total = list[Any](), 0.0
    for row, work in zip(table, works, strict=True):
        if callable(row):
            parts.append(row)
            continue
        if not parts or callable(parts[-1]) or total + work > WORK_A_CALL:
            parts.append([])
            total = 0
        parts[-1].append(row)
        total += work
    return [part if callable(part) else np.array(part, np.int64) for part in parts]
