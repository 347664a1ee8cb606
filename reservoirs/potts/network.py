"""The Potts-Hopfield model: patterns, couplings, energy and overlaps."""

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
    """An associative memory of N sites with q levels each: the quantum Potts-Hopfield network.

    Thermal jumps between levels pull the sites towards the stored patterns, while a coherent drive
    mixes their levels. A network only describes the model, and `evolve` runs it. It cannot be
    changed, and it keeps each argument as an attribute of the same name.

    Args:
        patterns: The p patterns to store, as a p × N array of levels from 0 to `levels` − 1.
        temperature: The temperature T ≥ 0 of the jumps between levels.
        drive: The strength λ of the Hamiltonian H = λ Σ (T⁺ + T⁻), where T⁺ and T⁻ shift a site's
            level up and down cyclically. At 0 the network is classical.
        levels: The number of levels q of a site, from 2 to 127.
        rate: The factor γ > 0 on every jump rate.
        rule: How the patterns become couplings. "hebb" is the paper's rule, which needs unrelated
            patterns. "projection" also stores patterns that resemble each other.
        infinite: Whether each site stands for infinitely many. `PottsNetwork.limit` sets this.

    Examples:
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
        """Draw a network whose patterns are independent and uniformly random.

        Args:
            patterns: How many patterns to store.
            sites: The number of sites.
            seed: An integer, or a NumPy `Generator` or `SeedSequence`. None gives another draw at
                each call.
            levels: The number of levels q of a site, from 2 to 127.
            **options: Other arguments of `PottsNetwork`, such as `temperature` and `drive`.

        Returns:
            The network.

        Examples:
            >>> PottsNetwork.random(2, 100, seed=0, temperature=0.5).patterns.shape
            (2, 100)
        """
        shape = checks.integer("patterns", patterns, 1), checks.integer("sites", sites, 1)
        _require_room(*shape, checked_levels(levels), "hebb")
        return cls(
            seeded(seed).integers(levels, size=shape, dtype=np.int16), levels=levels, **options
        )

    @classmethod
    def limit(cls, patterns: int, *, levels: int = 3, **options: Any) -> PottsNetwork:
        """Make the infinite network, N → ∞, with random patterns. Evolve it with `MeanField`.

        Sites that have the same level in every pattern behave alike, so one site stands for each of
        these q^p equally large classes.

        Args:
            patterns: How many patterns to store, p. There may be up to a million classes.
            levels: The number of levels q of a site, from 2 to 127.
            **options: Other arguments of `PottsNetwork`, such as `temperature` and `drive`.

        Returns:
            A network with one site for each class. Its `mixture` gives cues for it.

        Examples:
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
        """The number of sites N, or in the limit N → ∞ the number of classes of sites."""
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
        """Compute how closely a configuration matches each stored pattern.

        The overlap is m = (q·f − 1) / (q − 1), where f is the share of the sites that agree with
        the pattern. It is 1 on the pattern, and about 0 for a random configuration.

        Args:
            configuration: One level for each site, or an array of many configurations with the
                sites along its last axis.

        Returns:
            The overlaps, with the patterns along the last axis.
        """
        own = self.matches[np.arange(self.sites), self._checked(configuration)]
        return own.sum(axis=-2) / (self.sites * (self.levels - 1))

    def energy(self, configuration: ArrayLike) -> Floats:
        """Compute the classical energy of a configuration σ. The stored patterns ξ lie low in it.

        Under the Hebb rule it is E = −(1/2N) Σ u(σ_i, ξ_i) u(σ_j, ξ_j), summed over the patterns
        and over all i ≠ j, where u(a, b) is q − 1 if a = b and otherwise −1.

        Args:
            configuration: One level for each site, or an array of many configurations with the
                sites along its last axis.

        Returns:
            One energy for each configuration. In the limit N → ∞ it is per site.
        """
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
        """Make a cue in which each site holds a pattern's level with that pattern's weight.

        The probability that is left is spread evenly over all levels.

        Args:
            weights: One weight for each pattern. In the limit N → ∞ these are the cue's overlaps.
                They may be negative, as long as no level's probability is.

        Returns:
            A diagonal density matrix for each site, with the shape (sites, levels, levels), to pass
            to `evolve` as the cue.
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
