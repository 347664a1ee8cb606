"""Independent calls on several cores, which all stop when the caller does."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from contextvars import ContextVar, copy_context
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any

lazy from joblib import Parallel, delayed

_POLL_SECONDS = 0.05
"""A thread sees no interrupt while it waits, so it waits in short stretches."""
_GRACE_SECONDS = 0.2

_stop: ContextVar[threading.Event | None] = ContextVar("stop", default=None)


class _Stopped(BaseException):
    """As Ctrl-C is, so that no `except Exception` holds it up."""


def heed_stop() -> None:
    """Ends a worker whose caller has stopped. Long loops call it where that is safe."""
    if (stop := _stop.get()) is not None and stop.is_set():
        raise _Stopped


def in_threads[T, R](
    function: Callable[[T], R],
    items: Iterable[T],
    workers: int,
    halt: Callable[[], object] = bool,
) -> Iterator[R]:
    """`map`, on this many threads. `halt` is called at the end, to stop compiled code."""
    early, wanted = dict[int, R](), 0
    calls = (partial(function, item) for item in items)
    with closing(_threaded(calls, workers, halt)) as results:
        for index, result in results:
            early[index] = result
            while wanted in early:
                yield early.pop(wanted)
                wanted += 1


def shared_out[T, R](function: Callable[[T], R], items: Iterable[T], workers: int) -> Iterator[R]:
    """`in_threads`, for calls so short that one worker would not repay a thread of its own."""
    return in_threads(function, items, workers) if workers > 1 else map(function, items)


def as_finished[R](
    calls: Iterable[Callable[[], R]], workers: int, processes: bool
) -> Iterator[tuple[int, R]]:
    """Each call's position and result, as it ends. Processes suit calls that hold Python's lock."""
    if not processes or workers == 1:
        return _threaded(calls, workers, bool)

    pool = Parallel(workers, return_as="generator_unordered", batch_size=1, max_nbytes=None)
    return pool(delayed(_numbered)(index, call) for index, call in enumerate(calls))


def _numbered[R](index: int, call: Callable[[], R]) -> tuple[int, R]:
    return index, call()


def _threaded(calls: Iterable[Callable[[], Any]], workers: int, halt: Callable[[], object]) -> Any:
    """The standard pools wait for running calls, on Ctrl-C and again at exit. This does not."""
    waiting, lock, stop, outcomes = (
        enumerate(calls),
        threading.Lock(),
        threading.Event(),
        SimpleQueue[Any](),
    )

    def take() -> tuple[int, Callable[[], Any]] | None:
        heed_stop()
        with lock:
            return next(waiting, None)

    def work() -> None:
        _stop.set(stop)
        try:
            while numbered := take():
                outcomes.put(_numbered(*numbered))
            outcomes.put(None)
        except BaseException as error:
            outcomes.put(error)

    threads = [
        threading.Thread(target=copy_context().run, args=[work], daemon=True)
        for _ in range(workers)
    ]
    try:
        for thread in threads:
            thread.start()
        while workers:
            heed_stop()
            try:
                outcome = outcomes.get(timeout=_POLL_SECONDS)
            except Empty:
                continue
            if isinstance(outcome, BaseException):
                raise outcome
            if outcome is None:
                workers -= 1
            else:
                yield outcome
    finally:
        stop.set()
        halt()
        deadline = time.monotonic() + _GRACE_SECONDS
        for thread in filter(threading.Thread.is_alive, threads):
            thread.join(max(0, deadline - time.monotonic()))
