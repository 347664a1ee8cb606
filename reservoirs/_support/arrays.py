"""Array types and small array helpers that every layer shares."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Complexes = NDArray[np.complex128]
Integers = NDArray[np.int64]
Array = NDArray[Any]


def frozen[A: Array](array: A) -> A:
    """The same array, read-only, so that frozen models and cached tables stay as they are."""
    array.flags.writeable = False
    return array


def restorer(*arrays: Array) -> Callable[[], None]:
    """A function that gives these arrays their present values back."""
    saved = [array.copy() for array in arrays]

    def restore() -> None:
        for array, values in zip(arrays, saved, strict=True):
            array[...] = values

    return restore


def dagger(matrices: Array) -> Array:
    """The conjugate transpose of the last two axes."""
    return matrices.conj().swapaxes(-1, -2)


def propagator(hamiltonian: Array, time: float) -> Complexes:
    """exp(−i H t) of Hermitian matrices."""
    energies, vectors = np.linalg.eigh(hamiltonian)
    return with_eigenvalues(vectors, np.exp(-1j * time * energies))


def with_eigenvalues(vectors: Array, values: Complexes) -> Complexes:
    """V · diag(values) · V†."""
    right = np.multiply(values[..., None], dagger(vectors), order="C")
    if np.iscomplexobj(vectors):
        return vectors @ right
    # Real vectors act on the real and imaginary parts alike, in half the work.
    return (vectors @ right.view(float)).view(complex)


def without_fastest(matrices: Array, side: int) -> Array:
    """The partial trace over the fastest index, which has this many states."""
    split = matrices.reshape(*matrices.shape[:-2], *(matrices.shape[-1] // side, side) * 2)
    return np.einsum("...aibi->...ab", split)


def locally(channel: Array, sites: Sequence[int], levels: int, matrix: Array) -> Complexes:
    """A channel on these sites' matrix flattened row by row, applied to the matrix of all sites."""
    count = round(math.log(len(matrix), levels))
    axes = [side + count - 1 - site for side in (0, count) for site in reversed(sites)]
    first = range(len(axes))
    moved = np.moveaxis(matrix.reshape((levels,) * 2 * count), axes, first)
    changed = (channel @ moved.reshape(len(channel), -1)).reshape(moved.shape)
    return np.moveaxis(changed, first, axes).reshape(matrix.shape)


def to_real(matrix: Complexes) -> Floats:
    """A Hermitian matrix as the real one of equal norm, Re + Im."""
    return matrix.real + matrix.imag


def to_hermitian(real: Floats) -> Complexes:
    swapped = real.swapaxes(-1, -2)
    return (real + swapped) / 2 + 0.5j * (real - swapped)
