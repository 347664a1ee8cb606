"""How a step depends on its inputs. With several input sites, site 0's index is the fastest."""

import math

import numpy as np

from qrecall.reservoirs._kernels.jit import inner_loop
from qrecall.reservoirs._support.arrays import Floats

SAMPLED_INPUTS = (1.0, 0.0, 0.5)
FROM_SAMPLES = np.array([[1, 0, 0], [0, 1, 0], [-1, -1, 2]])
"""Takes anything linear in the injected state, at those inputs, to its factors of the weights."""


@inner_loop
def amplitudes(inputs: Floats, out: Floats) -> None:
    """The products of √u or √(1−u) over one step's inputs."""
    out[0], size = 1.0, 1
    for site in range(len(inputs)):
        empty, excited = math.sqrt(inputs[site]), math.sqrt(1 - inputs[site])
        for index in range(size):
            out[index], out[size + index] = out[index] * empty, out[index] * excited
        size *= 2


@inner_loop
def weights(inputs: Floats, out: Floats) -> None:
    """The products of u, 1−u or √(u(1−u)): the entries of the injected density matrix."""
    out[0], size = 1.0, 1
    for site in range(len(inputs)):
        u = inputs[site]
        for index in range(size):
            out[2 * size + index] = out[index] * math.sqrt(u * (1 - u))
            out[index], out[size + index] = out[index] * u, out[index] * (1 - u)
        size *= 3
