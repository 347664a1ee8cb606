"""Drive one reservoir with a series of inputs."""

from collections.abc import Mapping
from dataclasses import dataclass, field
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
from qrecall.reservoirs.spaces.moments import space_of
from qrecall.reservoirs.spaces.state import Initial, State, initial_state


@dataclass(frozen=True, eq=False)
class Run:
    """The result of `simulate`.

    Attributes:
        features: One row an input, one column a name.
        names: The features' labels.
        state: The state after the last step.
        details: What the method chose, such as the Trotter "order" and "steps".
    """

    features: Floats = field(repr=False)
    names: tuple[str, ...]
    state: State
    details: Mapping[str, Any]

    @property
    def error(self) -> float:
        """The spectral distance of one step from the exact step: 0 for `Exact`.

        It leaves out noise and shots, and is only a bound where `details["error_is_bound"]`.
        """
        return float(self.details["error"])


def checked_reservoir(reservoir: Any) -> Reservoir:
    return checks.instance("reservoir", reservoir, Reservoir, "a Reservoir")


def checked_inputs(inputs: ArrayLike, sites: int) -> Floats:
    """As [step, input site]. A single series goes to every input site."""
    values = checks.real_array("inputs", inputs)
    if values.shape[1:] not in ((), (1,), (sites,)) or not values.ndim or not values.size:
        columns = f", or have a column for each of the {sites} input sites" * (sites > 1)
        raise ValueError(
            f"inputs must be one series that is not empty{columns}; got shape {values.shape}"
        )
    advice = ": rescale them, for example with (x - x.min()) / (x.max() - x.min())"
    checks.every("inputs", values, (values >= 0) & (values <= 1), "lie in [0, 1]", advice)
    by_site = np.empty((len(values), sites))
    by_site[:] = values.reshape(len(values), -1)
    return by_site


def checked_method(method: object) -> Method:
    wanted = "a reservoir method, such as Exact() or Aer(Trotter())"
    return Exact() if method is None else checks.instance("method", method, Method, wanted)


def simulate(
    reservoir: Reservoir,
    inputs: ArrayLike,
    method: Method | None = None,
    *,
    initial: Initial = None,
    workers: int | None = None,
    progress: Progress = no_progress,
) -> Run:
    """Feed inputs in [0, 1] to a reservoir, one a step, and read its features.

    Args:
        inputs: One series, or one column for each input site.
        method: How to evolve it: `Exact()`, the default, `Aer`, `Compiled` or `Shots`.
        initial: An earlier run's `state`, occupations, a state vector or a density matrix.
            The vacuum by default.
        workers: The most threads to use. Every core by default.
        progress: Called with the number of steps finished since its last call.

    >>> run = simulate(Reservoir("qubit", [[0, 1], [1, 0]], dt=np.pi / 2), [0.25])
    >>> abs(run.features).round(2)
    array([[0.  , 0.  , 0.75]])
    """
    reservoir, method = checked_reservoir(reservoir), checked_method(method)
    values, threads = checked_inputs(inputs, reservoir.input_sites), worker_count(workers)
    memory = method.footprint(reservoir).memory
    names = reservoir.feature_names
    require_memory(
        memory + 8 * len(values) * len(names),
        f"a run of {len(values):,} steps with {len(names):,} features",
        "feed the inputs in parts, passing initial=run.state",
    )
    stepper = method.start([reservoir], initial_state(space_of(reservoir), initial), threads)
    features = np.empty((len(values), len(names)))
    stepper.advance(values[None], features[None], progress)
    return Run(features, names, stepper.state(0), stepper.details(0))
