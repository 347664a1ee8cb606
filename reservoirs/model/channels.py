"""What acts on a reservoir between a reading and the next injection."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from qrecall.reservoirs._support import checks
from qrecall.reservoirs._support.arrays import Complexes, Floats, Integers
from qrecall.reservoirs.spaces.basis import Basis, Losses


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
    """The stage that ends a step: measurement, loss and dephasing, on average and site by site."""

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

    def on(self, space: Basis, first_site: int = 0) -> tuple[Floats, Losses]:
        """A factor on each entry and then Kraus operators, for the sites from `first_site` on."""
        kept, losses = space.decay(self.survival)
        factor = np.outer(kept, kept)
        for site, held in enumerate(space.occupations.T, first_site):
            if self.dephasing:
                factor *= self.dephasing_factors(held)
            if site in self.measured:
                factor *= math.sqrt(1 - self.strength**2) ** np.bitwise_count(held[:, None] ^ held)
        return factor, losses

    def apply(self, space: Basis, matrix: Complexes) -> Complexes:
        """On the matrix of all sites."""
        factor, losses = self.on(space)
        matrix = matrix * factor
        for sources, amplitudes in zip(*losses, strict=True):
            terms = zip(sources, amplitudes, strict=True)
            matrix = np.sum([np.outer(a, a) * matrix[np.ix_(s, s)] for s, a in terms], axis=0)
        return matrix
