"""The readout always solves, and reads no method's error as signal."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from qiskit_aer.noise import NoiseModel, depolarizing_error

import qrecall as qr
from qrecall.reservoirs import readout

SYMMETRIC = qr.Reservoir("qubit", qr.uniform_couplings(4, "all-to-all"))


def total(model, method=None, **options):
    return qr.memory_capacity(model, method=method, **options).sum("delay")


def test_many_redundant_features_are_solved():
    capacity = qr.memory_capacity(qr.Ensemble("qubit", size=6, virtual_nodes=10), delays=1)
    assert (capacity > 0.9).all()


def test_the_slower_decomposition_gives_the_same(monkeypatch):
    rng = np.random.default_rng(0)
    features, targets = rng.random((2, 90, 3)) @ rng.random((3, 6)), rng.random((2, 90, 2))
    expected = readout.capacity(features, targets, 60)

    def fail(*_):
        raise np.linalg.LinAlgError

    monkeypatch.setattr(np.linalg, "svd", fail)
    assert_allclose(readout.capacity(features, targets, 60), expected, atol=1e-12)


def test_aer_finds_the_memory_of_a_symmetric_model():
    assert total(SYMMETRIC).round(2) == total(SYMMETRIC, qr.Aer()).round(2) == 0.78


@pytest.mark.parametrize("tolerance", [1e-2, 1e-4, 1e-8])
@pytest.mark.parametrize(
    ("model", "start"),
    [
        (SYMMETRIC, None),
        (SYMMETRIC, [0, 1, 0, 0]),
        (qr.Reservoir("fermion", qr.uniform_couplings(6, "ring")), None),
        (qr.Reservoir("boson", qr.uniform_couplings(3, "ring"), levels=3), None),
        (
            qr.Reservoir("qubit", qr.uniform_couplings(4, "ring") + np.eye(4), hamiltonian="ising"),
            None,
        ),
        (qr.Ensemble("qubit", size=3, virtual_nodes=4), None),
    ],
    ids=["all to all", "dark start", "fermions", "bosons", "ising", "virtual nodes"],
)
def test_ideal_circuits_agree_with_the_model(model, start, tolerance):
    circuit = qr.Compiled(qr.Trotter(tolerance=tolerance))
    found, exact = (total(model, how, initial=start, workers=1) for how in (circuit, None))
    assert_allclose(found, exact, atol=max(1e-6, (2 if start is None else 50) * tolerance))
    assert not found.left_out.any()


def test_so_do_the_other_tasks():
    circuit = qr.Compiled()
    found, exact = (qr.information_capacity(SYMMETRIC, 5000, 2, method=m) for m in (circuit, None))
    assert_allclose(found, exact, atol=1e-3)
    assert found.independent_features == exact.independent_features == 4
    lengths = {"washout": 100, "train": 300, "test": 100}
    found, exact = (qr.score(SYMMETRIC, qr.narma(2), method=m, **lengths) for m in (circuit, None))
    assert_allclose(found.reservoir, exact.reservoir, atol=1e-3)


def test_neither_faint_noise_nor_many_shots_bring_the_formulas_error_back():
    noise = NoiseModel()
    noise.add_all_qubit_quantum_error(depolarizing_error(1e-11, 2), "cx")
    for method in qr.Compiled(noise_model=noise), qr.Shots(10**14, qr.Compiled()):
        assert_allclose(total(SYMMETRIC, method), total(SYMMETRIC), atol=0.01)


def test_directions_too_faint_for_a_method_are_counted():
    couplings = qr.uniform_couplings(4, "all-to-all") + 1e-7 * qr.random_couplings(4, seed=1)
    nearly = qr.Reservoir("qubit", couplings)
    exact, coarse, fine = (
        total(nearly, how) for how in (None, qr.Compiled(), qr.Compiled(qr.Trotter(tolerance=1e-9)))
    )
    assert exact.left_out == 0 < coarse.left_out
    assert fine.left_out < coarse.left_out
    assert coarse < fine <= exact + 0.01


def test_a_coarse_circuit_keeps_the_memory_that_it_has():
    model, method = qr.Reservoir.random("qubit", seed=1), qr.Compiled(qr.Trotter(steps=10))
    own = qr.custom_reservoir(method.synthesis.step(model).circuit(), observables="hopping")
    assert_allclose(total(model, method), total(own), atol=1e-6)


def test_rounding_in_a_long_step_is_not_memory():
    # The spectrum is whole numbers, so adding whole turns to dt changes nothing.
    turns = qr.Reservoir("qubit", SYMMETRIC.couplings, 10 + 2 * np.pi * 10**5)
    assert_allclose(total(turns), total(SYMMETRIC), atol=1e-4)
