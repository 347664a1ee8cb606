"""Observables as sums of covariances and of their Pfaffians."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np

from qrecall.reservoirs._support.arrays import Floats, Integers
from qrecall.reservoirs._support.parallel import heed_stop
from qrecall.reservoirs.engines.trajectories.program import entry
from qrecall.reservoirs.model.observables import ObservableSet
from qrecall.reservoirs.model.operators import Operator, Word

Majoranas = Mapping[tuple[int, ...], complex]
"""The weights of products of distinct Majoranas, in rising order."""
MOST_FACTORS = 4
_PHASES = 1, 1, 1j, 1j, -1
"""A product of this many, with the helper in front of an odd number, over its Pfaffian."""
_ROUNDING = 1e-14


class Terms(NamedTuple):
    """Some of the features, as the kernel reads them."""

    features: Integers
    table: tuple[Integers, Floats]


class Reading(NamedTuple):
    constants: Floats
    averaged: Terms
    """Features that are linear in Γ, and so come from its average."""
    sampled: Terms
    """The others, which each trajectory gives by Wick's theorem."""


@lru_cache(maxsize=4)
def reading_of(observables: ObservableSet) -> Reading:
    return reading_from(map(_expanded, observables.names, observables.operators, strict=True))


def reading_from(features: Iterable[Majoranas], sampled: Sequence[bool] = ()) -> Reading:
    """By default a feature is sampled if it has a product of three or four."""
    constants, owners = [], (list[int](), list[int]())
    tables, factors = (list[list[int]](), list[list[int]]()), (list[float](), list[float]())
    for feature, weights in enumerate(features):
        heed_stop()
        constants.append(weights.get((), 0).real)
        real = {ks: (weight * _PHASES[len(ks)]).real for ks, weight in weights.items() if ks}
        is_long = any(len(ks) > 2 and factor for ks, factor in real.items())
        is_sampled = sampled[feature] if sampled else is_long
        for ks, factor in real.items():
            if factor:
                pairs = _pairs((0,) * (len(ks) % 2) + ks)
                tables[is_sampled].append([len(owners[is_sampled]), *pairs])
                factors[is_sampled].append(factor)
        owners[is_sampled].append(feature)
    parts = (
        Terms(np.array(own, int), (np.array(table, np.int64).reshape(-1, 7), np.array(each, float)))
        for own, table, each in zip(owners, tables, factors, strict=True)
    )
    return Reading(np.array(constants, float), *parts)


def _pairs(ks: tuple[int, ...]) -> list[int]:
    if len(ks) == 2:
        return [entry(*ks), *[-1] * 5]
    a, b, c, d = ks
    return [entry(a, b), entry(c, d), entry(a, c), entry(b, d), entry(a, d), entry(b, c)]


def _expanded(name: str, operator: object) -> Majoranas:
    if not isinstance(operator, Operator):
        raise ValueError(
            f"Trajectories reads products of ladder operators; observable {name!r} is a matrix: "
            "build it from raising, lowering and number, or use Exact"
        )
    total: dict[tuple[int, ...], complex] = defaultdict(complex)
    for word, weight in operator.terms:
        sites = sorted({factor.site for factor in word})
        if len(sites) > MOST_FACTORS:
            raise _too_long(name, len(sites))
        ranked = tuple((sites.index(site), kind, level) for site, kind, level in word)
        for ks, value in _of_word(ranked).items():
            total[tuple(2 * sites[k // 2] + 1 + k % 2 for k in ks)] += weight * value
    least = _ROUNDING * max(map(abs, total.values()), default=0)
    kept = {ks: value for ks, value in total.items() if abs(value) > least}
    if (longest := max(map(len, kept), default=0)) > MOST_FACTORS:
        raise _too_long(name, longest)
    return kept


def _too_long(name: str, factors: int) -> ValueError:
    return ValueError(
        f"Trajectories reads products of at most {MOST_FACTORS} ladder operators, as n_i n_j is; "
        f"observable {name!r} has {factors} or more: use Exact"
    )


@cache
def _of_word(word: Word) -> Majoranas:
    """With the Majoranas counted from 0."""
    total: Majoranas = {(): 1}
    for site, kind, level in word:
        x, y = 2 * site, 2 * site + 1
        factor: Majoranas = {(x,): 0.5, (y,): 0.5j if kind == "lower" else -0.5j}
        if kind == "project":
            factor = {(): 0.5, (x, y): 0.5j if level else -0.5j}
        new: dict[tuple[int, ...], complex] = defaultdict(complex)
        for (left, first), (right, second) in product(total.items(), factor.items()):
            crossings = sum(a > b for a in left for b in right)
            new[tuple(sorted({*left} ^ {*right}))] += (-1) ** crossings * first * second
        total = {ks: value for ks, value in new.items() if value}
    return total
