"""What acts on a reservoir between a reading and the next injection."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from qrecall.reservoirs._support import checks
from qrecall.reservoirs._support.arrays import Complexes, Floats, Integers
from qrecall.reservoirs.model.operators import Factor
from qrecall.reservoirs.spaces.fock import FockSpace


@dataclass(frozen=True)
class Measurement:
    """Measure these sites' occupations at the end of every step, and carry on.

    Args:
        sites: All of them by default.
        strength: g in (0, 1]. At 1 the measurement is projective. Below it, each qubit's outcome
            has the mean g·⟨Z⟩, and its coherences shrink by √(1 − g²).

    >>> from qrecall import Reservoir
    >>> Reservoir.random("fermion", measurement=Measurement(sites=[3], strength=0.5)).measurement
    Measurement(sites=(3,), strength=0.5)
    """

    sites: Iterable[int] | None = None
    strength: float = 1.0

    def __post_init__(self) -> None:
        if not checks.positive("strength", self.strength) <= 1:
            raise ValueError(
                f"strength must be at most 1, which is projective; got {self.strength}"
            )
        if self.sites is not None:
            vars(self).update(
                sites=tuple(sorted(checks.distinct_integers("sites", self.sites).tolist()))
            )

    def chosen(self, sites: int) -> list[int]:
        return list(range(sites) if self.sites is None else self.sites)


@dataclass(frozen=True)
class Channel:
    """The average effect on the state, site by site."""

    measured: tuple[int, ...] = ()
    strength: float = 1.0
    survival: float = 1.0
    """The chance that a particle is not lost."""
    dephasing: float = 0.0
    """The rate times dt."""

    def __bool__(self) -> bool:
        return self != Channel()

    def dephasing_factors(self, held: Integers) -> Floats:
        return np.exp(-self.dephasing / 2 * (held[:, None] - held) ** 2)

    def coherence(self, space: FockSpace, first_site: int = 0) -> Floats:
        """The factor on each entry of a matrix, on a space of the sites from `first_site` on."""
        factor = np.ones((space.size,) * 2)
        for site, held in enumerate(space.occupations.T, first_site):
            if self.dephasing:
                factor *= self.dephasing_factors(held)
            if site in self.measured:
                factor *= math.sqrt(1 - self.strength**2) ** np.bitwise_count(held[:, None] ^ held)
        if not space.is_state:
            # Loss only shrinks normal-ordered moments.
            kept = math.sqrt(self.survival) ** space.particles
            factor *= np.outer(kept, kept)
        return factor

    def losses(self, space: FockSpace) -> tuple[Integers, Floats]:
        """Kraus operators, by [site, particles lost, state]: the source and its factor."""
        sites = space.sites if self.survival < 1 and space.is_state else 0
        sources = np.zeros((sites, space.levels, space.size), np.int64)
        amplitudes = np.zeros(sources.shape)
        for site, lost in np.ndindex(sites, space.levels):
            rows, columns, values = space.apply((Factor(site, "lower"),) * lost)
            chance = (1 - self.survival) ** lost * self.survival ** space.occupations[rows, site]
            sources[site, lost, rows] = columns
            amplitudes[site, lost, rows] = values * np.sqrt(chance / math.factorial(lost))
        return sources, amplitudes

    def apply(self, space: FockSpace, matrix: Complexes) -> Complexes:
        """On a density matrix of all sites."""
        matrix = matrix * self.coherence(space)
        for sources, amplitudes in zip(*self.losses(space), strict=True):
            terms = zip(sources, amplitudes, strict=True)
            matrix = np.sum([np.outer(a, a) * matrix[np.ix_(s, s)] for s, a in terms], axis=0)
        return matrix
