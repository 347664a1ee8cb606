"""Information processing capacity (Dambre et al., Sci. Rep. 2, 514)."""

from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from qrecall.reservoirs import readout
from qrecall.reservoirs._support import checks
from qrecall.reservoirs._support.arrays import Floats
from qrecall.reservoirs.method import Method, Progress, no_progress
from qrecall.tasks.capacities.legendre import correlations, product_count
from qrecall.tasks.ensembles.listed import Model
from qrecall.tasks.record import Record
from qrecall.tasks.running.realizations import source_of

LONGEST_WINDOW = 300
MOST_DEGREES = 100
_SHUFFLED_PRODUCTS = 200
_THRESHOLD_MARGIN = 2


def information_capacity(
    model: Model | Record,
    steps: int | None = None,
    max_degree: int = 6,
    *,
    products: int = 15_000,
    method: Method | None = None,
    washout: int | None = None,
    seed: int | None = None,
    workers: int | None = None,
    progress: Progress = no_progress,
) -> xr.DataArray:
    """Measure a reservoir's linear and nonlinear memory, apart by degree.

    This is the information processing capacity of Dambre et al. The reservoir is fed random inputs
    u, uniform on [0, 1]. The targets are all products of Legendre polynomials of the present and
    past values of s = 2u − 1. They are orthogonal, so nothing is counted twice: degree 1 is linear
    memory, and all higher degrees are nonlinear.

    Each target has a capacity from 0 to 1, the share of its variance that a linear readout
    explains. It counts only above twice the best that chance gives, which is found from up to 200
    targets of each degree with the features shuffled in time.

    Args:
        model: A `Reservoir`, an `Ensemble` or a list of reservoirs; or a `Record` of measured
            features, which takes no `method` or `seed`. A record's inputs must be independent and
            uniform on [0, 1].
        steps: How many steps are read, at least 100 for each feature. None means 100,000, or the
            rest of a record.
        max_degree: The highest total degree of a product, up to 100.
        products: The most targets of one degree. Each degree takes all products within the longest
            window of past inputs that has no more than this many, up to 300 steps.
        method: How the reservoir is evolved, such as `Aer()` or `Shots(1000)`. None means
            `Exact()`.
        washout: How many steps are fed first and not read, so that the reservoir forgets its start.
            None means 1,000, or 3,000 for fermions, or 0 for a record. It is raised to the longest
            window if it is shorter.
        seed: The seed of the random inputs. None means the ensemble's seed, or 0 for other models.
        workers: The most cores to use; None means all. The result does not depend on it.
        progress: A function to call as the work goes on. It gets the number of realizations
            finished since its last call.

    Returns:
        A `DataArray` named "capacity", with the sum over each degree's targets, by (`realization`,
        `degree`). `realization` is there only for an ensemble or a list. It has these coordinates:

        - `window` is the number of inputs that each degree's products reach over.
        - `independent_features` is the number of linearly independent features, which the sum over
          all degrees never exceeds.
        - `sampling_cost`, with `Trajectories`, estimates how much larger that sum would be without
          sampling error.
        - `step_error`, `left_out`, `start_distance` and `forgotten` are those of `memory_capacity`.

    Raises:
        ValueError: If there are too few steps, or a record's inputs are not uniform.

    Examples:
        >>> from qrecall import Reservoir
        >>> capacity = information_capacity(Reservoir.random("fermion", 3, seed=1), 20_000, 3)
        >>> bool(capacity.sel(degree=2) < 0.01 < capacity.sum() <= 6)
        True
    """
    source = source_of(model, method, seed, None, workers)
    count = source.feature_count
    degrees = range(1, checks.bounded("max_degree", max_degree, MOST_DEGREES) + 1)
    windows = [_window(degree, checks.integer("products", products, 1)) for degree in degrees]
    washout = max(source.washout(washout), windows[0])
    steps = source.lengths(washout, {"steps": steps}, {"steps": 100_000})["steps"]
    if isinstance(model, Record):
        _require_uniform(model.inputs[: washout + steps])
    if steps < 100 * count:
        raise ValueError(
            f"too few samples: steps must be at least 100 for each of the {count} features; got "
            f"steps={steps}"
        )
    source.reserve(
        8 * (steps + washout) * (5 * count + 3 * max_degree) + 12_000 * products * max_degree,
        "steps, products or degrees",
    )
    task = partial(_capacities, washout=washout, steps=steps, windows=windows)
    result = source.run(
        task,
        "capacity",
        {"degree": list(degrees)},
        progress,
        washout=washout,
        steps=steps,
        products=products,
    )
    return result.assign_coords(window=("degree", windows))


def _require_uniform(inputs: Floats) -> None:
    """Only then are the products orthonormal. Such inputs all but never fail this."""
    gap = abs(np.sort(inputs) - np.linspace(0, 1, len(inputs))).max()
    correlation = np.mean((inputs[1:] - 0.5) * (inputs[:-1] - 0.5)) * 12
    if max(gap / 3, abs(correlation) / 6) > len(inputs) ** -0.5:
        raise ValueError(
            "the record's inputs must be independent and uniform on [0, 1]; got values from "
            f"{inputs.min():.3g} to {inputs.max():.3g}, whose distribution is up to {gap:.2g} off: "
            "rescale them, or use memory_capacity"
        )


def _window(degree: int, products: int) -> int:
    return max(w for w in range(1, LONGEST_WINDOW + 1) if product_count(degree, w) <= products)


def _capacities(batch: Any, washout: int, steps: int, windows: list[int]) -> Floats:
    inputs, found, ranks = batch.inputs(washout + steps), [], []
    for k, features in enumerate(batch.signal(inputs, washout)):
        by_degree = partial(_by_degree, inputs=2 * inputs[k] - 1, windows=windows)
        mean = features.mean(axis=0)
        features -= mean
        basis = readout.whitening(features, abs(mean).max(keepdims=True))
        white = features @ basis[:, basis.any(axis=0)] * np.sqrt(steps)
        ranks.append(white.shape[1])
        found.append(by_degree(white, rng=batch.generators[k], threads=batch.threads))
        if sampled := getattr(batch, "sampled", None):
            scaled = sampled[k].white * np.sqrt(steps / (1 - sampled[k].shares))
            clean = by_degree(scaled, rng=batch.generators[k], threads=batch.threads)
            batch.notes["sampling_cost"][k] = max(0, clean.sum() - found[-1].sum())
    batch.notes["independent_features"] = np.array(ranks)
    return np.array(found)


def _by_degree(
    white: Floats, inputs: Floats, windows: list[int], rng: np.random.Generator, threads: int
) -> Floats:
    if not white.size:
        return np.zeros(len(windows))
    few = [min(w, _window(degree, _SHUFFLED_PRODUCTS)) for degree, w in enumerate(windows, 1)]
    chance = correlations(white[rng.permutation(len(white))], inputs, few, threads)
    threshold = _THRESHOLD_MARGIN * max((part**2).sum(axis=1).max() for part in chance)
    found = correlations(white, inputs, windows, threads)
    significant = [part[(part**2).sum(axis=1) > threshold] for part in found]
    # By Bessel's inequality no direction of the features holds more than 1. On a finite sample the
    # products are not quite orthonormal, and what that adds is taken off here.
    totals, directions = np.linalg.eigh(sum(part.T @ part for part in significant))
    shares = (1 - 1e-12) / np.maximum(totals, 1)
    return np.array([((part @ directions) ** 2 @ shares).sum() for part in significant])
