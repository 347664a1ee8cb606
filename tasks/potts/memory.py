"""An associative memory for strings and small images."""

from __future__ import annotations

import math
import reprlib
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from qrecall.reservoirs._support import checks
from qrecall.reservoirs._support.arrays import Array, Floats
from qrecall.reservoirs.method import Progress, no_progress
from qrecall.reservoirs.potts.evolution import Evolution, NetworkMethod, evolve, require_record
from qrecall.reservoirs.potts.methods import Classical, MeanField
from qrecall.reservoirs.potts.network import (
    MOST_LEVELS,
    PottsNetwork,
    Rule,
    checked_levels,
    checked_symbols,
)

MOST_STORED = 10_000
_LOOKS = 21


def require_recallable(sites: int, levels: int, advice: str = "scale the images down") -> None:
    require_record(sites, levels, _LOOKS, advice)


@dataclass(frozen=True, eq=False)
class Recall:
    """What a memory made of a cue.

    Attributes:
        pattern: Each site's likeliest level, as a string or an image of levels.
        index: Which stored pattern that is, or None if it is none of them.
        overlaps: Of `pattern` with each stored pattern.
        cue: The cue as levels, masked where it is unknown.
        levels: `pattern` as one level a site.
    """

    pattern: Any
    index: int | None
    overlaps: Floats
    cue: Array = field(repr=False)
    levels: Array = field(repr=False)
    evolution: Evolution = field(repr=False)


@dataclass(frozen=True, eq=False)
class AssociativeMemory:
    """A Potts network together with what its levels and sites mean.

    Real patterns resemble each other, which defeats the Hebb rule. So `rule` is "projection"
    unless you ask for "hebb".

    >>> memory = AssociativeMemory.from_strings(["fermion", "quantum", "circuit"])
    >>> memory.recall("qu?nt?n").pattern
    'quantum'
    """

    network: PottsNetwork
    shape: tuple[int, ...]
    alphabet: str | None = None
    greys: bool = False
    """Whether the images were given as greys. If not, a cue holds levels even as floats."""

    @classmethod
    def from_strings(
        cls, strings: Iterable[str], *, rule: Rule = "projection"
    ) -> AssociativeMemory:
        """Store strings of one length. Each distinct character is a level."""
        texts = [strings] if isinstance(strings, str) else list(strings)
        if not texts or not all(isinstance(text, str) and text for text in texts):
            raise ValueError(f"strings must be text, and not empty; got {reprlib.repr(texts)}")
        checks.bounded("the number of strings", len(texts), MOST_STORED)
        for text in texts:
            if len(text) != len(texts[0]):
                raise ValueError(
                    f"strings must have one length; got {len(texts[0])} and {len(text)} "
                    f"({reprlib.repr(text)}): pad them, for example with str.ljust"
                )
        alphabet = "".join(sorted(set("".join(texts))))
        if not 2 <= len(alphabet) <= MOST_LEVELS:
            raise ValueError(
                f"strings must use 2 to {MOST_LEVELS} distinct characters; got {len(alphabet)}"
            )
        require_recallable(len(texts[0]), len(alphabet), "store shorter strings")
        patterns = np.array([[alphabet.index(symbol) for symbol in text] for text in texts])
        return cls(
            PottsNetwork(patterns, levels=len(alphabet), rule=rule), (len(texts[0]),), alphabet
        )

    @classmethod
    def from_images(
        cls, images: Iterable[ArrayLike], levels: int = 3, *, rule: Rule = "projection"
    ) -> AssociativeMemory:
        """Store images of one shape: integers below `levels`, or greys from 0.0 to 1.0."""
        given = [_pixels("an image", image) for image in images]
        checks.bounded("the number of images", len(given), MOST_STORED)
        require_recallable(given[0].size, checked_levels(levels))
        greys = all(
            image.dtype.kind in "fb" and image.filled(0).max(initial=0) <= 1 for image in given
        )
        stored = [
            _image_levels("an image", image, checked_levels(levels), greys) for image in given
        ]
        shapes = {image.shape for image in stored}
        if len(shapes) != 1:
            raise ValueError(f"images must have one shape; got {sorted(shapes)}")
        if any(np.ma.is_masked(image) for image in stored):
            raise ValueError("a stored image must have no missing pixel; got NaN or a mask")
        patterns = np.array([image.data.ravel() for image in stored])
        return cls(PottsNetwork(patterns, levels=levels, rule=rule), shapes.pop(), greys=greys)

    def encode(self, cue: Any) -> Array:
        """One level a site, masked where a pixel is NaN or masked, or a character is ? or new."""
        if self.alphabet is None:
            levels = _image_levels("cue", _pixels("cue", cue), self.network.levels, self.greys)
        elif isinstance(cue, str):
            levels = np.ma.masked_less([-1 if c == "?" else self.alphabet.find(c) for c in cue], 0)
        else:
            raise TypeError(
                f"cue must be text, as the stored patterns are; got {reprlib.repr(cue)}"
            )
        if levels.shape != self.shape:
            raise ValueError(
                f"cue must have the stored patterns' shape, {self.shape}; got {levels.shape}"
            )
        if not levels.count():
            raise ValueError("cue must have at least one known site; got none")
        return levels.ravel()

    def decode(self, levels: Array) -> Any:
        """The string or image that holds these levels. Masked characters become "?"."""
        if self.alphabet is None:
            return levels.reshape(self.shape)
        return "".join("?" if level is None else self.alphabet[level] for level in levels.tolist())

    def recall(
        self,
        cue: Any,
        method: NetworkMethod | None = None,
        *,
        temperature: float | None = None,
        drive: float = 0.0,
        time: float | None = None,
        progress: Progress = no_progress,
    ) -> Recall:
        """Let the network settle from a corrupted or partly missing cue.

        Args:
            method: By default `Classical()`, or `MeanField()` with a drive.
            temperature: By default 0 for `Classical`, which descends. The other methods need some
                heat to leave every wrong level, and get about half the critical temperature.
            time: By default 30, or 3 for the methods that evolve a small network in full, since
                that in time forgets its cue.
        """
        method = method or (MeanField() if drive else Classical())
        q, known = self.network.levels, self.encode(cue)
        if temperature is None:
            temperature = (
                0 if isinstance(method, Classical) else q * (q - 1) / (4 + 2 * math.log(q))
            )
        if time is None:
            time = 30 if isinstance(method, Classical | MeanField) else 3
        network = replace(self.network, temperature=temperature, drive=drive)
        descends = isinstance(method, Classical) and not temperature
        times = np.linspace(0, checks.positive("time", time), _LOOKS)
        start = self._completed(known) if descends else known
        evolution = evolve(network, start, times, method, progress=progress)
        levels = evolution.populations[-1].argmax(axis=1)
        same = np.flatnonzero((network.patterns == levels).all(axis=1))
        index = int(same[0]) if len(same) else None
        return Recall(
            self.decode(levels), index, network.overlaps(levels), known, levels, evolution
        )

    def _completed(self, cue: Array) -> Array:
        """Unknown sites in their best level given the known ones; random levels would be noise."""
        known = np.flatnonzero(~np.ma.getmaskarray(cue))
        pulls = self.network.duals[known, np.ma.compressed(cue)].sum(axis=0, dtype=float)
        best = np.einsum("iap,p->ia", self.network.matches, pulls).argmax(axis=1)
        return np.where(np.ma.getmaskarray(cue), best, cue)


def _pixels(name: str, image: ArrayLike) -> np.ma.MaskedArray:
    try:
        pixels = np.ma.masked_invalid(image)
    except (TypeError, ValueError):
        raise ValueError(
            f"{name} must be rows of numbers, of equal length; got {reprlib.repr(image)}"
        ) from None
    if pixels.ndim != 2:
        raise ValueError(f"{name} must be two-dimensional and grey; got shape {pixels.shape}")
    return pixels


def _image_levels(name: str, pixels: Any, levels: int, greys: bool) -> np.ma.MaskedArray:
    values = pixels.filled(0)
    if greys and values.dtype.kind in "fb":
        rule = "hold greys from 0.0 to 1.0, or integer levels"
        checks.every(name, values, (values >= 0) & (values <= 1), rule)
        values = np.round(values.astype(float) * (levels - 1))
    try:
        return np.ma.array(checked_symbols(name, values, levels), mask=np.ma.getmaskarray(pixels))
    except ValueError as error:
        raise ValueError(f"{error}: divide 8-bit greys by 255") from None
