"""The two ways in which loops are compiled. Both cache their code and release Python's lock."""

from numba import njit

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
