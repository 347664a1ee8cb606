"""The two ways in which loops are compiled. Both cache their code and release Python's lock."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

from numba import njit
from numba.core.caching import FunctionCache

from qrecall.reservoirs._support.arrays import Array


@cache
def _kernel_sources() -> str:
    """Numba watches a kernel's own file, but the kernel also holds what it calls in others."""
    sources = (path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py")))
    kernels = (text for text in sources if b"numba" in text or b"_kernels.jit" in text)
    return hashlib.sha256(b"".join(kernels)).hexdigest()


def _own_source(function: Callable[..., Any]) -> str:
    """For a kernel in another of the package's folders."""
    return hashlib.sha256(Path(function.__code__.co_filename).read_bytes()).hexdigest()


class _OptionalCache(FunctionCache):
    """A cache only saves time, so a disk that is full or damaged is no error."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file._source_stamp = _kernel_sources() + _own_source(function)

    def load_overload(self, *arguments: Any) -> Any:
        try:
            return super().load_overload(*arguments)
        except OSError, EOFError, UnpicklingError:
            return self._forget()

    def save_overload(self, *arguments: Any) -> None:
        try:
            super().save_overload(*arguments)
        except OSError, EOFError, UnpicklingError:
            # The index is written first, and may now point at an older kernel's code.
            self._forget()

    def _forget(self) -> None:
        with suppress(OSError):
            Path(self._cache_file._index_path).unlink()


def _kernel(function: Callable[..., Any], **options: Any) -> Any:
    fastmath = {"contract", "reassoc"}
    kernel = njit(nogil=True, error_model="numpy", fastmath=fastmath, **options)(function)
    # Raised where no folder is writable. Each process then compiles for itself.
    with suppress(RuntimeError):
        kernel._cache = _OptionalCache(function)
    return kernel


compiled = _kernel

# For loops that allocate nothing: counting references to arrays can cost more than their work.
inner_loop = partial(_kernel, forceinline=True, _nrt=False)


@inner_loop
def copy(source: Array, out: Array) -> None:
    """out[:] = source, which Numba is slow both to compile and to run."""
    for index in range(len(source)):
        out[index] = source[index]


@inner_loop
def dot(left: Array, right: Array) -> float:
    total = 0.0
    for index in range(len(left)):
        total += left[index] * right[index]
    return total
