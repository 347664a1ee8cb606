"""How much damage a cue may have, and how many patterns a network may hold."""

from collections.abc import Callable
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from qrecall.reservoirs._support import checks
from qrecall.reservoirs._support.arrays import Array, Floats
from qrecall.reservoirs._support.parallel import in_threads
from qrecall.reservoirs._support.resources import worker_count
from qrecall.reservoirs.method import Progress, no_progress
from qrecall.reservoirs.potts.evolution import NetworkMethod, checked_network, evolve
from qrecall.reservoirs.potts.methods import Classical, MeanField
from qrecall.reservoirs.potts.network import PottsNetwork, checked_levels
from qrecall.tasks.storage.description import as_attributes
from qrecall.tasks.storage.settings import method_settings, network_settings

MOST_TRIALS = 10**7
"""Over all shares or loads."""
RETRIEVED = 0.8
"""Retrieval states have overlaps above 0.95, and lost ones about 0.3."""


def corrupt(pattern: Array, share: float, levels: int, rng: np.random.Generator) -> Array:
    """A copy in which this share of the sites hold another level."""
    damaged = np.array(pattern)
    sites = rng.choice(len(damaged), round(share * len(damaged)), replace=False)
    damaged[sites] = (damaged[sites] + rng.integers(1, levels, len(sites))) % levels
    return damaged


def _final_overlap(
    network: PottsNetwork,
    trial: int,
    share: float,
    time: float,
    method: NetworkMethod | None,
    rng: np.random.Generator,
) -> float:
    which = trial % len(network.patterns)
    cue = corrupt(network.patterns[which], share, network.levels, rng)
    method = method or (MeanField() if network.drive else Classical(1, int(rng.integers(2**63))))
    return float(evolve(network, cue, time, method, workers=1).overlaps[-1, which])


def _trials(
    run: Callable[[float, int, np.random.Generator], float],
    name: str,
    values: Floats,
    trials: int,
    seed: int,
    workers: int | None,
    progress: Progress,
) -> xr.DataArray:
    shape = len(values), checks.bounded("trials", trials, MOST_TRIALS // len(values))
    checks.integer("seed", seed)

    def one(index: int) -> float:
        k, trial = divmod(index, trials)
        return run(values[k], trial, np.random.default_rng([seed, trial]))

    overlaps = []
    for overlap in in_threads(one, range(len(values) * trials), worker_count(workers)):
        overlaps.append(overlap)
        progress(1)
    coords = {name: values, "realization": np.arange(trials)}
    return xr.DataArray(
        np.reshape(overlaps, shape), coords, list(coords), "overlap", {"seed": str(seed)}
    )


def retrieval_curve(
    network: PottsNetwork,
    corruption: ArrayLike = (0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7),
    *,
    trials: int = 20,
    time: float = 30.0,
    method: NetworkMethod | None = None,
    seed: int = 0,
    workers: int | None = None,
    progress: Progress = no_progress,
) -> xr.DataArray:
    """The overlap with a pattern, by (corruption, realization), after starting from a damaged copy.

    Args:
        corruption: Shares of the sites that are set to another level. At (q − 1)/q a cue says
            nothing about its pattern.
        trials: Cues at each share. They take the stored patterns in turn.
        method: By default one sample of `Classical`, or `MeanField()` with a drive.

    >>> curve = retrieval_curve(PottsNetwork.random(5, 200, seed=0), [0.3], trials=4)
    >>> curve.mean().item()
    1.0
    """
    checked_network(network)
    shares, time = checks.distinct_reals("corruption", corruption), checks.real("time", time, 0)
    checks.every("corruption", shares, (shares >= 0) & (shares <= 1), "lie in [0, 1]")

    def run(share: float, trial: int, rng: np.random.Generator) -> float:
        return _final_overlap(network, trial, share, time, method, rng)

    curve = _trials(run, "corruption", shares, trials, seed, workers, progress)
    return curve.assign_attrs(**network_settings(network), **method_settings(method), time=time)


def storage_capacity(
    levels: int = 3,
    sites: int = 1000,
    load: ArrayLike | None = None,
    *,
    trials: int = 20,
    time: float = 100.0,
    method: NetworkMethod | None = None,
    seed: int = 0,
    workers: int | None = None,
    progress: Progress = no_progress,
    **options: Any,
) -> xr.Dataset:
    """Start random networks on a stored pattern, and see at which load p/N they lose it.

    Args:
        load: The loads to try. By default 11, around Kanter's estimate 0.138 · q(q − 1)/2.
        options: Passed to `PottsNetwork`. By default T = 0 and no drive, which is descent.

    Returns:
        The final `overlap` by (load, realization); the share `retrieved`, with an overlap above
        0.8; and the `capacity`, the load at which that share falls through one half, or NaN.

    >>> storage_capacity(3, sites=200, load=[0.1, 1.5], trials=4).retrieved.values.tolist()
    [1.0, 0.0]
    """
    estimate = 0.069 * checked_levels(levels) * (levels - 1)
    loads = np.sort(
        checks.distinct_reals(
            "load", (estimate * np.linspace(0.6, 1.6, 11)).round(3) if load is None else load
        )
    )
    least = 0.5 / checks.integer("sites", sites, 2)
    checks.every("load", loads, loads > least, f"give at least one pattern on {sites} sites")

    def run(share: float, trial: int, rng: np.random.Generator) -> float:
        network = PottsNetwork.random(
            round(share * sites), sites, seed=rng, levels=levels, **options
        )
        return _final_overlap(network, 0, 0.0, time, method, rng)

    # The largest network alone first, so that one too large is refused at once.
    PottsNetwork.random(round(loads[-1] * sites), sites, seed=0, levels=levels, **options)
    overlap = _trials(run, "load", loads, trials, seed, workers, progress)
    retrieved = (overlap > RETRIEVED).mean("realization")
    lost, capacity = int(np.argmax(retrieved.values < 0.5)), np.nan
    if lost:
        capacity = np.interp(0.5, retrieved.values[[lost, lost - 1]], loads[[lost, lost - 1]])
    settings = as_attributes(levels=levels, sites=sites, time=time, **overlap.attrs, **options)
    settings |= method_settings(method)
    return xr.Dataset(
        {"overlap": overlap, "retrieved": retrieved, "capacity": capacity}, attrs=settings
    )
