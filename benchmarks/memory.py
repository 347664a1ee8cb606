"""Memory capacity of 1,000 four-site realizations at 8 delays."""

from itertools import combinations_with_replacement

import numpy as np
import oracles
from timing import ratio_header, ratio_row, timed

import qrecall as qr
from qrecall.tasks.ensembles.family import input_generator

SIZE, LOOPED = 1000, 10
"""The loop's realizations all cost the same, so it runs a few and its time is scaled."""


def plain_loop(reservoir, inputs, delay):
    a = oracles.ladders_of(reservoir)
    pairs = combinations_with_replacement(range(4), 2)
    observables = np.array([(a[i].T @ a[j]).T.ravel() for i, j in pairs], complex)
    step = oracles.expm(-1j * reservoir.dt * oracles.hamiltonian(reservoir))
    adjoint, rho, states = step.conj().T, np.diag(np.eye(16)[0]), []
    for u in inputs:
        psi = np.sqrt([u, 1 - u])
        rest = rho[::2, ::2] + rho[1::2, 1::2]
        rho = step @ np.kron(rest, np.outer(psi, psi)) @ adjoint
        states.append(rho.ravel())
    features, targets = (states[-1500:] @ observables.T).real, np.roll(inputs, delay)[-1500:]
    return oracles.capacity(features[:1200], targets[:1200], features[1200:], targets[1200:])


def compare(statistics):
    ensemble = qr.Ensemble(statistics, size=SIZE, seed=11)
    steps = 4500 if statistics == "fermion" else 2500
    ours, capacity = timed(lambda: qr.memory_capacity(ensemble, workers=1))
    theirs, looped = timed(
        lambda: [
            [plain_loop(ensemble[k], input_generator(11, k).random(steps), d) for d in range(1, 9)]
            for k in range(LOOPED)
        ],
        repeats=1,
    )
    difference = abs(capacity.values[:LOOPED] - looped).max()
    peer = "NumPy loop, rerun for each delay"
    ratio_row(f"1,000 x 8, {statistics}s", peer, theirs * SIZE / LOOPED, ours, difference, 1e-8)


def main():
    ratio_header()
    for statistics in ("qubit", "fermion"):
        compare(statistics)
