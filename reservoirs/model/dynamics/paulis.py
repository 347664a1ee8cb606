"""Hamiltonians and observables that are sums of Pauli strings."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from qrecall.reservoirs._support import checks
from qrecall.reservoirs._support.arrays import Array, Integers
from qrecall.reservoirs.model.dynamics.hamiltonian import Hamiltonian, Term
from qrecall.reservoirs.model.operators import Operator, Word, lowering, number, raising
from qrecall.reservoirs.spaces.basis import NOTHING, PARITY, Basis

MATRICES = {
    "X": np.array([[0, 1], [1, 0]]),
    "Y": np.array([[0, -1j], [1j, 0]]),
    "Z": np.diag([1, -1]),
}
_LADDER = {"raise": np.eye(2, k=-1), "lower": np.eye(2, k=1)}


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


def site_factors(word: Word, fermions: bool) -> dict[int, Array]:
    """A word on two-level sites, as a matrix on each site that it or a fermion's string touches."""
    factors: dict[int, Array] = defaultdict(lambda: np.eye(2))
    for site, kind, level in word:
        for earlier in range(site if fermions and kind != "project" else 0):
            factors[earlier] = factors[earlier] @ MATRICES["Z"]
        own = _LADDER[kind] if kind != "project" else np.diag(np.arange(2) == level)
        factors[site] = factors[site] @ own
    return dict(sorted(factors.items()))


def strings_from(operator: Operator, fermions: bool) -> tuple[PauliString, ...]:
    """From ladder operators on two-level sites."""
    totals: dict[tuple[str, tuple[int, ...]], complex] = defaultdict(complex)
    for word, weight in operator.terms:
        strings = [("", (), weight)]
        for site, matrix in site_factors(word, fermions).items():
            shares: list[Any] = [("", (), matrix.trace() / 2)]
            shares += [(name, (site,), np.vdot(own, matrix) / 2) for name, own in MATRICES.items()]
            strings = [(a + b, s + t, x * y) for a, s, x in strings for b, t, y in shares if y]
        for letters, sites, share in strings:
            totals[letters, sites] += share
    return tuple(PauliString(*key, complex(total)) for key, total in totals.items() if total)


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
    def entries_a_row(self) -> int:
        return len({string.mask("XY") for string in self.strings})

    @property
    def recorded(self) -> Any:
        return self.strings

    def _entries(self) -> tuple[Integers, Array]:
        """Columns and values, by [row, set of flipped bits]. X and Y flip; Y and Z give signs."""
        flips, group = np.unique([each.mask("XY") for each in self.strings], return_inverse=True)
        signs = np.array([each.mask("YZ") for each in self.strings], int)
        phases = np.array([each.weight * (-1j) ** each.letters.count("Y") for each in self.strings])
        phases = phases if phases.imag.any() else phases.real
        # A sign is that of the low bits times that of the high ones, which makes the sum a product.
        low = self.sites // 2
        halves = np.arange(2 ** (self.sites - low)) << low, np.arange(2**low)
        high_signs, low_signs = (
            1 - 2.0 * (np.bitwise_count(h[:, None] & signs) & 1) for h in halves
        )
        values = np.empty((len(flips), len(high_signs), len(low_signs)), phases.dtype)
        for index, own in enumerate(group == np.arange(len(flips))[:, None]):
            values[index] = (high_signs[:, own] * phases[own]) @ low_signs[:, own].T
        states = np.arange(2**self.sites, dtype=np.int32 if self.sites < 31 else int)
        return states[:, None] ^ flips.astype(states.dtype), values.reshape(-1, len(states)).T

    def matrix(self, space: Basis) -> sparse.csr_array:
        columns, values = self._entries()
        starts = np.arange(space.size + 1) * columns.shape[1]
        starts = starts.astype(columns.dtype) if starts[-1] < 2**31 else starts
        matrix = sparse.csr_array((values.ravel(), columns.ravel(), starts), (space.size,) * 2)
        matrix.eliminate_zeros()
        return matrix

    def dense(self, space: Basis) -> Array:
        columns, values = self._entries()
        matrix = np.zeros((space.size,) * 2, values.dtype)
        np.put_along_axis(matrix, columns, values, axis=1)
        return matrix


def hamiltonian_of(name: str, operator: Any) -> PauliSum:
    """From a Qiskit SparsePauliOp that is Hermitian."""
    checks.finite_array(f"the coefficients of {name}", operator.coeffs)
    strings = strings_of(operator)
    for letters, sites, weight in strings:
        if abs(weight.imag) > checks.HERMITIAN_TOLERANCE * abs(operator.coeffs).max():
            raise ValueError(f"{name} must be Hermitian; {letters} on {sites} has weight {weight}")
    # A constant changes only the global phase.
    real = tuple(each._replace(weight=each.weight.real) for each in strings if each.sites)
    return PauliSum(operator.num_qubits, real)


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
