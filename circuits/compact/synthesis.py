"""Picks the shortest construction for a reservoir."""

from dataclasses import dataclass, replace
from functools import lru_cache

from qrecall.circuits.compact.brickwork import MOST_QUBITS
from qrecall.circuits.compact.fermions import fermion_step
from qrecall.circuits.compact.fitted import fitted_step, target_of
from qrecall.circuits.compact.swap_network import SwapNetwork
from qrecall.circuits.compact.two_bosons import two_boson_step
from qrecall.circuits.encoding import Encoding
from qrecall.circuits.step import Step
from qrecall.reservoirs import checks
from qrecall.reservoirs.model import Reservoir


@dataclass(frozen=True, kw_only=True)
class Compact:
    """The fewest two-qubit gates, on a line of qubits whose order a step leaves unchanged.

    Fermions take 2(N − 1) at any size. Up to five qubits are fitted numerically: 48 for four.
    Larger reservoirs get a product formula on a swap network.

    Args:
        tolerance: The largest spectral distance of one step from the exact one.

    >>> Compact().step(Reservoir.random("fermion", sites=100, seed=1)).two_qubit_gates
    198
    """

    tolerance: float = 1e-8

    def __post_init__(self) -> None:
        checks.real("tolerance", self.tolerance, 1e-11)

    def step(self, reservoir: Reservoir) -> Step:
        return _shortest_step(reservoir, self.tolerance)


@lru_cache(maxsize=4)
def _shortest_step(reservoir: Reservoir, tolerance: float) -> Step:
    encoding = Encoding.of(reservoir)
    if reservoir.statistics == "fermion":
        step = fermion_step(reservoir)
    elif reservoir.sites == 2 and encoding.qubits > MOST_QUBITS:
        step = two_boson_step(reservoir)
    else:
        step = _fitted_or_network(reservoir, tolerance)
    count = step.two_qubit_gates * reservoir.virtual_nodes
    return replace(step, details={**step.details, "two_qubit_gates": count})


def _fitted_or_network(reservoir: Reservoir, tolerance: float) -> Step:
    encoding, network = Encoding.of(reservoir), SwapNetwork(reservoir, tolerance)
    if not (1 < encoding.qubits <= MOST_QUBITS and network.meetings):
        return network.step()
    fitted = fitted_step(reservoir, target_of(reservoir), tolerance)
    # Two bosons meeting once take as many gates as their whole fit, so that network cannot win.
    if fitted and encoding.width > 1:
        return fitted
    return min(filter(None, (network.step(), fitted)), key=lambda step: step.two_qubit_gates)
