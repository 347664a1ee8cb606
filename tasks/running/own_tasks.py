"""A user's own task in threads, which share the global random generators that it may use."""

import random
import threading
from collections.abc import Callable, Generator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np

from qrecall.tasks.running.scheduler import Keep, Scheduler, as_it_is

_R = TypeVar("_R")


class _SharedError(Exception):
    pass


@dataclass(frozen=True)
class Cautious(Scheduler):
    """Once a global generator has moved, units run one at a time, so that a task's seed holds."""

    def run(
        self, units: Sequence[Callable[[], _R]], keep: Keep = as_it_is
    ) -> Generator[tuple[int, _R], None, None]:
        if self.client is not None or min(self.workers, len(units)) <= 1:
            yield from super().run(units, keep)
            return
        before, left, running = (
            _generators(),
            dict.fromkeys(range(len(units))),
            threading.Semaphore(self.workers),
        )

        def guarded(unit: Callable[[], _R]) -> _R:
            with running:
                result = unit()
            if _generators() != before:
                raise _SharedError
            return result

        with suppress(_SharedError):
            for index, result in super().run([partial(guarded, unit) for unit in units], keep):
                del left[index]
                yield index, result
        # The others must have ended before any runs alone.
        for _ in range(self.workers):
            running.acquire()
        later = list(left)
        alone = Scheduler(1).run(
            [units[index] for index in later], lambda k, found: keep(later[k], found)
        )
        yield from ((later[place], result) for place, result in alone)


def _generators() -> Any:
    _, key, *position = np.random.get_state()  # noqa: NPY002
    return np.asarray(key).tobytes(), position, random.getstate()
