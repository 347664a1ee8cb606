"""Picks the shortest construction for a reservoir."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache, partial, singledispatch
from typing import Any

from qrecall.circuits.lowering.code import Code
from qrecall.circuits.lowering.gates.routing import line_target, transpile_block
from qrecall.circuits.synthesis.bosons import cut
from qrecall.circuits.synthesis.compact import shannon
from qrecall.circuits.synthesis.compact.boson_pair import two_boson_step
from qrecall.circuits.synthesis.compact.brickwork import MOST_QUBITS
from qrecall.circuits.synthesis.compact.fermions import fermion_step
from qrecall.circuits.synthesis.compact.fitted import fitted_step, target_of
from qrecall.circuits.synthesis.compact.swap_network import SwapNetwork
from qrecall.circuits.synthesis.step import MOST_COUPLED_LEVELS, Piece, Step, require_buildable
from qrecall.circuits.synthesis.trotter import formula_step
from qrecall.reservoirs._support import checks
from qrecall.reservoirs.formulas import free
from qrecall.reservoirs.formulas.product_formula import BLANES_MOAN
from qrecall.reservoirs.formulas.splitters import Splitters, uncut_of
from qrecall.reservoirs.model.cycle import Cycle, HasCycle
from qrecall.reservoirs.model.dynamics.hopping import Hopping

USUAL_TOLERANCE = 1e-8


@dataclass(frozen=True, kw_only=True)
class Compact:
    """The synthesis with the fewest two-qubit gates, for hardware whose qubits form a line.

    It picks the shortest of its constructions that suits the reservoir, and a step leaves the
    qubits' order unchanged.

    - N free fermions with one input site take 2(N − 1) two-qubit gates a step at any size, and
      about 2N more for each other site that is fed or measured.
    - Bosons without a cutoff take half that number of beam splitters. Each has 33 gates at four
      levels, and 394 at five to eight.
    - Other reservoirs of up to five qubits are fitted numerically. Four qubits take 48 gates.
    - Larger ones get a product formula on a swap network, or up to eight qubits a Shannon
      decomposition if that is shorter.

    Args:
        tolerance: The largest spectral distance of one step from the exact one, from 1e-11 up. None
            means 1e-8. For bosons without a cutoff it instead chooses 4, 8 or 16 levels, and bounds
            the features' RMS distance from the uncut model's. None then means a quarter of how much
            the features vary.
        levels: For bosons without a cutoff, how many states the circuit keeps on a site, from 2
            to 32. Give it in place of `tolerance`, and the result reports the error. None lets the
            tolerance choose. Qubits and fermions ignore it.

    Examples:
        >>> from qrecall import Reservoir
        >>> Compact().step(Reservoir.random("fermion", sites=100, seed=1)).two_qubit_gates
        198
        >>> Compact(levels=4).step(Reservoir.random("boson", sites=4, seed=0)).two_qubit_gates
        99
    """

    tolerance: float | None = None
    levels: int | None = None

    def __post_init__(self) -> None:
        if self.tolerance is not None:
            checks.real("tolerance", self.tolerance, 1e-11)
        if self.levels is not None:
            checks.bounded("levels", self.levels, MOST_COUPLED_LEVELS, minimum=2)
            if self.tolerance is not None:
                raise ValueError(
                    "pass levels or tolerance, not both, since each decides the other; got "
                    f"levels={self.levels}, tolerance={self.tolerance}"
                )

    def held(self, cycle: Cycle) -> Cycle:
        """The cycle on sites that qubits can hold."""
        if cycle.levels is None:
            return cut.held(cycle, self.levels, self.tolerance)
        if self.levels and cycle.statistics == "boson" and uncut_of(cycle) is cycle:
            raise ValueError(
                f"Compact(levels={self.levels}) is for bosons without a cutoff; got a reservoir "
                f"with levels={cycle.levels}, which is another model: leave one of the two out"
            )
        return cycle

    def step(self, model: HasCycle) -> Step:
        """Build the gates that take a reservoir from one reading to the next, without its input.

        Args:
            model: A `Reservoir`.

        Returns:
            A step, whose `circuit()` is a Qiskit circuit and whose `two_qubit_gates` counts those
            gates. Its `details` is a dict of what was chosen, with the "error" from the exact step.
            The gates may work in another basis than the sites' own, which `to_circuit` undoes at
            the end.
        """
        cycle = self.held(model.cycle)
        with cut.pointing_to_splitters(cycle):
            require_buildable(cycle)
            return _shortest_step(cycle, self.tolerance or USUAL_TOLERANCE)


@lru_cache(maxsize=4)
def _shortest_step(cycle: Cycle, tolerance: float) -> Step:
    dynamics = getattr(cycle.motion, "hamiltonian", cycle.motion)
    if isinstance(dynamics, Splitters):
        step = cut.splitter_step(cycle, dynamics)
    elif cycle.statistics == "fermion" and not free.obstacle(cycle):
        step = fermion_step(cycle)
    elif cycle.has_propagator:
        found = filter(None, _candidates(dynamics, cycle, tolerance))
        step = min(found, key=lambda step: step.two_qubit_gates)
    else:
        step = formula_step(cycle.motion, cycle, BLANES_MOAN, None, None, tolerance)
    return replace(
        step, details={**step.details, "two_qubit_gates": step.two_qubit_gates * cycle.nodes}
    )


@singledispatch
def _candidates(dynamics: Any, cycle: Cycle, tolerance: float) -> Iterator[Step | None]:
    formula = formula_step(cycle.motion, cycle, BLANES_MOAN, None, None, tolerance)
    return _whole_or_formula(
        cycle, tolerance, formula.two_qubit_gates, partial(_on_a_line, formula)
    )


@_candidates.register
def _(hopping: Hopping, cycle: Cycle, tolerance: float) -> Iterator[Step | None]:
    motion: Any = cycle.motion
    if cycle.sites == 2 and Code.of(cycle).qubits > MOST_QUBITS:
        return iter([two_boson_step(cycle, hopping, motion.dt)])
    if hopping.one_body is None:
        return _candidates(None, cycle, tolerance)
    network = SwapNetwork(cycle, hopping, motion, tolerance)
    return _whole_or_formula(cycle, tolerance, network.fewest_gates, network.step)


def _whole_or_formula(
    cycle: Cycle, tolerance: float, fewest: int, formula: Callable[[], Step]
) -> Iterator[Step | None]:
    """The unitary as a whole where that may beat a formula of at least `fewest` gates."""
    qubits, whole = Code.of(cycle).qubits, None
    if fewest and qubits <= MOST_QUBITS:
        whole = fitted_step(cycle, target_of(cycle), tolerance)
    elif qubits <= shannon.MOST_QUBITS and 2 * fewest > shannon.expected_gates(qubits):
        whole = shannon.shannon_step(cycle, tolerance)
    yield whole
    if whole is None or fewest < whole.two_qubit_gates:
        yield formula()


def _on_a_line(step: Step) -> Step:
    """A formula for which there is no swap network, routed by Qiskit."""
    gates = transpile_block(step.joined(step.pieces), line_target(step.code.qubits))
    details = {"construction": "routed formula", **step.details}
    return replace(step, pieces=(Piece(gates, tuple(range(step.code.sites))),), details=details)
