"""A reservoir that is set up once and then fed as its inputs come, as in a closed loop."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from qrecall.reservoirs._support import checks
from qrecall.reservoirs._support.arrays import Floats
from qrecall.reservoirs._support.quotas import require_memory
from qrecall.reservoirs._support.resources import worker_count
from qrecall.reservoirs.exact import Exact
from qrecall.reservoirs.method import Method, Progress, no_progress
from qrecall.reservoirs.model.reservoir import Reservoir
from qrecall.reservoirs.spaces.state import Initial, State, checked_start
from qrecall.reservoirs.spaces.two_point import state_of


def checked_reservoir(reservoir: Any) -> Reservoir:
    return checks.instance("reservoir", reservoir, Reservoir, "a Reservoir, such as ensemble[0]")


def checked_method(method: object) -> Method:
    wanted = "a reservoir method, such as Exact() or Aer(Trotter())"
    return Exact() if method is None else checks.instance("method", method, Method, wanted)


class Live:
    """A running reservoir that waits for its next input. `start` returns one.

    An input that is refused, or a `feed` that is interrupted, leaves it where it was.

    Examples:
        >>> live = start(Reservoir.random("qubit", seed=1))
        >>> live.feed([0.2, 0.7, 0.4]).shape, live.step(0.9).shape
        ((3, 10), (10,))
    """

    def __init__(
        self,
        reservoir: Reservoir,
        method: Method | None,
        initial: Initial,
        workers: int | None,
        rows: int = 1,
    ) -> None:
        """`rows` of features must fit in memory too."""
        self._cycle = cycle = checked_reservoir(reservoir).cycle
        method, threads = checked_method(method), worker_count(workers)
        self._memory, self._count = method.footprint(cycle).memory, cycle.feature_count
        self._require_room(rows)
        self._start, self._is_at_start = checked_start(cycle.space, initial), True
        self._stepper = method.start([cycle], self._start, threads)
        self._inputs = np.empty((1, 1, cycle.replace.columns))
        self._takes_one_number = cycle.replace.columns == cycle.replace.sites

    def _require_room(self, rows: int) -> None:
        require_memory(
            self._memory + 8 * rows * self._count,
            f"a run of {rows:,} steps with {self._count:,} features",
            "feed the inputs in parts, with start(...).feed",
        )

    def step(self, u: ArrayLike) -> Floats:
        """Feed one input.

        Args:
            u: What the reservoir takes in one step: a number, a row with a number for each input
                column, or for `Inject("states")` a state.

        Returns:
            The step's features, as an array in the order of `names`.
        """
        # The full check would take longer than a small reservoir's step.
        is_sound = self._takes_one_number and isinstance(u, float) and 0 <= u <= 1
        self._inputs[0] = u if is_sound else self._cycle.replace.checked([u])
        features = np.empty((1, 1, self._count))
        self._stepper.advance(self._inputs, features, no_progress)
        self._is_at_start = False
        return features[0, 0]

    def feed(self, inputs: ArrayLike, *, progress: Progress = no_progress) -> Floats:
        """Feed a series of inputs, one at each step.

        Args:
            inputs: One input for each step, in any form that `simulate` takes.
            progress: A function to call as the work goes on. It gets the number of steps finished
                since its last call.

        Returns:
            The features, with a row for each input and a column for each of `names`.
        """
        values = self._cycle.replace.checked(inputs)
        self._require_room(len(values))
        restore, was_at_start = self._stepper.checkpoint(), self._is_at_start
        try:
            return self._fed(values, progress)
        except BaseException:
            restore()
            self._is_at_start = was_at_start
            raise

    def _fed(self, values: Floats, progress: Progress) -> Floats:
        features, self._is_at_start = np.empty((len(values), self._count)), False
        self._stepper.advance(values[None], features[None], progress)
        return features

    @property
    def names(self) -> tuple[str, ...]:
        """The features' names."""
        return self._cycle.feature_names

    @property
    def state(self) -> State:
        """The present `State`. Later steps do not change the object that is returned."""
        if self._is_at_start:
            return state_of(self._cycle.space, self._start)
        return self._stepper.state(0)

    @property
    def errors(self) -> Floats | None:
        """With `Trajectories`, the standard errors of the last call's features; or else None.

        They have a row for each input of the last `step` or `feed`.
        """
        sampling = getattr(self._stepper, "sampling", None)
        return sampling and sampling.errors[0]

    @property
    def details(self) -> Mapping[str, Any]:
        """What the method chose, such as its "engine". The keys are those of `Run.details`."""
        return self._stepper.details(0)


def start(
    reservoir: Reservoir,
    method: Method | None = None,
    *,
    initial: Initial = None,
    workers: int | None = None,
) -> Live:
    """Set a reservoir up to be fed step by step, as when inputs depend on its own features.

    Args:
        reservoir: The `Reservoir` to run.
        method: How the reservoir is evolved, such as `Aer()` or `Shots(1000)`. None means
            `Exact()`.
        initial: The state to start from: one occupation for each site, a state vector, a density
            matrix, or the `state` of an earlier run. None means that all sites are empty.
        workers: The most cores to use; None means all. The result does not depend on it.

    Returns:
        A `Live`, whose steps give the features that `simulate` would for the same inputs.

    Examples:
        >>> live, u = start(Reservoir.random("qubit", seed=1)), 0.3
        >>> for _ in range(100):
        ...     u = live.step(u)[0]
        >>> bool(0 <= u <= 1)
        True
    """
    return Live(reservoir, method, initial, workers)
