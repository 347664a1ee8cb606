"""Finds a table's header and footer, and refuses layouts without a row for each time."""

import pandas as pd

from qrecall.tasks.forecasting.times import MONTH

DIGITS = r"[-+−(]?[$€£]?\s?[.,]?\d"


def _refuse_times_across(top: pd.DataFrame, column: str | None) -> None:
    for line, row in top.iterrows():
        times = row[row.str.fullmatch(r"(19|20)\d\d([- ]?[QM]\d\d?|(-\d\d){0,2})")]
        if row.str.fullmatch(MONTH).sum() == 12 and str(column).upper() not in set(row.str.upper()):
            raise ValueError(
                f"line {line}: there is a column for each month: unpivot the table into the "
                "columns year, month and value"
            )
        if times.nunique() >= 12 and list(times) in (sorted(times), sorted(times)[::-1]):
            raise ValueError(
                f"line {line}: the times run across, from {times.iloc[0]} to {times.iloc[-1]}: "
                "transpose the table, so that each has a row"
            )


def _header_line(top: pd.DataFrame, column: str | None) -> int:
    """The line that names `column`, or else the fullest above the numbers; 0 for none."""
    _refuse_times_across(top.head(10), column)
    numbers = top.apply(lambda cells: cells.str.fullmatch(DIGITS + "[^A-DF-Za-df-z]*")).any(axis=1)
    data = top.index[numbers & numbers.shift(-1, fill_value=True)]
    if not len(data):
        raise ValueError("it has no column of numbers")
    named = top.index[(top.map(str.casefold) == (column and column.strip().casefold())).any(axis=1)]
    if len(named):
        return max(named[named < data[0]], default=named[0])
    above = top[top.index < data[0]][::-1]
    return above.where(above != "").nunique(axis=1).idxmax() if len(above) else 0


def headed(cells: pd.DataFrame, column: str | None) -> pd.DataFrame:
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


def without_footer(
    table: pd.DataFrame, name: str, times: list[str]
) -> tuple[pd.DataFrame, list[str]]:
    """`table` without totals and remarks below the last of its `times`, and a note on each."""
    last = table.tail(min(len(table) // 2, 30))[::-1]
    label = last[times[0] if times else table.columns[0]]
    footer = label.str.match(r"(?i)(grand )?(total|sum)\b")
    if times:
        footer |= (last[name] == "") & label.str.contains(r"[A-Za-z]{3}(?::| [A-Za-z])")
        footer |= ~label.str.cat(last[times]).str.contains(r"\d")
    # Several values under one label, or none, are data.
    footer &= (last[name] == "") | ~label.duplicated(keep=False)
    lines = last.index[footer.cummin()][::-1]
    notes = [f"Left out line {n}: {' '.join(last.loc[n]).strip()!r}" for n in lines]
    return table.drop(lines), notes
