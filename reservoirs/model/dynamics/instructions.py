"""A circuit whose gates depend on the inputs, or that resets or measures its qubits."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np

from qrecall.reservoirs._support import checks
from qrecall.reservoirs._support.arrays import Array, Complexes, Floats
from qrecall.reservoirs.model.dynamics.gates import require_whole_step
from qrecall.reservoirs.model.dynamics.hamiltonian import LARGEST_PHASE, Hamiltonian
from qrecall.reservoirs.spaces.basis import NOTHING, Basis

_SURELY_SMALL = 100


class Turn(NamedTuple):
    """Qiskit's U(θ, φ, λ), with the angles of this row of the listing."""

    qubit: int
    row: int


class Flip(NamedTuple):
    """CX."""

    control: int
    target: int


class Process(NamedTuple):
    """A channel, as a matrix on its qubits' ρ flattened row by row, the first qubit fastest."""

    qubits: tuple[int, ...]
    matrix: Array


class Listing(NamedTuple):
    """A circuit without Qiskit's objects."""

    qubits: int
    operations: tuple[Turn | Flip | Process, ...]
    fixed: Floats
    """[row, 3]: the angles of the first rows, which no input changes."""
    varying: Callable[[Floats], Floats]
    """Takes inputs [step, column] to the other rows' angles [step, row, 3]."""
    repetitions: int = 1
    is_curved: bool = False
    """Whether an angle is not linear in the inputs, so that `varying` may refuse some."""

    def angles(self, inputs: Floats) -> Floats:
        """[row, 3], for one step."""
        return np.concatenate([self.fixed, self.varying(inputs[None])[0]])

    @property
    def is_unitary(self) -> bool:
        return not any(isinstance(each, Process) for each in self.operations)


def turn_matrix(theta: float, phi: float, lam: float) -> Complexes:
    cos, sin = np.cos(theta / 2), np.sin(theta / 2)
    return np.array([[cos, -sin], [sin, cos]]) * np.exp(1j * np.add.outer([0, phi], [0, lam]))


@dataclass(frozen=True, eq=False)
class Instructions:
    """Such a circuit as the stage from one reading to the next."""

    sites: int
    circuit: Any = field(repr=False)
    columns: int
    """Its parameters."""
    cleared: tuple[int, ...]
    """Qubits that it reset before all else. The stage before it now does that."""
    listed: Callable[[], Listing] = field(repr=False, compare=False)
    """Which only the native engines ask for."""
    details: Mapping[str, Any] = field(
        default_factory=lambda: {"error": 0.0}, repr=False, compare=False
    )

    conserves: ClassVar[int] = NOTHING
    one_body: ClassVar[None] = None
    largest_phase: ClassVar[float] = 0.0
    usual_observables: ClassVar = Hamiltonian.usual_observables

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "listing"}

    @cached_property
    def listing(self) -> Listing:
        return self.listed()

    def require_angles(self, inputs: Floats) -> None:
        if self.listing.is_curved or abs(inputs).max() > _SURELY_SMALL:
            with np.errstate(over="ignore", invalid="ignore"):
                largest = abs(self.listing.varying(inputs)).max(axis=(1, 2), initial=0)
            rule = f"give the circuit angles of at most {LARGEST_PHASE:g}"
            checks.every("inputs", inputs, largest <= LARGEST_PHASE, rule, ": rescale them")

    @property
    def recorded(self) -> Any:
        return {"circuit": self.circuit, "reset": self.cleared}

    @property
    def signature(self) -> Array:
        return np.zeros((self.sites,) * 2)

    @property
    def kind(self) -> Hashable:
        return Instructions, frozenset(self.circuit.count_ops())

    def stage(self, dt: float, nodes: int) -> Instructions:
        require_whole_step(dt, nodes)
        return self

    def matrix(self, space: Basis) -> Any:
        raise ValueError("a circuit has no Hamiltonian: for its channel, use Qiskit's SuperOp")
