"""The mean-field equations and their integrator, compiled.

A state is flat: for each class of alike sites, the q x q real matrix Re ρ + Im ρ.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.integrate import RK45

from qrecall.reservoirs.arrays import Array, Floats
from qrecall.reservoirs.jit import compiled, inner_loop
from qrecall.reservoirs.lanes import item
from qrecall.reservoirs.potts.rates import DOWN, UP, jump_rates, local_fields

# Dormand and Prince's pair. The last row gives the new state, whose slope is the seventh stage.
_TABLEAU = np.vstack([np.pad(RK45.A, ((0, 0), (0, 1))), RK45.B])
_ERROR = np.array(RK45.E)
STAGES = len(_ERROR)
_SHORTEST_STEP = 1e-3
"""In units of the fastest time scale. Near T = 0 the rates jump, and no step meets a tolerance."""


class Flow(NamedTuple):
    levels: tuple[int, ...]
    """range(q). A tuple's length is known at compile time, so the loops over levels unroll."""
    matches: Array
    duals: Array
    weights: Floats
    """Each class's share of the sites."""
    temperature: float
    drive: float
    rate: float


@compiled
def scratch_for(flow: Flow) -> Any:
    q = len(flow.levels)
    return np.empty(flow.matches.shape[2]), np.empty(q), np.empty((q, 2))


@inner_loop
def class_sums(flow: Flow, terms: Array, state: Floats, out: Floats) -> None:
    """The mean over sites of terms[class, level, :], weighted by the populations."""
    q = len(flow.levels)
    out[:] = 0.0
    for member in range(len(flow.weights)):
        for level in range(q):
            share = flow.weights[member] * item(state, member * q * q + level * (q + 1))
            for pattern in range(len(out)):
                out[pattern] += share * terms[member, level, pattern]


@inner_loop
def velocity(flow: Flow, scratch: Any, state: Floats, out: Floats) -> None:
    q, (pulls, fields, rates) = len(flow.levels), scratch
    class_sums(flow, flow.duals, state, pulls)
    for member in range(len(flow.weights)):
        local_fields(flow.matches, member, q, pulls, fields)
        jump_rates(fields, q, flow.temperature, rates)
        own, change = state[member * q * q :], out[member * q * q :]
        for a in range(q):
            above, below = (a + 1) % q, (a - 1) % q
            for b in range(q):
                coherent = own[(b + 1) % q * q + a] + own[(b - 1) % q * q + a]
                coherent -= own[b * q + above] + own[b * q + below]
                leaving = (rates[a, UP] + rates[a, DOWN] + rates[b, UP] + rates[b, DOWN]) / 2
                jumps = -leaving * own[a * q + b]
                if a == b:
                    jumps += rates[below, UP] * own[below * (q + 1)]
                    jumps += rates[above, DOWN] * own[above * (q + 1)]
                change[a * q + b] = flow.drive * coherent + flow.rate * jumps


@compiled
def trial_step(
    flow: Flow, scratch: Any, state: Floats, slopes: Floats, step: float, out: Floats
) -> Any:
    """One step from a state with slope slopes[0]. Returns the RMS error and the RMS slope."""
    size = len(state)
    for stage in range(1, STAGES):
        for index in range(size):
            out[index] = state[index]
        for earlier in range(stage):
            weight = step * _TABLEAU[stage, earlier]
            for index in range(size):
                out[index] += weight * slopes[earlier, index]
        velocity(flow, scratch, out, slopes[stage])
    error = speed = 0.0
    for index in range(size):
        gap = 0.0
        for stage in range(STAGES):
            gap += _ERROR[stage] * slopes[stage, index]
        error += gap * gap
        speed += slopes[0, index] ** 2
    return step * math.sqrt(error / size), math.sqrt(speed / size)


@compiled
def controlled_step(
    flow: Flow,
    scratch: Any,
    state: Floats,
    slopes: Floats,
    step: float,
    tolerances: Any,
    out: Floats,
) -> Any:
    """Shrink the step until it passes. Returns the step taken and the one to try next.

    The error allowed is absolute plus relative to the slope, so that a small oscillation is
    followed as faithfully as a large one.
    """
    shortest = _SHORTEST_STEP / (flow.rate + 3 * abs(flow.drive))
    while True:
        error, speed = trial_step(flow, scratch, state, slopes, step, out)
        excess = error / (tolerances[0] + tolerances[1] * speed * step)
        following = max(shortest, step * min(5.0, max(0.2, 0.9 * (excess + 1e-10) ** -0.2)))
        if excess <= 1 or step <= shortest:
            return step, following
        step = following


@compiled
def integrate(
    flow: Flow, state: Floats, times: Floats, step: float, tolerance: float, out: Floats
) -> float:
    """Advance the state, and write its populations at each time. Returns the next step to try."""
    q, scratch = len(flow.levels), scratch_for(flow)
    slopes, new, now = np.empty((STAGES, len(state))), np.empty(len(state)), 0.0
    velocity(flow, scratch, state, slopes[0])
    for index, time in enumerate(times):
        while now < time:
            wanted = min(step, time - now)
            taken, following = controlled_step(
                flow, scratch, state, slopes, wanted, (tolerance, 0.0), new
            )
            arrived = taken == time - now
            now, step = (time, max(step, following)) if arrived else (now + taken, following)
            state[:], slopes[0] = new, slopes[-1]
        for member in range(len(flow.weights)):
            for level in range(q):
                out[index, member, level] = state[member * q * q + level * (q + 1)]
    return step


@compiled
def jacobian(flow: Flow, state: Floats) -> Any:
    """The slope and, by central differences, its derivative."""
    scratch, size, nudge = scratch_for(flow), len(state), 1e-6
    slope, back, columns, moved = (
        np.empty(size),
        np.empty(size),
        np.empty((size, size)),
        state.copy(),
    )
    for index in range(size):
        for sign, out in ((1, columns[index]), (-1, back)):
            moved[index] = state[index] + sign * nudge
            velocity(flow, scratch, moved, out)
        moved[index] = state[index]
        for row in range(size):
            columns[index, row] = (columns[index, row] - back[row]) / (2 * nudge)
    velocity(flow, scratch, state, slope)
    return slope, columns.T
