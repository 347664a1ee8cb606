"""Independent calls on several cores, which all stop when the caller does."""

import ctypes
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from contextvars import copy_context
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

_T = TypeVar("_T")
_R = TypeVar("_R")

_POLL_SECONDS = 0.05
"""A thread sees no interrupt while it waits, so it waits in short stretches."""
_GRACE_SECONDS = 0.2


def in_threads(
    function: Callable[[_T], _R],
    items: Iterable[_T],
    workers: int,
    halt: Callable[[], object] = bool,
) -> Iterator[_R]:
    """`map`, on this many threads. `halt` is called at the end, to stop compiled code."""
    early, wanted = dict[int, _R](), 0
    calls = (partial(function, item) for item in items)
    with closing(_Threads(calls).run(workers, halt)) as results:
        for index, result in results:
            early[index] = result
            while wanted in early:
                yield early.pop(wanted)
                wanted += 1


def as_finished(
    calls: Iterable[Callable[[], _R]], workers: int, processes: bool
) -> Iterator[tuple[int, _R]]:
    """Each call's position and result, as it ends. Processes suit calls that hold Python's lock."""
    if not processes or workers == 1:
        return _Threads(calls).run(workers)
    from joblib import Parallel, delayed

    pool = Parallel(workers, return_as="generator_unordered", batch_size=1, max_nbytes=None)
    return pool(delayed(_numbered)(index, call) for index, call in enumerate(calls))


def _numbered(index: int, call: Callable[[], _R]) -> tuple[int, _R]:
    return index, call()


class _Threads:
    """The standard pools wait for running calls, on Ctrl-C and again at exit. These end them."""

    def __init__(self, calls: Iterable[Callable[[], Any]]) -> None:
        self._calls: Iterator[tuple[int, Callable[[], Any]]] = enumerate(calls)
        self._outcomes = SimpleQueue[Any]()
        self._lock, self._working = threading.Lock(), set[int]()

    def run(self, workers: int, halt: Callable[[], object] = bool) -> Any:
        threads = []
        try:
            for _ in range(workers):
                thread = threading.Thread(target=copy_context().run, args=[self._work], daemon=True)
                thread.start()
                threads.append(thread)
            while workers:
                try:
                    outcome = self._outcomes.get(timeout=_POLL_SECONDS)
                except Empty:
                    continue
                if isinstance(outcome, BaseException):
                    raise outcome
                if outcome is None:
                    workers -= 1
                else:
                    yield outcome
        finally:
            halt()
            self._stop(threads)

    def _work(self) -> None:
        ending: BaseException | None = None
        try:
            with self._lock:
                self._working.add(threading.get_ident())
            while numbered := self._take():
                self._outcomes.put(_numbered(*numbered))
        except BaseException as error:
            ending = error
        with self._lock:
            self._working.discard(threading.get_ident())
        self._outcomes.put(ending)

    def _take(self) -> tuple[int, Callable[[], Any]] | None:
        with self._lock:
            return next(self._calls, None)

    def _stop(self, threads: list[threading.Thread]) -> None:
        with self._lock:
            self._calls = iter(())
            for worker in self._working:
                # Raised at that thread's next line of Python, as Ctrl-C is in the main one.
                ctypes.pythonapi.PyThreadState_SetAsyncExc(
                    ctypes.c_ulong(worker), ctypes.py_object(SystemExit)
                )
        deadline = time.monotonic() + _GRACE_SECONDS
        for thread in threads:
            thread.join(max(0, deadline - time.monotonic()))
