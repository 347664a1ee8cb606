"""What an engine must offer, and the choice between engines."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple, Protocol, runtime_checkable

from qrecall.reservoirs._support.quotas import TooLargeError, require_memory
from qrecall.reservoirs.method import Stepper
from qrecall.reservoirs.model.cycle import Cycle
from qrecall.reservoirs.spaces.state import Start
lazy from qrecall.reservoirs.engines.banded.engine import Banded
lazy from qrecall.reservoirs.engines.dense import Dense
lazy from qrecall.reservoirs.engines.gaussian.engine import Gaussian
lazy from qrecall.reservoirs.engines.staged.engine import Staged
lazy from qrecall.reservoirs.engines.vectors.engine import Vectors


class Cost(NamedTuple):
    work: float
    """For one step, in multiply-adds or the time of as many."""
    memory: int


@runtime_checkable
class Engine(Protocol):
    def cost(self, cycle: Cycle) -> tuple[float, int]:
        """A `Cost`. Raises ValueError, with the reason, for a cycle that it does not take."""

    def start(self, cycles: Sequence[Cycle], start: Start, threads: int) -> Stepper: ...


@cache
def built_in() -> tuple[Engine, ...]:
    return Banded(), Vectors(), Staged(), Dense(), Gaussian()


def moments_series_work(cycle: Cycle) -> float:
    """What jumps add to a step on the matrix of uncut bosons' moments, and otherwise 0.

    Their series takes a product for each radian, and the drift of so few states is dense.
    """
    motion: Any = cycle.motion
    if cycle.levels is not None or not getattr(motion, "dissipation", None):
        return 0.0
    return motion.largest_phase / cycle.sites * cycle.space.size**3


class NotClosedError(ValueError):
    """Why the moments do not close, for a model of a kind whose moments can."""


def offers(engines: Sequence[Engine], cycle: Cycle) -> list[tuple[Engine, Cost]]:
    """Those that take the cycle, the cheapest first. Raises if all refuse."""
    found, refusals = [], []
    for engine in engines:
        try:
            found.append((engine, Cost(*engine.cost(cycle))))
        except ValueError as refusal:
            refusals.append(refusal)
    if not found:
        raise _closest(refusals)
    return sorted(found, key=lambda offer: offer[1].work)


def cheapest(
    engines: Sequence[Engine], cycle: Cycle, start: Start | None = None
) -> tuple[Engine, Cost]:
    """An engine with a `checked_start` method can refuse a start without starting."""
    found = offers(engines, cycle)
    for engine, cost in found:
        with suppress(ValueError):
            if start is not None and hasattr(engine, "checked_start"):
                engine.checked_start(cycle, start)
            return engine, cost
    return found[0]


def started(
    engines: Sequence[Engine], cycles: Sequence[Cycle], start: Start, threads: int
) -> Stepper:
    """On the cheapest engine that also takes this start, and every cycle of the batch."""
    refusals: list[ValueError] = []
    for engine, cost in offers(engines, cycles[0]):
        try:
            if refusals:
                # The batch was sized for the first engine.
                what = f"{engine!r} on {len(cycles):,} reservoir(s)"
                require_memory(len(cycles) * cost.memory, what, "use fewer sites or reservoirs")
            return engine.start(cycles, start, threads)
        except ValueError as refusal:
            refusals.append(refusal)
    raise _closest(refusals)


def _closest(refusals: Sequence[ValueError]) -> ValueError:
    """The first about size, since that engine came closest, with why no moments stand in."""
    too_large, not_closed = (
        next((each for each in refusals if isinstance(each, kind)), None)
        for kind in (TooLargeError, NotClosedError)
    )
    if too_large and not_closed:
        return TooLargeError(f"{too_large}. Moments cannot stand in: {not_closed}")
    return too_large or not_closed or refusals[0]
