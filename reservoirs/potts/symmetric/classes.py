"""Which sites are alike.

The drive and the jumps look the same after one site's levels are shifted or reflected. So each site
has a frame, in which the first pattern is level 0, and sites whose patterns agree there are alike.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import gammaln

from qrecall.reservoirs._support.arrays import Array, Complexes, Integers
from qrecall.reservoirs.potts.network import PottsNetwork


@dataclass(frozen=True, eq=False)
class Classes:
    frames: Integers
    """[site, level in its frame]: the site's own level."""
    labels: Integers
    """Each site's class, from 0."""

    @classmethod
    def of(cls, network: PottsNetwork, start: Complexes | None = None) -> Classes:
        """By the patterns alone. Where they leave a reflection open, the start decides it."""
        q, first = network.levels, network.patterns[0, :, None]
        frames = [(first + sign * np.arange(q)) % q for sign in (1, -1)]
        keys = [(sign * (network.patterns.T - first) % q).astype(np.uint8) for sign in (1, -1)]
        whole = keys
        if start is not None:
            states = (_bytes(_in_frames(start, each)) for each in frames)
            whole = [np.hstack(parts) for parts in zip(keys, states, strict=True)]
        where = np.arange(network.sites), (whole[0] != whole[1]).argmax(axis=1)
        reflected = (whole[1][where] < whole[0][where])[:, None]
        return cls(np.where(reflected, *frames[::-1]), _labels(np.where(reflected, *keys[::-1])))

    def split_by(self, start: Complexes) -> Classes:
        """Alike only if they also start alike."""
        keys = np.hstack([_bytes(self.labels), _bytes(self.in_frames(start))])
        return replace(self, labels=_labels(keys))

    def without(self, site: int) -> Classes:
        """With this site in a class of its own."""
        alone = np.where(np.arange(len(self.labels)) == site, -1, self.labels)
        return replace(self, labels=np.unique(alone, return_inverse=True)[1])

    def in_frames(self, states: Array) -> Array:
        return _in_frames(states, self.frames)

    def by_site(self, values: Array) -> Array:
        """From [..., class, level in the frame] to [..., site, level]."""
        return values[..., self.labels[:, None], self.frames.argsort(axis=1)]

    @cached_property
    def sizes(self) -> Integers:
        return np.bincount(self.labels)

    @cached_property
    def members(self) -> Integers:
        """One site of each class."""
        return np.unique(self.labels, return_index=True)[1]

    def ways(self, choices: int) -> int:
        """To share each class's sites among this many choices. Rough, past any memory."""
        terms = gammaln(self.sizes + choices) - gammaln(self.sizes + 1) - gammaln(choices)
        bits = terms.sum() / np.log(2)
        return round(2**bits) if bits < 60 else 2 ** int(bits)

    @property
    def entries(self) -> int:
        """Of a symmetric density matrix."""
        return self.ways(self.frames.shape[1] ** 2)


def _in_frames(states: Complexes, frames: Integers) -> Complexes:
    return states[np.arange(len(states))[:, None, None], frames[:, :, None], frames[:, None]]


def _bytes(rows: Array) -> Array:
    # Adding 0 turns −0 into 0.
    return np.ascontiguousarray(rows.reshape(len(rows), -1) + 0).view(np.uint8)


def _labels(keys: Array) -> Integers:
    rows = np.ascontiguousarray(keys).view(f"V{keys.shape[1]}").ravel()
    return np.unique(rows, return_inverse=True)[1]
