"""The regular grid that a series' dates or numbers lie on."""

from typing import Any

import numpy as np
import pandas as pd

LEAST_FILLED = 0.5


def _date_step(index: pd.DatetimeIndex) -> Any:
    if index.freq is not None:
        return index.freq
    months = index.year * 12 + index.month
    if months.is_unique and (index.day.nunique() == 1 or index.is_month_end.all()):
        count = int(np.gcd.reduce(np.diff(months)))
        return (
            pd.offsets.MonthEnd(count) if index.is_month_end.all() else pd.DateOffset(months=count)
        )
    if index.tz is not None and len(set(index.time)) == 1:
        # Days on the clock, whose length changes with summer time.
        return pd.DateOffset(days=_date_step(index.tz_localize(None)).days)
    step = pd.Series(index).diff().mode()[0]
    if step == pd.Timedelta(days=1) and len(index) > 10 and index.day_of_week.max() < 5:
        return pd.offsets.BusinessDay()
    return step


def _grid(index: pd.Index, extra: int) -> pd.Index:
    """From the first label to `extra` steps past the last."""
    if isinstance(index, pd.PeriodIndex):
        return pd.period_range(index[0], index[-1] + extra, name=index.name)
    if isinstance(index, pd.DatetimeIndex):
        step = _date_step(index)
        if isinstance(step, pd.Timedelta):
            _require_filled(index, (index[-1] - index[0]) / step)
        return pd.date_range(index[0], index[-1] + extra * step, freq=step, name=index.name)
    gaps = np.diff(index.to_numpy(float))
    usual = np.sort(gaps)[(len(gaps) - 1) // 2]
    count = round(np.round(gaps / usual).sum())
    _require_filled(index, count)
    values = index[0] + (index[-1] - index[0]) / count * np.arange(count + 1 + extra)
    whole = (values == values.round()).all()
    return pd.Index(values.astype(np.int64) if whole else values.round(10), name=index.name)


def _uneven(index: pd.Index, fault: str) -> ValueError:
    fix = "resample the series"
    if index.dtype.kind in "iu" and index.name is None:
        fix += ", or drop row labels with reset_index(drop=True)"
    return ValueError(f"the times must be evenly spaced, but {fault}: {fix}")


def _require_filled(index: pd.Index, steps: float) -> None:
    if len(index) < LEAST_FILLED * steps:
        raise _uneven(index, f"at their usual step only {len(index)} of {steps + 1:,.0f} are there")


def _times(index: pd.Index) -> pd.Index:
    """What the labels say of time: leftover row labels, and the day of a monthly date, say less."""
    if index.dtype.kind in "iu" and index.name is None and not index.is_monotonic_increasing:
        # Sorting a table by its dates leaves the rows' old numbers behind, which start at 0.
        if index.is_monotonic_decreasing and list(index[-2:]) == [1, 0]:
            return index[0] - index
        if index.min() == 0 and index.max() == len(index) - 1:
            return pd.RangeIndex(len(index))
        raise ValueError(
            f"the index runs {index[0]}, {index[1]}, ..., {index[-1]} and has no name: if these "
            "are times, call sort_index(); if they are row labels, call reset_index(drop=True)"
        )
    if isinstance(index, pd.DatetimeIndex) and index.freq is None and len(index) > 11:
        months = (index.year * 12 + index.month).sort_values()
        fixed = np.gcd.reduce((index - index[0]).days) >= 28 or index.is_month_end.all()
        # Such as each month's last trading day, which no rule gives without the holidays.
        if months.is_unique and 0 < np.ptp(index.day) <= 7 and not fixed:
            unit = {3: "Q", 12: "Y"}.get(np.gcd.reduce(np.diff(months)), "M")
            return index.tz_localize(None).to_period(unit)
    return index


def on_grid(table: pd.DataFrame) -> pd.DataFrame:
    """`table` oldest first, with a row of NaN for each time that is missing."""
    index = table.index
    if not (isinstance(index, pd.DatetimeIndex | pd.PeriodIndex) or index.dtype.kind in "iuf"):
        raise ValueError(
            f"the index must hold dates or numbers; got {index.dtype}: convert it with "
            "pandas.to_datetime, or reset it"
        )
    if index.hasnans or not index.is_unique:
        raise ValueError(
            f"each row must have its own time; got {index[index.duplicated() | index.isna()][0]}"
        )
    if len(index) < 2:
        return table
    table = table.set_axis(_times(index)).sort_index()
    grid = _grid(table.index, 0)
    _require_filled(table.index, len(grid) - 1)
    # Fractional years are written with few digits, so numbers only have to be near the grid.
    if index.dtype.kind in "iuf":
        places = grid.get_indexer(table.index, method="nearest", tolerance=(grid[1] - grid[0]) / 10)
    else:
        places = grid.get_indexer(table.index)
    if (places < 0).any():
        stray = table.index[places.argmin()]
        raise _uneven(index, f"{stray} is off the step from {grid[0]} to {grid[1]}")
    return table.set_axis(grid[places]).reindex(grid)


def continued(index: pd.Index, steps: int) -> pd.Index:
    """The `steps` times that follow an `index` from `on_grid`."""
    return _grid(index, steps)[-steps:]
