"""The q^N configurations of a small network, for the methods that keep all of them."""

import math
from functools import reduce

import numpy as np

from qrecall.reservoirs._support.arrays import Complexes, Floats, Integers
from qrecall.reservoirs._support.quotas import TooLargeError
from qrecall.reservoirs.potts.network import PottsNetwork, configurations

MOST_DENSE_STATES = 3**8
MOST_TRAJECTORY_STATES = 3**12


def larger_methods(network: PottsNetwork) -> str:
    """Advice: those that take this network."""
    fits = network.sites * math.log(network.levels) <= math.log(MOST_TRAJECTORY_STATES + 1)
    names = ["Trajectories()"] * fits + ["Classical()"] * (not network.drive) + ["MeanField()"]
    return "evolve with " + " or ".join(names)


def most_sites(levels: int, states: int) -> int:
    return max(sites for sites in range(64) if levels**sites <= states)


def require_states(network: PottsNetwork, method: str, most: int, advice: str = "") -> int:
    """The number of configurations, if the method can hold them."""
    require_finite(network, method)
    if network.sites > (limit := most_sites(network.levels, most)):
        raise TooLargeError(
            f"{method} takes at most {limit} sites of {network.levels} levels; got "
            f"{network.sites}: {advice or larger_methods(network)}"
        )
    return network.levels**network.sites


def require_finite(network: PottsNetwork, method: str) -> None:
    if network.infinite:
        raise ValueError(
            f"{method} takes a finite network; got the limit N → ∞: use MeanField() in evolve, or "
            "a small PottsNetwork.random"
        )


def widest_gap(network: PottsNetwork) -> float:
    """Between the Hamiltonian's eigenvalues."""
    return network.sites * float(np.ptp(np.linalg.eigvalsh(network.site_hamiltonian)))


def neighbours(sites: int, levels: int) -> Integers:
    """Each configuration with one site shifted, as [configuration, site, UP or DOWN]."""
    held = configurations(sites, levels)[:, :, None]
    change = (held + np.array([1, -1])) % levels - held
    return np.arange(len(held))[:, None, None] + change * levels ** np.arange(sites)[:, None]


def product(factors: Complexes) -> Complexes:
    """The tensor product of one vector or matrix a site."""
    return reduce(np.kron, factors[::-1])


def marginals(probabilities: Floats, sites: int, levels: int) -> Floats:
    """Each site's populations [..., site, level], from probabilities [..., configuration]."""
    lead, remaining, found = probabilities.shape[:-1], probabilities, []
    for _ in range(sites):
        split = remaining.reshape(*lead, levels, -1)
        found.append(split.sum(axis=-1))
        remaining = split.sum(axis=-2)
    return np.stack(found[::-1], axis=-2)
