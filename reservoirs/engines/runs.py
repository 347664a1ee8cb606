"""A stepper for reservoirs that each run on their own."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from qrecall.reservoirs._support.arrays import Floats
from qrecall.reservoirs.engines import forgetting
from qrecall.reservoirs.method import Progress
from qrecall.reservoirs.spaces.state import Start, State


class Run(Protocol):
    saved: Any
    """All that says where it is. Steps leave an earlier value as it was."""

    def advance(self, inputs: Floats, features: Floats | None, progress: Progress) -> None:
        """Feed inputs [step, column], and fill features [step, :] if given."""

    def go_to(self, start: Start) -> None: ...

    def state(self) -> State: ...

    def details(self) -> Mapping[str, Any]: ...


@dataclass
class Runs:
    runs: Sequence[Run]
    sites: int

    def at(self, start: Start) -> Runs:
        for run in self.runs:
            run.go_to(start)
        return self

    def advance(self, inputs: Floats, features: Floats | None, progress: Progress) -> None:
        for index, run in enumerate(self.runs):
            run.advance(inputs[index], None if features is None else features[index], progress)

    def checkpoint(self) -> Callable[[], None]:
        saved = [run.saved for run in self.runs]

        def restore() -> None:
            for run, own in zip(self.runs, saved, strict=True):
                run.saved = own

        return restore

    def forgetting(self, inputs: Floats, enough: float) -> Floats:
        restore = self.checkpoint()
        try:
            return forgetting.by_two_runs(self._branch, self.sites, inputs, enough)
        finally:
            restore()

    def _branch(self, start: Start) -> Any:
        return _Branch(self.at(start), self.checkpoint())

    def state(self, index: int) -> State:
        return self.runs[index].state()

    def details(self, index: int) -> Mapping[str, Any]:
        return self.runs[index].details()


@dataclass
class _Branch:
    """Another history of the same runs, so that they are not set up again."""

    runs: Runs
    restore: Callable[[], None]

    def advance(self, inputs: Floats, features: Floats | None, progress: Progress) -> None:
        self.restore()
        self.runs.advance(inputs, features, progress)
        self.restore = self.runs.checkpoint()

    def state(self, index: int) -> State:
        self.restore()
        return self.runs.state(index)
