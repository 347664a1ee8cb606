import numpy as np
import oracles
import pytest
from numpy.testing import assert_allclose

import qrecall as qr
from qrecall.circuits.simulators import aer
from qrecall.circuits.simulators.simulator import Recording

MODELS = {
    "qubit": {"statistics": "qubit", "sites": 4, "virtual_nodes": 2},
    "fermion": {"statistics": "fermion", "sites": 4, "phases": True},
    "boson": {"statistics": "boson", "sites": 3, "levels": 3, "phases": True},
    "boson e=3": {"statistics": "boson", "sites": 2, "levels": 5, "excitation": 3},
}
each_model = pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)


@each_model
@pytest.mark.parametrize("tolerance", [None, 1e-7])
def test_aer_exact_and_the_oracle_agree_within_the_tolerance(model, tolerance, inputs):
    reservoir = qr.Reservoir.random(**model, seed=1)
    run = qr.simulate(reservoir, inputs, qr.Aer(qr.Trotter(tolerance=tolerance)))
    expected, rho = oracles.run(reservoir, inputs)
    assert expected.std(axis=0).min() > 0.005
    assert 0 < run.error < (tolerance or 1e-4)
    assert abs(run.features - expected).max() < (tolerance or 1e-4)
    assert abs(run.features - qr.simulate(reservoir, inputs).features).max() < (tolerance or 1e-4)
    assert abs(run.state.density_matrix() - rho).max() < (tolerance or 1e-4)
    assert np.trace(run.state) == pytest.approx(1, abs=1e-12)


@each_model
def test_gate_by_gate_agrees_with_fused(model, inputs):
    reservoir = qr.Reservoir.random(**model, seed=2, observables=["hopping", "currents", "x"])
    fused, plain = (
        qr.simulate(reservoir, inputs[:4], qr.Aer(qr.Trotter(order=2, steps=2), fuse=fuse))
        for fuse in (True, False)
    )
    assert_allclose(fused.features, plain.features, atol=1e-12)


@pytest.mark.slow
def test_the_papers_bosons_on_twelve_qubits():
    reservoir = qr.Reservoir.random("boson", 4, seed=3, levels=5)
    start, step = np.diag(np.arange(625) == 1 + 4 * 5 + 2 * 125) + 0j, qr.Trotter(order=1, steps=1)
    run = qr.simulate(reservoir, [0.2], qr.Aer(step), initial=[1, 4, 0, 2])
    expected, rho = oracles.run(
        reservoir, [0.2], initial=start, segment=oracles.product_formula(reservoir, 1, 1)
    )
    assert_allclose(run.features, expected, atol=1e-11)
    assert_allclose(run.state.density_matrix(), rho, atol=1e-11)


def test_runs_are_deterministic_and_chunks_change_nothing(inputs, monkeypatch):
    reservoir = qr.Reservoir.random("fermion", seed=4, virtual_nodes=2)
    whole, again = (qr.simulate(reservoir, inputs, qr.Aer()).features for _ in range(2))
    assert (whole == again).all()
    monkeypatch.setattr(aer, "CHUNK_BYTES", 2**18)
    ticks = []
    chunked = qr.simulate(reservoir, inputs, qr.Aer(), progress=ticks.append)
    assert len(ticks) > 3
    assert_allclose(chunked.features, whole, atol=1e-12)


@each_model
def test_states_pass_between_methods(model, inputs):
    reservoir = qr.Reservoir.random(**model, seed=5)
    method, state, parts = qr.Aer(qr.Trotter(tolerance=1e-8)), None, []
    for part, how in zip(np.split(inputs, 3), (qr.Exact(), method, qr.Exact()), strict=True):
        run = qr.simulate(reservoir, part, how, initial=state)
        state = run.state
        parts.append(run.features)
    assert_allclose(np.concatenate(parts), qr.simulate(reservoir, inputs).features, atol=1e-7)


def test_uncut_bosons_have_no_product_formula():
    reservoir = qr.Reservoir.random("boson")
    with pytest.raises(ValueError, match="no cutoff.*pass levels"):
        qr.simulate(reservoir, [0.5], qr.Aer())
    with pytest.raises(ValueError, match="no cutoff"):
        qr.to_circuit(reservoir, [0.5], qr.Trotter())


def test_a_failed_run_raises():
    recording = Recording(1, np.eye(2), fuse=False, threads=1)
    recording.save(1)
    recording.extend(recording.circuit.data[-1:])
    with pytest.raises(RuntimeError, match="Aer could not run"):
        recording.run()
