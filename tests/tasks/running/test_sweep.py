import shutil
import sqlite3
import subprocess
import sys
import time
import tracemalloc
from contextlib import closing, nullcontext
from pathlib import Path

import numpy as np
import psutil
import pytest
import xarray as xr
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal
from qiskit_ibm_runtime.fake_provider import FakeAthensV2, FakeManilaV2

import qrecall as qr

STORED = Path(__file__).parents[2] / "stored"
OVER = {"statistics": ["qubit", "fermion"], "dt": [2.0, 10.0], "train": [300, 600]}


def run(**options):
    return qr.sweep(
        qr.memory_capacity, qr.Ensemble("qubit", size=450), OVER, washout=200, **options
    )


@pytest.fixture(scope="module")
def local():
    return run()


def assert_same(found, expected):
    xr.testing.assert_equal(found, expected)
    assert found.attrs == expected.attrs


def test_a_sweep_is_its_tasks_side_by_side(local):
    alone = qr.memory_capacity(qr.Ensemble("fermion", size=450, dt=2.0), train=600, washout=200)
    point = local.sel(statistics="fermion", dt=2.0, train=600)
    assert_array_equal(point, alone)
    assert_array_equal(point.forgotten, alone.forgotten)
    assert (local.ensemble_seed, local.qrecall_version, local.washout) == ("0", qr.__version__, 200)
    assert '"memory_capacity"' in local.attrs["sweep"]


def test_labelled_points_own_tasks_and_networks():
    methods = {"exact": qr.Exact(), "circuit": qr.Compiled()}
    result = qr.sweep(
        qr.memory_capacity, qr.Reservoir.random("qubit", 3, seed=1), {"method": methods}
    )
    assert 0 < abs(result.diff("method")).max() < 1e-3

    def overlap(net, time):
        return qr.evolve(net, [0, 1], time).overlaps.item()

    grid = qr.sweep(overlap, qr.PottsNetwork([[0, 1]], 0.5), {"drive": [0, 0.5], "time": [1, 2]})
    assert grid.sel(drive=0.5, time=2) == overlap(qr.PottsNetwork([[0, 1]], 0.5, 0.5), 2)


@pytest.mark.slow
def test_a_cluster_that_loses_a_worker_gives_the_same_numbers(local):
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        victim, ticks = psutil.Process(cluster.workers[0].pid), []

        def kill_midway(share):
            ticks.append(share)
            if len(ticks) == 5:
                victim.kill()

        assert_same(run(client=client, progress=kill_midway), local)
        assert not victim.is_running()
        grid = [0.5, 2.1], [0, 1]
        assert_same(
            qr.phase_diagram(1, *grid, client=cluster.scheduler_address), qr.phase_diagram(1, *grid)
        )


@pytest.mark.slow
def test_a_killed_sweep_resumes_and_loses_nothing(local, tmp_path):
    script = (
        "import sys, time, qrecall as qr;"
        "qr.sweep(qr.memory_capacity, qr.Ensemble('qubit', size=450),"
        f"{OVER}, washout=200, store=sys.argv[1], progress=lambda _: time.sleep(0.3))"
    )
    with subprocess.Popen([sys.executable, "-c", script, tmp_path]) as process:
        while len(list(tmp_path.glob("*.nc"))) < 3 and process.poll() is None:
            time.sleep(0.02)
        process.kill()
    kept = {path: path.stat().st_mtime_ns for path in tmp_path.glob("*.nc")}
    assert 3 <= len(kept) < 24
    assert_same(run(store=tmp_path), local)
    assert all(path.stat().st_mtime_ns == written for path, written in kept.items())
    assert_same(run(store=tmp_path, workers=1), local)


def test_a_store_with_other_settings_is_refused(tmp_path):
    def sweep(seed=0, dt=(1.0,), device=FakeManilaV2, test=20):
        ensemble, method = qr.Ensemble("fermion", 2, 1, seed), qr.Compiled(qr.Compact(), device())
        return qr.sweep(
            qr.memory_capacity,
            ensemble,
            {"dt": dt},
            method=method,
            test=test,
            store=tmp_path / "s",
            workers=1,
        )

    assert_same(sweep(), sweep())
    for change in ({"seed": 1}, {"dt": [2.0]}, {"device": FakeAthensV2}, {"test": 30}):
        with pytest.raises(ValueError, match="other settings"):
            sweep(**change)
    with pytest.raises(ValueError, match="other settings"):
        qr.phase_diagram(1, 1, 0, store=tmp_path / "s")
    with pytest.raises(FileExistsError, match="other files"):
        qr.phase_diagram(1, 1, 0, store=tmp_path)


def test_a_phase_diagram_resumes(tmp_path):
    whole = qr.phase_diagram(1, [1.0, 2.5], [0, 0.1], store=tmp_path)
    next(tmp_path.glob("*.nc")).unlink()
    assert_same(qr.phase_diagram(1, [1.0, 2.5], [0, 0.1], store=tmp_path), whole)


def test_format_version_1_resumes(tmp_path):
    store = shutil.copytree(STORED / "sweep-v1", tmp_path / "store")
    job = qr.memory_capacity, qr.Ensemble("qubit", size=2), {"sites": [2, 3]}
    assert_allclose(qr.sweep(*job, store=store), qr.sweep(*job), atol=1e-9)
    assert (store / "unit-000000.nc").read_bytes() == (
        STORED / "sweep-v1/unit-000000.nc"
    ).read_bytes()


@pytest.mark.slow
def test_memory_stays_flat():
    peaks = []
    for size in (1000, 10_000):
        tracemalloc.start()
        qr.sweep(
            qr.memory_capacity, qr.Ensemble("qubit", 2, size), {"dt": [10]}, washout=10, workers=1
        )
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]


@pytest.mark.parametrize(
    ("over", "message"),
    [
        ({"size_": [1]}, "belong to the model or to the task"),
        ({"dt": []}, "empty"),
        ({"dt": [1, 1]}, "repeat"),
        ({"sites": [4, 40]}, "GB of memory"),
    ],
)
def test_bad_grids_are_refused_before_any_work(over, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        qr.sweep(qr.memory_capacity, qr.Ensemble("qubit"), over, store=tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_store_notices_what_a_users_task_refers_to(tmp_path):
    names = {"__name__": "script", "K": 1}
    exec("def task(net): return sum(K * x for x in [net.temperature])", names)
    job = names["task"], qr.PottsNetwork([[0]]), {"temperature": [1, 2]}
    assert qr.sweep(*job, store=tmp_path).values.tolist() == [1, 2]
    names["K"] = 100
    with pytest.raises(ValueError, match="other settings"):
        qr.sweep(*job, store=tmp_path)


@pytest.mark.parametrize(("gap", "joins"), [(1e-12, True), (1e-3, False)])
def test_what_parts_share_may_differ_by_rounding_alone(gap, joins):
    def task(part):
        own = xr.DataArray(list(part.indices), {"realization": list(part.indices)})
        return xr.Dataset({"own": own, "shared": 1 + gap * (part.indices[0] > 1)})

    with nullcontext() if joins else pytest.raises(ValueError, match="shared"):
        joined = qr.sweep(task, qr.Ensemble("qubit", size=250), {"dt": [1.0]}, in_parts=True)
        assert joined.shared.item() == 1


@pytest.mark.parametrize("mix", [lambda c: c / c.mean("realization"), lambda c: c.median()])
def test_a_task_that_mixes_realizations_gets_the_whole_ensemble(mix):
    def task(model):
        return mix(qr.memory_capacity(model, 1, washout=10, train=30, test=10))

    model = qr.Ensemble("qubit", 2, 210)
    assert_array_equal(qr.sweep(task, model, {"dt": [10.0]})[0], task(model))


def test_a_task_that_seeds_numpy_gets_its_own_numbers_on_any_number_of_workers():
    def task(model):
        np.random.seed(int(model.dt))  # noqa: NPY002
        time.sleep(0.02)
        return np.random.random()  # noqa: NPY002

    found = qr.sweep(task, qr.Reservoir.random("qubit", 2), {"dt": [1, 2, 3, 4]}, workers=2)
    assert found.values.tolist() == [np.random.RandomState(k).random() for k in range(1, 5)]


def test_one_worker_runs_a_task_in_the_callers_thread():
    with closing(sqlite3.connect(":memory:")) as database:
        task = lambda model: database.execute("select 2 * ?", [model.dt]).fetchone()[0]  # noqa: E731
        found = qr.sweep(task, qr.Reservoir.random("qubit", 2), {"dt": [1, 2]}, workers=1)
    assert found.values.tolist() == [2, 4]
