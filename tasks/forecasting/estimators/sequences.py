"""Telling one series from several, and the rows that follow a series from that series again."""

import hashlib
from typing import Any, NamedTuple

import numpy as np

from qrecall.reservoirs._support.arrays import Floats


def is_several(X: Any) -> bool:
    """Whether this is a list of tables, or an array [sequence, time, column]."""
    if isinstance(X, list | tuple):
        return bool(X) and all(np.ndim(item) == 2 for item in X)
    return getattr(X, "ndim", None) == 3


class Opening(NamedTuple):
    """Enough of a series' first rows to occur nowhere else in it: one, unless its values repeat."""

    rows: int
    digest: str

    @classmethod
    def of(cls, series: Floats) -> Opening:
        whole, rows, width = _bytes(series), 1, len(_bytes(series[:1]))
        while rows < len(series) and whole.find(whole[: rows * width], width) > 0:
            rows = min(2 * rows, len(series))
        return cls(rows, _digest(series[:rows]))

    def begins(self, series: Floats) -> bool:
        return _digest(series[: self.rows]) == self.digest


def _digest(rows: Floats) -> str:
    return hashlib.sha256(_bytes(rows)).hexdigest()


def _bytes(rows: Floats) -> bytes:
    """Without the last bits, which a pipeline's fit_transform and transform may round apart."""
    return ((np.ascontiguousarray(rows + 0.0).view(np.int64) + 2**15) >> 16).astype("<i8").tobytes()
