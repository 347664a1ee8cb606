"""Inputs that enter the motion itself, and the stage that opens such a step."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import ArrayLike

from qrecall.reservoirs._support import checks
from qrecall.reservoirs._support.arrays import Floats
from qrecall.reservoirs.model.dynamics.paulis import PauliSum, hamiltonian_of
from qrecall.reservoirs.model.operators import Operator


@dataclass(frozen=True)
class Drive:
    """An input that changes the Hamiltonian: each step evolves under H + Σ u_k H_k.

    Pass it to a `Reservoir` as `input`. The inputs u_k may be any real numbers. No site is
    replaced, so the reservoir forgets only through `reset`, dissipation or measurement.

    Args:
        terms: The Hermitian operators H_k, one for each column of the inputs. They are `Operator`s,
            or for qubits Qiskit's `SparsePauliOp`s. Leave this out for a circuit, whose parameters
            are the inputs.
        reset: The sites that are set to |0⟩ before each step. With "all", nothing carries over from
            one input to the next, which makes the reservoir an extreme learning machine.

    Examples:
        >>> from qrecall import Reservoir, lowering, raising, simulate
        >>> driven = Reservoir("qubit", [[0]], dt=1, input=Drive([raising(0) + lowering(0)]))
        >>> run = simulate(driven, [np.pi / 4, np.pi / 4, -np.pi / 2])
        >>> run.features.round(2).ravel().tolist()
        [0.5, 1.0, 0.0]
    """

    terms: Sequence[Any] = ()
    reset: Iterable[int] | Literal["all"] = ()

    def __post_init__(self) -> None:
        checks.instance("terms", self.terms, list | tuple, "a list of operators, one a column")
        terms = tuple(_checked_term(f"terms[{k}]", term) for k, term in enumerate(self.terms))
        vars(self).update(terms=terms, reset=_checked_reset(self.reset))

    def cleared(self, sites: int) -> tuple[int, ...]:
        """The sites that are reset, of this many."""
        chosen: Any = range(sites) if self.reset == "all" else self.reset
        if chosen and chosen[-1] >= sites:
            raise ValueError(f"reset must name sites 0 to {sites - 1}; got site {chosen[-1]}")
        return tuple(chosen)


def _checked_term(name: str, term: Any) -> Operator | PauliSum:
    if hasattr(term, "paulis"):
        return hamiltonian_of(name, term)
    return checks.instance(name, term, Operator | PauliSum, "an Operator or a SparsePauliOp")


def _checked_reset(reset: Any) -> tuple[int, ...] | str:
    if isinstance(reset, str):
        checks.choice("reset, unless it is a list of sites,", reset, ["all"])
        return reset
    if isinstance(reset, list | tuple | range) and not reset:
        return ()
    return tuple(sorted(checks.distinct_integers("reset", reset).tolist()))


@dataclass(frozen=True)
class Reset:
    """Opens a step whose motion takes the inputs: it empties the sites in `cleared`."""

    input: Drive = field(compare=False)
    cleared: tuple[int, ...]
    columns: int
    fed: int
    """All the sites if all are cleared, so that nothing carries over, and otherwise 0."""
    require: Callable[[Floats], None] = field(compare=False, repr=False)
    """Raises for inputs that the motion cannot take."""

    sites: ClassVar[int] = 0
    excitation: ClassVar[int] = 1
    is_rotation: ClassVar[bool] = False
    takes_numbers: ClassVar[bool] = True

    def checked(self, inputs: ArrayLike) -> Floats:
        """As [step, column]."""
        values = checks.real_array("inputs", inputs)
        allowed = [(self.columns,), ()][: 1 + (self.columns == 1)]
        if not values.ndim or not values.size or values.shape[1:] not in allowed:
            wanted = "one series" if self.columns == 1 else f"of shape (steps, {self.columns})"
            raise ValueError(f"inputs must be {wanted}, and not empty; got shape {values.shape}")
        values = np.ascontiguousarray(values.reshape(len(values), -1))
        self.require(values)
        return values
