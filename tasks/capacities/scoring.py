"""A reservoir's score on a task, beside those of classical baselines."""

from collections.abc import Callable, Iterable
from functools import partial
from numbers import Real
from typing import Any, Literal

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from qrecall.reservoirs import readout
from qrecall.reservoirs._support import checks
from qrecall.reservoirs._support.arrays import Floats
from qrecall.reservoirs.method import Method, Progress, no_progress
from qrecall.tasks.capacities.baselines import BASELINES, baseline
from qrecall.tasks.capacities.history import tuned_predictions, with_history
from qrecall.tasks.capacities.memory import checked_lengths
from qrecall.tasks.ensembles.listed import Model
from qrecall.tasks.record import Record, Recorded
from qrecall.tasks.running.feeding import checked_series
from qrecall.tasks.running.realizations import Realizations, Source, source_of
from qrecall.tasks.standard import Task

Metric = Callable[[Floats, Floats], float]


def score(
    model: Model | Record,
    task: Task | ArrayLike,
    *,
    metric: Metric | None = None,
    history: int = 1,
    ridge: float | Literal["auto"] | None = None,
    predictions: bool = False,
    baselines: Iterable[str] = tuple(BASELINES),
    method: Method | None = None,
    washout: int | None = None,
    train: int | None = None,
    test: int | None = None,
    workers: int | None = None,
    progress: Progress = no_progress,
) -> xr.Dataset:
    """Train a linear readout of a reservoir on a task, and score it beside classical baselines.

    The task's steps are split in order into a washout, a training part and a test part. The score
    is the mean squared error on the test part, divided by the targets' variance there. Lower is
    better: 0 is perfect, and always answering the mean scores 1.

    Args:
        model: A `Reservoir`, an `Ensemble` or a list of reservoirs; or a `Record` of measured
            features, which takes no `method`.
        task: A `Task`, such as `narma(10)`, whose targets may have several columns. For a `Record`
            an array of targets will do, with a row for each input.
        metric: A function to score with in place of that error, or None. It is called as
            `metric(targets, predictions)` on each column, as scikit-learn's metrics are.
        history: How many steps' features the readout sees, the newest included. More than 1 gives
            back some of the memory that measurement and noise take.
        ridge: The penalty on the readout's squared weights, as `alpha` in scikit-learn's `Ridge`.
            "auto" takes the one with the least leave-one-out error in training, and holds a
            record's noisier features back more. None means "auto" if `history` is above 1, and
            otherwise 0.
        predictions: Whether the result also holds the readout's answers and their targets.
        baselines: Which classical models to score too, of "linear" and "echo_state". They take far
            longer than a small reservoir, and `()` leaves them out.
        method: How the reservoir is evolved, such as `Aer()` or `Shots(1000)`. None means
            `Exact()`.
        washout: How many steps are fed first and not read, so that the reservoir forgets its start.
            None means 1,000, or 3,000 for fermions, or 0 for a record.
        train: How many steps the readout is fitted on. None means 2,000, or four fifths of what is
            left of a record.
        test: How many later steps it is scored on, at least 10. None means 1,000, or the rest of a
            record.
        workers: The most cores to use; None means all. The result does not depend on it.
        progress: A function to call as the work goes on. It gets the number of realizations
            finished since its last call.

    Returns:
        A `Dataset` of these variables. Targets with several columns add a `target` dimension to
        each.

        - `reservoir` is the reservoir's score, by `realization` for an ensemble or a list.
        - `linear` is the score of a linear regression on past inputs.
        - `echo_state` is the median score of five of reservoirpy's echo state networks, with as
          many features as the reservoir.
        - `predictions` and `targets`, if asked for, are by `step`, which numbers the test steps as
          the task's rows.

        The baselines are tuned on the end of the training data, by their squared error, and the
        reservoir is not. The coordinates `step_error`, `left_out`, `start_distance` and `forgotten`
        are those of `memory_capacity`. With `Trajectories`, `sampling_cost` estimates how much of
        the error over the variance comes from sampling, for a mean column.

    Raises:
        ValueError: If the task has fewer rows than `washout`, `train` and `test` together, or if
            there are too few training steps for the readout's weights.

    Examples:
        >>> from qrecall import Reservoir, narma
        >>> result = score(Reservoir.random("qubit", seed=1, virtual_nodes=4), narma(2))
        >>> bool(result.reservoir < result.linear < 1)
        True
    """
    source, chosen = source_of(model, method, None, None, workers), _checked_baselines(baselines)
    checks.instance("metric", metric, Callable | None, "a function of targets and predictions")
    history, ridge = checks.integer("history", history, 1), _checked_ridge(ridge, history)
    counted = 0 if ridge == "auto" else history
    lengths = checked_lengths(source, source.washout(washout), train, test, (2000, 1000), counted)
    (washout, train, _), total = lengths.values(), sum(lengths.values())
    task, inputs = _checked_task(source, task)
    targets = checks.real_array("targets", task.targets)
    if (
        targets.ndim not in (1, 2)
        or not targets.size
        or len(targets) != len(inputs)
        or len(inputs) < total
    ):
        raise ValueError(
            f"the task must have washout + train + test = {total} inputs or more, and a target for "
            f"each; got {len(inputs)} and shape {targets.shape}"
            + ": pass a smaller washout, train or test"
            * (len(inputs) < total)
        )
    inputs, columns = inputs[:total], targets[washout:total].reshape(total - washout, -1)
    if metric is None and not np.ptp(columns[train:], axis=0).all():
        raise ValueError(
            "the test targets are constant, so no error can be set against their variance"
        )
    source.reserve(32 * total * (source.feature_count * history + columns.shape[1]))
    rate = partial(_rated, metric, columns[train:])
    predict = partial(_predicted, inputs, columns, washout, train, history, ridge)
    coords = {"step": np.arange(washout + train, total), "target": np.arange(columns.shape[1])}
    settings = {
        "task": task.name,
        "task_made_by": task.made_by,
        "metric": metric,
        "ridge": ridge or None,
        "history": history if history > 1 else None,
    }
    if predictions:
        answers = source.run(predict, "predictions", coords, progress, **settings, **lengths)
        scores = answers.isel(step=0, drop=True).copy(data=rate(answers.values))
        extras = {"predictions": answers.drop_attrs(), "targets": (list(coords), columns[train:])}
    else:
        run, by_target = partial(_scored, predict, rate), {"target": coords["target"]}
        scores, extras = (
            source.run(run, "reservoir", by_target, progress, **settings, **lengths),
            {},
        )
    for name in chosen:
        found = baseline(name, inputs, columns, train, source.feature_count)
        extras[name] = "target", np.median(rate(found), axis=0)
    result = xr.Dataset({"reservoir": scores.drop_attrs(), **extras}, attrs=scores.attrs)
    return result if targets.ndim > 1 else result.isel(target=0, drop=True)


def _checked_baselines(baselines: Iterable[str]) -> list[str]:
    names = (
        [baselines]
        if isinstance(baselines, str)
        else list(checks.instance("baselines", baselines, Iterable, "a list of names"))
    )
    for name in names:
        checks.choice("baselines", name, BASELINES)
    return names


def _checked_ridge(ridge: Any, history: int) -> Any:
    if ridge is None:
        return "auto" if history > 1 else 0.0
    if isinstance(ridge, str):
        checks.choice("ridge, unless it is a number,", ridge, ["auto"])
        return ridge
    return checks.real("ridge", ridge, 0)


def _checked_task(source: Source, task: Any) -> tuple[Task, Floats]:
    if isinstance(source, Realizations):
        checks.instance("task", task, Task, "a Task, such as narma(10)")
        return task, checked_series(source.cycles, task.inputs)
    task = task if isinstance(task, Task) else Task("targets", source.record.inputs, task)
    inputs = checks.real_array("inputs", task.inputs)
    is_one_series = inputs.ndim == 2 and (inputs == inputs[:, :1]).all()
    return task, inputs[:, 0] if is_one_series else np.atleast_1d(inputs)


def _predicted(
    inputs: Floats, targets: Floats, washout: int, train: int, history: int, ridge: Any, batch: Any
) -> Floats:
    lead = min(history - 1, washout)
    features = batch.signal(inputs[None], washout - lead)
    stacking = partial(with_history, history=history, lead=lead) if history > 1 else None
    batch.charge(targets[None], 1 / targets.shape[1], stacking)
    if ridge == "auto":
        noise = (
            batch.noise(slice(washout, washout + train)) if isinstance(batch, Recorded) else None
        )
        stacked = with_history(features / (1 if noise is None else noise), history, lead)
        return np.array([tuned_predictions(own, targets, train) for own in stacked])
    features = with_history(features, history, lead) if history > 1 else features
    if not ridge:
        return readout.predictions(features, targets, train)
    # No penalty exceeds 1 in these units. A faint feature's would make all the rest seem rounding.
    own = np.repeat(batch.unit, history) if np.ndim(batch.unit) else batch.unit
    unit = np.maximum(own, ridge**0.5)
    features = features * (own / unit)
    return readout.predictions(features, targets, train, (ridge**0.5 / unit) ** 2)


def _rated(metric: Metric | None, targets: Floats, predictions: Floats) -> Floats:
    """From predictions [..., step, target]."""
    if metric is None:
        return readout.normalized_error(predictions, targets)
    each = np.vectorize(partial(_one_rating, metric), [float], signature="(n),(n)->()")
    return each(targets.T, predictions.mT)


def _one_rating(metric: Metric, targets: Floats, predictions: Floats) -> float:
    # Copies, since a metric may work in place.
    rating = np.squeeze(metric(targets.copy(), predictions.copy()))[()]
    return checks.instance("what metric returns", rating, Real | np.bool_, "one real number")


def _scored(
    predict: Callable[[Any], Floats], rate: Callable[[Floats], Floats], batch: Any
) -> Floats:
    return rate(predict(batch))
