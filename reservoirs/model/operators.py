"""Polynomials in ladder operators, independent of the particles' statistics."""

from __future__ import annotations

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
    """A sum of products of `raising`, `lowering`, `number` and `projector`.

    Combine them with +, −, * and **, and with numbers.

    >>> (2 * raising(0) * lowering(1) + 1).sites
    2
    """

    terms: tuple[tuple[Word, complex], ...]

    # Makes NumPy scalars defer to the reflected methods.
    __array_ufunc__ = None

    @property
    def sites(self) -> int:
        """The fewest sites that the operator fits on."""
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
    """a† on a site."""
    return _single(Factor(site, "raise"))


def lowering(site: int) -> Operator:
    """a on a site."""
    return _single(Factor(site, "lower"))


def number(site: int) -> Operator:
    """a†a on a site."""
    return raising(site) * lowering(site)


def projector(site: int, level: int) -> Operator:
    """|level⟩⟨level| on a site."""
    return _single(Factor(site, "project", checks.integer("level", level)))
