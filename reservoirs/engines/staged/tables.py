"""A small open reservoir's step as matrices, found by running it on a basis of what enters it."""

import numpy as np

from qrecall.reservoirs._support.arrays import Complexes, Floats, to_hermitian, to_real
from qrecall.reservoirs.engines.staged.stages import machine_for
from qrecall.reservoirs.engines.transfer import Packed
from qrecall.reservoirs.inputs.kinds import Mixed
from qrecall.reservoirs.inputs.replace import Replace
from qrecall.reservoirs.method import Progress, no_progress
from qrecall.reservoirs.model.cycle import Cycle
from qrecall.reservoirs.model.dynamics.flow import Flow

LARGEST_TABLE = 2**20
"""Entries. Past this, fetching the table takes about as long as the series does."""


def probes_for(cycle: Cycle) -> int | None:
    """The steps that a table costs, or None where there should be none."""
    stage, space = cycle.replace, cycle.space
    if not (isinstance(stage, Replace) and isinstance(cycle.motion, Flow)):
        return None
    each = 3 if stage.is_rotation else 2 if isinstance(stage.source, Mixed) else space.levels**2
    probes, carried = each**stage.sites * space.rest.size**2, space.rest.size**2
    return probes if probes * (carried + cycle.feature_count) <= LARGEST_TABLE else None


class Table:
    """The step is linear in the fed sites' matrix, and in what carries over."""

    def __init__(self, cycle: Cycle) -> None:
        self._cycle, space = cycle, cycle.space
        self._machine, carried = machine_for(cycle, cycle.stages[1:]), space.rest.size**2
        count = (probes_for(cycle) or 0) // carried
        self._basis = np.eye(space.levels ** (2 * space.fed))
        if count < len(self._basis):
            tried = np.random.default_rng(0).random((4 * count, space.fed))
            self._basis = np.linalg.svd(self._weights(tried), full_matrices=False).Vh[:count]
        matrices = np.empty((count, carried, carried + cycle.feature_count))
        for weight, entry in np.ndindex(count, carried):
            row, units = (
                matrices[weight, entry],
                (np.eye(1, count, weight), np.eye(1, carried, entry)),
            )
            row[:carried] = self.carried(self.whole(units[0][0], units[1][0], row[None, carried:]))
        self._packed = Packed(matrices)

    def _weights(self, inputs: Floats) -> Floats:
        fed = self._cycle.replace.fed_matrices(self._cycle.space, inputs)
        return to_real(fed).reshape(len(fed), -1) @ self._basis.T

    def carried(self, whole: Complexes) -> Floats:
        return to_real(self._cycle.space.forget(whole)).ravel()

    def whole(self, weights: Floats, carried: Floats, features: Floats | None = None) -> Complexes:
        """The matrix of all sites after one step."""
        space = self._cycle.space
        fed = to_hermitian((weights @ self._basis).reshape(space.levels**space.fed, -1))
        self._machine.matrix = space.joined(fed, to_hermitian(carried.reshape(space.rest.size, -1)))
        self._machine.advance(np.empty((1, 0)), features, no_progress)
        return self._machine.matrix

    def advance(
        self, carried: Floats, inputs: Floats, features: Floats | None, progress: Progress
    ) -> tuple[Floats, Floats, Floats]:
        """What carries over now, and the weights and what was carried into the last step."""
        carried, before = carried.copy(), carried.copy()
        last = self._packed.advance(carried, before, self._weights, inputs, features, progress)
        return carried, last, before
