"""Linear and nonlinear memory capacity."""

from collections.abc import Iterable
from typing import Literal, get_args

import numpy as np
import xarray as xr
from numpy.lib.stride_tricks import sliding_window_view

from qrecall.reservoirs import readout
from qrecall.reservoirs._support import checks
from qrecall.reservoirs._support.arrays import Floats
from qrecall.reservoirs.method import Method, Progress, no_progress
from qrecall.reservoirs.spaces.state import Initial
from qrecall.tasks.running.realizations import Batch, Model, Realizations

FEWEST_TEST_STEPS = 10
_DELAYS_AT_ONCE = 16
InputRange = Literal["unit", "symmetric"]


def check_lengths(train: int, test: int, features: int) -> None:
    if checks.integer("train", train) <= features + 1:
        raise ValueError(
            f"too few samples: train must exceed the {features + 1} weights that it fits; got "
            f"train={train}: pass train={10 * (features + 1)} or more, or read fewer features"
        )
    if checks.integer("test", test) < FEWEST_TEST_STEPS:
        raise ValueError(
            f"too few samples: test must be at least {FEWEST_TEST_STEPS}, since chance alone "
            f"scores about 1/test; got test={test}: pass test=300"
        )


def memory_capacity(
    model: Model,
    delays: int | Iterable[int] = range(1, 9),
    *,
    degree: int | Iterable[int] = 1,
    encoding: InputRange = "unit",
    method: Method | None = None,
    washout: int | None = None,
    train: int = 1200,
    test: int = 300,
    seed: int | None = None,
    initial: Initial = None,
    check_start: bool = True,
    workers: int | None = None,
    progress: Progress = no_progress,
) -> xr.DataArray:
    """How well a linear readout recalls u[k − delay] ** degree, as r² on test data.

    Each realization is fed one series of uniform inputs, which serves every delay and degree.

    Args:
        model: A `Reservoir` or an `Ensemble`.
        degree: One power, or several for a `degree` dimension.
        encoding: "symmetric" recalls powers of s = 2u − 1, in [−1, 1], in place of u.
        washout: Steps fed before training. By default 1,000, or 3,000 for fermions, and at least
            the longest delay.
        seed: Of the inputs. By default the ensemble's seed, or 0.
        initial: As for `simulate`.
        check_start: Also find whether the washout was long enough, in the coordinates
            `start_distance` and `forgotten`.
        workers: Cores to use. All by default; the results do not depend on it.
        progress: Called with the number of realizations finished since its last call.

    Returns:
        Capacities by (realization, degree, delay), without `realization` for one reservoir and
        without `degree` for one degree. The coordinate `step_error` is each run's `error`, and
        `left_out` counts the model's directions that were too faint for the method to resolve.

    >>> from qrecall import Ensemble
    >>> memory_capacity(Ensemble("fermion", size=5), delays=[1, 2, 4]).sizes
    Frozen({'realization': 5, 'delay': 3})
    """
    task = MemoryTask(
        model,
        delays,
        degree,
        method,
        washout,
        train,
        test,
        seed,
        initial,
        workers,
        encoding,
        check_start,
    )
    return task.run(progress)


class MemoryTask:
    """`memory_capacity` in two parts, so that several can be checked before any runs."""

    def __init__(
        self,
        model: Model,
        delays: int | Iterable[int],
        degree: int | Iterable[int],
        method: Method | None,
        washout: int | None,
        train: int,
        test: int,
        seed: int | None,
        initial: Initial = None,
        workers: int | None = None,
        encoding: InputRange = "unit",
        check_start: bool = True,
    ) -> None:
        checks.choice("encoding", encoding, get_args(InputRange))
        self._encoding, self._check_start = encoding, check_start
        self.realizations = realizations = Realizations(model, method, seed, initial, workers)
        self._delays = checks.distinct_integers("delays", delays, 0)
        self._degrees = checks.distinct_integers("degree", degree, 1)
        self._several_degrees = isinstance(degree, Iterable)
        longest = int(self._delays.max())
        if washout is None:
            washout = max(realizations.washout(None), longest)
        elif checks.integer("washout", washout) < longest:
            raise ValueError(
                f"washout must be at least the longest delay, {longest}, so that every target "
                f"has been fed; got washout={washout}"
            )
        check_lengths(train, test, realizations.feature_count)
        self._washout, self._train, self._test = washout, train, test
        columns = realizations.feature_count + min(len(self._delays), _DELAYS_AT_ONCE)
        values = len(self._delays) * len(self._degrees)
        needed = 24 * washout + 32 * (train + test) * columns + 16 * values
        realizations.reserve(needed, "steps, delays or degrees")

    def run(self, progress: Progress) -> xr.DataArray:
        lengths = {"washout": self._washout, "train": self._train, "test": self._test}
        coords = {"degree": self._degrees, "delay": self._delays}
        result = self.realizations.run(
            self._capacities, "capacity", coords, progress, encoding=self._encoding, **lengths
        )
        return result if self._several_degrees else result.isel(degree=0)

    def _capacities(self, batch: Batch) -> Floats:
        inputs = batch.uniform_inputs(self._washout + self._train + self._test)
        features = batch.signal(inputs, self._washout, self._check_start)
        inputs = inputs if self._encoding == "unit" else 2 * inputs - 1
        score, values = readout.scorer(features, self._train), []
        for power in self._degrees:
            windows = sliding_window_view(inputs ** int(power), features.shape[1], axis=1)
            for first in range(0, len(self._delays), _DELAYS_AT_ONCE):
                delays = self._delays[first : first + _DELAYS_AT_ONCE]
                values.append(score(windows[:, self._washout - delays].mT))
        return np.hstack(values).reshape(len(inputs), len(self._degrees), len(self._delays))
