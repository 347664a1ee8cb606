"""A product formula on a line: sites swap as they hop, until every pair has met.

A backward sweep undoes a forward one's swaps, so the layout is unchanged at the end.
"""

import cmath
import math
from functools import cache
from typing import Any

import numpy as np
from qiskit import QuantumCircuit

from qrecall.circuits.lowering.code import Code
from qrecall.circuits.lowering.terms import level_phase, term_pieces, two_level_hop
from qrecall.circuits.synthesis.compact.boson_pair import line_hop
from qrecall.circuits.synthesis.compact.brickwork import MOST_QUBITS, Fit, refine, shortest_fit
from qrecall.circuits.synthesis.compact.fitted import ROUNDING, target_on_code
from qrecall.circuits.synthesis.step import Piece, Step, require_few_bonds
from qrecall.reservoirs._support.arrays import Array, propagator
from qrecall.reservoirs._support.resources import single_threaded_blas
from qrecall.reservoirs.formulas import product_formula
from qrecall.reservoirs.formulas.product_formula import BLANES_MOAN, Scheme
from qrecall.reservoirs.model.cycle import Cycle
from qrecall.reservoirs.model.dynamics.hamiltonian import Evolve
from qrecall.reservoirs.model.dynamics.hopping import Hopping, pair_hamiltonian

_Layer = tuple[tuple[int, tuple[int, int], bool], ...]
"""For each meeting: the lower position, the two sites, and whether they swap."""


def _layers(couplings: Array) -> list[_Layer]:
    """An odd-even transposition network, without the swaps of its first and last layers."""
    count = len(couplings)
    rounds = count if np.triu(couplings, 2).any() else 2
    order = list(range(count))
    layers: list[_Layer] = []
    for index in range(rounds):
        positions, swap = range(index % 2, count - 1, 2), 0 < index < rounds - 1
        layers.append(tuple((k, (order[k], order[k + 1]), swap) for k in positions))
        for k in positions if swap else ():
            order[k], order[k + 1] = order[k + 1], order[k]
    return layers


class SwapNetwork:
    """The formula is chosen at once; its gates, which may need fitting, are built by `step`."""

    def __init__(self, cycle: Cycle, hopping: Hopping, motion: Evolve, tolerance: float) -> None:
        require_few_bonds(hopping)
        self._hopping, self._code = hopping, Code.of(cycle)
        self._pair = Code(2, self._code.levels)
        first, *later = _layers(hopping.couplings)
        # The on-site energies come second, so that the outer layers merge where a sweep turns.
        self._layers: list[_Layer | None] = [first, None, *filter(None, later)]
        terms: list[tuple[Any, ...]] = [
            (hopping.on_site,) if layer is None else tuple(hopping.bond(*t) for _, t, _ in layer)
            for layer in self._layers
        ]
        scheme = Scheme(terms, BLANES_MOAN)
        self._formula = product_formula.choose(cycle, motion, scheme, None, None, tolerance)
        sweeps, time = BLANES_MOAN[self._formula.order], motion.dt / self._formula.steps
        self._factors = product_formula.factors(self._layers, sweeps, time)
        self._repetitions = self._formula.steps // cycle.nodes
        self._last_fit: dict[bool, Fit | None] = {}

    @property
    def fewest_gates(self) -> int:
        """At least this many two-qubit gates, known before any is built."""
        meetings = [term for layer, _ in self._factors for _, term, _ in layer or ()]
        hops = sum(bool(self._hopping.couplings[term]) for term in meetings)
        return self._repetitions * hops * {1: 2, 2: 50}.get(self._pair.width, 400)

    def step(self) -> Step:
        hopping, pieces, meet = self._hopping, [], cache(self._meet)
        order = list(range(hopping.sites))
        for layer, time in self._factors:
            if layer is None:
                pieces += term_pieces(hopping.on_site, self._pair.levels, time)
            for k, _, swap in layer or ():
                strength = complex(hopping.couplings[order[k], order[k + 1]]) * time
                if strength or swap:
                    pieces.append(Piece(meet(strength, swap), (k, k + 1)))
                if swap:
                    order[k], order[k + 1] = order[k + 1], order[k]
        details = {"construction": "swap network", **self._formula._asdict()}
        return Step(self._code, tuple(pieces), self._repetitions, details)

    def _meet(self, strength: complex, swap: bool) -> QuantumCircuit:
        pair = self._pair
        if pair.levels == 2:
            return two_level_hop(strength, swap)
        angle, phase = cmath.polar(strength)
        fit = self._fit(angle, swap) if pair.qubits <= MOST_QUBITS else None
        if fit is None:
            phase -= math.pi / 2
        circuit = QuantumCircuit(pair.qubits)
        circuit.compose(level_phase(pair, -phase), pair.qubits_of(0), inplace=True)
        circuit.compose(fit.circuit() if fit else line_hop(pair, angle, swap), inplace=True)
        circuit.compose(level_phase(pair, phase), pair.qubits_of(int(swap)), inplace=True)
        return circuit

    def _fit(self, angle: float, swap: bool) -> Fit | None:
        levels = self._pair.levels
        hop = propagator(pair_hamiltonian(levels, 1), angle).reshape(levels, levels, -1)
        target = target_on_code(
            self._pair, (hop.swapaxes(0, 1) if swap else hop).reshape(levels**2, -1)
        )
        # Every hop is like the one before, which makes a better start than a random one.
        fit = self._last_fit.get(swap)
        with single_threaded_blas():
            fit = fit and refine(target, fit, ROUNDING / 10)
        if fit is None or fit.error > ROUNDING:
            fit = shortest_fit(target, ROUNDING)
        self._last_fit[swap] = fit
        return fit
