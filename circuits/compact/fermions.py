"""Free fermions in 2(N − 1) two-qubit gates and constant depth, from N x N matrices alone.

A change of basis among the modes other than the input commutes with the injection. The one that
makes the one-particle propagator Hessenberg leaves N − 1 neighbouring rotations. Further changes of
that kind reorder them into two layers, the five-diagonal form of Cantero, Moral and Velázquez.
"""

import cmath
import math

import numpy as np
from qiskit import QuantumCircuit
from scipy.linalg import hessenberg

from qrecall.circuits.encoding import Encoding
from qrecall.circuits.givens import neighbour_rotations
from qrecall.circuits.hopping import two_level_hop
from qrecall.circuits.step import Piece, Step
from qrecall.reservoirs.arrays import Array, Complexes, dagger, propagator
from qrecall.reservoirs.model import Reservoir
from qrecall.reservoirs.product_formula import fermion_distance

_Blocks = list[tuple[int, Array]]
"""1 x 1 or 2 x 2 unitaries, each with its first mode, in the order of a matrix product."""


def fermion_step(reservoir: Reservoir) -> Step:
    count, nodes = reservoir.sites, reservoir.virtual_nodes
    segment = propagator(reservoir.couplings, reservoir.dt / nodes)
    # A channel acts on the sites themselves, which rules out another basis.
    frame = np.eye(count, dtype=complex)
    blocks = _factorize(segment) if reservoir.channel else _two_layers(segment, frame)
    undo = (
        [(k + 1, block) for k, block in _factorize(frame[1:, 1:])] if not reservoir.channel else []
    )
    built = _product(undo, count) @ _product(blocks, count) @ dagger(_product(undo, count))
    error = fermion_distance(*(np.linalg.matrix_power(m, nodes) for m in (segment, built)))
    details = {"construction": "givens", "error": error}
    return Step(Encoding.of(reservoir), _pieces(blocks), 1, details, frame=_pieces(undo))


def _factorize(unitary: Complexes) -> _Blocks:
    rotations, phases = neighbour_rotations(unitary)
    return [*rotations, *((k, np.array([[phase]])) for k, phase in enumerate(phases))]


def _two_layers(unitary: Complexes, frame: Complexes) -> _Blocks:
    """The blocks of frame† · unitary · frame. Writes the frame, which leaves mode 0 alone."""
    upper, frame[:] = hessenberg(unitary, calc_q=True)
    blocks = _factorize(upper)
    for first in range(2, len(unitary) - 1, 2):
        # The blocks from here on commute past all before them but one, so conjugating by their
        # product moves them to that one's left.
        frame[:] = frame @ dagger(_product([b for b in blocks if b[0] >= first], len(unitary)))
    # A phase follows the rotation that starts on its mode, and the last phase the last rotation.
    return sorted(blocks, key=lambda b: (min(b[0], len(unitary) - 2) % 2, len(b[1]) == 1))


def _product(blocks: _Blocks, modes: int) -> Complexes:
    matrix = np.eye(modes, dtype=complex)
    for k, block in reversed(blocks):
        matrix[k : k + len(block)] = block @ matrix[k : k + len(block)]
    return matrix


def _pieces(blocks: _Blocks) -> tuple[Piece, ...]:
    return tuple(Piece(_gates(block), tuple(range(k, k + len(block)))) for k, block in blocks[::-1])


def _gates(block: Array) -> QuantumCircuit:
    """A phase, or a block of determinant 1 as a hop between phases."""
    circuit = QuantumCircuit(len(block))
    if len(block) == 1:
        circuit.p(cmath.phase(block[0, 0]), 0)
        return circuit
    (cos, alpha), (sin, beta) = cmath.polar(block[0, 0]), cmath.polar(1j * block[1, 0])
    circuit.p((alpha + beta) / 2, 0)
    circuit.p(-(alpha + beta) / 2, 1)
    circuit.compose(two_level_hop(math.atan2(sin, cos)), inplace=True)
    circuit.p((alpha - beta) / 2, 0)
    circuit.p(-(alpha - beta) / 2, 1)
    return circuit
