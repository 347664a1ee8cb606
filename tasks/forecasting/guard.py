"""Keeps a finely tuned readout from answering where it has learnt nothing.

A readout with a tiny penalty is very accurate on states like those it trained on, and wild on any
other: after a shock, a jump, or a start from rest. So it is the top of a ladder whose lower rungs
have ever larger penalties, and whose lowest is a linear model. An answer climbs only as long as
each rung changes it by about as little as in training. It therefore never lies further from the
linear model's than `_DISTRUSTED` times the sum of those changes.
"""

import numpy as np

from qrecall.reservoirs._support.arrays import Floats

_TRUSTED, _DISTRUSTED = 2.0, 3.0
"""Multiples of a rung's largest change in training, between which it fades out."""
_SHARE_OF_LAST = 0.3
_RUNGS = 5
_FIRST_PENALTY = 1e-2


def rung_penalties(finest: Floats) -> Floats:
    """[rung, target] above the linear model, ending at each target's own penalty."""
    return np.geomspace(np.maximum(finest, _FIRST_PENALTY), finest, _RUNGS)


def largest_changes(answers: Floats) -> Floats:
    """[rung above the first, target], from the training rows' `answers[row, rung, target]`."""
    # Rungs that agree to rounding must not shut out those above them.
    largest = abs(np.diff(answers, axis=1)).max(axis=0) + 1e-13 * abs(answers).max(axis=(0, 1))
    # A fine rung fits its own rows much better than new ones, so it may do a share of the last's.
    largest[1:] = np.maximum(largest[1:], _SHARE_OF_LAST * largest[:-1])
    return largest + 1e-300


def guarded(answers: Floats, usual_changes: Floats) -> Floats:
    """[..., target], from `answers[..., rung, target]`."""
    changes = answers[..., 1:, :] - answers[..., :-1, :]
    sizes = np.minimum(abs(changes), _DISTRUSTED * usual_changes) / usual_changes
    trust = np.minimum((_DISTRUSTED - sizes).clip(0) / (_DISTRUSTED - _TRUSTED), 1)
    return answers[..., 0, :] + (changes * trust.cumprod(axis=-2)).sum(axis=-2)
