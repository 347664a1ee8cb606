"""Runs a task over one reservoir or an ensemble, in batches and on all cores."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import xarray as xr

from qrecall.reservoirs import readout
from qrecall.reservoirs._support import checks
from qrecall.reservoirs._support.arrays import Array, Floats
from qrecall.reservoirs._support.parallel import as_finished
from qrecall.reservoirs._support.quotas import require_memory, workers_that_fit
from qrecall.reservoirs._support.resources import single_threaded_blas, worker_count
from qrecall.reservoirs.engines.forgetting import start_distances
from qrecall.reservoirs.exact import Exact
from qrecall.reservoirs.method import Method, Progress, Stepper, no_progress
from qrecall.reservoirs.model.reservoir import Reservoir
from qrecall.reservoirs.resolution import resolved, rounding_of
from qrecall.reservoirs.simulation import checked_method
from qrecall.reservoirs.spaces.moments import space_of
from qrecall.reservoirs.spaces.state import Initial, State, initial_state
from qrecall.tasks.ensemble import Ensemble, input_generator
from qrecall.tasks.storage.description import as_attributes
from qrecall.tasks.storage.settings import method_settings, reservoir_settings

Model = Reservoir | Ensemble
FORGOTTEN = 1e-9
_BATCH_BYTES = 2**27
_EXACT_STEP = 1e-14
"""A step error that is only rounding."""


def checked_model(model: Any) -> Model:
    return checks.instance("model", model, Model, "a Reservoir or an Ensemble")


def template_of(model: Model) -> Reservoir:
    checked = checked_model(model)
    return checked.template if isinstance(checked, Ensemble) else checked


def changed(model: Model, **changes: Any) -> Model:
    checked_model(model)
    return model.replace(**changes) if isinstance(model, Ensemble) else replace(model, **changes)


@dataclass
class Batch:
    """Realizations that run together."""

    members: list[Reservoir]
    generators: list[np.random.Generator]
    method: Method
    initial: State
    threads: int
    notes: dict[str, Array] = field(default_factory=dict)
    """One value a realization, to stand beside the result as a coordinate."""

    @cached_property
    def stepper(self) -> Stepper:
        stepper = self.method.start(self.members, self.initial, self.threads)
        errors = [stepper.details(k)["error"] for k in range(len(self.members))]
        self.notes |= {"step_error": np.array(errors), "left_out": np.zeros(len(errors), int)}
        return stepper

    def uniform_inputs(self, steps: int) -> Floats:
        return np.stack([generator.random(steps) for generator in self.generators])

    def by_site(self, inputs: Floats) -> Floats:
        """One series for each realization, given to every input site."""
        return np.broadcast_to(inputs[:, :, None], (*inputs.shape, self.members[0].input_sites))

    def features(self, inputs: Floats, washout: int, check_start: bool = True) -> Floats:
        """Feed inputs [realization, step], and read the features after the washout."""
        features = self._read(self.stepper, inputs, washout)
        if check_start:
            fed = self.by_site(inputs[:, :washout])
            distances = start_distances(self.members, fed, FORGOTTEN, self.threads)
            self.notes |= {"start_distance": distances, "forgotten": distances < FORGOTTEN}
        return features

    def signal(self, inputs: Floats, washout: int, check_start: bool = True) -> Floats:
        """`features` for a readout, without the directions that are the method's own error."""
        found = true = self.features(inputs, washout, check_start)
        errors, rounding = self.notes["step_error"], rounding_of(self.members[0])
        left_out = self.notes["left_out"]
        if errors.max() > _EXACT_STEP:
            exact = Exact().start(self.members, self.initial, self.threads)
            true = self._read(exact, inputs, washout)
        ideal = not {"shots", "readout_errors"} & self.stepper.details(0).keys()
        for k in np.flatnonzero((errors > _EXACT_STEP) | (ideal and rounding > readout.ROUNDING)):
            found[k], left_out[k] = resolved(found[k], true[k], errors[k], rounding, ideal)
        return found

    def _read(self, stepper: Stepper, inputs: Floats, washout: int) -> Floats:
        fed, count = self.by_site(inputs), len(self.members[0].feature_names)
        features = np.empty((len(inputs), inputs.shape[1] - washout, count))
        stepper.advance(fed[:, :washout], None, no_progress)
        stepper.advance(fed[:, washout:], features, no_progress)
        return features


class Realizations:
    """A model, a method and the seed of the inputs, checked before any work starts."""

    def __init__(
        self,
        model: Model,
        method: Method | None,
        seed: int | None,
        initial: Initial = None,
        workers: int | None = None,
    ) -> None:
        self.template = template_of(model)
        self.ensemble = model if isinstance(model, Ensemble) else None
        self.method = checked_method(method)
        self._memory, self._batches = self.method.footprint(self.template)
        self._threads = worker_count(workers)
        self.seed = getattr(model, "seed", 0) if seed is None else checks.integer("seed", seed)
        self.initial = initial_state(space_of(self.template), initial)
        self._given_start = initial
        self.feature_count = len(self.template.feature_names)
        self._indices = range(1) if self.ensemble is None else self.ensemble.indices

    def __len__(self) -> int:
        return len(self._indices)

    def washout(self, given: int | None) -> int:
        """By default the lengths of Llodrà et al.; fermions forget their start most slowly."""
        if given is None:
            return 3000 if self.template.statistics == "fermion" else 1000
        return checks.integer("washout", given)

    def reserve(self, task_bytes: int, what_grows: str = "steps") -> None:
        """Count the memory that the task itself takes for each realization."""
        self._memory += task_bytes
        require_memory(
            self._memory,
            "one realization of this task",
            f"use fewer {what_grows}, or a smaller model",
        )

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
        jobs = workers_that_fit(min(self._threads, len(self)), self._memory, not self._batches)
        # A batch shares all but its couplings, which a subclass's members need not.
        together = self._batches and type(self.ensemble) is Ensemble
        size = max(1, _BATCH_BYTES // self._memory) if together else 1
        # As many batches for every worker, so that none is left to finish alone.
        size = math.ceil(len(self) / (jobs * math.ceil(len(self) / (jobs * size))))
        calls = (
            partial(self._run, task, slice(start, start + size), self._threads // jobs)
            for start in range(0, len(self), size)
        )
        values, notes = np.empty(shape), dict[str, Array]()
        with single_threaded_blas():
            for index, (found, noted) in as_finished(calls, jobs, not self._batches):
                part = slice(index * size, (index + 1) * size)
                values[part] = found
                for key, own in noted.items():
                    notes.setdefault(key, np.empty(len(self), own.dtype))[part] = own
                progress(len(found))
        coords = {"realization": np.arange(self._indices.start, self._indices.stop), **coords}
        attrs = {
            **reservoir_settings(self.ensemble or self.template),
            **method_settings(self.method),
            # As text, since a seed may have more digits than a spreadsheet keeps.
            **as_attributes(input_seed=str(self.seed), initial=self._given_start, **settings),
        }
        result = xr.DataArray(values, coords, list(coords), name, attrs)
        result.coords.update({key: ("realization", own) for key, own in notes.items()})
        return result if self.ensemble else result.isel(realization=0).drop_vars("realization")

    def _run(
        self, task: Callable[[Batch], Floats], part: slice, threads: int
    ) -> tuple[Floats, Any]:
        places = range(len(self))[part]
        members = [self.template] if self.ensemble is None else [self.ensemble[k] for k in places]
        if (space_of(members[0]), members[0].feature_names) != (
            self.initial.space,
            self.template.feature_names,
        ):
            raise ValueError(
                "an ensemble's realizations must have the same sites and features; realization "
                f"{self._indices[part][0]} differs from the first"
            )
        generators = [input_generator(self.seed, index) for index in self._indices[part]]
        batch = Batch(members, generators, self.method, self.initial, threads)
        with single_threaded_blas():
            return task(batch), batch.notes
