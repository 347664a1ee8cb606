"""What every Hamiltonian offers, and the stage that evolves under one."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from scipy import sparse

from qrecall.reservoirs._support.arrays import Array, Complexes, Floats, with_eigenvalues
from qrecall.reservoirs.spaces.basis import Basis

LARGEST_PHASE = 1e9
"""Of a step. Past it, double precision loses the phases."""


class Term(Hashable, Protocol):
    """A part of H that gets exact gates."""

    @property
    def sites(self) -> tuple[int, ...]: ...

    def pieces(self, levels: int) -> list[tuple[tuple[int, ...], Array]]:
        """Commuting matrices that add up to it, each with its sites, the first of them fastest."""

    @property
    def string(self) -> range:
        """The sites whose occupations flip its sign: a fermion's Jordan-Wigner string."""


class Propagators(NamedTuple):
    """For a batch of reservoirs, from the start of a step to each of its readings."""

    blocks: list[Complexes]
    """[reservoir, reading, row, column], for each block of the space."""
    spectra: list[tuple[Floats, Array]] | None = None
    """Where there is a Hamiltonian: each block's phases from one reading to the next, as
    [reservoir, level], and its eigenvectors."""


class Hamiltonian(ABC):
    sites: int
    usual_observables: tuple[str, ...] = ("occupations", "correlations")

    @property
    @abstractmethod
    def conserves(self) -> int:
        """NUMBER, PARITY or NOTHING."""

    @property
    def one_body(self) -> Array | None:
        """J, if H is Σ J_ij a_i† a_j and no more."""
        return None

    @property
    @abstractmethod
    def largest_energy(self) -> float:
        """An estimate from above."""

    @property
    def typical_energy(self) -> float:
        """Of one site. The search for a formula's steps starts from it."""
        return self.largest_energy / self.sites

    @property
    @abstractmethod
    def terms(self) -> list[Term]:
        """In the order of a product formula's sweep."""

    @property
    def bond_count(self) -> int:
        """Its terms on two sites or more."""
        return sum(len(term.sites) > 1 for term in self.terms)

    @property
    def entries_a_row(self) -> int:
        """Of its matrix, at most."""
        return 2 * len(self.terms)

    @property
    def signature(self) -> Array:
        """Numbers that tell the draws of an ensemble apart, to seed what is random about each."""
        return np.zeros((self.sites,) * 2)

    @property
    def recorded(self) -> Any:
        """What a result must record of it, beside the reservoir's couplings."""
        return None

    @abstractmethod
    def matrix(self, space: Basis) -> sparse.csr_array: ...

    @classmethod
    def blocks(cls, batch: Sequence[Self], space: Basis) -> Iterator[Array]:
        """Each block of these Hamiltonians, as [Hamiltonian, row, column]."""
        matrices = np.array([each.dense(space) for each in batch])
        return (matrices[:, states[:, None], states] for states in space.blocks)

    def dense(self, space: Basis) -> Array:
        return self.matrix(space).toarray()

    def stage(self, dt: float, nodes: int) -> Evolve:
        """The way from one of a step's readings to the next."""
        return Evolve(self, dt, nodes)


class Evolve(NamedTuple):
    """exp(−iHt), for t = dt / nodes."""

    hamiltonian: Hamiltonian
    dt: float
    nodes: int

    @property
    def conserves(self) -> int:
        return self.hamiltonian.conserves

    @property
    def one_body(self) -> Array | None:
        return self.hamiltonian.one_body

    @property
    def largest_phase(self) -> float:
        """Over a whole step. Its rounding error grows with this."""
        return self.dt * self.hamiltonian.largest_energy

    @property
    def signature(self) -> Array:
        return self.hamiltonian.signature

    @property
    def details(self) -> Mapping[str, Any]:
        return {"error": 0.0}

    @property
    def kind(self) -> Hashable:
        """Equal for those that can be in one batch."""
        return type(self.hamiltonian), self.conserves, self.one_body is None, self.dt, self.nodes

    def propagators(self, batch: Sequence[Any], space: Basis, readings: int) -> Propagators:
        """Of stages of its own kind, applied once, twice, ... up to `readings` times."""
        times = self.dt * np.arange(1, readings + 1) / self.nodes
        blocks, spectra = [], []
        for matrices in self.hamiltonian.blocks([each.hamiltonian for each in batch], space):
            if matrices.shape[1] == 1:
                energies, vectors = matrices[:, 0].real, np.ones(matrices.shape)
            else:
                energies, vectors = np.linalg.eigh(matrices)
            phases = np.exp(-1j * times[:, None] * energies[:, None])
            blocks.append(with_eigenvalues(vectors[:, None], phases))
            spectra.append((times[0] * energies, vectors))
        return Propagators(blocks, spectra)
