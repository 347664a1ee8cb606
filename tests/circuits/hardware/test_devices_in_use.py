"""Devices that have run or changed, and experiments that have been moved about."""

import shutil

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from qiskit import QuantumCircuit, qpy
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, depolarizing_error
from qiskit_ibm_runtime.fake_provider import FakeHanoiV2, FakeManilaV2

import qrecall as qr

PAIR = qr.Reservoir.random("fermion", 2, seed=1)


def features(method):
    return qr.simulate(PAIR, [0.2, 0.9, 0.4], method).features


def long_coherence(backend):
    """A bond with a qubit whose reported T2 is above 2 T1."""
    odd = [k for k, q in enumerate(backend.target.qubit_properties) if q.t2 > 2 * q.t1]
    return next(bond for bond in backend.coupling_map if bond[0] in odd)


@pytest.mark.parametrize(
    ("make", "place"),
    [
        (FakeManilaV2, lambda _: None),
        (FakeHanoiV2, long_coherence),
        (lambda: GenericBackendV2(3, seed=0), lambda _: None),
    ],
)
def test_an_unrelated_run_changes_no_noise(make, place):
    backend, circuit = make(), QuantumCircuit(1, 1)
    circuit.measure(0, 0)
    before = features(qr.Compiled(qr.Compact(), backend, qubits=place(backend)))
    backend.run(circuit, shots=1).result()
    assert_array_equal(features(qr.Compiled(qr.Compact(), backend, qubits=place(backend))), before)


def test_a_method_follows_its_simulators_new_noise():
    models = NoiseModel(), NoiseModel()
    for model, error in zip(models, (0.001, 0.2), strict=True):
        model.add_all_qubit_quantum_error(depolarizing_error(error, 2), "cx")
    method = qr.Compiled(qr.Compact(), AerSimulator(noise_model=models[0]))
    features(method)
    method.backend.set_options(noise_model=models[1])
    fresh = qr.Compiled(qr.Compact(), AerSimulator(noise_model=models[1]))
    assert_array_equal(features(method), features(fresh))


@pytest.fixture
def saved(tmp_path):
    for name, inputs in {"a": [0.2], "b": [0.3]}.items():
        qr.Experiment(PAIR, inputs, GenericBackendV2(2, seed=0), window=1).save(tmp_path / name)
    return tmp_path / "a/circuits.qpy", tmp_path / "b/circuits.qpy"


def test_another_experiments_circuits_are_refused(saved):
    shutil.copy(*saved)
    with pytest.raises(ValueError, match="another experiment's"):
        qr.Experiment.load(saved[1].parent)


def test_qpy_is_written_in_the_version_that_every_qiskit_2_reads(saved, tmp_path):
    qr.export_circuit(qr.to_circuit(PAIR, [0.5]), tmp_path / "c.qpy")
    for path in (saved[0], tmp_path / "c.qpy"):
        assert path.read_bytes()[:7] == b"QISKIT" + bytes([qpy.QPY_COMPATIBILITY_VERSION])
        assert qpy.QPY_COMPATIBILITY_VERSION <= 15


def test_standard_errors_include_those_of_the_calibration():
    site = qr.Reservoir("qubit", [[0.0]])
    job = qr.Experiment(site, [0.0], GenericBackendV2(2, seed=0), window=1, calibrate=True)
    # The circuit and the two calibrations read 1 with these chances.
    ones = np.random.default_rng(0).binomial(1000, [0.8, 0.1, 0.8], (400, 3)).tolist()
    counts = ([{"0": 1000 - count, "1": count} for count in row] for row in ones)
    values, errors = np.array([job.estimate(each, mitigate=True) for each in counts]).T[0, 0]
    assert errors.mean() == pytest.approx(values.std(), rel=0.1)
