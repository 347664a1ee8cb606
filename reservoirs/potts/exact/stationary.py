"""The stationary state of a finite network's Lindblad equation."""

from dataclasses import dataclass, field

import numpy as np
from scipy import special
from scipy.sparse.linalg import LinearOperator, gmres

from qrecall.reservoirs._support.arrays import Complexes, Floats
from qrecall.reservoirs._support.quotas import memory_limit
from qrecall.reservoirs._support.resources import single_threaded_blas, worker_count
from qrecall.reservoirs.potts.basis import larger_methods, require_finite
from qrecall.reservoirs.potts.evolution import Deferring, checked_network, overlaps_of
from qrecall.reservoirs.potts.exact.generators import cheaper, fits, generator_of, require_room
from qrecall.reservoirs.potts.exact.propagator import Propagator
from qrecall.reservoirs.potts.network import PottsNetwork
from qrecall.reservoirs.potts.symmetric.classes import Classes

_STATIONARY_ERROR = 1e-7
_SPARE_VECTORS = 16


@dataclass(frozen=True, eq=False)
class StationaryState(Deferring):
    """The state that a finite network reaches from every cue, with its expectation values."""

    overlaps: Floats
    populations: Floats = field(repr=False)
    energy: float
    state: Complexes | None = field(repr=False)


def stationary_state(network: PottsNetwork, *, workers: int | None = None) -> StationaryState:
    """Find the state that a finite network reaches from every cue, to an accuracy of 1e-7.

    Args:
        network: A `PottsNetwork` of up to 8 qutrits. At T > 0 it may have more if many sites are
            alike, as all are with one pattern.
        workers: The most cores to use; None means all. The result does not depend on it.

    Returns:
        An object with these attributes.

        - `overlaps` has the overlap with each pattern.
        - `populations` has each site's probability of each level, with the shape (sites, levels).
        - `energy` is the energy's expectation value.
        - `state` is the density matrix, or None past 8 qutrits.

    Raises:
        ValueError: If the state is not unique, or is reached too slowly for double precision to
            tell. Raise the temperature or the drive, or use `evolve`.

    Examples:
        >>> net = PottsNetwork([[0, 0, 1]], temperature=0.5, drive=0.1)
        >>> stationary_state(net).overlaps.round(3)
        array([0.053])
    """
    require_finite(checked_network(network), "stationary_state")
    # At T > 0 every jump has a rate, so the state is unique, and therefore symmetric.
    classes = cheaper(network, Classes.of(network)) if network.temperature else None
    is_gibbs = network.drive == 0 and network.temperature > 0
    helps = not network.temperature and fits(network, Classes.of(network), _SPARE_VECTORS)
    advice = f"pass a temperature above 0, or {larger_methods(network)}" if helps else ""
    require_room(network, classes, 0 if is_gibbs else _SPARE_VECTORS, advice)
    generator = generator_of(network, classes, worker_count(workers))
    if is_gibbs:
        gaps = (generator.energy - generator.energy.min()).round(12)
        logs = generator.log_configurations - gaps / network.temperature
        flat = generator.mixture(special.softmax(logs))
    else:
        # A slow mode leaves no residual, but it does keep two starts apart.
        drawn = np.random.default_rng(0).dirichlet(np.ones(len(generator.energy)))
        starts = special.softmax(generator.log_configurations), drawn
        with single_threaded_blas():
            flat, other = (_fixed_point(Propagator(generator), start) for start in starts)
        gap = flat - other
        apart = max(abs(generator.chances(gap)).sum(), abs(generator.packed(gap)).max())
        if not apart < _STATIONARY_ERROR:
            raise ValueError(
                f"at temperature={network.temperature:g} and drive={network.drive:g} the "
                "stationary state is not unique, or is reached too slowly to resolve: raise "
                "either, or use evolve from a cue"
            )
    chances = generator.chances(flat)
    populations, energy = generator.populations(chances), float(chances @ generator.energy)
    state = generator.density_matrix(flat)
    return StationaryState(overlaps_of(network, populations), populations, energy, state)


def _fixed_point(propagator: Propagator, chances: Floats) -> Floats:
    """GMRES on 1 − exp(tL), whose eigenvalues gather at 1 but for the few slow modes."""
    generator = propagator.generator
    step = min(propagator.longest_step, 20 / generator.fastest_decay)

    def change(vector: Floats) -> Floats:
        return vector - generator.packed(propagator.after(generator.unpacked(vector), step, 1e-13))

    start = generator.packed(generator.mixture(chances))
    system = LinearOperator((len(start),) * 2, change, dtype=float)
    restart = int(np.clip(memory_limit() // start.nbytes - _SPARE_VECTORS, 8, 300))
    correction, _ = gmres(system, change(start), rtol=0, atol=1e-13, restart=restart, maxiter=4)
    flat = generator.unpacked(start - correction)
    flat /= generator.chances(flat).sum()
    return flat
