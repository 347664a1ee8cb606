"""The method that evolves the model itself."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from qrecall.reservoirs.fock import block_propagators
from qrecall.reservoirs.method import Footprint, Stepper
from qrecall.reservoirs.model import Reservoir
from qrecall.reservoirs.state import State


@dataclass(frozen=True)
class Exact:
    """Evolve the model itself with the native engines, to rounding error."""

    # The engines are imported on use, since Numba is slow to load and `Aer` does not need it.

    def footprint(self, reservoir: Reservoir) -> Footprint:
        from qrecall.reservoirs.engine.stepper import checked_memory

        return Footprint(checked_memory(reservoir), batches=True)

    def start(self, reservoirs: Sequence[Reservoir], initial: State, threads: int) -> Stepper:
        from qrecall.reservoirs.engine.stepper import NativeStepper

        model = reservoirs[0]
        times = model.dt * np.arange(1, model.virtual_nodes + 1) / model.virtual_nodes
        couplings = np.stack([reservoir.couplings for reservoir in reservoirs])
        propagators = block_propagators(initial.space, couplings, times)
        details = [{"error": 0.0}] * len(reservoirs)
        return NativeStepper(model, propagators, initial, threads, details)
