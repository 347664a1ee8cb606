"""Hamiltonians that are written in ladder operators, for any statistics."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from qrecall.reservoirs._support import checks
from qrecall.reservoirs._support.arrays import Array, Complexes, Integers, dagger
from qrecall.reservoirs.model.dynamics.hamiltonian import Hamiltonian, Term
from qrecall.reservoirs.model.dynamics.hopping import Hopping
from qrecall.reservoirs.model.dynamics.paulis import PauliString, PauliSum, strings_from
from qrecall.reservoirs.model.operators import Factor, Operator
from qrecall.reservoirs.spaces.basis import NOTHING, NUMBER, PARITY, Basis
from qrecall.reservoirs.spaces.fock import FockSpace

MOST_LOCAL_STATES = 2**12


def entries_of(operator: Operator, space: Basis) -> tuple[Integers, Integers, Array]:
    """Rows, columns and values, which are real if they can be. Repeats add up."""
    parts = [(*space.apply(word), weight) for word, weight in operator.terms or (((), 0j),)]
    rows, columns = (np.concatenate([part[k] for part in parts]) for k in (0, 1))
    values = np.concatenate([values * weight for _, _, values, weight in parts])
    return rows, columns, values if values.imag.any() else values.real


def matrix_of(operator: Operator, space: Basis) -> sparse.csr_array:
    rows, columns, values = entries_of(operator, space)
    return sparse.csr_array((values, (rows, columns)), (space.size,) * 2)


def local_matrix(operator: Operator, space: FockSpace, sites: tuple[int, ...]) -> Complexes:
    """On a space of just these sites, which must include all that it acts on."""
    advice = ": use fewer levels"
    checks.bounded("the states that one term acts on", space.size, MOST_LOCAL_STATES, advice)
    moved = tuple(
        (tuple(factor._replace(site=sites.index(factor.site)) for factor in word), weight)
        for word, weight in operator.terms
    )
    return matrix_of(Operator(moved), space).toarray().astype(complex)


@dataclass(frozen=True, eq=False)
class Local:
    """A term that is a matrix on a few boson sites."""

    sites: tuple[int, ...]
    matrix: Complexes
    string = range(0)

    def pieces(self, levels: int) -> list[tuple[tuple[int, ...], Array]]:
        return [(self.sites, self.matrix)]


@dataclass(frozen=True, eq=False)
class Polynomial(Hamiltonian):
    statistics: str
    sites: int
    levels: int | None
    operator: Operator

    @cached_property
    def conserves(self) -> int:
        kinds = ([factor.kind for factor in word] for word, _ in self.operator.terms)
        gains = {word.count("raise") - word.count("lower") for word in kinds}
        return NOTHING if any(gain % 2 for gain in gains) else PARITY if any(gains) else NUMBER

    @cached_property
    def _parts(self) -> list[Any]:
        """Pauli strings on two levels, and otherwise a matrix for each set of sites."""
        if self.levels == 2:
            return list(strings_from(self.operator, self.statistics == "fermion"))
        groups = defaultdict(list)
        for word, weight in self.operator.terms:
            groups[tuple(sorted({factor.site for factor in word}))].append((word, weight))
        parts = []
        for sites, terms in groups.items():
            # Without a cutoff, this many levels tell any two polynomials of its degree apart.
            levels = self.levels or 1 + max(len(word) for word, _ in terms)
            space = FockSpace("boson", len(sites), levels)
            parts.append(Local(sites, local_matrix(Operator(tuple(terms)), space, sites)))
        return parts

    def require_hermitian(self, name: str) -> None:
        matrices = [np.array([[p.weight]]) if self.levels == 2 else p.matrix for p in self._parts]
        largest = max((abs(matrix).max() for matrix in matrices), default=0)
        for part, matrix in zip(self._parts, matrices, strict=True):
            if abs(matrix - dagger(matrix)).max() > checks.HERMITIAN_TOLERANCE * largest:
                raise ValueError(
                    f"{name} must be Hermitian; its part on sites {list(part.sites)} is not: add "
                    "the conjugate, as in raising(0) + lowering(0)"
                )

    @cached_property
    def terms(self) -> list[Term]:
        parts = [part for part in self._parts if part.sites]
        if self.levels != 2:
            return parts
        return [PauliString(each.letters, each.sites, each.weight.real) for each in parts]

    @property
    def largest_energy(self) -> float:
        sizes = (
            abs(part.weight) if self.levels == 2 else abs(part.matrix).sum(axis=1).max()
            for part in self._parts
        )
        return float(sum(sizes))

    @property
    def entries_a_row(self) -> int:
        return len(self.operator.terms)

    @property
    def recorded(self) -> Any:
        return self.operator

    def matrix(self, space: Basis) -> sparse.csr_array:
        if self.levels != 2:
            return matrix_of(self.operator, space)
        strings = tuple(each._replace(weight=each.weight.real) for each in self._parts)
        return PauliSum(self.sites, strings).matrix(space)


@dataclass(frozen=True, eq=False)
class Paired(Hamiltonian):
    """`hopping` + ½ Σ_ij (G_ij a_i† a_j† + h.c.), for G = `pairing`."""

    hopping: Hopping
    pairing: Array

    usual_observables = ("hopping",)

    @property
    def sites(self) -> int:  # type: ignore[override]
        return self.hopping.sites

    @property
    def conserves(self) -> int:
        return PARITY

    @cached_property
    def pairs(self) -> Polynomial:
        terms = []
        for i, j in np.argwhere(np.triu(self.pairing)).tolist():
            weight = complex(self.pairing[i, j]) / (1 + (i == j))
            terms.append(((Factor(i, "raise"), Factor(j, "raise")), weight))
            terms.append(((Factor(j, "lower"), Factor(i, "lower")), weight.conjugate()))
        own = self.hopping
        return Polynomial(own.statistics, own.sites, own.levels, Operator(tuple(terms)))

    @property
    def largest_energy(self) -> float:
        held = (self.hopping.levels or 2) - 1
        return self.hopping.largest_energy + held * float(abs(self.pairing).sum())

    @property
    def terms(self) -> list[Term]:
        return self.hopping.terms + self.pairs.terms

    @property
    def signature(self) -> Array:
        return self.hopping.signature

    def matrix(self, space: Basis) -> sparse.csr_array:
        return self.hopping.matrix(space) + self.pairs.matrix(space)
