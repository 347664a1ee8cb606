"""Runs that are resumed after a change, copies side by side, and degenerate couplings."""

import pickle

import numpy as np
import pytest
from devices import line, windowed
from kinds import KINDS, X0, circuit, inputs_for
from numpy.testing import assert_allclose
from qiskit_aer.primitives import SamplerV2
from twins import Twin

import qrecall as qr

INPUTS = [0.2, 0.9, 0.5, 0.0]
DEVICE = line(4, noise_info=False)
FERMIONS = qr.Reservoir.random("fermion", 2, seed=1, dt=1.0)


def rewinding(window):
    return qr.Shots(10**12, window=window)


@pytest.mark.parametrize("on_device", [False, True])
@pytest.mark.parametrize(
    "change",
    [
        {"dt": 2.0},
        {"couplings": np.eye(2)},
        {"interaction": 1.0},
        {"between": qr.Decay(0.1)},
        {"input": qr.Inject("angle")},
        {"input": qr.Inject("states")},
    ],
    ids=lambda change: next(iter(change)),
)
def test_old_inputs_are_not_fed_again_through_other_dynamics(change, on_device, tmp_path):
    device = qr.Device(DEVICE, SamplerV2(), 100, window=3, shots=1, store=tmp_path)
    method, changed = device if on_device else rewinding(3), FERMIONS.replace(**change)
    state = qr.simulate(FERMIONS, INPUTS[:1], method).state
    with pytest.raises(ValueError, match="same input and dynamics.*without it"):
        qr.simulate(changed, inputs_for(changed, 1), method, initial=state)


@pytest.mark.parametrize("name", sorted(KINDS.keys() - {"light"}))
def test_an_equal_reservoir_carries_on_and_may_read_otherwise(name):
    model, inputs = KINDS[name], inputs_for(KINDS[name], 4)
    state = pickle.loads(pickle.dumps(qr.simulate(model, inputs[:3], rewinding(2)).state))
    again = qr.custom_reservoir(circuit()) if name == "circuit" else model
    again = again.replace(observables="x")
    found = qr.simulate(again, inputs[3:], rewinding(3), initial=state).features
    assert_allclose(found, windowed(again, inputs, 3)[3:], atol=1e-4)


def test_a_window_cannot_reach_inputs_that_were_dropped():
    cut, whole = (qr.simulate(FERMIONS, INPUTS[:3], rewinding(w)).state for w in (1, 3))
    with pytest.raises(ValueError, match="window must be at most 2"):
        qr.simulate(FERMIONS, INPUTS[3:], rewinding(4), initial=cut)
    for state, window in (cut, 2), (whole, 9):
        found = qr.simulate(FERMIONS, INPUTS[3:], rewinding(window), initial=state).features
        assert_allclose(found, windowed(FERMIONS, INPUTS, window)[3:], atol=1e-4)


def test_copies_that_read_other_sites_do_not_share_their_shot_noise():
    """A signal far below the noise, which a silent copy with the same noise would lay bare."""
    faint = qr.Reservoir("qubit", np.zeros((2, 2)), 1.0, input=qr.Drive([1e-5 * X0], "all"))
    copies = [
        faint.replace(observables={"y": 1j * (qr.raising(site) - qr.lowering(site))})
        for site in range(2)
    ]
    rows = np.random.default_rng(0).random((300, 1))
    one, other = qr.StaticTransformer(copies, method=qr.Shots(10**5)).fit_transform(rows).T
    assert abs(np.corrcoef(one, other)[0, 1]) < 0.2


def test_copies_that_differ_only_after_the_reading_do_not_share_it_either():
    copies = FERMIONS, FERMIONS.replace(between=qr.Decay(1e-9))
    inputs = np.random.default_rng(0).random(300)
    exact = qr.simulate(FERMIONS, inputs).features
    noise = [(qr.simulate(each, inputs, qr.Shots(100)).features - exact)[:, 0] for each in copies]
    assert abs(np.corrcoef(noise)[0, 1]) < 0.2


DEGENERATE = {
    "one site": [[0.3]],
    "no couplings": np.zeros((2, 2)),
    "input alone": [[0.3, 0, 0], [0, 0.1, 0.7], [0, 0.7, 0.5]],
    "last alone": [[0.3, 0.7, 0], [0.7, 0.1, 0], [0, 0, 0.5]],
    "swap": (1 - np.eye(2)) * np.pi / 2,
    "symmetric": 1 - np.eye(3),
}


@pytest.mark.parametrize(
    "options",
    [{}, {"virtual_nodes": 2}, {"measurement": qr.Measurement(), "observables": "occupations"}],
    ids=["rewinding", "nodes", "online"],
)
@pytest.mark.parametrize("name", DEGENERATE)
def test_a_prediction_holds_where_gates_vanish(name, options):
    twin = Twin(qr.Reservoir("fermion", DEGENERATE[name], 1.0, **options))
    job = qr.Experiment(twin.model, INPUTS[:3], DEVICE, window=None)
    for simulator, allowed in (None, 1e-9), (qr.Trajectories(1000), 0.04):
        found = job.predict(average=True, simulator=simulator).features
        assert_allclose(found, twin.run(INPUTS[:3])[0], atol=allowed)
