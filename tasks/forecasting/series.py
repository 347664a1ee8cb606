"""A series from a table as people save it. What could mean two things is refused, not guessed."""

import re
import shlex
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from qrecall.tasks.forecasting.layout import DIGITS, headed, without_footer
from qrecall.tasks.forecasting.timeline import time_columns, timed
from qrecall.tasks.tables import read_cells

_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "–", "—", ".", "..", "?"}
_CODES = [float(f"{'9' * whole}.{'9' * part}") for whole in range(1, 8) for part in range(5)]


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
        table = _picked(headed(cells, column), where)
        name, found, times = _columns(table, column, dates)
        table, notes = without_footer(table, name, times or found)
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
) -> tuple[str, list[str], list[str]]:
    """The column of values, those that look like times, and those to use as times."""
    wanted = [] if column is None else [_named(table, column)]
    times = found = time_columns(table.drop(columns=wanted)) if table.shape[1] > 1 else []
    if dates:
        names = [
            name for given in dates for name in ([given] if given in table else given.split(","))
        ]
        times = [] if names[0].casefold() == "none" else [_named(table, name) for name in names]
    numeric = wanted or [
        name
        for name in table.columns.difference(times or found)
        if table[name].str.match(DIGITS).mean() > 0.3
    ]
    if len(numeric) != 1:
        raise ValueError(f"it has the columns {', '.join(table)}: choose one with --column")
    return numeric[0], found, times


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
    nines = values.abs().isin(_CODES) & ~values.between(0, 10)
    low, high = values[~nines].min(), values[~nines].max()
    beyond = (values - values.clip(low, high)).abs()
    far = (beyond > high - low + values.abs() / 5) | ((values < 0) & (low >= 0))
    for line in values.index[nines & far][:1]:
        raise ValueError(
            f"line {line}: {cells[line]} is far from the other values, {low:g} to {high:g}: "
            f"{_if_missing(cells[line])}; if it is data, pass --missing none"
        )
