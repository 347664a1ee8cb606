"""A model of a series' next step that is fed its own answers to look further ahead.

A linear autoregression carries trend and season, and the reservoirs correct it as far as their
penalty allows. With an infinite penalty the autoregression is all that is left.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from qrecall.reservoirs.arrays import Floats
from qrecall.tasks.forecasting.ridge import Moments
from qrecall.tasks.forecasting.running import RunningBank

_WARMUP = 50
_LAG_WEIGHT = 1e3
"""Scales the past values up, so that the penalty all but spares them."""
_DIVERGED = 1e100


class Design(NamedTuple):
    differenced: bool
    """Whether the model sees the series' changes, which stay in range where a trend does not."""
    lags: int
    penalty: float


def filled(series: Floats) -> Floats:
    """With gaps bridged by straight lines."""
    times, known = np.arange(len(series)), ~np.isnan(series)
    return np.column_stack(
        [np.interp(times, times[k], v[k]) for v, k in zip(series.T, known.T, strict=True)]
    )


def _seen(series: Floats, differenced: bool) -> Floats:
    return np.diff(series, axis=0, prepend=series[:1]) if differenced else series


@dataclass(frozen=True, eq=False)
class Loop:
    design: Design
    bank: Any
    weights: Floats
    """[reservoir features and then past values, column]."""
    bias: Floats

    @property
    def uses_reservoirs(self) -> bool:
        return math.isfinite(self.design.penalty)

    def started(self, method: Any, series: Floats) -> Any:
        running = RunningBank(self.bank, method, 1)
        running.hold(_seen(series[:1], self.design.differenced)[0], _WARMUP)
        return running

    def ahead(self, running: Any, past: Floats, horizon: int) -> Floats:
        """The values after `past`. The reservoirs have been fed all of it but its last row."""
        (differenced, lags, _), bank = self.design, self.bank
        values = np.concatenate(
            [_seen(past[-lags - 1 :], differenced)[-lags:], np.empty((horizon, past.shape[1]))]
        )
        for step in range(horizon):
            window = values[step : step + lags]
            row = _LAG_WEIGHT * bank.scaled(window).T.ravel()
            if self.uses_reservoirs:
                row = np.concatenate([running.feed(window[-1:])[0], row])
            values[step + lags] = (row @ self.weights + self.bias).clip(-_DIVERGED, _DIVERGED)
        return past[-1] + values[lags:].cumsum(axis=0) if differenced else values[lags:]


def fit_loops(
    series: Floats, bank_for: Callable[[Floats], Any], method: Any, designs: Sequence[Design]
) -> list[Loop]:
    """For designs that differ in their finite penalties alone, or for one. Gaps are no targets."""
    (differenced, lags, penalty), whole = designs[0], filled(series)
    seen, known = _seen(whole, differenced), np.isfinite(_seen(series, differenced).sum(axis=1))
    bank = bank_for(seen)
    windows = sliding_window_view(_LAG_WEIGHT * bank.scaled(seen), lags, axis=0)
    running = (
        Loop(designs[0], bank, np.empty(0), np.empty(0)).started(method, whole)
        if math.isfinite(penalty)
        else None
    )
    moments, rows = None, max(1000, 4 * lags)
    if running:
        running.skip(seen[:lags])
    # In parts, so that a long series never has its whole table of features in memory.
    for start in range(lags, len(seen) - 1, 16 * rows):
        stop = min(start + 16 * rows, len(seen) - 1)
        table = windows[start - lags + 1 : stop - lags + 1].reshape(stop - start, -1)
        if running:
            table = np.hstack([running.feed(seen[start:stop]), table])
        usable, targets = known[start + 1 : stop + 1], seen[start + 1 : stop + 1]
        moments = moments or Moments(table, targets)
        moments.add(table[usable], targets[usable])
    if moments is None or not known[lags + 1 :].any():
        raise ValueError("the series has too few consecutive values to learn from")
    penalties = [design.penalty if running else 1e-6 for design in designs]
    spectrum = moments.spectrum()
    return [Loop(d, bank, *spectrum.solve(p)) for d, p in zip(designs, penalties, strict=True)]


def rolling_forecasts(
    loops: Sequence[Loop], method: Any, series: Floats, origins: Sequence[int], horizon: int
) -> Floats:
    """[loop, origin, lead, column], from the rows before each origin. The last is no gap."""
    whole, first, found, fed = filled(series), loops[0], [], 0
    seen = _seen(whole, first.design.differenced)
    running = first.started(method, whole) if first.uses_reservoirs else None
    for origin in origins:
        if running:
            running.skip(seen[fed : origin - 1])
        fed, rewind = origin - 1, running.checkpoint() if running else lambda: None
        for loop in loops:
            found.append(loop.ahead(running, whole[:origin], horizon))
            rewind()
    return np.reshape(found, (len(origins), len(loops), horizon, -1)).swapaxes(0, 1)
