"""Drive one reservoir with a series of inputs."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import ArrayLike

from qrecall.reservoirs._support.arrays import Floats
from qrecall.reservoirs.live import Live, checked_reservoir
from qrecall.reservoirs.method import Method, Progress, no_progress
from qrecall.reservoirs.model.reservoir import Reservoir
from qrecall.reservoirs.spaces.state import Initial, State


@dataclass(frozen=True, eq=False)
class Run:
    """The features of a reservoir's run, and the state in which it ended. `simulate` returns one.

    Attributes:
        features: The observables' expectation values, with a row for each input and a column for
            each of `names`. A row is read after its input has been fed.
        names: The features' names, such as "n0" for ⟨n_0⟩ and "hop0_1" for Re⟨a_0† a_1⟩.
        state: The `State` after the last step. Pass it as `initial` to carry on.
        details: A dict of what the method chose. `Exact` names its "engine", a product formula
            gives its "order" and "steps", and `Shots` gives its "shots" and "protocol".
        errors: With `Trajectories`, the features' standard errors, in their shape. Otherwise None.

    Examples:
        >>> run = simulate(Reservoir("qubit", [[0, 1], [1, 0]]), [0.2, 0.7])
        >>> run.features.shape, run.names, run.error
        ((2, 3), ('n0', 'hop0_1', 'n1'), 0.0)
    """

    features: Floats = field(repr=False)
    names: tuple[str, ...]
    state: State
    details: Mapping[str, Any]
    errors: Floats | None = field(default=None, repr=False)

    @property
    def error(self) -> float:
        """How far the method's step is from the exact one. It is 0 for `Exact`.

        For a circuit this is the spectral norm of the difference of the two unitaries; `Trotter`
        and `Compact` say what it is for other models. It leaves out noise and shots. Where
        `details["error_is_bound"]` is true, it is only an upper bound.
        """
        return float(self.details.get("error", 0))


def simulate(
    reservoir: Reservoir,
    inputs: ArrayLike,
    method: Method | None = None,
    *,
    initial: Initial = None,
    workers: int | None = None,
    progress: Progress = no_progress,
) -> Run:
    """Feed inputs to a reservoir, one at each step, and read its features after each.

    Args:
        reservoir: The `Reservoir` to run.
        inputs: One input for each step. By default these are numbers in [0, 1]: one series, or an
            array with a column for each input site. A `Drive`, or a circuit with parameters, takes
            any real numbers, with a column for each term or parameter. `Inject("states")` takes
            state vectors or density matrices.
        method: How the reservoir is evolved, such as `Aer()` or `Shots(1000)`. None means
            `Exact()`.
        initial: The state to start from: one occupation for each site, a state vector, a density
            matrix, or the `state` of an earlier run. None means that all sites are empty.
        workers: The most cores to use; None means all. The result does not depend on it.
        progress: A function to call as the work goes on. It gets the number of steps finished since
            its last call.

    Returns:
        A `Run`, whose `features` have a row for each input.

    Raises:
        ValueError: If an input is out of range, or the method cannot run this reservoir.
        TooLargeError: If the run would not fit in memory, or is past the method's size limit.

    Examples:
        >>> import numpy as np
        >>> run = simulate(Reservoir("qubit", [[0, 1], [1, 0]], dt=np.pi / 2), [0.25])
        >>> abs(run.features).round(2)
        array([[0.  , 0.  , 0.75]])
    """
    values = checked_reservoir(reservoir).cycle.replace.checked(inputs)
    live = Live(reservoir, method, initial, workers, len(values))
    return Run(live._fed(values, progress), live.names, live.state, live.details, live.errors)
