"""The input of Fujii and Nakajima, and of Llodrà et al."""

from dataclasses import dataclass

import numpy as np

from qrecall.reservoirs._support.arrays import Floats


@dataclass(frozen=True)
class Inject:
    """The default input: a site is replaced with √u|0⟩ + √(1−u)|excitation⟩.

    >>> np.round(Inject().amplitudes(np.array(0.36)), 2).tolist()
    [0.6, 0.8]
    """

    def amplitudes(self, u: Floats) -> tuple[Floats, Floats]:
        """Those of |0⟩ and of |excitation⟩, for an array of inputs."""
        return np.sqrt(u), np.sqrt(1 - u)
