"""One step's gates, as a synthesis hands them to simulators and exporters."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol, runtime_checkable

from qiskit import QuantumCircuit

from qrecall.circuits.lowering.code import Code
from qrecall.reservoirs._support import checks
from qrecall.reservoirs._support.arrays import Integers
from qrecall.reservoirs._support.quotas import TooLargeError
from qrecall.reservoirs.model.channels import Channel
from qrecall.reservoirs.model.cycle import Cycle, HasCycle
from qrecall.reservoirs.model.dynamics.hamiltonian import Hamiltonian
from qrecall.reservoirs.spaces.basis import NUMBER

MOST_GATES = 20_000_000
MOST_SITES = 1000
MOST_BONDS = 20_000
MOST_COUPLED_LEVELS = 32


class Piece(NamedTuple):
    """Plain gates on the qubits of a few sites. Equal pieces share one circuit object."""

    circuit: QuantumCircuit
    sites: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Step:
    """The evolution from one virtual node to the next: `pieces`, `repetitions` times over."""

    code: Code
    pieces: tuple[Piece, ...]
    repetitions: int
    details: Mapping[str, Any]
    frame: tuple[Piece, ...] = ()
    """Leads from the basis that `pieces` work in to the sites' own. It leaves site 0 alone."""
    conserves: int = NUMBER
    """What every piece keeps."""
    prepare: Callable[[Integers], tuple[Piece, ...]] | None = None
    """A shorter way to given occupations, in the working basis, than to undo the frame."""
    channels: tuple[Piece, ...] | None = None
    """For a motion that is not one fixed unitary: `pieces`, with channels in place of ancillas."""
    pinned: Sequence[int] = ()
    """If given, the sites that the first working modes are. They include all that are measured."""

    @property
    def simulated(self) -> tuple[Piece, ...]:
        return self.pieces if self.channels is None else self.channels

    def working(self, cycle: Cycle) -> Cycle:
        """The cycle with its measured sites at their places in the working basis."""
        stages = tuple(
            replace(stage, measured=tuple(map(self.pinned.index, stage.measured)))
            if self.pinned and isinstance(stage, Channel)
            else stage
            for stage in cycle.stages
        )
        return replace(cycle, stages=stages)

    @property
    def two_qubit_gates(self) -> int:
        return self.repetitions * sum(two_qubit_gates(piece.circuit) for piece in self.pieces)

    def joined(self, pieces: Sequence[Piece], qubits: int | None = None) -> QuantumCircuit:
        """On these qubits, or on the sites' and the spare ones that the pieces use."""
        last = max((site for piece in pieces for site in piece.sites), default=0)
        qubits = qubits or max(self.code.qubits, (last + 1) * self.code.width)
        whole = QuantumCircuit(qubits, max((p.circuit.num_clbits for p in pieces), default=0))
        for circuit, sites in pieces:
            whole.compose(circuit, self.code.qubits_of(*sites), inplace=True, copy=False)
        return whole

    def circuit(self) -> QuantumCircuit:
        return self.joined(self.pieces * self.repetitions)


def two_qubit_gates(circuit: QuantumCircuit) -> int:
    return int(circuit.num_nonlocal_gates())


@runtime_checkable
class Synthesis(Protocol):
    """A way to turn a reservoir's evolution into gates."""

    def step(self, model: HasCycle) -> Step: ...


def checked_synthesis(synthesis: Any) -> Synthesis:
    return checks.instance("synthesis", synthesis, Synthesis, "Trotter() or Compact()")


def on_qubits(cycle: Cycle, synthesis: Any) -> Cycle:
    """The cycle, with the synthesis' levels if it has bosons without a cutoff."""
    return synthesis.held(cycle) if hasattr(synthesis, "held") else cycle


def require_buildable(cycle: Cycle) -> None:
    """Refuses what would take minutes of synthesis to find past `MOST_GATES`."""
    levels = Code.of(cycle).levels
    checks.bounded("a circuit's sites", cycle.sites, MOST_SITES)
    if cycle.sites > 1:
        checks.bounded("levels, in a circuit,", levels, MOST_COUPLED_LEVELS)


def require_few_bonds(hamiltonian: Hamiltonian) -> None:
    advice = ": use fewer sites, or a chain or ring"
    checks.bounded(
        "a product formula's bonds", hamiltonian.bond_count, MOST_BONDS, advice, minimum=0
    )


def require_gates(count: int, advice: str) -> None:
    if count > MOST_GATES:
        raise TooLargeError(
            f"the circuit would have {count:,} gates, and the limit is {MOST_GATES:,}: {advice}"
        )
