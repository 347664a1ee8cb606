"""A folder of finished units, which gives what a fresh run would or is refused.

Other settings or other code refuse it at once. For all that may or may not matter, stored units run
again and must come out the same: the less the manifest can vouch for, the more of them.
"""

import json
import os
import sys
from collections.abc import Callable, Generator, Hashable, Mapping, Sequence
from contextlib import suppress
from enum import IntEnum
from functools import partial
from itertools import groupby, takewhile
from numbers import Real
from operator import eq
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from qrecall.reservoirs._support.files import NameTakenError, PathLike, read_json, write_json
from qrecall.tasks.running.scheduler import Scheduler
from qrecall.tasks.running.stores.fingerprint import Fingerprint, fingerprint
from qrecall.tasks.running.stores.origins import version_of
from qrecall.tasks.running.stores.units import Stored, differing, watched
from qrecall.tasks.storage import rates
from qrecall.tasks.storage.description import describe
from qrecall.tasks.storage.results import Results

FORMAT_VERSION = 3
MANIFEST = "sweep.json"
_MOST_LISTED = 100
_STATES_KEPT = 8
Unit = Callable[[], Results]


class _Doubt(IntEnum):
    """Which stored units must run again."""

    NONE = 0
    QUICKEST = 1
    """For the user's own code, which can depend on what no digest sees."""
    ENDS = 2
    """The first and the last of each point, after a library or a file has changed."""
    ALL = 3
    """After a value has changed that the code can reach."""


def stored_units(folder: PathLike) -> int | None:
    """Into how many the job in this folder was cut, if there is one."""
    path = Path(folder, MANIFEST)
    return (
        read_json(path, FORMAT_VERSION, lambda m: m["settings"].get("units"))
        if path.exists()
        else None
    )


class Store:
    """The job's manifest, and one netCDF file for each finished unit."""

    def __init__(
        self, folder: PathLike, settings: Mapping[str, Any], points: Sequence[Hashable]
    ) -> None:
        """`points` has an entry for each unit, equal for neighbours that share their settings."""
        self._name, self._folder = os.fspath(folder), Path(folder).resolve()
        self._settings, self._points, self._path = settings, points, self._folder / MANIFEST
        prints = self._fingerprints()
        self._names_rates = any(each.words & set(rates.RATES) for each in prints.values())
        code = {name: each.code for name, each in prints.items() if each.code}
        libraries = {"qrecall", "numpy"}.union(*(each.libraries for each in prints.values()))
        releases = {name: release for name in sorted(libraries) if (release := version_of(name))}
        self._manifest: dict[str, Any] = {
            "settings": json.loads(json.dumps(describe(settings, _MOST_LISTED))),
            "values": [[each.values for each in prints.values()]],
            "code": code,
            "releases": releases | ({"python": sys.implementation.cache_tag} if code else {}),
        }
        if not self._path.exists():
            self._create()
        self._doubt = read_json(self._path, FORMAT_VERSION, self._compare)

    def _fingerprints(self) -> dict[str, Fingerprint]:
        prints = {}
        for name, value in self._settings.items():
            try:
                prints[name] = fingerprint(value)
            except TypeError as error:
                raise TypeError(
                    f"a store must know all that a result depends on, and cannot describe {error} "
                    f"in its {name}: create that inside the task, or run without a store"
                ) from error
        return prints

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

    def _compare(self, stored: dict[str, Any]) -> _Doubt:
        """Raises if the manifest rules the units out."""
        wanted, has_code = self._manifest, bool(self._manifest["code"])
        if stored["format_version"] < 3 and self._names_rates and not has_code:
            return self._compare_old_rates(stored["settings"])
        if stored["format_version"] == 1:
            # It has no digests, and described only numbers and their arrays in full.
            numeric = [k for k, v in self._settings.items() if isinstance(v, Real | np.ndarray)]
            self._require_same(stored["settings"], numeric)
            return _Doubt.ALL if has_code else _Doubt.ENDS
        same_values = wanted["values"][0] in stored["values"]
        if not same_values:
            self._require_same(stored["settings"], list(wanted["settings"] | stored["settings"]))
        if stored["releases"].get("python") != wanted["releases"].get("python"):
            return _Doubt.ALL
        if stored["code"] != wanted["code"]:
            self._refuse("your own code has changed")
        # The same code and values may mean another loss than they did.
        if not same_values or (stored["format_version"] < 3 and self._names_rates):
            return _Doubt.ALL
        if stored["releases"] != wanted["releases"]:
            return _Doubt.ENDS
        wanted["values"] = stored["values"]
        return _Doubt.QUICKEST if has_code else _Doubt.NONE

    def _compare_old_rates(self, old: dict[str, Any]) -> _Doubt:
        """For a store from when loss and dephasing acted once a step."""
        wanted = self._manifest["settings"]
        meant = rates.in_job(old) if rates.any_in(old) else old
        if rates.any_in(wanted):
            self._refuse(
                "it is from before release 0.4, when loss and dephasing acted once a step: to "
                "resume it, pass them as between=Decay(...)"
            )
        self._require_same(meant, [name for name in meant if meant[name] != wanted.get(name)])
        return _Doubt.ENDS

    def _require_same(self, old: dict[str, Any], names: list[str]) -> None:
        for name in names:
            before, now = (
                json.dumps(side.get(name), ensure_ascii=False)
                for side in (old, self._manifest["settings"])
            )
            if before != now:
                shown = max(0, sum(takewhile(bool, map(eq, before, now, strict=False))) - 60)
                self._refuse(f"its {name} has {before[shown:]:.160}; got {now[shown:]:.160}")

    def _refuse(self, reason: str) -> NoReturn:
        raise ValueError(
            f"{self._name} was made with other settings: {reason}. Name a new folder as the store"
        )

    def run(self, scheduler: Scheduler, units: Sequence[Unit]) -> Generator[tuple[int, Results]]:
        """Each unit's index and result, stored ones first and the others as they finish."""
        files = (Stored(self._folder, index) for index in range(len(units)))
        stored = {index: unit for index, unit in enumerate(files) if unit.path.exists()}
        calls = [partial(watched, unit, bool(self._manifest["code"])) for unit in units]
        doubted = self._doubted(stored)
        for place, fresh in scheduler.run([calls[index] for index in doubted]):
            self._confirm(
                stored[doubted[place]], fresh, partial(_once, scheduler, calls[doubted[place]])
            )
        if self._doubt > _Doubt.QUICKEST:
            self._write()
        try:
            yield from ((index, unit.result) for index, unit in stored.items())
            waiting = [index for index in range(len(units)) if index not in stored]
            keep = partial(_keep, self._folder, waiting)
            for place, result in scheduler.run([calls[index] for index in waiting], keep):
                yield waiting[place], result
        finally:
            self._note_values()

    def _doubted(self, stored: dict[int, Stored]) -> list[int]:
        if self._doubt == _Doubt.ALL:
            return list(stored)
        doubted = {index for index, unit in stored.items() if unit.read_a_changed_file}
        if doubted or self._doubt == _Doubt.ENDS:
            for _, group in groupby(stored, self._points.__getitem__):
                first, *later = group
                doubted |= {first, *later[-1:]}
        if self._doubt == _Doubt.QUICKEST and stored:
            doubted.add(min(stored, key=lambda index: stored[index].seconds))
        return sorted(doubted)

    def _confirm(self, unit: Stored, fresh: Results, again: Unit) -> None:
        changed = differing(unit.result, fresh)
        # What differs between any two runs, as a timing does, says nothing. The manifest must then
        # vouch for it alone.
        vouched = self._doubt < _Doubt.ALL and not unit.read_a_changed_file
        if changed and not (vouched and changed <= differing(fresh, again())):
            self._refuse(
                f"{unit.path.name} comes out differently now, so the job has changed, or something "
                "that it reads"
            )
        if unit.read_a_changed_file and os.access(self._folder, os.W_OK):
            unit.keep(fresh)

    def _note_values(self) -> None:
        """A task may fill a list or fit a model of the user's. The same call still resumes then."""
        if self._manifest["code"]:
            with suppress(TypeError):
                now = [each.values for each in self._fingerprints().values()]
                if now not in (known := self._manifest["values"]):
                    self._manifest["values"] = [known[0], *known[1:][-_STATES_KEPT:], now]
                    self._write()

    def _write(self) -> None:
        if os.access(self._folder, os.W_OK):
            write_json(self._path, FORMAT_VERSION, self._manifest, overwrite=True, indent=1)


def _once(scheduler: Scheduler, unit: Unit) -> Results:
    ((_, result),) = scheduler.run([unit])
    return result


def _keep(folder: Path, indices: list[int], place: int, result: Results) -> Results:
    return Stored(folder, indices[place]).keep(result)
