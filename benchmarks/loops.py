"""A closed loop's step, and the first and later steps of ten sites."""

import time
from functools import partial

import numpy as np
import oracles
from timing import duration, header, in_turns, row, timed

import qrecall as qr

STEPS = 2000
uniform = np.random.default_rng(0).random


def closed(reservoir):
    live, u = qr.start(reservoir, workers=1), 0.3
    for _ in range(STEPS):
        u = (7 * live.step(u)[-1]) % 1
    return u


def in_numpy(reservoir):
    """The same loop with one matrix product for all features."""
    unitary = oracles.expm(-1j * reservoir.dt * reservoir.matrix().toarray())
    half, ladders = len(unitary) // 2, oracles.ladders_of(reservoir)
    table = np.array(
        [(a.T @ b).ravel() for k, a in enumerate(ladders) for b in ladders[k:]], complex
    )
    rest, adjoint, u = np.diag(np.arange(half) == 0) + 0j, unitary.conj().T, 0.3
    for _ in range(STEPS):
        site = np.sqrt([u, 1 - u])
        rho = unitary @ np.kron(rest, np.outer(site, site)) @ adjoint
        rest, u = rho[::2, ::2] + rho[1::2, 1::2], (7 * (table @ rho.ravel()).real[-1]) % 1
    return u


def ten_sites(kind, seed):
    """Seconds to the first features, for each of the next 100 steps, and for each later one."""
    began = time.perf_counter()
    live = qr.start(qr.Reservoir.random(kind, 10, seed=seed), workers=1)
    live.step(0.3)
    first = time.perf_counter() - began
    early, _ = timed(partial(live.feed, uniform(100)), 1)
    late, _ = timed(partial(live.feed, uniform(50)), 1)
    return first, early / 100, late / 50


def main():
    header("Closed loop", "A step", "Against", "A step", "Ratio")
    for kind in ("qubit", "fermion", "ising"):
        model = qr.Reservoir.random(kind, 7, virtual_nodes=10, seed=3)
        opened = partial(qr.simulate, model, uniform(STEPS), workers=1)
        against(f"7 sites, 10 virtual nodes, {kind}", model, "the open loop", opened)
    model = qr.Reservoir.random("qubit", 4, seed=3)
    against("4 qubits", model, "a NumPy loop", partial(in_numpy, model))
    print()
    header("Ten sites", "First step", "Each of the next 100", "Each later one")
    for kind in ("qubit", "ising"):
        row(kind, *map(duration, np.min([ten_sites(kind, seed) for seed in range(2)], axis=0)))


def against(label, model, name, other):
    (ours, _), (theirs, _) = in_turns([partial(closed, model), other], 4)
    row(label, duration(ours / STEPS), name, duration(theirs / STEPS), f"{ours / theirs:.2f}")
