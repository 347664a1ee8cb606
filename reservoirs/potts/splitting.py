"""The product formula that a network's circuit follows, and its error from a native twin.

Its terms are the drive and, for each site and level, all jumps into that level. Within such a term
no jump can follow another, so one ancilla rotation gives it to second order.
"""

import math
from collections.abc import Iterator
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from qrecall.reservoirs._support import checks
from qrecall.reservoirs._support.arrays import Complexes, Floats, dagger, propagator
from qrecall.reservoirs.exact import Exact
from qrecall.reservoirs.formulas.product_formula import SUZUKI, Formula, factors, fewest_steps
from qrecall.reservoirs.method import no_progress
from qrecall.reservoirs.potts.basis import marginals, product
from qrecall.reservoirs.potts.evolution import Request, overlaps_of
from qrecall.reservoirs.potts.network import PottsNetwork, configurations
from qrecall.reservoirs.potts.rates import DOWN, UP, rate_table

Term = tuple[int, ...]
MOST_STEPS = 10**5
"""Over a whole run."""
_HOPELESS = 10
_REFERENCE_ERROR = 1e-11


class Stretch(NamedTuple):
    """The way from one time to the next: these factors, `repetitions` times over."""

    factors: tuple[tuple[Term, float], ...]
    repetitions: int


class Splitting:
    """A term is (site, level) for the jumps into that level, or () for the drive."""

    def __init__(self, network: PottsNetwork) -> None:
        self.network, q = network, network.levels
        rates, self.energy = rate_table(network)
        held = configurations(network.sites, q)
        self._rates = {
            (site, level): rates[site, UP] * ((held[:, site] + 1) % q == level)
            + rates[site, DOWN] * ((held[:, site] - 1) % q == level)
            for site, level in np.ndindex(network.sites, q)
        }
        self._terms: list[Term] = [()] * bool(network.drive) + list(self._rates)

    def stretches(self, times: Floats, order: int, steps: int) -> Iterator[Stretch]:
        """With at least `steps` steps in unit time."""
        # Rounded, so that evenly spaced times give equal stretches, which share their gates.
        for gap in np.diff(times, prepend=0).round(13).tolist():
            count = math.ceil(gap * steps - 1e-9)
            yield Stretch(
                tuple(factors(self._terms, SUZUKI[order], gap / count) if count else ()), count
            )

    def jump_angles(self, site: int, level: int, time: float) -> Floats:
        """For each configuration, the angle whose sine is the amplitude of the jump."""
        exposure = self._rates[site, level] * time
        return np.arctan2(np.sqrt(-np.expm1(-exposure)), np.exp(-exposure / 2))

    def drive(self, time: float) -> Complexes:
        """The drive's unitary on one site."""
        return propagator(self.network.site_hamiltonian, time)

    def probabilities(self, start: Complexes, times: Floats, order: int, steps: int) -> Floats:
        """What the circuit gives, as [time, configuration], from one density matrix a site."""
        rho, found = product(start), []
        sites, q = self.network.sites, self.network.levels
        whole_drive = cache(lambda time: product(np.array([self.drive(time)] * sites)))
        angles = cache(self.jump_angles)
        for stretch in self.stretches(times, order, steps):
            for term, time in stretch.factors * stretch.repetitions:
                if not term:
                    rho = whole_drive(time) @ rho @ dagger(whole_drive(time))
                    continue
                angle = angles(*term, time)
                shape = (q ** (sites - 1 - term[0]), q, q ** term[0]) * 2
                moved = np.einsum(
                    "iaj,iajkal,kal->ijkl",
                    np.sin(angle).reshape(shape[:3]),
                    rho.reshape(shape),
                    np.sin(angle).reshape(shape[:3]),
                )
                rho = rho * np.outer(np.cos(angle), np.cos(angle))
                rho.reshape(shape)[:, term[1], :, :, term[1]] += moved
            found.append(rho.diagonal().real)
        return np.array(found)

    def choose(
        self, request: Request, order: int | None, steps: int | None, tolerance: float
    ) -> Formula:
        """The given steps, or the fewest factors that keep the overlaps within the tolerance."""
        network, times = self.network, request.times
        most = int(MOST_STEPS / max(times[-1], 1))
        checks.bounded("the number of times, for a circuit,", len(times), MOST_STEPS)
        if (steps or 1) > most:
            raise ValueError(
                f"a run takes at most {MOST_STEPS:,} Trotter steps; got {steps or 1} in unit time "
                f"up to time {times[-1]:g}: pass fewer steps or an earlier time"
            )
        if steps is None:
            checks.real("tolerance", tolerance, 10 * _REFERENCE_ERROR)
        exact = (
            Exact(_REFERENCE_ERROR)
            .evolve_network(request._replace(progress=no_progress, shots=None))
            .overlaps
        )

        @cache
        def error(order: int, steps: int) -> float:
            found = self.probabilities(request.start, times, order, steps)
            overlaps = overlaps_of(network, marginals(found, network.sites, network.levels))
            return float(abs(overlaps - exact).max())

        def cost(order: int, steps: int) -> int:
            return sum(len(s.factors) * s.repetitions for s in self.stretches(times, order, steps))

        if steps is not None:
            return Formula(order or 2, steps, error(order or 2, steps), False)
        found: list[tuple[int, int]] = []
        for candidate in (order,) if order else (2, 1):
            if found:
                # Order 1 costs half as much a step, so it can only win with under twice the steps.
                most = min(most, 2 * max(found[0][1], math.ceil(len(times) / max(times[-1], 1))))
            # The error falls as a power of the steps, so a short trial rules out a long search.
            trial = min(most, math.ceil(network.rate + 2 * abs(network.drive)))
            if trial * (error(candidate, trial) / tolerance) ** (1 / candidate) > _HOPELESS * most:
                continue
            count = fewest_steps(partial(error, candidate), tolerance, candidate, trial, most)
            found += [(candidate, count)] if count else []
        if not found:
            raise ValueError(
                f"tolerance={tolerance:g} is out of reach within {MOST_STEPS:,} Trotter steps: "
                "pass a larger tolerance or an earlier time"
            )
        best = min(found, key=lambda choice: cost(*choice))
        return Formula(*best, error(*best), False)
