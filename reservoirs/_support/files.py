"""Files that are written whole, lose nothing, and carry their format's version."""

import json
import os
import shutil
import tempfile
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

import qrecall

PathLike = str | os.PathLike[str]


class NameTakenError(FileExistsError):
    """Another program took a file's name while it was being made. The work is in `kept`."""

    def __init__(self, wanted: Path, kept: Path) -> None:
        super().__init__(f"{wanted} was written by another program meanwhile: saved as {kept}")
        self.wanted, self.kept = wanted, kept

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.wanted, self.kept)


def checked_output(path: PathLike, suffixes: Collection[str], overwrite: bool) -> Path:
    """A path that can be written without loss. Call it before the work, too."""
    path = Path(path)
    if path.suffix.lower() not in suffixes:
        raise ValueError(f"the file's name must end in one of {', '.join(suffixes)}; got {path}")
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder: name a file")
    if path.exists() and not overwrite:
        raise FileExistsError(f"{path} exists: choose another name, or ask to overwrite it")
    if path.exists() and not os.access(path, os.W_OK):
        raise PermissionError(f"{path} is read-only: choose another name")
    _require_writable_parent(path)
    return path


def checked_folder(path: PathLike) -> Path:
    """A folder that can be made without loss."""
    path = Path(path).resolve()
    if _is_taken(path) or path == Path.cwd():
        raise FileExistsError(f"{path} is in use: name a new folder")
    _require_writable_parent(path)
    return path


def _is_taken(folder: Path) -> bool:
    return folder.exists() and (not folder.is_dir() or any(folder.iterdir()))


def _require_writable_parent(path: Path) -> None:
    parent = path.resolve().parent
    if not parent.is_dir():
        raise FileNotFoundError(f"the folder of {path} does not exist: create it first")
    if not os.access(parent, os.W_OK):
        raise PermissionError(f"the folder of {path} is not writable: choose another")


def numbered(path: Path) -> Iterator[Path]:
    """a.nc, a-2.nc, a-3.nc, ..."""
    return (path.with_stem(f"{path.stem}-{n}") if n > 1 else path for n in count(1))


@contextmanager
def replacing(path: Path, overwrite: bool) -> Iterator[Path]:
    """A scratch path that becomes `path` once it is whole, so that a failure loses nothing.

    A link is followed, and what is replaced keeps its permissions. Without `overwrite`, a file that
    is there by then stays, and the new one takes the next free name.
    """
    target = path.resolve()
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".partial-") as folder:
        scratch = Path(folder, path.name)
        yield scratch
        names = numbered(target)
        kept = target if overwrite else next(name for name in names if _claim(name, scratch))
        if kept.exists():
            _copy_permissions(kept, scratch)
        if scratch.is_dir():
            # Windows moves no folder onto another, even an empty one.
            with suppress(FileNotFoundError):
                kept.rmdir()
        scratch.replace(kept)
    if kept != target:
        raise NameTakenError(path, kept)


def _claim(name: Path, scratch: Path) -> bool:
    """Whether the name is free. A file's is then reserved, in one step that only one can win."""
    if scratch.is_dir():
        return not _is_taken(name)
    try:
        name.touch(exist_ok=False)
    except FileExistsError:
        return False
    return True


def _copy_permissions(old: Path, new: Path) -> None:
    if (group := old.stat().st_gid) != new.stat().st_gid:
        with suppress(PermissionError):
            shutil.chown(new, group=group)
    shutil.copymode(old, new)


def stamp(version: int) -> dict[str, int | str]:
    return {"format_version": version, "qrecall_version": qrecall.__version__}


def check_version(found: object, newest: int, path: PathLike) -> None:
    if found is None:
        raise ValueError(f"{path} has no qrecall format version: it is not a file of this kind")
    if found not in range(1, newest + 1):
        raise ValueError(
            f"{path} has format version {found}, and this release reads up to version {newest}: "
            "upgrade qrecall"
        )


def write_json(
    path: Path, version: int, contents: dict[str, Any], overwrite: bool, **options: Any
) -> None:
    with replacing(path, overwrite) as scratch:
        scratch.write_text(json.dumps({**stamp(version), **contents}, **options), encoding="utf-8")


def read_json[T](path: PathLike, newest: int, build: Callable[[Any], T]) -> T:
    """What `build` makes of a file from `write_json`. A file that it cannot use is damaged."""
    try:
        stored = json.loads(Path(path).read_bytes())
        check_version(stored.get("format_version"), newest, path)
        return build(stored)
    except (json.JSONDecodeError, UnicodeError, AttributeError, KeyError, TypeError) as error:
        raise ValueError(
            f"{path} is damaged, or is another kind of file: {error!r:.200}"
        ) from error
