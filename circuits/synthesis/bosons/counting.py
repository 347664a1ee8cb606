"""Measures the hopping of several pairs of boson sites at once.

Each pair's sites become neighbours by exact swaps. A gate then takes the eigenvectors of the cut
a†b + b†a to code words, so the estimate is of that very operator, at any occupation.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from qiskit import QuantumCircuit
from scipy.linalg import hadamard

from qrecall.circuits.lowering.code import Code
from qrecall.circuits.lowering.terms import level_phase, pair_blocks, two_level_hop
from qrecall.circuits.simulators.unitaries import unitary_of
from qrecall.circuits.synthesis.bosons import four_levels, multiplexed
from qrecall.circuits.synthesis.compact.boson_pair import rotate_blocks
from qrecall.reservoirs._support.arrays import Floats, dagger
from qrecall.reservoirs.model.dynamics.hopping import pair_hamiltonian


class Pairing(NamedTuple):
    code: Code
    hops: tuple[tuple[int, int, bool], ...]
    """Sites i < j, and whether i·a_i† a_j is wanted in place of a_i† a_j. No two share a site."""

    @property
    def order(self) -> list[int]:
        """The sites as they are measured. A pair meets halfway."""
        middles = {site: ((i + j) / 2, i) for i, j, _ in self.hops for site in (i, j)}
        return sorted(range(self.code.sites), key=lambda site: middles.get(site, (site, site)))

    def qubits_of(self, hop: Sequence[int]) -> list[int]:
        return self.code.qubits_of(*map(self.order.index, hop[:2]))

    def circuit(self) -> QuantumCircuit:
        circuit, order, width = QuantumCircuit(self.code.qubits), self.order, self.code.width
        goals = [
            width * order.index(qubit // width) + qubit % width for qubit in range(self.code.qubits)
        ]
        for layer in range(len(goals)):
            for k in range(layer % 2, len(goals) - 1, 2):
                if goals[k] > goals[k + 1]:
                    goals[k], goals[k + 1] = goals[k + 1], goals[k]
                    circuit.cx([k, k + 1, k], [k + 1, k, k + 1])
        for hop in self.hops:
            circuit.compose(_gates(width, hop[2]), self.qubits_of(hop), inplace=True)
        return circuit


@cache
def z_weights(width: int, is_current: bool) -> Floats:
    """The real part of the hop after the gates, by the set of the pair's qubits that have a Z."""
    unitary = unitary_of(_gates(width, is_current))
    observable = pair_hamiltonian(2**width, 0.5j if is_current else 0.5)
    values = (unitary @ observable @ dagger(unitary)).diagonal().real
    return (hadamard(len(values)) @ values / len(values)).round(13)


@cache
def _gates(width: int, is_current: bool) -> QuantumCircuit:
    pair = Code(2, 2**width)
    # A quarter turn of one site's phase exchanges the hop and the current.
    turn = level_phase(pair, np.pi / 2 * (is_current != (width == 2)))
    circuit = QuantumCircuit(pair.qubits).compose(turn)
    if width == 2:
        return circuit.compose(four_levels.diagonalizing())
    hop, blocks, matrix = pair_hamiltonian(pair.levels, 1), [], np.zeros((4**width,) * 2)
    for states in pair_blocks(pair.levels):
        vectors = np.linalg.eigh(hop[np.ix_(states, states)])[1].T
        vectors[0] *= np.sign(np.linalg.det(vectors))
        matrix[np.ix_(states, states)] = vectors
        blocks.append(vectors)
    if width == 1:
        return circuit.compose(two_level_hop(0.25j * np.pi))
    if width in multiplexed.WIDTHS:
        return circuit.compose(multiplexed.multiplexed_pair(width, matrix))
    return circuit.compose(rotate_blocks(pair, blocks))
