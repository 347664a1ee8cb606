"""The nonzero entries of several sparse matrices at once."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from qrecall.reservoirs._support.arrays import Array, Complexes, Integers


class Entries(NamedTuple):
    """`owner` says which matrix an entry is in. Repeats add up."""

    owner: Integers
    row: Integers
    column: Integers
    value: Complexes

    @classmethod
    def joined(cls, parts: Iterable[tuple[int, Integers, Integers, Array]]) -> Entries:
        """From an owner, rows, columns and values each."""
        owners, rows, columns, values = zip(*parts, strict=True)
        return cls(
            np.repeat(owners, [len(row) for row in rows]),
            np.concatenate(rows),
            np.concatenate(columns),
            np.concatenate(values).astype(complex),
        )

    def where(self, keep: Array) -> Entries:
        return Entries(self.owner[keep], self.row[keep], self.column[keep], self.value[keep])

    def hermitian_part(self) -> Entries:
        return Entries(
            np.tile(self.owner, 2),
            np.concatenate([self.row, self.column]),
            np.concatenate([self.column, self.row]),
            np.concatenate([self.value, self.value.conj()]) / 2,
        )


def sandwiching(
    operators: Iterable[tuple[Integers, Integers, Array]], size: int
) -> sparse.csr_array:
    """ρ → Σ K ρ K† on ρ flattened row by row, from each K's rows, columns and values."""
    none = np.zeros(0, np.int64)
    parts = [
        (
            (r[:, None] * size + r).ravel(),
            (c[:, None] * size + c).ravel(),
            np.outer(v, v.conj()).ravel(),
        )
        for r, c, v in operators
    ]
    rows, columns, values = map(np.concatenate, zip((none, none, np.zeros(0)), *parts, strict=True))
    return sparse.csr_array((values, (rows, columns)), (size**2,) * 2)
