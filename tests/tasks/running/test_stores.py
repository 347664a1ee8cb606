"""With a store, the answer is a fresh run's or the store is refused."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from qiskit import QuantumCircuit
from qiskit.providers import QubitProperties
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, depolarizing_error

import qrecall as qr
from qrecall.tasks.running.stores.fingerprint import fingerprint

STORED = Path(__file__).parents[2] / "stored"
SHORT = {"delays": [1], "washout": 20, "train": 40, "test": 20, "workers": 1}
NETWORK = qr.PottsNetwork([[0]])


def refused():
    return pytest.raises(ValueError, match="other settings")


def stamps(folder):
    return {path.name: path.stat().st_mtime_ns for path in Path(folder).glob("*.nc")}


JOBS = st.fixed_dictionaries(
    {
        "statistics": st.permutations(["qubit", "fermion"]),
        "dt": st.sampled_from([[1.0, 2.0], [2.0, 1.0], [1.0, 3.0]]),
        "flipped": st.booleans(),
        "part": st.integers(0, 1),
        "seed": st.sampled_from([0, 2**32]),
        "observables": st.permutations(["occupations", "currents"]),
        "degree": st.integers(1, 2),
    }
)


def run(job, **store):
    model = qr.Ensemble("qubit", 3, 4, job["seed"], observables=job["observables"])
    over = {name: job[name] for name in ["statistics", "dt"][:: 1 - 2 * job["flipped"]]}
    part = model.parts(2)[job["part"]]
    return qr.sweep(qr.memory_capacity, part, over, degree=job["degree"], **SHORT, **store)


@given(JOBS, JOBS, st.data())
def test_a_store_gives_a_fresh_runs_answer_or_is_refused(first, other, data):
    changed = data.draw(st.sets(st.sampled_from(sorted(first)), max_size=2))
    second = first | {name: other[name] for name in changed}
    with tempfile.TemporaryDirectory() as store:
        run(first, store=store)
        for lost in data.draw(st.sets(st.sampled_from(sorted(stamps(store))))):
            Path(store, lost).unlink()
        if second == first:
            found, fresh = run(second, store=store), run(second)
            xr.testing.assert_identical(found, fresh)
            assert found.coords.dtypes == fresh.coords.dtypes
        else:
            with refused():
                run(second, store=store)


# Each defines value(), which is K.
HIDING_PLACES = {
    "set": "S = {K}\ndef value(): return min(S)",
    "literal set": "def value(): return next(x for x in range(9) if x in {K, 99})",
    "set of functions": "S = {lambda: K, lambda: 0}\ndef value(): return max(f() for f in S)",
    "partial": "value = functools.partial(max, 0, K)",
    "cached helper": "@functools.cache\ndef value(): return K",
    "series": "S = pd.Series([K], ['a'])\ndef value(): return S['a']",
    "dict with a path": "D = {'p': Path('x'), 'k': K}\ndef value(): return D['k']",
    "dict's order": "D = {K: 0, 3 - K: 0}\ndef value(): return next(iter(D))",
    "class constant": "class C:\n k = K\ndef value(): return C.k",
    "property": "class C:\n @property\n def k(self): return K\nc = C()\ndef value(): return c.k",
    "base class": "class B:\n @staticmethod\n def k(): return K\n"
    "class C(B): pass\ndef value(): return C.k()",
    "dataclass": "@dataclasses.dataclass\nclass C:\n k: int = K\ndef value(): return C().k",
    "enum": "class E(enum.Enum):\n A = K\ndef value(): return E.A.value",
    "namespace": "N = types.SimpleNamespace(k=K)\ndef value(): return N.k",
    "estimator": "E = Ridge(alpha=K)\ndef value(): return E.alpha",
    "mask": "A = np.ma.array([1, 2], mask=[K == 2, K == 1])\ndef value(): return A.sum()",
    "closure": "value = (lambda k: lambda: k)(K)",
    "default": "def value(k=K): return k",
    "attribute": "def value(): return value.k\nvalue.k = K",
    "library's decorator": "@contextlib.contextmanager\ndef c(): yield K\n"
    "def value():\n with c() as k: return k",
    "numba": "@numba.njit\ndef value(): return K",
    "frozendict": "F = frozendict(k=K)\ndef value(): return F['k']",
    "annotated class": "class C:\n k: int = K\ndef value() -> int: return C.k",
    "eval": "k = K\ndef value(): return eval('k')",
    "module": "M = types.ModuleType('mine')\nM.k = K\ndef value(): return M.k",
    "generator's seed": "R = np.random.default_rng(K)\n"
    "def value(): return R.bit_generator.seed_seq.entropy",
}
PRELUDE = """
import contextlib, dataclasses, enum, functools, types, numba, numpy as np, pandas as pd
from pathlib import Path
from sklearn.linear_model import Ridge
def task(net): return float(net.temperature * value())
"""


def own_task(source, k):
    names = {"__name__": "__main__"}
    exec(PRELUDE + source.replace("K", str(k)), names)
    return names["task"]


def own_sweep(task, store):
    return qr.sweep(task, NETWORK, {"temperature": [1, 2]}, store=store).values.tolist()


@pytest.mark.parametrize("source", HIDING_PLACES.values(), ids=HIDING_PLACES)
def test_an_edit_to_a_users_task_is_seen_wherever_it_is(source, tmp_path):
    task = own_task(source, 1)
    assert own_sweep(task, tmp_path) == [1, 2]
    written = stamps(tmp_path)
    assert own_sweep(task, tmp_path) == [1, 2]
    assert own_sweep(own_task("# A comment\n\n" + source, 1), tmp_path) == [1, 2]
    assert stamps(tmp_path) == written
    with refused():
        own_sweep(own_task(source, 2), tmp_path)


@pytest.mark.parametrize(
    "source",
    [
        "def value(): return np.loadtxt(f'{\"da\"}ta.txt'.lower())",
        "@functools.cache\ndef value(): return np.loadtxt('.'.join(['data', 'txt']))\nvalue()",
        "def value(): return Path('data.txt').stat().st_size - 1",
        "import os\ndef value(): return int(os.environ['QRECALL_TEST'])",
        "def value():\n import edited_helper\n return edited_helper.k",
    ],
    ids=["file", "cached file", "named file", "environment", "module"],
)
def test_so_is_what_it_reads(source, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def sweep(k):
        Path("data.txt").write_text(f"{k}" + "\n" * k)
        Path("edited_helper.py").write_text(f"k = {k}")
        monkeypatch.setenv("QRECALL_TEST", str(k))
        sys.modules.pop("edited_helper", None)
        return own_sweep(own_task(source, k), "store")

    assert sweep(1) == sweep(1) == [1, 2]
    with refused():
        sweep(2)
    assert sweep(1) == [1, 2]


def test_a_task_that_keeps_a_log_resumes_and_runs_one_unit_again(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source = "def value():\n with open('lo' + str('g'), 'a') as log: return log.write('.')"
    assert own_sweep(own_task(source, 1), "store") == own_sweep(own_task(source, 1), "store")
    assert Path("log").read_text() == "..."


def test_what_cannot_be_described_is_refused_and_not_skipped(tmp_path):
    task = own_task("G = (k for k in [K] * 9)\ndef value(): return next(G)", 1)
    with pytest.raises(TypeError, match="cannot describe a generator, which value uses"):
        own_sweep(task, tmp_path / "store")
    assert not list(tmp_path.iterdir())
    assert own_sweep(task, None) == [1, 2]


@pytest.mark.parametrize(("k", "opens"), [(1, True), (2, False)])
def test_another_python_opens_a_store_whose_units_come_out_the_same(k, opens, tmp_path):
    source = "def value(): return K"
    own_sweep(own_task(source, 1), tmp_path)
    manifest = json.loads((tmp_path / "sweep.json").read_text())
    manifest["code"]["task"], manifest["releases"]["python"] = "other bytecode", "cpython-310"
    (tmp_path / "sweep.json").write_text(json.dumps(manifest))
    if opens:
        assert own_sweep(own_task(source, k), tmp_path) == [1, 2]
    else:
        with refused():
            own_sweep(own_task(source, k), tmp_path)


def simulator(error):
    model = NoiseModel()
    model.add_all_qubit_quantum_error(depolarizing_error(error, 2), "cx")
    return AerSimulator(noise_model=model)


def device(**changes):
    backend = GenericBackendV2(2, seed=0)
    backend.target.qubit_properties = [QubitProperties(**{"t1": 1e-4, "t2": 1e-4} | changes)] * 2
    return backend


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (lambda: simulator(0.001), lambda: simulator(0.2)),
        (device, lambda: device(t1=1e-3)),
        (device, lambda: device(t2=1e-6)),
    ],
    ids=["noise model", "T1", "T2"],
)
def test_a_backends_noise_is_part_of_the_job(first, second, tmp_path):
    def sweep(backend):
        model, method = qr.Ensemble("fermion", 2, 1), qr.Compiled(qr.Compact(), backend)
        return qr.sweep(
            qr.memory_capacity, model, {"dt": [1.0]}, method=method, store=tmp_path, **SHORT
        )

    xr.testing.assert_identical(sweep(first()), sweep(first()))
    with refused():
        sweep(second())


def test_a_gate_is_its_definition():
    def digest(angle):
        inner, outer = QuantumCircuit(1, name="mine"), QuantumCircuit(1)
        inner.rx(angle, 0)
        outer.append(inner.to_gate(), [0])
        return fingerprint(outer).values

    assert digest(0.1) == digest(0.1) != digest(0.1 + 1e-12)


def test_a_lazy_import_counts_as_what_it_names_before_and_after_its_first_use():
    task = own_task("lazy from math import tau\ndef value(): return tau", 0)
    before = fingerprint(task)
    task(NETWORK)
    assert fingerprint(task) == before
    other = own_task("lazy from math import pi as tau\ndef value(): return tau", 0)
    assert fingerprint(other).values != before.values


def test_one_script_has_one_fingerprint_in_every_process():
    script = textwrap.dedent("""
        import pandas as pd, qrecall as qr
        from qiskit import QuantumCircuit
        from qiskit.providers.fake_provider import GenericBackendV2
        from qiskit_aer.noise import NoiseModel
        from qrecall.tasks.running.stores.fingerprint import fingerprint
        device, step = GenericBackendV2(2, seed=0), QuantumCircuit(2)
        step.cx(0, 1)
        NAMES, TABLE = {"a", "b", "c", frozenset("xyz")}, pd.DataFrame({"a": [1.5], "b": ["x"]})
        def task(model):
            return TABLE.a.sum() in {"p", "q", "r"} | NAMES
        method = qr.Aer(backend=device, noise_model=NoiseModel.from_backend(device))
        print(fingerprint([task, method, qr.custom_reservoir(step)])[:2])
    """)
    printed = {
        subprocess.check_output(
            [sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": seed}
        )
        for seed in "12"
    }
    assert len(printed) == 1


@pytest.mark.parametrize("version", [1, 2, 3])
def test_every_version_resumes_and_refuses_other_jobs(version, tmp_path):
    model = qr.Ensemble("qubit", size=2)
    store = shutil.copytree(STORED / f"sweep-v{version}", tmp_path / "store")
    for other, sites in (model, [3, 2]), (qr.Ensemble("qubit", size=4).parts(2)[1], [2, 3]):
        with refused():
            qr.sweep(qr.memory_capacity, other, {"sites": sites}, store=store)
    written, job = stamps(store), (qr.memory_capacity, model, {"sites": [2, 3]})
    for _ in range(2):
        xr.testing.assert_allclose(qr.sweep(*job, store=store), qr.sweep(*job), atol=1e-9)
    assert stamps(store).items() >= written.items()


def test_a_version_1_store_of_a_users_task_resumes_unless_it_was_edited(tmp_path):
    store = shutil.copytree(STORED / "sweep-v1-own-task", tmp_path / "store")
    with refused():
        own_sweep(own_task(HIDING_PLACES["set"], 2), store)
    assert own_sweep(own_task(HIDING_PLACES["set"], 1), store) == [1, 2]


def test_a_version_1_phase_diagram_resumes_on_its_own_grid(tmp_path):
    store = shutil.copytree(STORED / "phases-v1", tmp_path / "store")
    with refused():
        qr.phase_diagram(1, [1.0, 2.1, 2.5], 0, store=store)
    diagram = qr.phase_diagram(1, [1.0, 1.5, 2.5], 0, store=store)
    xr.testing.assert_allclose(diagram, qr.phase_diagram(1, [1.0, 1.5, 2.5], 0))
    np.testing.assert_allclose(diagram.overlap[0], 0.9923, atol=1e-4)


@pytest.mark.parametrize(
    "source",
    [
        "from scipy import stats\ndef value(): return stats.norm.cdf(K)",
        "import threading\nL = threading.Lock()\ndef value():\n with L: return K",
        "import sys\nOUT = sys.__stderr__\ndef value(): return OUT.write('') + K",
        "SEEN = []\ndef value(): return SEEN.append(1) or K",
        "def value(): return 1e-12 * K",
    ],
)
def test_everyday_tasks_resume_and_their_edits_are_seen(source, tmp_path):
    task = own_task(source, 1)
    first, kept = own_sweep(task, tmp_path), stamps(tmp_path)
    assert own_sweep(task, tmp_path) == own_sweep(own_task(source, 1), tmp_path) == first
    assert stamps(tmp_path) == kept
    with refused():
        own_sweep(own_task(source, 2), tmp_path)
