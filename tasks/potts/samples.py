"""Pictures to store, for a first try."""

import numpy as np

from qrecall.reservoirs._support import checks
from qrecall.reservoirs._support.arrays import Floats

LARGEST_SAMPLE = 2000


def sample_images(side: int = 24) -> dict[str, Floats]:
    """Make six small pictures, for a first try of `AssociativeMemory.from_images`.

    Args:
        side: The number of pixels along each edge, up to 2,000.

    Returns:
        A dict from "ring", "cross", "face", "house", "waves" and "diamond" to square arrays. Their
        pixels are black (0), grey (0.5) or white (1), on a white ground.

    Examples:
        >>> sample_images()["ring"].shape
        (24, 24)
    """
    checks.bounded("side", side, LARGEST_SAMPLE)
    y, x = np.mgrid[-1 : 1 : side * 1j, -1 : 1 : side * 1j]
    radius, square = np.hypot(x, y), np.maximum(abs(x), abs(y))
    eyes = np.hypot(abs(x) - 0.35, y + 0.3) < 0.17
    mouth = (abs(radius - 0.5) < 0.09) & (y > 0.2)
    walls = (abs(x) < 0.65) & (y > 0) & (y < 0.9)
    black_and_grey = {
        "ring": (abs(radius - 0.7) < 0.18, radius < 0.3),
        "cross": ((np.minimum(abs(x), abs(y)) < 0.2) & (square < 0.9), abs(abs(x) - abs(y)) < 0.15),
        "face": (eyes | mouth, radius < 0.9),
        "house": ((y < 0) & (abs(x) < y + 0.9) | walls & (abs(x) < 0.2) & (y > 0.35), walls),
        "waves": (np.sin(6 * y + np.sin(5 * x)) > 0.6, np.sin(6 * y + np.sin(5 * x)) < -0.7),
        "diamond": (abs(abs(x) + abs(y) - 0.8) < 0.14, (abs(x) + abs(y) < 0.8) & (x * y > 0)),
    }
    return {name: np.select(parts, [0.0, 0.5], 1.0) for name, parts in black_and_grey.items()}
