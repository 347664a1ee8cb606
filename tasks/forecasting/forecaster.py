"""Forecasts many steps ahead, with intervals and baselines from a backtest."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import pandas as pd
from scipy import signal, special
from sklearn.utils.validation import check_array

from qrecall.reservoirs import checks
from qrecall.reservoirs.arrays import Floats, Integers
from qrecall.reservoirs.method import Method, Progress, no_progress
from qrecall.tasks.forecasting.bank import Bank, Reservoirs
from qrecall.tasks.forecasting.base import SPAN, ReservoirEstimator
from qrecall.tasks.forecasting.calendar import continued, on_grid
from qrecall.tasks.forecasting.closed_loop import Design, Loop, filled, fit_loops, rolling_forecasts

PENALTIES = (1e-9, 1e-7, 1e-5, 1e-3, 1e-1)
FEWEST_VALUES = 30
_FEWEST_HORIZONS = 5
_MOST_LAGS = 400
_CLEARLY_BETTER = 1.5
_ORIGINS = 40
_CLOSED_LOOP_STEPS = 1000
"""For one candidate while choosing."""


def detect_season(series: Floats) -> int:
    """The lag of the first clear peak in the autocorrelation of the detrended series, or 1."""
    values = filled(series)[-20 * _MOST_LAGS :, 0]
    times = np.linspace(-1, 1, len(values))
    values = values - np.polynomial.Polynomial.fit(times, values, 3)(times)
    correlation = signal.correlate(values, values)[len(values) - 1 :][: len(values) // 3]
    if not correlation[0] > 1e-20 * np.nansum(series[:, 0] ** 2):
        return 1
    peaks, _ = signal.find_peaks(correlation / correlation[0], height=0.2, prominence=0.15)
    strong = [peak for peak in peaks if correlation[peak] >= 0.8 * correlation[peaks].max()]
    return int(strong[0]) if strong else 1


class ReservoirForecaster(ReservoirEstimator):
    """Forecasts one or more series by feeding its own predictions back.

    The first 80% of a series chooses the model, the rest is a backtest of that choice, and then all
    of it trains. Missing values and missing dates are bridged as inputs, never used as targets, and
    counted in `gaps_`. Other arguments are those of `ReservoirTransformer`.

    Args:
        horizon: How many steps ahead.
        season: The period in steps, for the seasonal baseline and the lags. By default detected.

    Attributes:
        backtest_: The RMS error over the horizon, of this model and of three baselines.

    >>> model = ReservoirForecaster(horizon=3).fit(np.arange(100.0))
    >>> model.forecast().forecast.round(3).tolist()
    [100.0, 101.0, 102.0]
    """

    _read_on_use = ()

    def __init__(
        self,
        reservoir: Reservoirs = None,
        *,
        horizon: int = 10,
        season: int | None = None,
        method: Method | None = None,
        span: float = SPAN,
    ) -> None:
        self.reservoir, self.horizon, self.season = reservoir, horizon, season
        self.method, self.span = method, span

    def _bank(self, series: Floats) -> Any:
        return Bank.fitted(self.reservoir, series, self.span)

    def fit(
        self, X: Any, y: Any = None, *, progress: Progress = no_progress
    ) -> ReservoirForecaster:
        """From an array, a Series or a DataFrame. An index of dates or numbers is continued."""
        if y is not None:
            raise ValueError(
                "a forecaster takes only the series: for inputs and targets, use ReservoirRegressor"
            )
        horizon = checks.integer("horizon", self.horizon, 1)
        table = on_grid(pd.DataFrame(X))
        series = check_array(table, dtype=float, ensure_all_finite="allow-nan")
        known = np.flatnonzero(~np.isnan(series).any(axis=1))
        if len(known) < (needed := max(FEWEST_VALUES, _FEWEST_HORIZONS * horizon)):
            enough, longest = len(known) >= FEWEST_VALUES, len(known) // _FEWEST_HORIZONS
            advice = f"a horizon of at most {longest}" if enough else "a longer series"
            raise ValueError(
                f"too few values: a horizon of {horizon} needs {needed} to train and backtest on; "
                f"got {len(known)}: pass {advice}"
            )
        self.gaps_, self.columns_ = int(np.isnan(series).sum()), [str(name) for name in table]
        self.index_ = continued(table.index, horizon)
        self.skipped_ = int(len(series) - 1 - known[-1])
        series, known = series[known[0] : known[-1] + 1], known - known[0]
        choose, test = (int(known[len(known) * fifths // 5]) + 1 for fifths in (3, 4))
        self.season_ = (
            detect_season(series[:test])
            if self.season is None
            else checks.integer("season", self.season, 1)
        )
        linear, design = self._choose(series[:test], choose, progress)
        self._backtest(series, test, linear, design)
        progress(0.2)
        (self.loop_,) = fit_loops(series, self._bank, self.method, [design])
        ahead = rolling_forecasts(
            [self.loop_], self.method, series, [len(series)], self.skipped_ + horizon
        )
        self.forecast_ = ahead[0, 0, self.skipped_ :]
        self.series_ = series
        self._mark_fitted()
        progress(0.1)
        return self

    def _errors(self, loops: list[Loop], series: Floats, origins: Integers) -> Floats:
        forecasts = rolling_forecasts(loops, self.method, series, origins.tolist(), self.horizon)
        return forecasts - _following(series, origins, self.horizon)

    def _choose(self, series: Floats, split: int, progress: Progress) -> tuple[Design, Design]:
        """The best autoregression, and the best design with reservoirs, by closed-loop error."""
        origins = _origins(
            series, split, self.horizon, min(_ORIGINS, max(5, _CLOSED_LOOP_STEPS // self.horizon))
        )
        scale = np.nanstd(series, axis=0).clip(1e-300)
        most = max(1, min(_MOST_LAGS, split // (4 * series.shape[1])))
        lags = {
            min(count, most) for count in (1, 2, 4, 8, 16, self.season_ + 1, 2 * self.season_ + 1)
        }

        def scores(designs: list[Design]) -> dict[Design, float]:
            errors = self._errors(
                fit_loops(series[:split], self._bank, self.method, designs), series, origins
            )
            squares = np.nanmean((errors / scale).clip(-1e100, 1e100) ** 2, axis=(1, 2, 3))
            return dict(zip(designs, squares, strict=True))

        linear, full = dict[Design, float](), dict[Design, float]()
        for differenced in (False, True):
            own: dict[Design, float] = {}
            for count in sorted(lags):
                own |= scores([Design(differenced, count, math.inf)])
            count = min(own, key=own.__getitem__).lags
            linear |= own
            full |= scores([Design(differenced, count, penalty) for penalty in PENALTIES])
            progress(0.35)
        # A freer model can run away on new data, so it has to be clearly better to be chosen.
        close = [design for design in full if full[design] <= _CLEARLY_BETTER * min(full.values())]
        return min(linear, key=linear.__getitem__), min(close, key=lambda d: (-d.penalty, full[d]))

    def _backtest(self, series: Floats, split: int, linear: Design, design: Design) -> None:
        origins, whole = _origins(series, split, self.horizon, _ORIGINS), filled(series)
        truth, leads = _following(series, origins, self.horizon), np.arange(self.horizon)
        errors = {
            name: self._errors(
                fit_loops(series[:split], self._bank, self.method, [chosen]), series, origins
            )[0]
            for name, chosen in (("reservoir", design), ("linear autoregression", linear))
        }
        for name, period in (
            ("seasonal persistence", min(self.season_, split)),
            ("persistence", 1),
        ):
            errors[name] = whole[origins[:, None] - period + leads % period] - truth
        self.backtest_ = pd.DataFrame(
            [np.sqrt(np.nanmean(each**2, axis=(0, 1))) for each in errors.values()],
            list(errors),
            self.columns_,
        )
        squares = pd.DataFrame(
            np.ma.masked_invalid(errors["reservoir"] ** 2).mean(axis=0).filled(np.nan)
        )
        # Few origins leave each lead's error noisy, and uncertainty does not shrink with the lead.
        self.spread_ = np.sqrt(squares.ffill().bfill().cummax().to_numpy())

    def forecast(self, level: float = 0.9) -> pd.DataFrame:
        """The columns `forecast`, `lower` and `upper`; for several series, under each one's name.

        Args:
            level: The intervals' coverage, for normal errors of the size that the backtest had.
        """
        self._require_current_fit()
        checks.fraction("level", level)
        leads = np.minimum(np.arange(len(self.spread_)) + self.skipped_, len(self.spread_) - 1)
        margin = special.ndtri((1 + level) / 2) * self.spread_[leads]
        parts = [
            pd.DataFrame(
                {"forecast": centre, "lower": centre - half, "upper": centre + half}, self.index_
            )
            for centre, half in zip(self.forecast_.T, margin.T, strict=True)
        ]
        return parts[0] if len(parts) == 1 else pd.concat(parts, axis=1, keys=self.columns_)


def _origins(series: Floats, first: int, horizon: int, count: int) -> Integers:
    """Evenly spread rows from `first` on, each after a known one and before a whole horizon."""
    candidates = 1 + np.flatnonzero(~np.isnan(series[:-1]).any(axis=1))
    candidates = candidates[candidates >= first]
    candidates = candidates[: max(3, np.searchsorted(candidates, len(series) - horizon, "right"))]
    return candidates[np.unique(np.linspace(0, len(candidates) - 1, count).astype(int))]


def _following(series: Floats, origins: Integers, horizon: int) -> Floats:
    padded = np.pad(series, ((0, horizon), (0, 0)), constant_values=np.nan)
    return padded[origins[:, None] + np.arange(horizon)]
