"""Gates on two boson sites that keep their particle number, laid out for a line.

The second site first takes the total number. Every block is then a rotation of the first site's
levels, and one multiplexed Ry makes a layer of Givens rotations in all blocks at once. Its target
sits in the middle of the line, where the controls that it needs most often are nearest.
"""

import cmath
import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np
from qiskit import QuantumCircuit
from qiskit.synthesis import adder_qft_d00

from qrecall.circuits.lowering.code import Code
from qrecall.circuits.lowering.gates.givens import neighbour_rotations
from qrecall.circuits.lowering.gates.multiplexing import diagonal_phases, multiplexed_ry
from qrecall.circuits.lowering.gates.routing import line_target, transpile_block
from qrecall.circuits.lowering.terms import level_phase, pair_blocks
from qrecall.circuits.synthesis.step import Piece, Step
from qrecall.reservoirs._support.arrays import Floats, propagator
from qrecall.reservoirs.model.cycle import Cycle
from qrecall.reservoirs.model.dynamics.hopping import Hopping, pair_hamiltonian


@cache
def _to_total(width: int, swapped: bool) -> QuantumCircuit:
    """(a, b) to (a with its bits reversed, a + b); or (b, a) to the same."""
    low, high = list(range(width)), list(range(width, 2 * width))
    first, second = (high, low) if swapped else (low, high)
    circuit = QuantumCircuit(2 * width).compose(adder_qft_d00(width, "fixed"), first + second)
    places = dict(zip(first + second, low[::-1] + high, strict=True))
    return transpile_block(circuit, line_target(2 * width), [places[k] for k in low + high])


@cache
def _from_total(width: int, swapped: bool) -> QuantumCircuit:
    return _to_total(width, swapped).inverse()


@cache
def _counting(width: int) -> tuple[QuantumCircuit, QuantumCircuit]:
    """Gates that add 1 to a number whose lowest bit is the last qubit, and their inverse."""
    circuit = QuantumCircuit(width)
    for qubit in range(width - 1):
        circuit.mcx(list(range(qubit + 1, width)), qubit)
    circuit.x(width - 1)
    up = transpile_block(circuit, line_target(width))
    return up, up.inverse()


def _layers(pair: Code, rotations: Sequence[Floats]) -> list[Floats]:
    """Angles by [total, pair of levels]. Even layers start at levels (0, 1), odd at (1, 2)."""
    side, layers = 2**pair.width, list[Floats]()
    for total, rotation in enumerate(rotations):
        lowest, free = max(0, total - pair.levels + 1), [0] * len(rotation)
        for k, block in reversed(neighbour_rotations(rotation)[0]):
            layer = max(free[k : k + 2])
            layer += (layer - lowest - k) % 2
            layers += [np.zeros((side, side // 2)) for _ in range(layer + 1 - len(layers))]
            layers[layer][total % side, (lowest + k + 1) // 2] = math.atan2(
                block[1, 0], block[0, 0]
            )
            free[k] = free[k + 1] = layer + 1
    return layers


def rotate_blocks(pair: Code, rotations: Sequence[Floats], swap: bool = False) -> QuantumCircuit:
    """A rotation in each block of `pair_blocks`, and then perhaps a swap of the sites."""
    width, circuit = pair.width, _to_total(pair.width, False).copy()
    target = width - 1
    controls = sorted(set(range(2 * width)) - {target}, key=lambda qubit: abs(qubit - target))
    words = _spelled(controls, target)
    for index, angles in enumerate(_layers(pair, rotations)):
        # Odd layers work on the level plus 1, so that their pairs differ in the lowest bit.
        up, down = _counting(width) if index % 2 else (QuantumCircuit(width),) * 2
        circuit.compose(up, range(width), inplace=True, copy=False)
        multiplexed_ry(circuit, 2 * angles[words], controls, target, on_line=True)
        circuit.compose(down, range(width), inplace=True, copy=False)
    circuit.compose(_from_total(width, swap), inplace=True, copy=False)
    return circuit


def _spelled(controls: list[int], target: int) -> tuple[np.ndarray, np.ndarray]:
    """For each word of a multiplexor on a line: the total, and the level without its lowest bit."""
    words = np.arange(2 ** len(controls))
    bits = {qubit: words >> place & 1 for place, qubit in enumerate(controls)}
    # On a line each control counts as the parity of all from it to the target.
    values = {q: bit ^ bits.get(q + (1 if q < target else -1), 0) for q, bit in bits.items()}
    total = sum(values[qubit] << qubit - target - 1 for qubit in values if qubit > target)
    upper = sum(values[qubit] << target - 1 - qubit for qubit in values if qubit < target)
    return np.asarray(total), np.asarray(upper)


def line_hop(pair: Code, angle: float, swap: bool) -> QuantumCircuit:
    """exp(angle · (a†b − b†a))."""
    splitter = propagator(pair_hamiltonian(pair.levels, 1j), angle).real
    return rotate_blocks(pair, [splitter[np.ix_(s, s)] for s in pair_blocks(pair.levels)], swap)


def two_boson_step(cycle: Cycle, hopping: Hopping, dt: float) -> Step:
    """Two sites, too wide to fit, diagonalized in their blocks."""
    pair, couplings = Code.of(cycle), hopping.couplings
    # A phase on the first site makes the coupling real.
    real = replace(hopping, couplings=np.where(np.eye(2), couplings.real, abs(couplings)))
    rotations, phases = [], np.zeros(2**pair.qubits)
    for states, block in zip(
        pair_blocks(pair.levels), Hopping.blocks([real], cycle.space), strict=True
    ):
        energies, modes = np.linalg.eigh(block[0, ::-1, ::-1])
        modes[:, 0] *= np.sign(np.linalg.det(modes))
        rotations.append(modes)
        phases[pair.code_words[states]] = -energies * dt / cycle.nodes
    diagonal, change = QuantumCircuit(pair.qubits), rotate_blocks(pair, rotations)
    diagonal_phases(diagonal, phases, range(pair.qubits))
    gates = change.inverse().compose(transpile_block(diagonal, line_target(pair.qubits)))
    turn = level_phase(pair, cmath.phase(couplings[0, 1]))
    pieces = Piece(turn.inverse(), (0,)), Piece(gates.compose(change), (0, 1)), Piece(turn, (0,))
    return Step(pair, pieces, 1, {"construction": "eigenbasis", "error": 0.0})
