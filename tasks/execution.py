"""Runs independent units of work on local cores or a Dask cluster, and stores them as they end."""

import json
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import Any

from joblib.externals.loky import get_reusable_executor

from qrecall.reservoirs.extras import needing_extra
from qrecall.reservoirs.files import PathLike, read_json, write_json
from qrecall.reservoirs.resources import single_threaded_blas
from qrecall.tasks.description import describe
from qrecall.tasks.storage import Results, load_results, save_results

FORMAT_VERSION = 1


class Store:
    """A folder with a job's settings, and one netCDF file for each finished unit."""

    def __init__(self, folder: PathLike, settings: dict[str, Any]) -> None:
        self._folder, wanted = Path(folder), json.loads(json.dumps(describe(settings)))
        manifest = self._folder / "sweep.json"
        if not manifest.exists():
            self._folder.mkdir(parents=True, exist_ok=True)
            if any(not path.name.startswith(".") for path in self._folder.iterdir()):
                raise FileExistsError(f"{folder} holds other files: name a new folder as the store")
            write_json(manifest, FORMAT_VERSION, {"settings": wanted}, False, indent=1)
        stored = read_json(manifest, FORMAT_VERSION, lambda contents: contents["settings"])
        for name in sorted(wanted.keys() | stored.keys()):
            if (old := stored.get(name)) != wanted.get(name):
                raise ValueError(
                    f"{folder} was made with other settings: its {name} is {old!r:.200}; got "
                    f"{wanted.get(name)!r:.200}. Name a new folder as the store"
                )

    def path(self, unit: int) -> Path:
        return self._folder / f"unit-{unit:06}.nc"


def run_units(
    units: Sequence[Callable[[], Results]],
    store: Store | None,
    client: Any,
    workers: int,
    in_threads: bool,
) -> Iterator[tuple[int, Results]]:
    """Each unit's index and result, stored ones first and the others as they finish."""
    waiting = []
    for index in range(len(units)):
        if store and store.path(index).exists():
            yield index, load_results(store.path(index))
        else:
            waiting.append(index)
    if not waiting:
        return
    with ExitStack() as stack:
        stack.enter_context(single_threaded_blas())
        executor, width = _executor(stack, client, workers, in_threads)
        queue, running = iter(waiting), dict[Future[Results], int]()
        stack.callback(lambda: [future.cancel() for future in running])
        while True:
            # A few at a time, so that memory does not grow with the job.
            running |= {
                executor.submit(units[k]): k for k in islice(queue, 2 * width - len(running))
            }
            if not running:
                return
            done = wait(running, return_when=FIRST_COMPLETED).done
            for future in sorted(done, key=lambda future: future.exception() is not None):
                index, result = running.pop(future), future.result()
                if store:
                    save_results(result, store.path(index), overwrite=True)
                yield index, result


def _executor(
    stack: ExitStack, client: Any, workers: int, in_threads: bool
) -> tuple[Executor, int]:
    if client is None:
        if in_threads or workers == 1:
            return stack.enter_context(ThreadPoolExecutor(workers)), workers
        return get_reusable_executor(workers), workers
    with needing_extra("dask", "a Dask cluster"):
        from distributed import Client
    if isinstance(client, str):
        client = stack.enter_context(Client(client, set_as_default=False))
    if not isinstance(client, Client):
        raise TypeError(f"client must be a Dask Client or a scheduler's address; got {client!r}")
    # Wide enough for a cluster that is still starting.
    return client.get_executor(pure=False), max(16, sum(client.nthreads().values()))
