"""A jump operator as a term of a product formula: a channel on a few sites."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg

from qrecall.reservoirs._support.arrays import Array, Complexes, dagger
from qrecall.reservoirs._support.quotas import TooLargeError
from qrecall.reservoirs.model.cycle import Cycle
from qrecall.reservoirs.model.dynamics.flow import Flow
from qrecall.reservoirs.model.dynamics.polynomial import local_matrix
from qrecall.reservoirs.model.operators import Operator
from qrecall.reservoirs.spaces.fock import FockSpace

MOST_STATES = 32
_NO_WEIGHT = 1e-13


@dataclass(frozen=True, eq=False)
class Jump:
    """√rate · L on `sites`, and for a fermion the signs of the sites in `string`."""

    sites: tuple[int, ...]
    string: range
    matrix: Complexes

    @classmethod
    def of(cls, cycle: Cycle, operator: Operator, rate: float) -> Jump:
        words, string = [word for word, _ in operator.terms], range(0)
        sites = sorted({factor.site for word in words for factor in word}) or [0]
        if cycle.statistics == "fermion":
            odd = {sum(factor.kind != "project" for factor in word) % 2 for word in words}
            # Terms of one parity share the string up to their first site.
            sites = list(range(sites[0] if len(odd) == 1 else 0, sites[-1] + 1))
            string = range(sites[0] * max(odd))
        space = FockSpace(cycle.statistics, len(sites), cycle.levels or 0)
        if space.size > MOST_STATES:
            raise TooLargeError(
                f"in a circuit, a jump must act on at most {MOST_STATES} states; got {operator!r} "
                f"on sites {sites}: use Exact"
            )
        return cls(tuple(sites), string, rate**0.5 * local_matrix(operator, space, tuple(sites)))

    @cached_property
    def rate(self) -> float:
        """At its quickest."""
        return float(np.linalg.norm(self.matrix, 2) ** 2)

    def pieces(self, levels: int) -> list[tuple[tuple[int, ...], Array]]:
        """For a bound on commutators, as large as the generator is."""
        return [(self.sites, np.array([[self.rate]]))]

    def channel(self, time: float) -> Complexes:
        """On its sites' matrix, flattened row by row."""
        drift, one = -dagger(self.matrix) @ self.matrix / 2, np.eye(len(self.matrix))
        fed_back = np.kron(self.matrix, self.matrix.conj())
        return linalg.expm(time * (fed_back + np.kron(drift, one) + np.kron(one, drift.conj())))

    @cached_property
    def rank(self) -> int:
        """Its Kraus operators at most. A time of a few jumps shows them all."""
        return len(kraus_operators(self.channel(3 / max(self.rate, 1e-300))))

    def kraus(self, time: float) -> Complexes:
        return kraus_operators(self.channel(time))[: self.rank]


def kraus_operators(channel: Array) -> Complexes:
    """The fewest that give it, the weightiest first."""
    side = math.isqrt(len(channel))
    weights, vectors = np.linalg.eigh(
        channel.reshape((side,) * 4).swapaxes(1, 2).reshape(side**2, -1)
    )
    kept = np.flatnonzero(weights > _NO_WEIGHT)[::-1]
    return (vectors[:, kept] * np.sqrt(weights[kept])).T.reshape(-1, side, side)


class Loss(Jump):
    """The jump a."""


class Dephasing(Jump):
    """The jump n."""


def jumps_of(cycle: Cycle, flow: Flow) -> tuple[list[Jump], list[Jump]]:
    """Loss and dephasing, which all commute with each other, and then the others."""
    own = flow.dissipation
    kinds = [Loss] * np.count_nonzero(own.loss) + [Dephasing] * np.count_nonzero(own.dephasing)
    named = [kind.of(cycle, *jump) for kind, jump in zip(kinds, own.operators, strict=False)]
    return named, [Jump.of(cycle, *jump) for jump in own.jumps]
