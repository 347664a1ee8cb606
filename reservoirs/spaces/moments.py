"""Bosons without a cutoff, through their closed hierarchy of normal-ordered moments.

The matrix M[n, m] = ⟨a†^m a^n⟩ / √(m! n!), over multi-indices of at most `order` quanta, evolves
under a quadratic Hamiltonian exactly as a density matrix of that many bosons does. Forgetting a
site keeps the entries that do not involve it. So the engine for density matrices runs moments too.
"""

import math
from collections import Counter
from dataclasses import dataclass

import numpy as np
from scipy.special import comb

from qrecall.reservoirs._support.arrays import Array, Complexes, Integers
from qrecall.reservoirs.model.operators import Operator, Word
from qrecall.reservoirs.model.reservoir import Reservoir
from qrecall.reservoirs.spaces.fock import FockSpace, shared

_Sites = tuple[int, ...]


@dataclass(frozen=True)
class MomentSpace(FockSpace):
    """Indexes the moments with at most `levels` − 1 lowering operators."""

    is_state = False

    @property
    def most_particles(self) -> int:
        return self.levels - 1

    @property
    def size(self) -> int:
        return math.comb(self.sites + self.most_particles, self.sites)

    def observable_entries(self, word: Word) -> tuple[Integers, Integers, Array]:
        rows, columns, values = [], [], []
        for (raised, lowered), count in _normal_order(word).items():
            m, n = (np.bincount(np.array(s, int), minlength=self.sites) for s in (raised, lowered))
            rows.append(self.index(m))
            columns.append(self.index(n))
            values.append(count * math.sqrt(_arrangements(raised) * _arrangements(lowered)))
        return np.array(rows), np.array(columns), np.array(values)

    def product_state(self, occupations: Integers) -> Complexes:
        return np.diag(comb(occupations, self.occupations).prod(axis=1).astype(complex))


def _arrangements(sites: _Sites) -> int:
    return math.prod(map(math.factorial, Counter(sites).values()))


def _normal_order(word: Word) -> Counter[tuple[_Sites, _Sites]]:
    """The word as a sum of a†...a† a...a, keyed by the sites raised and the sites lowered."""
    terms: Counter[tuple[_Sites, _Sites]] = Counter({((), ()): 1})
    for site, kind, _ in word:
        before, terms = terms, Counter()
        for (raised, lowered), count in before.items():
            if kind == "lower":
                terms[raised, (*lowered, site)] += count
                continue
            terms[(*raised, site), lowered] += count
            for place in (k for k, other in enumerate(lowered) if other == site):
                terms[raised, lowered[:place] + lowered[place + 1 :]] += count
    return terms


def space_of(reservoir: Reservoir) -> FockSpace:
    """The basis that the reservoir's state, or its moments, are held in."""
    if reservoir.site_levels is not None:
        return shared(
            FockSpace(
                reservoir.statistics, reservoir.sites, reservoir.site_levels, reservoir.input_sites
            )
        )
    order = max(
        (
            sum(factor.kind == kind for factor in word)
            for operator in reservoir.observable_set.operators
            if isinstance(operator, Operator)
            for word, _ in operator.terms
            for kind in ("raise", "lower")
        ),
        default=1,
    )
    return shared(MomentSpace("boson", reservoir.sites, max(order, 1) + 1, reservoir.input_sites))
