"""A reservoir's Hamiltonian: whole, in its conserved blocks, and term by term."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from qrecall.reservoirs._support.arrays import Array, Complexes, Floats, dagger
from qrecall.reservoirs.model.paulis import FixedStep, PauliSum
from qrecall.reservoirs.model.reservoir import Reservoir
from qrecall.reservoirs.spaces.fock import FockSpace, hopping_blocks, shared
from qrecall.reservoirs.spaces.moments import space_of

Term = tuple[int, ...]
"""Empty for the on-site energies, or a bond's two sites. In a Pauli sum, a string's index."""


def block_space(reservoir: Reservoir) -> FockSpace:
    """The reservoir's space, in the blocks that its evolution keeps apart."""
    space = space_of(reservoir)
    return space if reservoir.hamiltonian == "hopping" else shared(replace(space, conserved=False))


def site_energies(reservoir: Reservoir, held: Array) -> Floats:
    """The on-site and Kerr energies, for occupations [..., site]."""
    return held * reservoir.couplings.diagonal().real + held * (held - 1) * np.divide(
        reservoir.kerr, 2
    )


def _pauli_matrix(strings: PauliSum, sites: int) -> Array:
    states = np.arange(2**sites)
    matrix = np.zeros((len(states),) * 2, complex)
    for letters, where, weight in strings:
        flips, signs = (
            sum(1 << site for site, letter in zip(where, letters, strict=True) if letter in kinds)
            for kinds in ("XY", "YZ")
        )
        phase = weight * 1j ** letters.count("Y")
        matrix[states ^ flips, states] += phase * (-1.0) ** np.bitwise_count(states & signs)
    return matrix if matrix.imag.any() else matrix.real


def block_hamiltonians(reservoirs: Sequence[Reservoir]) -> Iterator[Array]:
    """H in each block, as [reservoir, row, column]. They differ in couplings alone."""
    model, space = reservoirs[0], block_space(reservoirs[0])
    if not space.conserved:
        yield np.array([_pauli_matrix(each.paulis, model.sites) for each in reservoirs])
        return
    couplings = np.array([each.couplings for each in reservoirs])
    for states, blocks in zip(space.blocks, hopping_blocks(space, couplings), strict=True):
        for block, each in zip(blocks, reservoirs, strict=True) if model.is_interacting else ():
            held, diagonal = space.occupations[states], np.arange(len(states))
            kerr = held * (held - 1) * np.divide(each.kerr, 2)
            block[diagonal, diagonal] += (kerr + held @ each.pair_interactions * held / 2).sum(
                axis=1
            )
        yield blocks


def block_propagators(reservoirs: Sequence[Reservoir], times: Floats) -> list[Complexes]:
    """exp(−iHt) in each block, as [reservoir, time, row, column]."""
    if isinstance(fixed := reservoirs[0].hamiltonian, FixedStep):
        return [np.tile(fixed.matrix(), (len(reservoirs), 1, 1, 1))]
    propagators = []
    for hamiltonians in block_hamiltonians(reservoirs):
        if hamiltonians.shape[1] == 1:
            propagators.append(np.exp(-1j * times[:, None, None] * hamiltonians[:, None].real))
            continue
        energies, vectors = np.linalg.eigh(hamiltonians[:, None])
        phases = np.exp(-1j * times[:, None] * energies)
        propagators.append((vectors * phases[..., None, :]) @ dagger(vectors))
    return propagators


def dense(reservoir: Reservoir, blocks: Sequence[Array]) -> Complexes:
    """One matrix from its blocks, each with leading axes of length 1."""
    space = block_space(reservoir)
    whole = np.zeros((space.size,) * 2, complex)
    for states, block in zip(space.blocks, blocks, strict=True):
        whole[np.ix_(states, states)] = block.reshape(len(states), -1)
    return whole


def segment_unitary(reservoir: Reservoir) -> Complexes:
    """The evolution from one virtual node to the next, for a small reservoir."""
    times = np.array([reservoir.dt / reservoir.virtual_nodes])
    return dense(reservoir, block_propagators([reservoir], times))


def terms_of(reservoir: Reservoir) -> list[Term]:
    """The on-site energies and then each bond, row by row; or each Pauli string."""
    if reservoir.hamiltonian != "hopping":
        return [(index,) for index in range(len(reservoir.paulis))]
    bonds = np.triu(abs(reservoir.couplings) + abs(reservoir.pair_interactions), 1)
    return [(), *map(tuple, np.argwhere(bonds).tolist())]


def pair_hamiltonian(levels: int, coupling: complex, interaction: float = 0.0) -> Array:
    """J a†b + h.c. + V n_a n_b on two sites, with a as the faster index."""
    held = np.arange(levels)
    lower = np.diag(np.sqrt(held[1:]), 1)
    hop = coupling * np.kron(lower, lower.T)
    return hop + dagger(hop) + interaction * np.diag(np.outer(held, held).ravel())


def local_term(reservoir: Reservoir, term: Term) -> tuple[tuple[int, ...], Array]:
    """A bond's or a string's sites and its matrix on them, without a Jordan-Wigner string."""
    if len(term) == 1:
        string = reservoir.paulis[term[0]]
        return string.sites, string.matrix()
    parameters = reservoir.couplings.item(term), reservoir.pair_interactions.item(term)
    return term, pair_hamiltonian(reservoir.site_levels or 0, *parameters)
