"""Product-formula synthesis."""

from dataclasses import dataclass
from functools import cache, partial

from qrecall.circuits.lowering.encoding import Encoding
from qrecall.circuits.lowering.terms import term_pieces
from qrecall.circuits.synthesis.step import Piece, Step, require_buildable
from qrecall.reservoirs._support import checks
from qrecall.reservoirs.formulas import product_formula
from qrecall.reservoirs.formulas.product_formula import Sweeps
from qrecall.reservoirs.model.hamiltonian import terms_of
from qrecall.reservoirs.model.paulis import FixedStep
from qrecall.reservoirs.model.reservoir import Reservoir

RESERVOIR_TOLERANCE = 1e-4
HEADROOM = 5
"""Features gather the errors of all the steps they remember, so a step stays this far inside."""


@dataclass(frozen=True, kw_only=True)
class Trotter:
    """A Lie-Trotter-Suzuki formula over the on-site energies and each pair's hopping.

    Args:
        order: 1, 2 or 4. By default the one that needs the fewest gates, or 2 if `steps` is given.
        steps: Applications of the formula in `dt`, rounded up to a multiple of the virtual nodes.
            The result reports the error that they give.
        tolerance: Instead of `steps`, the largest spectral distance of one step from the exact
            one. 1e-4 by default. The formula chosen errs by at most tolerance / 5.

    For a Potts network the order is 1 or 2, `steps` counts steps in unit time, and `tolerance`
    bounds the overlaps' error over the run, 0.01 by default.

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

    def step(self, reservoir: Reservoir) -> Step:
        require_buildable(reservoir, by_formula=True)
        tolerance = (self.tolerance or RESERVOIR_TOLERANCE) / HEADROOM
        return formula_step(reservoir, product_formula.SUZUKI, self.order, self.steps, tolerance)


def formula_step(
    reservoir: Reservoir, sweeps: Sweeps, order: int | None, steps: int | None, tolerance: float
) -> Step:
    encoding, conserving = Encoding.of(reservoir), reservoir.hamiltonian == "hopping"
    if isinstance(reservoir.hamiltonian, FixedStep):
        piece = Piece(reservoir.hamiltonian.circuit, tuple(range(reservoir.sites)))
        return Step(encoding, (piece,), 1, {"construction": "as given", "error": 0.0}, (), False)
    scheme = product_formula.Scheme([(term,) for term in terms_of(reservoir)], sweeps)
    formula = product_formula.choose(reservoir, scheme, order, steps, tolerance)
    pieces_of = cache(partial(term_pieces, reservoir))
    factors = scheme.factors(formula.order, reservoir.dt / formula.steps)
    pieces = tuple(piece for factor in factors for piece in pieces_of(*factor))
    repetitions = formula.steps // reservoir.virtual_nodes
    return Step(encoding, pieces, repetitions, formula._asdict(), (), conserving)
