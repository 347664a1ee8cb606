"""A state that is held as its averages of one and two ladder operators."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from qrecall.reservoirs._support.arrays import Complexes, Floats, Integers
from qrecall.reservoirs._support.quotas import require_memory
from qrecall.reservoirs.spaces import quadratures
from qrecall.reservoirs.spaces.basis import Basis
from qrecall.reservoirs.spaces.gaussian import gaussian_matrix, two_point_of
from qrecall.reservoirs.spaces.moments import MomentSpace
from qrecall.reservoirs.spaces.state import Start, State, state_at

MOST_LISTED = 2**12
"""States of a space, up to which its whole matrix stands in for the two-point ones on request."""
_ROUNDING = 1e-13
_ADVICE = "use state.one_body, and carry on with Exact() and a model whose moments close"


def _reduced(state: TwoPointState) -> Complexes:
    space, first = state.space, 2 * state.space.fed
    require_memory(64 * space.rest.size**2, f"the matrix of {space}", _ADVICE)
    if state.matrices or not state.is_gaussian:
        return state._as_matrices.reduced
    return gaussian_matrix(space.rest, state.mean[first:], state.covariance[first:, first:])


@dataclass(frozen=True, eq=False)
class TwoPointState(State):
    """Of fermions, or of bosons without a cutoff. `reduced` is built on first use.

    Attributes:
        mean, covariance: Of all sites, as `quadratures` defines them.
        is_gaussian: Whether those fix the state.
        matrices: Gives the same state as whole matrices, where there is a way without the moments.
    """

    reduced: Any = field(init=False, repr=False, compare=False, default=cached_property(_reduced))
    _whole: Any = field(init=False, repr=False, compare=False, default=None)
    encoded: None = field(init=False, repr=False, default=None)
    mean: Floats = field(repr=False)
    covariance: Floats = field(repr=False)
    is_gaussian: bool
    matrices: Callable[[], State] | None = field(default=None, repr=False, compare=False)

    @property
    def one_body(self) -> Complexes:
        """⟨a_i† a_j⟩, for all sites."""
        amplitudes = quadratures.amplitudes_of(self.mean)
        central = quadratures.normal_of(self.space.statistics, self.covariance).T
        return central + np.outer(amplitudes.conj(), amplitudes)

    @cached_property
    def _as_matrices(self) -> State:
        if self.matrices is None:
            raise ValueError(
                "this state is not Gaussian, and its run kept only the averages of one and two "
                f"ladder operators: {_ADVICE}, or run again with Exact(engines=[Dense()])"
            )
        return self.matrices().carried_to(self.space)

    def density_matrix(self) -> Complexes:
        self.space.require_density_matrix()
        require_memory(64 * self.space.size**2, "the whole density matrix", "use state.one_body")
        if self.matrices or not self.is_gaussian:
            return self._as_matrices.density_matrix()
        return gaussian_matrix(self.space, self.mean, self.covariance)

    def carried_to(self, space: Basis) -> State:
        """Bosons' two-point matrices are the same for moments to any order."""
        own = self.space
        uncut = isinstance(own, MomentSpace) and isinstance(space, MomentSpace)
        if uncut and space != own and (space.sites, space.fed) == (own.sites, own.fed):
            return replace(self, space=space, matrices=None if self.is_gaussian else self.matrices)
        return super().carried_to(space)


def as_two_point(space: Basis, start: Start, tests_gaussian: bool = False) -> TwoPointState:
    """Any start. A density matrix counts as Gaussian only if that is tested, which takes longer."""
    if isinstance(start, TwoPointState):
        return start
    if not isinstance(start, State):
        return _occupied(space, start)
    if isinstance(space, MomentSpace) and space.most_particles < 2:
        raise ValueError(
            "initial must hold ⟨a a⟩ for this model, and its run kept only ⟨a⟩ and ⟨a† a⟩: run "
            'that again with "x_squared" among the observables'
        )
    mean, covariance = two_point_of(space.rest, start.reduced)
    is_gaussian = tests_gaussian and space.statistics == "fermion"
    if is_gaussian:
        gap = gaussian_matrix(space.rest, mean, covariance) - start.reduced
        is_gaussian = bool(np.linalg.norm(gap) < _ROUNDING)
    padded = (np.pad(each, (2 * space.fed, 0)) for each in (mean, covariance))
    return TwoPointState(space, *padded, is_gaussian, partial(state_at, space, start))  # type: ignore[call-arg,arg-type]


def _occupied(space: Basis, occupations: Integers) -> TwoPointState:
    covariance = quadratures.covariance_of(space.statistics, np.diag(occupations).astype(float))
    is_gaussian = space.statistics == "fermion" or not occupations[space.fed :].any()
    matrices = partial(state_at, space, occupations)
    return TwoPointState(space, np.zeros(2 * space.sites), covariance, is_gaussian, matrices)


def state_of(space: Basis, start: Start) -> State:
    """`state_at`, which builds no matrix where two-point ones can stand in."""
    if isinstance(start, State) or not (
        space.statistics == "fermion" or isinstance(space, MomentSpace)
    ):
        return state_at(space, start)
    return _occupied(space, start)


def distance(first: State, second: State) -> float:
    """The Frobenius distance of what carries over: `reduced`, or else the two-point matrices."""
    space, held = first.space, [each for each in (first, second) if isinstance(each, TwoPointState)]
    if len(held) < 2 or (
        space.size <= MOST_LISTED and all(each.is_gaussian or each.matrices for each in held)
    ):
        return float(np.linalg.norm(first.reduced - second.reduced))
    kept = slice(2 * space.fed, None)
    one, other = (
        each.covariance[kept, kept] + np.outer(each.mean[kept], each.mean[kept]) for each in held
    )
    # ‖C‖² is 8 (‖G‖² + ‖F‖²), and ‖⟨r⟩‖² is 4 ‖⟨a⟩‖².
    shift = (held[0].mean - held[1].mean)[kept]
    return float(np.sqrt(np.sum((one - other) ** 2) / 8 + shift @ shift / 2))
