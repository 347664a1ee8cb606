"""Finds a table's columns of times, and reads them. No part of a date is ever made up."""

import re
import shlex
from datetime import date

import pandas as pd

from qrecall.tasks.forecasting.times.calendar import LEAST_FILLED, on_grid

YEAR = r"(?:18|19|20)\d\d"
MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[A-Za-z]*"
_TIME_WORDS = {"date", "time", "year", "month", "day", "week", "step", "t", "timestamp", "datetime"}
# Columns that hold parts of a date, largest first, and what precedes each in a written date.
_PARTS = {"year": " ", "quarter": "Q", "month": "-", "week": "W", "day": "-"}
_PARTS |= {"hour": " ", "minute": ":", "second": ":"}
# Spellings of periods, each rewritten towards one that pandas reads as the first day.
_PERIODS = {
    rf"({YEAR})(0[1-9]|1[0-2])": r"\1-\2",
    r"(\d{4})[- ]?[Mm](\d\d?)": r"\1-\2",
    rf"(\d(?!\.)|0\d|1[0-2])[-./]({YEAR})": r"\2-\1",
    r"[Qq]([1-4])[- ](\d{4})": r"\2Q\1",
    r"(\d{4})[- ]?[Qq]0?([1-4])": lambda found: f"{found[1]}-{3 * int(found[2]) - 2}",
    r"(\d{4})[- ]?[Ww](\d\d?)": r"\1-W\2-1",
}
_FORMATS = ("%G-W%V-%u", "%Y-%m-%d %I:%M %p", "%Y-%m-%d %I:%M:%S %p", "%b-%y", "%b %y", "mixed")
_WITH_MARKS = r".*(\d[-/.]\w+[-/.]\d|\d{4} ?[-/QM年]|\w[-/ ]\d{4}).*"
_WITH_MONTH = rf".*({MONTH}[-. ]*\d\d|\d[-. ]+{MONTH}).*"
_DATE_LIKE = (*_PERIODS, _WITH_MARKS, _WITH_MONTH, rf"{YEAR}[01]\d[0-3]\d")
_ODD_DATE = rf".*(\d[-/_T:]\d|\d\. \d|{MONTH}\W*\d).*|\d{{8}}|{YEAR}\.[01]\d"
_NUMBER = r"-?(?:\d{1,7}|\d{9,13})(?:[.,]\d+)?(?:[eE][-+]\d+)?"  # Eight digits are a date.
_YEAR_LAST = r"^\D*(\d\d?)[-/.](\d\d?)[-/.](\d{4}|\d\d)\b,?"
_WITH_CENTURY = r".*\d{4}.*"
_TOWARDS_ISO = {r"^(\d\d-\d\d?-)": r"20\1", "/": "-", " (UTC|GMT)$": "Z"}
_OFFSET = r"(?<=:\d\d)(?:\.\d+)?\s?(?:Z|[-+]\d\d(?::?\d\d)?)$"
_WHOLE = "write dates as 2024-01-31"
_BY_ROW = "if the rows are consecutive steps, put the oldest first and pass --dates none"


def _mostly(cells: pd.Series, *forms: str) -> bool:
    """Whether most cells have one of these forms, by a sample from all over the column."""
    sample = cells.iloc[:: len(cells) // 200 + 1]
    return any(sample.str.fullmatch(form).mean() > 0.5 for form in forms)


def time_columns(table: pd.DataFrame) -> list[str]:
    """The columns of `table` that together give its times. To miss one could reverse the series."""
    parts = [name for part in _PARTS for name in table if name.casefold() == part]
    clock = [name for name in table if _mostly(table[name], r"\d\d?:\d\d.*")][:1]
    # One year or date may serve for all rows, beside finer columns.
    varied = [name for name in table if table[name].nunique() > 1 or name in parts or clock]
    clock = clock or [name for name in varied if name.casefold() == "time"]
    named = [name for name in varied if _TIME_WORDS & set(re.split(r"[\W_]+", name.casefold()))]
    named.sort(key=lambda name: (name in clock, not table[name].is_unique))
    dates = [name for name in named + varied if _mostly(table[name], *_DATE_LIKE)]
    years = [name for name in varied if _holds_years(table[name])]
    # Dates come first: a count would hide their order and gaps.
    found = dates or years or named or clock or _first_column(table.iloc[:, 0])
    if not found or table[found[0]].is_unique or _mostly(table[found[0]], ".*:.*"):
        return found[:1]
    finer = clock if dates else parts + clock
    return list(dict.fromkeys([found[0], *finer]))


def _holds_years(cells: pd.Series) -> bool:
    return _mostly(cells, YEAR) and pd.to_numeric(cells, errors="coerce").diff().abs().median() <= 1


def _first_column(cells: pd.Series) -> list[str]:
    """The name of the table's first column, if it counts steps or may hold dates of any kind."""
    if _mostly(cells, _ODD_DATE):
        return [cells.name]
    numbers = pd.to_numeric(cells, errors="coerce").dropna()
    ordered = numbers.is_monotonic_increasing or numbers.is_monotonic_decreasing
    if not (_mostly(cells, r"\d+(\.0)?") and numbers.is_unique and ordered):
        return []
    if cells.name in ("column1", "index") and not numbers.is_monotonic_increasing:
        # pandas saves the row labels that are left over from sorting, which start at 0.
        if numbers.iloc[-1] == 0:
            return []
        raise ValueError(f"{cells.name} counts down: if it is time, pass it to --dates; {_BY_ROW}")
    return [cells.name]


def timed(
    values: pd.Series, columns: pd.DataFrame, others: pd.DataFrame, day_first: bool | None
) -> tuple[pd.Series, list[str]]:
    """`values` on the grid of `columns`' times, and notes. `others` may explain a repeated time."""
    text = _joined(columns)
    times = _read(text, day_first)
    if times.hasnans:
        line = times.isna().idxmax()
        fix = "mend such lines, or delete them if they hold no data"
        if _mostly(text, r"\d{5} .*"):
            fix = f"{columns.columns[0]} holds a spreadsheet's day numbers: format them as dates"
        elif times.isna().mean() > 0.5:
            fix = f"{_WHOLE}, or name their columns with --dates, largest first; or, {_BY_ROW}"
        raise ValueError(
            f"line {line}: {text.name} must be a whole date; got {text[line]!r}: {fix}"
        )
    # Real dates have an order and gaps that it would be wrong to ignore.
    by_row = "" if times.dtype.kind == "M" else f"; or, {_BY_ROW}"
    notes = _clock_changes(times)
    if times.duplicated().any() and not notes:
        line = times.duplicated().idxmax()
        fix = _series_to_pick(times, columns, others) or f"delete or merge the repeats{by_row}"
        raise ValueError(
            f"line {line} repeats the time {text[line]!r} of line "
            f"{(times == times[line]).idxmax()}, but each row must have its own time: {fix}"
        )
    sortable = columns.shape[1] == 1 and _mostly(text, _WITH_CENTURY)
    leaps = _leaps(times.drop_duplicates(), sortable)
    if leaps.any():
        line = leaps.idxmax()
        raise ValueError(
            f"line {line}: {text.name} goes from {text.shift()[line]!r} to {text[line]!r}, so it "
            f"may be no calendar date, or part of one: {_WHOLE}, in one column; or, {_BY_ROW}"
        )
    try:
        return on_grid(values.groupby(times.rename(text.name)).mean().to_frame()).iloc[:, 0], notes
    except ValueError as error:
        raise ValueError(f"column {text.name}: {error}{by_row}") from None


def _joined(columns: pd.DataFrame) -> pd.Series:
    """Columns such as Year and Month, or Date and Time, as one column of text."""
    text = columns.iloc[:, 0].str.removesuffix(".0")
    for name, cells in columns.iloc[:, 1:].items():
        part = cells.str.removesuffix(".0").str.replace(r"^(\d)$", r"0\1", regex=True)
        text = text + (_PARTS.get(name.casefold(), " ") if _mostly(part, r"\d+") else " ") + part
    return text.rename(" ".join(columns))


def _read(text: pd.Series, day_first: bool | None) -> pd.Series:
    """The dates in `text`, or the numbers that count time; null where there is none."""
    for spelling, plainer in _PERIODS.items():
        if _mostly(text, spelling):
            text = text.str.replace(f"^{spelling}$", plainer, regex=True)
    if _mostly(text, _NUMBER):
        return pd.to_numeric(text.str.replace(",", "."), errors="coerce").astype(float)
    if not _mostly(text, _YEAR_LAST + ".*"):
        return _dates(text)
    by_day = _dates(text.str.replace(_YEAR_LAST, r"\3-\2-\1", regex=True))
    by_month = _dates(text.str.replace(_YEAR_LAST, r"\3-\1-\2", regex=True))
    if day_first is not None:
        return by_day if day_first else by_month
    if by_day.hasnans or by_month.hasnans or by_day.equals(by_month):
        return max(by_day, by_month, key=pd.Series.count)
    if _fills_its_span(by_day) != _fills_its_span(by_month):
        return by_day if _fills_its_span(by_day) else by_month
    line = (by_day != by_month).idxmax()
    raise ValueError(
        f"line {line}: {text[line]!r} could be {by_month[line]:%d %B} or {by_day[line]:%d %B}: "
        "pass --day-first or --month-first"
    )


def _fills_its_span(times: pd.Series) -> bool:
    """False where the wrong order has turned months into the first days of each January."""
    steps = times.drop_duplicates().sort_values().diff()
    return steps.median() >= LEAST_FILLED * steps.mean()


def _dates(text: pd.Series) -> pd.Series:
    """Dates that start with their year or name their month."""
    has_century = _mostly(text, _WITH_CENTURY)
    # pandas would complete a stray "2024" or "2024-03" among days.
    fields = text.str.count(r"\d+|[A-Za-z]+")
    text = text.where((fields >= min(fields.median(), 3)) & (text.str.len() > 5), "")
    text = text.replace(_TOWARDS_ISO, regex=True)
    local = text.str.replace(_OFFSET, "", regex=True)
    # Days at one time on the clock stay days, whatever summer time does to their offset.
    text = local if local.str[-8:].nunique() == 1 else text
    times = pd.to_datetime(text, format="ISO8601", errors="coerce", utc=True)
    for form in _FORMATS:
        if times.hasnans:
            # Read freely, "18:00" would get today's date, and "Jan 31" the year 1.
            cells = text.where(text.str.contains(MONTH)) if form == "mixed" else text
            found = pd.to_datetime(cells, format=form, errors="coerce", utc=True)
            times = max(times, found.where(found.dt.year > 1), key=pd.Series.count)
    if not has_century:
        # Two-digit years are in the last hundred. If the month never changes, they may be days.
        times = times.mask(times.dt.year > date.today().year + 1, times - pd.DateOffset(years=100))
        could_be_days = (times.dt.year % 100).between(1, 31).all() and times.dt.year.nunique() > 1
        if could_be_days and times.dt.month.nunique() == 1:
            times[:] = pd.NaT
    return times.dt.tz_localize(None) if text.equals(local) else times


def _clock_changes(times: pd.Series) -> list[str]:
    """A note, if times repeat only in the small hours of Sundays in either hemisphere's autumn."""
    again = pd.DatetimeIndex(times[times.duplicated()])
    autumn = again.month.isin([3, 4, 9, 10, 11]) & (again.day_of_week == 6)
    if again.empty or again.has_duplicates or not (autumn & again.hour.isin([1, 2, 3])).all():
        return []
    return [f"{len(again):,} repeated as clocks went back, first at {again.min()}: averaged"]


def _series_to_pick(times: pd.Series, columns: pd.DataFrame, others: pd.DataFrame) -> str | None:
    """Advice, if another column tells many rows apart with few values, unlike a measurement."""
    rows_per_value = (others.groupby(times).nunique().sum() - times.nunique()) / others.nunique()
    if not (rows_per_value >= 1).any():
        return None
    key = rows_per_value.idxmax()
    one_series = shlex.quote(f"{key}={others[key].iloc[0]}")
    return (
        f"if the column {key} names a series, pick one, as with --where {one_series}; "
        f"if it is part of the date, pass --dates {shlex.quote(','.join([*columns, key]))}"
    )


def _leaps(times: pd.Series, sortable: bool) -> pd.Series:
    """True where to go by these times would invent gaps or scramble the rows."""
    if times.dtype.kind != "M":
        # 202352 and 202401 are neighbours, as are 959 and 1000.
        steps = times.diff().abs()
        long = (steps >= 40) & (steps > 2 * steps.median())
        if long.any() and (times.rolling(2).max()[long] % 100 <= 1).all():
            return long
    rises = (times > times.shift()).iloc[1:]
    return (rises != (rises.mean() > 0.5)) & (not sortable)
