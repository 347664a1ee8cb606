"""Exact gates for each term of the Hamiltonian, for each statistics."""

import cmath
import math

import numpy as np
from qiskit import QuantumCircuit

from qrecall.circuits.lowering.code_words import evolve_blocks, rotate_states
from qrecall.circuits.lowering.encoding import Encoding
from qrecall.circuits.lowering.multiplexing import diagonal_phases
from qrecall.circuits.synthesis.step import Piece
from qrecall.reservoirs._support.arrays import Floats, propagator
from qrecall.reservoirs.model.hamiltonian import Term, pair_hamiltonian, site_energies
from qrecall.reservoirs.model.reservoir import Reservoir


def term_pieces(reservoir: Reservoir, term: Term, time: float) -> list[Piece]:
    """exp(−i · term · time), in gates that leave unused code words empty."""
    if len(term) == 1:
        string = reservoir.paulis[term[0]]
        return [Piece(_pauli_rotation(string.letters, string.weight.real * time), string.sites)]
    site = Encoding(1, Encoding.of(reservoir).levels)
    if not term:
        energies = site_energies(reservoir, np.arange(2**site.width)[:, None]).T
        return [
            Piece(_site_phases(site, -time * row), (k,))
            for k, row in enumerate(energies)
            if row.any()
        ]
    strength, interaction = reservoir.couplings.item(term), reservoir.pair_interactions.item(term)
    bond = Piece(hop(site.levels, strength * time, interaction * time), term)
    if reservoir.statistics != "fermion":
        return [bond]
    # The Jordan-Wigner string: each occupied site in between flips the hop's sign.
    sign = QuantumCircuit(2)
    sign.cz(0, 1)
    signs = [Piece(sign, (between, term[1])) for between in range(term[0] + 1, term[1])]
    return [*signs, bond, *signs]


def _pauli_rotation(letters: str, angle: float) -> QuantumCircuit:
    to_parity = QuantumCircuit(len(letters))
    for qubit, letter in enumerate(letters):
        if letter == "X":
            to_parity.ry(-math.pi / 2, qubit)
        elif letter == "Y":
            to_parity.rx(math.pi / 2, qubit)
    for qubit in range(1, len(letters)):
        to_parity.cx(qubit - 1, qubit)
    circuit = to_parity.copy()
    circuit.rz(2 * angle, len(letters) - 1)
    return circuit.compose(to_parity.inverse())


def _site_phases(site: Encoding, phases: Floats) -> QuantumCircuit:
    if np.allclose(phases, phases[1] * np.arange(len(phases)), rtol=1e-15, atol=0):
        return level_phase(site, phases[1])
    circuit = QuantumCircuit(site.width)
    diagonal_phases(circuit, phases, range(site.width))
    return circuit


def hop(levels: int, strength: complex, interaction: float = 0.0) -> QuantumCircuit:
    """exp(−i(strength · a†b + h.c. + interaction · n_a n_b)) on two sites."""
    if levels == 2:
        circuit = two_level_hop(strength)
        if interaction:
            diagonal_phases(circuit, np.array([0, 0, 0, -interaction]), range(2))
        return circuit
    if not interaction:
        return boson_hop(Encoding(2, levels), strength)
    real = pair_hamiltonian(levels, abs(strength), interaction)
    return evolve_pair(Encoding(2, levels), real, cmath.phase(strength))


def evolve_pair(pair: Encoding, hamiltonian: Floats, phase: float) -> QuantumCircuit:
    """exp(−iH) for a real H that keeps the particle number, with this phase on its hop."""
    circuit = QuantumCircuit(pair.qubits).compose(level_phase(pair, -phase))
    circuit.compose(evolve_blocks(pair, hamiltonian, pair_blocks(pair.levels), 1), inplace=True)
    return circuit.compose(level_phase(pair, phase))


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
