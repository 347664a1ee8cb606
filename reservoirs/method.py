"""What a method must offer, so that every task can take any method."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, runtime_checkable

from qrecall.reservoirs._support.arrays import Floats
from qrecall.reservoirs.model.reservoir import Reservoir
from qrecall.reservoirs.spaces.state import State

Progress = Callable[[float], object]
"""Called with the number of units of work finished since the last call."""


def no_progress(_: float) -> None:
    pass


class Footprint(NamedTuple):
    """What running one reservoir takes."""

    memory: int
    """Bytes, features aside."""
    batches: bool
    """Whether reservoirs gain from starting together, and run outside Python's global lock."""


class Stepper(Protocol):
    """Reservoirs in motion: set up once, then fed any number of times."""

    def advance(self, inputs: Floats, features: Floats | None, progress: Progress) -> None:
        """Feed `inputs[reservoir, step, site]`; fill `features[reservoir, step, :]` if given."""

    def checkpoint(self) -> Callable[[], None]:
        """A function that takes every reservoir back to where it is now."""

    def state(self, index: int) -> State: ...

    def details(self, index: int) -> Mapping[str, Any]:
        """What the method chose, with "error" for one step's distance from the exact one."""


@runtime_checkable
class Method(Protocol):
    def footprint(self, reservoir: Reservoir) -> Footprint:
        """Raises at once if the method cannot run this reservoir on this machine."""

    def start(self, reservoirs: Sequence[Reservoir], initial: State, threads: int) -> Stepper:
        """Set up reservoirs that differ in their couplings alone."""
