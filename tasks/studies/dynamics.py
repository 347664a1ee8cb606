"""The reservoir paper's studies of dynamics. Each takes a method as every task does."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from qrecall.reservoirs._support import checks
from qrecall.reservoirs._support.arrays import Floats, Integers
from qrecall.reservoirs._support.seeds import seeded
from qrecall.reservoirs.live import checked_method, checked_reservoir
from qrecall.reservoirs.method import Method, Progress, no_progress
from qrecall.reservoirs.model.couplings import uniform_couplings
from qrecall.reservoirs.model.operators import lowering, raising
from qrecall.reservoirs.model.reservoir import Reservoir, Statistics
from qrecall.reservoirs.simulation import simulate
from qrecall.reservoirs.spaces.state import Initial, checked_start
from qrecall.reservoirs.spaces.two_point import distance, state_of
from qrecall.tasks.ensembles.listed import Model, changed, family_of
from qrecall.tasks.running.batch import Batch
from qrecall.tasks.running.feeding import to_every_column
from qrecall.tasks.running.realizations import Realizations
from qrecall.tasks.standard import MOST_STEPS
from qrecall.tasks.storage.description import as_attributes
from qrecall.tasks.storage.settings import method_settings, reservoir_settings


def after_washout(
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
    return batch.features(batch.inputs(washout + steps), washout)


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
    """Follow how quickly a reservoir forgets the state that it started from.

    Two runs start from different states and are fed the same random inputs. A reservoir is of use
    only if their distance falls to 0, which is called the echo state property.

    Args:
        model: A `Reservoir`, an `Ensemble` or a list of reservoirs. All must have the same number
            of sites.
        steps: The numbers of steps after which the distance is taken.
        starts: The two starts, each in any form that `simulate` takes as `initial`. None means one
            particle on the first site that is not replaced or reset, and one on the next such site.
        method: How the reservoir is evolved, such as `Aer()` or `Shots(1000)`. None means
            `Exact()`.
        seed: The seed of the random inputs. None means the ensemble's seed, or 0 for other models.
        workers: The most cores to use; None means all. The result does not depend on it.
        progress: A function to call as the work goes on. It gets the number of realizations
            finished since its last call.

    Returns:
        A `DataArray` named "distance", by (`realization`, `step`). It is the Frobenius distance of
        the two density matrices without the input sites, which starts at √2 for orthogonal states.
        For free particles with too many states for that, it is the distance of the matrices ⟨a† a⟩
        and ⟨a a⟩. `realization` is there only for an ensemble or a list. The coordinate
        `step_error` is the method's error in one step, and `left_out` is always 0.

    Examples:
        >>> qubits = Reservoir.random("qubit", seed=1)
        >>> echo_state_distance(qubits, [0, 3000]).round(3).values.tolist()
        [1.414, 0.0]
    """
    template, *others = family_of(model).kinds
    if sizes := {each.sites for each in others} - {template.sites}:
        raise ValueError(
            "model must have one number of sites, since all start from the same states; got "
            f"{sorted({template.sites, *sizes})}: pass each size on its own"
        )
    if starts is None:
        opening, sites = template.cycle.replace, template.sites
        emptied = getattr(opening, "cleared", range(opening.sites))
        first, second, *_ = (site for site in range(sites + 2) if site not in emptied)
        single = np.eye(sites + 2, sites, dtype=int)
        starts = single[first], single[second]
    realizations = Realizations(model, method, seed, starts[0], workers)
    stops = np.sort(checks.distinct_integers("steps", steps))
    realizations.reserve(16 * int(stops[-1]))
    task = partial(_distances, stops=stops, other=starts[1])
    return realizations.run(task, "distance", {"step": stops}, progress, other_start=starts[1])


def _distances(batch: Batch, stops: Integers, other: Initial) -> Floats:
    inputs, count = batch.by_site(batch.inputs(stops[-1])), len(batch.cycles)
    space = batch.cycles[0].space
    starts = batch.start, checked_start(space, other)
    steppers = batch.stepper, batch.method.start(batch.cycles, starts[1], batch.threads)
    at_first = distance(*(state_of(space, start) for start in starts))
    distances = np.full((count, len(stops)), at_first)
    for index, (first, last) in enumerate(zip([0, *stops], stops, strict=False)):
        for stepper in steppers:
            stepper.advance(inputs[:, first:last], None, no_progress)
        for k in range(count if last else 0):
            distances[k, index] = distance(*(stepper.state(k) for stepper in steppers))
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
    """Compare how much of a reservoir's signal lies on its sites and how much between them.

    It sums |Re⟨a_i† a_j⟩| at the end of a step, under random inputs, once over i = j and once over
    i < j.

    Args:
        model: A `Reservoir`, an `Ensemble` or a list of reservoirs.
        method: How the reservoir is evolved, such as `Aer()` or `Shots(1000)`. None means
            `Exact()`.
        washout: How many steps are fed first and not read, so that the reservoir forgets its start.
            None means 1,000, or 3,000 for fermions.
        steps: How many steps are averaged over.
        seed: The seed of the random inputs. None means the ensemble's seed, or 0 for other models.
        workers: The most cores to use; None means all. The result does not depend on it.
        progress: A function to call as the work goes on. It gets the number of realizations
            finished since its last call.

    Returns:
        A `DataArray` named "sum", by (`realization`, `terms`), where the terms are "diagonal" and
        "off-diagonal". `realization` is there only for an ensemble or a list. The coordinates
        `step_error`, `left_out`, `start_distance` and `forgotten` are those of `memory_capacity`.

    Examples:
        >>> information_spreading(Reservoir.random("qubit", seed=1)).terms.values.tolist()
        ['diagonal', 'off-diagonal']
    """
    # A measurement follows every reading, so those of a measured reservoir must stay.
    is_measured = any(each.cycle.measures_within for each in family_of(model).varied)
    nodes = {} if is_measured else {"virtual_nodes": 1}
    watched = changed(model, observables=["occupations", "cross_hopping"], **nodes)
    realizations, features, lengths = after_washout(watched, method, washout, steps, seed, workers)

    def task(batch: Batch) -> Floats:
        last = features(batch)[..., -len(batch.cycles[0].observables.names) :]
        parts = np.split(abs(last).mean(axis=1), [batch.cycles[0].sites], axis=1)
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
    """Follow how random inputs spread along a uniform chain, from its first site.

    The chain starts empty, and its bonds are all 1.

    Args:
        statistics: The kind of particle: "qubit", "fermion" or "boson".
        sites: The length of the chain, at least 2.
        steps: How many inputs are fed.
        method: How the reservoir is evolved, such as `Aer()` or `Shots(1000)`. None means
            `Exact()`.
        seed: The seed of the inputs, which are uniform on [0, 1].
        **options: Other arguments of `Reservoir`, such as `dt` and `levels`.

    Returns:
        A `DataArray` named "correlation", by (`step`, `distance`), both counted from 1. It is ⟨a_0†
        a_d + a_d† a_0⟩ at the end of each step, for the distance d.

    Examples:
        >>> chain_correlations("fermion", sites=4, steps=20).sizes
        Frozen({'step': 20, 'distance': 3})
    """
    distances = range(1, checks.integer("sites", sites, 2))
    couplings = uniform_couplings(sites, "chain")
    own = {f"{d}": 2 * raising(0) * lowering(d) for d in distances}
    chain = Reservoir(statistics, couplings, observables=own, **options)
    inputs = seeded(seed).random(checks.bounded("steps", steps, MOST_STEPS))
    features = simulate(chain, to_every_column(chain.cycle, inputs), method).features[
        :, -len(own) :
    ]
    attrs = {**reservoir_settings(chain), **method_settings(checked_method(method))}
    coords = {"step": np.arange(1, steps + 1), "distance": list(distances)}
    return xr.DataArray(
        features, coords, list(coords), "correlation", {**attrs, "input_seed": str(seed)}
    )


def dynamics_within_steps(
    reservoir: Reservoir,
    inputs: ArrayLike,
    points: int = 10,
    *,
    method: Method | None = None,
    initial: Initial = None,
) -> xr.DataArray:
    """Follow a reservoir's observables between one input and the next.

    Args:
        reservoir: The `Reservoir` to run.
        inputs: One input for each step, in any form that `simulate` takes.
        points: At how many evenly spaced times each step is read, the last being its end. A
            reservoir with a `measurement` allows only its own `virtual_nodes`.
        method: How the reservoir is evolved, such as `Aer()` or `Shots(1000)`. None means
            `Exact()`.
        initial: The state to start from: one occupation for each site, a state vector, a density
            matrix, or the `state` of an earlier run. None means that all sites are empty.

    Returns:
        A `DataArray` named "value", by (`time`, `feature`). The first input is fed at time 0 and
        the next at `dt`, and `feature` has the observables' names.

    Examples:
        >>> qubits = Reservoir.random("qubit", seed=1)
        >>> dynamics_within_steps(qubits, [0.2, 0.9], points=5).sizes
        Frozen({'time': 10, 'feature': 10})
    """
    finer = replace(checked_reservoir(reservoir), virtual_nodes=checks.integer("points", points, 1))
    if reservoir.measurement and points != reservoir.virtual_nodes:
        raise ValueError(
            "a measurement follows every reading, so points must be the reservoir's virtual_nodes, "
            f"{reservoir.virtual_nodes}; got {points}"
        )
    names = list(reservoir.cycle.observables.names)
    values = simulate(finer, inputs, method, initial=initial).features.reshape(-1, len(names))
    coords = {"time": np.arange(1, len(values) + 1) * reservoir.dt / points, "feature": names}
    attrs = {**reservoir_settings(reservoir), **method_settings(checked_method(method))}
    attrs |= as_attributes(points=points, inputs=np.asarray(inputs), initial=initial)
    return xr.DataArray(values, coords, list(coords), "value", attrs)
