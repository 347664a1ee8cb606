"""exp(tL)x as a Faber series: Chebyshev polynomials on an ellipse around L's spectrum.

The terms are F_0 = x and F_k = (L + across) F_(k−1) / radius + keeps[k] · F_(k−2). The ellipse only
sets the speed. The series converges for any L, and is summed until its measured terms are small.
"""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import special

from qrecall.reservoirs._support.arrays import Floats
from qrecall.reservoirs._support.parallel import heed_stop

WORK_A_CALL = 2**31
"""Multiply-adds, after which a kernel returns to Python and can be interrupted."""
_ROUNDED_UP = 1.03
_LARGEST_TERM = 1e3
"""Past this, the sum's cancellations would cost too many digits."""
_LONGEST_TURN = 500.0
"""Of one series: its time, times the ellipse's half height."""


def rounded_up(size: float) -> float:
    """Ellipses come in sizes a little apart, so that steps share their weights."""
    return _ROUNDED_UP ** math.ceil(math.log(size, _ROUNDED_UP) + 0.5)


class Terms(NamedTuple):
    weights: Floats
    keeps: Floats
    envelope: Floats
    """The largest weight still to come, so that a zero of a Bessel function ends nothing."""

    def needed(self, tolerance: float) -> int:
        """How many, if none is larger than 1."""
        return max(2, int(np.count_nonzero(self.envelope >= tolerance)))


class Ellipse(NamedTuple):
    """From −2 · across to 0, and from −i · along to i · along."""

    across: float
    along: float

    @property
    def radius(self) -> float:
        return (self.across + self.along) / 2

    @property
    def flatness(self) -> float:
        flatness = (self.across - self.along) / (self.across + self.along)
        return math.copysign(max(abs(flatness), 0.1), flatness)

    def parts(self, time: float, longest_decay: float) -> int:
        """How many series this time needs, if `across` times one's time may be `longest_decay`."""
        return math.ceil(max(self.along / _LONGEST_TURN, self.across / longest_decay) * time)

    def weights(self, times: Floats, count: int) -> Floats:
        """[time, order]."""
        order, root = np.arange(count), math.sqrt(abs(self.flatness))
        argument = 2 * self.radius * root * times[:, None]
        bessel = special.iv if self.flatness > 0 else special.jv
        return np.exp(-self.across * times[:, None]) * bessel(order, argument) / root**order


@lru_cache(maxsize=256)
def terms_of(ellipse: Ellipse, time: float) -> Terms:
    weights = ellipse.weights(np.array([time]), int(3 * ellipse.radius * time) + 60)[0]
    keeps = np.full(len(weights), -ellipse.flatness)
    keeps[:3] *= 0, 0, 2
    return Terms(weights, keeps, np.maximum.accumulate(abs(weights)[::-1])[::-1])


def summed(
    terms: Terms, add: Callable[[int, int], tuple[float, float]], tolerance: float, stride: int
) -> int | None:
    """How many terms it took, or None if the spectrum reaches so far out that t must be shorter.

    `add(first, last)` adds the orders from first up to last to the caller's sum, at most `stride`
    of them. It returns the last one's norm, and the largest of their norms times their weights.
    """
    done, size, most = 1, 1.0, len(terms.weights) - 1
    while done < most:
        heed_stop()
        first, done = (
            done,
            min(max(terms.needed(tolerance / max(size, 1e-300)), done + 1), done + stride, most),
        )
        size, largest = add(first, done)
        if not largest <= _LARGEST_TERM:
            return None
        if terms.envelope[done] * size < tolerance:
            return done
    return None


def in_parts(parts: int, advance: Callable[[int], bool]) -> int:
    """Covers a time in equal parts, and halves them whenever one fails. Returns their last number.

    `advance(parts)` moves on by one of that many parts, or returns False and changes nothing.
    """
    done = 0
    while done < parts:
        parts, done = (parts, done + 1) if advance(parts) else (2 * parts, 2 * done)
    return parts
