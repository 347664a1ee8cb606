"""How many levels a boson site needs."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import xarray as xr

from qrecall.reservoirs._support import checks
from qrecall.reservoirs._support.arrays import Floats
from qrecall.reservoirs._support.quotas import TooLargeError
from qrecall.reservoirs.exact import Exact
from qrecall.reservoirs.method import Method, Progress, no_progress
from qrecall.reservoirs.model.reservoir import Reservoir
from qrecall.tasks.ensembles.listed import Model, changed, family_of
from qrecall.tasks.running.batch import Batch
from qrecall.tasks.studies.dynamics import after_washout

LARGEST_ADVISED = 5000
"""States. The adviser tries no larger cutoff."""
_MOST_ADVISED_LEVELS = 100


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
    """Find how often each level of a site is occupied, under random inputs.

    For bosons, a top level that is often occupied shows that the cutoff is too low.

    Args:
        model: A `Reservoir`, an `Ensemble` or a list of reservoirs. Bosons need `levels`.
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
        A `DataArray` named "population", by (`realization`, `level`). It is each level's
        probability, averaged over the sites and the steps. `realization` is there only for an
        ensemble or a list. The coordinates `step_error`, `left_out`, `start_distance` and
        `forgotten` are those of `memory_capacity`.

    Examples:
        >>> from qrecall import Reservoir
        >>> bosons = Reservoir.random("boson", sites=3, levels=4, seed=1)
        >>> level_populations(bosons).sum().round(9).item()
        1.0
    """
    watched = changed(model, observables="populations")
    realizations, features, lengths = after_washout(watched, method, washout, steps, seed, workers)
    levels = realizations.cycles[0].levels or 0

    def task(batch: Batch) -> Floats:
        return (
            features(batch)
            .reshape(len(batch.cycles), -1, batch.cycles[0].space.levels)
            .mean(axis=1)
        )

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
    """Find how much a cutoff on the bosons' levels changes the features.

    The same random inputs are fed to the model with each cutoff and with none.

    Args:
        model: A `Reservoir`, an `Ensemble` or a list of reservoirs, of bosons without interactions.
            Its own `levels` is ignored.
        levels: The number of states to keep on a site, from 2 up, or several such cutoffs.
        method: How the model with a cutoff is evolved. None means `Exact()`, which the model
            without one always gets.
        washout: How many steps are fed first and not read, so that the reservoir forgets its start.
            None means 1,000, or 3,000 for fermions.
        steps: How many steps are compared.
        seed: The seed of the random inputs. None means the ensemble's seed, or 0 for other models.
        workers: The most cores to use; None means all. The result does not depend on it.

    Returns:
        A `DataArray` named "error", by (`levels`, `realization`). It is the root mean square, over
        steps and features, of the difference from the bosons without a cutoff. `realization` is
        there only for an ensemble or a list.

    Raises:
        ValueError: If the particles are not bosons, or cannot be solved without a cutoff, as
            interacting or weakly measured ones cannot. Use `level_populations` for those.

    Examples:
        >>> from qrecall import Reservoir
        >>> few, more = cutoff_error(Reservoir.random("boson", sites=2, seed=1), levels=[3, 8])
        >>> bool(more < few)
        True
    """
    _require_uncut_twin(family_of(model).template)
    cutoffs, errors = checks.distinct_integers("levels", levels, 2).tolist(), []
    plans = [
        after_washout(changed(model, levels=cutoff), how, washout, steps, seed, workers)
        for cutoff, how in [(None, None), *((cutoff, method) for cutoff in cutoffs)]
    ]
    shape = {"step": np.arange(steps), "feature": np.arange(plans[0][0].feature_count)}
    runs = (each.run(task, "error", shape, no_progress, **lengths) for each, task, lengths in plans)
    uncut = next(runs)
    for cut in runs:
        squares = (cut.reset_coords(drop=True) - uncut.reset_coords(drop=True)) ** 2
        errors.append(squares.mean(list(shape)) ** 0.5)
    result = xr.concat(errors, xr.DataArray(cutoffs, dims="levels"))
    return result.drop_attrs().assign_attrs({k: v for k, v in cut.attrs.items() if k != "levels"})


def _require_uncut_twin(template: Reservoir) -> None:
    if template.statistics != "boson":
        raise ValueError(f"only bosons have a cutoff; got {template.statistics}s")
    try:
        Exact().footprint(template.replace(levels=None, observables="occupations").cycle)
    except TooLargeError:
        raise
    except ValueError as error:
        raise ValueError(
            "these bosons have no solution without a cutoff to compare with, as interacting or "
            "weakly measured ones have none: use level_populations, or compare two cutoffs"
        ) from error


def _fewest_levels(template: Reservoir) -> int:
    """That its input's states and its operators fit on."""
    for levels in range(template.excitation + 1, _MOST_ADVISED_LEVELS):
        with suppress(ValueError):
            return template.replace(levels=levels).site_levels or levels
    return max(template.excitation + 1, _MOST_ADVISED_LEVELS)


def advise_cutoff(model: Model, tolerance: float = 0.01, **options: Any) -> int:
    """Find the fewest boson levels whose `cutoff_error` is within a tolerance.

    Args:
        model: A `Reservoir`, an `Ensemble` or a list of reservoirs, of bosons without interactions.
            For several reservoirs the median error counts.
        tolerance: The largest RMS error of the features to accept.
        **options: Other arguments of `cutoff_error`, such as `steps` and `seed`.

    Returns:
        The number to pass to `Reservoir` as `levels`.

    Raises:
        ValueError: If no cutoff with up to 5,000 states in all is within the tolerance.

    Examples:
        >>> from qrecall import Reservoir
        >>> advise_cutoff(Reservoir.random("boson", sites=2, seed=1), tolerance=1e-3) > 2
        True
    """
    template, best = family_of(model).template, "none was tried"
    checks.positive("tolerance", tolerance)
    _require_uncut_twin(template)
    levels = _fewest_levels(template)
    while levels**template.sites <= LARGEST_ADVISED and levels <= _MOST_ADVISED_LEVELS:
        error = cutoff_error(model, levels, **options).median().item()
        if error <= tolerance:
            return levels
        levels, best = levels + 1, f"levels={levels} gives {error:.2g}"
    raise ValueError(
        f"no cutoff of up to {LARGEST_ADVISED:,} states is within tolerance={tolerance:g}; {best}: "
        "use levels=None, which is exact, or a larger tolerance"
    )
