"""A reservoir's score on a task, beside those of classical baselines."""

from collections.abc import Iterator
from functools import partial
from itertools import product

import numpy as np
import xarray as xr
from numpy.lib.stride_tricks import sliding_window_view
from scipy.linalg import block_diag

from qrecall.reservoirs import readout
from qrecall.reservoirs._support import checks
from qrecall.reservoirs._support.arrays import Floats
from qrecall.reservoirs.method import Method, Progress, no_progress
from qrecall.reservoirs.simulation import checked_inputs
from qrecall.tasks.capacities.memory import check_lengths
from qrecall.tasks.running.realizations import Batch, Model, Realizations
from qrecall.tasks.standard import Task

_ECHO_STATE_DRAWS = 5
_ECHO_STATE_GRID = {"sr": (0.5, 0.9), "input_scaling": (0.1, 1.0, 3.0), "lr": (0.4, 1.0)}
_JOINED_UNITS = 200
"""Small networks run side by side as one, since their steps are nearly all Python."""


def score(
    model: Model,
    task: Task,
    *,
    method: Method | None = None,
    washout: int | None = None,
    train: int = 2000,
    test: int = 1000,
    workers: int | None = None,
    progress: Progress = no_progress,
) -> xr.Dataset:
    """The mean squared error over the targets' variance, on test data. A constant scores 1.

    Returns:
        `reservoir`, by realization for an ensemble; `linear`, a regression on past inputs; and
        `echo_state`, the median of five reservoirpy networks with as many features. The baselines
        are tuned on the end of the training data, and the reservoir is not.

    >>> from qrecall import Reservoir, narma
    >>> result = score(Reservoir.random("qubit", seed=1, virtual_nodes=4), narma(2))
    >>> bool(result.reservoir < result.linear < 1)
    True
    """
    checks.instance("task", task, Task, "a Task, such as narma(10)")
    realizations = Realizations(model, method, None, workers=workers)
    washout, count = realizations.washout(washout), realizations.feature_count
    check_lengths(train, test, count)
    inputs = checked_inputs(task.inputs, 1)[:, 0]
    targets = checks.real_array("targets", task.targets)
    if targets.shape != inputs.shape or len(inputs) < (total := washout + train + test):
        raise ValueError(
            f"the task must have washout + train + test = {washout + train + test} inputs or more, "
            f"and a target for each; got {len(inputs)} and shape {targets.shape}"
        )
    inputs, targets = inputs[:total], targets[washout:total, None]
    if not np.ptp(targets[train:]):
        raise ValueError(
            "the test targets are constant, so no error can be set against their variance"
        )
    realizations.reserve(32 * total * count)
    lengths = {"washout": washout, "train": train, "test": test}
    run = partial(_errors, inputs=inputs, targets=targets, washout=washout, train=train)
    errors = realizations.run(
        run, "reservoir", {}, progress, task=task.name, task_made_by=task.made_by, **lengths
    )
    tuned = partial(_tuned_error, targets=targets, train=train)
    echo_states = [tuned(_echo_states(inputs, count, seed)) for seed in range(_ECHO_STATE_DRAWS)]
    baselines = {"linear": tuned(_delays(inputs, train)), "echo_state": np.median(echo_states)}
    return xr.Dataset({"reservoir": errors.drop_attrs(), **baselines}, attrs=errors.attrs)


def _normalized_error(features: Floats, targets: Floats, train: int) -> Floats:
    weights, bias = readout.fit(features[..., :train, :], targets[:train])
    misses = features[..., train : len(targets), :] @ weights + bias - targets[train:]
    return (misses**2).mean(axis=(-1, -2)) / max(targets[train:].var(), 1e-300)


def _errors(batch: Batch, inputs: Floats, targets: Floats, washout: int, train: int) -> Floats:
    features = batch.signal(np.tile(inputs, (len(batch.members), 1)), washout)
    return _normalized_error(features, targets, train)


def _tuned_error(candidates: Iterator[Floats], targets: Floats, train: int) -> float:
    best = min(
        (features[-len(targets) :] for features in candidates),
        key=lambda features: _normalized_error(features, targets[:train], train * 4 // 5).item(),
    )
    return _normalized_error(best, targets, train).item()


def _delays(inputs: Floats, train: int) -> Iterator[Floats]:
    for count in (1, 2, 5, 10, 20, 50, 100):
        if count < train / 2:
            yield sliding_window_view(np.pad(inputs, (count - 1, 0), "edge"), count)


def _echo_states(inputs: Floats, units: int, seed: int) -> Iterator[Floats]:
    from reservoirpy import mat_gen, nodes

    signal, networks = 2 * inputs[:, None] - 1, []
    for values in product(*_ECHO_STATE_GRID.values()):
        network = nodes.Reservoir(
            units,
            **dict(zip(_ECHO_STATE_GRID, values, strict=True)),
            # Dense, with a bias: its sparse defaults would cripple a network this small.
            Win=mat_gen.uniform,
            bias=np.random.default_rng(seed).uniform(-0.5, 0.5, units),
            input_connectivity=1.0,
            rc_connectivity=1.0,
            seed=seed,
        )
        network.initialize(signal)
        networks.append(network)
    together = max(1, _JOINED_UNITS // units)
    for first in range(0, len(networks), together):
        group = networks[first : first + together]
        joined = nodes.Reservoir(
            W=block_diag(*(network.W for network in group)),
            Win=np.vstack([network.Win for network in group]),
            bias=np.concatenate([network.bias for network in group]),
            lr=np.repeat([network.lr for network in group], units),
        )
        yield from np.split(joined.run(signal), len(group), axis=1)
