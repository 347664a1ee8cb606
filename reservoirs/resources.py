"""What the machine can give: memory and cores."""

import math
import threading
from contextlib import AbstractContextManager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

from qrecall.reservoirs import checks
from qrecall.reservoirs.quotas import allowed_memory

USABLE_SHARE = 0.75
_PROCESS_BYTES = 2**28


class TooLargeError(ValueError):
    """The job is past a stated size limit. Raised before the job runs."""


def memory_limit() -> int:
    """The bytes that one job may take."""
    return max(0, int(USABLE_SHARE * allowed_memory()))


def bounded(name: str, value: Any, most: int, advice: str = "", minimum: int = 1) -> int:
    """A whole number, up to a stated limit."""
    if checks.integer(name, value, minimum) > most:
        raise TooLargeError(f"{name} must be at most {most:,}; got {value:,}{advice}")
    return int(value)


def workers_that_fit(workers: int, each: int, processes: bool) -> int:
    """As many as have room for this many bytes each, and a process also for its libraries."""
    return max(1, min(workers, memory_limit() // (each + processes * _PROCESS_BYTES)))


def require_memory(needed: float, what: str, advice: str) -> None:
    if needed > (limit := memory_limit()):
        raise TooLargeError(
            f"{what} needs about {_gigabytes(needed)} GB of memory, and the limit here is "
            f"{_gigabytes(limit)} GB: {advice}"
        )


def _gigabytes(size: float) -> str:
    # Logarithms, because a state's size can be past the range of a float.
    exponent = math.log10(max(size, 1)) - 9
    return (
        f"{10**exponent:,.{max(0, 1 - math.floor(max(exponent, -1)))}f}"
        if exponent < 6
        else f"1e{exponent:.0f}"
    )


@cache
def _cores() -> int:
    from joblib import cpu_count

    return int(cpu_count())


def worker_count(workers: int | None) -> int:
    """`workers`, checked, or every core that this process may use."""
    return _cores() if workers is None else checks.integer("workers", workers, 1)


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
