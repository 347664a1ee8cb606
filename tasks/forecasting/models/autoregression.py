"""A linear model of a series' next step, which is fed its own answers to look further ahead."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from qrecall.reservoirs._support.arrays import Floats, Integers
from qrecall.tasks.forecasting.bank import range_of
from qrecall.tasks.forecasting.models.outlook import Outlook, filled, is_shock
from qrecall.tasks.forecasting.ridge import Products

MOST_ROWS = 10_000
"""The latest rows that train a model. It has too few weights to gain from more."""
_PENALTY = 1e-12


def seen(series: Floats, differenced: bool) -> Floats:
    return np.diff(series, axis=0, prepend=series[:1]) if differenced else series


def teaching_rows(series: Floats, lags: int) -> Integers:
    """The rows whose next value a model may learn from.

    Both values must be known, since a bridge over the first would lean on the second.
    """
    changes = np.diff(series, axis=0)
    rows = np.flatnonzero((np.isfinite(changes) & ~is_shock(changes)).all(axis=1))
    return rows[rows >= max(lags, len(series) - MOST_ROWS)]


@dataclass(frozen=True, eq=False)
class Autoregression:
    differenced: bool
    """Whether it sees the series' changes, which stay in range where a trend does not."""
    lags: int
    centre: Floats
    scale: Floats
    weights: Floats
    """[column and lag, column], from scaled values to the next one."""
    bias: Floats

    @classmethod
    def fitted(cls, series: Floats, differenced: bool, lags: int) -> Autoregression:
        values, columns = seen(filled(series), differenced), series.shape[1]
        centre, scale = range_of(values)
        blank = cls(
            differenced, lags, centre, scale, np.zeros((columns * lags, columns)), 0 * centre
        )
        if not len(rows := teaching_rows(series, lags)):
            return blank
        table, targets = blank.lessons(values, rows)
        products = Products(table, targets)
        products.add(table, targets)
        return cls(differenced, lags, centre, scale, *products.spectrum().solve(_PENALTY))

    def lessons(self, values: Floats, rows: Integers) -> tuple[Floats, Floats]:
        """The scaled past at each of these rows, and what its weights miss of the next value."""
        scaled = (values - self.centre) / self.scale
        table = sliding_window_view(scaled, self.lags, axis=0)[rows - self.lags + 1]
        table = table.reshape(len(rows), len(self.weights))
        return table, scaled[rows + 1] - table @ self.weights - self.bias

    def ahead(self, outlook: Outlook) -> Floats:
        return self.closed_loop(outlook, slice(None), None)

    def closed_loop(
        self, outlook: Outlook, chosen: slice, correct: Callable[[Floats, Floats], Floats] | None
    ) -> Floats:
        """From the chosen origins. `correct` takes the newest values and the scaled past."""
        origins, lags = outlook.origins[chosen], self.lags
        low, high = (bound[chosen] for bound in outlook.bounds)
        past = outlook.whole[origins[:, None] + np.arange(-lags - 1, 0)]
        level, found = past[:, -1], np.empty(low.shape)
        known = np.diff(past, axis=1) if self.differenced else past[:, 1:]
        values = np.concatenate([known, found], axis=1)
        for step in range(outlook.steps):
            window = values[:, step : step + lags]
            table = ((window - self.centre) / self.scale).swapaxes(1, 2).reshape(len(origins), -1)
            answer = table @ self.weights + self.bias
            if correct:
                answer += correct(window[:, -1], table)
            base = level if self.differenced else 0
            # Bounded inside the loop, so that what is fed back cannot grow either.
            level = (base + self.centre + self.scale * answer).clip(low[:, step], high[:, step])
            found[:, step], values[:, step + lags] = level, level - base
        return found
