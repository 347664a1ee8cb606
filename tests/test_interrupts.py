"""Ctrl-C ends the work wherever threads or processes run it, and finished units stay."""

import signal
import subprocess
import sys
import threading
import time

import pytest

import qrecall as qr
from qrecall.reservoirs._support.parallel import heed_stop, in_threads

# Each would take minutes at least, once `size` is large.
ENDLESS = {
    "trajectories": "evolve(PottsNetwork.random(1, 5, drive=1), [0] * 5, size, Trajectories())",
    "classical": "evolve(PottsNetwork.random(9, 999, temperature=9), [0] * 999, size, Classical())",
    "fermions": "start(Reservoir.random('fermion'), Trajectories(9999)).feed(np.ones(size))",
    "ensemble": "memory_capacity(Ensemble('qubit', 8, 2), washout=size + 8)",
    "own task": "sweep(lambda _: sum(k for k in range(size**2)), PottsNetwork([[0]]), {})",
    "phases": "phase_diagram(3, [0.2, 0.3], np.linspace(0.3, 2, min(size, 999)), longest=size)",
    "processes": "sweep(memory_capacity, Ensemble('qubit', 2, 2), {'dt': [1]}, method=Aer(),"
    "washout=size**2 // 10**5 + 8, train=20, test=10, workers=min(size, 2))",
}
SCRIPT = """
import signal, numpy as np
from qrecall import *
signal.signal(signal.SIGINT, signal.default_int_handler)
for size in 1, 10**6:
    print(size, flush=True)
    {}
"""


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
@pytest.mark.parametrize("job", ENDLESS.values(), ids=ENDLESS)
@pytest.mark.slow
def test_ctrl_c_ends_a_script(job):
    command = [sys.executable, "-c", SCRIPT.format(job)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            assert [process.stdout.readline() for _ in range(2)] == [b"1\n", b"1000000\n"]
            time.sleep(0.5)
            process.send_signal(signal.SIGINT)
            assert b"KeyboardInterrupt" in process.communicate(timeout=30)[1]
        finally:
            process.kill()


def interrupt(_):
    raise KeyboardInterrupt


def test_no_thread_works_on_afterwards():
    def endless(index):
        while index:
            heed_stop()
            time.sleep(0.01)

    before = set(threading.enumerate())
    with pytest.raises(KeyboardInterrupt):
        list(map(interrupt, in_threads(endless, range(100), 3)))
    for thread in set(threading.enumerate()) - before:
        thread.join(10)
        assert not thread.is_alive()


def test_units_that_had_finished_are_kept(tmp_path):
    def once_all_are_done(_):
        deadline = time.monotonic() + 30
        while len(list(tmp_path.glob("*.nc"))) < 3 and time.monotonic() < deadline:
            time.sleep(0.01)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        qr.phase_diagram(1, [1.0, 2.1, 2.5], 0, store=tmp_path, progress=once_all_are_done)
    assert len(list(tmp_path.glob("*.nc"))) == 3


AGAIN = """
import os, signal, threading, qrecall as qr
signal.signal(signal.SIGINT, signal.default_int_handler)
job, model = qr.memory_capacity, qr.Ensemble("qubit", size=20)
threading.Timer(1, os.kill, (os.getpid(), signal.SIGINT)).start()
try:
    job(model, washout=10**6)
except KeyboardInterrupt:
    print(job(model, [0]).size)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
@pytest.mark.slow
def test_a_job_runs_after_ctrl_c_has_cut_a_compilation_short(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    assert subprocess.check_output([sys.executable, "-c", AGAIN], timeout=200) == b"20\n"
