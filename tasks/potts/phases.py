"""The mean-field phase diagram over temperature and drive."""

import math
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

import qrecall
from qrecall.reservoirs._support import checks
from qrecall.reservoirs._support.arrays import Array, Floats
from qrecall.reservoirs._support.files import PathLike
from qrecall.reservoirs._support.quotas import TooLargeError, require_memory
from qrecall.reservoirs._support.resources import worker_count
from qrecall.reservoirs.method import Progress, no_progress
from qrecall.reservoirs.potts.evolution import LONGEST_SPAN
from qrecall.reservoirs.potts.network import PottsNetwork
from qrecall.tasks.potts.survey import (
    CYCLE_FIGURES,
    FOLLOWED,
    PHASES,
    follow,
    phase_name,
    starts_of,
    survey,
)
from qrecall.tasks.running.scheduler import Scheduler
from qrecall.tasks.running.stores.store import Store
from qrecall.tasks.storage.results import load_results

MOST_CLASSES = 3**6
MOST_POINTS = 10**6
_UNIT = 16
"""Points in a unit of work."""
_FIGURES_OF = {"retrieval": ("overlap",), "limit_cycle": CYCLE_FIGURES}


def phase_diagram(
    patterns: int,
    temperature: ArrayLike,
    drive: ArrayLike,
    *,
    levels: int = 3,
    longest: float = 5000.0,
    store: PathLike | None = None,
    client: Any = None,
    workers: int | None = None,
    progress: Progress = no_progress,
) -> xr.Dataset:
    """Find where an infinite network with random patterns ends up, over temperature and drive.

    At each point of the grid the mean field is started in six ways. Each attractor that is found is
    then followed to the neighbouring points, so a finer grid can find more.

    Args:
        patterns: How many patterns are stored. `levels**patterns` may be up to 729.
        temperature: The grid's temperatures T ≥ 0: one value, or several.
        drive: The grid's drives λ: one value, or several. The grid may have a million points.
        levels: The number of levels q of a site, from 2 to 127.
        longest: The time after which a start that has not converged is called undecided.
        store: A folder in which finished work is kept, so that the same call continues where it
            stopped. None keeps nothing.
        client: A Dask client, or a scheduler's address, to run on. None means this machine. The
            numbers are the same.
        workers: The most cores to use; None means all. The result does not depend on it.
        progress: A function to call as the work goes on. It gets the number of points finished
            since its last call.

    Returns:
        A `Dataset` by (`temperature`, `drive`). Several attractors can coexist at a point, and
        these variables say whether each kind was found:

        - `retrieval` is a fixed point at which one overlap is the largest, and positive.
        - `mixture` is a fixed point whose largest overlaps are equal.
        - `paramagnet` is a fixed point at which all overlaps are 0.
        - `limit_cycle` is a lasting periodic motion.
        - `negative` is a fixed point with a negative overlap and no positive one.
        - `undecided` is a start that had reached none of these by the time `longest`.

        `phase` names the first four as text, such as "retrieval + paramagnet". It is "undecided" if
        any start was, and "negative" if nothing else was found.

        The other variables are NaN where their attractor is absent. `overlap` is the best overlap
        in retrieval. The rest describe the overlap that swings most in the widest cycle: its
        `amplitude`, which is half the swing; its `frequency`, in cycles per unit time; its
        `cycle_minimum` and `cycle_maximum`; and its `correlation` with the overlap that swings next
        most.

    Examples:
        >>> diagram = phase_diagram(1, temperature=[1.0, 2.1, 2.5], drive=0)
        >>> diagram.phase.values.ravel().tolist()
        ['retrieval', 'retrieval + paramagnet', 'paramagnet']
    """
    grid = {
        "temperature": checks.distinct_reals("temperature", temperature),
        "drive": checks.distinct_reals("drive", drive),
    }
    checks.bounded("the grid's points", math.prod(map(len, grid.values())), MOST_POINTS)
    checks.every("temperature", grid["temperature"], grid["temperature"] >= 0, "be at least 0")
    network = PottsNetwork.limit(patterns, levels=levels)
    longest = checks.positive("longest", longest)
    checks.bounded("longest", math.ceil(longest), int(LONGEST_SPAN))
    if network.sites > MOST_CLASSES:
        raise TooLargeError(
            f"a phase diagram takes levels**patterns up to {MOST_CLASSES}; got {levels}**{patterns}"
        )
    shape = tuple(len(values) for values in grid.values())
    states = math.prod(shape) * len(FOLLOWED) * network.sites * levels**2
    require_memory(8 * states, "a phase diagram on this grid", "pass fewer points")
    settings = {"patterns": patterns, "levels": levels, "longest": longest}
    starts = starts_of(network)
    stretches = np.split(grid["drive"], range(_UNIT, len(grid["drive"]), _UNIT))
    units = [
        partial(_stretch, network, t, drives, starts, longest)
        for t in grid["temperature"]
        for drives in stretches
    ]
    scheduler = Scheduler(worker_count(workers), client=client)
    results: Any
    if store is None:
        results = scheduler.run(units)
    else:
        job = {"task": phase_diagram, **settings, **grid}
        results = _opened(store, job, len(units)).run(scheduler, units)
    finished: dict[int, Any] = {}
    with closing(results):
        for index, result in results:
            finished[index] = result
            progress(result.sizes["drive"])
    found = {
        name: np.concatenate([finished[k][name] for k in range(len(units))]).reshape(
            shape + finished[0][name].shape[1:]
        )
        for name in finished[0]
    }
    _follow_attractors(network, grid, found, longest, scheduler)
    del found["states"]
    flags = *PHASES, "undecided"
    names = [phase_name({flag: found[flag][at] for flag in flags}) for at in np.ndindex(shape)]
    variables = {"phase": np.reshape(names, shape), **found}
    return xr.Dataset(
        {name: (list(grid), values) for name, values in variables.items()},
        grid,
        {**settings, "qrecall_version": qrecall.__version__},
    )


def _opened(folder: PathLike, job: dict[str, Any], units: int) -> Store:
    """Units without states cannot be followed. They stay, beside a folder of new ones."""
    store = Store(folder, job, [0] * units)
    first = min(Path(folder).glob("unit-*.nc"), default=None)
    if first is None or "states" in load_results(first):
        return store
    return Store(Path(folder, "followed"), job, [0] * units)


def _stretch(
    network: PottsNetwork, temperature: float, drives: Floats, starts: list[Floats], longest: float
) -> xr.Dataset:
    points = [
        survey(replace(network, temperature=temperature, drive=d), starts, longest) for d in drives
    ]
    columns = {name: np.array([point[name] for point in points]) for name in points[0]}
    axes = "drive", "kind", "class", "row", "column"
    return xr.Dataset({name: (axes[: values.ndim], values) for name, values in columns.items()})


def _follow_attractors(
    network: PottsNetwork,
    grid: dict[str, Floats],
    found: dict[str, Array],
    longest: float,
    scheduler: Scheduler,
) -> None:
    """Start each point from what it lacks and a neighbour has, until nothing spreads."""
    temperatures, drives = grid.values()
    rows, columns = map(_adjacent, grid.values())
    fresh = [(i, j, kind) for kind in FOLLOWED for i, j in np.argwhere(found[kind]).tolist()]
    while fresh:
        starts: dict[tuple[int, int], list[Floats]] = {}
        # By value, so that the order of the grid changes nothing.
        for i, j, kind in sorted(fresh, key=lambda at: (temperatures[at[0]], drives[at[1]], at[2])):
            for point in [(row, j) for row in rows[i]] + [(i, column) for column in columns[j]]:
                if not found[kind][point]:
                    state = found["states"][i, j, FOLLOWED.index(kind)]
                    starts.setdefault(point, []).append(state)
        points, fresh = list(starts), []
        units = [
            partial(_from, network, temperatures[i], drives[j], starts[i, j], longest)
            for i, j in points
        ]
        with closing(scheduler.run(units)) as results:
            for index, new in results:
                point = points[index]
                found["paramagnet"][point] |= new["paramagnet"]
                for slot, kind in enumerate(FOLLOWED):
                    if new[kind] and not found[kind][point]:
                        for name in (kind, *_FIGURES_OF.get(kind, ())):
                            found[name][point] = new[name]
                        found["states"][point][slot] = new["states"][slot]
                        fresh.append((*point, kind))


def _from(
    network: PottsNetwork, temperature: float, drive: float, starts: list[Floats], longest: float
) -> dict[str, Any]:
    return follow(replace(network, temperature=temperature, drive=drive), starts, longest)


def _adjacent(values: Floats) -> dict[int, list[int]]:
    """For each index, those of the next smaller and the next larger value."""
    order = np.argsort(values).tolist()
    return {index: order[max(0, k - 1) : k] + order[k + 1 : k + 2] for k, index in enumerate(order)}
