"""A circuit's gates on eight state vectors at once, each with its own angles."""

import numpy as np

from qrecall.reservoirs._kernels import cells as c
from qrecall.reservoirs._kernels.cells import CELL, LANES
from qrecall.reservoirs._kernels.jit import inner_loop
from qrecall.reservoirs._kernels.lanes import aligned_zeros
from qrecall.reservoirs._support.arrays import Complexes, Floats, Integers
from qrecall.reservoirs._support.parallel import heed_stop
from qrecall.reservoirs.engines.series import WORK_A_CALL
from qrecall.reservoirs.engines.staged.kernel import FIXED_TURN, FLIP, VARYING_TURN
from qrecall.reservoirs.engines.staged.listings import Merged
from qrecall.reservoirs.model.dynamics.instructions import Listing

_CACHED_QUBITS = 12
"""Gates on the qubits below this go through one part of the state after another."""


@inner_loop
def _apply(table: Integers, fixed: Floats, varying: Floats, states: Floats, rows: int) -> None:
    """On each stretch of this many rows."""
    for first in range(0, len(states), rows * CELL):
        for gate in range(len(table)):
            kind, qubit, other = table[gate, 0], table[gate, 1], table[gate, 2]
            if kind == FLIP:
                c.flip(states, first, rows, qubit, other)
                continue
            own, at = fixed if kind == FIXED_TURN else varying, 4 * CELL * other
            top = c.load_cell(own, at) + c.load_cell(own, at + CELL)
            bottom = c.load_cell(own, at + 2 * CELL) + c.load_cell(own, at + 3 * CELL)
            c.turn(states, first, rows, qubit, top + bottom)


class GateSequence:
    samples = LANES

    def __init__(self, listing: Listing) -> None:
        self._merged, size = Merged.of(listing, listing.operations), 2**listing.qubits
        self._fixed = np.repeat(self._merged.matrices(FIXED_TURN)[0], LANES)
        table = np.tile(self._merged.table, (listing.repetitions, 1))
        is_low = np.maximum(table[:, 1], table[:, 2] * (table[:, 0] == FLIP)) < _CACHED_QUBITS
        longest = max(1, WORK_A_CALL // (16 * CELL * size))
        cuts = np.union1d(np.flatnonzero(np.diff(is_low)) + 1, range(longest, len(table), longest))
        self._parts = [
            (table[own], min(size, 2**_CACHED_QUBITS) if is_low[own].all() else size)
            for own in np.split(np.arange(len(table)), cuts.astype(int))
        ]

    def __call__(self, inputs: Floats, states: Floats) -> None:
        self._run(self._merged.matrices(VARYING_TURN, inputs).T.ravel(), states)

    def matrix(self, inputs: Floats) -> Complexes:
        """Their product for one row of inputs, as its action on eight basis states at a time."""
        varying = np.repeat(self._merged.matrices(VARYING_TURN, inputs[None])[0], LANES)
        size = 2**self._merged.listing.qubits
        product, states = np.empty((size, c.padded(size)), complex), aligned_zeros(size * CELL)
        real, imaginary = states.reshape(size, 2, LANES).swapaxes(0, 1)
        for first in range(0, size, LANES):
            real[:], imaginary[:] = np.eye(size, LANES, -first), 0
            self._run(varying, states)
            product[:, first : first + LANES] = real + 1j * imaginary
        return product[:, :size]

    def _run(self, varying: Floats, states: Floats) -> None:
        for table, rows in self._parts:
            heed_stop()
            _apply(table, self._fixed, varying, states.ravel(), rows)
