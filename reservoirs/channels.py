"""What acts on a reservoir between a reading and the next injection."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from qrecall.reservoirs import checks
from qrecall.reservoirs.arrays import Floats, Integers


@dataclass(frozen=True)
class Measurement:
    """Measure these sites' occupations at the end of every step, and carry on.

    Args:
        sites: All of them by default.
        strength: g in (0, 1]. At 1 the measurement is projective. Below it, each qubit's outcome
            has the mean g·⟨Z⟩, and its coherences shrink by √(1 − g²).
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

    def __bool__(self) -> bool:
        return bool(self.measured)

    def coherence(self, occupations: Integers, first_site: int = 0) -> Floats:
        """The factor on each entry of a matrix over states of the sites from `first_site` on."""
        factor = np.ones((len(occupations),) * 2)
        for site, held in enumerate(occupations.T, first_site):
            if site in self.measured:
                factor *= math.sqrt(1 - self.strength**2) ** np.bitwise_count(held[:, None] ^ held)
        return factor
