"""Coupling matrices for the standard topologies."""

from functools import lru_cache
from typing import Literal, get_args

import numpy as np

from qrecall.reservoirs._support import checks
from qrecall.reservoirs._support.arrays import Array, dagger
from qrecall.reservoirs._support.quotas import require_memory
from qrecall.reservoirs._support.seeds import Seed, seeded

Topology = Literal["all-to-all", "chain", "ring"]
_TOPOLOGIES = get_args(Topology)


def _bonds(sites: int, topology: Topology) -> Array:
    """True above the diagonal where two sites are coupled."""
    checks.choice("topology", topology, _TOPOLOGIES)
    return _bond_table(checks.integer("sites", sites, 1), topology)


@lru_cache(maxsize=4)
def _bond_table(sites: int, topology: Topology) -> Array:
    require_memory(64 * int(sites) ** 2, f"a coupling matrix for {sites} sites", "use fewer sites")
    if topology == "all-to-all":
        return ~np.tri(sites, dtype=bool)
    bonds = np.eye(sites, k=1, dtype=bool)
    bonds[0, -1] |= topology == "ring" and sites > 2
    return bonds


def random_couplings(
    sites: int, topology: Topology = "all-to-all", *, phases: bool = False, seed: Seed = None
) -> Array:
    """Draw a coupling matrix whose on-site energies and bonds are uniform on [0, 1).

    Args:
        sites: The number of sites, N.
        topology: Which sites are coupled: "all-to-all", neighbours in a "chain", or neighbours in a
            "ring".
        phases: Whether each bond also gets a random complex phase.
        seed: An integer, or a NumPy `Generator` or `SeedSequence`. None gives another draw at each
            call.

    Returns:
        A Hermitian N × N array, to pass to `Reservoir` as `couplings`.

    Examples:
        >>> random_couplings(3, "chain", seed=0).round(2)
        array([[0.64, 0.02, 0.  ],
               [0.02, 0.27, 0.81],
               [0.  , 0.81, 0.04]])
    """
    bonds = _bonds(sites, topology)
    rng = seeded(seed)
    energies = rng.random(sites)
    upper = np.zeros((sites, sites), complex if phases else float)
    upper[bonds] = rng.random(np.count_nonzero(bonds))
    if phases:
        upper[bonds] *= np.exp(2j * np.pi * rng.random(bonds.sum()))
    return upper + dagger(upper) + np.diag(energies)


def draw_couplings(
    kind: str, sites: int, topology: Topology, phases: bool, field: float | None, seed: Seed
) -> Array:
    """A random reservoir's couplings: hopping, or Ising bonds around a transverse field."""
    couplings = random_couplings(sites, topology, phases=phases, seed=seed)
    if kind != "ising":
        if field is not None:
            raise ValueError(f'field is for "ising" reservoirs; got field={field} for {kind!r}')
        return couplings
    couplings = couplings - uniform_couplings(sites, topology, 0.5)
    np.fill_diagonal(couplings, 1.0 if field is None else checks.real("field", field))
    return couplings


def uniform_couplings(sites: int, topology: Topology = "chain", strength: float = 1.0) -> Array:
    """Make a coupling matrix with equal bonds and no on-site energies.

    Args:
        sites: The number of sites, N.
        topology: Which sites are coupled: "all-to-all", neighbours in a "chain", or neighbours in a
            "ring".
        strength: The real value of every bond.

    Returns:
        A symmetric N × N array, to pass to `Reservoir` as `couplings`.

    Examples:
        >>> uniform_couplings(3, "chain")
        array([[0., 1., 0.],
               [1., 0., 1.],
               [0., 1., 0.]])
    """
    bonds = _bonds(sites, topology)
    return checks.real("strength", strength) * (bonds | bonds.T)
