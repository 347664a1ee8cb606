"""The mean-field phase diagram over temperature and drive."""

import math
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

import qrecall
from qrecall.reservoirs._support import checks
from qrecall.reservoirs._support.arrays import Floats, to_real
from qrecall.reservoirs._support.files import PathLike
from qrecall.reservoirs._support.quotas import TooLargeError
from qrecall.reservoirs._support.resources import worker_count
from qrecall.reservoirs.method import Progress, no_progress
from qrecall.reservoirs.potts.engines.attractors import Attractor, Landscape
from qrecall.reservoirs.potts.evolution import LONGEST_SPAN
from qrecall.reservoirs.potts.network import PottsNetwork
from qrecall.tasks.running.scheduler import Scheduler
from qrecall.tasks.running.stores.store import Store

PHASES = ("retrieval", "paramagnet", "limit_cycle")
MOST_CLASSES = 3**6
MOST_POINTS = 10**6
ZERO_OVERLAP = 1e-6
_UNIT = 16
"""Points in a unit of work."""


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
    """Find the attractors of an infinite network with random patterns, from six starts a point.

    Args:
        patterns: How many are stored: levels**patterns may be up to 729.
        temperature, drive: The grid's values, for up to a million points.
        longest: The time after which a start that has not converged is called undecided.
        store, client: As for `sweep`.
        progress: Called with the number of points finished since its last call.

    Returns:
        By (temperature, drive): whether each of `retrieval`, `paramagnet`, `limit_cycle` and
        `negative` (a fixed point with no positive overlap) was found, and whether any start stayed
        `undecided`; `phase`, the first three as text, or else "negative" or "undecided"; the best
        retrieval `overlap`; and, for the widest cycle, its `amplitude` (half the swing),
        `frequency` (cycles in unit time), `cycle_minimum`, `cycle_maximum`, and the `correlation`
        of its two widest overlaps.

    >>> phase_diagram(1, temperature=[1.0, 2.1, 2.5], drive=0).phase.values.ravel().tolist()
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
        results = Store(store, {"task": phase_diagram, **settings, **grid}, [0] * len(units)).run(
            scheduler, units
        )
    finished: dict[int, Any] = {}
    with closing(results):
        for index, result in results:
            finished[index] = result
            progress(result.sizes["drive"])
    shape = [len(values) for values in grid.values()]
    variables = {
        name: (
            list(grid),
            np.concatenate([finished[k][name] for k in range(len(units))]).reshape(shape),
        )
        for name in finished[0]
    }
    return xr.Dataset(variables, grid, {**settings, "qrecall_version": qrecall.__version__})


def _stretch(
    network: PottsNetwork, temperature: float, drives: Floats, starts: list[Floats], longest: float
) -> xr.Dataset:
    points = [
        survey(replace(network, temperature=temperature, drive=d), starts, longest) for d in drives
    ]
    return xr.Dataset({name: ("drive", [point[name] for point in points]) for name in points[0]})


def starts_of(network: PottsNetwork) -> list[Floats]:
    """On a pattern, between patterns, barely off the paramagnet, against a pattern, and coherent.

    None is symmetric in the patterns, since a symmetric start could end on a saddle.
    """
    count, q = len(network.patterns), network.levels
    falling = np.append(0, 0.7 ** np.arange(count - 1))
    first, others = np.eye(count)[0], falling / max(1, falling.sum())
    mixes = [
        (0.999, 0.001),
        (0.9, 0.1),
        (0.5, 0.4),
        (1e-4, 6e-5),
        (-0.9 / (q - 1), -0.05 / (q - 1)),
    ]
    starts = [network.mixture(a * first + b * others) for a, b in mixes]
    noise = np.random.default_rng(0).normal(size=(network.sites, q, 2)) @ [1, 1j]
    amplitudes = noise + 2 * (network.patterns[0, :, None] == np.arange(q))
    amplitudes /= np.linalg.norm(amplitudes, axis=1, keepdims=True)
    return [*starts, to_real(amplitudes[:, :, None] * amplitudes[:, None].conj())]


def survey(network: PottsNetwork, starts: list[Floats], longest: float) -> dict[str, Any]:
    """One point of the diagram."""
    landscape = Landscape(network)
    ends = [landscape.follow(start, longest) for start in starts]
    fixed = [end.overlaps[0] for end in ends if end.kind == "fixed"]
    if network.levels == 2:
        # With two levels a pattern's opposite is the same memory.
        fixed = [abs(overlaps) for overlaps in fixed]
    retrieved = [overlaps.max() for overlaps in fixed if overlaps.max() > ZERO_OVERLAP]
    cycles = [end for end in ends if end.kind == "cycle"]
    found = {
        "retrieval": bool(retrieved),
        "paramagnet": any(abs(overlaps).max() <= ZERO_OVERLAP for overlaps in fixed),
        "limit_cycle": bool(cycles),
        "negative": any(m.max() <= ZERO_OVERLAP < -m.min() for m in fixed),
    }
    undecided = any(end.kind == "undecided" for end in ends)
    names = [name.replace("_", " ") for name in PHASES if found[name]]
    return {
        "phase": "undecided" if undecided else " + ".join(names) or "negative",
        **found,
        "undecided": undecided,
        "overlap": max(retrieved, default=np.nan),
        **_widest_cycle(cycles),
    }


def _widest_cycle(cycles: list[Attractor]) -> dict[str, float]:
    names = "amplitude", "frequency", "cycle_minimum", "cycle_maximum", "correlation"
    if not cycles:
        return dict.fromkeys(names, np.nan)
    _, overlaps, period = max(cycles, key=lambda cycle: np.ptp(cycle.overlaps, axis=0).max())
    widest, *others = overlaps.T[np.argsort(-np.ptp(overlaps, axis=0))]
    paired = others and np.ptp(others[0]) > 0.01 * np.ptp(widest)
    correlation = np.corrcoef(widest, others[0])[0, 1] if paired else np.nan
    values = np.ptp(widest) / 2, 1 / period, widest.min(), widest.max(), correlation
    return dict(zip(names, values, strict=True))
