"""Complex matrices in panels of eight columns, and the loops over them that engines share.

A cell is one row of a panel: eight real parts and then eight imaginary ones. A panel's cells follow
each other, so whatever acts on the rows works through one panel at a time, within the first cache.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from qrecall.reservoirs._kernels.jit import inner_loop
from qrecall.reservoirs._kernels.lanes import (
    add_product,
    item,
    load,
    load_joined,
    splat,
    splat_joined,
    store,
    store_transposed,
    subtract_product,
)
from qrecall.reservoirs._support.arrays import Array, Complexes, Floats, Integers

LANES = 8
CELL = 2 * LANES


def padded(count: int) -> int:
    return -(-count // LANES) * LANES


def write(matrix: Array, cells: Floats, side: int) -> None:
    """Into the top left of a square of this padded side."""
    square = np.zeros((side, side), complex)
    square[: len(matrix), : len(matrix)] = matrix
    parts = square.view(float).reshape(side, -1, LANES, 2)
    cells.reshape(-1, side, 2, LANES)[:] = parts.transpose(1, 0, 3, 2)


def read(cells: Floats, side: int, size: int) -> Complexes:
    parts = cells.reshape(-1, side, 2, LANES).transpose(1, 0, 3, 2).copy()
    return parts.view(complex).reshape(side, side)[:size, :size]


def places(flat: Array, size: int, side: int) -> Integers:
    """Where the real parts of a matrix's entries are, from their indices row by row."""
    row, column = np.divmod(flat.astype(np.int64), size)
    return (column // LANES * side + row) * CELL + column % LANES


class Strands(NamedTuple):
    """A sparse linear map on cells. A strand is a shifted cell, times a weight for each lane."""

    starts: Integers
    """Twice for each cell of the result: its strands with real weights, and with imaginary ones."""
    sources: Integers
    weights: Floats

    @classmethod
    def of(cls, targets: Integers, sources: Integers, values: Array, cells: int) -> Strands:
        """From the places of each entry's result and source. Repeats add up."""
        parts = np.concatenate([values.real, values.imag])
        kept = np.flatnonzero(parts)
        kind, entry = np.divmod(kept, max(1, len(values)))
        cell, lane = np.divmod(targets[entry], CELL)
        span = int(sources.max(initial=0)) + 2 * CELL
        keys = (2 * cell + kind) * span + sources[entry] - lane + LANES
        distinct, strand = np.unique(keys, return_inverse=True)
        weights = np.bincount(strand * LANES + lane, parts[kept], LANES * len(distinct))
        starts = np.searchsorted(distinct, np.arange(2 * cells + 1) * span)
        return cls(starts, distinct % span - LANES, weights.astype(float))

    @classmethod
    def between(cls, channel: Any, out: int, size: int, side: int) -> Strands:
        """Of a sparse map from matrices of `size` to those of `out`, each flattened row by row."""
        entries = sparse.coo_array(channel)
        ends = places(entries.row, out, side), places(entries.col, size, side)
        return cls.of(*ends, entries.data, side * padded(out) // LANES)


@inner_loop
def load_cell(cells: Floats, at: int) -> Any:
    return load_joined(cells, at), load_joined(cells, at + LANES)


@inner_loop
def store_cell(cells: Floats, at: int, cell: Any) -> None:
    store(cells, at, cell[0])
    store(cells, at + LANES, cell[1])


@inner_loop
def add_real(total: Any, factor: Any, cell: Any) -> Any:
    return add_product(total[0], factor, cell[0]), add_product(total[1], factor, cell[1])


@inner_loop
def add_imaginary(total: Any, factor: Any, cell: Any) -> Any:
    """total + i · factor · cell."""
    return subtract_product(total[0], factor, cell[1]), add_product(total[1], factor, cell[0])


@inner_loop
def add_complex(total: Any, real: Any, imaginary: Any, cell: Any) -> Any:
    return add_imaginary(add_real(total, real, cell), imaginary, cell)


@inner_loop
def empty_cell() -> Any:
    return splat_joined(0.0), splat_joined(0.0)


@inner_loop
def strand_sum(strands: Any, start: int, cells: Floats, source: int) -> Any:
    """One cell of the result, whose strands are listed at starts[start]."""
    starts, sources, weights = strands
    total, middle = empty_cell(), item(starts, start + 1)
    for k in range(item(starts, start), middle):
        cell = load_cell(cells, source + item(sources, k))
        total = add_real(total, load_joined(weights, LANES * k), cell)
    for k in range(middle, item(starts, start + 2)):
        cell = load_cell(cells, source + item(sources, k))
        total = add_imaginary(total, load_joined(weights, LANES * k), cell)
    return total


@inner_loop
def dagger_block(cells: Floats, source: int, target: int) -> None:
    """The conjugate transpose of eight cells."""
    for quarter in range(4):
        down, right = 4 * (quarter // 2), 4 * (quarter % 2)
        for part in range(2):
            at, sign = source + down * CELL + part * LANES + right, splat(1.0 - 2 * part)
            rows = (
                sign * load(cells, at),
                sign * load(cells, at + CELL),
                sign * load(cells, at + 2 * CELL),
                sign * load(cells, at + 3 * CELL),
            )
            store_transposed(cells, target + right * CELL + part * LANES + down, CELL, rows)


@inner_loop
def dagger(cells: Floats, source: int, target: int, side: int, rows: int, columns: int) -> None:
    for panel in range(0, columns, LANES):
        for row in range(0, rows, LANES):
            there, back = 2 * panel * side + row * CELL, 2 * row * side + panel * CELL
            dagger_block(cells, source + there, target + back)


@inner_loop
def turn(cells: Floats, panel: int, rows: int, qubit: int, gate: Any) -> None:
    """A gate on one qubit of a panel's rows, in place. It is eight vectors: Re and Im, by rows."""
    stride = CELL << qubit
    for first in range(panel, panel + rows * CELL, 2 * stride):
        for at in range(first, first + stride, CELL):
            zero, one = load_cell(cells, at), load_cell(cells, at + stride)
            top = add_complex(empty_cell(), gate[0], gate[1], zero)
            bottom = add_complex(empty_cell(), gate[4], gate[5], zero)
            store_cell(cells, at, add_complex(top, gate[2], gate[3], one))
            store_cell(cells, at + stride, add_complex(bottom, gate[6], gate[7], one))


@inner_loop
def flip(cells: Floats, panel: int, rows: int, control: int, target: int) -> None:
    """CX on a panel's rows, in place."""
    both, row = 1 << control | 1 << target, 0
    for _ in range(rows // 4):
        high = panel + (row | both) * CELL
        low = high - (CELL << target)
        first, second = load_cell(cells, low), load_cell(cells, high)
        store_cell(cells, low, second)
        store_cell(cells, high, first)
        # The next row with neither bit set: the carry passes over them.
        row = ((row | both) + 1) & ~both
