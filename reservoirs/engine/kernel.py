"""The compiled loops of a reservoir step. `layout` describes the memory they work on."""

import math
from typing import Any

from qrecall.reservoirs.arrays import Floats, Integers
from qrecall.reservoirs.engine.layout import COLUMN
from qrecall.reservoirs.jit import inner_loop
from qrecall.reservoirs.lanes import WIDTH, add_product, item, load, splat, store, subtract_product


@inner_loop
def _accumulate(total: Any, real: Any, imag: Any, work: Floats, at: int) -> Any:
    """total + (real + i·imag) · conj(the number at `at`)."""
    a, b = splat(item(work, at)), splat(item(work, at + WIDTH))
    return (
        add_product(add_product(total[0], real, a), imag, b),
        subtract_product(add_product(total[1], imag, a), real, b),
    )


@inner_loop
def _store_column(work: Floats, at: int, total: Any) -> None:
    store(work, at, total[0])
    store(work, at + WIDTH, total[1])


@inner_loop
def multiply_tiles(
    tiles: Integers, terms: Integers, kraus: Floats, work: Floats, old: int, new: int
) -> None:
    """Each tile becomes the sum over its terms of (a panel of K) · (another panel)†."""
    term = 0
    for tile in range(len(tiles)):
        in_state = tiles[tile, 1]
        t0 = t1 = t2 = t3 = (splat(0.0), splat(0.0))
        while term < tiles[tile, 2]:
            left = item(terms, 3 * term)
            right = item(terms, 3 * term + 1) + (0 if in_state else old)
            for _ in range(item(terms, 3 * term + 2)):
                real, imag = load(kraus, left), load(kraus, left + WIDTH)
                t0 = _accumulate(t0, real, imag, work, right)
                t1 = _accumulate(t1, real, imag, work, right + 1)
                t2 = _accumulate(t2, real, imag, work, right + 2)
                t3 = _accumulate(t3, real, imag, work, right + 3)
                left += COLUMN
                right += COLUMN
            term += 1
        at = tiles[tile, 0] + (new if in_state else 0)
        _store_column(work, at, t0)
        _store_column(work, at + COLUMN, t1)
        _store_column(work, at + 2 * COLUMN, t2)
        _store_column(work, at + 3 * COLUMN, t3)


@inner_loop
def mix_kraus(u: float, parts: Floats, kraus: Floats) -> None:
    """K = √u K⁰ + √(1−u) K¹."""
    empty, excited, size = splat(math.sqrt(u)), splat(math.sqrt(1 - u)), len(kraus)
    for at in range(0, size, WIDTH):
        scaled = add_product(splat(0.0), empty, load(parts, at))
        store(kraus, at, add_product(scaled, excited, load(parts, size + at)))


@inner_loop
def finish_step(mirrors: Integers, coherence: Floats, work: Floats, state: int) -> None:
    """Apply the channel between steps, if any, and fill in the lower tiles that will be read."""
    for at in range(0, len(coherence), WIDTH):
        store(work, state + at, load(work, state + at) * load(coherence, at))
    for pair in range(len(mirrors)):
        upper, lower = state + mirrors[pair, 0], work[state + mirrors[pair, 1] :]
        for i in range(WIDTH):
            for j in range(WIDTH):
                lower[i * COLUMN + j] = item(work, upper + j * COLUMN + i)
                lower[i * COLUMN + j + WIDTH] = -item(work, upper + j * COLUMN + i + WIDTH)


@inner_loop
def sample_injected(u: float, samples: Any, work: Floats, state: int, out: Floats) -> None:
    """The entries of (site 0 just injected) ⊗ σ that the features depend on."""
    addresses, stops, weights = samples
    coherence, entry = math.sqrt(u * (1 - u)), 0
    for group in range(len(stops)):
        weight = weights[group, 0] * u + weights[group, 1] * (1 - u) + weights[group, 2] * coherence
        while entry < stops[group]:
            out[entry] = weight * item(work, state + item(addresses, entry))
            entry += 1


@inner_loop
def run_steps(
    inputs: Floats,
    tiles: Integers,
    terms: Integers,
    mirrors: Integers,
    coherence: Floats,
    samples: Any,
    parts: Floats,
    kraus: Floats,
    work: Floats,
    old: int,
    new: int,
    history: Floats,
) -> None:
    """Step once an input, swapping the two states, and sample while `history` has rows."""
    for step in range(len(inputs)):
        mix_kraus(inputs[step], parts, kraus)
        if step < len(history):
            sample_injected(inputs[step], samples, work, old, history[step])
        multiply_tiles(tiles, terms, kraus, work, old, new)
        finish_step(mirrors, coherence, work, new)
        old, new = new, old
