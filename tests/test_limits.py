"""Quotas are seen, oversize requests are refused at once, and each refusal's advice works."""

import os
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from qiskit.providers.fake_provider import GenericBackendV2

import qrecall as qr
from qrecall.reservoirs._support import quotas

GB = 10**9
OVERSIZE = """
simulate(R("boson", excitation=10**9), [0.5])
simulate(R("boson", 1, levels=10**9), [0.5])
simulate(R("boson", 2000), [0.5])
simulate(R("qubit", 13), [0.5])
simulate(R("qubit", dt=1e18), [0.5])
simulate(qubits, range(HUGE))
R("qubit", virtual_nodes=HUGE)
number(0) ** HUGE
Shots(10**30)
Trotter(steps=10**18)
to_circuit(R("qubit", 300), [0.5])
to_circuit(R("fermion", 2000), [0.5], Compact())
to_circuit(R("boson", 2, levels=200), [0.5])
information_capacity(qubits, max_degree=10**6)
information_capacity(qubits, products=HUGE)
memory_capacity(qubits, delays=range(HUGE))
memory_capacity(qubits, degree=range(1, HUGE))
memory_capacity(qubits, washout=HUGE)
Ensemble("qubit", size=HUGE)
narma(10, steps=HUGE)
parity(HUGE)
lorenz(horizon=HUGE)
echo_state_distance(qubits, range(HUGE))
chain_correlations("qubit", sites=10**6)
chain_correlations("qubit", steps=HUGE)
sweep(memory_capacity, qubits, {"dt": range(1, HUGE)})
sweep(memory_capacity, qubits, {"dt": range(1, 10**4), "train": range(100, 10**4)})
sweep(memory_capacity, Ensemble("qubit", size=10**7), {"dt": range(1, 1000)})
sweep(memory_capacity, qubits, {"dt": [1]}, delays=range(HUGE), store="store")
phase_diagram(1, range(10**5), range(10**5))
evolve(net, cue, range(HUGE))
evolve(net, cue, 1e15)
evolve(net, cue, 1e15, MeanField())
evolve(net, cue, 1, Trajectories(HUGE))
evolve(net, cue, 1, Aer(Trotter(tolerance=1e-14)))
evolve(net, cue, 1, Aer(Trotter(order=1, tolerance=1e-9)))
retrieval_curve(net, trials=HUGE)
sample_images(10**6)
AssociativeMemory.from_strings(f"{k:012}" for k in range(60_000))
AssociativeMemory.from_images([np.zeros((4000, 4000), bool)])
"""
UNDER_A_CAP = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (4 * 10**9,) * 2)
import numpy as np
from qrecall import *
R, HUGE, cue = Reservoir.random, 10**10, [0, 1, 1]
qubits, net = R("qubit", seed=1), PottsNetwork([[0, 1, 2]], 0.8, 0.5)
for line in sys.argv[1].strip().splitlines():
    try:
        eval(line)
    except ValueError as error:
        if not any(words in str(error) for words in ("; got", "limit here", "out of reach")):
            print(line, error)
    else:
        print(line, "ran")
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces ulimit -v")
@pytest.mark.slow
def test_oversize_requests_are_refused_under_a_4_gb_cap(tmp_path):
    command = [sys.executable, "-c", UNDER_A_CAP, OVERSIZE]
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    assert subprocess.check_output(command, cwd=tmp_path, env=environment, timeout=120) == b""


@pytest.fixture
def system(tmp_path, monkeypatch):
    """Writes files below a stand-in for the system's root."""
    monkeypatch.setattr(quotas, "_ROOT", tmp_path)

    def write(files):
        for name, text in files.items():
            Path(tmp_path, name).parent.mkdir(parents=True, exist_ok=True)
            Path(tmp_path, name).write_text(text)
        quotas._resident_room.cache_clear()

    yield write
    quotas._resident_room.cache_clear()


@pytest.mark.parametrize(
    ("files", "variables"),
    [
        ({"proc/self/cgroup": "0::/", "sys/fs/cgroup/memory.max": f"{3 * GB}\n"}, {}),
        (
            {
                "proc/self/cgroup": "0::/job/step\n",
                "sys/fs/cgroup/job/step/memory.max": "max\n",
                "sys/fs/cgroup/job/memory.max": f"{3 * GB}\n",
            },
            {},
        ),
        (
            {
                "proc/self/cgroup": "5:cpu:/other\n4:memory:/docker/1f\n",
                "sys/fs/cgroup/memory/memory.limit_in_bytes": f"{3 * GB}\n",
            },
            {},
        ),
        ({}, {"SLURM_MEM_PER_NODE": "2861"}),
        ({}, {"SLURM_MEM_PER_CPU": "715", "SLURM_CPUS_ON_NODE": "4", "SLURM_MEM_PER_NODE": "0"}),
    ],
    ids=["container", "parent group", "version 1", "Slurm by node", "Slurm by core"],
)
def test_the_guard_sees_a_quota(files, variables, system, monkeypatch):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    system(files)
    assert 0 < quotas.memory_limit() < 0.75 * 3 * GB
    with pytest.raises(qr.TooLargeError, match="GB of memory"):
        qr.simulate(qr.Reservoir.random("qubit", 12), [0.5])


def refusal(call, *arguments):
    with pytest.raises(qr.TooLargeError) as caught:
        call(*arguments)
    return str(caught.value).rpartition(": ")[2]


@pytest.mark.parametrize(
    ("model", "method", "named"),
    [
        (("fermion", 20, None), lambda: qr.Aer(backend=GenericBackendV2(20)), None),
        (("fermion", 20, None), lambda: qr.Compiled(backend=GenericBackendV2(20)), None),
        (("fermion", 20, None), qr.Aer, None),
        (("fermion", 11, None), lambda: qr.Compiled(backend=GenericBackendV2(11)), "Aer"),
        (("boson", 5, 5), qr.Aer, "Compiled"),
        (("boson", 9, 9), qr.Compiled, None),
        (("boson", 9, 9), qr.Exact, "levels=None"),
    ],
)
def test_a_reservoirs_refusal_names_only_what_would_run(model, method, named):
    statistics, sites, levels = model
    advice = refusal(qr.start, qr.Reservoir.random(statistics, sites, levels=levels), method())
    # Bosons are also told of the shorter circuit, which exports at any size.
    advice, pointer, _ = advice.partition("Far fewer gates")
    assert bool(pointer) == (statistics == "boson" and method is not qr.Exact)
    assert [name for name in ("Aer", "Compiled", "levels=None") if name in advice] == [
        named
    ] * bool(named)


def test_interacting_bosons_are_not_told_to_drop_their_cutoff():
    bosons = qr.Reservoir.random("boson", 9, levels=9, kerr=1.0)
    assert "None" not in refusal(qr.simulate, bosons, [0.5])


@pytest.mark.parametrize(("sites", "drive"), [(11, 0.5), (20, 0.5), (20, 0)])
@pytest.mark.parametrize("method", [qr.Exact(), qr.Aer()])
@pytest.mark.slow
def test_a_networks_refusal_names_only_what_runs(method, sites, drive):
    job = qr.PottsNetwork.random(9, sites, seed=0, temperature=1, drive=drive), [0] * sites, 0.01
    for name in refusal(qr.evolve, *job, method).removeprefix("evolve with ").split(" or "):
        assert qr.evolve(*job, getattr(qr, name[:-2])()).populations[0, :, 0].mean() > 0.9


def peak(work):
    tracemalloc.start()
    work()
    most = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return most


def test_many_delays_take_no_more_memory_than_a_few():
    model = qr.Reservoir.random("qubit", seed=1)
    alone = [qr.memory_capacity(model, d, degree=2, washout=3000).item() for d in (40, 2)]
    together = qr.memory_capacity(model, range(50, 0, -1), degree=[1, 2], washout=3000)
    assert_allclose(together.sel(degree=2, delay=[40, 2]), alone, atol=1e-12)
    few, many = (peak(lambda n=n: qr.memory_capacity(model, range(n))) for n in (100, 1000))
    assert many < 2 * few


def test_many_stored_strings_take_memory_in_proportion():
    def duals(count):
        patterns = np.random.default_rng(0).integers(4, size=(count, 6))
        return qr.PottsNetwork(patterns, levels=4, rule="projection")

    network = duals(30)
    flat = network.matches.reshape(24, 30).astype(float)
    expected = flat @ np.linalg.pinv(flat.T @ flat / 72, 1e-10)
    assert_allclose(network.duals.reshape(24, 30), expected, atol=1e-10)
    assert peak(lambda: duals(3000).duals) < 11 * peak(lambda: duals(300).duals)
