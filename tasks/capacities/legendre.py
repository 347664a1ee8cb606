"""Correlations of features with every product of Legendre polynomials of past inputs.

Products of one degree are listed by their oldest delay. Those within any window then come first,
and each is an earlier product times one polynomial of its oldest input.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.polynomial.legendre import legvander

from qrecall.reservoirs._support.arrays import Floats
from qrecall.reservoirs._support.parallel import heed_stop, in_threads

_BLOCK = 2048
_SHARES = 8
"""Fixed, so that the sums do not depend on the number of threads."""


def product_count(degree: int, window: int) -> int:
    """Of exactly this degree, with every delay below the window."""
    return math.comb(window + degree - 1, degree) if degree else 1


def _groups(degree: int, window: int) -> Iterator[tuple[int, int, slice]]:
    """An oldest delay, its polynomial's degree, and the products that end so."""
    start = 0
    for delay in range(window):
        for power in range(1, degree + 1):
            if count := product_count(degree - power, delay):
                yield delay, power, slice(start, start + count)
                start += count


def correlations(
    features: Floats, inputs: Floats, windows: Sequence[int], threads: int
) -> list[Floats]:
    """For degrees 1, 2, ...: the mean of product times feature, as [product, feature].

    Inputs lie in [−1, 1] and end with the features' steps. Windows must not grow with the degree.
    """
    degrees = range(1, len(windows) + 1)
    # Single precision is far inside the sampling error, since each block is summed on its own.
    scaled = legvander(inputs, len(windows)) * np.sqrt(2 * np.arange(len(windows) + 1) + 1)
    table, offset = np.ascontiguousarray(scaled.T, np.float32), len(inputs) - len(features)
    groups = {degree: list(_groups(degree, windows[degree - 1])) for degree in degrees}
    kept = {degree: list(_groups(degree, windows[degree])) for degree in degrees[:-1]}

    def share(starts: Sequence[int]) -> list[Floats]:
        sums = [np.zeros((product_count(d, windows[d - 1]), features.shape[1])) for d in degrees]
        room = [
            np.ones((product_count(d, windows[d]), _BLOCK), np.float32) for d in range(len(windows))
        ]
        for start in starts:
            heed_stop()
            block = np.ascontiguousarray(features[start : start + _BLOCK].T, np.float32)
            size, now = block.shape[1], offset + start
            products = [rows[:, :size] for rows in room]
            past = np.lib.stride_tricks.sliding_window_view(
                table[:, now - windows[0] + 1 : now + size], size, axis=1
            )[:, ::-1]
            sums[0] += np.ascontiguousarray(past[1]) @ block.T
            for degree in degrees:
                for delay, power, rows in kept.get(degree, ()):
                    earlier = products[degree - power][: rows.stop - rows.start]
                    np.multiply(earlier, past[power, delay], out=products[degree][rows])
                # The last factor goes on the features, so these products are never formed.
                for delay, power, rows in groups[degree] if degree > 1 else ():
                    earlier = products[degree - power][: rows.stop - rows.start]
                    sums[degree - 1][rows] += earlier @ (block * past[power, delay]).T
        return sums

    starts = [range(k * _BLOCK, len(features), _SHARES * _BLOCK) for k in range(_SHARES)]
    shares = in_threads(share, starts, threads)
    return [np.sum(parts, axis=0) / len(features) for parts in zip(*shares, strict=True)]
