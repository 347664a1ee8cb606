"""A folder of finished units, which gives what a fresh run would or is refused.

Other settings or other code refuse it at once. Some changes may or may not matter: another release
of a library, an edited data file. Then some stored units run again, and must come out the same.
"""

import hashlib
import json
import os
import sys
from collections.abc import Callable, Hashable, Mapping, Sequence
from itertools import groupby, takewhile
from numbers import Real
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import xarray as xr

from qrecall.reservoirs._support.files import NameTakenError, PathLike, read_json, write_json
from qrecall.tasks.running.stores.fingerprint import Fingerprint, fingerprint
from qrecall.tasks.running.stores.origins import version_of
from qrecall.tasks.running.stores.reads import file_digest, files_read
from qrecall.tasks.storage.description import describe
from qrecall.tasks.storage.results import Results, load_results, save_results

FORMAT_VERSION = 2
_FILES = "qrecall_files_read"
_MOST_LISTED = 100
_NONE_LEFT_OUT = "0.1.0", "0.2.0"
"""Releases whose results have no such coordinate, since their readout left nothing out."""


class Store:
    """The job's manifest, and one netCDF file for each finished unit."""

    def __init__(
        self, folder: PathLike, settings: Mapping[str, Any], points: Sequence[Hashable]
    ) -> None:
        """`points` has an entry for each unit, equal for neighbours that share their settings."""
        self._folder, self._points = Path(folder).resolve(), points
        self._name, self._path = os.fspath(folder), self._folder / "sweep.json"
        prints = {name: _fingerprint(name, value) for name, value in settings.items()}
        self._numeric = [k for k, v in settings.items() if isinstance(v, Real | np.ndarray)]
        self.watches_files = any(each.code for each in prints.values())
        self._manifest: dict[str, Any] = {
            "settings": json.loads(json.dumps(describe(settings, _MOST_LISTED))),
            "values": {name: each.values for name, each in prints.items()},
            "code": {name: each.code for name, each in prints.items() if each.code},
            "circumstances": self._circumstances(list(prints.values())),
        }
        if not self._path.exists():
            self._create()
        self._vouched = read_json(self._path, FORMAT_VERSION, self._compare)

    def _circumstances(self, prints: list[Fingerprint]) -> dict[str, Any]:
        libraries = {"qrecall", "numpy"}.union(*(each.libraries for each in prints))
        found = {name: version_of(name) for name in sorted(libraries)}
        if self.watches_files:
            found["python"] = sys.implementation.cache_tag
            # Compiled libraries open files unseen, so those that the job names count too.
            for text in sorted(set[str]().union(*(each.texts for each in prints))):
                found[f"file {text}"] = file_digest(text)
                if text.isidentifier() and text in os.environ:
                    found[f"${text}"] = hashlib.sha256(os.fsencode(os.environ[text])).hexdigest()
        return {name: value for name, value in found.items() if value}

    def _create(self) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        # Another run may be starting the same store. The first manifest counts.
        others = (path for path in self._folder.iterdir() if not path.name.startswith("."))
        if any(others) and not self._path.exists():
            raise FileExistsError(f"{self._name} holds other files: name a new folder as the store")
        try:
            write_json(self._path, FORMAT_VERSION, self._manifest, overwrite=False, indent=1)
        except NameTakenError as error:
            error.kept.unlink()

    def _compare(self, stored: dict[str, Any]) -> bool:
        """Whether the manifest alone vouches for the units. Raises if it rules them out."""
        wanted = self._manifest
        old, new = stored["settings"], wanted["settings"]
        if stored["format_version"] == 1:
            # It has no digests, and described only numbers and their arrays in full.
            differing = [name for name in self._numeric if old.get(name) != new[name]]
        else:
            differing = _differing(stored["values"], wanted["values"])
            if stored["circumstances"].get("python") == wanted["circumstances"].get("python"):
                differing += _differing(stored["code"], wanted["code"])
        for name in differing:
            before, now = (json.dumps(side.get(name), ensure_ascii=False) for side in (old, new))
            same = sum(1 for _ in takewhile(bool, map(str.__eq__, before, now)))
            start = max(0, same - 60)
            self._refuse(
                f"the code or the data behind its {name}, {now:.100}, have changed"
                if before == now
                else f"its {name} has {before[start:]:.160}; got {now[start:]:.160}"
            )
        return stored.get("circumstances") == wanted["circumstances"]

    def _refuse(self, reason: str) -> NoReturn:
        raise ValueError(
            f"{self._name} was made with other settings: {reason}. Name a new folder as the store"
        )

    def path(self, unit: int) -> Path:
        return self._folder / f"unit-{unit:06}.nc"

    def finished(self) -> tuple[dict[int, Results], list[int]]:
        """The stored units, and those of them that must first be confirmed by running again.

        Those are the units that read a file that has changed and, if there is any doubt, the first
        and the last of each point.
        """
        stored = (unit for unit in range(len(self._points)) if self.path(unit).exists())
        units, doubted = {unit: load_results(self.path(unit)) for unit in stored}, set()
        for unit, result in units.items():
            files = json.loads(result.attrs.pop(_FILES, "{}"))
            if any(file_digest(path) != digest for path, digest in files.items()):
                doubted.add(unit)
            if "step_error" in result.coords and result.attrs["qrecall_version"] in _NONE_LEFT_OUT:
                result.coords["left_out"] = xr.zeros_like(result.step_error, int).variable
        for _, group in (
            groupby(units, self._points.__getitem__) if doubted or not self._vouched else ()
        ):
            first, *later = group
            doubted |= {first, *later[-1:]}
        return units, sorted(doubted)

    def confirm(self, unit: int, stored: Results, fresh: Results) -> None:
        old, new = (_values_alone(result) for result in (stored, fresh))
        try:
            xr.testing.assert_allclose(old, new, rtol=1e-6, atol=1e-9)
        except AssertionError:
            self._refuse(
                f"{self.path(unit).name} comes out differently now, so the job has changed, or a "
                "file or library that it uses"
            )

    def adopt(self) -> None:
        """After the doubted units are confirmed, so that they need not be again."""
        if not self._vouched and os.access(self._folder, os.W_OK):
            write_json(self._path, FORMAT_VERSION, self._manifest, overwrite=True, indent=1)

    def keep(self, unit: int, result: Results) -> None:
        save_results(result, self.path(unit), overwrite=True)
        result.attrs.pop(_FILES, None)


def watched(unit: Callable[[], Results], watches_files: bool) -> Results:
    """A unit's result, with the files that it read for `Store.keep`."""
    if not watches_files:
        return unit()
    with files_read() as files:
        result = unit()
    return result.assign_attrs({_FILES: json.dumps(files)}) if files else result


def _fingerprint(name: str, value: Any) -> Fingerprint:
    try:
        return fingerprint(value)
    except TypeError as error:
        raise TypeError(
            f"a store must know all that a result depends on, and cannot describe {error} in its "
            f"{name}: create that inside the task, or run without a store"
        ) from error


def _differing(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    return [name for name in {**new, **old} if old.get(name) != new.get(name)]


def _values_alone(result: Results) -> xr.Dataset:
    plain = result.reset_coords(drop=True)
    return plain.to_dataset(name="value") if isinstance(plain, xr.DataArray) else plain
