"""Forecasts many steps ahead, with intervals and baselines from a backtest."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from qrecall.reservoirs._support import checks
from qrecall.reservoirs._support.arrays import Floats
from qrecall.reservoirs._support.quotas import require_memory
from qrecall.reservoirs.method import Method, Progress, no_progress
from qrecall.tasks.ensembles.ensemble import Ensemble
from qrecall.tasks.forecasting.bank import Reservoirs
from qrecall.tasks.forecasting.estimators.base import ReservoirEstimator
from qrecall.tasks.forecasting.models.blend import BLEND, Blend, Forecast
from qrecall.tasks.forecasting.models.candidates import NAMES, Candidates
from qrecall.tasks.forecasting.models.designs import GENERAL, Designs
from qrecall.tasks.forecasting.models.outlook import complete_rows
from qrecall.tasks.forecasting.times.calendar import continued, on_grid
from qrecall.tasks.forecasting.times.seasons import season_of
from qrecall.tasks.forecasting.times.updates import MOST_STEPS, checked_values, extended

FEWEST_VALUES = 10
MOST_COLUMNS = 10_000
_COLUMNS_TOGETHER = 16
"""Columns that may inform each other. Wider tables are split, so that the cost stays linear."""
_BYTES_AN_ENTRY = 200
_BYTES_A_MODEL = 10**5


class ReservoirForecaster(ReservoirEstimator):
    """An estimator that forecasts one or more series many steps ahead, with intervals.

    Reservoirs that are fed their own answers compete on held-out rows with a linear autoregression,
    exponential smoothing, and repeating the last value or the last season. The forecast blends the
    models that do well. It stays near the data's range and trend, and is never negative if the data
    never was. Missing values and missing dates are bridged as inputs, and never used as targets.

    Args:
        reservoir: A `Reservoir`; or an `Ensemble` or a list, whose members run side by side. A
            search can vary their arguments under names such as `reservoir__dt`. None means the best
            of up to three ensembles of small lossy qubit reservoirs, with about 360 features.
        horizon: How many steps ahead the models are judged, and `forecast` looks by default. It may
            be up to 100,000.
        season: The period in steps, such as 12 for months, or 1 for no season. None takes it from
            the dates, or else from the values.
        method: How the reservoirs are evolved, such as `Compiled()` or `Shots(1000)`. None means
            `Exact()`.
        span: The share of the input range [0, 1] that the range of the training data is mapped to,
            above 0 and below 1. Values beyond it are compressed into the rest, and never cut off.
        seed: The seed of the default reservoirs.

    Attributes:
        backtest_: A DataFrame of RMS errors over the horizon, on the last fifth of the series and
            in its units. It has a column for each series, and the rows "reservoir", "linear
            autoregression", "exponential smoothing", "seasonal persistence", "persistence" and
            "blend".
        shares_: A DataFrame of each model's weight in the forecast, with the same rows but for the
            blend. Each column sums to 1.
        season_: The period that was used, or 1 for none.
        gaps_: How many values are missing.
        columns_: The series' names, as text.
        series_: The values that the forecast follows, with a row for each time and NaN in the gaps.
        times_: The pandas index of those rows.

    Examples:
        >>> model = ReservoirForecaster(horizon=3).fit(np.arange(100.0))
        >>> model.forecast().forecast.round(3).tolist()
        [100.0, 101.0, 102.0]
    """

    _read_on_use = ("horizon",)

    def __init__(
        self,
        reservoir: Reservoirs = None,
        *,
        horizon: int = 10,
        season: int | None = None,
        method: Method | None = None,
        span: float = 0.4,
        seed: int = 0,
    ) -> None:
        self.reservoir, self.horizon, self.season = reservoir, horizon, season
        self.method, self.span, self.seed = method, span, seed

    def _default_reservoirs(self) -> Ensemble:
        return GENERAL.reservoirs.replace(seed=self.seed)

    def fit(
        self, X: Any, y: Any = None, *, progress: Progress = no_progress
    ) -> ReservoirForecaster:
        """Choose each model's settings, backtest the models, and train them on the whole series.

        Args:
            X: The series, oldest first, as an array, a Series or a DataFrame with up to 10,000
                columns. NaN marks a missing value. An index of dates or numbers is continued in the
                forecast.
            y: It must be None, since the series is its own target.
            progress: A function to call as the work goes on. It gets the share of the work, from 0
                to 1, finished since its last call.

        Returns:
            This forecaster, fitted.

        Raises:
            ValueError: If fewer than 10 rows have no missing value.
        """
        if y is not None:
            raise ValueError(
                "a forecaster takes only the series: for inputs and targets, use ReservoirRegressor"
            )
        table = on_grid(pd.DataFrame(X))
        checks.bounded("the number of columns", table.shape[1], MOST_COLUMNS, ": fit them in parts")
        series, horizon = checked_values(table), _checked_horizon(self.horizon, table.shape[1])
        groups = _groups(series)
        if (fewest := min(len(complete_rows(group)) for group in groups)) < FEWEST_VALUES:
            raise ValueError(
                f"too few values: it takes {FEWEST_VALUES} rows without a gap to train and "
                f"backtest on; got {fewest}: pass a longer series"
            )
        continued(table.index, horizon)
        known = complete_rows(groups[0])
        season = (
            season_of(series[: known[len(known) * 4 // 5], :1], table.index)
            if self.season is None
            else checks.integer("season", self.season, 1)
        )
        seed = checks.integer("seed", self.seed)
        designs = Designs(self.reservoir, seed, self.span, self.method)
        candidates = Candidates(designs, min(season, len(series)))
        blends = [
            Blend.fitted(group, horizon, candidates, lambda done: progress(done / len(groups)))
            for group in groups
        ]
        self._take(table.index, series, blends)
        self.season_, self.columns_ = season, [str(name) for name in table]
        self.backtest_ = pd.DataFrame(
            np.hstack([b.backtest for b in blends]), [*NAMES, BLEND], self.columns_
        )
        self.shares_ = pd.DataFrame(
            np.hstack([b.shares for b in blends]), list(NAMES), self.columns_
        )
        self._mark_fitted()
        return self

    def _take(self, times: pd.Index, series: Floats, blends: list[Blend]) -> None:
        """Forecasts first, so that a failure leaves the model as it was."""
        horizon = _checked_horizon(self.horizon, series.shape[1])
        self.index_, self.ahead_ = continued(times, horizon), self._ahead(series, blends, horizon)
        self.times_, self.series_, self.blends_ = times, series, blends
        self.gaps_ = int(np.isnan(series).sum())

    def _ahead(self, series: Floats, blends: list[Blend], steps: int) -> Forecast:
        pairs = zip(blends, _groups(series), strict=True)
        parts = [blend.forecast(group, steps, self.method) for blend, group in pairs]
        return Forecast(*map(np.hstack, zip(*parts, strict=True)))

    def _require_models(self, wish: str) -> None:
        if not self.blends_:
            raise ValueError(
                f"a forecaster from a version-1 file holds {len(self.index_)} steps and cannot "
                f"{wish}: fit it again, on your data or on its series_"
            )

    def update(self, newer: Any) -> ReservoirForecaster:
        """Take in newer rows, and forecast from their end. Nothing is trained or chosen again.

        Args:
            newer: A value, a row, or several rows. Rows with an index of times may skip some, which
                become gaps, and may repeat or revise known ones. Rows without times follow the last
                one.

        Returns:
            This forecaster, changed.

        Examples:
            >>> model = ReservoirForecaster(horizon=1).fit(np.arange(100.0))
            >>> model.update([100, 101]).forecast().forecast.round(3).to_dict()
            {102: 102.0}
        """
        self._require_current_fit()
        self._require_models("take newer rows")
        self._take(*extended(self.times_, self.series_, self.columns_, newer), self.blends_)
        return self

    def forecast(self, level: float = 0.9, *, horizon: int | None = None) -> pd.DataFrame:
        """Give the values that follow the series, with an interval around each.

        Args:
            level: The probability with which an interval should hold the true value, above 0 and
                below 1.
            horizon: How many steps to forecast. None means the forecaster's own. Another number
                needs no new fit.

        Returns:
            A DataFrame with a row for each future time, and the columns `forecast`, `lower` and
            `upper`. For several series these stand under each one's name, as in
            `table["sales", "forecast"]`.

        Raises:
            NotFittedError: If it has not been fitted, or a parameter that shaped the fit has been
                changed since.
        """
        self._require_current_fit()
        checks.fraction("level", level)
        steps = _checked_horizon(self.horizon if horizon is None else horizon, len(self.columns_))
        index, ahead = self.index_[:steps], self.ahead_
        if steps > len(index):
            self._require_models(f"look {steps} ahead")
            index = continued(self.times_, steps)
            ahead = self._ahead(self.series_, self.blends_, steps)
        centre = ahead.centres[:steps]
        margin = special.stdtrit(ahead.freedoms, (1 + level) / 2) * ahead.spreads[:steps]
        values = np.stack([centre, np.maximum(centre - margin, ahead.floors), centre + margin], -1)
        names = ["forecast", "lower", "upper"]
        several = pd.MultiIndex.from_product([self.columns_, names])
        columns = several if len(several) > 3 else names
        table = pd.DataFrame(values.reshape(steps, -1), index, columns)
        table.attrs["level"] = level
        return table


def _checked_horizon(horizon: Any, columns: int) -> int:
    steps = checks.bounded("horizon", horizon, MOST_STEPS)
    what = f"a forecast of {steps:,} steps for {columns:,} columns"
    needed = columns * (_BYTES_AN_ENTRY * steps + _BYTES_A_MODEL)
    require_memory(needed, what, "use a shorter horizon, or fit the columns in parts")
    return steps


def _groups(series: Floats) -> list[Floats]:
    return np.array_split(series, -(-series.shape[1] // _COLUMNS_TOGETHER), axis=1)
