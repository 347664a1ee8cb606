"""Seconds from Ctrl-C to a script's end, and the cost of a job ten times as large."""

import signal
import subprocess
import sys
import time
from functools import partial

import numpy as np
from timing import header, in_turns, row

import qrecall as qr

JOBS = {
    "trajectories": "evolve(PottsNetwork.random(1, 9, drive=1), [0] * 9, n, Trajectories(2))",
    "Monte Carlo": "evolve(PottsNetwork.random(9, 999, temperature=9), [0] * 999, n, Classical())",
    "retrieval": "retrieval_curve(PottsNetwork.random(9, 999, temperature=9), time=n)",
    "an ensemble": "memory_capacity(Ensemble('boson', size=2, levels=5), washout=n + 8)",
    "a sweep": "sweep(memory_capacity, Ensemble('qubit', 8, 2), {}, washout=n + 8)",
    "on Aer": "sweep(memory_capacity, Ensemble('qubit', 2, 2), {}, method=Aer(), washout=n + 8)",
    "a phase diagram": "phase_diagram(3, [0.2, 0.3], np.linspace(0.3, 2, min(n, 999)))",
    "information capacity": "information_capacity(Reservoir.random('qubit'), n + 1000)",
    "an estimator": "ReservoirRegressor().fit(x := np.random.rand(n + 99, 1), x[:, 0])",
}
SCRIPT = """
import signal, numpy as np
from qrecall import *
signal.signal(signal.SIGINT, signal.default_int_handler)
for n in 1, 10**6:
    print(flush=True)
    {}
"""


def seconds_to_stop(job):
    command = [sys.executable, "-c", SCRIPT.format(job)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        # The small run compiles the kernels.
        process.stdout.readline(), process.stdout.readline()
        time.sleep(2)
        start = time.perf_counter()
        process.send_signal(signal.SIGINT)
        assert b"KeyboardInterrupt" in process.communicate()[1]
    return time.perf_counter() - start


def delays(count):
    return qr.memory_capacity(qr.Ensemble("qubit", size=20), range(count), workers=1)


def strings(count):
    letters = np.random.default_rng(0).integers(97, 123, (count, 40))
    words = ["".join(map(chr, word)) for word in letters]
    return qr.AssociativeMemory.from_strings(words).recall(words[0], qr.Classical(4))


def columns(count):
    x = np.random.default_rng(0).normal(size=(1000, count))
    return qr.ReservoirRegressor().fit(x, x[:, 0])


def main():
    header("Job", "Stops in")
    for name, job in JOBS.items():
        row(name, f"{seconds_to_stop(job):.2f} s")
    print()
    header("Ten times the", "From", "Costs")
    for work, counts in (delays, (100, 1000)), (strings, (100, 600)), (columns, (20,)):
        for count in counts:
            (few, _), (many, _) = in_turns([partial(work, n) for n in (count, 10 * count)], 3)
            row(work.__name__, count, f"{many / few:.1f}x")
