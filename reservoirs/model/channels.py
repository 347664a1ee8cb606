"""What acts on a reservoir between a reading and the next injection."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from qrecall.reservoirs._support import checks
from qrecall.reservoirs._support.arrays import Complexes, Floats, Integers
from qrecall.reservoirs.spaces.basis import Basis, Losses


@dataclass(frozen=True)
class Measurement:
    """A measurement after every reading, from which the reservoir carries on.

    Pass it to a `Reservoir` as `measurement`. Its back-action is averaged over the outcomes.

    Args:
        sites: The sites that are measured. None means all.
        strength: The strength g, above 0 and at most 1. At 1 the measurement is projective. Below
            that, each qubit's outcome has the mean g·⟨Z⟩, and its coherences shrink by √(1 − g²).
        basis: "z" measures the occupations. Qubits can also be measured in "x" or "y", and their
            default features are then that Pauli operator's averages and pair correlations.

    Examples:
        >>> from qrecall import Reservoir
        >>> weak = Measurement(sites=[3], strength=0.5)
        >>> Reservoir.random("fermion", measurement=weak).measurement
        Measurement(sites=(3,), strength=0.5)
    """

    sites: Iterable[int] | None = None
    strength: float = 1.0
    basis: Literal["x", "y", "z"] = "z"

    def __post_init__(self) -> None:
        checks.choice("basis", self.basis, "xyz")
        if not checks.positive("strength", self.strength) <= 1:
            raise ValueError(
                f"strength must be at most 1, which is projective; got {self.strength}"
            )
        if self.sites is not None:
            vars(self).update(
                sites=tuple(sorted(checks.distinct_integers("sites", self.sites).tolist()))
            )

    def __repr__(self) -> str:
        # A sweep's labels are this text, and its store is known by them.
        basis = f", basis={self.basis!r}" * (self.basis != "z")
        return f"Measurement(sites={self.sites!r}, strength={self.strength!r}{basis})"

    def chosen(self, sites: int) -> list[int]:
        return list(range(sites) if self.sites is None else self.sites)


@dataclass(frozen=True)
class Decay:
    """Loss and dephasing that act all at once, after a step's last reading.

    Pass it to a `Reservoir` as `between`. It does what these rates would do in the time `dt` with
    no Hamiltonian, which is quicker to simulate and takes fewer gates than the reservoir's own
    `loss` and `dephasing`. A circuit counts as lasting the default `dt` of 10.

    Args:
        loss: The rate of the jump operator a on every site. A particle survives a step with the
            probability exp(−loss · dt).
        dephasing: The rate of the jump operator n on every site. A qubit's coherence shrinks by
            exp(−dephasing · dt / 2) in a step.

    Examples:
        >>> from qrecall import Reservoir, simulate
        >>> leaky = Reservoir("qubit", [[0]], between=Decay(loss=1))
        >>> simulate(leaky, [0]).features.tolist()
        [[1.0]]
    """

    loss: float = 0.0
    dephasing: float = 0.0

    def __post_init__(self) -> None:
        for name in ("loss", "dephasing"):
            vars(self)[name] = checks.real(name, getattr(self, name), 0)


@dataclass(frozen=True)
class Channel:
    """The stage after a reading: measurement and then `Decay`, on average and site by site."""

    measured: tuple[int, ...] = ()
    strength: float = 1.0
    survival: float = 1.0
    """The chance that a particle is not lost."""
    dephasing: float = 0.0
    """The rate times dt."""
    basis: str = "z"
    """Of the measurement."""

    @classmethod
    def of(cls, sites: int, measurement: Measurement | None, decay: Decay, dt: float) -> Channel:
        survival, dephasing = math.exp(-decay.loss * dt), decay.dephasing * dt
        if measurement is None:
            return cls((), 1.0, survival, dephasing)
        chosen = tuple(measurement.chosen(sites))
        return cls(chosen, measurement.strength, survival, dephasing, measurement.basis)

    @property
    def measuring(self) -> Channel:
        """Without the decay."""
        return Channel(self.measured, self.strength, basis=self.basis)

    def __bool__(self) -> bool:
        return self != Channel()

    def dephasing_factors(self, held: Integers) -> Floats:
        return np.exp(-self.dephasing / 2 * (held[:, None] - held) ** 2)

    def on(self, space: Basis, first_site: int = 0) -> tuple[Floats, Losses]:
        """A factor on each entry and then Kraus operators, for the sites from `first_site` on.

        It leaves out a measurement in x or y, which is neither.
        """
        kept, losses = space.decay(self.survival)
        factor = np.outer(kept, kept)
        for site, held in enumerate(space.occupations.T, first_site):
            if self.dephasing:
                factor *= self.dephasing_factors(held)
            if site in self.measured and self.basis == "z":
                factor *= math.sqrt(1 - self.strength**2) ** np.bitwise_count(held[:, None] ^ held)
        return factor, losses

    def turned(self, space: Basis) -> Losses:
        """A measurement in x or y. It applies that Pauli matrix with some chance, or nothing."""
        sites = self.measured if self.basis != "z" else ()
        chance, states = (1 - math.sqrt(1 - self.strength**2)) / 2, np.arange(space.size)
        sources = np.tile(states, (len(sites), 2, 1))
        amplitudes = np.sqrt([[1 - chance], [chance]]) * np.ones(sources.shape)
        for index, site in enumerate(sites):
            sources[index, 1] ^= 1 << site
            amplitudes[index, 1] *= (-1.0) ** (states >> site & (self.basis == "y"))
        return Losses(sources, amplitudes)

    def apply(self, space: Basis, matrix: Complexes) -> Complexes:
        """On the matrix of all sites."""
        factor, losses = self.on(space)
        return losses.apply(self.turned(space).apply(matrix) * factor)


def emptying(space: Basis, sites: tuple[int, ...]) -> Losses:
    """The reset of these sites: each loses all its particles."""
    sources, amplitudes = space.decay(0.0)[1]
    return Losses(sources[list(sites)], amplitudes[list(sites)])
