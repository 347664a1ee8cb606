"""Any task over a grid of parameters."""

import dataclasses
import inspect
import json
import math
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from itertools import combinations, groupby, islice, product
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

import qrecall
from qrecall.reservoirs._support import checks
from qrecall.reservoirs._support.files import PathLike
from qrecall.reservoirs._support.quotas import require_memory, workers_that_fit
from qrecall.reservoirs._support.resources import single_threaded_blas, worker_count
from qrecall.reservoirs.method import Footprint, Progress, no_progress
from qrecall.reservoirs.simulation import checked_method
from qrecall.tasks.ensemble import Ensemble
from qrecall.tasks.running import parts
from qrecall.tasks.running.execution import run_units
from qrecall.tasks.running.stores.origins import library_of
from qrecall.tasks.running.stores.store import Store
from qrecall.tasks.storage.description import describe
from qrecall.tasks.storage.results import Results

MOST_UNITS = 10**5
_RESULT_BYTES = 400
"""A usual task's values for one realization, and their copies while they are joined."""


def sweep(
    task: Callable[..., Any],
    model: Any,
    over: Mapping[str, Any],
    *,
    store: PathLike | None = None,
    client: Any = None,
    workers: int | None = None,
    progress: Progress = no_progress,
    **options: Any,
) -> Any:
    """Run `task(model, **options)` at every point of a grid, with one dimension a parameter.

    Args:
        task: Such as `memory_capacity`, or your own function that returns xarray data or a number.
            It gets a large ensemble in parts if, tried on two realizations, it keeps them apart.
            For `score`, whose own argument is named so too, pass `partial(score, task=...)`.
        model: An `Ensemble`, a `Reservoir` or a `PottsNetwork`.
        over: Values for parameters of the model or of the task. To change several together, or to
            name values, give a dict from labels to dicts of parameters.
        store: A folder that keeps finished work. The same call then continues where it stopped.
        client: A Dask client or a scheduler's address. By default, `workers` local cores. The
            numbers are the same.
        progress: Called with the share of the work finished since its last call.

    Returns:
        The task's results, with the grid's dimensions first and the call in the attribute `sweep`.

    >>> from qrecall import memory_capacity
    >>> over = {"statistics": ["qubit", "fermion"], "sites": [3, 4, 5]}
    >>> sweep(memory_capacity, Ensemble("qubit", size=4), over, delays=[4]).shape
    (2, 3, 4, 1)
    """
    checks.instance("over", over, Mapping, "a dict from parameters to their values")
    axes = {name: _axis(name, values) for name, values in over.items()}
    points = math.prod(map(len, axes.values()))
    checks.bounded("the grid's points", points, MOST_UNITS, ": use fewer values")
    _require_separate(axes)
    workers = worker_count(workers)
    grid = [
        _point(task, model, choices, options, points)
        for choices in product(*(axis.values() for axis in axes.values()))
    ]
    function = task.func if isinstance(task, partial) else task
    own = library_of(function.__module__) != qrecall.__name__
    # Another process would import the user's modules anew, without what was set in them since.
    in_threads = own or all(point.footprint.batches for point in grid)
    memory = max(point.footprint.memory for point in grid)
    run = partial(
        run_units,
        client=client,
        workers=workers_that_fit(workers, memory, not in_threads),
        in_threads=in_threads,
    )

    def trial(arguments: dict[str, Any], models: list[Ensemble]) -> list[Results]:
        found = dict(run([partial(_run, task, each, arguments) for each in models], None))
        return [found[index] for index in range(len(models))]

    units, owners, verdicts = [], [], dict[str, bool]()
    for index, (varied, arguments, _, pieces) in enumerate(grid):
        if len(pieces) > 1 and (own or function is qrecall.advise_cutoff):
            if (key := repr(arguments)) not in verdicts:
                verdicts[key] = parts.keeps_apart(partial(trial, arguments), varied)
            pieces = pieces if verdicts[key] else [varied]
        units += [partial(_run, task, piece, arguments) for piece in pieces]
        owners += [index] * len(pieces)
    named = dict(sorted(options.items()))
    settings = {"task": task, "model": model, "over": list(axes.items()), "options": named}
    kept = None if store is None else Store(store, {**settings, "units": len(units)}, owners)
    finished = {}
    for index, result in run(units, kept):
        finished[index] = result
        progress(1 / len(units))
    groups = (group for _, group in groupby(range(len(units)), owners.__getitem__))
    result = _grid([parts.whole([finished[k] for k in group]) for group in groups], axes)
    recorded = json.dumps(describe(settings))
    return result.assign_attrs(sweep=recorded, qrecall_version=qrecall.__version__)


class _Point(NamedTuple):
    model: Any
    arguments: dict[str, Any]
    footprint: Footprint
    pieces: list[Any]
    """The model, or an ensemble's parts."""


def _point(
    task: Callable[..., Any],
    model: Any,
    choices: Iterable[dict[str, Any]],
    options: dict[str, Any],
    points: int,
) -> _Point:
    """One of this many points, checked."""
    varied, arguments = _split(task, model, {k: v for c in choices for k, v in c.items()}, options)
    footprint, pieces = Footprint(1, batches=True), [varied]
    if isinstance(template := getattr(varied, "template", varied), qrecall.Reservoir):
        footprint = checked_method(arguments.get("method")).footprint(template)
    if isinstance(varied, Ensemble):
        count = points * len(varied)
        require_memory(_RESULT_BYTES * count, f"a sweep of {count:,} realizations", "use fewer")
        pieces = parts.split(varied, footprint.memory, MOST_UNITS // points)
    return _Point(varied, arguments, footprint, pieces)


def _require_separate(axes: dict[str, dict[Any, dict[str, Any]]]) -> None:
    changed = {name: set().union(*axis.values()) for name, axis in axes.items()}
    for first, second in combinations(axes, 2):
        for name in changed[first] & changed[second]:
            raise ValueError(f"over[{first!r}] and over[{second!r}] must not both set {name}")


def _axis(name: str, values: Any) -> dict[Any, dict[str, Any]]:
    """Each label's parameters."""
    if isinstance(values, Mapping):
        labels = list(values)
        points = [dict(v) if isinstance(v, Mapping) else {name: v} for v in values.values()]
    elif isinstance(values, Iterable) and not isinstance(values, str):
        some = islice(values, MOST_UNITS + 1)
        labels = [value.item() if isinstance(value, np.generic) else value for value in some]
        points = [{name: value} for value in labels]
    else:
        raise TypeError(f"over[{name!r}] must be a list of values; got {values!r}")
    numeric = all(isinstance(label, Real) for label in labels)
    axis = dict(zip(labels if numeric else map(str, labels), points, strict=True))
    if len(axis) < len(labels):
        raise ValueError(
            f"over[{name!r}] must not repeat a value, as it prints; got {labels!r:.200}: name them "
            "with a dict"
        )
    if not axis:
        raise ValueError(f"over[{name!r}] must not be empty")
    return axis


def _split(
    task: Callable[..., Any], model: Any, point: dict[str, Any], options: dict[str, Any]
) -> tuple[Any, dict[str, Any]]:
    """The model at this point, and the task's arguments."""
    if not dataclasses.is_dataclass(model) or isinstance(model, type):
        raise TypeError(f"model must be an Ensemble, a Reservoir or a PottsNetwork; got {model!r}")
    own = {field.name for field in dataclasses.fields(model)}
    if isinstance(model, Ensemble):
        own |= {field.name for field in dataclasses.fields(model.template)}
        own |= inspect.signature(type(model).__init__).parameters.keys()
    changes = {name: value for name, value in point.items() if name in own}
    for name in (point.keys() - own) & options.keys():
        raise ValueError(f"{name} must be swept or fixed; got it in over and as an option")
    arguments = {**options, **{name: value for name, value in point.items() if name not in own}}
    signature = inspect.signature(task)
    try:
        signature.bind(model, **arguments)
    except TypeError as error:
        raise ValueError(f"a parameter must belong to the model or to the task: {error}") from None
    if "workers" in signature.parameters:
        arguments["workers"] = 1
    varied = (
        model.replace(**changes)
        if isinstance(model, Ensemble)
        else dataclasses.replace(model, **changes)
    )
    return varied, arguments


def _run(task: Callable[..., Any], model: Any, arguments: dict[str, Any]) -> Results:
    with single_threaded_blas():
        result = task(model, **arguments)
    return result if isinstance(result, Results) else xr.DataArray(result, name="value")


def _grid(points: list[Any], axes: dict[str, dict[Any, dict[str, Any]]]) -> Any:
    for name, axis in reversed(axes.items()):
        if name in points[0].dims:
            raise ValueError(f"over[{name!r}] clashes with the result's own dimension of that name")
        labels = pd.Index(
            list(axis),
            name=name,
            dtype=object if isinstance(next(iter(axis)), str) else None,
        )
        points = [point.drop_vars(name, errors="ignore") for point in points]
        points = [
            parts.joined(points[k : k + len(axis)], labels)
            for k in range(0, len(points), len(axis))
        ]
    (result,) = points
    for name, axis in axes.items():
        # Plots take their colours from it.
        if name != "statistics" and all("statistics" in changes for changes in axis.values()):
            result.coords["statistics"] = name, [changes["statistics"] for changes in axis.values()]
    return result
