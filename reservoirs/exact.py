"""The method that evolves the model itself."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from qrecall.reservoirs._support import checks
from qrecall.reservoirs._support.quotas import TooLargeError
from qrecall.reservoirs.method import Footprint, Stepper
from qrecall.reservoirs.model.hamiltonian import block_propagators
from qrecall.reservoirs.model.reservoir import Reservoir
from qrecall.reservoirs.spaces.state import State

if TYPE_CHECKING:
    from qrecall.reservoirs.potts.evolution import Evolution, Job


@dataclass(frozen=True)
class Exact:
    """Evolve the model itself with the native engines.

    Args:
        tolerance: The error allowed to a Potts network's state over the run. Reservoirs are exact
            to rounding.
    """

    tolerance: float = 1e-8

    def __post_init__(self) -> None:
        checks.real("tolerance", self.tolerance, 1e-14)

    # The engines are imported on use, since Numba is slow to load and `Aer` does not need it.

    def footprint(self, reservoir: Reservoir) -> Footprint:
        from qrecall.reservoirs.engines.banded.stepper import checked_memory

        try:
            return Footprint(checked_memory(reservoir), batches=True)
        except TooLargeError as error:
            if reservoir.statistics == "boson" and reservoir.levels:
                # Only where the model has a form without a cutoff, and that fits.
                with suppress(ValueError):
                    checked_memory(replace(reservoir, levels=None))
                    error.args = (f"{error}, or levels=None, which needs only moments",)
            raise

    def start(self, reservoirs: Sequence[Reservoir], initial: State, threads: int) -> Stepper:
        from qrecall.reservoirs.engines.banded.stepper import NativeStepper

        model = reservoirs[0]
        times = model.dt * np.arange(1, model.virtual_nodes + 1) / model.virtual_nodes
        propagators = block_propagators(reservoirs, times)
        details = [{"error": 0.0}] * len(reservoirs)
        return NativeStepper(model, propagators, initial, threads, details)

    def evolve_network(self, job: Job) -> Evolution:
        from qrecall.reservoirs.potts.engines.lindblad import evolve_exactly

        return evolve_exactly(job, self.tolerance)
