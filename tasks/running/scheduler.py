"""Runs independent units of work in threads, in processes or on a Dask cluster."""

from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

from qrecall.reservoirs._support.extras import needing_extra
from qrecall.reservoirs._support.parallel import as_finished
from qrecall.reservoirs._support.quotas import workers_that_fit
from qrecall.reservoirs._support.resources import single_threaded_blas

Keep = Callable[[int, Any], Any]
"""Takes a unit's index and result as soon as it ends, and returns the result."""


def as_it_is[R](_: int, result: R) -> R:
    return result


@dataclass(frozen=True)
class Scheduler:
    workers: int
    in_threads: bool = True
    client: Any = None
    """A Dask client or a scheduler's address, in place of the local cores."""

    @classmethod
    def fitting(cls, workers: int, memory: int, in_threads: bool, client: Any = None) -> Scheduler:
        """With no more workers than have room for this many bytes each."""
        return cls(workers_that_fit(workers, memory, not in_threads), in_threads, client)

    def run[R](
        self, units: Sequence[Callable[[], R]], keep: Keep = as_it_is
    ) -> Generator[tuple[int, R]]:
        """Each unit's index and result, as it ends."""
        if units and self.client is not None:
            yield from _on_cluster(units, keep, self.client)
        elif units:
            # A worker keeps its own result, so that an interrupt loses no unit that has ended.
            calls = (partial(kept, unit, index, keep) for index, unit in enumerate(units))
            with single_threaded_blas():
                yield from as_finished(calls, min(self.workers, len(units)), not self.in_threads)


def kept[R](unit: Callable[[], R], index: int, keep: Keep = as_it_is) -> R:
    with single_threaded_blas():
        return keep(index, unit())


def _on_cluster[R](
    units: Sequence[Callable[[], R]], keep: Keep, client: Any
) -> Iterator[tuple[int, R]]:
    """Its workers may not see this machine's disk, so results are kept here."""
    with needing_extra("dask", "a Dask cluster"):
        from distributed import Client
    queue, running = iter(range(len(units))), dict[Future[R], int]()

    def keep_what_has_ended() -> None:
        for future, index in running.items():
            if not future.cancel() and future.done() and future.exception() is None:
                keep(index, future.result())

    with ExitStack() as stack:
        if isinstance(client, str):
            client = stack.enter_context(Client(client, set_as_default=False))
        if not isinstance(client, Client):
            raise TypeError(
                f"client must be a Dask Client or a scheduler's address; got {client!r}"
            )
        stack.callback(keep_what_has_ended)
        executor = client.get_executor(pure=False)
        # A few at a time, so that memory does not grow with the job, but enough for a cluster that
        # is still starting.
        width = 2 * max(16, sum(client.nthreads().values()))
        while True:
            for index in islice(queue, width - len(running)):
                running[executor.submit(kept, units[index], index)] = index
            if not running:
                return
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                index = running.pop(future)
                yield index, keep(index, future.result())
