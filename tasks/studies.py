"""The reservoir paper's studies other than capacities. Each takes a method as every task does."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from qrecall.reservoirs import checks
from qrecall.reservoirs.arrays import Floats, Integers
from qrecall.reservoirs.couplings import generator, uniform_couplings
from qrecall.reservoirs.method import Method, Progress, no_progress
from qrecall.reservoirs.model import Reservoir, Statistics
from qrecall.reservoirs.moments import space_of
from qrecall.reservoirs.operators import lowering, raising
from qrecall.reservoirs.simulation import checked_reservoir, simulate
from qrecall.reservoirs.state import Initial, State, initial_state
from qrecall.tasks.realizations import Batch, Model, Realizations, changed, template_of

LARGEST_ADVISED = 5000
"""States. The adviser tries no larger cutoff."""


def _after_washout(
    model: Model,
    method: Method | None,
    washout: int | None,
    steps: int,
    seed: int | None,
    workers: int | None,
) -> tuple[Realizations, Any, dict[str, int]]:
    """The realizations, a function from a batch to its features, and the lengths."""
    realizations = Realizations(model, method, seed, workers=workers)
    lengths = {"washout": realizations.washout(washout), "steps": checks.integer("steps", steps, 1)}
    realizations.reserve(16 * (lengths["washout"] + steps * realizations.feature_count))
    return realizations, partial(_features, washout=lengths["washout"], steps=steps), lengths


def _features(batch: Batch, washout: int, steps: int) -> Floats:
    return batch.features(batch.uniform_inputs(washout + steps), washout)


def level_populations(
    model: Model,
    *,
    method: Method | None = None,
    washout: int | None = 200,
    steps: int = 100,
    seed: int | None = None,
    workers: int | None = None,
    progress: Progress = no_progress,
) -> xr.DataArray:
    """The chance of each `level`, averaged over the sites and over steps with random inputs.

    >>> bosons = Reservoir.random("boson", sites=3, levels=4, seed=1)
    >>> level_populations(bosons).sum().round(9).item()
    1.0
    """
    watched = changed(model, observables="populations")
    realizations, features, lengths = _after_washout(watched, method, washout, steps, seed, workers)
    levels = realizations.template.levels or 0

    def task(batch: Batch) -> Floats:
        return features(batch).reshape(len(batch.members), -1, levels).mean(axis=1)

    return realizations.run(task, "population", {"level": np.arange(levels)}, progress, **lengths)


def cutoff_error(
    model: Model,
    levels: int | Iterable[int],
    *,
    method: Method | None = None,
    washout: int | None = 200,
    steps: int = 100,
    seed: int | None = None,
    workers: int | None = None,
) -> xr.DataArray:
    """The true error of each cutoff: the features' RMS distance from those of uncut bosons."""
    if template_of(model).statistics != "boson":
        raise ValueError(f"only bosons have a cutoff; got {template_of(model).statistics}s")
    cutoffs, errors = checks.distinct_integers("levels", levels, 2).tolist(), []
    plans = [
        _after_washout(changed(model, levels=cutoff), how, washout, steps, seed, workers)
        for cutoff, how in [(None, None), *((cutoff, method) for cutoff in cutoffs)]
    ]
    shape = {"step": np.arange(steps), "feature": np.arange(plans[0][0].feature_count)}
    runs = (each.run(task, "error", shape, no_progress, **lengths) for each, task, lengths in plans)
    uncut = next(runs)
    for cut in runs:
        squares = (cut.reset_coords(drop=True) - uncut.reset_coords(drop=True)) ** 2
        errors.append(squares.mean(list(shape)) ** 0.5)
    result = xr.concat(errors, xr.DataArray(cutoffs, dims="levels"))
    return result.drop_attrs().assign_attrs({k: v for k, v in uncut.attrs.items() if k != "levels"})


def advise_cutoff(model: Model, tolerance: float = 0.01, **options: Any) -> int:
    """The fewest `levels` whose median `cutoff_error` is within the tolerance.

    >>> advise_cutoff(Reservoir.random("boson", sites=2, seed=1), tolerance=1e-3) > 2
    True
    """
    template, best = template_of(model), "none was tried"
    checks.positive("tolerance", tolerance)
    levels = template.excitation + 1
    while levels**template.sites <= LARGEST_ADVISED and levels <= 100:
        error = cutoff_error(model, levels, **options).median().item()
        if error <= tolerance:
            return levels
        levels, best = levels + 1, f"levels={levels} gives {error:.2g}"
    raise ValueError(
        f"no cutoff of up to {LARGEST_ADVISED:,} states is within tolerance={tolerance:g}; {best}: "
        "use levels=None, which is exact, or a larger tolerance"
    )


def echo_state_distance(
    model: Model,
    steps: Iterable[int] = (0, 10, 20, 50, 100, 200, 500, 1000, 2000, 3000),
    *,
    starts: tuple[Initial, Initial] | None = None,
    method: Method | None = None,
    seed: int | None = None,
    workers: int | None = None,
    progress: Progress = no_progress,
) -> xr.DataArray:
    """The Frobenius distance between two runs that differ in their start alone, by `step`.

    It is that of the sites that keep their state, and so of all sites one step later.

    Args:
        starts: By default one particle on the first site that takes no input, or on the next.
    """
    template = template_of(model)
    if starts is None:
        single = np.eye(template.sites + 2, template.sites, dtype=int)
        starts = single[template.input_sites], single[template.input_sites + 1]
    realizations = Realizations(model, method, seed, starts[0], workers)
    stops = np.sort(checks.distinct_integers("steps", steps))
    realizations.reserve(16 * int(stops[-1]))
    task = partial(_distances, stops=stops, other=initial_state(space_of(template), starts[1]))
    return realizations.run(task, "distance", {"step": stops}, progress)


def _distances(batch: Batch, stops: Integers, other: State) -> Floats:
    inputs, count = batch.by_site(batch.uniform_inputs(stops[-1])), len(batch.members)
    steppers = batch.stepper, batch.method.start(batch.members, other, batch.threads)
    distances = np.full((count, len(stops)), np.linalg.norm(batch.initial.reduced - other.reduced))
    for index, (first, last) in enumerate(zip([0, *stops], stops, strict=False)):
        for stepper in steppers:
            stepper.advance(inputs[:, first:last], None, no_progress)
        for k in range(count if last else 0):
            distances[k, index] = np.linalg.norm(
                np.subtract(*(s.state(k).reduced for s in steppers))
            )
    return distances


def information_spreading(
    model: Model,
    *,
    method: Method | None = None,
    washout: int | None = None,
    steps: int = 1,
    seed: int | None = None,
    workers: int | None = None,
    progress: Progress = no_progress,
) -> xr.DataArray:
    """Σ|Re⟨a_i† a_j⟩| over the `terms` with i = j and those with i < j, averaged over steps."""
    watched = changed(model, observables=["occupations", "cross_hopping"], virtual_nodes=1)
    realizations, features, lengths = _after_washout(watched, method, washout, steps, seed, workers)

    def task(batch: Batch) -> Floats:
        parts = np.split(abs(features(batch)).mean(axis=1), [batch.members[0].sites], axis=1)
        return np.column_stack([part.sum(axis=1) for part in parts])

    return realizations.run(
        task, "sum", {"terms": ["diagonal", "off-diagonal"]}, progress, **lengths
    )


def chain_correlations(
    statistics: Statistics,
    sites: int = 5,
    steps: int = 100,
    *,
    method: Method | None = None,
    seed: int = 0,
    **options: Any,
) -> xr.DataArray:
    """⟨a_0† a_d + h.c.⟩ by (step, distance d) on a uniform chain. Options go to `Reservoir`."""
    distances = range(1, checks.integer("sites", sites, 2))
    own = {f"{d}": 2 * raising(0) * lowering(d) for d in distances}
    chain = Reservoir(statistics, uniform_couplings(sites, "chain"), observables=own, **options)
    inputs = generator(seed).random(checks.integer("steps", steps, 1))
    features = simulate(chain, inputs, method).features[:, -len(own) :]
    coords = {"step": np.arange(1, steps + 1), "distance": list(distances)}
    return xr.DataArray(features, coords, list(coords), "correlation", {"statistics": statistics})


def dynamics_within_steps(
    reservoir: Reservoir,
    inputs: ArrayLike,
    points: int = 10,
    *,
    method: Method | None = None,
    initial: Initial = None,
) -> xr.DataArray:
    """Each observable by (time, feature), at this many evenly spaced points of every step."""
    finer = replace(checked_reservoir(reservoir), virtual_nodes=checks.integer("points", points, 1))
    names = list(reservoir.observable_set.names)
    values = simulate(finer, inputs, method, initial=initial).features.reshape(-1, len(names))
    coords = {"time": np.arange(1, len(values) + 1) * reservoir.dt / points, "feature": names}
    return xr.DataArray(values, coords, list(coords), "value", {"statistics": reservoir.statistics})
