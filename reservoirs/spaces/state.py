"""A reservoir's state between two steps, and the ways to give an initial one."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from qrecall.reservoirs._support import checks
from qrecall.reservoirs._support.arrays import Complexes, Integers, without_fastest
from qrecall.reservoirs._support.quotas import require_memory
from qrecall.reservoirs.spaces.fock import FockSpace
from qrecall.reservoirs.spaces.moments import MomentSpace

NORM_TOLERANCE = 1e-8


@dataclass(frozen=True, eq=False)
class State:
    """Where a run ended. Pass it as `initial` to carry on, with the same method or another.

    Attributes:
        reduced: The density matrix of all but the input sites, which is what the next injection
            leaves. For bosons without a cutoff, the matrix of those sites' moments.
        encoded: After a circuit, the state of its qubits. Noise can fill unused code words;
            only this matrix holds them, and the others are renormalized without them.

    >>> from qrecall import Reservoir, simulate
    >>> qubits = Reservoir.random("qubit", seed=1)
    >>> later = simulate(qubits, [0.9], initial=simulate(qubits, [0.2]).state)
    >>> np.allclose(later.features, simulate(qubits, [0.2, 0.9]).features[1:])
    True
    """

    space: FockSpace
    reduced: Complexes = field(repr=False)
    _whole: Callable[[], Complexes] = field(repr=False, compare=False)
    encoded: Complexes | None = field(default=None, repr=False)

    @classmethod
    def from_matrix(
        cls, space: FockSpace, matrix: Complexes, encoded: Complexes | None = None
    ) -> State:
        reduced = without_fastest(matrix, space.levels**space.input_sites)
        return cls(space, reduced.astype(complex), matrix.copy, encoded)

    def density_matrix(self) -> Complexes:
        """The state of all sites, at index Σ n_i · levels**i. Built on each call."""
        if isinstance(self.space, MomentSpace):
            raise ValueError("bosons with levels=None have moments, not a density matrix")
        require_memory(48 * self.space.size**2, "the whole density matrix", "use state.reduced")
        return self._whole()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Complexes:
        return np.asarray(self.density_matrix(), dtype)


Initial = State | ArrayLike | None


def initial_state(space: FockSpace, initial: Initial) -> State:
    """From a State, occupations, a state vector, a density matrix, or None for the vacuum."""
    if isinstance(initial, State):
        return _carried_over(space, initial)
    given = None if initial is None else checks.finite_array("initial", initial)
    if given is None or given.shape == (space.sites,):
        held = checked_occupations(space, given)
        return State(
            space,
            space.rest.product_state(held[space.input_sites :]),
            partial(space.product_state, held),
        )
    if isinstance(space, MomentSpace) or given.shape not in ((space.size,), (space.size,) * 2):
        other = "" if isinstance(space, MomentSpace) else f", a state of dimension {space.size}"
        raise ValueError(
            f"initial must be {space.sites} occupations{other} or the state of an earlier run; "
            f"got shape {given.shape}"
        )
    return State.from_matrix(space, checked_density_matrix("initial", given))


def checked_density_matrix(name: str, given: Complexes) -> Complexes:
    """The density matrix of a state vector or a density matrix that is physical."""
    matrix = np.outer(given, given.conj()) if given.ndim == 1 else checks.hermitian(name, given)
    trace = matrix.trace().real
    if abs(trace - 1) > NORM_TOLERANCE:
        raise ValueError(f"{name} must be normalized to 1; got {trace:.10g}")
    if given.ndim == 2 and (lowest := np.linalg.eigvalsh(matrix)[0]) < -NORM_TOLERANCE:
        raise ValueError(f"{name} must have no negative eigenvalue; got {lowest:.3g}")
    return (matrix / trace).astype(complex)


def checked_occupations(space: FockSpace, occupations: ArrayLike | None) -> Integers:
    if occupations is None:
        return np.zeros(space.sites, np.int64)
    held = checks.integer_array("initial", occupations)
    if held.shape != (space.sites,):
        raise ValueError(f"initial must be {space.sites} occupations; got shape {held.shape}")
    if not isinstance(space, MomentSpace):
        checks.every("initial", held, held < space.levels, f"be below levels={space.levels}")
    return held


def _carried_over(space: FockSpace, state: State) -> State:
    source = state.space
    if source == space:
        return state
    if (
        isinstance(source, MomentSpace)
        and isinstance(space, MomentSpace)
        and (source.sites, source.input_sites) == (space.sites, space.input_sites)
        and source.levels > space.levels
    ):
        kept = source.rest.index(space.rest.occupations)
        return State(space, state.reduced[np.ix_(kept, kept)], state._whole)
    raise ValueError(
        f"initial must be a state of {_describe(space)}; got one of {_describe(source)}"
    )


def _describe(space: FockSpace) -> str:
    if space.input_sites > 1:
        return f"{_describe(replace(space, input_sites=1))} and {space.input_sites} input sites"
    if isinstance(space, MomentSpace):
        return f"{space.sites} uncut bosons with moments to order {2 * space.most_particles}"
    return f"{space.sites} {space.statistics}s with {space.levels} levels"
