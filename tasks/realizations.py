"""Runs a task over one reservoir or an ensemble, in batches and on all cores."""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr
from joblib import Parallel, delayed

import qrecall
from qrecall.reservoirs import checks
from qrecall.reservoirs.arrays import Array, Floats
from qrecall.reservoirs.engine.forgetting import start_distances
from qrecall.reservoirs.method import Method, Progress, Stepper, no_progress
from qrecall.reservoirs.model import Reservoir
from qrecall.reservoirs.moments import space_of
from qrecall.reservoirs.resources import (
    memory_limit,
    require_memory,
    single_threaded_blas,
    worker_count,
)
from qrecall.reservoirs.simulation import checked_method
from qrecall.reservoirs.state import Initial, State, initial_state
from qrecall.tasks.description import describe
from qrecall.tasks.ensemble import Ensemble, input_generator

Model = Reservoir | Ensemble
FORGOTTEN = 1e-9
_BATCH_BYTES = 2**27
_RARE_SETTINGS = (
    "input_sites",
    "interaction",
    "kerr",
    "loss",
    "dephasing",
    "measurement",
    "hamiltonian",
)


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
        self.notes["step_error"] = np.array(errors)
        return stepper

    def uniform_inputs(self, steps: int) -> Floats:
        return np.stack([generator.random(steps) for generator in self.generators])

    def by_site(self, inputs: Floats) -> Floats:
        """One series for each realization, given to every input site."""
        return np.broadcast_to(inputs[:, :, None], (*inputs.shape, self.members[0].input_sites))

    def features(self, inputs: Floats, washout: int, check_start: bool = True) -> Floats:
        """Feed inputs [realization, step], and read the features after the washout."""
        fed, count = self.by_site(inputs), len(self.members[0].feature_names)
        features = np.empty((len(inputs), inputs.shape[1] - washout, count))
        self.stepper.advance(fed[:, :washout], None, no_progress)
        self.stepper.advance(fed[:, washout:], features, no_progress)
        if check_start:
            distances = start_distances(self.members, fed[:, :washout], FORGOTTEN, self.threads)
            self.notes |= {"start_distance": distances, "forgotten": distances < FORGOTTEN}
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
        self.feature_count = len(self.template.feature_names)
        self._indices = range(1) if self.ensemble is None else self.ensemble.indices

    def __len__(self) -> int:
        return len(self._indices)

    def washout(self, given: int | None) -> int:
        """By default the lengths of Llodrà et al.; fermions forget their start most slowly."""
        if given is None:
            return 3000 if self.template.statistics == "fermion" else 1000
        return checks.integer("washout", given)

    def reserve(self, task_bytes: int) -> None:
        """Count the memory that the task itself takes for each realization."""
        self._memory += task_bytes
        require_memory(self._memory, "one realization of this task", "use fewer steps or features")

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
        jobs = min(self._threads, len(self), memory_limit() // self._memory)
        size = max(1, _BATCH_BYTES // self._memory) if self._batches else 1
        # As many batches for every worker, so that none is left to finish alone.
        size = math.ceil(len(self) / (jobs * math.ceil(len(self) / (jobs * size))))
        pool = Parallel(
            jobs, prefer="threads" if self._batches else "processes", return_as="generator"
        )
        values, notes = [], []
        with single_threaded_blas():
            for found, noted in pool(
                delayed(self._run)(task, slice(start, start + size), self._threads // jobs)
                for start in range(0, len(self), size)
            ):
                values.append(found)
                notes.append(noted)
                progress(len(found))
        coords = {"realization": np.array(self._indices), **coords}
        attrs = {**self._settings(), **settings}
        result = xr.DataArray(np.concatenate(values), coords, list(coords), name, attrs)
        for key in notes[0]:
            result.coords[key] = "realization", np.concatenate([noted[key] for noted in notes])
        return result if self.ensemble else result.isel(realization=0).drop_vars("realization")

    def _run(
        self, task: Callable[[Batch], Floats], part: slice, threads: int
    ) -> tuple[Floats, Any]:
        places = range(len(self))[part]
        members = [self.template] if self.ensemble is None else [self.ensemble[k] for k in places]
        generators = [input_generator(self.seed, index) for index in self._indices[part]]
        batch = Batch(members, generators, self.method, self.initial, threads)
        with single_threaded_blas():
            return task(batch), batch.notes

    def _settings(self) -> dict[str, Any]:
        model = self.template
        named = [
            part if isinstance(part, str) else ", ".join(part) for part in model.observable_parts
        ]
        settings = {
            "statistics": model.statistics,
            "sites": model.sites,
            "dt": model.dt,
            "excitation": model.excitation,
            "levels": model.site_levels or "uncut",
            "observables": ", ".join(named),
            "virtual_nodes": model.virtual_nodes,
            "method": repr(self.method),
            # As text, since a seed may have more digits than a file's integers.
            "input_seed": str(self.seed),
            "qrecall_version": qrecall.__version__,
        }
        for name in _RARE_SETTINGS:
            if (value := describe(getattr(model, name))) != getattr(Reservoir, name):
                settings[name] = (
                    value if isinstance(value, int | float | str) else json.dumps(value)
                )
        if self.ensemble is not None:
            settings["ensemble_seed"] = str(self.ensemble.seed)
            settings["topology"] = self.ensemble.topology
            settings["phases"] = int(self.ensemble.phases)
        return settings
