"""How often each region gave each outcome, at each reading."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from qrecall.circuits.hardware.results.reading import Outcomes
from qrecall.reservoirs._kernels.jit import compiled
from qrecall.reservoirs._support.arrays import Array, Floats

_MOST_LISTED_BITS = 16


class Tally(NamedTuple):
    """Of one region in one pub."""

    bits: Array
    """[outcome, measured qubit]."""
    counts: Any
    """[row · readings + reading, outcome], dense or sparse. They need not be whole numbers."""

    @classmethod
    def of_all(cls, counts: Array) -> Tally:
        """From the counts of every outcome in order."""
        outcomes = np.arange(counts.shape[1])
        return cls(outcomes[:, None] >> np.arange(len(outcomes).bit_length() - 1) & 1, counts)

    @classmethod
    def of_shots(cls, bits: Array, rows: Array, counts: Floats) -> Tally:
        """From `bits[shot, measured qubit]`, with each one's row and count."""
        packed = np.ascontiguousarray(np.packbits(bits, axis=1))
        _, first, outcome = np.unique(packed.view(f"V{packed.shape[1]}").ravel(), True, True)
        return cls(bits[first], sparse.csr_array((counts, (rows, outcome))))


def tallies_of(rows: Sequence[Outcomes], readings: int, regions: int, width: int) -> list[Tally]:
    """By region, from a register that holds reading after reading, and in each all regions."""
    outcomes = sum(len(row.counts) for row in rows) / len(rows)
    if width <= _MOST_LISTED_BITS and 2**width <= max(16, outcomes):
        counts = np.zeros((len(rows), readings * regions, 2**width))
        for row, own in zip(rows, counts, strict=True):
            _count(np.require(row.packed, requirements=["C", "W"]), row.counts, width, own)
        by_region = counts.reshape(-1, regions, 2**width).swapaxes(0, 1)
        return list(map(Tally.of_all, by_region))
    packed, weights = (np.concatenate(parts) for parts in zip(*rows, strict=True))
    bits = np.unpackbits(packed[:, ::-1], 1, readings * regions * width, "little")
    first = np.repeat(np.arange(len(rows)) * readings, [len(row.counts) for row in rows])
    places, weights = (first[:, None] + np.arange(readings)).ravel(), weights.repeat(readings)
    groups = bits.reshape(-1, regions, width).swapaxes(0, 1)
    return [Tally.of_shots(own, places, weights) for own in groups]


@compiled
def _count(packed: Array, weights: Floats, width: int, counts: Floats) -> None:
    last, mask = packed.shape[1] - 1, (1 << width) - 1
    # A few hundred groups at a time, so that their counts stay in the cache.
    for first in range(0, len(counts), 512):
        for shot in range(len(packed)):
            byte = last - first * width // 8
            held = bits = 0
            for group in range(first, min(first + 512, len(counts))):
                while bits < width:
                    held |= np.int64(packed[shot, byte]) << bits  # type: ignore[assignment]
                    byte, bits = byte - 1, bits + 8
                counts[group, held & mask] += weights[shot]
                held, bits = held >> width, bits - width
