"""The reader that evolves each injected state to its readings, and so needs no set-up."""

from functools import partial

import numpy as np

from qrecall.reservoirs._kernels.jit import inner_loop
from qrecall.reservoirs._support.arrays import Complexes, Floats, Integers, dagger
from qrecall.reservoirs._support.parallel import shared_out
from qrecall.reservoirs.engines.banded.readers import CALL, GATHER, Price, injected_columns
from qrecall.reservoirs.engines.banded.sampling import Pair, Sampling
from qrecall.reservoirs.model.dynamics.hamiltonian import Propagators

_ENTRIES_A_CALL = 2**19
_STRIP = 128
"""Columns of a triangle that are multiplied together."""
_ALONE = 6
"""What an entry of a product costs on its own, against one of a whole product."""


@inner_loop
def _some_entries(left: Floats, right: Floats, cells: Integers, out: Complexes) -> None:
    """These cells of the flattened left[step] · right†. Both hold complex numbers as pairs."""
    for step in range(len(left)):
        for k in range(len(cells)):
            a, b = left[step, cells[k] // len(right)], right[cells[k] % len(right)]
            real = imag = 0.0
            for j in range(len(a) // 2):
                real += a[2 * j] * b[2 * j] + a[2 * j + 1] * b[2 * j + 1]
                imag += a[2 * j + 1] * b[2 * j] - a[2 * j] * b[2 * j + 1]
            out[k, step] = complex(real, imag)


class PushForward:
    @staticmethod
    def price(sampling: Sampling, propagators: Propagators, rows: int) -> Price | None:
        nodes, work = propagators.blocks[0].shape[1], 2.0 * GATHER * sampling.size
        for pair in sampling.pairs:
            (height, width), (inner_rows, inner_columns) = pair.states, pair.injected
            if pair.left == pair.right:
                inner_rows = min(inner_rows, (inner_rows + _STRIP) // 2)
            evolved = min(height * width, _ALONE * pair.observables.nnz)
            products = 4 * inner_columns * (height * inner_rows + evolved)
            moves = GATHER * (height * width + pair.observables.nnz)
            work += nodes * (products + moves + 20 * CALL / rows)
        return Price(0, work)

    def __init__(self, sampling: Sampling, propagators: Propagators, threads: int) -> None:
        self._pairs, self._columns = sampling.pairs, injected_columns(sampling, propagators)
        self._threads = threads

    def __call__(self, group: slice, samples: Floats, out: Floats) -> None:
        out[:] = 0
        for member, steps in enumerate(samples):
            parts = [
                (pair, slice(first, first + count))
                for pair in self._pairs
                for count in [max(1, _ENTRIES_A_CALL // (pair.states[0] * pair.states[1]))]
                for first in range(0, len(steps), count)
            ]
            read = partial(self._read, group.start + member, steps)
            by_node = np.split(out[member], self._columns[0].shape[1], axis=1)
            for (pair, span), found in zip(
                parts, shared_out(read, parts, self._threads), strict=True
            ):
                for features, values in zip(by_node, found, strict=True):
                    features[span, pair.touched.features] += values

    def _read(self, index: int, steps: Floats, part: tuple[Pair, slice]) -> list[Floats]:
        """What one pair of blocks adds to the features that touch it, for each reading."""
        pair, samples = part[0], steps[part[1]]
        # One triangle, doubled, gives the same real part as the whole Hermitian block.
        injected = np.zeros((len(samples), *pair.injected), complex)
        doubles = injected.reshape(len(samples), -1).view(float)
        doubles[:, pair.cells] = samples[:, pair.samples] * pair.multiplicity
        lefts, rights = self._columns[pair.left][index], self._columns[pair.right][index]
        return [
            (pair.touched.weights @ _evolved(pair, left, injected, right)).real.T
            for left, right in zip(lefts, rights, strict=True)
        ]


def _evolved(pair: Pair, left: Complexes, injected: Complexes, right: Complexes) -> Complexes:
    """The cells of left · injected[step] · right† that are touched, as [cell, step]."""
    if pair.left == pair.right:
        half = np.empty((len(injected), *left.shape), complex)
        for first in range(0, left.shape[1], _STRIP):
            above, strip = slice(first + _STRIP), slice(first, first + _STRIP)
            np.matmul(left[:, above], injected[:, above, strip], out=half[..., strip])
    else:
        half = left @ injected
    cells = pair.touched.cells
    if _ALONE * len(cells) > len(left) * len(right):
        return (half @ dagger(right)).reshape(len(half), -1).T[cells]
    found = np.empty((len(cells), len(half)), complex)
    _some_entries(half.view(float), np.ascontiguousarray(right).view(float), cells, found)
    return found
