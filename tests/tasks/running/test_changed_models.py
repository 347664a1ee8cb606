"""A changed model is the one that was asked for, and a result says which it was."""

import json
from dataclasses import replace

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from qiskit import QuantumCircuit, qasm3
from qiskit.quantum_info import SparsePauliOp
from qiskit_aer.noise import NoiseModel, depolarizing_error

import qrecall as qr

SHORT = {"delays": [1, 2], "washout": 30, "train": 100, "test": 30}
J = qr.random_couplings(3, seed=1)
PUBLIC = {name: getattr(qr, name) for name in qr.__all__}


def capacity(model):
    return qr.memory_capacity(model, **SHORT)


def test_qubits_changed_to_bosons_have_no_cutoff():
    swept = qr.sweep(
        qr.memory_capacity, qr.Reservoir("qubit", J), {"statistics": ["boson"]}, **SHORT
    )
    assert_array_equal(swept[0], capacity(qr.Reservoir("boson", J)))
    assert swept.levels == "uncut"
    model = qr.ReservoirTransformer(qr.Reservoir("qubit", J))
    model.set_params(reservoir__statistics="boson", reservoir__excitation=2)
    asked, x = qr.ReservoirTransformer(qr.Reservoir("boson", J, excitation=2)), J[:, :1]
    assert_array_equal(model.fit_transform(x), asked.fit_transform(x))


def test_default_observables_follow_the_hamiltonian():
    ising = qr.Reservoir("qubit", J, hamiltonian="ising")
    assert (
        replace(qr.Reservoir("qubit", J), hamiltonian="ising").feature_names == ising.feature_names
    )
    assert "hop0_1" in replace(ising, hamiltonian="hopping").feature_names


class Weak(qr.Ensemble):
    def __init__(self, strength, **options):
        super().__init__("qubit", 3, 3, **options)
        vars(self).update(factor=strength / 2)

    def __getitem__(self, index):
        drawn = super().__getitem__(index)
        slower = drawn.dt / (1 + self.indices[index])
        return replace(drawn, couplings=self.factor * drawn.couplings, dt=slower)


def test_a_subclass_of_ensemble_stays_itself():
    swept = qr.sweep(qr.memory_capacity, Weak(1.0), {"strength": [0.4], "dt": [6.0]}, **SHORT)
    assert_array_equal(swept[0, 0], capacity(Weak(0.4, dt=6.0)))
    assert swept.ensemble == "Weak"
    stock = qr.Ensemble("qubit", 3, 3)
    by_hand = replace(stock[2], couplings=0.2 * stock[2].couplings, dt=2.0)

    class Same(qr.Ensemble):
        def __getitem__(self, index):
            return by_hand

    assert_allclose(swept[0, 0, 2], capacity(Same("qubit", 3, 3))[2], atol=1e-12)


def test_a_subclass_that_draws_by_position_is_not_cut_into_equal_parts():
    class Own(qr.Ensemble):
        def __getitem__(self, index):
            return qr.Reservoir.random("qubit", 2, seed=index)

    model = Own("qubit", 2, 202)
    assert_array_equal(
        qr.sweep(qr.memory_capacity, model, {"seed": [0]}, **SHORT)[0], capacity(model)
    )


def test_an_ensemble_keeps_its_own_copy_of_its_options():
    own = {"mine": qr.number(0)}
    ensemble = qr.Ensemble("qubit", observables=own)
    own["later"] = qr.number(1)
    assert ensemble.replace(dt=1.0).template.feature_names == ("mine",)


def step():
    circuit = QuantumCircuit(2)
    circuit.rxx(0.7, 0, 1)
    return circuit


@pytest.mark.parametrize(
    ("model", "over", "message"),
    [
        (qr.custom_reservoir(SparsePauliOp("XXZ")), {"couplings": {"new": J}}, "must be None"),
        (qr.custom_reservoir(step()), {"couplings": {"new": np.eye(2)}}, "must be None"),
        (qr.custom_reservoir(step()), {"couplings": {"new": np.zeros((3, 3))}}, "must be None"),
        (qr.custom_reservoir(step()), {"dt": [1.0]}, "takes no dt"),
        (qr.Ensemble("qubit"), {"couplings": {"new": J}}, "draws its couplings"),
        (qr.Ensemble("qubit"), {"dt": [1], "kind": {"slow": {"dt": 2}}}, "both set dt"),
        (qr.Ensemble("qubit"), {"train": [200]}, "swept or fixed"),
        (qr.PottsNetwork.limit(2), {"levels": [4]}, "limit.2, levels=4"),
    ],
)
def test_a_change_that_would_be_ignored_is_refused(model, over, message):
    with pytest.raises(ValueError, match=message):
        qr.sweep(qr.memory_capacity, model, over, **SHORT)


def rebuilt(attrs):
    """The model, from a result's settings alone."""
    own = json.loads(attrs.get("own_observables", "{}"))
    own = {
        k: eval(v, PUBLIC) if isinstance(v, str) else np.array(v, complex) for k, v in own.items()
    }
    options = {
        "observables": [{k: own[k]} if k in own else k for k in attrs["observables"].split(", ")],
        "levels": None if attrs["levels"] == "uncut" else attrs["levels"],
        **{name: attrs[name] for name in ("dt", "excitation", "virtual_nodes")},
    }
    for name in attrs.keys() & {"input_sites", "interaction", "kerr", "loss", "dephasing"}:
        options[name] = json.loads(str(attrs[name]))
    if "measurement" in attrs:
        given = json.loads(attrs["measurement"])
        options["measurement"] = getattr(qr, given.pop("type"))(**given)
    if "ensemble_seed" in attrs:
        drawing = {name: attrs.get(name) for name in ("topology", "phases", "field")}
        kind = attrs.get("hamiltonian", attrs["statistics"])
        return qr.Ensemble(
            kind, attrs["sites"], 2, int(attrs["ensemble_seed"]), **drawing, **options
        )
    if (hamiltonian := attrs.get("hamiltonian", "hopping")).startswith("OPENQASM"):
        return qr.custom_reservoir(qasm3.loads(hamiltonian), **options)
    if hamiltonian.startswith("["):
        strings = SparsePauliOp.from_sparse_list(json.loads(hamiltonian), attrs["sites"])
        return qr.custom_reservoir(strings, **options)
    couplings = np.array(json.loads(attrs["couplings"]), complex)
    return qr.Reservoir(attrs["statistics"], couplings, hamiltonian=hamiltonian, **options)


@pytest.mark.parametrize(
    "model",
    [
        qr.Ensemble("ising", 3, 2, seed=2**70, field=0.37, topology="chain"),
        qr.Reservoir.random("ising", 3, field=0.37, seed=1),
        qr.Reservoir.random("boson", 11, seed=1, phases=True, observables="occupations"),
        qr.Reservoir("fermion", J, interaction=J * (1 - np.eye(3)), loss=0.01, input_sites=2),
        qr.Reservoir("boson", J, levels=3, kerr=[0, 0.1, 0.2], measurement=qr.Measurement([1])),
        qr.Reservoir(
            "qubit",
            J,
            observables=[
                "currents",
                {"a": 1j * qr.raising(0) * qr.lowering(2) + qr.projector(1, 0) / 3},
                {"b": np.diag(np.arange(8.0))},
            ],
        ),
        qr.custom_reservoir(SparsePauliOp(["XXI", "IYZ", "ZIX"], [0.3, 1 / 3, 1]), dt=2.0),
        qr.custom_reservoir(step()),
    ],
    ids=range(8),
)
def test_a_results_settings_run_it_again(model, tmp_path):
    start = [1] * getattr(model, "sites", 0)
    qr.save_results(qr.memory_capacity(model, **SHORT, initial=start, seed=5), tmp_path / "a.nc")
    stored = qr.load_results(tmp_path / "a.nc")
    again = qr.memory_capacity(
        rebuilt(stored.attrs),
        stored.delay.values,
        method=eval(stored.method, PUBLIC),
        seed=int(stored.input_seed),
        initial=json.loads(stored.initial),
        **{name: stored.attrs[name] for name in ("washout", "train", "test", "encoding")},
    )
    xr.testing.assert_allclose(again, stored, atol=1e-12)


def test_every_result_names_what_it_ran():
    model, noise = qr.Reservoir("boson", J, levels=3), NoiseModel()
    noise.add_all_qubit_quantum_error(depolarizing_error(0.125, 1), "u")
    noisy = qr.Compiled(qr.Compact(), noise_model=noise)
    pair = qr.Reservoir.random("qubit", 2, seed=0)
    (error,) = json.loads(qr.memory_capacity(pair, method=noisy, **SHORT).noise_model)
    assert error["probabilities"][1] == 0.125 / 4
    assert qr.cutoff_error(model, 3, method=qr.Compiled()).method.startswith("Compiled")
    within = qr.dynamics_within_steps(model, [0.5], initial=[0, 2, 0])
    assert (json.loads(within.couplings), within.initial) == (J.tolist(), "[0, 2, 0]")
    assert qr.chain_correlations("qubit", steps=2, dt=3.0, seed=4).attrs.items() >= {
        ("dt", 3),
        ("input_seed", "4"),
    }
    assert qr.information_capacity(pair, 1000, 1, products=7).products == 7
    scored = qr.score(pair, qr.narma(2, 200, seed=3), washout=10, train=50, test=20)
    assert_array_equal(eval(scored.task_made_by, PUBLIC).targets, qr.narma(2, 200, seed=3).targets)
    curve = qr.retrieval_curve(qr.PottsNetwork([[0, 1, 2]], 0.3), [0], trials=1)
    assert (curve.patterns, curve.temperature) == ("[[0, 1, 2]]", 0.3)
