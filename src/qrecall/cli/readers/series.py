"""A series from a table as people save it. What could mean two things is refused, not guessed."""

import re
import shlex
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from qrecall.cli.readers.tables import read_cells
from qrecall.cli.readers.times import MONTH, YEAR, time_columns, timed

_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "–", "—", ".", "..", "?"}
_DIGITS = r"[-+−(]?[$€£]?\s?[.,]?\d"
_WITHOUT_WORDS = _DIGITS + "[^A-DF-Za-df-z]*"
_TIME_LABEL = rf"{MONTH}|{YEAR}([- ]?[QM]\d\d?|(-\d\d){{0,2}})"
_FOOTER = r"(?i)\W*((grand )?totals?|sum|mean|average|sources?|notes?)\b"
_NINES = [float(f"{'9' * whole}.{'9' * part}") for whole in range(1, 8) for part in range(5)]


def read_series(
    path: Path,
    column: str | None = None,
    *,
    dates: Sequence[str] = (),
    where: Sequence[str] = (),
    missing: Sequence[str] = (),
    decimal: str | None = None,
    day_first: bool | None = None,
) -> pd.Series:
    """One column, oldest first, indexed by the table's times or else by step, with NaN in its gaps.

    The parameters are the options of `qrecall forecast`. The result's `attrs["notes"]` tells of
    rows that were left out or merged.
    """
    cells = read_cells(path)
    try:
        table, notes = _without_footer(_picked(_headed(cells, column), where))
        name, times = _columns(table, column, dates)
        values = _numbers(table[name], missing, decimal, cells.attrs["separator"])
        if "none" not in map(str.casefold, missing):
            _refuse_codes(values, table[name])
        if times:
            others = table.drop(columns=[name, *times])
            series, remarks = timed(values, table[times], others, day_first)
        else:
            series = values.reset_index(drop=True).rename_axis("step")
            remarks = ["No column of times: the first row is taken as the oldest"]
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    series.attrs = {"notes": notes + remarks}
    return series


def _header_line(top: pd.DataFrame, column: str | None) -> int:
    """The line that names `column`, or else the fullest above the numbers; 0 for none."""
    for line, row in top.head(10).iterrows():
        times = row[row.str.fullmatch(_TIME_LABEL)]
        if times.nunique() >= max(8, len(row) / 2):
            raise ValueError(
                f"line {line}: the times run across, from {times.iloc[0]} to {times.iloc[-1]}: "
                "unpivot or transpose the table, so that each time has a row, oldest first"
            )
    numbers = top.apply(lambda cells: cells.str.fullmatch(_WITHOUT_WORDS)).any(axis=1)
    data = top.index[numbers & numbers.shift(-1, fill_value=True)]
    if data.empty:
        raise ValueError("it has no column of numbers")
    if column:
        named = top.index[(top.map(str.casefold) == column.strip().casefold()).any(axis=1)]
        if not named.empty:
            return max(named[named < data[0]], default=named[0])
    above = top[top.index < data[0]][::-1]
    return 0 if above.empty else above.where(above != "").nunique(axis=1).idxmax()


def _headed(cells: pd.DataFrame, column: str | None) -> pd.DataFrame:
    """The rows of `cells` below the header that holds `column`, under its names."""
    header = _header_line(cells.head(200), column)
    names = cells.loc[header].copy() if header else pd.Series("", cells.columns)
    body = cells[cells.index > header]
    # Further header rows give units or a ticker, and pandas names its index in one of its own.
    while len(body) > 1 < body.shape[1] and not body.iloc[0].str.contains(r"(?<!\w)\d").any():
        if (body.iloc[0, 1:] == "").all():
            names.iloc[0] = body.iat[0, 0]
        body = body[1:]
    body = body.loc[:, (body != "").any()]
    if header and len(body) and body.columns[-1] > names.index[names != ""][-1]:
        raise ValueError(
            f"line {(body.iloc[:, -1] != '').idxmax()}: there are more cells than the header has "
            "names: name every column, and quote numbers that hold a comma"
        )
    if cells.attrs["separator"] == " " and (short := (body == "").any(axis=1)).any():
        raise ValueError(f"line {short.idxmax()}: a cell is missing: write NA in its place")
    if body.shape[1] == 1:
        # With one column an empty line is a missing value, and dropping it would shift the rest.
        body = body.reindex(range(body.index[0], body.index[-1] + 1), fill_value="")
    table = body.set_axis([names[k] or f"column{n}" for n, k in enumerate(body, 1)], axis=1)
    if table.columns.has_duplicates:
        raise ValueError(f"line {header}: the header must not repeat a name; got {list(table)}")
    return table


def _without_footer(table: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """`table` without the totals and remarks at its end, and a note on each."""
    # A label may follow a row number. Several rows under one label are a series.
    labels = table.iloc[-30:, :2]
    footer = labels.apply(lambda cells: cells.str.match(_FOOTER) & ~cells.duplicated(keep=False))
    lines = labels.index[footer.any(axis=1)[::-1].cummin()[::-1]]
    notes = [f"Left out line {line}: {' '.join(table.loc[line]).strip()!r}" for line in lines]
    return table.drop(lines), notes


def _named(table: pd.DataFrame, name: str) -> str:
    alike = [own for own in table if own.casefold() == name.strip().casefold()]
    if name in table or len(alike) == 1:
        return name if name in table else alike[0]
    raise ValueError(f"it has no single column {name!r}; its columns are {', '.join(table)}")


def _picked(table: pd.DataFrame, where: Sequence[str]) -> pd.DataFrame:
    for name, equals, value in (condition.partition("=") for condition in where):
        if not equals:
            raise ValueError(f"--where must be NAME=VALUE; got {name!r}")
        cells = table[_named(table, name)]
        kept = cells.str.casefold() == value.strip().casefold()
        if not kept.any():
            raise ValueError(
                f"no row has {value!r} as {name}; some have {list(cells.unique()[:9])}"
            )
        table = table[kept].drop(columns=cells.name)
    return table


def _columns(
    table: pd.DataFrame, column: str | None, dates: Sequence[str]
) -> tuple[str, list[str]]:
    """The column of values, and those of times."""
    wanted = [] if column is None else [_named(table, column)]
    if not dates:
        times = time_columns(table.drop(columns=wanted)) if table.shape[1] > 1 else []
    elif dates[0].casefold() == "none":
        times = []
    else:
        names = dates if set(dates) <= set(table) else ",".join(dates).split(",")
        times = [_named(table, name) for name in names]
    numeric = wanted or [
        name for name in table if name not in times and table[name].str.match(_DIGITS).mean() > 0.3
    ]
    if len(numeric) != 1:
        raise ValueError(f"it has the columns {', '.join(table)}: choose one with --column")
    return numeric[0], times


def _numbers(
    cells: pd.Series, missing: Sequence[str], decimal: str | None, separator: str | None
) -> pd.Series:
    given = cells[~cells.str.casefold().isin(_MISSING | {mark.casefold() for mark in missing})]
    plain = given.str.replace(r"[\s'’$€£%]", "", regex=True).str.replace("−", "-")
    plain = plain.str.replace(r"^\((.*)\)$", r"-\1", regex=True)
    readings, failures = {}, []
    for mark, group in ((".", ","), (",", ".")):
        if decimal in (None, mark):
            form = rf"[-+]?(?=\{mark}?\d)([1-9]\d{{0,2}}(\{group}\d{{3}})+|\d*)(\{mark}\d*)?"
            sound = plain.str.fullmatch(form + r"([eE][-+]?\d+)?")
            if sound.all():
                readings[mark] = plain.str.replace(group, "").str.replace(mark, ".").astype(float)
            failures.append(sound.index[~sound])
    if not readings:
        line = min(failures, key=len)[0]
        fix = "mend it" if re.match(r"[^#]*\d", cells[line]) else _if_missing(cells[line])
        raise ValueError(f"line {line}: {cells.name} must be a number; got {cells[line]!r}: {fix}")
    first, *other = readings.values()
    differing = first.index[first != other[0]] if other else []
    # Where commas part the cells, or a spreadsheet stored numbers, a point is a decimal point.
    if len(differing) and (separator in (";", "\t", "|") or "," in cells[differing[0]]):
        line = differing[0]
        raise ValueError(
            f"line {line}: {cells[line]!r} could be {first[line]:g} or {other[0][line]:g}: "
            "pass --decimal . or --decimal ,"
        )
    codes = pd.to_numeric(list(missing), errors="coerce")
    return first.mask(first.isin(codes)).reindex(cells.index)


def _if_missing(cell: str) -> str:
    return f"if it marks a missing value, pass --missing={shlex.quote(cell)}"


def _refuse_codes(values: pd.Series, cells: pd.Series) -> None:
    """Nines that lie far from all other values, such as -99.99, usually stand for no reading."""
    nines = values.abs().isin(_NINES) & ~values.between(0, 10)
    low, high = values[~nines].min(), values[~nines].max()
    beyond = (values - values.clip(low, high)).abs()
    far = (beyond > high - low + values.abs() / 5) | ((values < 0) & (low >= 0))
    if (nines & far).any():
        line = (nines & far).idxmax()
        raise ValueError(
            f"line {line}: {cells[line]} is far from the other values, {low:g} to {high:g}: "
            f"{_if_missing(cells[line])}; if it is data, pass --missing none"
        )
