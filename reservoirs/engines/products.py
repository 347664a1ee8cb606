"""Products of the input sites' amplitudes a and b, with site 0's index as the fastest."""

import numpy as np

from qrecall.reservoirs._kernels.jit import inner_loop
from qrecall.reservoirs._support.arrays import Floats
from qrecall.reservoirs.inputs.replace import Replace

PROBES = np.array([[1, 0], [0, 1], [0.5**0.5, 0.5**0.5]])
FROM_PROBES = np.array([[1, 0, 0], [0, 1, 0], [-1, -1, 2]])
"""Takes anything linear in a site's state, at those amplitudes, to its factors of the `weights`."""


def amplitude_arrays(replace: Replace, inputs: Floats) -> tuple[Floats, Floats]:
    """a and b in the one layout that the kernels are compiled for."""
    empty, excited = replace.amplitudes(inputs)
    return _as_compiled(empty), _as_compiled(excited)


def _as_compiled(array: Floats) -> Floats:
    return (
        array if array.flags.carray and array.dtype == float else np.array(array, float, order="C")
    )


@inner_loop
def vector(empty: Floats, excited: Floats, out: Floats) -> None:
    """The products of a or b: the entries of the fed sites' state vector."""
    out[0], size = 1.0, 1
    for site in range(len(empty)):
        for index in range(size):
            out[index], out[size + index] = out[index] * empty[site], out[index] * excited[site]
        size *= 2


@inner_loop
def weights(empty: Floats, excited: Floats, out: Floats) -> None:
    """The products of a², b² or ab: the entries of their density matrix."""
    out[0], size = 1.0, 1
    for site in range(len(empty)):
        a, b = empty[site], excited[site]
        for index in range(size):
            out[2 * size + index] = out[index] * a * b
            out[index], out[size + index] = out[index] * a * a, out[index] * b * b
        size *= 3
