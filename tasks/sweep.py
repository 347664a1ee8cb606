"""Any task over a grid of parameters."""

import dataclasses
import inspect
import json
import math
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from itertools import combinations, islice, product
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

import qrecall
from qrecall.reservoirs import checks
from qrecall.reservoirs.files import PathLike
from qrecall.reservoirs.method import Progress, no_progress
from qrecall.reservoirs.quotas import require_memory, workers_that_fit
from qrecall.reservoirs.resources import single_threaded_blas, worker_count
from qrecall.reservoirs.simulation import checked_method
from qrecall.tasks.description import describe
from qrecall.tasks.ensemble import Ensemble
from qrecall.tasks.execution import run_units
from qrecall.tasks.storage import Results
from qrecall.tasks.stores.store import Store

MOST_UNITS = 10**5
_RESULT_BYTES = 400
"""A usual task's values for one realization, and their copies while they are joined."""
_UNIT_BYTES = 2**24
_LARGEST_UNIT = 200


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
            It gets an ensemble in parts, so there its result must keep the realizations apart.
            For `score`, whose own argument is named so too, pass `partial(score, task=...)`.
        model: An `Ensemble`, a `Reservoir` or a `PottsNetwork`.
        over: Values for parameters of the model or of the task. To change several together, or to
            name values, give a dict from labels to dicts of parameters.
        store: A folder that keeps finished work. The same call then continues where it stopped.
        client: A Dask client or a scheduler's address. By default, `workers` local cores. The
            numbers are the same.
        progress: Called with the share of the work finished since its last call.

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
    units, owners, memory, in_threads = [], [], 1, True
    for point, choices in enumerate(product(*(axis.values() for axis in axes.values()))):
        varied, arguments = _split(
            task, model, {k: v for c in choices for k, v in c.items()}, options
        )
        parts = [varied]
        if isinstance(template := getattr(varied, "template", varied), qrecall.Reservoir):
            needed, batches = checked_method(arguments.get("method")).footprint(template)
            memory, in_threads = max(memory, needed), in_threads and batches
            if isinstance(varied, Ensemble):
                what = f"a sweep of {points * len(varied):,} realizations"
                require_memory(_RESULT_BYTES * points * len(varied), what, "use fewer of them")
                size = min(max(_UNIT_BYTES // needed, 1), _LARGEST_UNIT)
                # Larger parts rather than more of them, whose bookkeeping would outgrow the work.
                parts = _parts(varied, max(size, -(-len(varied) // (MOST_UNITS // points))))
        units += [partial(_run, task, part, arguments) for part in parts]
        owners += [point] * len(parts)
    named = dict(sorted(options.items()))
    settings = {"task": task, "model": model, "over": list(axes.items()), "options": named}
    cores, finished = workers_that_fit(worker_count(workers), memory, not in_threads), {}
    kept = None if store is None else Store(store, {**settings, "units": len(units)}, owners)
    for index, result in run_units(units, kept, client, cores, in_threads):
        finished[index] = result
        progress(1 / len(units))
    by_point: list[list[Results]] = [[] for _ in range(points)]
    for index, point in enumerate(owners):
        by_point[point].append(finished[index])
    joined = _grid(list(map(_whole_ensemble, by_point)), axes)
    recorded = json.dumps(describe(settings))
    return joined.assign_attrs(sweep=recorded, qrecall_version=qrecall.__version__)


def _parts(ensemble: Ensemble, size: int) -> list[Ensemble]:
    """Whole, for a subclass that draws by position: its parts would all draw the same."""
    parts = ensemble.parts(size)
    if len(parts) > 1 and describe(parts[1][0]) != describe(ensemble[size]):
        return [ensemble]
    return parts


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
    result = result if isinstance(result, Results) else xr.DataArray(result, name="value")
    if isinstance(model, Ensemble) and "realization" not in result.dims:
        raise ValueError(
            "an ensemble is swept in parts, so the task's result needs a realization dimension; "
            f"got {tuple(result.dims)}: reduce over realizations after the sweep"
        )
    return result


def _whole_ensemble(parts: list[Any]) -> Any:
    """What every part computes alike, such as a baseline, may differ by rounding between them."""
    first, *later = parts
    for name, shared in getattr(first, "data_vars", {}).items():
        if "realization" not in shared.dims and shared.dtype.kind == "f":
            later = [
                part.assign({name: shared}) if np.allclose(part[name], shared, 1e-6, 0) else part
                for part in later
            ]
    return _joined([first, *later], "realization") if later else first


def _joined(parts: list[Any], dimension: Any) -> Any:
    along_existing = isinstance(dimension, str)
    kind: Any = "minimal" if along_existing else "all"
    options = {"data_vars": kind} if isinstance(parts[0], xr.Dataset) else {}
    coords: Any = "minimal" if along_existing else "different"
    return xr.concat(
        parts,
        dimension,
        coords=coords,
        compat="equals",
        join="outer",
        combine_attrs="drop_conflicts",
        **options,
    )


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
            _joined(points[k : k + len(axis)], labels) for k in range(0, len(points), len(axis))
        ]
    (result,) = points
    for name, axis in axes.items():
        # Plots take their colours from it.
        if name != "statistics" and all("statistics" in changes for changes in axis.values()):
            result.coords["statistics"] = name, [changes["statistics"] for changes in axis.values()]
    return result
