"""H = Σ J_ij a_i† a_j + Σ_{i<j} V_ij n_i n_j + Σ (K_i/2) n_i (n_i − 1)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from qrecall.reservoirs._support.arrays import Array, Floats, dagger
from qrecall.reservoirs.model.dynamics.hamiltonian import Hamiltonian, Term
from qrecall.reservoirs.model.dynamics.paulis import PauliSum, strings_from
from qrecall.reservoirs.model.operators import Factor, Operator
from qrecall.reservoirs.spaces.basis import NUMBER, Basis
from qrecall.reservoirs.spaces.entries import Entries

_MOST_LISTED_SITES = 10
"""Past these, the bit masks of Pauli strings give the matrix far sooner than occupations do."""


class OnSite(NamedTuple):
    """Every site's own energy. It costs no gate on two sites, so it names none."""

    linear: tuple[float, ...]
    kerr: tuple[float, ...]
    sites: tuple[int, ...] = ()
    string: range = range(0)

    def energies(self, held: Array) -> Floats:
        """For occupations [..., site]."""
        return held * np.array(self.linear) + held * (held - 1) * np.divide(self.kerr, 2)

    def pieces(self, levels: int) -> list[tuple[tuple[int, ...], Array]]:
        by_site = self.energies(np.arange(levels)[:, None]).T
        return [((site,), np.diag(own)) for site, own in enumerate(by_site)]


class Bond(NamedTuple):
    """J a†b + h.c. + V n_a n_b, between two sites."""

    sites: tuple[int, int]
    coupling: complex
    interaction: float
    string: range

    def pieces(self, levels: int) -> list[tuple[tuple[int, ...], Array]]:
        return [(self.sites, pair_hamiltonian(levels, self.coupling, self.interaction))]


def pair_hamiltonian(levels: int, coupling: complex, interaction: float = 0.0) -> Array:
    """J a†b + h.c. + V n_a n_b on two sites, with a as the faster index."""
    held = np.arange(levels)
    lower = np.diag(np.sqrt(held[1:]), 1)
    hop = coupling * np.kron(lower, lower.T)
    return hop + dagger(hop) + interaction * np.diag(np.outer(held, held).ravel())


@dataclass(frozen=True, eq=False)
class Hopping(Hamiltonian):
    statistics: str
    levels: int | None
    couplings: Array
    interaction: Array | float
    """V, or a number for V_ij = this · |J_ij|."""
    kerr: Array | float

    usual_observables = ("hopping",)

    @property
    def sites(self) -> int:  # type: ignore[override]
        return len(self.couplings)

    @property
    def conserves(self) -> int:
        return NUMBER

    @cached_property
    def one_body(self) -> Array | None:
        interacts = np.count_nonzero(self.interaction) or np.count_nonzero(self.kerr)
        return None if interacts else self.couplings

    @cached_property
    def pair_interactions(self) -> Array:
        """V, as a matrix."""
        if np.ndim(self.interaction):
            return np.asarray(self.interaction)
        return np.multiply(self.interaction, abs(self.couplings) * (1 - np.eye(self.sites)))

    @property
    def largest_energy(self) -> float:
        held = (self.levels or 2) - 1
        energy = held * abs(self.couplings).sum()
        if self.one_body is None:
            energy += held**2 * (abs(self.pair_interactions).sum() + np.abs(self.kerr).sum())
        return float(energy)

    @property
    def entries_a_row(self) -> int:
        return 1 + self.bond_count * (1 if self.levels == 2 else 2)

    @property
    def signature(self) -> Array:
        return self.couplings

    @property
    def typical_energy(self) -> float:
        return float(np.linalg.norm(self.couplings, 2))

    @cached_property
    def on_site(self) -> OnSite:
        kerr = np.broadcast_to(self.kerr, self.sites)
        return OnSite(tuple(self.couplings.diagonal().real.tolist()), tuple(kerr.tolist()))

    def bond(self, first: int, second: int) -> Bond:
        between = range(first + 1, second) if self.statistics == "fermion" else range(0)
        values = (matrix.item(first, second) for matrix in (self.couplings, self.pair_interactions))
        return Bond((first, second), *values, between)  # type: ignore[call-arg]

    @property
    def _bonded(self) -> Array:
        return np.argwhere(np.triu(abs(self.couplings) + abs(self.pair_interactions), 1))

    @property
    def bond_count(self) -> int:
        return len(self._bonded)

    @cached_property
    def terms(self) -> list[Term]:
        """The on-site energies and then each bond, row by row."""
        return [self.on_site, *(self.bond(*pair) for pair in self._bonded.tolist())]

    def _interactions(self, held: Array) -> Floats:
        kerr = held * (held - 1) * np.divide(self.kerr, 2)
        return (kerr + held @ self.pair_interactions * held / 2).sum(axis=1)

    def matrix(self, space: Basis) -> sparse.csr_array:
        pairs = np.argwhere(self.couplings).tolist() or [[0, 0]]
        if self.levels == 2 and self.sites > _MOST_LISTED_SITES:
            words = [(Factor(i, "raise"), Factor(j, "lower")) for i, j in pairs]
            terms = tuple((word, self.couplings[word[0].site, word[1].site]) for word in words)
            strings = strings_from(Operator(terms), self.statistics == "fermion")
            real = tuple(each._replace(weight=each.weight.real) for each in strings)
            hops = PauliSum(self.sites, real).matrix(space)
        else:
            owner, row, column, value = _hops(space, pairs)
            values, shape = value.real * self.couplings.ravel()[owner], (space.size,) * 2
            hops = sparse.csr_array((values, (row, column)), shape)
        if self.one_body is not None:
            return hops
        return (hops + sparse.diags_array(self._interactions(space.occupations))).tocsr()

    @classmethod
    def blocks(cls, batch: Sequence[Self], space: Basis) -> Iterator[Array]:
        couplings = np.array([each.couplings for each in batch]).reshape(len(batch), -1)
        flat, start = (_coupling_map(space) @ couplings.T).T, 0
        interacting = [index for index, each in enumerate(batch) if each.one_body is None]
        for states in space.blocks:
            side = len(states)
            blocks = flat[:, start : start + side**2].reshape(-1, side, side)
            for index in interacting:
                blocks[index] += np.diag(batch[index]._interactions(space.occupations[states]))
            start += side**2
            yield blocks


def _hops(space: Basis, pairs: Sequence[Sequence[int]]) -> Entries:
    """a_i† a_j, owned by its place in the flattened couplings."""
    return Entries.joined(
        (i * space.sites + j, *space.apply((Factor(i, "raise"), Factor(j, "lower"))))
        for i, j in pairs
    )


@lru_cache(maxsize=16)
def _coupling_map(space: Basis) -> sparse.csc_array:
    """The linear map from flattened couplings to the Hamiltonian's blocks, one after another."""
    owner, row, column, value = _hops(space, list(np.ndindex(space.sites, space.sites)))
    # Where each state's row starts, and each state's place in its block.
    row_start, place, size = np.empty(space.size, int), np.empty(space.size, int), 0
    for states in space.blocks:
        place[states] = np.arange(len(states))
        row_start[states] = size + place[states] * len(states)
        size += len(states) ** 2
    entries = value.real, (row_start[row] + place[column], owner)
    return sparse.csc_array(entries, (size, space.sites**2))
