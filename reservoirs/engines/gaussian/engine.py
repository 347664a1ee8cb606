"""What the engine for closed moments takes, and at what cost."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from qrecall.reservoirs._support.quotas import TooLargeError, require_memory
from qrecall.reservoirs.engines.choice import Cost, NotClosedError, built_in
from qrecall.reservoirs.engines.gaussian.closure import Closure, closure_of, is_unproven, needs_wick
from qrecall.reservoirs.engines.gaussian.eigenbasis import EigenbasisStepper
from qrecall.reservoirs.engines.gaussian.flows import MOST_TABULATED, PYTHON_WORK
from qrecall.reservoirs.engines.gaussian.replay import with_replay
from qrecall.reservoirs.engines.gaussian.stepper import SiteStepper, TwoPointStepper
from qrecall.reservoirs.engines.gaussian.wick import program_size
from qrecall.reservoirs.method import Stepper
from qrecall.reservoirs.model.cycle import Cycle
from qrecall.reservoirs.spaces import quadratures
from qrecall.reservoirs.spaces.state import Start
from qrecall.reservoirs.spaces.two_point import TwoPointState, as_two_point

MOST_DERIVED = 10**7
"""Terms of Wick's theorem, for observables that differ in more than their sites."""
_TERM_WORK = 30
_ROUNDING = 1e-15


class Gaussian:
    """The engine for free fermions and uncut bosons, wherever their two-point equations close."""

    def __repr__(self) -> str:
        return "Gaussian()"

    def cost(self, cycle: Cycle) -> Cost:
        closure = closure_of(cycle)
        derived, summed = program_size(cycle.observables, cycle.statistics)
        if derived > MOST_DERIVED:
            raise TooLargeError(
                f"Wick's theorem takes at most {MOST_DERIVED:,} terms; these observables have "
                f"about {derived:.0e}: read products of fewer operators"
            )
        work, memory = _motion_cost(cycle, closure)
        memory += int(200 * summed)
        what = f"the moments of {cycle.sites} {cycle.statistics}s"
        require_memory(memory, what, "use fewer sites, drives or observables")
        return Cost(work + cycle.nodes * _TERM_WORK * summed, memory)

    def checked_start(self, cycle: Cycle, start: Start) -> TwoPointState:
        state = as_two_point(cycle.space, start, tests_gaussian=needs_wick(cycle))
        if needs_wick(cycle) and not state.is_gaussian:
            advice = "the vacuum, or pass levels" if cycle.levels is None else "occupations"
            raise NotClosedError(
                "observables that are not quadratic need a Gaussian state, and initial is not "
                f"known to be one: start from {advice}"
            )
        return state

    def start(self, cycles: Sequence[Cycle], start: Start, threads: int) -> Stepper:
        # Cycles of one kind may still differ in their interactions or their drives.
        cycle, closures = cycles[0], list(map(closure_of, cycles))
        state = self.checked_start(cycle, start)
        is_gaussian = state.is_gaussian and not closures[0].not_gaussian
        unpaired = (
            abs(quadratures.anomalous_of(cycle.statistics, state.covariance)).max() < _ROUNDING
        )
        as_normal = (
            cycle.statistics == "fermion" and unpaired and all(c.keeps_phase for c in closures)
        )
        stepper: TwoPointStepper
        if as_normal and _turns_modes(cycle):
            stepper = EigenbasisStepper(cycles, is_gaussian)
        else:
            stepper = SiteStepper(cycles, is_gaussian, bool(as_normal))
        stepper.place(state.mean, state.covariance)
        if is_gaussian and not is_unproven(cycle.replace, cycle.statistics):
            return stepper
        others = [engine for engine in built_in() if not isinstance(engine, Gaussian)]
        return with_replay(stepper, cycles, start, others)


def _turns_modes(cycle: Cycle) -> bool:
    """Whether each eigenmode of fermions that do not pair only turns, and all fade alike."""
    if not cycle.replace.sites or cycle.channel.measured or cycle.channel.dephasing:
        return False
    own = getattr(cycle.motion, "dissipation", None)
    return own is None or not (own.jumps or any(own.dephasing) or len(set(own.loss)) > 1)


def _motion_cost(cycle: Cycle, closure: Closure) -> tuple[float, int]:
    """A step's work with its readings, and the bytes."""
    as_normal = cycle.statistics == "fermion" and closure.keeps_phase
    side = cycle.sites if as_normal else 2 * cycle.sites + 1
    if as_normal and _turns_modes(cycle):
        return cycle.nodes * (2 * side**3 + 60 * side**2 + 2000), 300 * side**2
    motion: Any = cycle.motion
    product = (4 if as_normal else 1) * side**3 + PYTHON_WORK
    work = cycle.nodes * (2 * product + 5 * PYTHON_WORK)
    memory = (4 * cycle.sites + 2) ** 2 * (80 + 12 * len(getattr(motion, "drives", ())))
    if closure.has_quadratic_drive:
        work += 40 * (product - PYTHON_WORK)
    if closure.dephases:
        memory += sum(40 * (4 * len(jump.terms)) ** 2 for jump, _ in motion.dissipation.jumps)
        if not motion.drives and side**2 <= MOST_TABULATED:
            return work + cycle.nodes * 8 * side**4, memory + 80 * side**4
        # The series takes about two terms for each radian that an amplitude turns.
        phase = motion.dt * float(np.abs(motion.hamiltonian.signature).sum(axis=1).max())
        work += (2 * phase + 30 * cycle.nodes) * (product + 100 * side**2 + 9 * PYTHON_WORK)
    return work, memory
