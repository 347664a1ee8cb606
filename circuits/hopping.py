"""Exact gates for each term of the Hamiltonian, for each statistics."""

import cmath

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
            Piece(_level_phase(pair, -energy * time), (site,))
            for site, energy in enumerate(energies)
            if energy
        ]
    strength = complex(reservoir.couplings[term]) * time
    hop = Piece(_two_level_hop(strength) if pair.levels == 2 else _boson_hop(pair, strength), term)
    if reservoir.statistics != "fermion":
        return [hop]
    # The Jordan-Wigner string: each occupied site in between flips the hop's sign.
    sign = QuantumCircuit(2)
    sign.cz(0, 1)
    string = [Piece(sign, (between, term[1])) for between in range(term[0] + 1, term[1])]
    return [*string, hop, *string]


def _level_phase(encoding: Encoding, angle: float) -> QuantumCircuit:
    """exp(i · angle · n) on one site."""
    circuit = QuantumCircuit(encoding.width)
    for bit in range(encoding.width):
        circuit.p(angle * 2**bit, bit)
    return circuit


def _two_level_hop(strength: complex) -> QuantumCircuit:
    angle, phase = cmath.polar(strength) if strength.imag else (strength.real, 0.0)
    circuit = QuantumCircuit(2)
    if phase:
        circuit.p(-phase, 0)
    circuit.rxx(angle, 0, 1)
    circuit.ryy(angle, 0, 1)
    if phase:
        circuit.p(phase, 0)
    return circuit


def _boson_hop(pair: Encoding, strength: complex) -> QuantumCircuit:
    """A real beam splitter between two phases, as rotations of neighbouring code words."""
    angle, phase = cmath.polar(-1j * strength)
    levels, circuit = pair.levels, QuantumCircuit(pair.qubits)
    splitter = propagator(pair_hamiltonian(levels, 1j), angle).real
    circuit.compose(_level_phase(pair, -phase), pair.qubits_of(0), inplace=True)
    for total in range(1, 2 * levels - 2):
        firsts = range(max(0, total - levels + 1), min(total, levels - 1) + 1)
        states = [first + levels * (total - first) for first in firsts]
        rotate_states(circuit, pair, states, splitter[np.ix_(states, states)])
    circuit.compose(_level_phase(pair, phase), pair.qubits_of(0), inplace=True)
    return circuit
