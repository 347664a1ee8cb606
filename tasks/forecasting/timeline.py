"""Finds a table's columns of times, and puts its values in their order."""

import re
import shlex
from contextlib import suppress

import pandas as pd

from qrecall.tasks.forecasting.calendar import on_grid
from qrecall.tasks.forecasting.times import MONTH, PERIODS, joined, mostly, readings

_TIME_NAME = r"(?i)\b(date|time|year|month|day|week|step|index|t|timestamp|datetime)\b"
_DATE_LIKE = (
    rf".*(\d[-/.]\w+[-/.]\d|\d{{4}} ?[-/QM年]|\w[-/ ]\d{{4}}|{MONTH}[-. ]*\d\d|\d[-. ]+{MONTH}).*"
    r"|(19|20)\d\d[01]\d[0-3]\d"
)
_WHOLE = "write dates as 2024-01-31"
_BY_ROW = "if the rows are consecutive steps, put the oldest first and pass --dates none"


def _ordered(times: pd.Series) -> bool:
    return times.is_monotonic_increasing or times.is_monotonic_decreasing


def time_columns(table: pd.DataFrame) -> list[str]:
    """The columns of `table` that together give its times. To miss one could reverse the series."""
    parts = {name.casefold(): name for name in table}
    clock = [name for name in table if mostly(table[name], r"\d\d?:\d\d.*")][:1]
    clocks = clock or [parts[part] for part in ("hour", "minute", "second") if part in parts]
    chains = (["month", "day"], ["week"], ["month"], ["quarter"], ["day"])
    finer = next(([parts[part] for part in c] for c in chains if parts.keys() >= set(c)), [])
    # Dates come first, then years, then counts: a count would hide the order and gaps of dates.
    ranks = {}
    for name, cells in table.iloc[:: len(table) // 999 + 1].items():
        numbers = pd.to_numeric(cells.str.replace(",", "."), errors="coerce").dropna()
        named, varied = bool(re.search(_TIME_NAME, name.replace("_", " "))), cells.nunique() > 1
        counts = mostly(cells, r"\d+(\.0)?") and varied and _ordered(numbers) and numbers.is_unique
        years = mostly(cells, r"(18|19|20)\d\d") and (numbers.diff().abs() <= 1).mean() > 0.8
        # Row labels that pandas saved after sorting count down to 0, and are no times.
        labels = name == "column1" and cells.iloc[-1] == "0"
        if any(mostly(cells, form) for form in (_DATE_LIKE, *PERIODS)) and (varied or clock):
            sound = varied and any(times.count() for times in readings(cells, None))
            ranks[name] = (0, not sound, not named)
        elif (years and varied) or (name == parts.get("year") and (varied or finer)):
            ranks[name] = (1, not named, False)
        elif named and mostly(cells, r".*\d.*") and 2 * cells.nunique() >= min(len(cells), 12):
            ranks[name] = (2, not (cells.is_unique and _ordered(numbers)), name == "index")
        elif counts and name == table.columns[0] and not labels:
            ranks[name] = (2, False, True)
    best = min(ranks, key=ranks.__getitem__, default=None)
    if best is None or table[best].is_unique or mostly(table[best], ".*:.*"):
        return [best] if best else []
    return list(dict.fromkeys([best, *(finer if ranks[best][0] else []), *clocks]))


def timed(
    values: pd.Series, columns: pd.DataFrame, others: pd.DataFrame, day_first: bool | None
) -> tuple[pd.Series, list[str]]:
    """`values` on the grid of `columns`' times, and notes. `others` may explain a repeated time."""
    text = joined(columns)
    attempts = readings(text, day_first)
    best = max(attempts, key=pd.Series.count)
    if best.hasnans:
        line = best.isna().idxmax()
        fix = "mend such lines, or delete them if they hold no data"
        if 2 * best.count() < len(best):
            fix = f"{_WHOLE}, or name all their columns with --dates; or, {_BY_ROW}"
        raise ValueError(
            f"line {line}: {text.name} must be a whole date; got {text[line]!r}: {fix}"
        )
    notes = _clock_changes(best)
    if not notes and best.duplicated().any():
        raise ValueError(_repeated(best, text, list(columns), others))
    first, *other = [best] + [t for t in attempts if not t.hasnans and not t.equals(best)]
    if not other:
        return _regular(values, first, text), notes
    regular = []
    for times in (first, *other):
        with suppress(ValueError):
            regular.append(_regular(values, times, text))
    if len(regular) == 1:
        return regular[0], notes
    line = (first != other[0]).idxmax()
    raise ValueError(
        f"line {line}: {text[line]!r} could be {first[line]:%d %B} or {other[0][line]:%d %B}: "
        "pass --day-first or --month-first"
    )


def _clock_changes(times: pd.Series) -> list[str]:
    """A note, if times repeat only in the small hours of Sundays in either hemisphere's autumn."""
    again = pd.DatetimeIndex(times[times.duplicated()])
    autumn = again.month.isin([3, 4, 9, 10, 11]) & (again.day_of_week == 6)
    if again.empty or again.has_duplicates or not (autumn & again.hour.isin([1, 2, 3])).all():
        return []
    return [f"{len(again):,} repeated as clocks went back, first at {again.min()}: averaged"]


def _regular(values: pd.Series, times: pd.Series, text: pd.Series) -> pd.Series:
    for line in _leaps(times.drop_duplicates(), text)[:1]:
        raise ValueError(
            f"line {line}: {text.name} goes from {text.shift()[line]!r} to {text[line]!r}, so it "
            f"may be no calendar date, or only part of one: {_WHOLE}; or, {_BY_ROW}"
        )
    try:
        return on_grid(values.groupby(times.rename(text.name)).mean().to_frame()).iloc[:, 0]
    except ValueError as error:
        fix = "" if times.dtype.kind == "M" else f"; or, {_BY_ROW}"
        raise ValueError(f"column {text.name}: {error}{fix}") from None


def _leaps(times: pd.Series, text: pd.Series) -> pd.Index:
    """The lines that show that to sort by these times would scramble the rows or invent gaps."""
    if not mostly(text, r".*\d{4}.*") and not _ordered(times):
        rises = (times > times.shift()).iloc[1:]
        return rises.index[rises != (rises.mean() > 0.5)]
    if times.dtype.kind == "M":
        # A fiscal year goes from December on to its own January.
        wraps = (times.dt.year.diff() == 0) & (times.dt.month.diff().abs() >= 9)
        return times.index[wraps & mostly(text, r"\d{4}\W?\w+") & (" " in text.name)]
    # 2023365 and 2024001 are neighbours, as are 959 and 1000.
    steps = times.diff().abs()
    carries = (steps >= 40) & (steps > 2 * steps.median())
    return times.index[carries & (times.rolling(2).max()[carries] % 100 <= 1).all()]


def _repeated(times: pd.Series, text: pd.Series, names: list[str], others: pd.DataFrame) -> str:
    """Why a time is there twice, and what to do."""
    again = times.duplicated()
    line = again.idxmax()
    fault = f"line {line} repeats the time {text[line]!r} of line {(times == times[line]).idxmax()}"
    ranks = {}
    for name, cells in others.items():
        left = pd.concat([times, cells], axis=1).duplicated().sum()
        numeric = mostly(cells, r"[-\d].*")
        # A measurement also differs between two rows, but names no series.
        names_series = 2 * cells.nunique() <= len(cells) and (not numeric or again.mean() > 0.1)
        if names_series and left < again.sum():
            ranks[name] = (left > 0, numeric)
    if not ranks:
        fix = f"; or, {_BY_ROW}" * (times.dtype.kind != "M")
        return f"{fault}: each row must have its own time: delete or merge the repeats{fix}"
    key = min(ranks, key=ranks.__getitem__)
    pick = f"pick one series, as with --where {shlex.quote(f'{key}={others[key].iloc[0]}')}"
    if mostly(others[key], rf"[A-Z]?\d[-+\d:.]*|{MONTH}") and ":" not in text[line]:
        both = shlex.quote(",".join([*names, key]))
        pick = f"if it is part of the date, pass --dates {both}; if not, {pick}"
    return f"{fault}, and the column {key} tells rows apart: {pick}"
