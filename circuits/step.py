"""One step's gates, as a synthesis hands them to simulators and exporters."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, runtime_checkable

from qiskit import QuantumCircuit

from qrecall.circuits.encoding import Encoding
from qrecall.reservoirs.model import Reservoir
from qrecall.reservoirs.resources import TooLargeError

MOST_GATES = 20_000_000


class Piece(NamedTuple):
    """Plain gates on the qubits of a few sites. Equal pieces share one circuit object."""

    circuit: QuantumCircuit
    sites: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Step:
    """The evolution from one virtual node to the next: `pieces`, `repetitions` times over."""

    encoding: Encoding
    pieces: tuple[Piece, ...]
    repetitions: int
    details: Mapping[str, Any]

    @property
    def gate_count(self) -> int:
        return self.repetitions * sum(len(piece.circuit) for piece in self.pieces)

    def circuit(self) -> QuantumCircuit:
        once, whole = (QuantumCircuit(self.encoding.qubits) for _ in range(2))
        for circuit, sites in self.pieces:
            once.compose(circuit, self.encoding.qubits_of(*sites), inplace=True, copy=False)
        for _ in range(self.repetitions):
            whole.compose(once, inplace=True, copy=False)
        return whole


@runtime_checkable
class Synthesis(Protocol):
    """A way to turn a reservoir's evolution into gates."""

    def step(self, reservoir: Reservoir) -> Step: ...


def checked_synthesis(synthesis: Any) -> Synthesis:
    if isinstance(synthesis, type) or not isinstance(synthesis, Synthesis):
        raise TypeError(f"synthesis must be one such as Trotter(); got {synthesis!r}")
    return synthesis


def require_gates(count: int, advice: str) -> None:
    if count > MOST_GATES:
        raise TooLargeError(
            f"the circuit would have {count:,} gates, and the limit is {MOST_GATES:,}: {advice}"
        )
