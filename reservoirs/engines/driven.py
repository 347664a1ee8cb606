"""exp(−it(H + Σ u_k H_k)) for each step's inputs: by diagonalizing, or from a table in u.

The propagator is an entire function of u. Where u moves by ±w, so that the phases move by
z = t·w·‖H_k‖, its Chebyshev coefficients fall as J_n(z) does, to rounding a little past n = z.
"""

import math
from collections.abc import Callable, Sequence
from itertools import product
from typing import Any

import numpy as np
from scipy import fft

from qrecall.reservoirs._kernels.jit import compiled
from qrecall.reservoirs._support.arrays import Array, Complexes, Floats, Integers, propagator
from qrecall.reservoirs._support.parallel import heed_stop
from qrecall.reservoirs.engines.series import Ellipse, terms_of

LARGEST_TABLE = 2**29
"""Bytes."""
_MOST_TERMS = 4000
_ROUNDING = 1e-15
_MARGIN = 0.03
"""Of the inputs' range so far, so that a closed loop seldom leaves the table."""


@compiled
def _polynomials(scaled: Floats, counts: Integers, out: Floats) -> None:
    """out[step] holds each product of Chebyshev polynomials, with the first column's fastest."""
    for step in range(len(scaled)):
        row, size = out[step], 1
        row[0] = 1.0
        for column in range(len(counts)):
            x = scaled[step, column]
            before, now = 1.0, x
            for order in range(1, counts[column]):
                for index in range(size):
                    row[order * size + index] = now * row[index]
                before, now = now, 2 * x * now - before
            size *= counts[column]


class DrivenPropagators:
    """Pays for a table once the steps that it would have served have cost as much."""

    def __init__(
        self,
        matrices: Sequence[Array],
        blocks: Sequence[Integers],
        time: float,
        pack: Callable[[Complexes], Floats],
    ) -> None:
        """`matrices` are H and the H_k. `pack` is linear, and takes [step, row, column]."""
        self._side, self._time, self._pack = len(matrices[0]), time, pack
        spectra = [np.linalg.eigvalsh(drive) for drive in matrices[1:]]
        self._norms = np.array([np.ptp(spectrum) / 2 for spectrum in spectra])
        # A drive's mean level gives only a global phase, which would need terms of its own.
        means = [0.0] + [(spectrum[0] + spectrum[-1]) / 2 for spectrum in spectra]
        whole = np.array(matrices) - np.multiply.outer(means, np.eye(self._side))
        self._blocks = [(states, whole[:, states[:, None], states]) for states in blocks]
        self.size = pack(np.zeros((1, self._side, self._side), complex)).shape[1]
        self._seen = np.full(len(spectra), np.inf), np.full(len(spectra), -np.inf)
        self._middle, self._half = np.zeros(len(spectra)), np.full(len(spectra), -1.0)
        self._counts, self._table, self._missed = np.ones(len(spectra), int), np.empty((0, 0)), 0

    def expect(self, inputs: Floats) -> None:
        """These inputs [step, column] are about to come."""
        if not (missed := np.count_nonzero(~self._covered(inputs))):
            return
        low = np.minimum(self._seen[0], inputs.min(axis=0))
        high = np.maximum(self._seen[1], inputs.max(axis=0))
        self._seen, self._missed = (low, high), self._missed + int(missed)
        half = np.maximum((high - low) * (0.5 + _MARGIN), 1e-9 * (1 + abs(high)))
        phases = self._time * half * self._norms
        if np.prod(1 + phases) > min(self._missed, _MOST_TERMS):
            return
        counts = [terms_of(Ellipse(0, max(z, 1e-9)), 1).needed(_ROUNDING) for z in phases.tolist()]
        if math.prod(counts) <= min(self._missed, _MOST_TERMS, LARGEST_TABLE / (8 * self.size)):
            self._tabulate((low + high) / 2, half, counts)

    def _covered(self, inputs: Floats) -> Any:
        return (abs(inputs - self._middle) <= self._half).all(axis=1)

    def _tabulate(self, middle: Floats, half: Floats, counts: list[int]) -> None:
        nodes = [np.cos(np.pi * (np.arange(count) + 0.5) / count) for count in counts[::-1]]
        points = middle + half * np.array(list(product(*nodes)))[:, ::-1]
        table = self._diagonalized(points).reshape(*counts[::-1], -1)
        for axis, count in enumerate(counts[::-1]):
            table = fft.dct(table, axis=axis, overwrite_x=True)
            table /= count
            np.moveaxis(table, axis, 0)[0] /= 2
        self._table, self._counts = table.reshape(len(points), -1), np.array(counts)
        self._middle, self._half, self._missed = middle, half, 0

    def _diagonalized(self, inputs: Floats) -> Floats:
        packed, rows = np.empty((len(inputs), self.size)), max(1, 2**16 // self._side**2)
        for first in range(0, len(inputs), rows):
            heed_stop()
            chunk = inputs[first : first + rows]
            whole = np.zeros((len(chunk), self._side, self._side), complex)
            for states, parts in self._blocks:
                driven = parts[0] + np.tensordot(chunk, parts[1:], 1)
                whole[:, states[:, None], states] = propagator(driven, self._time)
            packed[first : first + rows] = self._pack(whole)
        return packed

    def __call__(self, inputs: Floats) -> Floats:
        """[step, packed entry]."""
        covered = self._covered(inputs)
        if not covered.any():
            return self._diagonalized(inputs)
        weights = np.empty((len(inputs), len(self._table)))
        _polynomials(((inputs - self._middle) / self._half).clip(-1, 1), self._counts, weights)
        packed = weights @ self._table
        if not covered.all():
            packed[~covered] = self._diagonalized(inputs[~covered])
        return packed
