"""Three ways from the sampled entries of ρ, just after an injection, to the features.

A feature is Tr(O U ρ U†). With W for U's columns on the states that an injection can leave:

- pushing forward, in `pushing.py`, forms W ρ W† at every step, and needs no set-up;
- pulling back forms W† O W once. It is Hermitian, so Tr(W† O W ρ) is the real dot product of its
  entries with ρ's, an entry above the diagonal counting twice. That is a row of a table;
- the spectral way, in `spectral.py`, shares one small table between all readings of a step.

Each states its price, and a run takes the cheapest for its length.
"""

from typing import NamedTuple, Protocol

import numpy as np

from qrecall.reservoirs._support.arrays import Complexes, Floats, dagger
from qrecall.reservoirs._support.parallel import shared_out
from qrecall.reservoirs.engines.banded.sampling import Pair, Sampling
from qrecall.reservoirs.model.dynamics.hamiltonian import Propagators

LARGEST_TABLE = 2**31
"""Bytes of pulled-back observables for one reservoir."""
GATHER = 50
"""What it costs to move one number by an index, in multiply-adds."""
CALL = 10**5
"""And one call of NumPy."""
_CACHED_ENTRIES = 2**17
_STREAM = 8
"""And to fetch one from beyond the processor's second cache."""
_TEMPORARY_ENTRIES = 2**22
_ONE_AT_A_TIME = 100
"""Rows of a block from which each observable is pulled back alone, on its own rows."""


class Price(NamedTuple):
    """For one reservoir, in multiply-adds."""

    set_up: float
    step: float


class Reader(Protocol):
    def __init__(self, sampling: Sampling, propagators: Propagators, threads: int) -> None: ...

    @staticmethod
    def price(sampling: Sampling, propagators: Propagators, rows: int) -> Price | None:
        """If `rows` steps are read together. None where it does not apply."""

    def __call__(self, group: slice, samples: Floats, out: Floats) -> None:
        """Fill these reservoirs' features from their samples [reservoir, step, :]."""


def table_work(entries: int, rows: int) -> float:
    """A step's share of a table's product with `rows` steps. A large table waits for memory."""
    return entries * (1 + (entries > _CACHED_ENTRIES) * _STREAM / rows)


def injected_columns(sampling: Sampling, propagators: Propagators) -> list[Complexes]:
    """W, by block, as [reservoir, reading, row, column]."""
    blocks = zip(propagators.blocks, sampling.layout.injected, strict=True)
    return [u if len(kept) == u.shape[-1] else u[..., kept] for u, kept in blocks]


class PullBack:
    @staticmethod
    def price(sampling: Sampling, propagators: Propagators, rows: int) -> Price | None:
        nodes = propagators.blocks[0].shape[1]
        entries = nodes * sampling.count * sampling.size
        if 8 * entries > LARGEST_TABLE:
            return None
        products = sum(
            2 * pair.states[0] * pair.injected[0] * pair.injected[1] for pair in sampling.pairs
        )
        return Price(
            nodes * sampling.count * products + 4 * GATHER * entries, table_work(entries, rows)
        )

    def __init__(self, sampling: Sampling, propagators: Propagators, threads: int) -> None:
        columns = injected_columns(sampling, propagators)
        reservoirs, nodes = columns[0].shape[:2]
        table = np.empty((reservoirs, nodes, sampling.count, sampling.size))
        for pair in sampling.pairs:
            _pull_back(pair, dagger(columns[pair.left]), columns[pair.right], table, threads)
        self._table = table.reshape(reservoirs, nodes * sampling.count, sampling.size).mT

    def __call__(self, group: slice, samples: Floats, out: Floats) -> None:
        np.matmul(samples, self._table[group], out=out)


def _pull_back(pair: Pair, left: Complexes, right: Complexes, table: Floats, threads: int) -> None:
    """Write left · O · right into the pair's columns of table [reservoir, reading, O, sample]."""
    batch, (height, _), width = table.shape[:2], pair.states, pair.injected[1]
    flat = right.transpose(2, 0, 1, 3).reshape(right.shape[2], -1)
    count = table.shape[2]
    together = (
        1 if height >= _ONE_AT_A_TIME else max(1, _TEMPORARY_ENTRIES // (height * flat.shape[1]))
    )

    def fill(first: int) -> None:
        some, used = pair.stacked, left
        if together < count:
            some = some[first * height : (first + together) * height]
        if height >= _ONE_AT_A_TIME:
            rows = np.flatnonzero(np.diff(some.indptr))
            some, used = some[rows], left[..., rows]
        applied = (some @ flat).reshape(min(together, count - first), used.shape[3], *batch, width)
        pulled = used[:, :, None] @ applied.transpose(2, 3, 0, 1, 4)
        doubles = np.ascontiguousarray(pulled).reshape(*pulled.shape[:3], -1).view(float)
        table[:, :, first : first + together, pair.samples] = (
            doubles[..., pair.cells] * pair.multiplicity
        )

    list(shared_out(fill, range(0, count, together), threads))
