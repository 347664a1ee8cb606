"""Runs independent units of work on local cores or a Dask cluster, and stores them as they end."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack
from functools import partial
from itertools import islice
from typing import Any

from qrecall.reservoirs._support.extras import needing_extra
from qrecall.reservoirs._support.parallel import as_finished
from qrecall.reservoirs._support.resources import single_threaded_blas
from qrecall.tasks.running.stores.store import Store, watched
from qrecall.tasks.storage.results import Results

Unit = Callable[[], Results]


def run_units(
    units: Sequence[Unit], store: Store | None, client: Any, workers: int, in_threads: bool
) -> Iterator[tuple[int, Results]]:
    """Each unit's index and result, stored ones first and the others as they finish."""
    with ExitStack() as stack:
        stack.enter_context(single_threaded_blas())
        run = partial(_locally, workers=workers, processes=not in_threads)
        if client is not None:
            run = partial(_on_cluster, client=_connected(stack, client))
        if store is None:
            yield from run(dict(enumerate(units)), None)
            return
        finished, doubted = store.finished()
        for index, fresh in run({index: units[index] for index in doubted}, None):
            store.confirm(index, finished[index], fresh)
        store.adopt()
        yield from finished.items()
        waiting = (index for index in range(len(units)) if index not in finished)
        yield from run({k: partial(watched, units[k], store.watches_files) for k in waiting}, store)


def _locally(
    units: Mapping[int, Unit], store: Store | None, workers: int, processes: bool
) -> Iterator[tuple[int, Results]]:
    indices = list(units)
    # A worker stores its own result, so that an interrupt loses no unit that has ended.
    calls = (partial(_kept, units[index], index, store) for index in indices)
    for place, result in as_finished(calls, min(workers, len(units)), processes) if units else ():
        yield indices[place], result


def _kept(unit: Unit, index: int, store: Store | None) -> Results:
    result = unit()
    if store:
        store.keep(index, result)
    return result


def _connected(stack: ExitStack, client: Any) -> Any:
    with needing_extra("dask", "a Dask cluster"):
        from distributed import Client
    if isinstance(client, str):
        return stack.enter_context(Client(client, set_as_default=False))
    if not isinstance(client, Client):
        raise TypeError(f"client must be a Dask Client or a scheduler's address; got {client!r}")
    return client


def _on_cluster(
    units: Mapping[int, Unit], store: Store | None, client: Any
) -> Iterator[tuple[int, Results]]:
    """Its workers may not see the store's disk, so results are stored here."""
    executor = client.get_executor(pure=False)
    # A few at a time, so that memory does not grow with the job, but enough for a cluster that is
    # still starting.
    width = 2 * max(16, sum(client.nthreads().values()))
    queue, running = iter(units), dict[Future[Results], int]()
    try:
        while True:
            running |= {executor.submit(units[k]): k for k in islice(queue, width - len(running))}
            if not running:
                return
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                index = running.pop(future)
                yield index, _kept(future.result, index, store)
    finally:
        for future, index in running.items():
            if not future.cancel() and future.done() and future.exception() is None:
                _kept(future.result, index, store)
