"""A network's Hamiltonian and jump operators as sparse matrices."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from qrecall.reservoirs._support.quotas import require_memory
from qrecall.reservoirs.potts.basis import MOST_TRAJECTORY_STATES, neighbours, require_states
from qrecall.reservoirs.potts.evolution import checked_network
from qrecall.reservoirs.potts.network import PottsNetwork, configurations
from qrecall.reservoirs.potts.rates import DOWN, UP, rate_table


class LindbladOperators(NamedTuple):
    hamiltonian: sparse.csr_array
    jumps: list[sparse.csr_array]


def lindblad_operators(network: PottsNetwork) -> LindbladOperators:
    """Build a network's Hamiltonian and jump operators, for QuTiP or any other solver.

    They are those of dρ/dt = −i[H, ρ] + Σ (L ρ L† − {L† L, ρ}/2).

    Args:
        network: A finite `PottsNetwork` of up to 12 qutrits.

    Returns:
        A named pair of the `hamiltonian` H and the list of `jumps` L, as SciPy's CSR arrays. Each L
        includes the square root of its rate. Site 0 changes fastest in a state's index. Jump
        2(q·i + a) takes site i from level a to a + 1, and the next one takes it to a − 1.

    Examples:
        >>> net = PottsNetwork([[0, 1]], temperature=0.8, drive=0.5)
        >>> hamiltonian, jumps = lindblad_operators(net)
        >>> hamiltonian.shape, len(jumps)
        ((9, 9), 12)
    """
    sites, levels, advice = checked_network(network).sites, network.levels, "use fewer sites"
    size = require_states(network, "lindblad_operators", MOST_TRAJECTORY_STATES, advice)
    require_memory(size * sites * (160 + 16 * levels), f"operators on {sites} sites", advice)
    near, held = neighbours(sites, levels), configurations(sites, levels)
    rates, shape, jumps = rate_table(network)[0], (size, size), []
    for site, level in np.ndindex(sites, levels):
        origins = np.flatnonzero(held[:, site] == level)
        for sign in (UP, DOWN):
            entries = np.sqrt(rates[site, sign, origins]), (near[origins, site, sign], origins)
            jumps.append(sparse.csr_array(entries, shape))
    where = near.ravel(), np.repeat(np.arange(size), 2 * sites)
    hamiltonian = sparse.csr_array((np.full(near.size, network.drive), where), shape)
    for operator in (hamiltonian, *jumps):
        operator.eliminate_zeros()
    return LindbladOperators(hamiltonian, jumps)
