"""Linear and nonlinear memory capacity, and parity capacity."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, Literal, get_args

import numpy as np
import xarray as xr
from numpy.lib.stride_tricks import sliding_window_view

from qrecall.reservoirs import readout
from qrecall.reservoirs._support import checks
from qrecall.reservoirs._support.arrays import Floats, Integers
from qrecall.reservoirs.method import Method, Progress, no_progress
from qrecall.reservoirs.spaces.state import Initial
from qrecall.tasks.ensembles.listed import Model
from qrecall.tasks.record import Record
from qrecall.tasks.running.batch import INPUTS
from qrecall.tasks.running.realizations import Source, source_of

FEWEST_TEST_STEPS = 10
_DELAYS_AT_ONCE = 16
InputRange = Literal["unit", "symmetric"]
Inputs = Literal["uniform", "binary"]
_Targets = Callable[[Integers], Floats]
"""From some delays to their targets, as [realization, delay, step after the washout]."""


def checked_lengths(
    source: Source,
    washout: int,
    train: int | None,
    test: int | None,
    usual: tuple[int, int],
    history: int = 1,
) -> dict[str, int]:
    """For a readout of this many steps' features; 0 where a tuned penalty lets it take any."""
    given = {"train": train, "test": test}
    lengths, weights = (
        source.lengths(washout, given, dict(zip(given, usual, strict=True))),
        source.feature_count * history + 1 if history else FEWEST_TEST_STEPS,
    )
    if lengths["train"] <= weights:
        raise ValueError(
            f"too few samples: train must exceed the {weights} weights that it fits; got "
            f"train={lengths['train']}: pass train={10 * weights} or more, or read fewer features"
        )
    if lengths["test"] < FEWEST_TEST_STEPS:
        raise ValueError(
            f"too few samples: test must be at least {FEWEST_TEST_STEPS}, since chance alone "
            f"scores about 1/test; got test={lengths['test']}: pass test=300"
        )
    return {"washout": washout, **lengths}


def memory_capacity(
    model: Model | Record,
    delays: int | Iterable[int] = range(1, 9),
    *,
    degree: int | Iterable[int] = 1,
    encoding: InputRange = "unit",
    inputs: Inputs = "uniform",
    method: Method | None = None,
    washout: int | None = None,
    train: int | None = None,
    test: int | None = None,
    seed: int | None = None,
    initial: Initial = None,
    check_start: bool = True,
    workers: int | None = None,
    progress: Progress = no_progress,
) -> xr.DataArray:
    """Measure how well a reservoir's features recall the inputs of earlier steps.

    Each reservoir is fed one series of random inputs u. For each delay and degree, a linear readout
    is fitted on the training steps to give `u[k - delay] ** degree` from the features of step k.
    The capacity is the squared correlation r² of its answers with that target on the test steps. It
    is 1 for perfect recall, and about 1/`test` by chance.

    With inputs in [0, 1], `degree=2` mostly measures linear memory. A straight line in u explains
    15/16 of the variance of u², so a reservoir that only stores u already scores 0.94. To measure
    nonlinear memory, use `information_capacity`, whose targets are orthogonal to each other.
    `encoding="symmetric"` also does so at degree 2, since s² is uncorrelated with s; but a line
    still explains 84% of s³.

    Args:
        model: A `Reservoir`, an `Ensemble` or a list of reservoirs; or a `Record` of measured
            features, which takes no `method`, `seed` or `initial`.
        delays: How many steps back to recall: one whole number from 0 up, or several.
        degree: The power of the input to recall: one whole number, or several for a `degree`
            dimension.
        encoding: "unit" recalls powers of u, and "symmetric" powers of s = 2u − 1, which lies in
            [−1, 1]. It changes only the targets: the reservoir is fed u either way.
        inputs: "uniform" feeds numbers that are uniform on [0, 1], and "binary" feeds random bits.
            A record has its own.
        method: How the reservoir is evolved, such as `Aer()` or `Shots(1000)`. None means
            `Exact()`.
        washout: How many steps are fed first and not read, so that the reservoir forgets its start.
            None means 1,000, or 3,000 for fermions, or 0 for a record, but never less than the
            longest delay.
        train: How many steps the readout is fitted on. None means 1,200, or four fifths of what is
            left of a record.
        test: How many later steps it is scored on, at least 10. None means 300, or the rest of a
            record.
        seed: The seed of the random inputs. None means the ensemble's seed, or 0 for other models.
        initial: The state to start from: one occupation for each site, a state vector, a density
            matrix, or the `state` of an earlier run. None means that all sites are empty.
        check_start: Whether to find out if the washout was long enough, which takes a further run.
        workers: The most cores to use; None means all. The result does not depend on it.
        progress: A function to call as the work goes on. It gets the number of realizations
            finished since its last call.

    Returns:
        A `DataArray` named "capacity", by (`realization`, `degree`, `delay`). `realization` is
        there only for an ensemble or a list. `degree` is a dimension only if it was given as a
        list. The attributes hold the settings that are needed to run it again. For a simulated
        reservoir, the coordinates say how far to trust each realization:

        - `start_distance` is how far apart an empty and a filled start still are after the washout,
          and `forgotten` is whether that is below 1e-9. Where it is not, the result can depend a
          little on the start, and a longer `washout` reduces that. Both need `check_start`.
        - `step_error` is the method's error in one step, as in `Run.error`. `left_out` counts the
          directions of the features that were too faint for the method to resolve, and that the
          readout did not get.
        - `sampling_cost`, with `Trajectories`, estimates how much larger the sum of the capacities
          would be without sampling error.
        - `protocol`, with `Shots` or `Device`, names how the steps were measured.

    Raises:
        ValueError: If `washout` is shorter than the longest delay, or `train` does not exceed the
            readout's weights, which are one more than the features.

    Examples:
        >>> from qrecall import Ensemble
        >>> memory_capacity(Ensemble("fermion", size=5), delays=[1, 2, 4]).sizes
        Frozen({'realization': 5, 'delay': 3})
    """
    source = source_of(model, method, seed, initial, workers)
    task = DelayTask(source, delays, washout, train, test, check_start)
    return task.powers(degree, encoding, inputs)(progress)


def parity_capacity(
    model: Model | Record,
    delays: int | Iterable[int] = range(1, 9),
    *,
    method: Method | None = None,
    washout: int | None = None,
    train: int | None = None,
    test: int | None = None,
    seed: int | None = None,
    initial: Initial = None,
    check_start: bool = True,
    workers: int | None = None,
    progress: Progress = no_progress,
) -> xr.DataArray:
    """Measure how well a reservoir's features give the parity of its newest input bits.

    This is Fujii and Nakajima's parity check. The inputs are random bits, and the target at step k
    is the sum of `u[k - delay]` to `u[k]`, modulo 2. Past delay 0 that is not linear in the bits,
    so it tests nonlinear memory. The capacity is the squared correlation r² of a linear readout's
    answers with that target on the test steps.

    Args:
        model: A `Reservoir`, an `Ensemble` or a list of reservoirs; or a `Record` of measured
            features, which takes no `method`, `seed` or `initial`. A record's inputs must be bits.
        delays: How many steps back the oldest bit lies: one whole number from 0 up, or several.
        method: How the reservoir is evolved, such as `Aer()` or `Shots(1000)`. None means
            `Exact()`.
        washout: How many steps are fed first and not read, so that the reservoir forgets its start.
            None means 1,000, or 3,000 for fermions, or 0 for a record, but never less than the
            longest delay.
        train: How many steps the readout is fitted on. None means 1,200, or four fifths of what is
            left of a record.
        test: How many later steps it is scored on, at least 10. None means 300, or the rest of a
            record.
        seed: The seed of the random inputs. None means the ensemble's seed, or 0 for other models.
        initial: The state to start from: one occupation for each site, a state vector, a density
            matrix, or the `state` of an earlier run. None means that all sites are empty.
        check_start: Whether to find out if the washout was long enough, which takes a further run.
        workers: The most cores to use; None means all. The result does not depend on it.
        progress: A function to call as the work goes on. It gets the number of realizations
            finished since its last call.

    Returns:
        A `DataArray` named "capacity", from 0 to 1, by (`realization`, `delay`). `realization` is
        there only for an ensemble or a list. The coordinates `step_error`, `left_out`,
        `start_distance` and `forgotten` are those of `memory_capacity`.

    Examples:
        >>> from qrecall import Reservoir
        >>> spins = Reservoir.random("ising", 5, seed=1, dt=8.0, virtual_nodes=10)
        >>> bool(parity_capacity(spins, delays=1) > 0.99)
        True
    """
    source = source_of(model, method, seed, initial, workers)
    return DelayTask(source, delays, washout, train, test, check_start).parity()(progress)


class DelayTask:
    """Targets by delay. Checking and running are apart, so that several can be checked first."""

    def __init__(
        self,
        source: Source,
        delays: int | Iterable[int],
        washout: int | None,
        train: int | None,
        test: int | None,
        check_start: bool = True,
    ) -> None:
        self._source, self._check_start = source, check_start
        self._delays = checks.distinct_integers("delays", delays, 0)
        longest = int(self._delays.max())
        if washout is None:
            washout = max(source.washout(None), longest)
        elif checks.integer("washout", washout) < longest:
            raise ValueError(
                f"washout must be at least the longest delay, {longest}, so that every target "
                f"has been fed; got washout={washout}"
            )
        self._lengths = checked_lengths(source, washout, train, test, (1200, 300))
        columns = source.feature_count + min(len(self._delays), _DELAYS_AT_ONCE)
        scored = sum(self._lengths.values()) - washout
        source.reserve(
            24 * washout + 32 * scored * columns + 16 * len(self._delays), "steps or delays"
        )

    def powers(
        self, degree: int | Iterable[int], encoding: InputRange = "unit", inputs: Inputs = "uniform"
    ) -> Callable[[Progress], xr.DataArray]:
        checks.choice("encoding", encoding, get_args(InputRange))
        checks.choice("inputs", inputs, INPUTS)
        degrees = checks.distinct_integers("degree", degree, 1)
        targets = partial(_powers, degrees=degrees, symmetric=encoding == "symmetric")
        rare = {} if inputs == "uniform" else {"inputs": inputs}

        def run(progress: Progress) -> xr.DataArray:
            result = self._run(
                targets, inputs, {"degree": degrees}, progress, encoding=encoding, **rare
            )
            return result if isinstance(degree, Iterable) else result.isel(degree=0)

        return run

    def parity(self) -> Callable[[Progress], xr.DataArray]:
        return partial(self._run, _parities, "binary", {}, inputs="binary", target="parity")

    def _run(
        self,
        targets: Any,
        kind: str,
        coords: dict[str, Any],
        progress: Progress,
        /,
        **settings: Any,
    ) -> xr.DataArray:
        coords = {**coords, "delay": self._delays}
        task = partial(self._capacities, targets, kind, list(map(len, coords.values())))
        return self._source.run(task, "capacity", coords, progress, **settings, **self._lengths)

    def _capacities(self, targets: Any, kind: str, shape: list[int], batch: Any) -> Floats:
        washout, inputs = self._lengths["washout"], batch.inputs(sum(self._lengths.values()), kind)
        series = targets(inputs, washout)
        score = readout.scorer(
            batch.signal(inputs, washout, self._check_start), self._lengths["train"]
        )
        some = np.split(self._delays, range(_DELAYS_AT_ONCE, len(self._delays), _DELAYS_AT_ONCE))
        values = []
        for wanted in (delayed(delays).mT for delayed in series for delays in some):
            values.append(score(wanted))
            batch.charge(wanted)
        return np.hstack(values).reshape(len(inputs), *shape)


def _delayed(series: Floats, washout: int) -> _Targets:
    windows = sliding_window_view(series, series.shape[1] - washout, axis=1)
    return lambda delays: windows[:, washout - delays]


def _powers(inputs: Floats, washout: int, degrees: Integers, symmetric: bool) -> Iterator[_Targets]:
    values = 2 * inputs - 1 if symmetric else inputs
    return (_delayed(values ** int(power), washout) for power in degrees)


def _parities(inputs: Floats, washout: int) -> list[_Targets]:
    ones = inputs.cumsum(axis=1)
    earlier = _delayed(ones - inputs, washout)
    return [lambda delays: (ones[:, None, washout:] - earlier(delays)) % 2]
