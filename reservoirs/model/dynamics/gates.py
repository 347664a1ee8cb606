"""A fixed unitary in place of an evolution in time."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from qrecall.reservoirs._support.arrays import Array, Complexes
from qrecall.reservoirs.model.dynamics.hamiltonian import Hamiltonian, Propagators
from qrecall.reservoirs.spaces.basis import NOTHING, Basis

USUAL_DT = 10.0


def require_whole_step(dt: float, nodes: int) -> None:
    if dt != USUAL_DT:
        raise ValueError(f"a circuit is the whole step, so it takes no dt; got {dt:g}")
    if nodes > 1:
        raise ValueError(
            f"a circuit has no times within it to read at; got virtual_nodes={nodes}: pass its "
            "Hamiltonian instead"
        )


@dataclass(frozen=True, eq=False)
class Gates:
    """A circuit as the stage from one reading to the next."""

    sites: int
    circuit: Any = field(repr=False)
    blocks: Callable[[Basis], list[Complexes]] = field(repr=False, compare=False)
    """Multiplies it out, which only the native engines ask for."""
    conserves: int = NOTHING
    details: Mapping[str, Any] = field(
        default_factory=lambda: {"error": 0.0}, repr=False, compare=False
    )

    one_body: ClassVar[None] = None
    largest_phase: ClassVar[float] = 0.0
    usual_observables: ClassVar = Hamiltonian.usual_observables

    @property
    def recorded(self) -> Any:
        return self.circuit

    @property
    def signature(self) -> Array:
        return np.zeros((self.sites,) * 2)

    @property
    def kind(self) -> Hashable:
        return Gates, self.conserves

    def stage(self, dt: float, nodes: int) -> Gates:
        """As a reservoir's own dynamics, it is the whole step."""
        require_whole_step(dt, nodes)
        return self

    def matrix(self, space: Basis) -> Any:
        raise ValueError("a circuit has no Hamiltonian: for its unitary, use Qiskit's Operator")

    def propagators(self, batch: Sequence[Any], space: Basis, readings: int) -> Propagators:
        blocks = map(np.array, zip(*(each.blocks(space) for each in batch), strict=True))
        powers = range(1, readings + 1)
        return Propagators(
            [
                np.stack([np.linalg.matrix_power(block, n) for n in powers], axis=1)
                for block in blocks
            ]
        )
