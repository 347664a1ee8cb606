"""Product-formula synthesis."""

from dataclasses import dataclass
from functools import cache, singledispatch
from typing import Any

from qrecall.circuits.lowering.code import Code
from qrecall.circuits.lowering.terms import term_pieces
from qrecall.circuits.synthesis.step import Piece, Step, require_buildable, require_few_bonds
from qrecall.circuits.synthesis.varying import flow_step, instruction_step
from qrecall.reservoirs._support import checks
from qrecall.reservoirs.formulas import product_formula
from qrecall.reservoirs.formulas.product_formula import Sweeps
from qrecall.reservoirs.model.cycle import Cycle, HasCycle
from qrecall.reservoirs.model.dynamics.flow import Flow
from qrecall.reservoirs.model.dynamics.gates import Gates
from qrecall.reservoirs.model.dynamics.instructions import Instructions
from qrecall.reservoirs.spaces.basis import NOTHING

RESERVOIR_TOLERANCE = 1e-4
HEADROOM = 5
"""Features gather the errors of all the steps they remember, so a step stays this far inside."""


@dataclass(frozen=True, kw_only=True)
class Trotter:
    """The synthesis that splits the Hamiltonian into its terms, by a Lie-Trotter-Suzuki formula.

    The terms are the on-site energies and each bond, or the Pauli strings, and each gets exact
    gates. Pass it to `Aer`, `Compiled`, `to_circuit` or `Experiment`.

    Args:
        order: The formula's order: 1, 2 or 4, and for a Potts network 1 or 2. None means the one
            that needs the fewest gates, or 2 if `steps` is given.
        steps: How often the formula is applied in `dt`, rounded up to a multiple of the virtual
            nodes; for a Potts network, in unit time. The result reports the error that this gives.
            None lets the tolerance choose.
        tolerance: The error to stay within, in place of `steps`. For a reservoir it is the spectral
            distance of one step from the exact one, and None means 1e-4. The formula that is chosen
            errs by at most a fifth of it, since features gather the errors of many steps. Under
            jumps it is a state's distance in the trace norm, and under a drive it holds for the
            inputs given. For a Potts network it bounds the overlaps' error over the run, and None
            means 0.01.

    Examples:
        >>> from qrecall import Reservoir
        >>> step = Trotter(tolerance=1e-3).step(Reservoir.random("qubit", seed=1))
        >>> step.details["order"], step.details["error"] < 1e-3
        (4, True)
    """

    order: int | None = None
    steps: int | None = None
    tolerance: float | None = None

    def __post_init__(self) -> None:
        if self.order is not None:
            checks.choice(
                "order", checks.integer("order", self.order), sorted(product_formula.SUZUKI)
            )
        if self.steps is not None:
            checks.bounded("steps", self.steps, product_formula.MOST_STEPS)
        if self.tolerance is not None:
            checks.positive("tolerance", self.tolerance)
            if self.steps is not None:
                raise ValueError(
                    "pass steps or tolerance, not both, since each decides the other; got "
                    f"steps={self.steps}, tolerance={self.tolerance}"
                )

    def step(self, model: HasCycle) -> Step:
        """Build the gates that take a reservoir from one reading to the next, without its input.

        Args:
            model: A `Reservoir`.

        Returns:
            A step, whose `circuit()` is a Qiskit circuit and whose `two_qubit_gates` counts those
            gates. Its `details` is a dict of what was chosen, with the "error" from the exact step.
            It also has the "order" and the "steps".
        """
        cycle, tolerance = model.cycle, (self.tolerance or RESERVOIR_TOLERANCE) / HEADROOM
        require_buildable(cycle)
        return formula_step(
            cycle.motion, cycle, product_formula.SUZUKI, self.order, self.steps, tolerance
        )


@singledispatch
def formula_step(
    motion: Any,
    cycle: Cycle,
    sweeps: Sweeps,
    order: int | None,
    steps: int | None,
    tolerance: float,
) -> Step:
    """Under a Hamiltonian, the product formula with the fewest gates."""
    require_few_bonds(motion.hamiltonian)
    code = Code.of(cycle)
    scheme = product_formula.Scheme([(term,) for term in motion.hamiltonian.terms], sweeps)
    formula = product_formula.choose(cycle, motion, scheme, order, steps, tolerance)
    pieces_of = cache(lambda term, time: term_pieces(term, code.levels, time))
    factors = scheme.factors(formula.order, motion.dt / formula.steps)
    pieces = tuple(piece for factor in factors for piece in pieces_of(*factor))
    return Step(
        code, pieces, formula.steps // motion.nodes, formula._asdict(), (), motion.conserves
    )


formula_step.register(Flow, flow_step)
formula_step.register(Instructions, instruction_step)


@formula_step.register
def _(motion: Gates, cycle: Cycle, *_: Any) -> Step:
    piece = Piece(motion.circuit, tuple(range(cycle.sites)))
    return Step(
        Code.of(cycle), (piece,), 1, {"construction": "as given", "error": 0.0}, (), NOTHING
    )
