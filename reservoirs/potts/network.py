"""The Potts-Hopfield model: patterns, couplings, energy and overlaps."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from qrecall.reservoirs._support import checks
from qrecall.reservoirs._support.arrays import Array, Floats, Integers, frozen
from qrecall.reservoirs._support.quotas import TooLargeError, require_memory
from qrecall.reservoirs._support.seeds import Seed, seeded

MOST_LEVELS = 127
MOST_CLASSES = 10**6
Rule = Literal["hebb", "projection"]


@dataclass(frozen=True, eq=False)
class PottsNetwork:
    """N sites of q levels that relax towards stored patterns while a drive mixes their levels.

    Args:
        patterns: p x N integers from 0 to `levels` − 1.
        temperature: T ≥ 0, of the jumps between levels.
        drive: λ in H = λ Σ (T⁺ + T⁻), where T± shift a site's level cyclically.
        levels: q ≥ 2.
        rate: γ, which scales every jump rate.
        rule: "hebb" is the paper's. "projection" also stores patterns that resemble each other.
        infinite: Whether each site stands for infinitely many. See `PottsNetwork.limit`.

    >>> net = PottsNetwork([[0, 1, 2], [0, 2, 2]], temperature=0.8, drive=0.5)
    >>> net.overlaps([0, 1, 1])
    array([0.5, 0. ])
    """

    patterns: Array
    temperature: float = 0.0
    drive: float = 0.0
    levels: int = 3
    _: KW_ONLY
    rate: float = 1.0
    rule: Rule = "hebb"
    infinite: bool = False

    def __post_init__(self) -> None:
        levels = checked_levels(self.levels)
        checks.choice("rule", self.rule, get_args(Rule))
        patterns = np.atleast_2d(checked_symbols("patterns", self.patterns, levels))
        if patterns.ndim != 2 or not patterns.size:
            raise ValueError(f"patterns must be p x N and not empty; got shape {patterns.shape}")
        vars(self).update(
            patterns=frozen(patterns),
            temperature=checks.real("temperature", self.temperature, 0),
            drive=checks.real("drive", self.drive),
            levels=levels,
            rate=checks.positive("rate", self.rate),
        )
        _require_room(len(patterns), patterns.shape[1], levels, self.rule)
        used = int(patterns.max()) + 1
        if self.infinite and 1 < used < levels and self.sites == used ** len(patterns):
            raise ValueError(
                f"these patterns are the limit N → ∞ for levels={used}; got levels={levels}: use "
                f"PottsNetwork.limit({len(patterns)}, levels={levels})"
            )

    @classmethod
    def random(
        cls, patterns: int, sites: int, *, seed: Seed = None, levels: int = 3, **options: Any
    ) -> PottsNetwork:
        """A network of independent, uniformly random patterns."""
        shape = checks.integer("patterns", patterns, 1), checks.integer("sites", sites, 1)
        _require_room(*shape, checked_levels(levels), "hebb")
        return cls(
            seeded(seed).integers(levels, size=shape, dtype=np.int16), levels=levels, **options
        )

    @classmethod
    def limit(cls, patterns: int, *, levels: int = 3, **options: Any) -> PottsNetwork:
        """The limit N → ∞ with random patterns, for `MeanField`.

        Its q^p sites are the equally large classes of sites that share their pattern values.

        >>> PottsNetwork.limit(2, temperature=0.3, drive=0.3).sites
        9
        """
        count = checks.integer("patterns", patterns, 1)
        if checked_levels(levels) ** min(count, 64) > MOST_CLASSES:
            raise TooLargeError(
                f"the limit has levels**patterns classes of sites, at most {MOST_CLASSES:,}; got "
                f"{levels}**{count}: use PottsNetwork.random with many sites"
            )
        return cls(configurations(count, levels).T, levels=levels, infinite=True, **options)

    @property
    def sites(self) -> int:
        """N, or in the limit N → ∞ the number of classes."""
        return self.patterns.shape[1]

    @cached_property
    def matches(self) -> Array:
        """u(a, ξ) = q·δ − 1, indexed [site, level a, pattern]."""
        same = self.patterns.T[:, None, :] == np.arange(self.levels, dtype=np.int16)[:, None]
        matches = same.astype(np.int8, order="C")
        matches *= self.levels
        matches -= 1
        return matches

    @cached_property
    def duals(self) -> Array:
        """What a site in a level adds to each pattern's pull on the other sites."""
        if self.rule == "hebb":
            return self.matches
        flat = self.matches.reshape(-1, len(self.patterns)).astype(float)
        # F (FᵀF)⁺ = (F Fᵀ)⁺ F, so the smaller of the two Gram matrices will do.
        tall = flat if len(flat) >= flat.shape[1] else flat.T
        gram = tall.T @ tall / (self.sites * self.levels * (self.levels - 1))
        duals = tall @ np.linalg.pinv(gram, 1e-10, hermitian=True)
        return np.ascontiguousarray(duals if tall is flat else duals.T).reshape(self.matches.shape)

    @cached_property
    def site_hamiltonian(self) -> Floats:
        shift = np.roll(np.eye(self.levels), 1, axis=0)
        return self.drive * (shift + shift.T)

    def _checked(self, configuration: ArrayLike) -> Array:
        levels = checked_symbols("configuration", configuration, self.levels)
        if levels.shape[-1:] != (self.sites,):
            raise ValueError(
                f"configuration must give a level to each of the {self.sites} sites; got shape "
                f"{levels.shape}"
            )
        return levels

    def overlaps(self, configuration: ArrayLike) -> Floats:
        """m for each pattern: 1 on the pattern, about 0 for a random configuration."""
        own = self.matches[np.arange(self.sites), self._checked(configuration)]
        return own.sum(axis=-2) / (self.sites * (self.levels - 1))

    def energy(self, configuration: ArrayLike) -> Floats:
        """E = −(1/2N) Σ_μ Σ_{i≠j} u(σ_i, ξ_i^μ) u(σ_j, ξ_j^μ), for one configuration or many."""
        chosen = np.arange(self.sites), self._checked(configuration)
        return self.energy_of_terms(self.matches[chosen], self.duals[chosen])

    def energy_of_terms(self, matches: Array, duals: Array, counts: Array | None = None) -> Floats:
        """The energy from each site's u and dual, or their averages, as [..., site, pattern].

        With `counts`, a row stands for that many sites. An infinite network gives energy per site.
        """
        counts = np.ones(self.sites) if counts is None else counts
        sums = [np.einsum("i,...ip->...p", counts, terms) for terms in (matches, duals)]
        pairs = (sums[0] * sums[1]).sum(axis=-1)
        if self.infinite:
            return -pairs / (2 * self.sites**2)
        own = np.einsum("...ip,...ip->...i", matches, duals, dtype=float) @ counts
        return (own - pairs) / (2 * self.sites)

    def mixture(self, weights: ArrayLike) -> Floats:
        """A cue in which each site holds pattern μ's level with probability `weights[μ]`.

        The weight that is left is spread over all levels. In the limit N → ∞ the weights are the
        overlaps, and may be negative.
        """
        share = checks.real_array("weights", weights)
        if share.shape != (len(self.patterns),):
            raise ValueError(
                f"weights must have one value a pattern, {len(self.patterns)}; got shape "
                f"{share.shape}"
            )
        populations = (1 + np.einsum("iap,p->ia", self.matches, share)) / self.levels
        if populations.min() < -1e-12:
            raise ValueError(
                f"weights must leave every level a probability of at least 0; got {share.tolist()}"
            )
        return populations.clip(0)[:, :, None] * np.eye(self.levels)


def configurations(sites: int, levels: int) -> Integers:
    """Every configuration, with site 0 as the fastest index."""
    return np.arange(levels**sites)[:, None] // levels ** np.arange(sites) % levels


def checked_levels(levels: int) -> int:
    if checks.integer("levels", levels, 2) > MOST_LEVELS:
        raise ValueError(f"levels must be at most {MOST_LEVELS}; got {levels}")
    return int(levels)


def checked_symbols(name: str, value: Any, levels: int) -> Array:
    whole = (
        isinstance(value, np.ndarray) and value.dtype.kind in "iu" and not np.ma.is_masked(value)
    )
    array = np.asarray(value) if whole else checks.integer_array(name, value, -(2**53))
    rule = f"hold levels 0 to {levels - 1}, since levels={levels}"
    checks.every(name, array, (array >= 0) & (array < levels), rule)
    return array.astype(np.int16)


def _require_room(patterns: int, sites: int, levels: int, rule: str) -> None:
    require_memory(
        patterns * sites * (8 + levels * (2 if rule == "hebb" else 26))
        + (rule != "hebb") * 48 * min(patterns, sites * levels) ** 2,
        f"a network of {sites:,} sites and {patterns:,} patterns",
        "use fewer sites or patterns",
    )
