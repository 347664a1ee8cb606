"""Whether a washout was long enough."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from qrecall.reservoirs._support.arrays import Floats
from qrecall.reservoirs.engines.banded.stepper import NativeStepper
from qrecall.reservoirs.model.hamiltonian import block_propagators
from qrecall.reservoirs.model.reservoir import Reservoir
from qrecall.reservoirs.spaces.moments import space_of
from qrecall.reservoirs.spaces.state import initial_state


def start_distances(
    reservoirs: Sequence[Reservoir], inputs: Floats, enough: float, threads: int
) -> Floats:
    """How far apart the vacuum and one particle on every site are, after these inputs.

    A step is linear, so one run of their difference gives it. Each run stops once its Frobenius
    norm is below `enough`, which for most draws is early.
    """
    model = reservoirs[0]
    empty, full = (initial_state(space_of(model), [held] * model.sites) for held in (0, 1))
    difference = replace(full, reduced=full.reduced - empty.reduced)
    propagators = block_propagators(reservoirs, np.array([model.dt]))
    stepper = NativeStepper(model, propagators, difference, threads, ())
    return stepper.shrink(inputs, enough)
