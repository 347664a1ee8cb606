"""The two ways in which loops are compiled. Both cache their code and release Python's lock."""

from numba import njit

from qrecall.reservoirs.arrays import Array

compiled = njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract", "reassoc"})

# For loops that allocate nothing: counting references to arrays can cost more than their work.
inner_loop = njit(
    cache=True,
    nogil=True,
    error_model="numpy",
    fastmath={"contract", "reassoc"},
    forceinline=True,
    _nrt=False,
)


@inner_loop
def copy(source: Array, out: Array) -> None:
    """out[:] = source, which Numba is slow both to compile and to run."""
    for index in range(len(source)):
        out[index] = source[index]


@inner_loop
def dot(left: Array, right: Array) -> float:
    total = 0.0
    for index in range(len(left)):
        total += left[index] * right[index]
    return total
