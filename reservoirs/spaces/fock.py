"""Occupation bases, and the matrices of operators in them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import ClassVar, NamedTuple

import numpy as np
from scipy import sparse

from qrecall.reservoirs._support.arrays import Array, Complexes, Integers
from qrecall.reservoirs.model.observables import ObservableSet
from qrecall.reservoirs.model.operators import Factor, Operator, Word


class Entries(NamedTuple):
    """The nonzero entries of several matrices. `owner` says which matrix; repeats add up."""

    owner: Integers
    row: Integers
    column: Integers
    value: Complexes

    def where(self, keep: Array) -> Entries:
        return Entries(self.owner[keep], self.row[keep], self.column[keep], self.value[keep])


@dataclass(frozen=True)
class FockSpace:
    """Sites with `levels` states each. Site 0 is the fastest index, as qubit 0 is in Qiskit."""

    statistics: str
    sites: int
    levels: int
    input_sites: int = 1
    conserved: bool = True
    """If False, all states are one block."""
    is_state: ClassVar[bool] = True

    @property
    def most_particles(self) -> int:
        return self.sites * (self.levels - 1)

    @property
    def size(self) -> int:
        return self.levels**self.sites

    @cached_property
    def block_sizes(self) -> list[int]:
        """How many states hold 0, 1, 2, ... particles, without listing the states."""
        if not self.conserved:
            return [self.size]
        counts = np.ones(1, object)
        for _ in range(self.sites):
            counts = np.convolve(counts, np.ones(self.levels, object))[: self.most_particles + 1]
        return list(counts)

    @cached_property
    def rest(self) -> FockSpace:
        """The sites that an injection leaves alone."""
        return shared(replace(self, sites=self.sites - self.input_sites))

    @cached_property
    def input_level(self) -> Integers:
        """Each state's levels on the input sites, as one index."""
        return self.occupations[:, : self.input_sites] @ self.levels ** np.arange(self.input_sites)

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
    def particles(self) -> Integers:
        """Each state's block."""
        return self.occupations.sum(axis=1) * self.conserved

    @cached_property
    def blocks(self) -> list[Integers]:
        """The states with 0, 1, 2, ... particles."""
        return [np.flatnonzero(self.particles == n) for n in range(len(self.block_sizes))]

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

    def observable_entries(self, word: Word) -> tuple[Integers, Integers, Array]:
        """The matrix O for which Tr(O · state) is the word's expectation value."""
        return self.apply(word)

    def product_state(self, occupations: Integers) -> Complexes:
        """The state with these occupations, as a matrix."""
        return np.diag((self.occupations == occupations).all(axis=1).astype(complex))


@lru_cache(maxsize=32)
def shared(space: FockSpace) -> FockSpace:
    """The one instance among equal spaces, which holds their cached tables."""
    return space


def _join(parts: Iterable[tuple[int, Integers, Integers, Array]]) -> Entries:
    owners, rows, columns, values = zip(*parts, strict=True)
    return Entries(
        np.repeat(owners, [len(row) for row in rows]),
        np.concatenate(rows),
        np.concatenate(columns),
        np.concatenate(values).astype(complex),
    )


@lru_cache(maxsize=16)
def observable_table(space: FockSpace, observables: ObservableSet) -> Entries:
    """The Hermitian part of each observable, whose expectation value is the feature."""
    parts = []
    if not observables.operators:
        # Re((1 − i)·ρ[r, c]) is Re + Im of that entry.
        side = 1 << (space.levels - 1).bit_length()
        words = space.occupations @ side ** np.arange(space.sites)
        row, column = np.divmod(np.arange(space.size**2), space.size)
        cells = words[row] * side**space.sites + words[column]
        return _hermitian_part(Entries(cells, column, row, np.full(len(cells), 1 - 1j)))
    for owner, operator in enumerate(observables.operators):
        if isinstance(operator, Operator):
            for word, coefficient in operator.terms or (((), 0j),):
                row, column, value = space.observable_entries(word)
                parts.append((owner, row, column, coefficient * value))
        else:
            row, column = np.nonzero(operator)
            parts.append((owner, row, column, operator[row, column]))
    return _hermitian_part(_join(parts))


def _hermitian_part(entries: Entries) -> Entries:
    owners, row, column, value = entries
    return Entries(
        np.tile(owners, 2),
        np.concatenate([row, column]),
        np.concatenate([column, row]),
        np.concatenate([value, value.conj()]) / 2,
    )


@lru_cache(maxsize=16)
def _coupling_map(space: FockSpace) -> sparse.csc_array:
    """The linear map from flattened couplings to the Hamiltonian's blocks, one after another."""
    owner, row, column, value = _join(
        (i * space.sites + j, *space.apply((Factor(i, "raise"), Factor(j, "lower"))))
        for i in range(space.sites)
        for j in range(space.sites)
    )
    # Where each state's row starts, and each state's place in its block.
    row_start, place, size = np.empty(space.size, int), np.empty(space.size, int), 0
    for states in space.blocks:
        place[states] = np.arange(len(states))
        row_start[states] = size + place[states] * len(states)
        size += len(states) ** 2
    entries = value.real, (row_start[row] + place[column], owner)
    return sparse.csc_array(entries, (size, space.sites**2))


def hopping_blocks(space: FockSpace, couplings: Array) -> Iterator[Array]:
    """Σ J_ij a_i† a_j in each particle-number block, indexed [realization, row, column]."""
    flat, start = (_coupling_map(space) @ couplings.reshape(len(couplings), -1).T).T, 0
    for side in space.block_sizes:
        yield flat[:, start : start + side**2].reshape(-1, side, side)
        start += side**2
