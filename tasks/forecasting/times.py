"""Text to dates, or to numbers that count time. No part of a date is ever made up."""

import re
import warnings
from datetime import date

import pandas as pd

MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[A-Za-z]*"
PERIODS = (
    r"(?P<year>(?:19|20)\d\d)(?P<month>0[1-9]|1[0-2])",
    r"(?P<year>(?:19|20)\d\d)(?P<week>0[1-9]|[1-4]\d|5[0-3])",
    r"(?P<year>\d{4})[- ]?[Ww](?P<week>\d\d?)",
    r"(?P<year>\d{4})[- ]?[Mm](?P<month>\d\d?)",
    r"(?P<month>0?[1-9](?=/)|0[1-9]|1[0-2])[./](?P<year>(?:19|20)\d\d)",
    r"(?P<year>\d{4})[- ]?[Qq](?P<quarter>[1-4])",
    r"[Qq](?P<quarter>[1-4])[- ](?P<year>\d{4})",
)
_NUMBER = r"-?(?:\d{1,7}|\d{9,13})(?:[.,]\d+)?(?:[eE][-+]\d+)?"
_OFFSET = r"(?<=:\d\d)(?:\.\d+)?\s?(?:Z|[-+]\d\d:?\d\d)$"
_WITH_YEAR = r"(?<![.:\d])\d{4}|(?:\d\W*[A-Za-z]{3,}|[A-Za-z]{3}\W+\d+\W)\W*\d\d(?!:)"
# What precedes each part in a written date, largest first.
_MARKS = {"year": "", "quarter": "Q", "week": "W", "month": "-", "day": "-", "hour": " "}
_MARKS |= {"minute": ":", "second": ":"}


def mostly(cells: pd.Series, form: str) -> bool:
    """Whether most cells have this form, by a sample from all over the column."""
    return cells.iloc[:: len(cells) // 200 + 1].str.fullmatch(form).mean() > 0.5


def joined(columns: pd.DataFrame) -> pd.Series:
    """Columns such as Year and Month, or Date and Time, as one column of text."""
    names = {name.casefold(): name for name in columns}
    if names.keys() <= _MARKS.keys():
        columns = columns[[names[part] for part in _MARKS if part in names]]
    if len(names) > 1:
        columns = columns.apply(lambda cells: cells.str.removesuffix(".0"))
    text = columns.iloc[:, 0]
    for name, cells in columns.iloc[:, 1:].items():
        counts, part = mostly(cells, r"\d+"), name.casefold()
        text = text + (_MARKS.get(part, " ") if counts else " ") + cells
        if counts and part == "hour" and "minute" not in names:
            text += ":00"
    return text.rename(" ".join(columns))


def readings(text: pd.Series, day_first: bool | None) -> list[pd.Series]:
    """The times in `text`, for each possible order of day and month; null where unreadable."""
    forms = [form for form in (*PERIODS, _NUMBER) if mostly(text, form)]
    form = max(forms, key=lambda form: text.str.fullmatch(form).sum(), default=None)
    if form == _NUMBER:
        return [text.where(text.str.fullmatch(form), "nan").str.replace(",", ".").astype(float)]
    if form:
        parts = text.str.extract(f"^{form}$")
        if "quarter" in parts:
            parts["month"] = parts.pop("quarter").replace({"2": "4", "3": "7", "4": "10"})
        first_day = parts.pop("year") + " " + parts.iloc[:, 0] + " 1"
        spelling = "%G %V %u" if "week" in parts else "%Y %m %d"
        return [pd.to_datetime(first_day, format=spelling, errors="coerce")]
    orders = [False, True] if day_first is None else [day_first]
    return [_parsed(text, order) for order in ([False] if mostly(text, r"\d{4}.*") else orders)]


def _parsed(cells: pd.Series, day_first: bool) -> pd.Series:
    """By one format for the whole column where there is one, and cell by cell otherwise."""
    # pandas would complete "2024" and "today".
    cells = cells.where(cells.str.contains(r"\d.{4}|.{4}\d"), "")
    local = cells.str.replace(_OFFSET, "", regex=True)
    # Days at one time on the clock stay days, whatever summer time does to their offset.
    cells = local if local.str[-8:].nunique() == 1 else cells
    zoned, usual = not cells.equals(local), cells.iloc[len(cells) // 2]
    numeric = re.match(r"\d\d?([-/.])\d\d?[-/.]\d", usual)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        guessed = pd.tseries.api.guess_datetime_format(usual, dayfirst=day_first) or ""
        forms = ["ISO8601"] * bool(re.match(r"\d{4}", usual)) + [guessed] * ("%Y" in guessed)
        if numeric:
            start = numeric[1].join(["%d", "%m", "%"] if day_first else ["%m", "%d", "%"])
            clocks = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
            forms += [start + year + clock for year in "yY" for clock in clocks]
        best = pd.Series(pd.NaT, cells.index)
        for form in forms + ["%b-%y", "%b %y", "mixed"] * (not numeric):
            whole = cells.where(cells.str.contains(_WITH_YEAR)) if form == "mixed" else cells
            found = pd.to_datetime(whole, format=form, errors="coerce", utc=zoned)
            best = found if found.count() > best.count() else best
            if not best.hasnans:
                break
    if not zoned and not re.search(r"\d{4}", usual):
        # Two-digit years are in the last hundred.
        best = best.where(best.dt.year <= date.today().year + 1, best - pd.DateOffset(years=100))
    return best
