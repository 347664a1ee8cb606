"""Whole scripts, each in a new process, from Python's start to its exit."""

import os
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

import field
import field_peers
import numpy as np
import potts
from timing import duration, header, ratio, require_agreement, row, timed

import qrecall as qr
from qrecall.tasks.ensembles.family import input_generator

SEED = 23
_PROGRAMS = Path(__file__).parent


def script(name, repeats=1, **environment):
    """Its time and its last results."""
    path = os.pathsep.join([str(_PROGRAMS), *sys.path])
    words = [sys.executable, "-c", f"import programs; programs.run({name!r})"]
    variables = {**os.environ, "PYTHONPATH": path, **environment}
    seconds, _ = timed(lambda: subprocess.run(words, check=True, env=variables), repeats)
    return seconds, np.load("found.npy")


def compare(work, own, rivals, allowed, **given):
    Path("given.pickle").write_bytes(pickle.dumps(given))
    with tempfile.TemporaryDirectory() as cache:
        compiling, _ = script(own, NUMBA_CACHE_DIR=cache)
        ours, expected = script(own, 3, NUMBA_CACHE_DIR=cache)
    for peer, name in rivals.items():
        theirs, found = script(name)
        require_agreement(work, peer, abs(found - expected).max(), allowed)
        times = map(duration, (theirs, ours))
        row(work, peer, *times, ratio(theirs, ours), duration(compiling))


def runs():
    couplings = qr.random_couplings(4, seed=SEED)
    for kind, levels, steps in ("qubits", 2, 2500), ("qubits", 2, 10**6), ("bosons", 5, 1000):
        inputs = np.random.default_rng(SEED).random(steps)
        work, rivals = f"4 {kind}, {steps:,} steps", {"NumPy loop": "numpy_run"}
        # On bosons both spend all their time in the same two matrix products.
        if kind == "qubits":
            rivals["authors' `cptp_map`"] = "authors_run"
        compare(work, "own_run", rivals, 1e-9, couplings=couplings, levels=levels, inputs=inputs)


def memory():
    ensemble = qr.Ensemble("qubit", size=1000, seed=SEED)
    compare(
        "memory of 1,000 x 4 qubits",
        "own_memory",
        {"NumPy loop": "numpy_memory", "batched NumPy": "batched_memory"},
        1e-6,
        couplings=np.array([member.couplings for member in ensemble]),
        inputs=np.array([input_generator(SEED, k).random(2500) for k in range(1000)]),
        seed=SEED,
    )


def lossy():
    fixed, drive = field.paulis(5, 1, Z=1, X=1), field.paulis(5, 0, X=1)
    inputs, model = np.random.default_rng(SEED).random(1000), (fixed, drive, 0.1, 10.0)
    truth = field_peers.qutip_lindblad(*model, inputs[:6], 1e-12)
    ways = {
        "dynamiqs": lambda t: field_peers.dynamiqs_lindblad(*model, t)(inputs[:6]),
        "QuTiP": lambda t: field_peers.qutip_lindblad(*model, inputs[:6], t),
    }
    loosest = {
        peer: next(t for t in field.TOLERANCES if abs(way(t) - truth).max() <= field_peers.ACCURACY)
        for peer, way in ways.items()
    }
    rivals = {"dynamiqs": "dynamiqs_lossy", "QuTiP": "qutip_lossy"}
    given = {"fixed": fixed, "drive": drive, "inputs": inputs, "tolerances": loosest}
    compare("5 driven, lossy spins, 1,000 steps", "own_lossy", rivals, 1e-5, **given)


def network():
    net = qr.PottsNetwork.random(2, 6, seed=SEED, temperature=0.8, drive=0.5)
    compare(
        "6 Potts qutrits, to t = 5",
        "own_network",
        {"QuTiP": "qutip_network"},
        1e-5,
        patterns=net.patterns,
        times=np.linspace(0, 5, 21),
        operators=pickle.dumps(potts.for_qutip(net)),
    )


def main():
    header("Script", "Peer", "Peer's time", "qrecall", "Ratio", "qrecall, compiling its kernels")
    for part in runs, memory, lossy, network:
        part()
