"""A reservoir's state between two steps, and the ways to give an initial one."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from qrecall.reservoirs._support import checks
from qrecall.reservoirs._support.arrays import Complexes, Integers
from qrecall.reservoirs._support.quotas import require_memory
from qrecall.reservoirs.spaces.basis import Basis

WITHOUT_THAT_STATE = "leave out initial, or for an estimator pass continues=False or fit again"
"""Advice where a method cannot carry on from another's state."""


@dataclass(frozen=True, eq=False)
class State:
    """The quantum state in which a run ended, as `Run.state` and `Live.state` give it.

    Pass it as `initial` to carry on, with the same method or another. The states of `Trajectories`
    and `Device` can be carried on only by a method of the same kind. `Device`, and `Shots` with a
    `window`, feed the earlier inputs again, so they refuse such a state for changed dynamics.

    Where `details["engine"]` is "Gaussian", as for many free fermions, the state also has
    `one_body`, the matrix ⟨a_i† a_j⟩, and builds its larger matrices only when they are read.

    Attributes:
        reduced: The density matrix of all sites but the input sites, which is all that the next
            injection leaves. For bosons without a cutoff, it is the matrix of those sites' moments.
        encoded: After a circuit, the density matrix of its qubits, and otherwise None. Noise can
            fill qubit states that stand for no level of a site. Only this matrix holds those; the
            others are renormalized without them.

    Examples:
        >>> from qrecall import Reservoir, simulate
        >>> qubits = Reservoir.random("qubit", seed=1)
        >>> later = simulate(qubits, [0.9], initial=simulate(qubits, [0.2]).state)
        >>> np.allclose(later.features, simulate(qubits, [0.2, 0.9]).features[1:])
        True
    """

    space: Basis
    reduced: Complexes = field(repr=False)
    _whole: Callable[[], Complexes] = field(repr=False, compare=False)
    encoded: Complexes | None = field(default=None, repr=False)

    @classmethod
    def from_matrix(
        cls, space: Basis, matrix: Complexes, encoded: Complexes | None = None
    ) -> State:
        return cls(space, space.forget(matrix).astype(complex), matrix.copy, encoded)

    def density_matrix(self) -> Complexes:
        """Build the density matrix of all sites.

        Returns:
            A complex square array. The state with the occupations n_i has the index
            `Σ n_i · levels**i`, so site 0 changes fastest, as in Qiskit.

        Raises:
            ValueError: For bosons without a cutoff, which have no finite matrix.
            TooLargeError: If the matrix would not fit in memory.
        """
        self.space.require_density_matrix()
        require_memory(48 * self.space.size**2, "the whole density matrix", "use state.reduced")
        return self._whole()

    def carried_to(self, space: Basis) -> State:
        """As a start in that space. Raises if it is none."""
        if self.space == space:
            return self
        if (kept := space.within(self.space)) is None:
            raise ValueError(f"initial must be a state of {space}; got one of {self.space}")
        return State(space, self.reduced[np.ix_(kept, kept)], self._whole)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Complexes:
        return np.asarray(self.density_matrix(), dtype)


Initial = State | ArrayLike | None
Start = State | Integers
"""A checked `Initial`. Occupations stay as they are, so that only an engine allocates a state."""


def checked_start(space: Basis, initial: Initial) -> Start:
    """From a State, occupations, a state vector, a density matrix, or None for the vacuum."""
    if isinstance(initial, State):
        return initial.carried_to(space)
    given = None if initial is None else checks.finite_array("initial", initial)
    if given is None or given.shape == (space.sites,):
        return checked_occupations(space, given)
    space.require_density_matrix()
    if given.shape not in ((space.size,), (space.size,) * 2):
        raise ValueError(
            f"initial must be {space.sites} occupations, a state of dimension {space.size} or the "
            f"state of an earlier run; got shape {given.shape}"
        )
    return State.from_matrix(space, checks.density_matrix("initial", given))


def state_at(space: Basis, start: Start) -> State:
    """The start as matrices, for an engine that works on those."""
    if isinstance(start, State):
        return start
    reduced = space.rest.product_state(start[space.fed :])
    return State(space, reduced, partial(space.product_state, start))


def checked_occupations(space: Basis, occupations: ArrayLike | None) -> Integers:
    if occupations is None:
        return np.zeros(space.sites, np.int64)
    if isinstance(occupations, State):
        raise TypeError(
            f"initial must be {space.sites} occupations, since gates prepare it; got the state of "
            "a run: put that run's inputs before these instead"
        )
    held = checks.integer_array("initial", occupations)
    if held.shape != (space.sites,):
        raise ValueError(f"initial must be {space.sites} occupations; got shape {held.shape}")
    space.require_levels(held)
    return held
