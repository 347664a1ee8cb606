"""The memory that the machine, a container, a batch job and `ulimit` leave to this process."""

import math
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil

_ROOT = Path("/")
USABLE_SHARE = 0.75
_PROCESS_BYTES = 2**28
_NEGLIGIBLE = 2**20
"""Bytes of a job that would end before the limit had been looked up."""


class TooLargeError(ValueError):
    """The error for a job that is past a size limit, or would not fit in memory.

    It is a `ValueError`, and is raised before the job runs. Its message gives the limit and says
    what to change.

    Examples:
        >>> from qrecall import Reservoir, TooLargeError, simulate
        >>> try:
        ...     simulate(Reservoir.random("qubit", sites=40), [0.5])
        ... except TooLargeError:
        ...     print("Too many qubits")
        Too many qubits
    """


def memory_limit() -> int:
    """The bytes that one job may take."""
    return max(0, int(USABLE_SHARE * min([_resident_room(), *_address_space_room()])))


def workers_that_fit(workers: int, each: int, processes: bool) -> int:
    """As many as have room for this many bytes each, and a process also for its libraries."""
    return max(1, min(workers, memory_limit() // (each + processes * _PROCESS_BYTES)))


def require_memory(needed: float, what: str, advice: str) -> None:
    if needed > _NEGLIGIBLE and needed > (limit := memory_limit()):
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
def _resident_room() -> float:
    # The interpreter and its libraries are a large share of a small quota.
    quota = min([math.inf, *_control_group_limits(), *_slurm_limits()])
    return min(psutil.virtual_memory().total, quota - psutil.Process().memory_info().rss)


def _control_group_limits() -> Iterator[int]:
    """Docker, Kubernetes, systemd and most Slurm sites set these. A group's parents bind it too."""
    lines = []
    with suppress(OSError):
        lines = (_ROOT / "proc/self/cgroup").read_text().splitlines()
    for _, controllers, group in (line.split(":", 2) for line in lines):
        if controllers and "memory" not in controllers.split(","):
            continue
        # Version 2 has one tree, with no controller's name.
        tree, name = ("memory", "memory.limit_in_bytes") if controllers else ("", "memory.max")
        own = Path(group.lstrip("/"))
        for folder in (own, *own.parents):
            # A container shows its own group as the root, and "max" is no limit.
            with suppress(OSError, ValueError):
                yield int((_ROOT / "sys/fs/cgroup" / tree / folder / name).read_text())


def _slurm_limits() -> Iterator[int]:
    """For sites that enforce a job's memory by polling. Values are in MiB, and 0 is no limit."""
    cores = int(os.environ.get("SLURM_CPUS_ON_NODE", "1"))
    for name, count in (("SLURM_MEM_PER_NODE", 1), ("SLURM_MEM_PER_CPU", cores)):
        if (value := os.environ.get(name, "")).isdecimal() and int(value):
            yield int(value) * count * 2**20


def _address_space_room() -> Iterator[int]:
    """`ulimit -v` and `-d` count all that is mapped. Only Linux enforces them."""
    if sys.platform == "linux":
        import resource

        for kind, used in ((resource.RLIMIT_AS, "vms"), (resource.RLIMIT_DATA, "data")):
            if (limit := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
                yield limit - getattr(psutil.Process().memory_info(), used)
