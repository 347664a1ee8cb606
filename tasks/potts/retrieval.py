"""How much damage a cue may have, and how many patterns a network may hold."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from qrecall.reservoirs._support import checks
from qrecall.reservoirs._support.arrays import Array, Floats
from qrecall.reservoirs._support.parallel import in_threads
from qrecall.reservoirs._support.resources import worker_count
from qrecall.reservoirs.method import Progress, no_progress
from qrecall.reservoirs.potts.evolution import NetworkMethod, checked_network
from qrecall.reservoirs.potts.network import PottsNetwork, checked_levels
from qrecall.reservoirs.potts.settling.outcome import observe, settle
from qrecall.tasks.storage.description import as_attributes
from qrecall.tasks.storage.settings import method_settings, network_settings

MOST_TRIALS = 10**7
"""Over all shares or loads."""
RETRIEVED = 0.8
"""Of the overlap at zero load. In descent, retrieval keeps over 0.95 and a lost state 0.3."""
_NO_MEMORY = 0.02
_PILOT_TRIALS = 3
_Trial = Callable[[float, int, np.random.Generator], tuple[float, str]]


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
    time: float | None,
    method: NetworkMethod | None,
    rng: np.random.Generator,
) -> tuple[float, str]:
    which = trial % len(network.patterns)
    cue = corrupt(network.patterns[which], share, network.levels, rng)
    if method is None:
        outcome = settle(network, cue, time, rng)
    else:
        outcome = observe(network, cue, time or 0.0, method, workers=1)
    return float(outcome.overlaps[which]), outcome.behaviour


def _checked_time(time: float | None, method: NetworkMethod | None, default: float) -> float | None:
    if time is None:
        return None if method is None else default
    return checks.real("time", time, 0)


def _trials(
    run: _Trial,
    name: str,
    values: Floats,
    trials: int,
    seed: int,
    workers: int | None,
    progress: Progress,
) -> xr.DataArray:
    shape = len(values), checks.bounded("trials", trials, MOST_TRIALS // len(values))
    checks.integer("seed", seed)

    def one(index: int) -> tuple[float, str]:
        k, trial = divmod(index, trials)
        return run(values[k], trial, np.random.default_rng([seed, trial]))

    ends = []
    for end in in_threads(one, range(len(values) * trials), worker_count(workers)):
        ends.append(end)
        progress(1)
    overlaps, behaviours = (np.reshape(part, shape) for part in zip(*ends, strict=True))
    axes = name, "realization"
    coords = {name: values, "realization": np.arange(trials), "behaviour": (axes, behaviours)}
    return xr.DataArray(overlaps, coords, axes, "overlap", {"seed": str(seed)})


def retrieval_curve(
    network: PottsNetwork,
    corruption: ArrayLike = (0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7),
    *,
    trials: int = 20,
    time: float | None = None,
    method: NetworkMethod | None = None,
    seed: int = 0,
    workers: int | None = None,
    progress: Progress = no_progress,
) -> xr.DataArray:
    """Measure how well a network restores its patterns from cues with more and more damage.

    Args:
        network: The `PottsNetwork` to test.
        corruption: The shares of the sites, from 0 to 1, that are set to a wrong level. At (q −
            1)/q a cue says nothing about its pattern.
        trials: How many cues are tried at each share. They take the stored patterns in turn.
        time: How long a method runs, where None means 30. Without a method it is the longest to
            wait for the network to settle, and None means 2,000 / `network.rate`.
        method: How the network is evolved, such as `Classical()`. Its overlap is averaged over the
            later half of its run. None follows the sites' mean field until it has settled. At T = 0
            without a drive that is descent, in which each site in turn takes its best level.
        seed: The seed of the damage.
        workers: The most cores to use; None means all. The result does not depend on it.
        progress: A function to call as the work goes on. It gets the number of cues finished since
            its last call.

    Returns:
        A `DataArray` named "overlap", by (`corruption`, `realization`), where each realization is
        one cue. It is the final overlap with the cue's own pattern, and 1 means fully restored. The
        coordinate `behaviour` says whether each run had "settled", was "oscillating", or was still
        "unsettled". For the last two, the overlap is an average over time.

    Examples:
        >>> curve = retrieval_curve(PottsNetwork.random(5, 200, seed=0), [0.3], trials=4)
        >>> curve.mean().item()
        1.0
    """
    checked_network(network)
    shares, time = (
        checks.distinct_reals("corruption", corruption),
        _checked_time(time, method, 30.0),
    )
    checks.every("corruption", shares, (shares >= 0) & (shares <= 1), "lie in [0, 1]")

    def run(share: float, trial: int, rng: np.random.Generator) -> tuple[float, str]:
        return _final_overlap(network, trial, share, time, method, rng)

    curve = _trials(run, "corruption", shares, trials, seed, workers, progress)
    settings = network_settings(network) | method_settings(method) | as_attributes(time=time)
    return curve.assign_attrs(settings)


def storage_capacity(
    levels: int = 3,
    sites: int = 1000,
    load: ArrayLike | None = None,
    *,
    trials: int = 20,
    time: float | None = None,
    method: NetworkMethod | None = None,
    seed: int = 0,
    workers: int | None = None,
    progress: Progress = no_progress,
    **options: Any,
) -> xr.Dataset:
    """Measure how many random patterns a network can hold for each of its sites.

    Networks are drawn at each load p/N, for p patterns on N sites. Each is started on a stored
    pattern, and either keeps it or loses it.

    Args:
        levels: The number of levels q of a site, from 2 to 127.
        sites: The number of sites, N.
        load: The loads to try. None means 11 around Kanter's estimate 0.138 · q(q − 1)/2, or with a
            temperature or a drive around the result of a rough search.
        trials: How many networks are drawn at each load.
        time: How long a method runs, where None means 100. Without a method it is the longest to
            wait for a network to settle, and None means 2,000 / `rate`.
        method: How the networks are evolved, such as `Classical()`. None follows the sites' mean
            field until it has settled, as in `retrieval_curve`.
        seed: The seed of the networks' patterns.
        workers: The most cores to use; None means all. The result does not depend on it.
        progress: A function to call as the work goes on. It gets the number of networks finished
            since its last call.
        **options: Other arguments of `PottsNetwork`, such as `temperature` and `drive`. By default
            both are 0.

    Returns:
        A `Dataset` of these variables.

        - `overlap` is the final overlap by (`load`, `realization`). Its coordinate `behaviour` says
          whether each run had "settled", was "oscillating", or was still "unsettled".
        - `zero_load_overlap` is the overlap that an infinite network with one pattern keeps.
        - `retrieved` is the share of the networks that keep over 0.8 of that, by `load`.
        - `capacity` is the load at which that share falls through one half. It is sought below the
          given loads if need be, and is 0 where even one pattern is lost. It is NaN if it lies
          above the loads, or rests on runs that have not settled.

    Examples:
        >>> found = storage_capacity(3, sites=200, load=[0.1, 1.5], trials=4)
        >>> found.retrieved.values.tolist()
        [1.0, 0.0]
    """
    estimate = 0.069 * checked_levels(levels) * (levels - 1)
    spread, time = np.linspace(0.6, 1.6, 11), _checked_time(time, method, 100.0)
    loads = np.sort(
        checks.distinct_reals("load", (estimate * spread).round(3) if load is None else load)
    )
    least = 0.5 / checks.integer("sites", sites, 2)
    checks.every("load", loads, loads > least, f"give at least one pattern on {sites} sites")
    checks.bounded("trials", trials, MOST_TRIALS // len(loads))

    def run(share: float, trial: int, rng: np.random.Generator) -> tuple[float, str]:
        network = PottsNetwork.random(
            round(share * sites), sites, seed=rng, levels=levels, **options
        )
        return _final_overlap(network, 0, 0.0, time, method, rng)

    def holds(patterns: int, count: int) -> bool:
        tried = _trials(
            run, "load", np.array([patterns / sites]), count, seed, workers, no_progress
        )
        return bool((tried > RETRIEVED * full).mean() >= 0.5)

    # The largest network alone first, so that one too large is refused at once.
    PottsNetwork.random(round(loads[-1] * sites), sites, seed=0, levels=levels, **options)
    alone = PottsNetwork.limit(1, levels=levels, **options)
    unloaded = settle(alone, alone.patterns[0])
    full = float(unloaded.overlaps[0])
    remembers = unloaded.behaviour == "settled" and full > _NO_MEMORY
    if load is None and (alone.temperature or alone.drive):
        pilot = partial(holds, count=min(trials, _PILOT_TRIALS))
        rough = _most_held(pilot, round(loads[-1] * sites)) if remembers else 0
        loads = np.unique((max(rough, 1) * spread).round().clip(1)) / sites
    overlap = _trials(run, "load", loads, trials, seed, workers, progress)
    kept = (overlap > RETRIEVED * full) & remembers
    retrieved = kept.mean("realization")
    sure = (kept & (overlap.behaviour != "unsettled")).mean("realization").values
    lost, capacity = int(np.argmax(retrieved.values < 0.5)), np.nan
    if not remembers:
        capacity = np.nan if unloaded.behaviour == "unsettled" else 0.0
    elif retrieved[0] < 0.5:
        capacity = _most_held(partial(holds, count=trials), round(loads[0] * sites)) / sites
    elif lost and sure[lost - 1] >= 0.5:
        capacity = np.interp(0.5, retrieved.values[[lost, lost - 1]], loads[[lost, lost - 1]])
    settings = as_attributes(levels=levels, sites=sites, time=time, **overlap.attrs, **options)
    variables = {"overlap": overlap, "retrieved": retrieved, "capacity": capacity}
    return xr.Dataset(
        variables | {"zero_load_overlap": full}, attrs=settings | method_settings(method)
    )


def _most_held(holds: Callable[[int], bool], too_many: int) -> int:
    """The most patterns that a network holds, to a twentieth. Few are cheap, so it starts low."""
    held = 0
    while too_many - held > max(1, held // 20):
        count = max(held + 1, round(math.sqrt(max(held, 1) * too_many)))
        held, too_many = (count, too_many) if holds(count) else (held, count)
    return held
