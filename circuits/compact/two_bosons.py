"""Two boson sites, too wide to fit, diagonalized in their particle-number blocks."""

import cmath
from dataclasses import replace

import numpy as np

from qrecall.circuits.code_words import evolve_blocks
from qrecall.circuits.encoding import Encoding
from qrecall.circuits.hopping import level_phase, pair_blocks
from qrecall.circuits.routing import line_target, transpile_block
from qrecall.circuits.step import Piece, Step
from qrecall.reservoirs.exact import dense_hamiltonian
from qrecall.reservoirs.model import Reservoir


def two_boson_step(reservoir: Reservoir) -> Step:
    pair, couplings = Encoding.of(reservoir), reservoir.couplings
    # A phase on the first site makes the coupling real.
    real = replace(reservoir, couplings=np.where(np.eye(2), couplings.real, abs(couplings)))
    phase, time = cmath.phase(couplings[0, 1]), reservoir.dt / reservoir.virtual_nodes
    gates = evolve_blocks(pair, dense_hamiltonian(real).real, pair_blocks(pair.levels), time)
    pieces = (
        Piece(level_phase(pair, -phase), (0,)),
        Piece(transpile_block(gates, line_target(pair.qubits)), (0, 1)),
        Piece(level_phase(pair, phase), (0,)),
    )
    return Step(pair, pieces, 1, {"construction": "eigenbasis", "error": 0.0})
