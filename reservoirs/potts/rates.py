"""The fields and jump rates of the Potts network: the one definition that every method uses."""

import math

import numpy as np

from qrecall.reservoirs.arrays import Array, Floats
from qrecall.reservoirs.jit import compiled, inner_loop
from qrecall.reservoirs.potts.network import PottsNetwork

UP, DOWN = 0, 1
TIE = 1e-12
"""Fields this close are equal, which matters at T = 0."""


@inner_loop
def local_fields(matches: Array, site: int, levels: int, pulls: Floats, out: Floats) -> None:
    """h(a) = −Σ_μ u(a, ξ^μ) · pulls[μ], where a pull is a sum of duals over N."""
    for level in range(levels):
        total = 0.0
        for pattern in range(len(pulls)):
            total -= matches[site, level, pattern] * pulls[pattern]
        out[level] = total


@inner_loop
def fields_from_others(
    matches: Array, duals: Array, sums: Floats, site: int, level: int, pulls: Floats, out: Floats
) -> None:
    """The fields on a site in a configuration whose duals add up to `sums`. `pulls` is scratch."""
    for pattern in range(len(sums)):
        pulls[pattern] = sums[pattern] - duals[site, level, pattern]
    local_fields(matches, site, len(out), pulls, out)
    # Divided last, so that equal whole-number fields stay equal.
    for other in range(len(out)):
        out[other] /= len(matches)


@inner_loop
def _boltzmann(gap: float, temperature: float) -> float:
    if gap <= TIE:
        return 1.0
    return math.exp(-gap / (2 * temperature)) if temperature > 0 else 0.0


@inner_loop
def jump_rates(fields: Floats, levels: int, temperature: float, out: Floats) -> None:
    """out[a, UP or DOWN] = exp(−(h(a±1) − h(a)) / 2T) / Z, where Z makes them sum to 1.

    Exponents are taken from the steepest drop, so none is positive and T = 0 is their limit.
    """
    steepest = 0.0
    for level in range(levels):
        steepest = max(steepest, abs(fields[(level + 1) % levels] - fields[level]))
    least, total = _boltzmann(2 * steepest, temperature), 0.0
    for level in range(levels):
        above = (level + 1) % levels
        rise = fields[above] - fields[level]
        downhill = _boltzmann(steepest - abs(rise), temperature)
        # The two directions multiply to `least`, which saves an exponential until it underflows.
        uphill = (
            least / downhill if least > 1e-290 else _boltzmann(steepest + abs(rise), temperature)
        )
        out[level, UP] = uphill if rise > 0 else downhill
        out[above, DOWN] = downhill if rise > 0 else uphill
        total += uphill + downhill
    scale = 1 / total
    for level in range(levels):
        out[level, UP] *= scale
        out[level, DOWN] *= scale


@compiled
def _tabulate(
    matches: Array, duals: Array, temperature: float, rates: Floats, energy: Floats
) -> None:
    sites, levels, patterns = matches.shape
    sums, pulls = np.empty(patterns), np.empty(patterns)
    fields, local, held = np.empty(levels), np.empty((levels, 2)), np.empty(sites, np.int64)
    for state in range(len(energy)):
        sums[:], rest = 0.0, state
        for site in range(sites):
            rest, held[site] = divmod(rest, levels)
            for pattern in range(patterns):
                sums[pattern] += duals[site, held[site], pattern]
        for site in range(sites):
            # A site's rates do not depend on its own level, so level 0 fills in all of them.
            if held[site] == 0:
                fields_from_others(matches, duals, sums, site, 0, pulls, fields)
                jump_rates(fields, levels, temperature, local)
                for level in range(levels):
                    other = state + level * levels**site
                    rates[site, UP, other] = local[level, UP]
                    rates[site, DOWN, other] = local[level, DOWN]
                    energy[other] += fields[level] / 2


def rate_table(network: PottsNetwork) -> tuple[Floats, Floats]:
    """γw out of every configuration, as [site, UP or DOWN, configuration], and the energies."""
    size = network.levels**network.sites
    rates, energy = np.empty((network.sites, 2, size)), np.zeros(size)
    _tabulate(network.matches, network.duals, network.temperature, rates, energy)
    rates *= network.rate
    return rates, energy
