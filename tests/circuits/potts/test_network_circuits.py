import numpy as np
import pytest
from numpy.testing import assert_allclose
from qiskit.quantum_info import partial_trace
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel

import qrecall as qr
from qrecall.circuits.lowering.code import Code


def network(levels, sites):
    return qr.PottsNetwork.random(2, sites, seed=1, levels=levels, temperature=0.8, drive=0.5)


@pytest.mark.parametrize(("levels", "sites"), [(2, 3), (3, 3), (4, 2), (5, 2)])
@pytest.mark.parametrize("tolerance", [None, 1e-3])
def test_the_tolerance_bounds_the_overlaps_and_nothing_leaks(levels, sites, tolerance):
    net, times = network(levels, sites), [0, 0.5, 1, 3]
    run = qr.evolve(net, net.patterns[0], times, qr.Aer(qr.Trotter(tolerance=tolerance)))
    error = abs(run.overlaps - qr.evolve(net, net.patterns[0], times).overlaps).max()
    assert error < (tolerance or 0.01)
    assert run.details["error"] == pytest.approx(error, abs=1e-8)
    assert run.details["leakage"] < 1e-12


@pytest.mark.parametrize("order", [1, 2])
def test_the_state_converges_at_the_formulas_order(order):
    net, cue = network(3, 3), [0, None, 1]
    exact = qr.evolve(net, cue, 1).state
    coarse, fine = (
        np.linalg.norm(
            qr.evolve(net, cue, 1, qr.Aer(qr.Trotter(order=order, steps=n))).state - exact
        )
        for n in (8, 16)
    )
    assert np.log2(coarse / fine) == pytest.approx(order, abs=0.1)


@pytest.mark.slow
def test_five_sites():
    net = network(3, 5)
    run = qr.evolve(net, net.patterns[0], 0.3, qr.Aer())
    assert_allclose(run.overlaps, qr.evolve(net, net.patterns[0], 0.3).overlaps, atol=0.01)
    assert run.overlaps[0, 0] < 0.95
    assert run.details["leakage"] < 1e-12


@pytest.mark.parametrize("levels", [2, 3, 4])
def test_gates_and_resets_make_the_same_step(levels):
    net, trotter = network(levels, 3), qr.Trotter(order=2, steps=1)
    amplitudes = np.exp(1j * np.arange(levels)) / np.sqrt(levels)
    pure, level = np.outer(amplitudes, amplitudes.conj()), np.diag(np.eye(levels)[1])
    for cue in ([1, None, 0], [pure, level, 0.4 * pure + 0.6 * level]):
        expected = qr.evolve(net, cue, 1, qr.Aer(trotter)).state
        circuit = qr.to_circuit(net, cue, trotter, time=1)
        assert set(circuit.count_ops()) <= {"x", "u", "rx", "ry", "cx", "reset"}
        circuit.save_density_matrix()
        saved = AerSimulator(method="density_matrix").run(circuit).result().data()["density_matrix"]
        sites = partial_trace(saved, range(Code(3, levels).qubits, circuit.num_qubits)).data
        assert_allclose(sites, Code(3, levels).encode(expected), atol=1e-9)
    assert_allclose(qr.evolve(net, cue, 1, qr.Aer(trotter, fuse=False)).state, expected, atol=1e-12)


def test_a_network_needs_a_time_and_a_reservoir_takes_none():
    with pytest.raises(ValueError, match="time="):
        qr.to_circuit(network(3, 2), [0, 1])
    with pytest.raises(ValueError, match="time is for Potts"):
        qr.to_circuit(qr.Reservoir.random("qubit"), [0.5], time=1)


def test_shots_suffer_each_qubits_readout_error():
    model = NoiseModel()
    model.add_readout_error([[0.8, 0.2], [0.1, 0.9]], [1])
    method = qr.Shots(10**6, qr.Aer(noise_model=model))
    run = qr.evolve(network(2, 3), [1, 0, 0], 0, method)
    assert_allclose(run.populations[0], [[0, 1], [0.8, 0.2], [1, 0]], atol=3e-3)
