"""The states that `Inject` names."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammaln

from qrecall.reservoirs._support.arrays import Array, Complexes, Floats


@dataclass(frozen=True)
class Amplitude:
    """√u|0⟩ + √(1−u)|e⟩."""

    def amplitudes(self, u: Floats) -> tuple[Floats, Floats]:
        return np.sqrt(u), np.sqrt(1 - u)


@dataclass(frozen=True)
class Angle:
    """cos(πu/2)|0⟩ + sin(πu/2)|e⟩."""

    def amplitudes(self, u: Floats) -> tuple[Floats, Floats]:
        return np.cos(np.pi / 2 * u), np.sin(np.pi / 2 * u)


@dataclass(frozen=True)
class Mixed:
    """|0⟩ with probability u, and otherwise |e⟩."""

    def states(self, u: Floats, levels: int, excitation: int) -> Array:
        matrices = np.zeros((len(u), levels, levels))
        matrices[:, 0, 0], matrices[:, excitation, excitation] = u, 1 - u
        return matrices


@dataclass(frozen=True)
class Own:
    function: Callable[[float], ArrayLike]

    def state(self, u: float, levels: int, excitation: int) -> ArrayLike:
        return self.function(u)


@dataclass(frozen=True)
class Given:
    """The inputs are themselves the states."""


@dataclass(frozen=True)
class Light:
    """A pure Gaussian state of a boson site, with one complex parameter."""

    scale: float
    varies: str

    def parameter(self, u: Floats) -> Array:
        return self.scale * (np.exp(2j * np.pi * u) if self.varies == "phase" else u + 0j)

    def kets(self, u: Floats, levels: int) -> Complexes:
        """[input, level], cut off and not yet normalized."""
        raise NotImplementedError

    def weight_past(self, levels: int) -> float:
        """The most that a cutoff drops."""
        return 1 - float(np.sum(abs(self.kets(np.ones(1), levels)) ** 2))

    def states(self, u: Floats, levels: int, excitation: int) -> Array:
        kets = self.kets(u, levels)
        return kets / np.linalg.norm(kets, axis=1, keepdims=True)


class Coherent(Light):
    """exp(α a† − α* a)|0⟩."""

    def kets(self, u: Floats, levels: int) -> Complexes:
        alpha, n = self.parameter(u)[:, None], np.arange(levels)
        return _power(alpha, n, -(abs(alpha) ** 2 + gammaln(n + 1)) / 2)


class Squeezed(Light):
    """exp((ξ* a² − ξ a†²) / 2)|0⟩, which for a real ξ narrows a + a† by exp(−ξ)."""

    def kets(self, u: Floats, levels: int) -> Complexes:
        xi, pairs = self.parameter(u)[:, None], np.arange((levels + 1) // 2)
        ratio = -np.exp(1j * np.angle(xi)) * np.tanh(abs(xi)) / 2
        logarithm = (gammaln(2 * pairs + 1) - np.log(np.cosh(abs(xi)))) / 2 - gammaln(pairs + 1)
        kets = np.zeros((len(u), levels), complex)
        kets[:, ::2] = _power(ratio, pairs, logarithm)
        return kets


def _power(base: Complexes, exponent: Array, logarithm: Floats) -> Complexes:
    """base**exponent · exp(logarithm), whose factors alone could overflow."""
    size = np.log(abs(base).clip(1e-300))
    return np.exp(exponent * (size + 1j * np.angle(base)) + logarithm)
