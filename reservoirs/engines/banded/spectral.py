"""Every reading of a step from one turn into the eigenbasis, for a real H and real observables.

Hold ρ as the real matrix M = Re ρ + Im ρ. With H = V E Vᵀ, let M̃ = Vᵀ M V and Õ = Vᵀ O V. Entry
(a, b) of ρ then only turns, by the angle θ = (E_a − E_b) t, and since Õ is symmetric

    ⟨O⟩ at time t = Σ_{a ≤ b} (2 − δ_ab) Õ_ab (Re ρ̃_ab cos θ + Im ρ̃_ab sin θ),

with Re ρ̃ and Im ρ̃ the symmetric and antisymmetric parts of M̃. The table of Õ serves all times, so
it stays in the cache where one for each reading would not. That is what a closed loop needs.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from qrecall.reservoirs._kernels.jit import compiled
from qrecall.reservoirs._support.arrays import Array, Floats, Integers
from qrecall.reservoirs.engines.banded.readers import CALL, GATHER, LARGEST_TABLE, Price, table_work
from qrecall.reservoirs.engines.banded.sampling import Pair, Sampling
from qrecall.reservoirs.model.dynamics.hamiltonian import Propagators

_SMALL_PRODUCTS = 1.5
"""How much slower than large ones BLAS does these."""


class _Gathering(NamedTuple):
    """Each entry of M's blocks, as real_share · sample[real] + sign · sample[imaginary]."""

    real: Integers
    imaginary: Integers
    real_share: Array
    sign: Array


class _Tables(NamedTuple):
    """One reservoir's. The last axis of the last three runs over each block's upper triangle."""

    vectors: Floats
    """Each block's V on the injected states, flattened."""
    observables: Floats
    cosines: Floats
    sines: Floats


class Spectral:
    @staticmethod
    def price(sampling: Sampling, propagators: Propagators, rows: int) -> Price | None:
        spectra, nodes = propagators.spectra, propagators.blocks[0].shape[1]
        if not spectra or any(np.iscomplexobj(vectors) for _, vectors in spectra):
            return None
        if not sampling.pairs or not all(pair.is_real_and_square for pair in sampling.pairs):
            return None
        sides = [(pair.states[0], pair.injected[0]) for pair in sampling.pairs]
        turns = sum(n * k * (n + k) for n, k in sides)
        triangle = sum(n * (n + 1) // 2 for n, _ in sides)
        if 8 * triangle * (sampling.count + 3 * nodes) > LARGEST_TABLE:
            return None
        products = turns + nodes * table_work(triangle * sampling.count, nodes)
        moves = GATHER / 2 * (sampling.size + triangle) + GATHER / 4 * nodes * triangle
        set_up = sampling.count * (turns + GATHER * triangle + 20 * CALL * len(sides))
        return Price(
            set_up + 20 * GATHER * nodes * triangle, _SMALL_PRODUCTS * products + moves + CALL
        )

    def __init__(self, sampling: Sampling, propagators: Propagators, threads: int) -> None:
        self._sides = np.array([(pair.states[0], pair.injected[0]) for pair in sampling.pairs])
        self._gathering = _gathering(sampling)
        count = len(propagators.blocks[0])
        self._tables = [_tables(sampling, propagators, index) for index in range(count)]

    def __call__(self, group: slice, samples: Floats, out: Floats) -> None:
        for index, tables in enumerate(self._tables[group]):
            own = np.ascontiguousarray(samples[index])
            out[index] = _read(own, self._sides, self._gathering, tables)


@lru_cache(maxsize=4)
def _gathering(sampling: Sampling) -> _Gathering:
    parts = []
    for pair in sampling.pairs:
        side = pair.injected[0]
        # The sample of each entry's real and imaginary part, or −1 for one that is always zero.
        place = np.full(2 * side**2, -1)
        place[pair.cells] = pair.samples
        upper = place.reshape(side, side, 2)
        both = np.maximum(upper, upper.swapaxes(0, 1)).reshape(-1, 2)
        sign = np.sign(np.arange(side) - np.arange(side)[:, None]).ravel()
        parts.append((*both.clip(0).T, both[:, 0] >= 0, sign * (both[:, 1] >= 0)))
    real, imaginary, share, sign = map(np.concatenate, zip(*parts, strict=True))
    return _Gathering(
        real.astype(np.uint32),
        imaginary.astype(np.uint32),
        share.astype(np.int8),
        sign.astype(np.int8),
    )


def _tables(sampling: Sampling, propagators: Propagators, index: int) -> _Tables:
    readings = np.arange(1, propagators.blocks[0].shape[1] + 1)[:, None]
    vectors, observables, angles = [], [], []
    for pair in sampling.pairs:
        phases, basis = (part[index] for part in (propagators.spectra or ())[pair.left])
        a, b = np.triu_indices(len(basis))
        vectors.append(basis[sampling.layout.injected[pair.left]].ravel())
        # The halves of the symmetric and antisymmetric parts cancel the 2, but on the diagonal.
        observables.append(_turned(pair, basis)[:, a, b] / (1 + (a == b)))
        angles.append(readings * (phases[a] - phases[b]))
    theta = np.hstack(angles)
    return _Tables(
        np.concatenate(vectors),
        np.ascontiguousarray(np.hstack(observables).T),
        np.cos(theta),
        np.sin(theta),
    )


def _turned(pair: Pair, basis: Floats) -> Floats:
    return basis.T @ (pair.stacked.real @ basis).reshape(-1, *basis.shape)


@compiled
def _read(samples: Floats, sides: Integers, gathering: Any, tables: Any) -> Floats:
    """Features [step, reading and observable]. `sides` counts a block's states, all and fed."""
    nodes, triangle = tables.cosines.shape
    features = np.empty((len(samples), nodes, tables.observables.shape[1]))
    held, turning = np.empty(len(gathering.real)), np.empty((nodes, triangle))
    even, odd = np.empty(triangle), np.empty(triangle)
    for step in range(len(samples)):
        sample = samples[step]
        for k in range(len(held)):
            held[k] = (
                gathering.real_share[k] * sample[gathering.real[k]]
                + gathering.sign[k] * sample[gathering.imaginary[k]]
            )
        cell = vector = entry = 0
        for side, kept in sides:
            basis = tables.vectors[vector : vector + kept * side].reshape(kept, side)
            turned = basis.T @ (held[cell : cell + kept**2].reshape(kept, kept) @ basis)
            for a in range(side):
                for b in range(a, side):
                    even[entry], odd[entry] = (
                        turned[a, b] + turned[b, a],
                        turned[a, b] - turned[b, a],
                    )
                    entry += 1
            cell, vector = cell + kept**2, vector + kept * side
        for node in range(nodes):
            cosines, sines, row = tables.cosines[node], tables.sines[node], turning[node]
            for k in range(triangle):
                row[k] = even[k] * cosines[k] + odd[k] * sines[k]
        np.dot(turning, tables.observables, features[step])
    return features.reshape(len(samples), -1)
