"""The stationary state of a small network's Lindblad equation."""

from dataclasses import dataclass, field

import numpy as np
from scipy import special
from scipy.sparse.linalg import LinearOperator, gmres

from qrecall.reservoirs._support.arrays import Complexes, Floats, to_hermitian
from qrecall.reservoirs._support.quotas import memory_limit
from qrecall.reservoirs._support.resources import single_threaded_blas, worker_count
from qrecall.reservoirs.potts.basis import marginals
from qrecall.reservoirs.potts.engines.generator import Generator
from qrecall.reservoirs.potts.engines.lindblad import Propagator, require_room
from qrecall.reservoirs.potts.evolution import checked_network, overlaps_of
from qrecall.reservoirs.potts.network import PottsNetwork

_STATIONARY_ERROR = 1e-7


@dataclass(frozen=True, eq=False)
class StationaryState:
    """The state that a finite network reaches from every cue, with its expectation values."""

    overlaps: Floats
    populations: Floats = field(repr=False)
    energy: float
    state: Complexes = field(repr=False)


def stationary_state(network: PottsNetwork, *, workers: int | None = None) -> StationaryState:
    """Solve the Lindblad equation for its stationary state, to 1e-7, on up to 8 qutrits.

    It raises if the state is not unique, or relaxes too slowly for double precision to tell.

    >>> stationary_state(PottsNetwork([[0, 0, 1]], temperature=0.5, drive=0.1)).overlaps.round(3)
    array([0.053])
    """
    size = require_room(checked_network(network), 24)
    generator = Generator(network, worker_count(workers))
    if network.drive == 0 and network.temperature > 0:
        gaps = generator.energy - generator.energy.min()
        real = np.diag(special.softmax(-gaps.round(12) / network.temperature))
    else:
        # A slow mode leaves no residual, but it does keep two starts apart.
        starts = np.full(size, 1 / size), np.random.default_rng(0).dirichlet(np.ones(size))
        with single_threaded_blas():
            real, other = (_fixed_point(Propagator(generator), start) for start in starts)
        if not abs(real - other).sum(axis=0).max() < _STATIONARY_ERROR:
            raise ValueError(
                f"at temperature={network.temperature:g} and drive={network.drive:g} the "
                "stationary state is not unique, or is reached too slowly to resolve: raise "
                "either, or use evolve from a cue"
            )
    populations = marginals(real.diagonal(), network.sites, network.levels)
    energy = float(real.diagonal() @ generator.energy)
    return StationaryState(
        overlaps_of(network, populations), populations, energy, to_hermitian(real)
    )


def _fixed_point(propagator: Propagator, diagonal: Floats) -> Floats:
    """GMRES on 1 − exp(tL), whose eigenvalues gather at 1 but for the few slow modes."""
    generator = propagator.generator
    step = np.array([min(propagator.longest_step, 20 / generator.fastest_decay)])

    def change(state: Floats) -> Floats:
        return state - propagator.advance(state, step, 1e-13)[0]

    start = generator.new(np.diag(diagonal))
    system = LinearOperator((len(start),) * 2, change, dtype=float)
    restart = int(np.clip(memory_limit() // start.nbytes - 16, 8, 300))
    correction, _ = gmres(system, change(start), rtol=0, atol=1e-13, restart=restart, maxiter=4)
    real = generator.square(start - correction)
    return real / real.trace()
