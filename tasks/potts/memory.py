"""An associative memory for strings and small images."""

import math
import reprlib
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from qrecall.reservoirs._support import checks
from qrecall.reservoirs._support.arrays import Array, Floats
from qrecall.reservoirs.method import Progress, no_progress
from qrecall.reservoirs.potts.evolution import Evolution, NetworkMethod, overlaps_of, require_record
from qrecall.reservoirs.potts.methods import Classical, MeanField
from qrecall.reservoirs.potts.network import (
    MOST_LEVELS,
    PottsNetwork,
    Rule,
    checked_levels,
    checked_symbols,
)
from qrecall.reservoirs.potts.settling.outcome import (
    FEWEST_LOOKS,
    Behaviour,
    Outcome,
    observe,
    settle,
)

MOST_STORED = 10_000
_LEAD = 0.01
"""By this much a level must be likelier than any other, to be read."""


def require_recallable(sites: int, levels: int, advice: str = "scale the images down") -> None:
    require_record(sites, levels, FEWEST_LOOKS, advice)


@dataclass(frozen=True, eq=False)
class Recall:
    """What an associative memory made of a cue. `AssociativeMemory.recall` returns one.

    Attributes:
        pattern: Each site's likeliest level, as a string or as an image of integer levels. A site
            is "?" or masked where no level leads, or where the drive keeps changing which does.
        index: The number of the stored pattern that this is, or None if it is none of them.
        overlaps: The overlap of `pattern` with each stored pattern, which is 1 for a full match.
        cue: The cue, as a flat array of levels that is masked where it was unknown.
        levels: `pattern`, as a flat array with one level for each site.
        evolution: The `Evolution` of the run. With a temperature or a drive and no method, it has
            only the first ten units of time. Its `details` also hold the "cue_overlaps", to which
            unknown sites add nothing, and a memory's stored "strings".
        behaviour: "settled" if the network came to rest, "oscillating" if it keeps swinging, or
            "unsettled" if the time ran out first.
        temperature: The temperature that was used.

    Examples:
        >>> found = AssociativeMemory.from_strings(["fermion", "quantum"]).recall("f?rm??n")
        >>> found.pattern, found.index, found.behaviour
        ('fermion', 0, 'settled')
    """

    pattern: Any
    index: int | None
    overlaps: Floats
    cue: Array = field(repr=False)
    levels: Array = field(repr=False)
    evolution: Evolution = field(repr=False)
    behaviour: Behaviour
    temperature: float


def nearest_index(recall: Recall) -> int:
    """Of the stored pattern nearest to a result. The cue breaks a tie, as when no site was read."""
    return int(np.argmax(recall.overlaps + 1e-9 * recall.evolution.details["cue_overlaps"]))


@dataclass(frozen=True, eq=False)
class AssociativeMemory:
    """A memory that stores strings or images in a Potts network, and restores damaged ones.

    Make one with `from_strings` or `from_images`. Each character or pixel is a site.

    Attributes:
        network: The `PottsNetwork` that holds the patterns.
        shape: The shape of a stored image, or a string's length as a tuple.
        alphabet: The character that each level stands for, or None for images.
        greys: Whether the images were given as greys from 0.0 to 1.0. If not, a cue holds levels
            even where its numbers are floats.

    Examples:
        >>> memory = AssociativeMemory.from_strings(["fermion", "quantum", "circuit"])
        >>> memory.recall("qu?nt?n").pattern
        'quantum'
    """

    network: PottsNetwork
    shape: tuple[int, ...]
    alphabet: str | None = None
    greys: bool = False

    @classmethod
    def from_strings(
        cls, strings: Iterable[str], *, rule: Rule = "projection"
    ) -> AssociativeMemory:
        """Store strings. Each distinct character becomes a level.

        Args:
            strings: Up to 10,000 strings of one length, which use 2 to 127 distinct characters.
            rule: How the patterns become couplings. "projection" also stores patterns that resemble
                each other, as real ones do. "hebb" is the paper's rule, which needs unrelated
                patterns.

        Returns:
            The memory.

        Raises:
            ValueError: If the lengths differ. Pad the strings, for example with `str.ljust`.
        """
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
        """Store images.

        Args:
            images: Up to 10,000 two-dimensional arrays of one shape. They hold integers below
                `levels`, or greys from 0.0 to 1.0, which are rounded to the nearest level.
            levels: The number of shades that a pixel can have, from 2 to 127.
            rule: How the patterns become couplings. "projection" also stores patterns that resemble
                each other, as real ones do. "hebb" is the paper's rule, which needs unrelated
                patterns.

        Returns:
            The memory.

        Raises:
            ValueError: If the shapes differ, or a pixel is missing or out of range. Divide 8-bit
                greys by 255.

        Examples:
            >>> from qrecall import sample_images
            >>> images = list(sample_images().values())
            >>> cue = images[2].copy()
            >>> cue[12:] = np.nan  # the lower half is unknown
            >>> AssociativeMemory.from_images(images).recall(cue).index
            2
        """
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
        """Turn a string or an image into levels, which `evolve` takes as a cue.

        Args:
            cue: A string or an image of the stored shape, as for `recall`.

        Returns:
            A flat masked array with one level for each site, masked where the cue is unknown.
        """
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
        """Turn levels back into a string or an image.

        Args:
            levels: A flat NumPy array with one level for each site. It may be masked.

        Returns:
            A string, with "?" for each masked site, or an image of the levels.
        """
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
        """Let the network settle from a cue that is damaged or partly missing.

        Args:
            cue: A string or an image of the stored shape, with at least one known site. In a
                string, "?" and any character that no pattern has are unknown. In an image, NaN and
                masked pixels are.
            method: How the network is evolved, such as `Classical()` or `Exact()`. A method runs
                for `time`, and the later half of its run is read. None follows the network until it
                has settled: by descent, in which each site in turn takes its best level, or with a
                temperature or a drive in the mean field.
            temperature: The temperature T ≥ 0. None means 0 for `Classical`, and where there is
                neither a method nor a drive. Otherwise it means about half the critical
                temperature, since the jumps need heat to leave every wrong level.
            drive: The strength λ of the coherent drive.
            time: How long the network runs. None means 30 for descent, `Classical` and `MeanField`;
                3 for the methods that evolve a small network in full, since that forgets its cue in
                time; and otherwise up to 2,000.
            progress: A function to call as the work goes on. It gets the share of the work, from 0
                to 1, finished since its last call.

        Returns:
            A `Recall`. Its `pattern` is the answer, and its `behaviour` says whether there was a
            settled state to read.
        """
        q, known = self.network.levels, self.encode(cue)
        classical = isinstance(method, Classical) if method else not drive
        if temperature is None:
            temperature = 0 if classical else q * (q - 1) / (4 + 2 * math.log(q))
        network = replace(self.network, temperature=temperature, drive=drive)
        descends = classical and not temperature
        start = self._completed(known) if descends else known
        time = None if time is None else checks.positive("time", time)
        if method or descends:
            method = method or Classical()
            time = time or (30 if isinstance(method, Classical | MeanField) else 3)
            outcome = observe(network, start, time, method, progress=progress)
        else:
            outcome = settle(network, start, time, progress=progress)
        levels = _leading_levels(outcome, bool(drive))
        unread = np.ma.getmaskarray(levels)
        same = np.flatnonzero((network.patterns == np.ma.getdata(levels)).all(axis=1))
        details = {**outcome.evolution.details, "cue_overlaps": self._overlaps(known)}
        if self.alphabet:
            details["strings"] = self._strings
        # Not `replace`, which would compute the deferred state.
        fields: dict[str, Any] = vars(outcome.evolution) | {"details": details}
        return Recall(
            self.decode(levels),
            int(same[0]) if len(same) and not unread.any() else None,
            self._overlaps(levels),
            known,
            levels,
            Evolution(**fields),
            outcome.behaviour,
            network.temperature,
        )

    @cached_property
    def _strings(self) -> tuple[str, ...]:
        return tuple(map(self.decode, self.network.patterns))

    def _overlaps(self, levels: Array) -> Floats:
        """Masked sites add nothing."""
        held = np.eye(self.network.levels)[np.ma.filled(levels, 0)]
        return overlaps_of(self.network, held * ~np.ma.getmaskarray(levels)[:, None])

    def _completed(self, cue: Array) -> Array:
        """Unknown sites in their best level given the known ones; random levels would be noise."""
        known = np.flatnonzero(~np.ma.getmaskarray(cue))
        pulls = self.network.duals[known, np.ma.compressed(cue)].sum(axis=0, dtype=float)
        best = np.einsum("iap,p->ia", self.network.matches, pulls).argmax(axis=1)
        return np.where(np.ma.getmaskarray(cue), best, cue)


def _leading_levels(outcome: Outcome, is_driven: bool) -> Array:
    mean = outcome.populations.mean(axis=0)
    levels, ranked = mean.argmax(axis=1), np.sort(mean, axis=1)
    unread = ranked[:, -1] - ranked[:, -2] < _LEAD
    if is_driven:
        unread |= (outcome.populations.argmax(axis=2) != levels).any(axis=0)
    return np.ma.array(levels, mask=unread) if unread.any() else levels


def _pixels(name: str, image: ArrayLike) -> np.ma.MaskedArray:
    try:
        pixels = np.ma.masked_invalid(image)
    except TypeError, ValueError:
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
