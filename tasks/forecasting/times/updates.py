"""Adding newer rows to a series."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_array

from qrecall.reservoirs._support.arrays import Floats, Integers
from qrecall.tasks.forecasting.times.calendar import continued

MOST_STEPS = 100_000
"""That a forecast may look ahead, and that a gap at a series' end may last."""
_LARGEST_VALUE = 1e100
_WITHOUT_TIMES = "pass its values alone, as an array, if they simply follow"


def checked_values(table: pd.DataFrame) -> Floats:
    values = check_array(table, dtype=float, ensure_all_finite="allow-nan", copy=True)
    if (largest := np.nan_to_num(abs(values)).max()) > _LARGEST_VALUE:
        raise ValueError(f"values must be at most {_LARGEST_VALUE:g} in size; got {largest:g}")
    return values


def extended(
    times: pd.Index, series: Floats, columns: list[str], newer: Any
) -> tuple[pd.Index, Floats]:
    """The times and the values with the newer rows in their places."""
    table = _as_table(newer, columns)
    values, index = checked_values(table), table.index
    counted = isinstance(index, pd.RangeIndex) and (index.start, index.step) == (0, 1)
    if counted:
        again = len(values) > len(series) and np.array_equal(values[: len(series)], series, True)
        # An array is never the old series again, as a table read from a longer file is.
        labelled = isinstance(newer, pd.Series | pd.DataFrame)
        places = np.arange(len(values)) + (0 if again and labelled else len(series))
    else:
        places = _places(times, index)
    if (added := int(places.max()) + 1 - len(times)) > 0:
        times = times.append(continued(times, added))
    series = np.pad(series, ((0, max(0, added)), (0, 0)), constant_values=np.nan)
    series[places] = np.where(np.isnan(values), series[places], values)
    return times, series


def _as_table(newer: Any, columns: list[str]) -> pd.DataFrame:
    if len(columns) > 1 and isinstance(newer, pd.Series):
        newer = newer.to_frame().T if newer.name is not None else pd.DataFrame([newer])
    elif not isinstance(newer, pd.Series | pd.DataFrame) and np.ndim(newer) < 2:
        newer = np.reshape(newer, (-1, 1) if len(columns) == 1 else (1, -1))
    table = pd.DataFrame(newer).rename(columns=str)
    if set(columns) <= set(table) and isinstance(newer, pd.DataFrame):
        return table[columns]
    named = isinstance(newer, pd.DataFrame) and len(columns) > 1
    if named or table.shape[1] != len(columns):
        raise ValueError(f"newer must have the columns {columns}; got {list(table)}")
    return table


def _places(times: pd.Index, index: pd.Index) -> Integers:
    numbers = times.dtype.kind in "iuf"
    try:
        steps = len(index)
        while (ahead := continued(times, steps))[-1] < index.max() and steps < MOST_STEPS:
            steps *= 4
        # Fractional years are written with few digits.
        near = {"method": "nearest", "tolerance": (times[1] - times[0]) / 10} if numbers else {}
        places = times.append(ahead).get_indexer(index, **near)
    except TypeError:
        raise ValueError(
            f"newer must have times like the series', which are {times.dtype}; got {index.dtype}: "
            f"{_WITHOUT_TIMES}"
        ) from None
    if (wrong := (places < 0) | index.duplicated()).any():
        raise ValueError(
            f"each row of newer must have its own time on the series' step, such as {ahead[0]}; "
            f"got {index[wrong][0]}: {_WITHOUT_TIMES}"
        )
    # Row labels that are left over from sorting a table are no times.
    if numbers and not (index.is_monotonic_increasing and places.max() >= len(times) - 1):
        raise ValueError(
            f"the numbers in newer's index must rise to {times[-1]} or beyond; got {index[0]} to "
            f"{index[-1]}: {_WITHOUT_TIMES}"
        )
    return places
