"""Runs a task over one reservoir or an ensemble, in batches and on all cores."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr
from joblib import Parallel, delayed

from qrecall.reservoirs import checks
from qrecall.reservoirs.arrays import Floats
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
from qrecall.reservoirs.state import Initial, initial_state
from qrecall.tasks.ensemble import Ensemble, input_generator

Model = Reservoir | Ensemble
_BATCH_BYTES = 2**27


@dataclass(frozen=True)
class Batch:
    """Realizations that have been started together."""

    stepper: Stepper
    generators: list[np.random.Generator]
    feature_count: int
    input_sites: int

    def uniform_inputs(self, steps: int) -> Floats:
        return np.stack([generator.random(steps) for generator in self.generators])

    def features(self, inputs: Floats, washout: int) -> Floats:
        """Feed inputs [realization, step], and read the features after the washout."""
        if inputs.ndim == 2:
            inputs = np.repeat(inputs[:, :, None], self.input_sites, axis=2)
        features = np.empty((len(inputs), inputs.shape[1] - washout, self.feature_count))
        self.stepper.advance(inputs[:, :washout], None, no_progress)
        self.stepper.advance(inputs[:, washout:], features, no_progress)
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
        if not isinstance(model, Reservoir | Ensemble):
            raise TypeError(f"model must be a Reservoir or an Ensemble; got {type(model).__name__}")
        self.ensemble = model if isinstance(model, Ensemble) else None
        self.template = model.template if isinstance(model, Ensemble) else model
        self.method = checked_method(method)
        self._memory, self._batches = self.method.footprint(self.template)
        self._threads = worker_count(workers)
        self.seed = getattr(model, "seed", 0) if seed is None else checks.integer("seed", seed)
        self.initial = initial_state(space_of(self.template), initial)
        self.feature_count = len(self.template.feature_names)

    def __len__(self) -> int:
        return 1 if self.ensemble is None else len(self.ensemble)

    def reserve(self, task_bytes: int) -> None:
        """Count the memory that the task itself takes for each realization."""
        self._memory += task_bytes
        require_memory(self._memory, "one realization of this task", "use fewer steps or features")

    def map(self, task: Callable[[Batch], Floats], progress: Progress) -> tuple[Floats, Floats]:
        """The task's result and the method's step error, each with one row a realization."""
        jobs = min(self._threads, len(self), memory_limit() // self._memory)
        threads = self._threads // jobs
        size = max(1, _BATCH_BYTES // self._memory) if self._batches else 1
        # As many batches for every worker, so that none is left to finish alone.
        size = math.ceil(len(self) / (jobs * math.ceil(len(self) / (jobs * size))))
        starts = range(0, len(self), size)
        pool = Parallel(
            jobs,
            prefer="threads" if self._batches else "processes",
            return_as="generator",
        )
        results = []
        with single_threaded_blas():
            finished: Iterator[tuple[Floats, Floats]] = pool(
                delayed(self._run)(task, range(len(self))[start : start + size], threads)
                for start in starts
            )
            for result in finished:
                results.append(result)
                progress(len(result[0]))
        values, errors = zip(*results, strict=True)
        return np.concatenate(values), np.concatenate(errors)

    def _run(
        self, task: Callable[[Batch], Floats], indices: range, threads: int
    ) -> tuple[Floats, Floats]:
        members = [self.template] if self.ensemble is None else [self.ensemble[k] for k in indices]
        with single_threaded_blas():
            stepper = self.method.start(members, self.initial, threads)
            generators = [input_generator(self.seed, index) for index in indices]
            values = task(Batch(stepper, generators, self.feature_count, self.template.input_sites))
        return values, np.array([stepper.details(k)["error"] for k in range(len(members))])

    def labelled(
        self, name: str, values: Floats, errors: Floats, coords: dict[str, Any], **settings: Any
    ) -> xr.DataArray:
        """The results with their settings. One reservoir has no `realization` dimension."""
        coords = {"realization": np.arange(len(self)), **coords}
        result = xr.DataArray(values, coords, list(coords), name, {**self._settings(), **settings})
        result.coords["step_error"] = "realization", errors
        return (
            result.isel(realization=0).drop_vars("realization") if self.ensemble is None else result
        )

    def _settings(self) -> dict[str, Any]:
        model = self.template
        named = [p if isinstance(p, str) else ", ".join(p) for p in model.observables]
        settings = {
            "statistics": model.statistics,
            "sites": model.sites,
            "dt": model.dt,
            "excitation": model.excitation,
            "levels": model.levels or "uncut",
            "observables": ", ".join(named),
            "virtual_nodes": model.virtual_nodes,
            "method": repr(self.method),
            # As text, since a seed may have more digits than a file's integers.
            "input_seed": str(self.seed),
        }
        if self.ensemble is not None:
            settings["ensemble_seed"] = str(self.ensemble.seed)
            settings["topology"] = self.ensemble.topology
            settings["phases"] = int(self.ensemble.phases)
        return settings
