"""Picks the shortest construction for a reservoir."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache, partial

from qrecall.circuits.lowering.encoding import Encoding
from qrecall.circuits.lowering.routing import line_target, transpile_block
from qrecall.circuits.synthesis.compact import shannon
from qrecall.circuits.synthesis.compact.boson_pair import two_boson_step
from qrecall.circuits.synthesis.compact.brickwork import MOST_QUBITS
from qrecall.circuits.synthesis.compact.fermions import fermion_step
from qrecall.circuits.synthesis.compact.fitted import fitted_step, target_of
from qrecall.circuits.synthesis.compact.swap_network import SwapNetwork
from qrecall.circuits.synthesis.step import Piece, Step, require_buildable
from qrecall.circuits.synthesis.trotter import formula_step
from qrecall.reservoirs._support import checks
from qrecall.reservoirs.formulas.product_formula import BLANES_MOAN
from qrecall.reservoirs.model.reservoir import Reservoir


@dataclass(frozen=True, kw_only=True)
class Compact:
    """Few two-qubit gates, on a line of qubits whose order a step leaves unchanged.

    Free fermions with one input site, and no loss, dephasing or measurement, take 2(N − 1) at any
    size. Up to five qubits are fitted numerically: 48 for four. Larger reservoirs get a product
    formula on a swap network, or up to eight qubits a Shannon decomposition if that is shorter.

    Args:
        tolerance: The largest spectral distance of one step from the exact one.

    >>> Compact().step(Reservoir.random("fermion", sites=100, seed=1)).two_qubit_gates
    198
    """

    tolerance: float = 1e-8

    def __post_init__(self) -> None:
        checks.real("tolerance", self.tolerance, 1e-11)

    def step(self, reservoir: Reservoir) -> Step:
        require_buildable(reservoir, by_formula=not reservoir.is_free_fermion)
        return _shortest_step(reservoir, self.tolerance)


@lru_cache(maxsize=4)
def _shortest_step(reservoir: Reservoir, tolerance: float) -> Step:
    step = min(filter(None, _candidates(reservoir, tolerance)), key=lambda s: s.two_qubit_gates)
    count = step.two_qubit_gates * reservoir.virtual_nodes
    return replace(step, details={**step.details, "two_qubit_gates": count})


def _candidates(reservoir: Reservoir, tolerance: float) -> Iterator[Step | None]:
    encoding = Encoding.of(reservoir)
    if reservoir.is_free_fermion:
        yield fermion_step(reservoir)
        return
    if reservoir.hamiltonian == "hopping" and not reservoir.is_interacting:
        network = SwapNetwork(reservoir, tolerance)
        fewest, build = network.fewest_gates, network.step
    else:
        formula = formula_step(reservoir, BLANES_MOAN, None, None, tolerance)
        fewest, build = formula.two_qubit_gates, partial(_on_a_line, formula)
    if reservoir.sites == 2 and encoding.qubits > MOST_QUBITS:
        yield two_boson_step(reservoir)
        return
    whole = None
    if fewest and encoding.qubits <= MOST_QUBITS:
        whole = fitted_step(reservoir, target_of(reservoir), tolerance)
    elif encoding.qubits <= shannon.MOST_QUBITS and 2 * fewest > shannon.expected_gates(
        encoding.qubits
    ):
        whole = shannon.shannon_step(reservoir, tolerance)
    yield whole
    if whole is None or fewest < whole.two_qubit_gates:
        yield build()


def _on_a_line(step: Step) -> Step:
    """A formula for which there is no swap network, routed by Qiskit."""
    gates = transpile_block(step.joined(step.pieces), line_target(step.encoding.qubits))
    details = {"construction": "routed formula", **step.details}
    return replace(step, pieces=(Piece(gates, tuple(range(step.encoding.sites))),), details=details)
