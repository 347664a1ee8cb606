"""The cores, and the threads that BLAS takes of them."""

import threading
from contextlib import AbstractContextManager
from functools import cache

from threadpoolctl import ThreadpoolController
lazy from joblib import cpu_count

from qrecall.reservoirs._support import checks


@cache
def _cores() -> int:

    return int(cpu_count())


def worker_count(workers: int | None) -> int:
    """`workers`, checked, or every core that this process may use."""
    # Far more threads than cores only cost memory.
    return _cores() if workers is None else min(checks.integer("workers", workers, 1), 4 * _cores())


@cache
def _thread_pools() -> ThreadpoolController:
    # SciPy has a BLAS of its own, which is only found once it is loaded.
    import scipy.linalg  # noqa: F401

    return ThreadpoolController()


class _BlasLimit:
    """Counted, since the limit is the process's and threads come and go in any order."""

    def __init__(self) -> None:
        self._lock, self._holders = threading.Lock(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._holders:
                self._limit = _thread_pools().limit(limits=1, user_api="blas")
            self._holders += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._holders -= 1
            if not self._holders:
                self._limit.restore_original_limits()


_BLAS_LIMIT = _BlasLimit()


def single_threaded_blas() -> AbstractContextManager[None]:
    """Keeps BLAS off the cores that workers use, and its rounding the same for any count."""
    return _BLAS_LIMIT
