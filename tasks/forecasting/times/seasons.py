"""A series' period, from its dates or from its values."""

import numpy as np
import pandas as pd
from scipy import signal

from qrecall.reservoirs._support.arrays import Floats
from qrecall.tasks.forecasting.models.outlook import complete_rows, filled

_MOST_ROWS = 8000
_CYCLES = "1min", "1h", "1D", "7D", "365.25D"
_UNMISTAKABLE = 0.5


def calendar_season(index: pd.Index) -> int:
    """The steps in the next cycle of the clock or calendar: 24 for hours, 12 for months; or 1."""
    if isinstance(index, pd.PeriodIndex):
        index = index[-100:].to_timestamp()
    if not isinstance(index, pd.DatetimeIndex):
        return 1
    times = index[-100:].tz_localize(None)
    step = pd.Series(times).diff().median()
    if step == pd.Timedelta(days=1) and times.day_of_week.max() < 5:
        return 5
    # Minutes follow the day more than the hour.
    cycles = _CYCLES if step < pd.Timedelta(minutes=1) else _CYCLES[2:]
    counts = (pd.Timedelta(cycle) / step for cycle in cycles)
    return next((round(count) for count in counts if count > 1.5), 1)


def season_of(series: Floats, index: pd.Index) -> int:
    """The calendar's, unless the first column clearly repeats at another lag and not at that."""
    usual, correlation = (
        calendar_season(index),
        _autocorrelation(filled(series)[complete_rows(series)[0] :, 0][-_MOST_ROWS:]),
    )
    peaks, _ = signal.find_peaks(correlation, height=0.2, prominence=0.15)
    strong = [int(peak) for peak in peaks if correlation[peak] >= 0.8 * correlation[peaks].max()]
    if not strong:
        return usual
    if usual == 1:
        return strong[0]
    bumps = signal.find_peaks(correlation, prominence=0.02)[0]
    contradicted = usual + 1 < len(correlation) and not (abs(bumps - usual) <= usual / 10).any()
    unseen = 2 * usual > len(series)
    clear = correlation[strong[0]] > _UNMISTAKABLE
    return strong[0] if clear and (contradicted or unseen) and usual % strong[0] else usual


def _autocorrelation(values: Floats) -> Floats:
    """Of the values without a cubic trend, at lags up to a third of their count."""
    times = np.linspace(-1, 1, len(values))
    rest = values - np.polynomial.Polynomial.fit(times, values, 3)(times)
    products = signal.correlate(rest, rest)[len(rest) - 1 :][: len(rest) // 3]
    return products / products[0] if products[0] > 1e-20 * (values**2).sum() else 0 * products
