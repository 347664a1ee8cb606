"""Tables as people save them: any usual separator, decimal commas, titles and empty rows."""

import io
import re
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from qrecall.reservoirs._support.arrays import Array

_DECIMAL_COMMA = re.compile(r"\s*[-+]?\d+(,\d+)?\s*")
_COMMENTS = re.compile(r"(?:\s*#(?!N/A).*\n)*")


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text: save it as UTF-8") from None


def read_cells(path: Path) -> pd.DataFrame:
    """Every cell as stripped text, indexed by line number, without empty rows or columns."""
    if path.suffix.lower() == ".xlsx":
        try:
            separator, cells = None, pd.read_excel(path, header=None, dtype=str, engine="openpyxl")
        except BadZipFile, KeyError:
            raise ValueError(f"{path} is not an xlsx workbook: save it as one, or as CSV") from None
        # A workbook stores a day as its midnight.
        cells = cells.fillna("").map(lambda cell: cell.removesuffix(" 00:00:00"))
    else:
        separator, cells = _split(read_text(path), path)
    cells = cells.fillna("").apply(lambda column: column.str.strip())
    cells.index += 1
    filled = cells != ""
    cells = cells.loc[filled.any(axis=1), filled.any(axis=0)]
    cells.attrs["separator"] = separator
    return cells


def _split(text: str, path: Path) -> tuple[str | None, pd.DataFrame]:
    rows = _COMMENTS.sub("", text, count=1)
    comments = text.removesuffix(rows).split("\n")[:-1]
    lines = [line for line in rows.splitlines() if line.strip()]
    if not lines:
        raise ValueError(f"{path} is empty")
    # In a tie a comma comes last, since beside the others it is a decimal mark.
    counts = {mark: sum(mark in line for line in lines[:999]) for mark in "\t;|,"}
    mark = max(counts, key=counts.__getitem__)
    separator = mark if 2 * counts[mark] > len(lines[:999]) else None
    if comments:
        # NumPy writes its header as a comment. The others become empty lines, which keep the count.
        last = comments[-1].lstrip("# ")
        fits = len(last.split(separator)) == len(lines[0].split(separator))
        header = last if fits and re.match(r"[^-+.\d]", last) else ""
        text = "\n" * (len(comments) - 1) + f"{header}\n{rows}"
    if separator == "," and "," not in lines[0] and all(map(_DECIMAL_COMMA.fullmatch, lines[1:])):
        # One name above them all: these are single numbers, not pairs.
        separator = ";"
    return separator or " ", pd.read_csv(
        io.StringIO(text),
        sep=separator or r"\s+",
        names=range(max(len(line.split(separator)) for line in lines)),
        dtype=str,
        keep_default_na=False,
        skip_blank_lines=False,
        skipinitialspace=True,
    )


def _complex_or_none(cell: str) -> complex | None:
    try:
        return complex(cell.replace(",", ".").replace("−", "-").replace(" ", "").replace("i", "j"))
    except ValueError:
        return None


def read_numbers(path: Path) -> Array:
    """A table of real or complex numbers, from .npy or from text with optional labels."""
    if path.suffix.lower() == ".npy":
        array = np.load(path, allow_pickle=False)
        if array.dtype.kind not in "biufc":
            raise ValueError(f"{path} must hold numbers; got values of type {array.dtype}")
        return array
    cells = read_cells(path)
    numbers = cells.map(_complex_or_none)
    # The words of a title may reach past the matrix's last column.
    numbers = numbers.loc[:, numbers.notna().any()[::-1].cummax()[::-1]]
    if numbers.empty:
        raise ValueError(f"{path} holds no numbers")
    # A header that starts with an empty cell says that the first column holds labels.
    corner = cells.iloc[:, 0] == ""
    started = (numbers.iloc[:, -1].notna() & ~corner).cummax()
    labelled = corner[~started].any() or numbers[started].iloc[:, 0].isna().all()
    body = numbers[started].iloc[:, int(labelled) :]
    for row, column in np.argwhere(body.isna()):
        line, cell = body.index[row], cells.at[body.index[row], body.columns[column]]
        raise ValueError(f"{path}, line {line}: expected a number; got {cell!r}")
    return body.to_numpy(complex)


def read_matrix(path: Path) -> Array:
    matrix = read_numbers(path)
    if matrix.ndim != 2 or not 0 < len(matrix) == matrix.shape[1]:
        raise ValueError(f"{path} must hold a square matrix of numbers; got shape {matrix.shape}")
    return matrix
