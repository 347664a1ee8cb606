"""The methods of Potts networks. Their engines load on use, since Numba is slow to."""

from dataclasses import dataclass

from qrecall.reservoirs._support import checks
from qrecall.reservoirs.potts.evolution import Evolution, Request
lazy from qrecall.reservoirs.potts.engines.classical import evolve_classically
lazy from qrecall.reservoirs.potts.engines.mean_field import evolve_mean_field
lazy from qrecall.reservoirs.potts.engines.trajectories import evolve_trajectories


@dataclass(frozen=True)
class Trajectories:
    """Average quantum-jump trajectories, each of which depends on `seed` and its number alone.

    The public class of this name adds reservoirs, which can need Qiskit.
    """

    samples: int = 200
    seed: int = 0

    def __post_init__(self) -> None:
        checks.integer("samples", self.samples, 2)
        checks.integer("seed", self.seed)

    def evolve_network(self, request: Request) -> Evolution:

        return evolve_trajectories(request, *(request.shots or (self.samples, self.seed)))


@dataclass(frozen=True)
class MeanField:
    """The method for large Potts networks that ignores correlations between the sites.

    Each site has a density matrix of its own, and feels the others only through the overlaps. That
    is exact in the limit N → ∞ with a fixed number of patterns.

    Args:
        tolerance: The error allowed in one step of the integrator, from 1e-14 up.

    Examples:
        >>> from qrecall import PottsNetwork, evolve
        >>> limit = PottsNetwork.limit(1, temperature=1.0, drive=0.1)
        >>> evolve(limit, limit.mixture([1.0]), [500], MeanField()).overlaps.round(4)
        array([[0.6797]])
    """

    tolerance: float = 1e-8

    def __post_init__(self) -> None:
        checks.real("tolerance", self.tolerance, 1e-14)

    def evolve_network(self, request: Request) -> Evolution:

        return evolve_mean_field(request, self.tolerance)


@dataclass(frozen=True)
class Classical:
    """The method for large Potts networks without a drive: Monte Carlo in continuous time.

    Args:
        samples: How many runs to average. None means 20,000 / N, but at least 4 and at most 1,000.
        seed: The seed of the runs' random numbers.
        descent: Whether at T = 0 each updated site goes straight to its level of lowest energy. If
            False, the jump rates' limit is kept, in which a site makes only its steepest jump and
            can stay in a level that is not its best. It has no effect at T > 0.

    Examples:
        >>> from qrecall import PottsNetwork, evolve
        >>> net = PottsNetwork.random(3, 300, seed=0)
        >>> cue = [*net.patterns[0, :150], *[None] * 150]
        >>> evolve(net, cue, [30], Classical()).overlaps[0, 0].round(2).item()
        1.0
    """

    samples: int | None = None
    seed: int = 0
    descent: bool = True

    def __post_init__(self) -> None:
        if self.samples is not None:
            checks.integer("samples", self.samples, 1)
        checks.integer("seed", self.seed)

    def evolve_network(self, request: Request) -> Evolution:

        samples = self.samples or min(max(20_000 // request.network.sites, 4), 1000)
        return evolve_classically(request, *(request.shots or (samples, self.seed)), self.descent)
