"""The Lindblad equation's series, on a matrix in cells.

With G = −iH − ½ Σ γ L†L and Z = G ρ + ½ Σ γ L ρ L†, the right-hand side is Z + Z†.
"""

import math
from functools import lru_cache, partial
from typing import Any

import numpy as np
from scipy import sparse

from qrecall.reservoirs._kernels import cells as c
from qrecall.reservoirs._kernels.cells import CELL, LANES, Strands
from qrecall.reservoirs._kernels.jit import inner_loop
from qrecall.reservoirs._kernels.lanes import aligned_zeros, item, splat_joined
from qrecall.reservoirs._support.arrays import Floats
from qrecall.reservoirs.engines.series import (
    WORK_A_CALL,
    Ellipse,
    in_parts,
    rounded_up,
    summed,
    terms_of,
)
from qrecall.reservoirs.engines.spectra import extremes
from qrecall.reservoirs.model.dynamics.flow import Flow
from qrecall.reservoirs.spaces.basis import Basis

TOLERANCE = 1e-14
_LONGEST_DECAY = 60.0


@inner_loop
def _left_product(
    cells: Floats, source: int, target: int, side: int, left: Any, strands: Any
) -> None:
    """Z, for two panels at a time, whose sums then do not wait for each other."""
    starts, columns, values = left
    for first in range(0, side // LANES, 2):
        second = min(first + 1, side // LANES - 1)
        here, there = source + first * side * CELL, source + second * side * CELL
        for row in range(side):
            one = c.strand_sum(strands, 2 * (first * side + row), cells, source)
            two = c.strand_sum(strands, 2 * (second * side + row), cells, source)
            middle = item(starts, 2 * row + 1)
            for k in range(item(starts, 2 * row), middle):
                factor, at = splat_joined(item(values, k)), CELL * item(columns, k)
                one = c.add_real(one, factor, c.load_cell(cells, here + at))
                two = c.add_real(two, factor, c.load_cell(cells, there + at))
            for k in range(middle, item(starts, 2 * row + 2)):
                factor, at = splat_joined(item(values, k)), CELL * item(columns, k)
                one = c.add_imaginary(one, factor, c.load_cell(cells, here + at))
                two = c.add_imaginary(two, factor, c.load_cell(cells, there + at))
            c.store_cell(cells, target + (first * side + row) * CELL, one)
            c.store_cell(cells, target + (second * side + row) * CELL, two)


@inner_loop
def _add_terms(
    cells: Floats,
    side: int,
    left: Any,
    strands: Any,
    shape: tuple[float, float],
    weights: Floats,
    keeps: Floats,
    first: int,
    last: int,
) -> tuple[float, float]:
    """`cells` has, after a margin, the even and the odd term, Z, the sum, and a block of Z†."""
    size, across, scale = (
        2 * side * side,
        splat_joined(shape[0] / shape[1]),
        splat_joined(1 / shape[1]),
    )
    z, total, block = CELL + 2 * size, CELL + 3 * size, CELL + 4 * size
    norm = largest = 0.0
    for order in range(first, last):
        old, new = CELL + (order - 1) % 2 * size, CELL + order % 2 * size
        _left_product(cells, old, z, side, left, strands)
        keep, weight, squares = (
            splat_joined(keeps[order]),
            splat_joined(weights[order]),
            c.empty_cell(),
        )
        for panel in range(0, side, LANES):
            for row in range(0, side, LANES):
                c.dagger_block(cells, z + 2 * row * side + panel * CELL, block)
                for line in range(LANES):
                    at = 2 * panel * side + (row + line) * CELL
                    term = c.add_real(c.empty_cell(), keep, c.load_cell(cells, new + at))
                    term = c.add_real(term, across, c.load_cell(cells, old + at))
                    term = c.add_real(term, scale, c.load_cell(cells, z + at))
                    term = c.add_real(term, scale, c.load_cell(cells, block + line * CELL))
                    c.store_cell(cells, new + at, term)
                    c.store_cell(
                        cells, total + at, c.add_real(c.load_cell(cells, total + at), weight, term)
                    )
                    squares = squares[0] + term[0] * term[0], squares[1] + term[1] * term[1]
        c.store_cell(cells, block, squares)
        norm = math.sqrt(cells[block : block + CELL].sum())
        largest = max(largest, abs(weights[order]) * norm)
    return norm, largest


class Lindblad:
    """exp(t𝓛) of a `Flow`, for any step's inputs."""

    def __init__(self, flow: Flow, space: Basis) -> None:
        self._time, self._side = flow.time, c.padded(space.size)
        self._energies = [each.matrix(space) for each in (flow.hamiltonian, *flow.drives)]
        drift, fed_back = flow.dissipation.on(space)
        strands = Strands.between(fed_back / 2, space.size, space.size, self._side)
        self._strands = strands.starts, strands.sources, aligned_zeros(len(strands.weights))
        self._strands[2][:] = strands.weights
        parts = [drift - 1j * self._energies[0], *(-1j * each for each in self._energies[1:])]
        self._starts, self._columns, self._values = _by_kind(parts, self._side)
        # No coherence decays quicker than the two quickest states together.
        self._across = max(1.2 * float(abs(drift).sum(axis=1).max()), 1e-9 / self._time)
        self._spreads = np.array([np.ptp(extremes(each)) for each in self._energies])
        self._width_at = lru_cache(maxsize=1024)(self._width)
        self._memory, self._shortened = aligned_zeros(8 * self._side**2 + (2 + LANES) * CELL), 1
        self._terms = self._memory[CELL : CELL + 8 * self._side**2].reshape(4, -1)
        work = 2 * self._side * len(self._columns) + 40 * self._side**2 + 2 * len(strands.weights)
        self._stride = max(1, WORK_A_CALL // (4 * work))

    def _width(self, u: float) -> float:
        return float(np.ptp(extremes(self._energies[0] + u * self._energies[1])))

    def _ellipse(self, inputs: Floats) -> Ellipse:
        along = self._spreads[0] + abs(inputs[: len(self._spreads) - 1]) @ self._spreads[1:]
        if len(self._spreads) == 2 and self._spreads[1]:
            # The width is convex in u, so it lies below the line between two of its values.
            gap = 2.0 ** math.ceil(math.log2(0.25 * along / self._spreads[1] + 1e-300))
            place, share = divmod(inputs[0] / gap, 1)
            along = (1 - share) * self._width_at(place * gap) + share * self._width_at(
                (place + 1) * gap
            )
        return Ellipse(self._across, rounded_up(max(along, 1e-9 / self._time)))

    def __call__(self, cells: Floats, inputs: Floats) -> None:
        ellipse = self._ellipse(inputs)
        values = self._values[0] + inputs[: len(self._values) - 1] @ self._values[1:]
        advance = partial(self._advance, cells, (self._starts, self._columns, values), ellipse)
        fewest = ellipse.parts(self._time, _LONGEST_DECAY)
        # Later steps start from the halvings that this one needed.
        self._shortened = in_parts(fewest * self._shortened, advance) // fewest

    def _advance(self, cells: Floats, left: Any, ellipse: Ellipse, parts: int) -> bool:
        if not (size := math.sqrt(cells @ cells)):
            return True
        terms, shape = terms_of(ellipse, self._time / parts), (ellipse.across, ellipse.radius)
        even, odd, _, total = self._terms
        np.divide(cells, size, out=even)
        np.multiply(even, terms.weights[0], out=total)
        odd[:] = 0
        fixed = self._memory, self._side, left, self._strands, shape, terms.weights, terms.keeps
        if not summed(terms, lambda *orders: _add_terms(*fixed, *orders), TOLERANCE, self._stride):
            return False
        np.multiply(total, size, out=cells)
        return True


def _by_kind(parts: list[Any], side: int) -> tuple[Any, Any, Floats]:
    """Several matrices on one pattern: each row's real entries, and then its imaginary ones."""
    owners, keys, values = [], [], []
    for owner, part in enumerate(map(sparse.coo_array, parts)):
        for kind, numbers in enumerate((part.data.real, part.data.imag)):
            kept = np.flatnonzero(numbers)
            keys.append((2 * part.row[kept].astype(np.int64) + kind) * side + part.col[kept])
            owners.append(np.full(len(kept), owner))
            values.append(numbers[kept])
    distinct, place = np.unique(np.concatenate(keys), return_inverse=True)
    table = np.zeros((len(parts), len(distinct)))
    np.add.at(table, (np.concatenate(owners), place), np.concatenate(values))
    return np.searchsorted(distinct, np.arange(2 * side + 1) * side), distinct % side, table
