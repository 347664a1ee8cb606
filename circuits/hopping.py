"""Exact gates for each term of the Hamiltonian, for each statistics."""

import cmath
import math

import numpy as np
from qiskit import QuantumCircuit

from qrecall.circuits.code_words import rotate_states
from qrecall.circuits.encoding import Encoding
from qrecall.circuits.step import Piece
from qrecall.reservoirs.arrays import propagator
from qrecall.reservoirs.model import Reservoir
from qrecall.reservoirs.product_formula import Term, pair_hamiltonian


def term_pieces(reservoir: Reservoir, term: Term, time: float) -> list[Piece]:
    """exp(−i · term · time), in gates that leave unused code words empty."""
    pair = Encoding(2, Encoding.of(reservoir).levels)
    if not term:
        energies = reservoir.couplings.diagonal().real
        return [
            Piece(level_phase(pair, -energy * time), (site,))
            for site, energy in enumerate(energies)
            if energy
        ]
    strength = complex(reservoir.couplings[term]) * time
    hop = Piece(two_level_hop(strength) if pair.levels == 2 else boson_hop(pair, strength), term)
    if reservoir.statistics != "fermion":
        return [hop]
    # The Jordan-Wigner string: each occupied site in between flips the hop's sign.
    sign = QuantumCircuit(2)
    sign.cz(0, 1)
    string = [Piece(sign, (between, term[1])) for between in range(term[0] + 1, term[1])]
    return [*string, hop, *string]


def level_phase(encoding: Encoding, angle: float) -> QuantumCircuit:
    """exp(i · angle · n) on one site."""
    circuit = QuantumCircuit(encoding.width)
    for bit in range(encoding.width):
        circuit.p(angle * 2**bit, bit)
    return circuit


def two_level_hop(strength: complex, swap: bool = False) -> QuantumCircuit:
    """exp(−i(strength · a†b + h.c.)) in two CX, or followed by a swap in three."""
    angle, phase = cmath.polar(strength) if strength.imag else (strength.real, 0.0)
    circuit = QuantumCircuit(2)
    if phase:
        circuit.p(-phase, 0)
    # These rotations turn YY into ZZ, and the CX then XX and ZZ into one-qubit terms.
    circuit.rx(math.pi / 2, [0, 1])
    circuit.cx(0, 1)
    circuit.rx(angle, 0)
    circuit.rz(angle, 1)
    if swap:
        circuit.cx(1, 0)
    circuit.cx(0, 1)
    circuit.rx(-math.pi / 2, [0, 1])
    if phase:
        circuit.p(phase, int(swap))
    return circuit


def boson_hop(pair: Encoding, strength: complex) -> QuantumCircuit:
    """A real beam splitter between two phases, as rotations of neighbouring code words."""
    angle, phase = cmath.polar(-1j * strength)
    levels, circuit = pair.levels, QuantumCircuit(pair.qubits)
    splitter = propagator(pair_hamiltonian(levels, 1j), angle).real
    circuit.compose(level_phase(pair, -phase), pair.qubits_of(0), inplace=True)
    for states in pair_blocks(levels):
        rotate_states(circuit, pair, states, splitter[np.ix_(states, states)])
    circuit.compose(level_phase(pair, phase), pair.qubits_of(0), inplace=True)
    return circuit


def pair_blocks(levels: int) -> list[list[int]]:
    """Two sites' states for each number of particles, in the order of the first site's level."""
    return [
        [first + levels * (total - first) for first in range(levels) if 0 <= total - first < levels]
        for total in range(2 * levels - 1)
    ]
