"""Tuples of occupations as the index of a matrix, and what an engine needs of such matrices."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from qrecall.reservoirs._support.arrays import Array, Complexes, Floats, Integers
from qrecall.reservoirs.model.operators import Word

NUMBER, PARITY, NOTHING = 0, 2, 1
"""What an evolution conserves: the particle number modulo this, or for 0 the number itself."""


class Branch(NamedTuple):
    """A Kraus operator of one step. It keeps the rows of U whose input sites are in `level_out`.

    It is a sum over the input's amplitudes, each times its factor and U's columns at its level.
    """

    level_out: int
    levels_in: tuple[int, ...]
    factors: tuple[float, ...]


class Losses(NamedTuple):
    """Kraus operators, by [site, particles lost, state]: its source state, and a factor."""

    sources: Integers
    amplitudes: Floats

    def apply(self, matrix: Complexes) -> Complexes:
        for sources, amplitudes in zip(self.sources, self.amplitudes, strict=True):
            terms = zip(sources, amplitudes, strict=True)
            matrix = np.sum([np.outer(a, a) * matrix[np.ix_(s, s)] for s, a in terms], axis=0)
        return matrix


@dataclass(frozen=True)
class Basis(ABC):
    """Site 0 is the fastest index, as qubit 0 is in Qiskit. The first `fed` sites take inputs."""

    statistics: str
    sites: int
    levels: int
    fed: int = 1
    conserves: int = NUMBER
    """It sorts the states into blocks."""

    @property
    @abstractmethod
    def most_particles(self) -> int: ...

    @property
    @abstractmethod
    def size(self) -> int: ...

    @abstractmethod
    def observable_entries(self, word: Word) -> tuple[Integers, Integers, Array]:
        """The matrix O for which Tr(O · state) is the word's expectation value."""

    @abstractmethod
    def product_state(self, occupations: Integers) -> Complexes:
        """The state with these occupations, as a matrix."""

    @abstractmethod
    def site_matrix(self, density_matrix: Complexes) -> Complexes:
        """One site's states [..., level, level], as matrices of this kind."""

    @abstractmethod
    def forget(self, matrix: Complexes) -> Complexes:
        """The matrix of the sites that are not fed."""

    def forgetting(self) -> sparse.csr_array:
        """`forget`, as a map between matrices that are flattened row by row."""
        rest, levels = self.rest.size, self.input_level
        kept = [np.flatnonzero(levels == level) for level in self.forgotten_levels]
        columns = np.stack([(own[:, None] * self.size + own).ravel() for own in kept], axis=1)
        entries = np.ones(columns.size), columns.ravel(), np.arange(rest**2 + 1) * len(kept)
        return sparse.csr_array(entries, (rest**2, self.size**2))

    @property
    @abstractmethod
    def forgotten_levels(self) -> range:
        """The fed sites' levels over which `forget` sums."""

    @abstractmethod
    def site_branches(self, excitation: int) -> list[Branch]:
        """`forget` after feeding one site a|0⟩ + b|excitation⟩, as Kraus operators."""

    @abstractmethod
    def decay(self, survival: float) -> tuple[Floats, Losses]:
        """Particle loss: a factor on each row and column, and then Kraus operators."""

    @abstractmethod
    def require_levels(self, occupations: Integers) -> None:
        """Raises if no state has these occupations."""

    @abstractmethod
    def require_density_matrix(self) -> None:
        """Raises if its matrices are something else."""

    def within(self, other: Basis) -> Integers | None:
        """Where `rest` is in another space's, if a state of that one also gives one of this."""
        return None

    def joined(self, fed: Complexes, reduced: Complexes) -> Complexes:
        """The matrix of all sites, from that of the fed ones and that of the rest."""
        own = fed[np.ix_(self.input_level, self.input_level)]
        return own * reduced[np.ix_(self.rest_of, self.rest_of)]

    def with_empty_inputs(self, reduced: Complexes) -> Complexes:
        """The matrix of all sites, where the fed ones hold nothing."""
        whole, empty = np.zeros((self.size,) * 2, complex), np.flatnonzero(self.input_level == 0)
        whole[np.ix_(empty, empty)] = reduced
        return whole

    def conserving(self, conserves: int) -> Self:
        return self if conserves == self.conserves else shared(replace(self, conserves=conserves))

    @cached_property
    def rest(self) -> Self:
        """The sites that are not fed."""
        return shared(replace(self, sites=self.sites - self.fed))

    @cached_property
    def rest_of(self) -> Integers:
        """For each state, the index of its other sites in `rest`."""
        return self.rest.index(self.occupations[:, self.fed :])

    @cached_property
    def input_level(self) -> Integers:
        """Each state's levels on the fed sites, as one index."""
        return self.occupations[:, : self.fed] @ self.levels ** np.arange(self.fed)

    @cached_property
    def block_sizes(self) -> list[int]:
        """How many states each block has, without listing the states."""
        counts = np.ones(1, object)
        for _ in range(self.sites):
            counts = np.convolve(counts, np.ones(self.levels, object))[: self.most_particles + 1]
        period = self.conserves or len(counts)
        return [counts[first::period].sum() for first in range(period)]

    @cached_property
    def occupations(self) -> Integers:
        states = np.zeros((1, 0), np.int64)
        for _ in range(self.sites):
            room = self.most_particles - states.sum(axis=1)
            states = np.concatenate(
                [
                    np.pad(states[room >= level], ((0, 0), (0, 1)), constant_values=level)
                    for level in range(self.levels)
                ]
            )
        return states

    @cached_property
    def block_of(self) -> Integers:
        particles = self.occupations.sum(axis=1)
        return particles % self.conserves if self.conserves else particles

    @cached_property
    def blocks(self) -> list[Integers]:
        """Each block's states."""
        return [np.flatnonzero(self.block_of == n) for n in range(len(self.block_sizes))]

    def whole(self, blocks: Sequence[Array]) -> Complexes:
        """One matrix from its blocks."""
        matrix = np.zeros((self.size,) * 2, complex)
        for states, block in zip(self.blocks, blocks, strict=True):
            matrix[np.ix_(states, states)] = block
        return matrix

    @cached_property
    def _strides(self) -> Array:
        # Python integers where many sites would overflow 64 bits.
        exact = np.int64 if self.levels**self.sites < 2**62 else object
        return np.array([self.levels**site for site in range(self.sites)], exact)

    @cached_property
    def _keys(self) -> Array:
        return self.occupations @ self._strides

    def index(self, occupations: Array) -> Integers:
        return np.searchsorted(self._keys, occupations @ self._strides)

    def apply(self, word: Word) -> tuple[Integers, Integers, Array]:
        """Rows, columns and values of a product of factors.

        A boson may pass above the cutoff between factors, so that the result is the true
        operator's matrix on the kept states.
        """
        after = self.occupations.copy()
        value = np.ones(len(after))
        for site, kind, level in reversed(word):
            held = after[:, site]
            if kind == "project":
                value *= held == level
                continue
            if self.statistics == "fermion":
                value *= 1 - 2 * (after[:, :site].sum(axis=1) % 2)
            if kind == "lower":
                value *= np.sqrt(held.clip(0))
                held -= 1
            else:
                held += 1
                value *= np.sqrt(held.clip(0)) if self.statistics == "boson" else held == 1
        kept = (value != 0) & (after.sum(axis=1) <= self.most_particles)
        for factor in word:
            kept &= after[:, factor.site] < self.levels
        return self.index(after[kept]), np.flatnonzero(kept), value[kept]


def shared[Space: Basis](space: Space) -> Space:
    """The one instance among equal spaces, which holds their cached tables."""
    return _first_equal(space)


@lru_cache(maxsize=32)
def _first_equal(space: Any) -> Any:
    return space
