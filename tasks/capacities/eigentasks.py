"""Eigentasks, and the capacity that a number of shots resolves (Hu et al. 2023).

With p the outcomes' probabilities and E the mean over inputs, G = E[p pᵀ] is the signal and
V = E[diag p] − G the noise of one shot. Eigentasks solve V r = β² G r. G may be singular, so this
solves G r = α (G + V) r, where α = 1 / (1 + β²). Frequencies from S shots give G + V/S in G's place
and leave G + V as it is: the same r, with α + (1 − α)/S.
"""

import math
from collections.abc import Iterable
from functools import partial, reduce
from itertools import product
from operator import mul
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from qrecall.reservoirs._support import checks
from qrecall.reservoirs._support.arrays import Floats
from qrecall.reservoirs.method import Method, Progress, no_progress
from qrecall.reservoirs.model.observables import MOST_OUTCOMES
from qrecall.reservoirs.model.operators import Operator, lowering, projector, raising
from qrecall.reservoirs.model.reservoir import Reservoir
from qrecall.tasks.ensembles.listed import Model, changed, family_of
from qrecall.tasks.record import Record, Recorded
from qrecall.tasks.running.feeding import checked_series
from qrecall.tasks.running.realizations import Realizations, Source

MOST_BLURRED_SITES = 6
_USUAL_STEPS = 2000
_SUM_TOLERANCE = 1e-4
"""For frequencies that a lab has rounded."""
_NO_SIGNAL = 1e-20
_MARGIN = 2
"""Standard deviations by which a signal must pass that edge."""


def eigentasks(
    model: Model | Record,
    shots: ArrayLike = (100, 10_000, 1_000_000),
    *,
    inputs: ArrayLike | None = None,
    sites: Iterable[int] | None = None,
    measured_shots: float | None = None,
    weights: bool = False,
    method: Method | None = None,
    washout: int | None = None,
    steps: int | None = None,
    seed: int | None = None,
    workers: int | None = None,
    progress: Progress = no_progress,
) -> xr.Dataset:
    """Find which functions of the inputs a measurement resolves, and how many with finite shots.

    The eigentasks of Hu et al. (2023) are the combinations of a measurement's outcome probabilities
    that are uncorrelated in both signal and shot noise. Each has a ratio β² of one shot's noise to
    its signal, and takes about β² shots to resolve. The model's own observables play no part. Each
    virtual node is measured with shots of its own.

    Args:
        model: A `Reservoir`, an `Ensemble` or a list of reservoirs, with up to 4,096 outcomes.
            Bosons need `levels`. Or a `Record` whose features are the frequencies of all outcomes,
            which takes no `inputs`, `sites`, `method` or `seed`.
        shots: The number of shots to give the capacity at, or several for a `shots` dimension.
        inputs: Your own inputs, as for a `Task`. None means one series that is uniform on [0, 1].
        sites: The sites that are measured. None means all, or those of the reservoir's
            `measurement`, whose basis and strength then count too.
        measured_shots: For a record, how many shots gave each row, or `np.inf` for exact
            probabilities. Their bias is removed, as is that of a method with shots, and an
            eigentask that they cannot tell from noise counts as having no signal. A reservoir takes
            None.
        weights: Whether the result also holds the weights that make each eigentask.
        method: How the reservoir is evolved, such as `Aer()` or `Shots(1000)`. None means
            `Exact()`.
        washout: How many steps are fed first and not read, so that the reservoir forgets its start.
            None means 1,000, or 3,000 for fermions, or 0 for a record or a reservoir that resets
            all its sites.
        steps: How many steps are averaged over. None means 2,000, or the rest of the given inputs.
        seed: The seed of the random inputs. None means the ensemble's seed, or 0 for other models.
        workers: The most cores to use; None means all. The result does not depend on it.
        progress: A function to call as the work goes on. It gets the number of realizations
            finished since its last call.

    Returns:
        A `Dataset` of these variables, each also by `realization` for an ensemble or a list.

        - `noise_to_signal` is β² by `eigentask`. It rises from 0, for the constant function, and is
          infinite where there is no signal.
        - `capacity` is Σ 1 / (1 + β² / shots) by `shots`: the number of functions that are
          resolved.
        - `weights`, if asked for, is by (`eigentask`, `outcome`). Applied to the outcomes'
          probabilities, they give orthonormal functions. They are 0 where there is no signal.

        The coordinates `step_error`, `left_out`, `start_distance` and `forgotten` are those of
        `memory_capacity`.

    Raises:
        ValueError: If a record comes without `measured_shots`, or its rows do not sum to 1.

    Examples:
        >>> from qrecall import Drive, Reservoir
        >>> drive = Drive([raising(0) + lowering(0)], reset="all")
        >>> turned = Reservoir("qubit", [[0]], dt=1, input=drive)
        >>> found = eigentasks(turned, shots=1, inputs=np.linspace(0, np.pi, 1000))
        >>> found.noise_to_signal.round(2).values.tolist(), found.capacity.round(2).item()
        ([0.0, 1.0], 1.5)
    """
    counts = checks.distinct_reals("shots", shots)
    checks.every("shots", counts, counts >= 1, "be at least 1")
    source: Source
    series: Floats | None
    if isinstance(model, Record):
        source = Recorded(model, workers, method=method, seed=seed, inputs=inputs, sites=sites)
        series, measured_shots = model.inputs, _checked_shots(measured_shots)
        lengths = {"washout": source.washout(washout)}
    else:
        if measured_shots is not None:
            raise ValueError("measured_shots is for a Record: for a model, pass method=Shots(...)")
        source = Realizations(_reading_outcomes(model, sites), method, seed, workers=workers)
        series = None if inputs is None else checked_series(source.cycles, inputs)
        static = washout is None and all(cycle.is_static for cycle in source.cycles)
        lengths = {"washout": 0 if static else source.washout(washout)}
    lengths["steps"] = _steps(steps, lengths["washout"], series)
    count = checks.bounded("the outcomes", source.feature_count, MOST_OUTCOMES, ": read fewer")
    source.reserve(32 * count * (2 * count + lengths["steps"]) + 8 * lengths["washout"])
    task = partial(_solved, series, measured_shots, bool(weights), **lengths)
    coords = {"eigentask": np.arange(count), "outcome": np.arange(-1, count * bool(weights))}
    settings = {"inputs": None if inputs is None else series, "measured_shots": measured_shots}
    found = source.run(task, "eigentasks", coords, progress, **settings, **lengths)
    ratios = found.isel(outcome=0, drop=True).drop_attrs()
    capacity = (1 / (1 + ratios / xr.DataArray(counts, {"shots": counts}))).sum("eigentask")
    result = xr.Dataset({"noise_to_signal": ratios, "capacity": capacity}, attrs=found.attrs)
    if weights:
        result["weights"] = found.isel(outcome=slice(1, None)).drop_attrs()
    return result if np.ndim(shots) else result.isel(shots=0)


def _checked_shots(shots: float | None) -> float:
    if shots is None:
        raise ValueError(
            "measured_shots must say how many shots gave each of the record's rows, since their "
            "noise would pass for signal: pass that number, or np.inf for exact probabilities"
        )
    return math.inf if shots == math.inf else checks.integer("measured_shots", shots, 2)


def _steps(steps: int | None, washout: int, series: Floats | None) -> int:
    left = _USUAL_STEPS if series is None else len(series) - washout
    wanted = max(left, 1) if steps is None else checks.integer("steps", steps, 1)
    if series is not None and wanted > left:
        raise ValueError(
            f"washout + steps must be at most the {len(series):,} inputs; got {washout=}, "
            f"steps={wanted}"
        )
    return wanted


def _reading_outcomes(model: Model, sites: Iterable[int] | None) -> Model:
    chosen = None if sites is None else np.sort(checks.distinct_integers("sites", sites)).tolist()
    members = family_of(model).varied
    first, *others = {(r.sites, r.site_levels, r.measurement): r for r in members}.values()
    if others:
        raise ValueError("all reservoirs must have the same sites and measurement: pass each alone")
    if first.site_levels is None:
        raise ValueError("bosons with levels=None have no finite set of outcomes: pass levels")
    if chosen is None and first.measurement is None:
        return changed(model, observables="probabilities")
    return changed(model, observables=_outcomes(first, chosen))


def _outcomes(reservoir: Reservoir, sites: list[int] | None) -> dict[str, Operator]:
    """The operators whose averages are their probabilities. The lowest site is the fastest."""
    levels, channel = reservoir.site_levels or 0, reservoir.cycle.channel
    sites, is_sharp = sites or list(channel.measured), (channel.basis, channel.strength) == ("z", 1)
    checks.bounded("the outcomes", levels ** len(sites), MOST_OUTCOMES, ": read fewer sites")
    if not is_sharp:
        name = "the sites that are measured weakly, or in x or y,"
        checks.bounded(name, len(sites), MOST_BLURRED_SITES, ": read fewer sites")
        if levels > 2:
            raise ValueError(f"weakly measured sites must have two levels here; got {levels}")

    def outcome(site: int, level: int) -> Operator:
        if is_sharp or site not in channel.measured:
            return projector(site, level)
        up, down = raising(site), lowering(site)
        pauli = {"x": up + down, "y": 1j * (up - down), "z": 1 - 2 * up * down}[channel.basis]
        return (1 + (-1) ** level * channel.strength * pauli) / 2

    return {
        "prob_" + "_".join(map(str, held)): reduce(
            mul, map(outcome, sites[::-1], held, strict=True)
        )
        for held in product(range(levels), repeat=len(sites))
    }


def _solved(
    series: Floats | None, shots: float | None, weights: bool, batch: Any, washout: int, steps: int
) -> Floats:
    """[realization, eigentask, β² and then the weights]."""
    inputs = batch.inputs(washout + steps) if series is None else series[None, : washout + steps]
    if isinstance(batch, Recorded):
        tables = batch.record.features[None, washout : washout + steps]
    else:
        tables = batch.features(inputs, washout)
        shots = _checked_shots(batch.stepper.details(0).get("shots", math.inf))
    found = np.array([_eigentasks(table, shots or math.inf) for table in tables])
    return found if weights else found[..., :1]


def _eigentasks(frequencies: Floats, shots: float) -> Floats:
    steps, count = frequencies.shape
    readings = np.arange(count) // _outcome_count(frequencies)
    # In units in which a reading's own block of G + V, which is E[diag p], is the identity.
    means = frequencies.mean(axis=0)
    unit = np.divide(1, np.sqrt(abs(means)), np.zeros(count), where=means > 1e-13)
    scaled = frequencies * unit / np.sqrt(steps)
    white = np.diag(1.0 * (unit > 0))
    if readings.any():
        sizes, axes = np.linalg.eigh(
            np.where(readings[:, None] == readings, white, scaled.T @ scaled)
        )
        # Every reading sums to 1, so all but one of those sums say nothing.
        white = axes[:, sizes > 1e-9] / np.sqrt(sizes[sizes > 1e-9])
    _, singular, turn = np.linalg.svd(scaled @ white, full_matrices=False)
    # Noise alone spreads the values around 1/S, up to the edge of Marchenko and Pastur's law.
    edge = (1 + (math.sqrt(np.count_nonzero(unit)) + _MARGIN) / math.sqrt(steps)) ** 2 / shots
    resolved = singular[singular**2 > min(edge, 1 - _SUM_TOLERANCE) + _NO_SIGNAL]
    signal = ((resolved**2 - 1 / shots) / (1 - 1 / shots)).clip(max=1)
    vectors = (turn[: len(signal)] @ white.T) * unit / np.sqrt(signal)[:, None]
    largest = np.take_along_axis(vectors, abs(vectors).argmax(axis=1)[:, None], 1)
    found = np.zeros((count, 1 + count))
    found[:, 0] = np.inf
    found[: len(signal)] = np.column_stack([1 / signal - 1, vectors * np.sign(largest)])
    return found


def _outcome_count(frequencies: Floats) -> int:
    """Of one reading. A row holds the same number for each virtual node."""
    readings, count = max(1, round(frequencies[0].sum())), frequencies.shape[1]
    sums = frequencies.reshape(len(frequencies), 1 if count % readings else readings, -1).sum(-1)
    if abs(sums - 1).max() > _SUM_TOLERANCE or frequencies.min() < -_SUM_TOLERANCE:
        raise ValueError(
            "the features must be the frequencies of all outcomes, at least 0 and with the sum 1 "
            f"at each reading; got sums up to {sums.max():.4g}, down to {sums.min():.4g}, and "
            f"values down to {frequencies.min():.4g}: divide counts by their total"
        )
    return count // readings
