"""Lie-Trotter-Suzuki formulas for a reservoir: their factors and step count."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from itertools import accumulate
from typing import Any, NamedTuple

from qrecall.reservoirs.formulas.formula_error import commutator_bounds, measured_error
from qrecall.reservoirs.model.cycle import Cycle
from qrecall.reservoirs.model.dynamics.hamiltonian import Evolve, Term

MOST_STEPS = 10**7
_HOPELESS = 4
"""Tolerances. Past this, a candidate's error need not be known in full."""

Sweeps = Mapping[int, tuple[float, ...]]
"""By order, the shares of time for sweeps through the terms: forward, backward, forward, ..."""

_P = 1 / (4 - 4 ** (1 / 3))
SUZUKI: Sweeps = {
    4: (_P / 2,) * 4 + ((1 - 4 * _P) / 2,) * 2 + (_P / 2,) * 4,
    2: (0.5, 0.5),
    1: (1.0,),
}


def _from_splitting(*coefficients: float) -> tuple[float, ...]:
    """Sweeps from the first half a₁, b₁, a₂, ... of a symmetric splitting into two parts."""
    half = list(accumulate(coefficients, lambda before, coefficient: coefficient - before))
    half.append(0.5 - sum(half))
    return (*half, *reversed(half))


# Blanes and Moan, J. Comput. Appl. Math. 142, 313 (2002): longer than Suzuki's, and far more exact.
BLANES_MOAN: Sweeps = {
    6: _from_splitting(
        *(0.0502627644003922, 0.148816447901042, 0.413514300428344, -0.132385865767784),
        *(0.0450798897943977, 0.067307604692185, -0.188054853819569, 0.432666402578175),
        0.541960678450780,
    ),
    4: _from_splitting(
        *(0.0792036964311957, 0.209515106613362, 0.353172906049774, -0.143851773179818),
        -0.0420650803577195,
    ),
    2: SUZUKI[2],
}


class Formula(NamedTuple):
    order: int
    steps: int
    error: float
    error_is_bound: bool


def factors[T](terms: Sequence[T], sweeps: Sequence[float], time: float) -> list[tuple[T, float]]:
    """One application of the formula: each term and its duration, in the order applied."""
    merged: list[tuple[T, float]] = []
    for index, share in enumerate(sweeps):
        for term in reversed(terms) if index % 2 else terms:
            earlier = merged.pop()[1] if merged and merged[-1][0] == term else 0.0
            merged.append((term, earlier + share * time))
    return merged


class Scheme(NamedTuple):
    """A family of formulas. The terms within a layer commute."""

    layers: Sequence[tuple[Term, ...]]
    sweeps: Sweeps

    def factors(self, order: int, time: float) -> list[tuple[Term, float]]:
        layers = factors(self.layers, self.sweeps[order], time)
        return [(term, duration) for layer, duration in layers for term in layer]


def choose(
    cycle: Cycle,
    motion: Evolve,
    scheme: Scheme,
    order: int | None,
    steps: int | None,
    tolerance: float,
) -> Formula:
    """The formula with the given steps, or else the one with fewest factors within tolerance.

    Steps are rounded up to a multiple of the virtual nodes.
    """
    if (measure := measured_error(cycle, motion)) is None:
        bound = error_bound(cycle, motion.dt, scheme)
        return search(motion, scheme, order, steps, tolerance, bound, True)
    hopeless = math.inf if steps else _HOPELESS * tolerance

    def measured(order: int, steps: int) -> float:
        return measure(scheme.factors(order, motion.dt / steps), steps, hopeless)

    return search(motion, scheme, order, steps, tolerance, measured, False)


def search(
    motion: Any,
    scheme: Any,
    order: int | None,
    steps: int | None,
    tolerance: float,
    measure: Callable[[int, int], float],
    is_bound: bool,
) -> Formula:
    """`measure` gives the error by order and steps."""
    nodes, error = motion.nodes, cache(measure)
    if steps is not None:
        steps = -(-steps // nodes) * nodes
        return Formula(order or 2, steps, error(order or 2, steps), is_bound)
    best, budget = None, math.inf
    guess = math.ceil(motion.hamiltonian.typical_energy * motion.dt / nodes)
    for candidate in (order,) if order else (2,) if is_bound else scheme.sweeps:
        cost = max(1, sum(bool(term.sites) for term, _ in scheme.factors(candidate, 1.0))) * nodes
        most = int(min(MOST_STEPS // nodes, budget / cost))
        found = fewest_steps(
            lambda n, order=candidate: error(order, n * nodes),  # type: ignore[misc]
            tolerance,
            candidate,
            guess if best is None else most,
            most,
        )
        if found:
            best = Formula(candidate, found * nodes, error(candidate, found * nodes), is_bound)
            budget = found * cost
    if best is None:
        raise ValueError(
            f"a step error of {tolerance:g} is out of reach within {MOST_STEPS:,} Trotter steps "
            + ("by the bound that is used at this size" if is_bound else "and double precision")
            + ": pass a larger tolerance or a shorter dt"
        )
    return best


def fewest_steps(
    error: Callable[[int], float], tolerance: float, order: int, guess: int, most: int
) -> int | None:
    """A count up to `most` that meets the tolerance while one fewer does not."""
    failing, passing = 0, most + 1
    while passing - failing > 1:
        count = min(max(guess, failing + 1), passing - 1)
        distance = error(count)
        if distance <= tolerance:
            passing = count
        else:
            failing = count
        guess = math.ceil(count * (distance / tolerance) ** (1 / order))
        # Where the power law has broken down, halve the bracket instead of creeping along it.
        if not failing <= guess <= passing and failing and passing <= most:
            guess = (failing + passing) // 2
    return passing if passing <= most else None


def error_bound(cycle: Cycle, dt: float, scheme: Any) -> Callable[[int, int], float]:
    """By order and steps."""
    first, second = commutator_bounds(cycle, [term for layer in scheme.layers for term in layer])

    def bound(order: int, steps: int) -> float:
        time = dt / steps
        if order == 1:
            return min(2.0, steps * first * time**2)
        # Suzuki's formulas are products of second-order ones.
        return min(
            2.0, steps * second * sum(abs(2 * part * time) ** 3 for part in SUZUKI[order][::2])
        )

    return bound
