"""What every model of a series is asked, and the bounds that no answer may leave."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from qrecall.reservoirs._support.arrays import Array, Floats, Integers
from qrecall.reservoirs.method import Method

_MARGIN = 0.5
"""How far a forecast may leave the past's range without any trend, as a share of that range."""
_TREND_ALLOWANCE = 5
_SHOCK, _MOST_SHOCKS = 3, 4


def filled(series: Floats) -> Floats:
    """With gaps bridged by straight lines."""
    times, known = np.arange(len(series)), ~np.isnan(series)
    return np.column_stack(
        [np.interp(times, times[k], v[k]) for v, k in zip(series.T, known.T, strict=True)]
    )


def complete_rows(series: Floats) -> Integers:
    return np.flatnonzero(~np.isnan(series).any(axis=1))


def is_shock(changes: Floats) -> Array:
    """Whether a change is several times the size of all but a few. One can make a fit explosive."""
    ranked = np.sort(np.nan_to_num(abs(changes)), axis=0)
    return abs(changes) > _SHOCK * ranked[max(len(ranked) // 2, len(ranked) - 1 - _MOST_SHOCKS)]


@dataclass(frozen=True, eq=False)
class Outlook:
    """A request for `steps` values from each origin, given only the rows before it.

    The row before an origin is never a gap, so no bridge that a model sees ends in its future.
    """

    series: Floats
    origins: Integers
    steps: int
    method: Method | None

    @cached_property
    def whole(self) -> Floats:
        return filled(self.series)

    @cached_property
    def truth(self) -> Floats:
        """[origin, lead, column], with NaN for gaps and past the end."""
        padded = np.pad(self.series, ((0, self.steps), (0, 0)), constant_values=np.nan)
        return padded[self.origins[:, None] + np.arange(self.steps)]

    @cached_property
    def bounds(self) -> tuple[Floats, Floats]:
        """The least and the greatest forecast, [origin, lead, column].

        They are the past's range, widened by a fixed share, and by a multiple of the past's trend
        at each step. What was never negative stays so.
        """
        pasts = [self.whole[:origin] for origin in self.origins]
        low, high = (
            np.array([f(past, axis=0) for past in pasts])[:, None] for f in (np.min, np.max)
        )
        trends = np.array([_trend(past) for past in pasts])[:, None]
        leads = np.arange(1, self.steps + 1)[:, None]
        margin = _MARGIN * (high - low) + _TREND_ALLOWANCE * trends * leads
        return np.maximum(low - margin, np.where(low >= 0, 0, -np.inf)), high + margin

    def answered_by(self, model: Model) -> Floats:
        return model.ahead(self).clip(*self.bounds)


def _trend(past: Floats) -> Floats:
    """The change a step between the two halves' means, less what noise alone could give."""
    half = len(past) // 2
    early, late = past[:half], past[-half:]
    noise = 2 * np.sqrt((early.var(axis=0) + late.var(axis=0)) / half)
    return (abs(late.mean(axis=0) - early.mean(axis=0)) - noise).clip(0) / half


class Model(Protocol):
    def ahead(self, outlook: Outlook) -> Floats:
        """[origin, lead, column]."""


@dataclass(frozen=True)
class Persistence:
    """Repeats the last `period` values."""

    period: int

    def ahead(self, outlook: Outlook) -> Floats:
        offsets = np.arange(outlook.steps) % self.period - self.period
        return outlook.whole[(outlook.origins[:, None] + offsets).clip(0)]
