"""The beam splitter exp(angle · (b†a − a†b)), cut to the levels that two sites' qubits hold.

It keeps the sites' total. It is exact for each total below `levels`. For a larger one, it is the
exponential of what the kept levels leave of the generator.
"""

from functools import cache

import numpy as np
from qiskit import QuantumCircuit

from qrecall.circuits.lowering.code import Code
from qrecall.circuits.lowering.terms import pair_blocks, two_level_hop
from qrecall.circuits.synthesis.bosons import four_levels, multiplexed
from qrecall.circuits.synthesis.compact.boson_pair import rotate_blocks
from qrecall.reservoirs._support.arrays import Complexes, Floats, dagger
from qrecall.reservoirs.model.dynamics.hopping import pair_hamiltonian


def splitter_matrix(levels: int, angle: float) -> Floats:
    """With a as the faster index."""
    matrix = np.zeros((levels**2,) * 2)
    for states, (rates, modes) in zip(pair_blocks(levels), _spectra(levels), strict=True):
        matrix[np.ix_(states, states)] = (modes * np.exp(1j * angle * rates) @ dagger(modes)).real
    return matrix


def splitter_gates(levels: int, angle: float) -> QuantumCircuit:
    """That matrix up to a phase, in gates between neighbours."""
    pair = Code(2, levels)
    if levels == 2:
        return two_level_hop(-1j * angle)
    if levels == 4:
        return four_levels.four_level_splitter(angle)
    if pair.width not in multiplexed.WIDTHS:
        whole = splitter_matrix(levels, angle)
        return rotate_blocks(pair, [whole[np.ix_(own, own)] for own in pair_blocks(levels)])
    matrix = np.eye(2**pair.qubits)
    matrix[np.ix_(pair.code_words, pair.code_words)] = splitter_matrix(levels, angle)
    return multiplexed.multiplexed_pair(pair.width, matrix)


@cache
def _spectra(levels: int) -> list[tuple[Floats, Complexes]]:
    generator = pair_hamiltonian(levels, 1j)
    blocks = [generator[np.ix_(states, states)] for states in pair_blocks(levels)]
    for total, coupling in four_levels.COUPLINGS_PAST_CUTOFF.items() if levels == 4 else ():
        blocks[total] *= coupling / abs(blocks[total]).max()
    return [np.linalg.eigh(block) for block in blocks]
