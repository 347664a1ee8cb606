"""Monte Carlo for the network without drive.

A site's rates sum to at most γ. So updating random sites at the rate γN, and jumping with
probability w, follows the master equation exactly, with no time step.
"""

from typing import Any

import numpy as np

from qrecall.reservoirs._kernels.jit import compiled, copy, inner_loop
from qrecall.reservoirs._kernels.lanes import WIDTH
from qrecall.reservoirs._support.arrays import Array, Floats
from qrecall.reservoirs.potts.basis import larger_methods, require_finite
from qrecall.reservoirs.potts.engines.sampling import Sample, average, pick
from qrecall.reservoirs.potts.evolution import Evolution, Request
from qrecall.reservoirs.potts.rates import DOWN, TIE, UP, fields_from_others, jump_rates


@inner_loop
def _add_site(terms: Array, site: int, level: int, sign: float, sums: Floats) -> None:
    for pattern in range(len(sums)):
        sums[pattern] += sign * terms[site, level, pattern]


@compiled
def _follow(
    network: Any,
    descent: bool,
    held: Array,
    updates: Array,
    rng: np.random.Generator,
    record: Any,
    halted: Array,
) -> None:
    """For each k, make `updates[k]` updates and record the levels, Σu and the energy gained."""
    matches, duals, temperature = network
    sites, levels, patterns = matches.shape
    sums, agreement = np.zeros(patterns), np.zeros(patterns)
    for site in range(sites):
        _add_site(duals, site, held[site], 1.0, sums)
        _add_site(matches, site, held[site], 1.0, agreement)
    fields, rates, energy = np.empty((levels, WIDTH)), np.empty((levels, 2, WIDTH)), 0.0
    # A site that was at its best stays so until some site moves.
    moves, settled = 1, np.zeros(sites, np.int64)
    for index, count in enumerate(updates):
        for _ in range(count):
            site = int(rng.random() * sites)
            if halted[0]:
                return
            if settled[site] == moves:
                continue
            level = target = held[site]
            fields_from_others(matches, duals, sums, site, level, fields)
            if descent:
                for other in range(levels):
                    if fields[other, 0] < fields[target, 0] - TIE:
                        target = other
                settled[site] = moves
            else:
                jump_rates(fields, levels, temperature, rates)
                chance = rng.random()
                if chance < rates[level, UP, 0] + rates[level, DOWN, 0]:
                    target = (level + (1 if chance < rates[level, UP, 0] else -1)) % levels
            if target != level:
                for moved, sign in ((level, -1.0), (target, 1.0)):
                    _add_site(duals, site, moved, sign, sums)
                    _add_site(matches, site, moved, sign, agreement)
                held[site] = target
                energy += fields[target, 0] - fields[level, 0]
                moves += 1
        copy(held, record[0][index])
        copy(agreement, record[1][index])
        record[2][index] = energy


def evolve_classically(request: Request, samples: int, seed: int, descent: bool) -> Evolution:
    network, count = request.network, len(request.times)
    require_finite(network, "Classical")
    if network.drive:
        raise ValueError(
            f"Classical needs drive=0, since it has no coherences; got drive={network.drive:g}: "
            + larger_methods(network)
        )
    tables = network.matches, network.duals, network.temperature
    chances = np.einsum("iaa->ia", request.start).real
    expected = network.rate * network.sites * np.diff(request.times, prepend=0)

    def draw(rng: np.random.Generator, halted: Array) -> Sample:
        held = pick(chances, rng)
        chosen = np.arange(network.sites), held
        first = network.energy_of_terms(network.matches[chosen], network.duals[chosen])
        record = (
            np.empty((count, network.sites), np.int8),
            np.empty((count, len(network.patterns))),
            np.empty(count),
        )
        _follow(
            tables,
            descent and not network.temperature,
            held,
            rng.poisson(expected),
            rng,
            record,
            halted,
        )
        populations = record[0][:, :, None] == np.arange(network.levels)
        overlaps = record[1] / (network.sites * (network.levels - 1))
        return Sample(populations, overlaps, first + record[2], held)

    return average(request, draw, samples, seed)
