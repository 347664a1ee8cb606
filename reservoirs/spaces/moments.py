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

from qrecall.reservoirs._support.arrays import Array, Complexes, Floats, Integers
from qrecall.reservoirs.model.operators import Word
from qrecall.reservoirs.spaces.basis import Basis, Branch, Losses

_Sites = tuple[int, ...]


@dataclass(frozen=True)
class MomentSpace(Basis):
    """Indexes the moments with at most `levels` − 1 lowering operators."""

    def __str__(self) -> str:
        order = 2 * self.most_particles
        return f"{self.sites} uncut bosons, {self.fed} of them fed, with moments to order {order}"

    @property
    def most_particles(self) -> int:
        return self.levels - 1

    @property
    def size(self) -> int:
        return math.comb(self.sites + self.most_particles, self.sites)

    def observable_entries(self, word: Word) -> tuple[Integers, Integers, Array]:
        rows, columns, values = [], [], []
        for (raised, lowered), count in normal_order(word).items():
            m, n = (np.bincount(np.array(s, int), minlength=self.sites) for s in (raised, lowered))
            rows.append(self.index(m))
            columns.append(self.index(n))
            values.append(count * math.sqrt(_arrangements(raised) * _arrangements(lowered)))
        return np.array(rows), np.array(columns), np.array(values)

    def product_state(self, occupations: Integers) -> Complexes:
        return np.diag(comb(occupations, self.occupations).prod(axis=1).astype(complex))

    def site_matrix(self, density_matrix: Complexes) -> Complexes:
        held = np.arange(density_matrix.shape[-1])
        # lowered[n] is aⁿ / √n!.
        lowered = np.array(
            [np.eye(len(held), k=n) * comb(held, n) ** 0.5 for n in range(self.levels)]
        )
        return np.tensordot(density_matrix, lowered.mT[:, None] @ lowered, ([-2, -1], [2, 3]))

    def forget(self, matrix: Complexes) -> Complexes:
        kept = np.flatnonzero(self.input_level == 0)
        return matrix[np.ix_(kept, kept)]

    @property
    def forgotten_levels(self) -> range:
        return range(1)

    def site_branches(self, excitation: int) -> list[Branch]:
        # The input's moments are Σ_l φ_l φ_lᵀ, with φ_l[n] = ⟨l|aⁿ|ψ⟩ / √n!.
        e, levels = excitation, self.levels
        lowered = [Branch(0, (0, n), (0, math.comb(e, n) ** 0.5)) for n in range(min(e, levels))]
        return [*lowered, Branch(0, (0, min(e, levels - 1)), (1, float(e < levels)))]

    def decay(self, survival: float) -> tuple[Floats, Losses]:
        """Loss only shrinks normal-ordered moments."""
        shape = 0, self.levels, self.size
        none = Losses(np.zeros(shape, np.int64), np.zeros(shape))
        return np.float_power(math.sqrt(survival), self.occupations.sum(axis=1)), none

    def require_levels(self, occupations: Integers) -> None:
        """There is no cutoff."""

    def require_density_matrix(self) -> None:
        raise ValueError(
            "bosons with levels=None have moments, not a density matrix: they start from "
            "occupations or the state of an earlier run"
        )

    def within(self, other: Basis) -> Integers | None:
        """Moments to a higher order hold those to a lower one."""
        alike = type(other) is type(self) and (other.sites, other.fed) == (self.sites, self.fed)
        return (
            other.rest.index(self.rest.occupations)
            if alike and other.levels > self.levels
            else None
        )


def _arrangements(sites: _Sites) -> int:
    return math.prod(map(math.factorial, Counter(sites).values()))


def normal_order(word: Word) -> Counter[tuple[_Sites, _Sites]]:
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
