"""Keeps sampling error out of the readout, and says what it costs.

Two halves of the samples differ by a second draw of that error. So there are uncorrelated
directions of the features, each with a known share ν of its variance that is error. Without the
error, a direction's squared correlation with any target would be larger by 1 / (1 − ν).
"""

from typing import NamedTuple

import numpy as np

from qrecall.reservoirs import readout
from qrecall.reservoirs._support.arrays import Floats

_ALWAYS_USED, _NEVER_USED = 0.5, 0.9
_CHANCE = 6
"""Among d directions of pure error, T steps show shares down to about exp(−3 √(d/T)). This is
twice that, since the error is correlated in time."""


class Directions(NamedTuple):
    white: Floats
    """[step, direction], orthonormal, with the least error first. Those that are all but pure
    error are missing."""
    shares: Floats
    used: int
    left_out: int
    source: tuple[Floats, Floats]
    """The features, and the second draw of their error."""

    @classmethod
    def of(cls, features: Floats, twin: Floats) -> Directions:
        mean = features.mean(axis=0)
        basis = readout.whitening(features - mean, abs(mean).max(keepdims=True))
        basis = basis[:, basis.any(axis=0)]
        error = (twin - twin.mean(axis=0)) @ basis
        shares, turn = np.linalg.eigh(error.T @ error)
        by_chance = np.exp(-_CHANCE * np.sqrt(len(shares) / len(features)))
        known = shares < _NEVER_USED
        used = int(np.sum(shares < np.clip(by_chance, _ALWAYS_USED, _NEVER_USED)))
        white = (features - mean) @ (basis @ turn[:, known])
        return cls(white, shares[known].clip(0), used, len(shares) - used, (features, twin))

    def signal(self, features: Floats) -> Floats:
        """The features without the directions that may be error alone."""
        if not self.left_out:
            return features
        mean, white = features.mean(axis=0), self.white[:, : self.used]
        return mean + white @ (white.T @ (features - mean))

    def cost(self, targets: Floats) -> Floats:
        """For each of targets [step, target], the share of its variance that the error hides."""
        centred = targets - targets.mean(axis=0)
        sizes = np.linalg.norm(centred, axis=0)
        correlations = centred.T @ self.white / np.where(sizes, sizes, 1)[:, None]
        # By chance alone, each direction gets its part of what no direction explains.
        (steps, count), squares = self.white.shape, correlations**2
        explained = squares - (1 - squares.sum(axis=1, keepdims=True)) / max(steps - count, 1)
        without_error = (explained @ (1 / (1 - self.shares))).clip(max=1)
        return (without_error - explained[:, : self.used].sum(axis=1)).clip(0)
