"""Quantum jumps.

Jump times come from thinning: candidates arrive at the largest rate that any configuration has,
and each becomes a jump with the share of that rate that the state has. No root is searched for.
"""

import math
from typing import Any

import numpy as np

from qrecall.reservoirs._kernels.jit import compiled, copy, dot, inner_loop
from qrecall.reservoirs._kernels.lanes import item
from qrecall.reservoirs._support.arrays import Array, Complexes, Floats
from qrecall.reservoirs.potts.basis import MOST_TRAJECTORY_STATES, neighbours, require_states
from qrecall.reservoirs.potts.engines.sampling import Sample, average, pick
from qrecall.reservoirs.potts.evolution import Evolution, Request, overlaps_of
from qrecall.reservoirs.potts.rates import DOWN, UP, rate_table

_TERM_TOLERANCE = 1e-6
_STEP_REACH = 4.0


@inner_loop
def _next_term(
    tables: Any, factor: float, term: Complexes, out: Complexes, total: Complexes
) -> float:
    """out = factor · (−iH − Γ/2) term, less a constant, added to total. Returns |out|²."""
    low, high, diagonal, drive = tables
    norm = 0.0
    for upper in range(len(high)):
        for lower in range(len(low)):
            state, hops = upper * len(low) + lower, 0j
            for k in range(low.shape[1]):
                hops += item(term, state + low[lower, k])
            for k in range(high.shape[1]):
                hops += item(term, state + high[upper, k])
            value = item(diagonal, state) * item(term, state)
            value = complex(
                factor * (value.real + drive * hops.imag), factor * (value.imag - drive * hops.real)
            )
            out[state] = value
            total[state] += value
            norm += value.real**2 + value.imag**2
    return norm


@compiled
def _drift(
    tables: Any, reach: float, time: float, state: Complexes, work: Complexes, weights: Floats
) -> None:
    """Evolve without a jump by a Taylor series, normalize, and leave the probabilities."""
    steps = max(1, math.ceil(time * reach / _STEP_REACH))
    for _ in range(steps):
        copy(state, work[0])
        order, size = 0, np.inf if time > 0 else 0.0
        while size > _TERM_TOLERANCE**2:
            order += 1
            size = _next_term(
                tables, time / steps / order, work[1 - order % 2], work[order % 2], state
            )
        norm = 0.0
        for index in range(len(state)):
            weights[index] = state[index].real ** 2 + state[index].imag ** 2
            norm += weights[index]
        scale = 1 / math.sqrt(norm)
        for index in range(len(state)):
            weights[index] *= scale**2
            state[index] *= scale


@inner_loop
def _by_level(weights: Floats, factors: Floats, stride: int, out: Floats) -> None:
    """Σ weights · factors over the configurations in which one site holds each level."""
    out[:] = 0.0
    for start in range(0, len(weights), stride * len(out)):
        for level in range(len(out)):
            total = 0.0
            for index in range(start + level * stride, start + (level + 1) * stride):
                total += item(weights, index) * item(factors, index)
            out[level] += total


@inner_loop
def _move(
    rates: Floats, stride: int, levels: int, level: int, shift: int, state: Complexes
) -> None:
    """Apply √w |level + shift⟩⟨level| to one site, and normalize."""
    norm = 0.0
    for start in range(0, len(state), stride * levels):
        for index in range(start, start + stride):
            source = index + level * stride
            amplitude = math.sqrt(rates[source]) * state[source]
            norm += amplitude.real**2 + amplitude.imag**2
            for other in range(levels):
                state[index + other * stride] = 0
            state[index + (level + shift) % levels * stride] = amplitude
    for index in range(len(state)):
        state[index] *= norm**-0.5


@compiled
def _jump(rates: Floats, levels: int, threshold: float, weights: Floats, state: Complexes) -> None:
    """Apply the jump operator at which the running sum of their rates passes the threshold."""
    shares = np.empty(levels)
    for site in range(len(rates)):
        stride = levels**site
        for sign in (UP, DOWN):
            _by_level(weights, rates[site, sign], stride, shares)
            for level in range(levels):
                threshold -= shares[level]
                if threshold < 0:
                    _move(rates[site, sign], stride, levels, level, 1 - 2 * sign, state)
                    return


@compiled
def _follow(
    tables: Any,
    reach: float,
    rates: Floats,
    decay: Floats,
    energies: Floats,
    state: Complexes,
    times: Floats,
    measured: bool,
    rng: np.random.Generator,
    populations: Floats,
    energy: Floats,
    halted: Array,
) -> None:
    _, sites, levels = populations.shape
    work, weights = np.empty((2, len(state)), np.complex128), np.empty(len(state))
    ceiling, ones = decay.max(), np.ones(len(state))
    now, candidate = 0.0, rng.exponential(1 / ceiling)
    for index, time in enumerate(times):
        while candidate < time and not halted[0]:
            _drift(tables, reach, candidate - now, state, work, weights)
            threshold = rng.random() * ceiling
            if threshold < dot(weights, decay):
                _jump(rates, levels, threshold, weights, state)
            now, candidate = candidate, candidate + rng.exponential(1 / ceiling)
        if halted[0]:
            return
        _drift(tables, reach, time - now, state, work, weights)
        if measured:
            # One shot: a single configuration, while the trajectory goes on undisturbed.
            remaining = rng.random()
            for outcome in range(len(weights)):
                hit = 0 <= remaining < weights[outcome]
                remaining, weights[outcome] = remaining - weights[outcome], hit
        now, energy[index] = time, dot(weights, energies)
        for site in range(sites):
            _by_level(weights, ones, levels**site, populations[index, site])


def evolve_trajectories(request: Request, samples: int, seed: int) -> Evolution:
    network = request.network
    sites, levels = network.sites, network.levels
    require_states(network, "Trajectories", MOST_TRAJECTORY_STATES)
    rates, energies = rate_table(network)
    decay, lower = rates.sum(axis=(0, 1)), sites // 2
    spectrum = sites * np.linalg.eigvalsh(network.site_hamiltonian)

    def offsets(count: int) -> Any:
        table = neighbours(count, levels).reshape(levels**count, 2 * count)
        return table - np.arange(len(table))[:, None]

    # Constants only change the norm and the phase, and centring both parts shortens the series.
    diagonal = (decay.mean() - decay) / 2 + 0.5j * (spectrum[0] + spectrum[-1])
    tables = offsets(lower), offsets(sites - lower) * levels**lower, diagonal, network.drive
    reach = (np.ptp(spectrum) + np.ptp(decay)) / 2
    chances, vectors = np.linalg.eigh(request.start)

    def draw(rng: np.random.Generator, halted: Array) -> Sample:
        state = np.ones(1, complex)
        for vector in vectors[np.arange(sites), :, pick(chances, rng)]:
            state = (vector[:, None] * state).ravel()
        populations, energy = (
            np.empty((len(request.times), sites, levels)),
            np.empty(len(request.times)),
        )
        _follow(
            tables,
            reach,
            rates,
            decay,
            energies,
            state,
            request.times,
            bool(request.shots),
            rng,
            populations,
            energy,
            halted,
        )
        return Sample(populations, overlaps_of(network, populations), energy, None)

    return average(request, draw, samples, seed)
