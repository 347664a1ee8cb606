"""Exact gates for each term of the Hamiltonian, for each statistics."""

import cmath
import math
from collections.abc import Iterator
from functools import cache

import numpy as np
from qiskit import QuantumCircuit

from qrecall.circuits.encoding import Encoding
from qrecall.circuits.multiplexing import multiplexed_ry
from qrecall.circuits.step import Piece
from qrecall.reservoirs.arrays import Floats, propagator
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
        words = pair.code_words[states].tolist()
        for k, rotation in reversed(list(_givens(splitter[np.ix_(states, states)]))):
            _rotate_words(circuit, pair, words[k], words[k + 1], rotation)
    circuit.compose(_level_phase(pair, phase), pair.qubits_of(0), inplace=True)
    return circuit


def _givens(rotation: Floats) -> Iterator[tuple[int, float]]:
    """Rotations of rows k and k + 1 whose product, left to right, is this rotation matrix."""
    remaining = rotation.copy()
    for column in range(len(remaining) - 1):
        for k in reversed(range(column, len(remaining) - 1)):
            angle = math.atan2(remaining[k + 1, column], remaining[k, column])
            cos, sin = math.cos(angle), math.sin(angle)
            remaining[k : k + 2] = [[cos, sin], [-sin, cos]] @ remaining[k : k + 2]
            yield k, angle


def _rotate_words(
    circuit: QuantumCircuit, pair: Encoding, source: int, target: int, angle: float
) -> None:
    """|source⟩ → cos|source⟩ + sin|target⟩, for code words that differ in qubit 0."""
    flipped, controls, pattern = _isolate(pair, source, target)
    angles = np.zeros(2 ** len(controls))
    angles[pattern] = -2 * angle if source & 1 else 2 * angle
    for qubit in flipped:
        circuit.cx(0, qubit)
    multiplexed_ry(circuit, angles, controls, 0)
    for qubit in flipped:
        circuit.cx(0, qubit)


@cache
def _isolate(pair: Encoding, source: int, target: int) -> tuple[list[int], list[int], int]:
    """Qubits to flip so that two words differ in qubit 0 alone, and few that single them out.

    Unused code words are empty, so the controls need not tell them from the two.
    """
    words = pair.code_words
    flips = (source ^ target) & ~1
    folded = np.where(words & 1, words ^ flips, words)
    wanted = target if source & 1 else source
    needed = 2**pair.qubits - 2
    for qubit in range(1, pair.qubits):
        fewer = needed & ~(1 << qubit)
        if np.count_nonzero((folded ^ wanted) & fewer == 0) == 2:
            needed = fewer
    flipped, controls = ([q for q in range(pair.qubits) if m >> q & 1] for m in (flips, needed))
    return flipped, controls, sum((wanted >> q & 1) << k for k, q in enumerate(controls))
