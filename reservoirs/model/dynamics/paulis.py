"""Hamiltonians and observables that are sums of Pauli strings."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from qrecall.reservoirs._support.arrays import Array, Integers
from qrecall.reservoirs.model.dynamics.hamiltonian import Hamiltonian, Term
from qrecall.reservoirs.model.operators import Operator, lowering, number, raising
from qrecall.reservoirs.spaces.basis import NOTHING, PARITY, Basis

MATRICES = {
    "X": np.array([[0, 1], [1, 0]]),
    "Y": np.array([[0, -1j], [1j, 0]]),
    "Z": np.diag([1, -1]),
}


class PauliString(NamedTuple):
    letters: str
    sites: tuple[int, ...]
    weight: complex

    @property
    def string(self) -> range:
        return range(0)

    def pieces(self, levels: int) -> list[tuple[tuple[int, ...], Array]]:
        factors = [MATRICES[letter] for letter in reversed(self.letters)]
        return [(self.sites, self.weight * reduce(np.kron, factors))]

    def mask(self, letters: str) -> int:
        """The sites that have one of these letters, as bits."""
        pairs = zip(self.sites, self.letters, strict=True)
        return sum(1 << site for site, letter in pairs if letter in letters)

    def operator(self) -> Operator:
        product = self.weight * number(0) ** 0
        for letter, site in zip(self.letters, self.sites, strict=True):
            up, down = raising(site), lowering(site)
            product *= {"X": up + down, "Y": 1j * (up - down), "Z": 1 - 2 * up * down}[letter]
        return product


def strings_of(operator: Any) -> tuple[PauliString, ...]:
    """From a Qiskit SparsePauliOp."""
    return tuple(
        PauliString(letters, tuple(sites), complex(weight))
        for letters, sites, weight in operator.simplify(atol=0, rtol=0).to_sparse_list()
    )


def as_operator(strings: Sequence[PauliString]) -> Operator:
    return sum((string.operator() for string in strings), Operator(()))


@dataclass(frozen=True, eq=False)
class PauliSum(Hamiltonian):
    sites: int
    strings: tuple[PauliString, ...]

    @cached_property
    def conserves(self) -> int:
        flips = (len(string.letters.replace("Z", "")) for string in self.strings)
        return NOTHING if any(count % 2 for count in flips) else PARITY

    @property
    def largest_energy(self) -> float:
        return sum(abs(string.weight) for string in self.strings)

    @property
    def terms(self) -> list[Term]:
        return list(self.strings)

    @property
    def recorded(self) -> Any:
        return self.strings

    def _entries(self) -> tuple[Integers, Integers, Array]:
        """Rows, columns and values, by [string, state]. X and Y flip bits; Y and Z give signs."""
        states = np.arange(2**self.sites)
        flips, signs = (
            np.array([string.mask(letters) for string in self.strings], int)[:, None]
            for letters in ("XY", "YZ")
        )
        phases = np.array([each.weight * 1j ** each.letters.count("Y") for each in self.strings])
        phases = phases if phases.imag.any() else phases.real
        values = phases[:, None] * (-1.0) ** np.bitwise_count(states & signs)
        return states ^ flips, np.broadcast_to(states, values.shape), values

    def matrix(self, space: Basis) -> sparse.csr_array:
        row, column, value = (part.ravel() for part in self._entries())
        return sparse.csr_array((value, (row, column)), (space.size,) * 2)

    def _dense(self) -> Array:
        row, column, value = self._entries()
        matrix = np.zeros((2**self.sites,) * 2, value.dtype)
        np.add.at(matrix, (row, column), value)
        return matrix

    @classmethod
    def blocks(cls, batch: Sequence[Self], space: Basis) -> Iterator[Array]:
        matrices = np.array([each._dense() for each in batch])
        return (matrices[:, states[:, None], states] for states in space.blocks)


@dataclass(frozen=True, eq=False)
class Ising(PauliSum):
    """Σ_{i<j} J_ij X_i X_j + Σ_i J_ii Z_i."""

    couplings: Array

    @classmethod
    def of(cls, couplings: Array) -> Ising:
        strings = (
            PauliString("XX" if i < j else "Z", (i, j) if i < j else (i,), couplings.item(i, j))
            for i, j in np.argwhere(np.triu(couplings)).tolist()
        )
        return cls(len(couplings), tuple(strings), couplings)

    @property
    def typical_energy(self) -> float:
        return float(np.linalg.norm(self.couplings, 2))

    @property
    def signature(self) -> Array:
        return self.couplings

    @property
    def recorded(self) -> str:
        return "ising"
