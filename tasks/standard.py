"""The field's standard tasks. Target k is what to answer once inputs up to k have been fed."""

from dataclasses import dataclass, field

import numpy as np
lazy from reservoirpy import datasets

from qrecall.reservoirs._support import checks
from qrecall.reservoirs._support.arrays import Floats
from qrecall.reservoirs._support.seeds import seeded

MOST_STEPS = 10**7
_TRANSIENT = 500


@dataclass(frozen=True, eq=False)
class Task:
    """A series of inputs and the answers that are wanted, for `score`.

    `narma`, `parity`, `mackey_glass` and `lorenz` make the standard ones. Your own needs as many
    rows as the `washout`, `train` and `test` of `score` together. It keeps each argument as an
    attribute of the same name.

    Args:
        name: What the task is called in the result's attributes.
        inputs: One input for each step, in any form that `simulate` takes for the reservoir. A
            single series is fed to every input column.
        targets: One number for each step, or a row of several. Target k is what to answer once the
            inputs up to k have been fed.
        made_by: The call that makes it again, which `score` records, or None.

    Examples:
        >>> from qrecall import Reservoir, score
        >>> u = np.random.default_rng(0).random(4000)
        >>> task = Task("previous input", u, np.roll(u, 1))
        >>> bool(score(Reservoir.random("qubit", seed=1), task, baselines=()).reservoir < 0.5)
        True
    """

    name: str
    inputs: Floats = field(repr=False)
    targets: Floats = field(repr=False)
    made_by: str | None = field(default=None, repr=False)


def narma(order: int = 10, steps: int = 6000, seed: int = 0) -> Task:
    """Make the NARMA task, whose target is a nonlinear function of many past inputs.

    The inputs are uniform on [0, 1]. With v = 0.2 · input and n for the order, the target is

    `y[k] = 0.3 y[k-1] + 0.05 y[k-1] (y[k-1] + ... + y[k-n]) + 1.5 v[k-n+1] v[k] + 0.1`,

    and for n = 2 it is `y[k] = 0.4 y[k-1] + 0.4 y[k-1] y[k-2] + 0.6 v[k]³ + 0.1`. So target k
    already depends on input k, where some libraries shift it by one step.

    Args:
        order: How many steps back the recurrence reaches, from 2 to 20.
        steps: How many inputs and targets to make, up to ten million.
        seed: The seed of the inputs.

    Returns:
        A `Task`, for `score`.

    Examples:
        >>> narma(5, steps=100).targets.shape
        (100,)
    """
    if checks.integer("order", order, 2) > 20:
        raise ValueError(f"order must be at most 20, past which the series diverges; got {order}")
    inputs = seeded(seed).random(_TRANSIENT + checks.bounded("steps", steps, MOST_STEPS))
    v, y = (0.2 * inputs).tolist(), [0.0] * order
    for k in range(order, len(v)):
        if order == 2:
            y.append(0.4 * y[-1] + 0.4 * y[-1] * y[-2] + 0.6 * v[k] ** 3 + 0.1)
        else:
            y.append(y[-1] * (0.3 + 0.05 * sum(y[-order:])) + 1.5 * v[k - order + 1] * v[k] + 0.1)
    call = f"narma({order}, {steps=}, {seed=})"
    return Task(f"NARMA-{order}", inputs[_TRANSIENT:], np.array(y[_TRANSIENT:]), call)


def parity(bits: int = 2, steps: int = 6000, seed: int = 0) -> Task:
    """Make the task of telling whether the newest few random bits hold an odd number of ones.

    Args:
        bits: How many of the newest inputs count, the present one included.
        steps: How many inputs and targets to make, up to ten million.
        seed: The seed of the bits.

    Returns:
        A `Task`, for `score`. Its inputs are 0 or 1, and a target is 1 for an odd number.

    Examples:
        >>> task = parity(2, steps=100)
        >>> np.array_equal(task.targets[1:], task.inputs[1:] != task.inputs[:-1])
        True
    """
    count = (
        checks.bounded("bits", bits, MOST_STEPS) + checks.bounded("steps", steps, MOST_STEPS) - 1
    )
    drawn = seeded(seed).integers(2, size=count).astype(float)
    ones = np.append(0, drawn.cumsum())
    call = f"parity({bits}, {steps=}, {seed=})"
    return Task(f"parity-{bits}", drawn[bits - 1 :], (ones[bits:] - ones[:-bits]) % 2, call)


def _ahead(name: str, series: Floats, low: float, high: float, horizon: int, call: str) -> Task:
    """Scaled by the attractor's known range, so that no future value sets the scale."""
    scaled = (series[_TRANSIENT:, 0] - low) / (high - low)
    return Task(f"{name}, {horizon} ahead", scaled[:-horizon], scaled[horizon:], call)


def _length(steps: int, horizon: int) -> int:
    return (
        _TRANSIENT
        + checks.bounded("steps", steps, MOST_STEPS)
        + checks.bounded("horizon", horizon, MOST_STEPS)
    )


def mackey_glass(horizon: int = 10, steps: int = 6000, seed: int = 0) -> Task:
    """Make the task of predicting the chaotic Mackey-Glass series, with the delay τ = 17.

    Args:
        horizon: How many samples ahead to predict. Samples are one unit of time apart.
        steps: How many inputs and targets to make, up to ten million.
        seed: The seed of the series' start.

    Returns:
        A `Task`, for `score`. Its inputs are the series, scaled into [0, 1], and its targets are
        the same series `horizon` steps later.

    Examples:
        >>> task = mackey_glass(horizon=10, steps=100)
        >>> np.array_equal(task.targets[:-10], task.inputs[10:])
        True
    """

    series = datasets.mackey_glass(_length(steps, horizon), seed=checks.integer("seed", seed))
    return _ahead(
        "Mackey-Glass", series, 0.2, 1.5, horizon, f"mackey_glass({horizon}, {steps=}, {seed=})"
    )


def lorenz(horizon: int = 5, steps: int = 6000, seed: int = 0) -> Task:
    """Make the task of predicting the x coordinate of the chaotic Lorenz system.

    Args:
        horizon: How many samples ahead to predict. Samples are 0.03 units of time apart.
        steps: How many inputs and targets to make, up to ten million.
        seed: The seed of the system's start.

    Returns:
        A `Task`, for `score`. Its inputs are x, scaled into [0, 1], and its targets are the same
        series `horizon` steps later.

    Examples:
        >>> lorenz(horizon=5, steps=100).name
        'Lorenz, 5 ahead'
    """

    series = datasets.lorenz(_length(steps, horizon), x0=1 + seeded(seed).random(3))
    return _ahead("Lorenz", series, -21, 21, horizon, f"lorenz({horizon}, {steps=}, {seed=})")
