"""The reader for large states, whose strips, parts and threads small models would not reach."""

import numpy as np
import oracles
import pytest
from numpy.testing import assert_allclose

import qrecall as qr
from qrecall.reservoirs.engines.banded import pushing, readers, stepper

INPUTS = np.random.default_rng(0).random(5)


@pytest.mark.parametrize("reader", [pushing.PushForward, readers.PullBack])
@pytest.mark.parametrize("alone", [0, 10**6], ids=["entry by entry", "whole products"])
@pytest.mark.parametrize("statistics", ["qubit", "fermion"])
def test_strips_and_threads_give_the_oracles_features(statistics, alone, reader, monkeypatch):
    monkeypatch.setattr(stepper, "_THREADED_WORK", 0)
    monkeypatch.setattr(stepper.BandedStepper, "_cheapest_reader", lambda *_: reader)
    monkeypatch.setattr(readers, "_ONE_AT_A_TIME", 10)
    for name, value in ("_STRIP", 4), ("_ENTRIES_A_CALL", 500), ("_ALONE", alone):
        monkeypatch.setattr(pushing, name, value)
    model = qr.Reservoir.random(statistics, 6, seed=2, phases=True, virtual_nodes=2)
    one, two = (qr.simulate(model, INPUTS, workers=count).features for count in (1, 2))
    assert (one == two).all()
    assert_allclose(two, oracles.run(model, INPUTS)[0], atol=1e-11)
    wider = model.replace(observables=["x", "currents", "correlations"])
    live, dense = qr.start(wider, workers=2), qr.Exact(engines=[qr.Dense()])
    assert_allclose(
        list(map(live.step, INPUTS)), qr.simulate(wider, INPUTS, dense).features, atol=1e-11
    )
