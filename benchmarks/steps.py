"""Time for a reservoir step. qrecall reads every feature and pays its set-up; peers do not."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import peers
from qiskit_ibm_runtime.fake_provider import FakeFez
from timing import header, in_turns, ratio_header, ratio_row, row, timed

import qrecall as qr
from qrecall.circuits.synthesis.trotter import HEADROOM
from qrecall.reservoirs.method import no_progress

PEERS = {"authors' `cptp_map`": "authors", "NumPy loop": "numpy_loop", "QuTiP": "qutip"}
ROUNDS = 6
WORK = {
    "4 qubits": ({"statistics": "qubit"}, 10**6, 5000),
    "4 fermions": ({"statistics": "fermion"}, 10**6, 5000),
    "4 bosons, 5 levels": ({"statistics": "boson", "levels": 5}, 2500, 10),
    "4 bosons, 6 levels, e = 2": ({"statistics": "boson", "levels": 6, "excitation": 2}, 2500, 4),
    "10 qubits": ({"statistics": "qubit", "sites": 10}, 500, 5),
}


def uniform(*shape):
    return np.random.default_rng(5).random(shape)


def per_step(reservoir, steps, method):
    inputs = uniform(steps)
    qr.simulate(reservoir, inputs[:2], method, workers=1)
    seconds, _ = timed(lambda: qr.simulate(reservoir, inputs, method, workers=1))
    return seconds / steps


def long_runs():
    for work, (options, steps, few) in WORK.items():
        reservoir = qr.Reservoir.random(**options, seed=7)
        dense = peers.Dense(reservoir)
        own = partial(qr.simulate, reservoir, uniform(steps), workers=1)
        others = [partial(getattr(dense, name), uniform(few)) for name in PEERS.values()]
        (ours, run), *results = in_turns([own, *others], ROUNDS)
        for peer, (theirs, rho) in zip(PEERS, results, strict=True):
            difference = abs(dense.features(rho) - run.features[few - 1]).max()
            ratio_row(work, peer, theirs / few, ours / steps, difference, 1e-10)


def ensembles():
    for statistics, steps in (("qubit", 2500), ("fermion", 4500)):
        ensemble = qr.Ensemble(statistics, size=1000, seed=7)
        models, inputs = [peers.Dense(ensemble[k]) for k in range(100)], uniform(100, 200)
        expected = qr.simulate(ensemble[0], inputs[0]).features[-1]
        others = {
            "authors' `cptp_map`": lambda m=models, u=inputs: list(
                map(peers.Dense.authors, m, u, strict=True)
            ),
            "batched NumPy": partial(peers.batched_numpy, models, inputs),
        }
        own = partial(qr.memory_capacity, ensemble, workers=1)
        (ours, _), *results = in_turns([own, *others.values()], ROUNDS)
        for peer, (theirs, states) in zip(others, results, strict=True):
            difference = abs(models[0].features(states[0]) - expected).max()
            work = f"1,000 x 4 {statistics}s, trained"
            ratio_row(work, peer, theirs / inputs.size, ours / (1000 * steps), difference, 1e-10)


def circuits():
    reservoir, tolerance = qr.Reservoir.random("qubit", seed=7), 0.01
    method = qr.Aer(qr.Trotter(tolerance=tolerance * HEADROOM))
    ours = per_step(reservoir, 3000, method)
    run = qr.simulate(reservoir, uniform(30), method)
    script, gates = peers.plain_aer(reservoir, run.details["order"], run.details["steps"])
    theirs, rho = timed(lambda: script(uniform(30)))
    difference = abs(rho - run.state.density_matrix()).max()
    ratio_row(
        "`Aer`, 4 qubits, error 0.01", f"Aer, {gates:,} gates", theirs / 30, ours, difference, 0.03
    )
    for statistics in ("fermion", "qubit"):
        reservoir = qr.Reservoir.random(statistics, seed=7, observables="occupations")
        method, inputs = qr.Compiled(qr.Compact(), FakeFez()), uniform(101)
        compiling, _ = timed(lambda r=reservoir, m=method: qr.simulate(r, [0.5], m, workers=1))
        ours = per_step(reservoir, 10**6, method) - compiling / 10**6
        theirs, occupation = timed(peers.noisy_aer(reservoir, method.backend, inputs))
        difference = abs(qr.simulate(reservoir, inputs[1:], method).features[-1, 0] - occupation)
        work = f"`Compiled`, 4 {statistics}s on `FakeFez`, compiled in {compiling:.1f} s"
        ratio_row(work, "Aer, gate by gate", theirs / 100, ours, difference, 1e-6)


def separate_products(workers):
    """Work that shares nothing, to show what the machine's second core can give."""
    square = uniform(500, 500)
    with ThreadPoolExecutor(workers) as pool:
        return sum(pool.map(lambda _: (square @ square).trace(), range(1000)))


def scaling():
    qubits, bosons = qr.Ensemble("qubit", size=4000), qr.Ensemble("boson", size=8, levels=5)
    jobs = {
        "4,000 x 4 qubits": partial(qr.memory_capacity, qubits),
        "8 x 4 bosons, 5 levels": partial(qr.memory_capacity, bosons),
        "separate matrix products, for comparison": separate_products,
    }
    runs = [partial(job, workers=workers) for job in jobs.values() for workers in (1, 2)]
    seconds = np.reshape([best for best, _ in in_turns(runs, ROUNDS)], (-1, 2))
    header("Work", "Two cores against one")
    for label, (one, two) in zip(jobs, seconds, strict=True):
        row(label, f"{one / two:.2f}x")


def peaks():
    """Multiply-adds a second, against those of a large matrix product in the machine's BLAS."""
    kernels = {}
    for work, (options, steps, _) in WORK.items():
        reservoir, inputs = qr.Reservoir.random(**options, seed=7), uniform(1, steps // 10, 1)
        stepper = qr.Exact().start([reservoir.cycle], np.zeros(reservoir.sites, int), 1)
        multiply_adds = 64 * stepper._program.parts[0].terms[:, 2].sum() * inputs.size
        kernels[work] = partial(stepper.advance, inputs, None, no_progress), multiply_adds
    reservoir, inputs = qr.Reservoir.random("fermion", seed=7), uniform(1, 10**5, 1)
    method = qr.Compiled(qr.Compact(), FakeFez())
    stepper = method.start([reservoir.cycle], np.zeros(reservoir.sites, int), 1)
    noisy = partial(stepper.advance, inputs, None, no_progress)
    kernels["`Compiled` with noise, 4 sites"] = noisy, 3 * 64**2 * inputs.size

    square = uniform(2000, 2000)
    runs, counts = zip(*kernels.values(), strict=True)
    (blas, _), *results = in_turns([lambda: square @ square, *runs], ROUNDS)
    peak = len(square) ** 3 / blas
    header("Kernel", "Share of BLAS's peak")
    for work, multiply_adds, (seconds, _) in zip(kernels, counts, results, strict=True):
        row(work, f"{multiply_adds / seconds / peak:.0%}")
    print(f"\nPeak: {2 * peak / 1e9:.0f} GFLOP/s")


def main():
    ratio_header()
    long_runs()
    ensembles()
    circuits()
    print()
    scaling()
    print()
    peaks()
