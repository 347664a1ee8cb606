"""`Stepper.forgetting`, for a stepper that has no quicker way than two more runs."""

from collections.abc import Callable, Iterator

import numpy as np

from qrecall.reservoirs._support.arrays import Floats, Integers
from qrecall.reservoirs.method import Stepper, no_progress

_FIRST_LOOK = 32


def stretches(inputs: Floats) -> Iterator[Floats]:
    """The inputs in parts that double in length, so that a run looks seldom yet stops early."""
    done = 0
    while done < inputs.shape[1]:
        yield inputs[:, done : 2 * done + _FIRST_LOOK]
        done = 2 * done + _FIRST_LOOK


def by_two_runs(
    started: Callable[[Integers], Stepper], sites: int, inputs: Floats, enough: float
) -> Floats:
    """`started` gives a stepper of the same reservoirs at given occupations."""
    runs = [started(np.full(sites, held)) for held in (0, 1)]
    distances = np.full(len(inputs), np.sqrt(2.0))
    for stretch in stretches(inputs):
        if not distances.max() >= enough:
            break
        for run in runs:
            run.advance(stretch, None, no_progress)
        for index in range(len(inputs)):
            empty, full = (run.state(index).reduced for run in runs)
            distances[index] = np.linalg.norm(full - empty)
    return distances
