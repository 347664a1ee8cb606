"""Any task over a grid of parameters."""

import dataclasses
import inspect
import json
import math
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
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
from qrecall.reservoirs._support.quotas import require_memory
from qrecall.reservoirs._support.resources import worker_count
from qrecall.reservoirs.live import checked_method
from qrecall.reservoirs.method import Footprint, Progress, no_progress
from qrecall.reservoirs.model.reservoir import Reservoir
from qrecall.tasks.ensembles.family import RESERVOIR_PARAMETERS, Family
from qrecall.tasks.ensembles.listed import checked_model, family_of
from qrecall.tasks.record import Record
from qrecall.tasks.running import parts
from qrecall.tasks.running.own_tasks import Cautious
from qrecall.tasks.running.scheduler import Scheduler
from qrecall.tasks.running.stores.origins import library_of
from qrecall.tasks.running.stores.store import Store, stored_units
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
    in_parts: bool | None = None,
    store: PathLike | None = None,
    client: Any = None,
    workers: int | None = None,
    progress: Progress = no_progress,
    **options: Any,
) -> Any:
    """Run a task at every point of a grid of parameters, and gather the results in one array.

    Args:
        task: The function to call as `task(model, **options)`, such as `memory_capacity`, or your
            own that returns xarray data or a number. For `score`, whose own argument is also named
            `task`, pass `functools.partial(score, task=...)`.
        model: An `Ensemble`, a `Reservoir` or a list of them, a `Record` or a `PottsNetwork`.
        over: A dict from each parameter's name to its values, for up to 100,000 points in all. A
            parameter may belong to the model or to the task. To name the values, give a dict from
            labels to values. To change several parameters together, give a dict from labels to
            dicts of parameters.
        in_parts: Whether the task gets a large ensemble in parts, which are shared out and resumed
            more finely. None means yes for qrecall's tasks, and no for your own, which may mix
            realizations as a median does.
        store: A folder in which finished work is kept, so that the same call continues where it
            stopped. None keeps nothing.
        client: A Dask client, or a scheduler's address, to run on. None means this machine. The
            numbers are the same.
        workers: The most cores to use; None means all. The result does not depend on it.
        progress: A function to call as the work goes on. It gets the share of the work, from 0 to
            1, finished since its last call.
        **options: Arguments of the task that are the same at every point.

    Returns:
        A `DataArray` or a `Dataset`, as the task returns. It has a dimension for each key of
        `over`, followed by the task's own. The attribute `sweep` holds the call, as JSON.

    Raises:
        ValueError: If a parameter belongs to neither the model nor the task, or if the store holds
            the work of another job.

    Examples:
        >>> from qrecall import Ensemble, memory_capacity
        >>> over = {"statistics": ["qubit", "fermion"], "sites": [3, 4, 5]}
        >>> sweep(memory_capacity, Ensemble("qubit", size=4), over, delays=[4]).shape
        (2, 3, 4, 1)
    """
    model = checked_model(model) if isinstance(model, list | tuple) else model
    if not dataclasses.is_dataclass(model) or isinstance(model, type):
        raise TypeError(f"model must be an Ensemble, a Reservoir or a PottsNetwork; got {model!r}")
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
    scheduler = (Cautious if own else Scheduler).fitting(workers, memory, in_threads, client)
    pieces = [point.parts for point in grid]
    if in_parts is None:
        resumed = store is not None and stored_units(store) == sum(map(len, pieces))
        # The cutoff's advice takes a median over the realizations.
        in_parts = resumed or (not own and function is not qrecall.advise_cutoff)
    pieces = pieces if in_parts else [[point.model] for point in grid]
    owners = [index for index, own_pieces in enumerate(pieces) for _ in own_pieces]
    # Where there are fewer units than cores, a task that can use several gets them.
    threads = (
        {"workers": max(1, workers // len(owners))}
        if "workers" in inspect.signature(task).parameters
        else {}
    )
    units = [
        partial(_run, task, piece, point.arguments | threads)
        for point, own_pieces in zip(grid, pieces, strict=True)
        for piece in own_pieces
    ]
    named = {k: list(v) if type(v) is tuple else v for k, v in sorted(options.items())}
    settings = {"task": task, "model": model, "over": list(axes.items()), "options": named}
    if store is None:
        results = scheduler.run(units)
    else:
        results = Store(store, {**settings, "units": len(units)}, owners).run(scheduler, units)
    finished = {}
    with closing(results):
        for index, result in results:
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
    parts: list[Any]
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
    if not isinstance(varied, Reservoir | Family):
        return _Point(varied, arguments, Footprint(1, batches=True), [varied])
    method = checked_method(arguments.get("method"))
    footprint = max(method.footprint(member.cycle) for member in family_of(varied).kinds)
    if isinstance(varied, Reservoir):
        return _Point(varied, arguments, footprint, [varied])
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
    if isinstance(model, Family):
        own = {*model.parameters, *RESERVOIR_PARAMETERS}
    else:
        own = {field.name for field in dataclasses.fields(model) if not isinstance(model, Record)}
    changes = {name: value for name, value in point.items() if name in own}
    for name in (point.keys() - own) & options.keys():
        raise ValueError(f"{name} must be swept or fixed; got it in over and as an option")
    arguments = {**options, **{name: value for name, value in point.items() if name not in own}}
    try:
        inspect.signature(task).bind(model, **arguments)
    except TypeError as error:
        raise ValueError(f"a parameter must belong to the model or to the task: {error}") from None
    replace = model.replace if isinstance(model, Family) else partial(dataclasses.replace, model)
    return replace(**changes) if changes else model, arguments


def _run(task: Callable[..., Any], model: Any, arguments: dict[str, Any]) -> Results:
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
