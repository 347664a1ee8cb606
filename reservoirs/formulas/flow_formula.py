"""Product formulas for a motion with drives or jumps, and their errors."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from qrecall.reservoirs._support.arrays import Array, Complexes, Floats, dagger, locally, propagator
from qrecall.reservoirs.engines.staged.stages import machine_for
from qrecall.reservoirs.formulas import product_formula
from qrecall.reservoirs.formulas.block_product import block_product
from qrecall.reservoirs.formulas.formula_error import local_gates
from qrecall.reservoirs.formulas.jumps import Jump, jumps_of
from qrecall.reservoirs.formulas.product_formula import Formula, Sweeps
from qrecall.reservoirs.method import no_progress
from qrecall.reservoirs.model.cycle import Cycle
from qrecall.reservoirs.model.dynamics.flow import Flow
from qrecall.reservoirs.model.dynamics.hamiltonian import Term

MOST_MEASURED_STATES = 2**8
_MEASURED_WORK = 2**26
"""Applications times the states' cube. The error of more applications is scaled from these."""
_GAUSS = 0.5 - math.sqrt(3) / 6


class Driven(NamedTuple):
    """A term that is multiplied by one column of the inputs."""

    term: Term
    column: int
    reach: float

    @property
    def sites(self) -> tuple[int, ...]:
        return self.term.sites

    @property
    def string(self) -> range:
        return self.term.string

    def pieces(self, levels: int) -> list[tuple[tuple[int, ...], Array]]:
        """At their largest."""
        return [(sites, self.reach * matrix) for sites, matrix in self.term.pieces(levels)]


class Splitting(NamedTuple):
    """Jumps cannot run backwards, as the formulas past order 2 would need.

    So those formulas serve for the Hamiltonian alone, and the jumps act at the two Gauss points of
    each application. That leaves an error of second order only in the square of their rates
    (Laskar and Robutel, Celest. Mech. Dyn. Astron. 80, 39, 2001).
    """

    terms: Sequence[Any]
    commuting: Sequence[Jump]
    others: Sequence[Jump]
    sweeps: Sweeps

    @classmethod
    def of(cls, cycle: Cycle, flow: Flow, sweeps: Sweeps) -> Splitting:
        drives = enumerate(flow.drives)
        driven = [
            Driven(term, column, flow.reach) for column, each in drives for term in each.terms
        ]
        return cls([*flow.hamiltonian.terms, *driven], *jumps_of(cycle, flow), sweeps)

    @property
    def is_open(self) -> bool:
        return bool(self.commuting or self.others)

    @property
    def layers(self) -> list[tuple[Any, ...]]:
        return [(term,) for term in (*self.terms, *self.others, *self.commuting)]

    def factors(self, order: int, time: float) -> list[tuple[Any, float]]:
        if order <= 2 or not self.is_open:
            return self._swept(
                [*self.layers[: -len(self.commuting) or None], self.commuting], order, time
            )
        jumps = self._swept([*((each,) for each in self.others), self.commuting], 2, time / 2)
        ends, middle = (
            product_formula.factors(self.terms, self.sweeps[order], share * time)
            for share in (_GAUSS, 1 - 2 * _GAUSS)
        )
        return [*ends, *jumps, *middle, *jumps, *ends]

    def _swept(self, layers: list[Any], order: int, time: float) -> list[tuple[Any, float]]:
        return product_formula.Scheme([tuple(a) for a in layers if a], self.sweeps).factors(
            order, time
        )


def choose(
    cycle: Cycle,
    flow: Flow,
    scheme: Splitting,
    order: int | None,
    steps: int | None,
    tolerance: float,
) -> Formula:
    """As `product_formula.choose`. The error is the largest at a few inputs up to the reach."""
    if cycle.space.size > MOST_MEASURED_STATES:
        bound = product_formula.error_bound(cycle, flow.dt, scheme)

        def bounded(order: int, steps: int) -> float:
            return 2.0 if order > 2 and scheme.is_open else bound(order, steps)

        return product_formula.search(flow, scheme, order, steps, tolerance, bounded, True)
    measure = _channel_error if scheme.is_open else _unitary_error
    measures = [measure(cycle, flow, flow.reach * probe) for probe in _probes(len(flow.drives))]

    def error(order: int, steps: int) -> float:
        factors = scheme.factors(order, flow.dt / steps)
        return max(each(factors, steps) for each in measures)

    return product_formula.search(flow, scheme, order, steps, tolerance, error, False)


def _probes(columns: int) -> Floats:
    """Inputs at the ends of their range and within it.

    Equal columns often commute with H, and round values can make a formula exact by chance.
    """
    if not columns:
        return np.empty((1, 0))
    ones, signs = np.ones(columns), (-1.0) ** np.arange(columns)
    scattered = np.random.default_rng(0).uniform(
        [[0.85], [0.0], [-1.0]], [[1.0], [1.0], [0.0]], (3, columns)
    )
    return np.array([ones, -ones, 0 * ones, signs * scattered[0], *scattered[1:]])


_Factors = Sequence[tuple[Any, float]]


def _multiplied(cycle: Cycle, factors: _Factors, inputs: Floats) -> Complexes:
    gates_of = cache(local_gates(cycle.space))
    timed = (
        (t.term, time * inputs[t.column]) if isinstance(t, Driven) else (t, time)
        for t, time in factors
    )
    gates = [gate for factor in timed for gate in gates_of(*factor)]
    return block_product(cycle.space, np.arange(cycle.space.size), gates, 1)


def _unitary_error(cycle: Cycle, flow: Flow, inputs: Floats) -> Callable[[_Factors, int], float]:
    """The spectral distance, up to the global phase of a drive's constant."""
    exact = propagator(flow.energy(cycle.space, inputs).toarray(), flow.dt)

    def error(factors: _Factors, steps: int) -> float:
        found = np.linalg.matrix_power(_multiplied(cycle, factors, inputs), steps)
        phase = np.exp(1j * np.angle(np.vdot(exact, found)))
        return float(np.linalg.norm(found - phase * exact, 2))

    return error


def _channel_error(cycle: Cycle, flow: Flow, inputs: Floats) -> Callable[[_Factors, int], float]:
    """The trace norm of the difference that it makes to a random pure state."""
    space = cycle.space
    vector = np.random.default_rng(0).normal(size=(space.size, 2)) @ [1, 1j]
    start = np.outer(vector, vector.conj()) / np.vdot(vector, vector)

    @cache
    def exact(share: float) -> Complexes:
        shorter = replace(flow, dt=share * flow.dt, nodes=1)
        machine = machine_for(cycle.swapped(cycle.motion, shorter), [shorter])
        machine.matrix = start
        machine.advance(inputs[None], None, no_progress)
        return machine.matrix

    def jumping(jump: Jump, time: float) -> Callable[[Complexes], Complexes]:
        held, channel = space.occupations, jump.channel(time)
        signs = (-1.0) ** (held[:, jump.string].sum(axis=1) * held[:, jump.sites].sum(axis=1))
        mask = np.outer(signs, signs)
        return lambda rho: mask * locally(channel, jump.sites, space.levels, mask * rho)

    def error(factors: _Factors, steps: int) -> float:
        maps: list[Callable[[Complexes], Complexes]] = []
        for is_jump, group in groupby(factors, lambda factor: isinstance(factor[0], Jump)):
            if is_jump:
                maps += [jumping(*factor) for factor in group]
            else:
                unitary = _multiplied(cycle, list(group), inputs)
                maps.append(lambda rho, u=unitary: u @ rho @ dagger(u))  # type: ignore[misc]
        rho, run = start, min(steps, max(4, _MEASURED_WORK // max(space.size, 64) ** 3))
        for each in maps * run:
            rho = each(rho)
        return min(
            2.0, float(abs(np.linalg.eigvalsh(rho - exact(run / steps))).sum()) * steps / run
        )

    return error
