"""A series from a table as people save it. What could mean two things is refused, not guessed."""

import re
import warnings
from contextlib import suppress
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd

from qrecall.tasks.forecasting.calendar import on_grid
from qrecall.tasks.tables import read_cells

_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "–", "—", ".", "?"}
_TIME_NAMES = {
    "date",
    "time",
    "year",
    "month",
    "day",
    "week",
    "step",
    "index",
    "t",
    "timestamp",
    "datetime",
}
_PERIODS = {
    r"((?:19|20)\d\d)M?(0[1-9]|1[0-2])": r"\1-\2",
    r"(0[1-9]|1[0-2])[./](\d{4})": r"\2-\1",
    r"(\d{4})[- ]?(Q[1-4])": r"\1\2",
    r"(Q[1-4])[- ](\d{4})": r"\2\1",
}
_DATE_LIKE = "|".join(
    [
        r"\d[-/.]\w+[-/.]\d",
        r"\d{4} ?[-/QM]",
        r"\w[-/ ]\d{4}",
        r"[A-Za-z]{3}[-. ]+\d{2}",
        r"\d\.? [A-Za-z]{3}",
    ]
)
_OFFSET = r"(?<=:\d\d)(?:\.\d+)?\s?(?:Z|[-+]\d\d:?\d\d)$"
_DIGITS = re.compile(r"[-+−(]?[$€£]?\s?[.,]?\d")


def read_series(
    path: Path,
    column: str | None = None,
    *,
    dates: str | None = None,
    decimal: str | None = None,
    day_first: bool | None = None,
) -> pd.Series:
    """One column, indexed by the table's dates or years if it has any, with NaN in its gaps."""
    table = _headed(read_cells(path), column, path)
    separator = table.attrs["separator"]
    wanted = None if column is None else _named(table, column, path)
    times = _time_columns(table.drop(columns=wanted or [])) if table.shape[1] > 1 else []
    if dates is not None:
        times = [] if dates.casefold() == "none" else [_named(table, dates, path)]
    numeric = [
        name for name in table if name not in times and table[name].str.match(_DIGITS).mean() > 0.3
    ]
    if wanted is None and len(numeric) != 1:
        raise ValueError(f"{path} has the columns {', '.join(table)}: choose one with --column")
    name = wanted or numeric[0]
    values = pd.Series(_numbers(table[name], decimal, separator, path), name=name)
    failures = []
    for time in times:
        try:
            return _timed(values, table[time], day_first, path)
        except ValueError as error:
            failures.append(error)
    if failures:
        raise failures[0]
    return values.rename_axis("step")


def _timed(values: pd.Series, cells: pd.Series, day_first: bool | None, path: Path) -> pd.Series:
    for form, spelling in _PERIODS.items():
        if cells.str.fullmatch(form).all():
            cells = cells.str.replace(f"^{form}$", spelling, regex=True)
    if cells.str.fullmatch(r"(\d{1,7}|\d{9,13})([.,]\d+)?").all():
        index = pd.Index(cells.str.replace(",", ".").astype(float), name=cells.name)
        return _regular(values.set_axis(index), path)
    return _dated(values, cells, day_first, path)


def _headed(cells: pd.DataFrame, column: str | None, path: Path) -> pd.DataFrame:
    """The rows below the header, which is the last row before the numbers start."""
    folded = cells.apply(lambda values: values.str.casefold())
    named = cells.index[(folded == (column or "\n").strip().casefold()).any(axis=1)]
    numbers = cells.head(200).apply(
        lambda values: values.str.fullmatch(_DIGITS.pattern + r"[^A-DF-Za-df-z]*")
    )
    data = numbers.index[numbers.any(axis=1) & numbers.any(axis=1).shift(-1, fill_value=True)]
    if not len(data):
        raise ValueError(f"{path} has no column of numbers")
    above = named[named < data[0]] if len(named) and named[0] < data[0] else named[:1]
    header = max(above if len(above) else cells.index[cells.index < data[0]], default=0)
    body = cells[cells.index > header]
    body = body.loc[:, (body != "").any()]
    if header and len(body) and body.columns[-1] > cells.columns[cells.loc[header] != ""][-1]:
        line = (body.iloc[:, -1] != "").idxmax()
        raise ValueError(
            f"{path}, line {line}: there are more cells than the header has names: name every "
            "column, and quote numbers that hold a comma"
        )
    if cells.attrs["separator"] == " " and (short := (body == "").any(axis=1)).any():
        raise ValueError(f"{path}, line {short.idxmax()}: a cell is missing: write NA in its place")
    if body.shape[1] == 1 and len(body):
        # With one column an empty line is a missing value, and dropping it would shift the rest.
        body = body.reindex(range(body.index[0], body.index[-1] + 1), fill_value="")
    names = [(cells.at[header, k] if header else "") or f"column{n}" for n, k in enumerate(body, 1)]
    if len(set(names)) < len(names):
        raise ValueError(f"{path}, line {header}: the header must not repeat a name; got {names}")
    table = body.set_axis(names, axis=1)
    table.attrs = cells.attrs
    return table


def _named(table: pd.DataFrame, name: str, path: Path) -> str:
    alike = [own for own in table if own.casefold() == name.strip().casefold()]
    if name in table or len(alike) == 1:
        return name if name in table else alike[0]
    raise ValueError(f"{path} has no single column {name!r}; its columns are {', '.join(table)}")


def _time_columns(table: pd.DataFrame) -> list[str]:
    """Those that may hold times, the likeliest first. To miss one could reverse the series."""
    ranks = {}
    for name, cells in table.head(200).items():
        if not cells.str.contains(r"\d").mean() > 0.5 or 2 * cells.nunique() < min(len(cells), 12):
            continue
        numbers = pd.to_numeric(cells.str.replace(",", "."), errors="coerce").dropna()
        named = bool(_TIME_NAMES & set(re.split(r"[\W_]+", name.casefold())))
        ordered = numbers.is_monotonic_increasing or numbers.is_monotonic_decreasing
        counts = ordered and numbers.is_unique and (numbers % 1 == 0).all() and len(numbers) > 1
        months = any(cells.str.fullmatch(form).all() for form in _PERIODS)
        if months or cells.str.contains(_DATE_LIKE).mean() > 0.5:
            ranks[name] = 1 - named
        elif named or (counts and name == table.columns[0]):
            ranks[name] = 2 + (name.casefold() == "index")
    # Dates that fail must not give way to a row count, which would hide their order and gaps.
    dated = [name for name in ranks if ranks[name] < 2]
    return sorted(dated or ranks, key=ranks.__getitem__)


def _numbers(
    cells: pd.Series, decimal: str | None, separator: str | None, path: Path
) -> np.ndarray:
    given = cells[~cells.str.casefold().isin(_MISSING)]
    plain = given.str.replace(r"[\s'’$€£%]", "", regex=True).str.replace("−", "-")
    plain = plain.str.replace(r"^\((.*)\)$", r"-\1", regex=True)
    readings, failures = {}, []
    for mark, group in ((".", ","), (",", ".")):
        if decimal in (None, mark):
            form = rf"[-+]?([1-9]\d{{0,2}}(\{group}\d{{3}})+|\d*)(\{mark}\d*)?([eE][-+]?\d+)?"
            sound = plain.str.fullmatch(form) & plain.str.contains(r"\d")
            if sound.all():
                readings[mark] = plain.str.replace(group, "").str.replace(mark, ".").astype(float)
            failures.append(sound.index[~sound])
    if not readings:
        line = min(failures, key=len)[0]
        raise ValueError(f"{path}, line {line}: {cells.name} must be a number; got {cells[line]!r}")
    first, *other = readings.values()
    differing = first.index[first != other[0]] if other else []
    # Where commas part the cells, or a spreadsheet stored numbers, a point is a decimal point.
    if len(differing) and (separator in (";", "\t", "|") or "," in cells[differing[0]]):
        line = differing[0]
        raise ValueError(
            f"{path}, line {line}: {cells[line]!r} could be {first[line]:g} or {other[0][line]:g}: "
            "pass --decimal . or --decimal ,"
        )
    return first.reindex(cells.index).to_numpy()


def _regular(series: pd.Series, path: Path) -> pd.Series:
    try:
        return on_grid(series.to_frame()).iloc[:, 0]
    except ValueError as error:
        raise ValueError(
            f"{path}, column {series.index.name}: {error}, or pass --dates none"
        ) from None


def _parsed(cells: pd.Series, day_first: bool) -> pd.Series:
    """By one format for the whole column where there is one, and cell by cell otherwise."""
    local = cells.str.replace(_OFFSET, "", regex=True)
    # Days at one time on the clock stay days, whatever summer time does to their offset.
    cells = local if local.str[-8:].nunique() == 1 else cells
    zoned = cells.str.contains(_OFFSET).any()
    best = None
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        guessed = pd.tseries.api.guess_datetime_format(cells.iloc[0], dayfirst=day_first)
        short = [("%d{0}%m{0}%y" if day_first else "%m{0}%d{0}%y").format(mark) for mark in "/.-"]
        numeric = cells.str.match(r"\d{1,2}[-/.]\d{1,2}[-/.]\d").any()
        forms = ["ISO8601"] * bool(re.match(r"\d{4}", cells.iloc[0])) + [guessed] * bool(guessed)
        for form in [*forms, *short, "%b-%y", *["mixed"] * (not numeric)]:
            found = pd.to_datetime(cells, format=form, errors="coerce", utc=zoned)
            best = found if best is None or found.count() > best.count() else best
            if not best.hasnans:
                break
    if best is not None and not zoned and not cells.str.contains(r"\d{4}").any():
        # Two-digit years are in the last hundred.
        best = best.where(best.dt.year <= date.today().year + 1, best - pd.DateOffset(years=100))
    return best


def _dated(values: pd.Series, cells: pd.Series, day_first: bool | None, path: Path) -> pd.Series:
    year_first = re.match(r"\d{4}", cells.iloc[0])
    orders = [False] if year_first else [False, True] if day_first is None else [day_first]
    attempts = [_parsed(cells, order) for order in orders]
    readings = [found for found in attempts if not found.hasnans]
    if not readings:
        line = max(attempts, key=pd.Series.count).isna().idxmax()
        raise ValueError(
            f"{path}, line {line}: {cells.name} must be a date; got {cells[line]!r}: "
            "mend it, or pass --dates"
        )
    dated = [values.set_axis(pd.DatetimeIndex(found, name=cells.name)) for found in readings]
    if len(dated) == 1 or readings[0].equals(readings[1]):
        return _regular(dated[0], path)
    regular = []
    for series in dated:
        with suppress(ValueError):
            regular.append(_regular(series, path))
    if len(regular) == 1:
        return regular[0]
    line = (readings[0] != readings[1]).idxmax()
    raise ValueError(
        f"{path}, line {line}: {cells[line]!r} could be {readings[0][line]:%d %B} or "
        f"{readings[1][line]:%d %B}: pass --day-first or --month-first"
    )
