"""A cycle of uncut bosons on sites that qubits can hold, and its step as beam splitters."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from functools import cache, lru_cache, partial
from typing import Any

import numpy as np

from qrecall.circuits.lowering.code import Code, enough_levels
from qrecall.circuits.lowering.terms import level_phase
from qrecall.circuits.synthesis.bosons import distance
from qrecall.circuits.synthesis.bosons.loss import losing
from qrecall.circuits.synthesis.bosons.splitter import splitter_gates
from qrecall.circuits.synthesis.free import free_step
from qrecall.circuits.synthesis.step import Piece, Step, on_qubits, require_gates
from qrecall.reservoirs._support import checks
from qrecall.reservoirs._support.arrays import Array
from qrecall.reservoirs._support.parallel import heed_stop
from qrecall.reservoirs._support.quotas import TooLargeError
from qrecall.reservoirs.formulas import free
from qrecall.reservoirs.formulas.mesh import Blocks, turns
from qrecall.reservoirs.formulas.splitters import Splitters, uncut_of
from qrecall.reservoirs.inputs.replace import Replace
from qrecall.reservoirs.model.cycle import Cycle
from qrecall.reservoirs.model.dynamics.hopping import Hopping

MOST_SITES = 200
CHOICES = 4, 8, 16
"""Fewer levels on the same qubits would take as many gates or more."""
USUAL_SHARE = 0.25
"""By default, the error over how much the features vary."""


@lru_cache(maxsize=4)
def held(cycle: Cycle, levels: int | None, tolerance: float | None) -> Cycle:
    """With these levels, or else the fewest within the tolerance."""
    if reason := free.obstacle(cycle):
        raise ValueError(
            f"beam splitters serve bosons without a cutoff that have no {reason}: give the "
            f"reservoir itself levels (for example levels={enough_levels(cycle)}), and Compact none"
        )
    checks.bounded("the sites of a circuit of uncut bosons", cycle.sites, MOST_SITES)
    factors = free.factors_of(cycle)
    if levels is not None:
        return _cut(cycle, levels, factors)[0]
    tried = "none holds the inputs"
    for choice in (choice for choice in CHOICES if _holds_inputs(cycle, choice)):
        found, (error, spread) = _cut(cycle, choice, factors)
        if error <= (allowed := tolerance or max(USUAL_SHARE * spread, 1e-8)):
            return found
        tried = f"levels={choice} errs by {error:.2g}, and the tolerance is {allowed:.2g}"
    raise ValueError(
        f"no circuit of up to {CHOICES[-1]} levels is near enough to these uncut bosons, since "
        f"{tried}: pass Compact(levels=...), or a larger tolerance"
    )


def on_common_levels(cycles: Sequence[Cycle], synthesis: Any) -> list[Cycle]:
    """Members that share their circuits' shape take the most levels that any of them needs."""
    each = [on_qubits(cycle, synthesis) for cycle in cycles]
    most = max(Code.of(cycle).levels for cycle in each)
    return [own if own.levels == most else held(uncut_of(own), most, None) for own in each]


@dataclass(frozen=True)
class _Padded:
    """An input of the user's own, whose states have as many levels as it gives them."""

    uncut: Replace

    def state(self, u: float, levels: int, excitation: int) -> Array:
        (given,) = self.uncut.raw_states(np.array([u]))
        if len(given) > levels:
            raise ValueError(f"levels must hold the input's {len(given)}; got levels={levels}")
        return np.pad(given, (0, levels - len(given)))


def _opening(cycle: Cycle, levels: int) -> Replace:
    """Raises if the levels do not hold the inputs."""
    stage = cycle.replace
    if levels <= stage.excitation:
        raise ValueError(
            f"levels must be above the excitation, {stage.excitation}; got levels={levels}"
        )
    source = _Padded(stage) if hasattr(stage.source, "state") else stage.input
    opening = replace(stage, input=source, levels=levels, is_cut=True)
    opening.check_input("boson")
    return opening


def _holds_inputs(cycle: Cycle, levels: int) -> bool:
    try:
        _opening(cycle, levels)
    except ValueError:
        return False
    return True


def _cut(cycle: Cycle, levels: int, factors: free.Factors) -> tuple[Cycle, distance.Distance]:
    opening = _opening(cycle, levels)
    found = replace(cycle.swapped(cycle.replace, opening), levels=levels)
    is_run = distance.can_be_measured(cycle.sites, levels) and not factors.after
    gap = (
        distance.measured(cycle, found, factors)
        if is_run
        else distance.estimated(cycle, levels, factors)
    )
    is_estimate = not is_run or bool(cycle.channel) or bool(factors.survivals.min() < 1)
    details = {"levels": levels, "error": gap.error, "error_is_estimate": is_estimate}
    motion: Any = cycle.motion
    given: dict[str, Any] = {
        each.name: getattr(motion.hamiltonian, each.name) for each in fields(Hopping)
    }
    given["levels"] = levels
    splitters = Splitters(**given, factors=factors, details=details, uncut=cycle)
    changed = getattr(motion, "_replace", partial(replace, motion))
    return found.swapped(motion, changed(hamiltonian=splitters)), gap


def splitter_step(cycle: Cycle, splitters: Splitters) -> Step:
    code = Code.of(cycle)
    gates = cache(partial(splitter_gates, code.levels))
    every = *splitters.factors.before, *splitters.factors.after, *splitters.factors.frame
    count = sum(len(block) - 1 for _, block in every)
    require_gates(count and count * len(gates(1.0)), "use fewer sites or levels")

    def pieces(blocks: Blocks) -> Iterator[Piece]:
        for mode, phase, angle in turns(blocks, code.sites):
            heed_stop()
            yield Piece(level_phase(code, phase), (mode,))
            if angle:
                yield Piece(gates(angle), (mode, mode + 1))

    details = {"construction": "beam splitters", **splitters.details}
    return free_step(cycle, splitters.factors, pieces, details, partial(losing, code))


@contextmanager
def pointing_to_splitters(cycle: Cycle) -> Iterator[None]:
    """Where free bosons with a cutoff are too large for a circuit, say what is not."""
    try:
        yield
    except TooLargeError as error:
        is_cut = cycle.statistics == "boson" and cycle.levels and not free.obstacle(cycle)
        advice = "levels=None and Compact(levels=...), which cuts each beam splitter instead"
        if not is_cut or advice in str(error) or uncut_of(cycle) is not cycle:
            raise
        raise TooLargeError(f"{error}. Far fewer gates serve a reservoir with {advice}") from None
