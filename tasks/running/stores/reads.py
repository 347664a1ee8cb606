"""The files that a user's task reads while it runs, from Python's audit events."""

import hashlib
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, lru_cache
from typing import Any

from qrecall.tasks.running.stores.origins import is_library_file

_CODE = ".pyc", ".nbi", ".nbc"
_SYSTEM = "/proc/", "/sys/", "/dev/"

_opened: ContextVar[dict[str, bool] | None] = ContextVar("opened", default=None)


def _note(event: str, arguments: tuple[Any, ...]) -> None:
    if event in ("open", "sqlite3.connect") and (opened := _opened.get()) is not None:
        path, flags = arguments[0], arguments[2] if event == "open" else os.O_RDONLY
        if not isinstance(path, int):
            # What the task wrote first is its own output.
            opened.setdefault(os.fsdecode(path), not flags & (os.O_WRONLY | os.O_CREAT))


@cache
def _listen() -> None:
    sys.addaudithook(_note)


@contextmanager
def files_read() -> Iterator[dict[str, str | None]]:
    """A dict that afterwards holds the `file_digest` of each file that was read, or looked for."""
    _listen()
    opened, digests = dict[str, bool](), dict[str, str | None]()
    token = _opened.set(opened)
    try:
        yield digests
    finally:
        _opened.reset(token)
    for path, read in opened.items():
        if read and not (path.endswith(_CODE) or path.startswith(_SYSTEM) or is_library_file(path)):
            digests[path] = file_digest(path)


def file_digest(path: str) -> str | None:
    """None where there is no such file."""
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return None
    found = os.stat(path)
    return _digest(os.path.abspath(path), found.st_size, found.st_mtime_ns, found.st_ctime_ns)


@lru_cache(maxsize=256)
def _digest(path: str, *_: int) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
