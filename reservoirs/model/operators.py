"""Polynomials in ladder operators, independent of the particles' statistics."""

import cmath
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Number
from typing import Literal, NamedTuple

from qrecall.reservoirs._support import checks

MOST_TERMS = 10**6
MOST_EXPONENT = 1000


class Factor(NamedTuple):
    site: int
    kind: Literal["raise", "lower", "project"]
    level: int = 0


Word = tuple[Factor, ...]


@dataclass(frozen=True)
class Operator:
    """A sum of products of ladder operators, for use as an observable, a drive or a jump.

    Build one from `raising`, `lowering`, `number` and `projector`, with `+`, `-`, `*` and `**` and
    with numbers. It has no statistics of its own: the reservoir that uses it decides whether its
    operators are those of qubits, fermions or bosons.

    Attributes:
        terms: The sum's terms, each as a tuple of factors and its complex coefficient.

    Examples:
        >>> (2 * raising(0) * lowering(1) + 1).sites
        2
    """

    terms: tuple[tuple[Word, complex], ...]

    # Makes NumPy scalars defer to the reflected methods.
    __array_ufunc__ = None

    @property
    def sites(self) -> int:
        """The fewest sites that it fits on, which is one more than its highest site's number."""
        return 1 + max((factor.site for word, _ in self.terms for factor in word), default=-1)

    def __repr__(self) -> str:
        """The expression that builds it."""
        names = {
            "raise": "raising({0})",
            "lower": "lowering({0})",
            "project": "projector({0}, {1})",
        }
        products = (
            [repr(weight if weight.imag else weight.real)]
            + [names[kind].format(site, level) for site, kind, level in word]
            for word, weight in self.terms
        )
        return " + ".join(map(" * ".join, products)) or "0"

    def __add__(self, other: Operator | complex) -> Operator:
        return _collect(self.terms + _as_operator(other).terms)

    def __mul__(self, other: Operator | complex) -> Operator:
        theirs = _as_operator(other).terms
        checks.bounded("an Operator's terms", len(self.terms) * len(theirs), MOST_TERMS, minimum=0)
        return _collect((left + right, a * b) for left, a in self.terms for right, b in theirs)

    def __pow__(self, exponent: int) -> Operator:
        power = _as_operator(1)
        for _ in range(checks.bounded("exponent", exponent, MOST_EXPONENT, minimum=0)):
            power *= self
        return power

    def __neg__(self) -> Operator:
        return self * -1

    def __sub__(self, other: Operator | complex) -> Operator:
        return self + -other

    def __rsub__(self, other: complex) -> Operator:
        return -self + other

    def __truediv__(self, other: complex) -> Operator:
        return self * (1 / other)

    # Only numbers reach the reflected methods, and numbers commute.
    __radd__ = __add__
    __rmul__ = __mul__


def _as_operator(value: Operator | complex) -> Operator:
    if isinstance(value, Operator):
        return value
    if not isinstance(value, Number):
        raise TypeError(f"an Operator combines with Operators and numbers; got {value!r}")
    if not cmath.isfinite(value):
        raise ValueError(f"an Operator's coefficients must be finite; got {value}")
    return Operator((((), complex(value)),))


def _collect(terms: Iterable[tuple[Word, complex]]) -> Operator:
    totals: dict[Word, complex] = defaultdict(complex)
    for word, coefficient in terms:
        totals[word] += coefficient
    return Operator(tuple((word, total) for word, total in totals.items() if total))


def _single(factor: Factor) -> Operator:
    checks.integer("site", factor.site)
    return Operator((((factor,), 1 + 0j),))


def raising(site: int) -> Operator:
    """Make the creation operator a†, which adds a particle to a site.

    Args:
        site: The site's number, counted from 0.

    Returns:
        An `Operator`.

    Examples:
        >>> raising(0) * lowering(1) + raising(1) * lowering(0)
        1.0 * raising(0) * lowering(1) + 1.0 * raising(1) * lowering(0)
    """
    return _single(Factor(site, "raise"))


def lowering(site: int) -> Operator:
    """Make the annihilation operator a, which takes a particle from a site.

    Args:
        site: The site's number, counted from 0.

    Returns:
        An `Operator`.

    Examples:
        >>> from qrecall import Reservoir
        >>> leaky_end = Reservoir.random("qubit", 3, jumps=[(lowering(2), 0.1)])
    """
    return _single(Factor(site, "lower"))


def number(site: int) -> Operator:
    """Make the number operator n = a†a, which counts the particles on a site.

    Args:
        site: The site's number, counted from 0.

    Returns:
        An `Operator`.

    Examples:
        >>> number(2)
        1.0 * raising(2) * lowering(2)
    """
    return raising(site) * lowering(site)


def projector(site: int, level: int) -> Operator:
    """Make the projector |level⟩⟨level| on a site. Bosons need a cutoff for it.

    Args:
        site: The site's number, counted from 0.
        level: The number of particles on that site.

    Returns:
        An `Operator`, whose expectation value is the probability of that level.

    Examples:
        >>> from qrecall import Reservoir, simulate
        >>> alone = Reservoir("qubit", [[0]], observables={"empty": projector(0, 0)})
        >>> simulate(alone, [0.25]).features.round(2).item()
        0.25
    """
    return _single(Factor(site, "project", checks.integer("level", level)))
