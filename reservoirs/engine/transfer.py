"""Any step that starts by resetting site 0, as real matrices on what carries over.

The step is linear in the injected state, so it is u·A + (1−u)·B + √(u(1−u))·C. Each matrix takes
the carried state, as Re σ + Im σ, to the next one and to the features.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from qrecall.reservoirs.arrays import Floats
from qrecall.reservoirs.jit import copy, inner_loop
from qrecall.reservoirs.lanes import SPAN, WIDTH, add_span, aligned_zeros, item, splat, store
from qrecall.reservoirs.method import Progress
from qrecall.reservoirs.state import State

_WORK_A_CALL = 2**27


class Transfer(NamedTuple):
    matrices: Floats
    """[A, B or C; carried entry; next carried entries and then features]."""
    start: Floats
    end_state: Callable[[Floats, float], State]
    """From what was carried into the last step, and its input."""
    details: Mapping[str, Any]


def from_samples(at_one: Any, at_zero: Any, at_half: Any) -> Any:
    """A, B and C, from the step at u = 1, 0 and 1/2."""
    return np.array([at_one, at_zero, 2 * at_half - at_one - at_zero])


@inner_loop
def _run(
    inputs: Floats, packed: Floats, carried: Floats, before: Floats, out: Floats, features: Floats
) -> None:
    size, zero = len(carried), splat(0.0)
    # Without features to fill, their columns are skipped.
    columns = size + features.shape[1]
    for step, u in enumerate(inputs):
        copy(carried, before)
        at = 0
        for column in range(0, columns, SPAN):
            a = b = c = (zero, zero, zero, zero)
            for entry in range(size):
                value = splat(item(before, entry))
                a = add_span(a, value, packed, at)
                b = add_span(b, value, packed, at + SPAN)
                c = add_span(c, value, packed, at + 2 * SPAN)
                at += 3 * SPAN
            weights = splat(u), splat(1 - u), splat(math.sqrt(u * (1 - u)))
            for lane in range(SPAN // WIDTH):
                total = weights[0] * a[lane] + weights[1] * b[lane] + weights[2] * c[lane]
                store(out, column + lane * WIDTH, total)
        copy(out[:size], carried)
        if columns > size:
            copy(out[size:columns], features[step])


class TransferStepper:
    def __init__(self, transfers: Sequence[Transfer]) -> None:
        self._transfers, self._packed = transfers, []
        for matrices, *_ in transfers:
            padded = np.pad(matrices, ((0, 0), (0, 0), (0, -matrices.shape[2] % SPAN)))
            self._packed.append(aligned_zeros(padded.size))
            self._packed[-1][:] = (
                padded.reshape(*padded.shape[:2], -1, SPAN).transpose(2, 1, 0, 3).ravel()
            )
        self._carried = np.array([transfer.start for transfer in transfers])
        self._before, self._last_inputs = self._carried.copy(), np.zeros(len(transfers))

    def advance(self, inputs: Floats, features: Floats | None, progress: Progress) -> None:
        features = np.empty((*inputs.shape, 0)) if features is None else features
        for index, packed in enumerate(self._packed):
            rows, out = (
                max(1, _WORK_A_CALL // len(packed)),
                np.empty(len(packed) // self._carried.shape[1]),
            )
            for start in range(0, inputs.shape[1], rows):
                chunk, filled = (part[index, start : start + rows] for part in (inputs, features))
                _run(chunk, packed, self._carried[index], self._before[index], out, filled)
                self._last_inputs[index] = chunk[-1]
                progress(len(chunk))

    def state(self, index: int) -> State:
        return self._transfers[index].end_state(self._before[index], self._last_inputs[index])

    def details(self, index: int) -> Mapping[str, Any]:
        return self._transfers[index].details
