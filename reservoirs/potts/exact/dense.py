"""The Lindblad generator on all q^N x q^N entries, applied without a matrix.

A Hermitian ρ is held as the real matrix M = Re ρ + Im ρ. H and the jump operators are real, so
dM/dt = (HM)ᵀ − H Mᵀ + D(M), and every term adds up whole rows.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from qrecall.reservoirs._kernels.jit import inner_loop
from qrecall.reservoirs._kernels.lanes import (
    SPAN,
    WIDTH,
    add_product,
    add_span,
    aligned_zeros,
    empty_span,
    item,
    load,
    load_joined,
    splat,
    store,
    store_span,
    store_transposed,
)
from qrecall.reservoirs._support.arrays import (
    Array,
    Complexes,
    Floats,
    Integers,
    to_hermitian,
    to_real,
)
from qrecall.reservoirs.potts.basis import marginals, neighbours, product, widest_gap
from qrecall.reservoirs.potts.engines.sampling import Observer
from qrecall.reservoirs.potts.evolution import Request
from qrecall.reservoirs.potts.network import PottsNetwork, configurations
from qrecall.reservoirs.potts.rates import rate_table

_BAND = 2 * WIDTH
"""Rows that are transposed together, a cache line's worth."""
_THREADED_SIZE = 500


@inner_loop
def _add_weighted(
    total: Any, factor: float, weights: Floats, where: int, array: Floats, at: int
) -> Any:
    scaled = add_span(empty_span(), factor, weights, where)
    return (
        add_product(total[0], scaled[0], load_joined(array, at)),
        add_product(total[1], scaled[1], load_joined(array, at + SPAN // 2)),
    )


@inner_loop
def _transpose(
    rows: Integers,
    drive: float,
    keep: float,
    source: Floats,
    flipped: Floats,
    out: Floats,
    first: int,
    last: int,
) -> None:
    """flipped = Mᵀ and out = keep·out + drive·(HM)ᵀ, for these rows of M."""
    side, count, zero = len(rows), rows.shape[1], splat(0.0)
    for band in range(first, last, _BAND):
        for y in range(0, side, _BAND):
            for x in range(band, band + _BAND, WIDTH):
                left = right = (zero, zero, zero, zero)
                for k in range(count):
                    at = (
                        item(rows, x * count + k) + y,
                        item(rows, (x + 1) * count + k) + y,
                        item(rows, (x + 2) * count + k) + y,
                        item(rows, (x + 3) * count + k) + y,
                    )
                    left = _add_rows(left, splat(drive), source, at, 0)
                    right = _add_rows(right, splat(drive), source, at, WIDTH)
                own = (x * side + y, (x + 1) * side + y, (x + 2) * side + y, (x + 3) * side + y)
                for shift, total in ((0, left), (WIDTH, right)):
                    target = (y + shift) * side + x
                    store_transposed(flipped, target, side, total)
                    for line in range(target, target + WIDTH * side, side):
                        store(
                            out,
                            line,
                            add_product(load(flipped, line), splat(keep), load(out, line)),
                        )
                    copy = _add_rows((zero, zero, zero, zero), splat(1.0), source, own, shift)
                    store_transposed(flipped, target, side, copy)


@inner_loop
def _add_rows(total: Any, factor: Any, array: Floats, at: Any, shift: int) -> Any:
    return (
        add_product(total[0], factor, load(array, at[0] + shift)),
        add_product(total[1], factor, load(array, at[1] + shift)),
        add_product(total[2], factor, load(array, at[2] + shift)),
        add_product(total[3], factor, load(array, at[3] + shift)),
    )


@inner_loop
def _add_row_terms(
    tables: Any,
    drive: float,
    scale: float,
    shift: float,
    source: Floats,
    flipped: Floats,
    out: Floats,
    first: int,
    last: int,
) -> None:
    """out += scale·(D(M) − shift·M) − drive·H Mᵀ, for these rows."""
    rows, sources, channels, amplitudes, live, decay = tables
    side, count = len(rows), rows.shape[1]
    for x in range(first, last):
        for y in range(0, side, SPAN):
            here = x * side + y
            total = add_span(empty_span(), 1.0, out, here)
            total = add_span(total, -scale * (item(decay, x) + shift), source, here)
            total = _add_weighted(total, -scale, decay, y, source, here)
            for k in range(x * count, (x + 1) * count):
                total = add_span(total, -drive, flipped, item(rows, k) + y)
                channel = item(channels, k)
                if item(live, (channel + y) // SPAN):
                    factor = scale * item(amplitudes, channel + x)
                    at = item(sources, k) + y
                    total = _add_weighted(total, factor, amplitudes, channel + y, source, at)
            store_span(out, here, total)


class DenseGenerator:
    """Matrices are flat and padded with zeros to `side` x `side`; `new` makes one."""

    name = "Dense"

    def __init__(self, network: PottsNetwork, threads: int) -> None:
        sites, levels = network.sites, network.levels
        rates, self.energy = rate_table(network)
        self.states = size = len(self.energy)
        self._network, self.log_configurations = network, np.zeros(size)
        # A spare zero row, which the padding takes as its neighbour.
        self.side = side = (size // SPAN + 1) * SPAN
        self.fastest_decay = float(rates.sum(axis=(0, 1)).max())
        self.widest_gap = widest_gap(network)
        self._drive = network.drive
        near, held = neighbours(sites, levels), configurations(sites, levels)
        # A jump reaches a configuration from its neighbour, with the opposite sign. It needs the
        # same level in row and column, so the column shifts as the row does, and a mask picks it.
        site, sign = np.arange(sites)[:, None], np.arange(2)
        channels = ((site * 2 + sign) * levels + held[:, :, None]) * side
        amplitudes = np.zeros(2 * sites * levels * side)
        own = np.arange(size)[:, None, None]
        amplitudes[channels + own] = np.sqrt(rates[site, 1 - sign, near])

        def padded(table: Array, fill: int) -> Array:
            return np.pad(table.reshape(size, -1), ((0, side - size), (0, 0)), constant_values=fill)

        self._tables = (
            padded(near * side, size * side),
            padded(near * side + near - own, size * side),
            padded(channels, 0),
            amplitudes,
            amplitudes.reshape(-1, SPAN).max(axis=1),
            np.pad(rates.sum(axis=(0, 1)) / 2, (0, side - size)),
        )
        self._flipped = self.new()
        self._threads = threads if size >= _THREADED_SIZE else 1
        self._pool = ThreadPoolExecutor(self._threads)

    def new(self, matrix: Floats | None = None) -> Floats:
        # A margin on both sides, for masked columns that shift off the ends.
        flat = aligned_zeros(self.side * (self.side + 2))[self.side : -self.side]
        if matrix is not None:
            self.square(flat)[:] = matrix
        return flat

    def square(self, flat: Floats) -> Floats:
        return flat.reshape(self.side, self.side)[: self.states, : self.states]

    def product(self, start: Complexes) -> Floats:
        return self.new(to_real(product(start)))

    def mixture(self, chances: Floats) -> Floats:
        return self.new(np.diag(chances))

    def chances(self, flat: Floats) -> Floats:
        return self.square(flat).diagonal().copy()

    def populations(self, chances: Floats) -> Floats:
        return marginals(chances, self._network.sites, self._network.levels)

    def observer(self, request: Request) -> Observer:
        return Observer(request, self.energy, self._network.levels)

    def density_matrix(self, flat: Floats) -> Complexes:
        return to_hermitian(self.square(flat))

    def packed(self, flat: Floats) -> Floats:
        return self.square(flat).flatten()

    def unpacked(self, vector: Floats) -> Floats:
        return self.new(vector.reshape(self.states, self.states))

    def apply(self, source: Floats, scale: float, shift: float, keep: float, out: Floats) -> None:
        drive, arrays = scale * self._drive, (source, self._flipped, out)
        self._by_rows(_transpose, self._tables[0], drive, keep, *arrays)
        self._by_rows(_add_row_terms, self._tables, drive, scale, shift, *arrays)

    def _by_rows(self, kernel: Callable[..., None], *arguments: Any) -> None:
        share = -(-self.side // (_BAND * self._threads)) * _BAND
        running = [
            self._pool.submit(kernel, *arguments, first, min(first + share, self.side))
            for first in range(share, self.side, share)
        ]
        kernel(*arguments, 0, share)
        for share_of_rows in running:
            share_of_rows.result()
