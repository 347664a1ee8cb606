"""The compiled loops of a reservoir step. `layout` describes the memory they work on."""

from typing import Any

import numpy as np

from qrecall.reservoirs._kernels.columns import add_to_sum, empty_sum, load_column, store_sum
from qrecall.reservoirs._kernels.jit import inner_loop
from qrecall.reservoirs._kernels.lanes import (
    WIDTH,
    add_product,
    item,
    load,
    load_joined,
    splat,
    splat_joined,
    store,
    store_transposed,
)
from qrecall.reservoirs._support.arrays import Floats, Integers
from qrecall.reservoirs.engines import products
from qrecall.reservoirs.engines.banded.layout import COLUMN

STEPS_A_LOOK = 16
"""Between two looks at a state's norm."""


@inner_loop
def multiply_tiles(
    tiles: Integers, terms: Integers, kraus: Floats, work: Floats, old: int, new: int
) -> None:
    """Each tile becomes the sum over its terms of (a panel of K) · (another panel)†."""
    term = 0
    for tile in range(len(tiles)):
        in_state = tiles[tile, 1]
        t0 = t1 = t2 = t3 = empty_sum()
        while term < tiles[tile, 2]:
            left = item(terms, 3 * term)
            right = item(terms, 3 * term + 1) + (0 if in_state else old)
            for _ in range(item(terms, 3 * term + 2)):
                column = load_column(kraus, left)
                t0 = add_to_sum(t0, column, work, right)
                t1 = add_to_sum(t1, column, work, right + 1)
                t2 = add_to_sum(t2, column, work, right + 2)
                t3 = add_to_sum(t3, column, work, right + 3)
                left += COLUMN
                right += COLUMN
            term += 1
        at = tiles[tile, 0] + (new if in_state else 0)
        store_sum(work, at, t0)
        store_sum(work, at + COLUMN, t1)
        store_sum(work, at + 2 * COLUMN, t2)
        store_sum(work, at + 3 * COLUMN, t3)


@inner_loop
def mix_kraus(amplitudes: Floats, parts: Floats, kraus: Floats) -> None:
    """K = a K⁰ + b K¹, or the like for several inputs."""
    size, first, second = len(kraus), splat_joined(amplitudes[0]), splat_joined(amplitudes[1])
    for at in range(0, size, COLUMN):
        scaled = first * load_joined(parts, at)
        store(kraus, at, add_product(scaled, second, load_joined(parts, size + at)))
    for part in range(2, len(amplitudes)):
        factor, start = splat_joined(amplitudes[part]), part * size
        for at in range(0, size, COLUMN):
            store(
                kraus,
                at,
                add_product(load_joined(kraus, at), factor, load_joined(parts, start + at)),
            )


@inner_loop
def _address(row: int, column: int, side: int) -> int:
    return (row // WIDTH * side + column) * COLUMN + row % WIDTH


@inner_loop
def _lose_particles(losses: Any, work: Floats, state: int) -> None:
    """In place: an entry draws on entries of later columns alone, which are still as they were."""
    columns, sources, amplitudes = losses
    sites, levels, side = sources.shape
    for site in range(sites):
        for index in range(len(columns)):
            b = columns[index]
            for a in range(b + 1):
                real = imag = 0.0
                for lost in range(levels):
                    weight = amplitudes[site, lost, a] * amplitudes[site, lost, b]
                    if weight:
                        at = state + _address(sources[site, lost, a], sources[site, lost, b], side)
                        real += weight * item(work, at)
                        imag += weight * item(work, at + WIDTH)
                at = state + _address(a, b, side)
                work[at], work[at + WIDTH] = real, imag
    for b in range(side if sites else 0):
        for a in range(b - b % WIDTH, b):
            upper, lower = state + _address(a, b, side), state + _address(b, a, side)
            work[lower], work[lower + WIDTH] = work[upper], -work[upper + WIDTH]


@inner_loop
def finish_step(mirrors: Integers, channel: Any, work: Floats, state: int) -> None:
    """Apply the channel between steps, if any, and fill in the lower tiles that will be read."""
    coherence, losses = channel
    for at in range(0, len(coherence), WIDTH):
        store(work, state + at, load(work, state + at) * load(coherence, at))
    _lose_particles(losses, work, state)
    for pair in range(len(mirrors)):
        upper, lower = state + mirrors[pair, 0], state + mirrors[pair, 1]
        for plane, sign in ((0, splat(1.0)), (WIDTH, splat(-1.0))):
            at = upper + plane
            columns = (
                sign * load(work, at),
                sign * load(work, at + COLUMN),
                sign * load(work, at + 2 * COLUMN),
                sign * load(work, at + 3 * COLUMN),
            )
            store_transposed(work, lower + plane, COLUMN, columns)


@inner_loop
def sample_injected(weights: Floats, samples: Any, work: Floats, state: int, out: Floats) -> None:
    """The entries of (the input sites just injected) ⊗ σ that the features depend on."""
    addresses, stops, mixtures = samples
    start = 0
    for group in range(len(stops)):
        weight = 0.0
        for term in range(len(weights)):
            weight += mixtures[group, term] * weights[term]
        # Unsigned, so that no index is tested for being negative.
        for entry in range(np.uint64(start), np.uint64(stops[group])):
            out[entry] = weight * item(work, state + addresses[entry])
        start = stops[group]


@inner_loop
def squared_norm(multiplicity: Floats, work: Floats, state: int) -> float:
    total = 0.0
    for at in range(len(multiplicity)):
        total += multiplicity[at] * item(work, state + at) ** 2
    return total


@inner_loop
def run_steps(
    empty: Floats,
    excited: Floats,
    batch: Any,
    plan: Any,
    scratch: Any,
    ending: Any,
    history: Floats,
) -> None:
    """Feed amplitudes [reservoir, step, site], and sample while `history` has rows for the steps.

    A reservoir's two states swap at each step. It stops early once its norm is below `enough`.
    """
    tiles, terms, mirrors, channel, samples, size = plan
    (weights, kraus), (multiplicity, enough) = scratch, ending
    for index in range(len(empty)):
        amplitudes, parts, work, taken = batch[0][index], batch[1][index], batch[2][index], batch[3]
        for step in range(empty.shape[1]):
            old = size * (taken[index] & 1)
            looks = enough > 0 and step % STEPS_A_LOOK == 0
            if looks and squared_norm(multiplicity, work, old) < enough**2:
                break
            products.vector(empty[index, step], excited[index, step], amplitudes)
            mix_kraus(amplitudes, parts, kraus)
            if step < history.shape[1]:
                products.weights(empty[index, step], excited[index, step], weights)
                sample_injected(weights, samples, work, old, history[index, step])
            multiply_tiles(tiles, terms, kraus, work, old, size - old)
            finish_step(mirrors, channel, work, size - old)
            taken[index] += 1
