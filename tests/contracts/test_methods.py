"""What every engine and method owes to every kind of model, against one oracle."""

import numpy as np
import oracles
import pytest
from numpy.testing import assert_allclose
from twins import FIELD

import qrecall as qr

PRECISE = qr.Trotter(tolerance=1e-8)
METHODS = {
    "exact": qr.Exact(),
    "aer": qr.Aer(PRECISE),
    "compiled": qr.Compiled(PRECISE),
    "aer, compact": qr.Aer(qr.Compact()),
    "compiled, compact": qr.Compiled(qr.Compact()),
    "shots": qr.Shots(10**18),
}
SOME = ["qubits", "ising", "open fermions with two inputs", "kerr"]
each_method = pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)


def inputs_for(twin, steps=8):
    values = np.random.default_rng(0).random((steps, twin.model.input_sites))
    values[:2, 0] = 0, 1
    return values


@pytest.mark.parametrize("name", FIELD)
@each_method
def test_features_and_the_last_state_are_the_oracles(method, name):
    twin = FIELD[name]
    expected, rho = twin.run(inputs := inputs_for(twin))
    run = qr.simulate(twin.model, inputs, method)
    assert expected.std(axis=0).max() > 0.02
    assert_allclose(run.features, expected, atol=1e-7)
    assert_allclose(run.state, rho, atol=1e-7)


@pytest.mark.parametrize("name", SOME)
@each_method
def test_a_run_starts_from_any_state_and_another_method_carries_on(method, name):
    twin = FIELD[name]
    model, inputs = twin.model, inputs_for(twin, 4)
    mixed = oracles.random_density_matrix(model.site_levels**model.sites, 0)
    for start in mixed, [1] * model.sites:
        first = qr.simulate(model, inputs[:2], method, initial=start)
        later = qr.simulate(model, inputs[2:], initial=first.state)
        found = np.vstack([first.features, later.features])
        assert_allclose(found, twin.run(inputs, start)[0], atol=1e-7)
