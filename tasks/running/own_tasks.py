"""A user's own task in threads, which share the global random generators that it may use."""

import random
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from qrecall.tasks.running.scheduler import Keep, Scheduler, as_it_is, kept


class _SharedError(Exception):
    pass


@dataclass(frozen=True)
class Cautious(Scheduler):
    """Once a global generator has moved, units run one at a time, so that a task's seed holds."""

    def run[R](
        self, units: Sequence[Callable[[], R]], keep: Keep = as_it_is
    ) -> Generator[tuple[int, R]]:
        if self.client is not None:
            yield from super().run(units, keep)
            return
        left = dict.fromkeys(range(len(units)))
        if min(self.workers, len(units)) > 1:
            for index, result in self._together(units, keep):
                del left[index]
                yield index, result
        # In the caller's thread, to which a database connection or a signal handler is tied.
        yield from ((index, kept(units[index], index, keep)) for index in left)

    def _together[R](self, units: Sequence[Callable[[], R]], keep: Keep) -> Iterator[tuple[int, R]]:
        before, running = _generators(), threading.Semaphore(self.workers)

        def guarded(unit: Callable[[], R]) -> R:
            with running:
                result = unit()
            if _generators() != before:
                raise _SharedError
            return result

        with suppress(_SharedError):
            yield from super().run([partial(guarded, unit) for unit in units], keep)
        # The others must have ended before any runs alone.
        for _ in range(self.workers):
            running.acquire()


def _generators() -> Any:
    _, key, *position = np.random.get_state()  # noqa: NPY002
    return np.asarray(key).tobytes(), position, random.getstate()
