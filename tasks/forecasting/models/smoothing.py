"""Exponential smoothing by statsmodels, for series that are too short or noisy to teach more.

A column's forecast is a mean of Theta and a damped trend, on the series without its season, and
of Holt-Winters, whose season adapts. statsmodels estimates them and runs their filters. Only the
parameters are kept, so that a filter can be run over later rows without another fit.
"""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
lazy from statsmodels.tsa.exponential_smoothing.ets import ETSModel
lazy from statsmodels.tsa.seasonal import seasonal_decompose

from qrecall.reservoirs._support.arrays import Floats, Integers
from qrecall.tasks.forecasting.models.outlook import Outlook, filled, is_shock

_MOST_ROWS, _MOST_SEASONS = 500, 6
_CLEAR_SEASON = 0.5
_FEW_GAPS = 0.05
_DAMPED = {"trend": "add", "damped_trend": True}
_WEIGHTS = 2, 1, 1
"""Of Theta, the damped trend and Holt-Winters."""


def _model(values: Floats, **options: Any) -> Any:
    return ETSModel(values, **options)


@dataclass(frozen=True, eq=False)
class Filter:
    options: dict[str, Any]
    """For statsmodels' `ETSModel`, with the initial state."""
    parameters: Floats
    """The weights of level, trend and season, and the damping: those that it has."""

    @classmethod
    def fitted(cls, values: Floats, **options: Any) -> Filter:
        start = "heuristic" if "seasonal" in options else "estimated"
        with warnings.catch_warnings():
            # A search that stops early gives a fair model, which the backtest then judges.
            warnings.simplefilter("ignore")
            model = _model(values, initialization_method=start, **options)
            found = dict(
                zip(model.param_names, model.fit(disp=False, return_params=True), strict=True)
            )
        names = ["level", *(name for name in ("trend", "seasonal") if name in options)]
        initial = {
            key: found.pop(key) if key in found else getattr(model, key)
            for key in (f"initial_{name}" for name in names)
        }
        return cls(options | initial, np.array(list(found.values())))

    def ahead(self, values: Floats, origins: Integers, steps: int) -> Floats:
        """[origin, lead]: the library's states before each origin, carried forward."""
        model = _model(values, initialization_method="known", **self.options)
        states, leads = model.smooth(self.parameters, return_raw=True)[1], np.arange(steps)
        states = np.asarray(states)
        found = np.repeat(states[origins - 1, :1], steps, axis=1)
        if "trend" in self.options:
            found += states[origins - 1, 1:2] * (self.parameters[-1] ** (leads + 1)).cumsum()
        if period := self.options.get("seasonal_periods"):
            season = states[origins[:, None] - period + leads % period, 2]
            return found * season if self.options["seasonal"] == "mul" else found + season
        return found


@dataclass(frozen=True, eq=False)
class Season:
    pattern: Floats
    multiplies: bool

    def removed(self, values: Floats) -> Floats:
        pattern = np.resize(self.pattern, len(values))
        return values / pattern if self.multiplies else values - pattern

    def restored(self, values: Floats, times: Integers) -> Floats:
        pattern = self.pattern[times % len(self.pattern)]
        return values * pattern if self.multiplies else values + pattern


def _season(values: Floats, period: int, multiplies: bool) -> tuple[Season, float]:
    """The classical pattern, shrunk to the share of its variance that is not noise; that share."""

    neutral = float(multiplies)
    if period == 1 or len(values) < 2 * period:
        return Season(np.array([neutral]), multiplies), 0.0
    parts = seasonal_decompose(values, "mul" if multiplies else "add", period=period)
    pattern, rest = parts.seasonal[:period], parts.resid[np.isfinite(parts.resid)]
    noise = rest.var() / max(len(rest) / period - 1, 0.3)
    share = max(0.0, 1 - noise / pattern.var()) if pattern.var() > 0 else 0.0
    return Season(neutral + share * (pattern - neutral), multiplies), share


def _bridged(values: Floats) -> Floats:
    return filled(values[:, None])[:, 0]


@dataclass(frozen=True, eq=False)
class SmoothedColumn:
    start: int
    """The row at which the filters start."""
    offset: float
    unit: float
    season: Season
    drift: float
    """Theta is simple smoothing about half the slope of the series' regression line."""
    simple: Filter
    damped: Filter
    seasonal: Filter | None

    @classmethod
    def fitted(cls, column: Floats, period: int) -> SmoothedColumn:
        known = np.flatnonzero(~np.isnan(column))
        start = int(known[-max(_MOST_ROWS, _MOST_SEASONS * period) :][0])
        low, high = np.nanmin(column[start:]), np.nanmax(column[start:])
        multiplies = bool(low > 1e-3 * high > 0 and high - low > 0.01 * high)
        offset, unit = (0.0, high) if multiplies else (low, high - low or 1.0)
        values = (column[start:] - offset) / unit
        season, share = _season(_bridged(values), period, multiplies)
        # Gaps are closed up for the estimates: bridges would make the series look smoother.
        times = np.flatnonzero(~np.isnan(values))
        times = times[np.r_[True, ~is_shock(np.diff(season.removed(values)[times]))]]
        adjusted = season.removed(values)[times]
        drift = np.polyfit(times, adjusted, 1)[0] / 2
        seasonal = None
        enough = len(times) >= max(10 + period, (1 - _FEW_GAPS) * len(values))
        if share > _CLEAR_SEASON and enough:
            kind = {"seasonal": "mul" if multiplies else "add", "seasonal_periods": period}
            every = np.arange(len(values))
            whole = season.restored(np.interp(every, times, adjusted), every)
            seasonal = Filter.fitted(whole, **_DAMPED, **kind)
        simple, damped = Filter.fitted(adjusted - drift * times), Filter.fitted(adjusted, **_DAMPED)
        return cls(start, offset, unit, season, drift, simple, damped, seasonal)

    def ahead(self, column: Floats, origins: Integers, steps: int) -> Floats:
        values = (column[self.start : origins[-1]] - self.offset) / self.unit
        adjusted, origins = _bridged(self.season.removed(values)), origins - self.start
        past, times = np.arange(len(values)), origins[:, None] + np.arange(steps)
        theta = self.simple.ahead(adjusted - self.drift * past, origins, steps) + self.drift * times
        theta = self.season.restored(theta, times)
        damped = adapting = self.season.restored(self.damped.ahead(adjusted, origins, steps), times)
        if self.seasonal:
            whole = self.season.restored(adjusted, past)
            # A season that multiplies has no meaning once a value is not positive.
            sound = np.minimum.accumulate(whole > 0) | (not self.season.multiplies)
            with np.errstate(all="ignore"):
                found = self.seasonal.ahead(np.where(sound, whole, 1), origins, steps)
            adapting = np.where(sound[origins - 1, None] & np.isfinite(found), found, damped)
        return self.offset + self.unit * np.average([theta, damped, adapting], 0, _WEIGHTS)


@dataclass(frozen=True, eq=False)
class Smoothing:
    columns: list[SmoothedColumn]

    @classmethod
    def fitted(cls, series: Floats, period: int) -> Smoothing:
        return cls([SmoothedColumn.fitted(column, period) for column in series.T])

    @property
    def lasting_shares(self) -> Floats:
        """How much of a surprise stays in each column's level: 0 for noise, 1 for a random walk."""
        return np.array([column.simple.parameters[0] for column in self.columns])

    def ahead(self, outlook: Outlook) -> Floats:
        pairs = zip(self.columns, outlook.series.T, strict=True)
        found = [own.ahead(column, outlook.origins, outlook.steps) for own, column in pairs]
        return np.stack(found, axis=-1)
