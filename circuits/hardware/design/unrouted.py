"""Shorter steps for a device that couples every pair of qubits."""

from dataclasses import dataclass, replace

from qiskit.synthesis import qs_decomposition

from qrecall.circuits.lowering.gates.transpiler import transpile
from qrecall.circuits.simulators.unitaries import unitary_of
from qrecall.circuits.synthesis.compact.choice import USUAL_TOLERANCE, Compact
from qrecall.circuits.synthesis.compact.fitted import target_on_code
from qrecall.circuits.synthesis.step import Piece, Step
from qrecall.circuits.synthesis.trotter import formula_step
from qrecall.reservoirs.formulas.product_formula import BLANES_MOAN
from qrecall.reservoirs.model.cycle import Cycle, HasCycle

_WITHOUT_SWAPS = "givens", "fitted", "beam splitters"
"""`Compact`'s constructions that lose nothing on a line."""


@dataclass(frozen=True)
class Unrouted:
    """`Compact`'s step, or where it is shorter a formula or Shannon's step without swaps."""

    compact: Compact

    def held(self, cycle: Cycle) -> Cycle:
        return self.compact.held(cycle)

    def step(self, model: HasCycle) -> Step:
        cycle, line = model.cycle, self.compact.step(model)
        construction = line.details.get("construction")
        if construction in _WITHOUT_SWAPS:
            return line
        tolerance = self.compact.tolerance or USUAL_TOLERANCE
        found = [line, formula_step(cycle.motion, cycle, BLANES_MOAN, None, None, tolerance)]
        if construction == "shannon":
            found.append(_shannon(cycle, line, tolerance))
        return min(found, key=lambda step: step.two_qubit_gates)


def _shannon(cycle: Cycle, line: Step, tolerance: float) -> Step:
    target = target_on_code(line.code, cycle.unitary())
    gates = transpile(
        qs_decomposition(target.unitary), basis_gates=["u", "cx"], optimization_level=1
    )
    # Qiskit rounds two-qubit blocks that are nearly special, so the error has to be measured.
    if (error := target.error_of(unitary_of(gates), cycle.nodes)) > tolerance:
        return line
    pieces = (Piece(gates, tuple(range(cycle.sites))),)
    return replace(line, pieces=pieces, details={**line.details, "error": error})
