"""How far a product formula's step is from the exact one: measured where it fits, else bounded."""

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

from qrecall.reservoirs._support.arrays import Array, Floats, dagger, propagator
from qrecall.reservoirs.formulas.block_product import LocalGate, block_product
from qrecall.reservoirs.model.cycle import Cycle
from qrecall.reservoirs.model.dynamics.hamiltonian import Evolve, Term
from qrecall.reservoirs.spaces.basis import Basis

MOST_MEASURED_STATES = 2**16
MOST_MEASURED_WORK = 2.2e9
"""The sum of the blocks' cubes. Twelve hopping qubits just fit."""

Factors = Sequence[tuple[Term, float]]
Error = Callable[[Factors, int, float], float]
"""From one application's factors, the number of applications, and the error past which any value
above it will do."""


def measured_error(cycle: Cycle, motion: Evolve) -> Error | None:
    if cycle.statistics == "fermion" and motion.one_body is not None:
        return _fermion_error(motion.one_body, motion.dt)
    space = cycle.blocked_space
    if space.size > MOST_MEASURED_STATES:
        return None
    work = sum(side**3 for side in space.block_sizes)
    return _block_error(motion, space) if work <= MOST_MEASURED_WORK else None


def fermion_distance(first: Array, second: Array) -> float:
    """The many-body spectral distance between two one-particle unitaries."""
    phases = np.angle(np.linalg.eigvals(dagger(first) @ second))
    # The worst state fills every mode whose phase has the same sign.
    worst = max(phases[phases > 0].sum(), -phases[phases < 0].sum())
    return 2 * math.sin(min(worst, math.pi) / 2)


def _fermion_error(couplings: Array, dt: float) -> Error:
    exact = propagator(couplings, dt)

    def error(factors: Sequence[tuple[Any, float]], steps: int, _: float) -> float:
        product = np.eye(len(couplings), dtype=complex)
        for term, time in factors:
            if not term.sites:
                product *= np.exp(-1j * time * couplings.diagonal())[:, None]
            elif hop := term.coupling:
                cos, sin = math.cos(abs(hop) * time), -1j * math.sin(abs(hop) * time) / abs(hop)
                rotation = np.array([[cos, sin * hop], [sin * hop.conjugate(), cos]])
                product[list(term.sites)] = rotation @ product[list(term.sites)]
        return fermion_distance(exact, np.linalg.matrix_power(product, steps))

    return error


def local_gates(space: Basis) -> Callable[[Term, float], list[LocalGate]]:
    """A function that gives exp(−i · term · time)."""
    held, pieces_of = space.occupations, cache(lambda term: term.pieces(space.levels))

    @cache
    def energies(term: Term) -> Floats:
        return np.sum([own.diagonal()[held[:, site]] for (site,), own in pieces_of(term)], axis=0)

    def gates_of(term: Term, time: float) -> list[LocalGate]:
        if not term.sites:
            return [LocalGate(np.exp(-1j * time * energies(term)))]
        gates = [LocalGate(propagator(matrix, time), sites) for sites, matrix in pieces_of(term)]
        if not term.string:
            return gates
        signs = LocalGate((-1.0) ** (held[:, term.sites[1]] * held[:, term.string].sum(axis=1)))
        return [signs, *gates, signs]

    return gates_of


def _block_error(motion: Evolve, space: Basis) -> Error:
    whole_step, gates_of = motion._replace(nodes=1), local_gates(space)
    exact = whole_step.propagators([whole_step], space, 1).blocks

    def error(factors: Factors, steps: int, hopeless: float) -> float:
        known = cache(gates_of)
        gates, worst = [gate for factor in factors for gate in known(*factor)], 0.0
        # Small blocks first: they rule out most candidates at a fraction of the cost.
        for states, wanted in sorted(
            zip(space.blocks, exact, strict=True), key=lambda b: len(b[0])
        ):
            gap = block_product(space, states, gates, steps) - wanted[0, 0]
            worst = max(worst, float(np.linalg.norm(gap, 2)))
            if worst > hopeless:
                break
        return worst

    return error


def commutator_bounds(cycle: Cycle, terms: Sequence[Term]) -> tuple[float, float]:
    """The factors of t² at order 1 and of t³ at order 2, for terms in the order of a sweep.

    They follow Childs et al., Phys. Rev. X 11, 011020, with terms apart taken to commute.
    """
    # A constant commutes with everything, so a piece counts by half its spread of energies.
    sized = [
        (
            list(sites),
            float(np.linalg.norm(matrix, 2) if term.sites else np.ptp(matrix.diagonal()) / 2),
        )
        for term in terms
        for sites, matrix in term.pieces(cycle.space.levels)
    ]
    load, first, second = np.zeros(cycle.sites), 0.0, 0.0
    for touched, weight in sized:
        load[touched] += weight
    # What can meet [later terms, this term] again is bounded by the sites that it spans.
    reach = load.max() * (2 * max(len(touched) for touched, _ in sized) - 1)
    for touched, weight in sized:
        load[touched] -= weight
        first += weight * load[touched].sum()
        second += weight * load[touched].sum() * (reach / 3 + weight / 6)
    return float(first), float(second)
