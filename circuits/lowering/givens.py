"""Any unitary as rotations of neighbouring rows."""

import numpy as np

from qrecall.reservoirs._support.arrays import Array, dagger


def neighbour_rotations(unitary: Array) -> tuple[list[tuple[int, Array]], Array]:
    """2 x 2 blocks on rows k and k + 1 whose product, times a diagonal on the right, is the matrix.

    Entries that are already zero cost no rotation. A real rotation leaves a diagonal of ones.
    """
    remaining, rotations = unitary.copy(), []
    for column in range(len(remaining) - 1):
        for k in reversed(range(column, len(remaining) - 1)):
            top, bottom = remaining[k : k + 2, column]
            if abs(bottom) > 1e-15 or (k == column and np.isrealobj(top) and top < 0):
                block = np.array([[top, -bottom.conj()], [bottom, top.conj()]])
                block /= np.hypot(abs(top), abs(bottom))
                remaining[k : k + 2] = dagger(block) @ remaining[k : k + 2]
                rotations.append((k, block))
    return rotations, remaining.diagonal()
