"""One stored result, with how long it took and what it read."""

import json
import time
from collections.abc import Callable, Hashable
from contextlib import nullcontext
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from qrecall.tasks.running.stores.reads import file_digest, files_read
from qrecall.tasks.storage.results import Results, load_results, save_results

AGREEMENT = 1e-6
"""Between two runs' values, as a share of the largest."""
_NOTES = "qrecall_unit"
_DIAGNOSTICS = {"step_error", "start_distance", "forgotten", "left_out"}
_NONE_LEFT_OUT = "0.1.0", "0.2.0"
"""Releases whose results have no such coordinate, since their readout left nothing out."""


def watched(unit: Callable[[], Results], notes_files: bool) -> Results:
    """A unit's result, with the notes that `Stored.keep` takes off again."""
    watch: Any = files_read() if notes_files else nullcontext({})
    with watch as files:
        start, result = time.perf_counter(), unit()
    notes = {"seconds": time.perf_counter() - start, "files": files}
    return result.assign_attrs({_NOTES: json.dumps(notes)})


class Stored:
    def __init__(self, folder: Path, index: int) -> None:
        self.path = folder / f"unit-{index:06}.nc"

    def keep(self, result: Results) -> Results:
        save_results(result, self.path, overwrite=True)
        del result.attrs[_NOTES]
        return result

    @cached_property
    def _loaded(self) -> tuple[Results, dict[str, Any]]:
        result = load_results(self.path)
        if "step_error" in result.coords and result.attrs["qrecall_version"] in _NONE_LEFT_OUT:
            result.coords["left_out"] = xr.zeros_like(result.step_error, int).variable
        return result, json.loads(result.attrs.pop(_NOTES, "{}"))

    @property
    def result(self) -> Results:
        return self._loaded[0]

    @property
    def seconds(self) -> float:
        return self._loaded[1].get("seconds", 0)

    @cached_property
    def read_a_changed_file(self) -> bool:
        files = self._loaded[1].get("files", {})
        return any(file_digest(path) != digest for path, digest in files.items())


def differing(first: Results, second: Results) -> set[Hashable]:
    """The variables and coordinates in which two results differ by more than rounding."""
    old, new = map(_variables, (first, second))
    names = (old.keys() | new.keys()) - _DIAGNOSTICS
    return {
        name
        for name in names
        if name not in old or name not in new or not agree(old[name], new[name])
    }


def _variables(result: Results) -> dict[Hashable, xr.Variable]:
    if isinstance(result, xr.Dataset):
        return dict(result.variables)
    return {**result.coords.variables, None: result.variable}


def agree(first: xr.Variable, second: xr.Variable) -> bool:
    if first.sizes != second.sizes or first.dims != second.dims:
        return False
    if first.dtype.kind not in "fc" or second.dtype.kind not in "fc":
        return bool(first.equals(second))
    largest = abs(first.values[np.isfinite(first.values)]).max(initial=0)
    return np.allclose(first.values, second.values, 0, AGREEMENT * largest, equal_nan=True)
