"""Dynamics that are not hopping: a sum of Pauli strings, or a fixed unitary."""

from dataclasses import dataclass, field
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from qrecall.reservoirs._support.arrays import Array, Complexes
from qrecall.reservoirs.model.operators import Operator, lowering, number, raising

MATRICES = {
    "X": np.array([[0, 1], [1, 0]]),
    "Y": np.array([[0, -1j], [1j, 0]]),
    "Z": np.diag([1, -1]),
}


class PauliString(NamedTuple):
    letters: str
    sites: tuple[int, ...]
    weight: complex

    def matrix(self) -> Array:
        """On its own sites, the first as the fastest index."""
        return self.weight * reduce(
            np.kron, [MATRICES[letter] for letter in reversed(self.letters)]
        )

    def operator(self) -> Operator:
        product = self.weight * number(0) ** 0
        for letter, site in zip(self.letters, self.sites, strict=True):
            up, down = raising(site), lowering(site)
            product *= {"X": up + down, "Y": 1j * (up - down), "Z": 1 - 2 * up * down}[letter]
        return product


PauliSum = tuple[PauliString, ...]


def pauli_sum(operator: Any) -> PauliSum:
    """From a Qiskit SparsePauliOp."""
    return tuple(
        PauliString(letters, tuple(sites), complex(weight))
        for letters, sites, weight in operator.simplify(atol=0, rtol=0).to_sparse_list()
    )


def as_operator(strings: PauliSum) -> Operator:
    return sum((string.operator() for string in strings), Operator(()))


def ising_sum(couplings: Array) -> PauliSum:
    """Σ_{i<j} J_ij X_i X_j + Σ_i J_ii Z_i."""
    return tuple(
        PauliString("XX" if i < j else "Z", (i, j) if i < j else (i,), couplings.item(i, j))
        for i, j in np.argwhere(np.triu(couplings)).tolist()
    )


@dataclass(frozen=True, eq=False)
class FixedStep:
    """A circuit as the whole evolution of a step."""

    circuit: Any = field(repr=False)
    unitary: Any = field(repr=False, compare=False)
    """Gives its matrix when called, which only the native engines do."""

    def matrix(self) -> Complexes:
        return self.unitary()
