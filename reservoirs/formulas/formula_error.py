"""How far a product formula's step is from the exact one: measured where it fits, else bounded."""

import math
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from qrecall.reservoirs._support.arrays import Complexes, dagger, propagator
from qrecall.reservoirs.formulas.block_product import LocalGate, block_product
from qrecall.reservoirs.model.hamiltonian import (
    Term,
    block_propagators,
    block_space,
    local_term,
    site_energies,
)
from qrecall.reservoirs.model.reservoir import Reservoir
from qrecall.reservoirs.spaces.fock import FockSpace

MOST_MEASURED_STATES = 2**16
MOST_MEASURED_WORK = 2.2e9
"""The sum of the blocks' cubes. Twelve hopping qubits just fit."""

Factors = Sequence[tuple[Term, float]]
Error = Callable[[Factors, int, float], float]
"""From one application's factors, the number of applications, and the error past which any value
above it will do."""


def measured_error(reservoir: Reservoir) -> Error | None:
    if reservoir.is_free_fermion:
        return _fermion_error(reservoir)
    space = block_space(reservoir)
    if space.size > MOST_MEASURED_STATES:
        return None
    work = sum(side**3 for side in space.block_sizes)
    return _block_error(reservoir, space) if work <= MOST_MEASURED_WORK else None


def fermion_distance(first: Complexes, second: Complexes) -> float:
    """The many-body spectral distance between two one-particle unitaries."""
    phases = np.angle(np.linalg.eigvals(dagger(first) @ second))
    # The worst state fills every mode whose phase has the same sign.
    worst = max(phases[phases > 0].sum(), -phases[phases < 0].sum())
    return 2 * math.sin(min(worst, math.pi) / 2)


def _fermion_error(reservoir: Reservoir) -> Error:
    couplings = reservoir.couplings
    exact = propagator(couplings, reservoir.dt)

    def error(factors: Factors, steps: int, _: float) -> float:
        product = np.eye(reservoir.sites, dtype=complex)
        for term, time in factors:
            if not term:
                product *= np.exp(-1j * time * couplings.diagonal())[:, None]
            elif hop := couplings.item(term):
                cos, sin = math.cos(abs(hop) * time), -1j * math.sin(abs(hop) * time) / abs(hop)
                rotation = np.array([[cos, sin * hop], [sin * hop.conjugate(), cos]])
                product[list(term)] = rotation @ product[list(term)]
        return fermion_distance(exact, np.linalg.matrix_power(product, steps))

    return error


def _block_error(reservoir: Reservoir, space: FockSpace) -> Error:
    exact, held = block_propagators([reservoir], np.array([reservoir.dt])), space.occupations
    energies = site_energies(reservoir, held).sum(axis=1)
    local = cache(lambda term: local_term(reservoir, term))

    def gates_of(term: Term, time: float) -> list[LocalGate]:
        if not term:
            return [LocalGate(np.exp(-1j * time * energies))]
        sites, hamiltonian = local(term)
        gate = LocalGate(propagator(hamiltonian, time), sites)
        if reservoir.statistics != "fermion" or term[1] == term[0] + 1:
            return [gate]
        string = LocalGate(
            (-1.0) ** (held[:, term[1]] * held[:, term[0] + 1 : term[1]].sum(axis=1))
        )
        return [string, gate, string]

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


def commutator_bounds(reservoir: Reservoir, terms: Sequence[Term]) -> tuple[float, float]:
    """The factors of t² at order 1 and of t³ at order 2, for terms in the order of a sweep.

    They follow Childs et al., Phys. Rev. X 11, 011020, with terms apart taken to commute.
    """
    spread = (
        np.ptp(site_energies(reservoir, np.arange(reservoir.site_levels or 0)[:, None]), axis=0) / 2
    )
    sized: list[tuple[list[int], float]] = []
    for term in terms:
        if term:
            sites, matrix = local_term(reservoir, term)
            sized.append((list(sites), float(np.linalg.norm(matrix, 2))))
        else:
            sized += [([site], weight) for site, weight in enumerate(spread)]
    load, first, second = np.zeros(reservoir.sites), 0.0, 0.0
    for touched, weight in sized:
        load[touched] += weight
    # What can meet [later terms, this term] again is bounded by the sites that it spans.
    reach = load.max() * (2 * max(len(touched) for touched, _ in sized) - 1)
    for touched, weight in sized:
        load[touched] -= weight
        first += weight * load[touched].sum()
        second += weight * load[touched].sum() * (reach / 3 + weight / 6)
    return float(first), float(second)
