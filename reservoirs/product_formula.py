"""Lie-Trotter-Suzuki formulas for a reservoir: their factors, error and step count."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from itertools import accumulate
from typing import NamedTuple, TypeVar

import numpy as np

from qrecall.reservoirs.arrays import Array, Complexes, dagger, propagator
from qrecall.reservoirs.fock import FockSpace, block_propagators
from qrecall.reservoirs.model import Reservoir
from qrecall.reservoirs.moments import space_of

MOST_STEPS = 10**7
LARGEST_MEASURED = 1_200_000
"""States times the largest number block. Past this the error is bounded, not measured."""

Term = tuple[int, ...]
"""Two sites for their hopping, or no site for all the on-site energies."""

_T = TypeVar("_T")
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


def terms_of(couplings: Array) -> list[Term]:
    """The on-site energies, then each coupled pair, row by row."""
    return [(), *map(tuple, np.argwhere(np.triu(couplings, 1)).tolist())]


def factors(terms: Sequence[_T], sweeps: Sequence[float], time: float) -> list[tuple[_T, float]]:
    """One application of the formula: each term and its duration, in the order applied."""
    merged: list[tuple[_T, float]] = []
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
    reservoir: Reservoir, scheme: Scheme, order: int | None, steps: int | None, tolerance: float
) -> Formula:
    """The formula with the given steps, or else the one with fewest factors within tolerance.

    Steps are rounded up to a multiple of the virtual nodes.
    """
    nodes = reservoir.virtual_nodes
    measure, is_bound = _error_function(reservoir, scheme)
    error = cache(measure)
    if steps is not None:
        steps = -(-steps // nodes) * nodes
        return Formula(order or 2, steps, error(order or 2, steps), is_bound)
    best, budget = None, math.inf
    guess = math.ceil(np.linalg.norm(reservoir.couplings, 2) * reservoir.dt / nodes)
    for candidate in (order,) if order else (2,) if is_bound else scheme.sweeps:
        cost = max(1, sum(bool(term) for term, _ in scheme.factors(candidate, 1.0))) * nodes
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
            "and double precision: pass a larger tolerance, a higher order or a shorter dt"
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


def pair_hamiltonian(levels: int, coupling: complex) -> Array:
    """J a†b + h.c. on two sites, with a as the faster index."""
    lower = np.diag(np.sqrt(np.arange(1, levels)), 1)
    hop = coupling * np.kron(lower, lower.T)
    return hop + dagger(hop)


def _error_function(
    reservoir: Reservoir, scheme: Scheme
) -> tuple[Callable[[int, int], float], bool]:
    if reservoir.statistics == "fermion":
        return _fermion_error(reservoir, scheme), False
    space = space_of(reservoir)
    if space.size <= LARGEST_MEASURED and space.size * max(space.block_sizes) <= LARGEST_MEASURED:
        return _block_error(reservoir, scheme, space), False
    return _error_bound(reservoir, scheme, space.levels), True


def fermion_distance(first: Complexes, second: Complexes) -> float:
    """The many-body spectral distance between two one-particle unitaries."""
    phases = np.angle(np.linalg.eigvals(dagger(first) @ second))
    # The worst state fills every mode whose phase has the same sign.
    worst = max(phases[phases > 0].sum(), -phases[phases < 0].sum())
    return 2 * math.sin(min(worst, math.pi) / 2)


def _fermion_error(reservoir: Reservoir, scheme: Scheme) -> Callable[[int, int], float]:
    couplings = reservoir.couplings
    exact = propagator(couplings, reservoir.dt)

    def error(order: int, steps: int) -> float:
        product = np.eye(reservoir.sites, dtype=complex)
        for term, time in scheme.factors(order, reservoir.dt / steps):
            if term:
                hop = pair_hamiltonian(2, couplings.item(term))[1:3, 1:3]
                product[list(term)] = propagator(hop, time) @ product[list(term)]
            else:
                product *= np.exp(-1j * time * couplings.diagonal())[:, None]
        return fermion_distance(exact, np.linalg.matrix_power(product, steps))

    return error


class BlockProduct:
    """A product of local gates that conserve particle number, kept as its number blocks."""

    def __init__(self, space: FockSpace) -> None:
        self._space = space
        # Each row holds only its own block's columns, so all blocks share one narrow array.
        self._rows = np.zeros((space.size, max(space.block_sizes)), complex)
        for states in space.blocks:
            self._rows[states, np.arange(len(states))] = 1

    def apply(self, gate: Complexes, sites: Sequence[int]) -> None:
        """Multiply from the left by a gate whose fastest index is its first site."""
        axes = [self._space.sites - 1 - site for site in reversed(sites)]
        axes += [axis for axis in range(self._space.sites + 1) if axis not in axes]
        view = self._rows.reshape((self._space.levels,) * self._space.sites + (-1,)).transpose(axes)
        view[...] = (gate @ view.reshape(len(gate), -1)).reshape(view.shape)

    def scale(self, diagonal: Complexes) -> None:
        self._rows *= diagonal[:, None]

    def blocks(self, power: int) -> list[Complexes]:
        return [
            np.linalg.matrix_power(self._rows[states, : len(states)], power)
            for states in self._space.blocks
        ]


def _block_error(
    reservoir: Reservoir, scheme: Scheme, space: FockSpace
) -> Callable[[int, int], float]:
    couplings = reservoir.couplings
    exact = block_propagators(space, couplings[None], np.array([reservoir.dt]))
    energies = space.occupations @ couplings.diagonal()
    hops = {
        term: pair_hamiltonian(space.levels, couplings.item(term))
        for layer in scheme.layers
        for term in layer
        if term
    }

    def error(order: int, steps: int) -> float:
        product = BlockProduct(space)
        gate = cache(lambda term, time: propagator(hops[term], time))
        for term, time in scheme.factors(order, reservoir.dt / steps):
            if term:
                product.apply(gate(term, time), term)
            else:
                product.scale(np.exp(-1j * time * energies))
        pairs = zip(product.blocks(steps), exact, strict=True)
        return max(float(np.linalg.norm(block - wanted[0, 0], 2)) for block, wanted in pairs)

    return error


def _error_bound(reservoir: Reservoir, scheme: Scheme, levels: int) -> Callable[[int, int], float]:
    """The commutator bounds of Childs et al., Phys. Rev. X 11, 011020, by terms' overlaps."""
    weights = abs(reservoir.couplings) * np.linalg.norm(pair_hamiltonian(levels, 1), 2)
    np.fill_diagonal(weights, abs(reservoir.couplings.diagonal()) * (levels - 1) / 2)
    load, first, second = weights.sum(axis=1), 0.0, 0.0
    heaviest = load.max()
    on_site = [(site, site) for site in range(reservoir.sites)]
    for term in (
        t for layer in scheme.layers for own in layer for t in ([own] if own else on_site)
    ):
        weight, touched = weights[term], list(set(term))
        load[touched] -= weight
        later = load[touched].sum()
        first += weight * later
        # [later terms, this term] spans at most three sites, which bounds what meets it again.
        second += weight * later * (heaviest + weight / 6)

    def error(order: int, steps: int) -> float:
        time = reservoir.dt / steps
        if order == 1:
            return min(2.0, float(steps * first * time**2))
        # Suzuki's formulas are products of second-order ones.
        stages = sum(abs(2 * share * time) ** 3 for share in SUZUKI[order][::2])
        return min(2.0, float(steps * second * stages))

    return error
