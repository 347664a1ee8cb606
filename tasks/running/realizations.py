"""Runs a task over one reservoir or an ensemble, in batches and on all cores."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from qrecall.reservoirs._support import checks
from qrecall.reservoirs._support.arrays import Array, Floats
from qrecall.reservoirs._support.quotas import require_memory
from qrecall.reservoirs._support.resources import worker_count
from qrecall.reservoirs.exact import Exact
from qrecall.reservoirs.live import checked_method
from qrecall.reservoirs.method import Method, Progress
from qrecall.reservoirs.model.cycle import batches
from qrecall.reservoirs.model.reservoir import Reservoir
from qrecall.reservoirs.spaces.state import Initial, checked_start
from qrecall.tasks.ensembles.family import input_generator
from qrecall.tasks.ensembles.listed import Model, checked_model, family_of
from qrecall.tasks.record import Record, Recorded
from qrecall.tasks.running.batch import Batch
from qrecall.tasks.running.scheduler import Scheduler
from qrecall.tasks.storage.description import as_attributes
from qrecall.tasks.storage.settings import method_settings, reservoir_settings

_BATCH_BYTES = 2**27
_Noted = tuple[Floats, dict[str, Array]]


class Realizations:
    """A model, a method and the seed of the inputs, checked before any work starts.

    `places` picks some of an ensemble's members, which keep their numbers and their inputs.
    """

    def __init__(
        self,
        model: Model,
        method: Method | None,
        seed: int | None,
        initial: Initial = None,
        workers: int | None = None,
        places: Sequence[int] | None = None,
    ) -> None:
        self._model, self._family = checked_model(model), family_of(model)
        self._places = range(len(self._family)) if places is None else places
        self._method, self._initial, self._threads = (
            checked_method(method),
            initial,
            worker_count(workers),
        )
        self._seed = self._family.seed if seed is None else checks.integer("seed", seed)
        self.cycles = [member.cycle for member in self._family.kinds]
        """Those that are checked here."""
        footprints = list(map(self._method.footprint, self.cycles))
        self._starts = {cycle.space: checked_start(cycle.space, initial) for cycle in self.cycles}
        if initial is not None and type(exact := self._method) is Exact:
            # The start may need an engine that takes more memory.
            footprints = [exact.footprint(each, self._starts[each.space]) for each in self.cycles]
        self._memory, self._batches = max(f.memory for f in footprints), footprints[0].batches
        self.feature_count = max(cycle.feature_count for cycle in self.cycles)

    def __len__(self) -> int:
        return len(self._places)

    def washout(self, given: int | None) -> int:
        """By default the lengths of Llodrà et al.; fermions forget their start most slowly."""
        if given is None:
            return 3000 if any(cycle.statistics == "fermion" for cycle in self.cycles) else 1000
        return checks.integer("washout", given)

    def lengths(
        self, washout: int, given: dict[str, int | None], usual: dict[str, int]
    ) -> dict[str, int]:
        """The steps after the washout, by name."""
        return {
            name: usual[name] if n is None else checks.integer(name, n) for name, n in given.items()
        }

    def reserve(self, task_bytes: int, what_grows: str = "steps") -> None:
        """Count the memory that the task itself takes for each realization."""
        self._memory += task_bytes
        advice = f"use fewer {what_grows}, or a smaller model"
        require_memory(self._memory, "one realization of this task", advice)

    def run(
        self,
        task: Callable[[Batch], Floats],
        name: str,
        coords: dict[str, Any],
        progress: Progress,
        /,
        **settings: Any,
    ) -> xr.DataArray:
        """The task's results with their settings. One reservoir has no `realization` dimension."""
        shape = len(self), *map(len, coords.values())
        what = f"a result of {math.prod(shape):,} values"
        require_memory(8 * math.prod(shape) + 64 * len(self), what, "use a smaller ensemble")
        scheduler = Scheduler.fitting(min(self._threads, len(self)), self._memory, self._batches)
        size, workers = (
            max(1, _BATCH_BYTES // self._memory) if self._batches else 1,
            scheduler.workers,
        )
        # As many batches for every worker, so that none is left to finish alone.
        size = math.ceil(len(self) / (workers * math.ceil(len(self) / (workers * size))))
        parts = [slice(first, first + size) for first in range(0, len(self), size)]
        units = [
            partial(self._run, task, part, self._threads // workers, shape[1:]) for part in parts
        ]
        values, notes = np.empty(shape), dict[str, Array]()
        for index, (found, noted) in scheduler.run(units):
            values[parts[index]] = found
            for key, own in noted.items():
                notes.setdefault(key, np.empty(len(self), own.dtype))[parts[index]] = own
            progress(len(found))
        coords = {"realization": self._family.indices.start + np.array(self._places), **coords}
        attrs = {
            **reservoir_settings(self._model),
            **method_settings(self._method),
            # As text, since a seed may have more digits than a spreadsheet keeps.
            **as_attributes(input_seed=str(self._seed), initial=self._initial, **settings),
        }
        result = xr.DataArray(values, coords, list(coords), name, attrs)
        result.coords.update({key: ("realization", own) for key, own in notes.items()})
        alone = isinstance(self._model, Reservoir)
        return result.isel(realization=0).drop_vars("realization") if alone else result

    def _run(
        self, task: Callable[[Batch], Floats], part: slice, threads: int, shape: tuple[int, ...]
    ) -> _Noted:
        places = self._places[part]
        numbers = (self._family.indices[place] for place in places)
        found: list[_Noted] = []
        for cycles in batches((self._family[k].cycle for k in places), len(places)):
            own = [next(numbers) for _ in cycles]
            if cycles[0].space not in self._starts or cycles[0].feature_count > self.feature_count:
                raise ValueError(
                    f"realization {own[0]} must have the first one's sites and no more features: "
                    "to mix sizes, pass a list of reservoirs"
                )
            generators = [input_generator(self._seed, number) for number in own]
            batch = Batch(cycles, generators, self._method, self._starts[cycles[0].space], threads)
            found.append((task(batch), batch.notes))
            if found[-1][0].shape[1:] != shape:
                raise ValueError(
                    f"this task needs realizations of one size; realization {own[0]} differs"
                )
        notes = {key: np.concatenate([noted[key] for _, noted in found]) for key in found[0][1]}
        return np.concatenate([values for values, _ in found]), notes


Source = Realizations | Recorded
"""Where a task that needs only inputs and features gets them."""


def source_of(
    model: Model | Record,
    method: Method | None,
    seed: int | None,
    initial: Initial,
    workers: int | None,
) -> Source:
    if isinstance(model, Record):
        return Recorded(model, workers, method=method, seed=seed, initial=initial)
    return Realizations(model, method, seed, initial, workers)
