"""Capacities of measured features, against plain least squares and against the simulated route."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import qrecall as qr
from qrecall.tasks.ensembles.family import input_generator

RNG = np.random.default_rng(0)
U, BITS = RNG.random(500), RNG.integers(2, size=500)
NOISE = RNG.normal(size=(500, 4))
FEATURES = np.c_[U, np.roll(U, 1) ** 2, U * np.roll(U, 2), np.roll(U, 3)] + 0.1 * NOISE
RECORD = qr.Record(U, FEATURES)
RESERVOIR = qr.Reservoir.random("qubit", 3, seed=1, virtual_nodes=2)
LENGTHS = {"washout": 20, "train": 300, "test": 100}


def r_squared(features, target, washout=20, train=300, test=100):
    rows, split = np.c_[features, np.ones(len(features))], washout + train
    weights = np.linalg.lstsq(rows[washout:split], target[washout:split])[0]
    later = slice(split, split + test)
    return np.corrcoef(rows[later] @ weights, target[later])[0, 1] ** 2


def parity(bits, delay):
    return sum(np.roll(bits, lag) for lag in range(delay + 1)) % 2


@pytest.mark.parametrize(("encoding", "values"), [("unit", U), ("symmetric", 2 * U - 1)])
def test_memory_capacity_is_that_of_least_squares(encoding, values):
    found = qr.memory_capacity(RECORD, range(20), degree=[1, 2], encoding=encoding, **LENGTHS)
    wanted = [[r_squared(FEATURES, np.roll(values, d) ** p) for d in range(20)] for p in (1, 2)]
    assert found.dims == ("degree", "delay")
    assert_allclose(found, wanted, atol=1e-10)


@pytest.mark.parametrize(
    ("given", "used"),
    [
        ({}, (5, 396, 99)),
        ({"washout": 100}, (100, 320, 80)),
        ({"train": 200}, (5, 200, 295)),
        ({"test": 50}, (5, 445, 50)),
    ],
)
def test_lengths_that_are_left_out_use_the_rest(given, used):
    found = qr.memory_capacity(RECORD, [1, 5], **given)
    assert (found.washout, found.train, found.test) == used
    assert_allclose(found[0], r_squared(FEATURES, np.roll(U, 1), *used))


@pytest.mark.parametrize("units", [1e-15, 1e12, [1e-13, 1, 1e9, -3]])
def test_capacities_do_not_depend_on_units(units):
    found = qr.memory_capacity(qr.Record(3e-14 * U, FEATURES * units))
    assert_allclose(found, qr.memory_capacity(RECORD), atol=1e-10)


def test_dead_and_repeated_channels_add_nothing():
    padded = qr.Record(U, np.c_[FEATURES, 0 * U, 0 * U + 7, FEATURES[:, 0]])
    assert_allclose(qr.memory_capacity(padded), qr.memory_capacity(RECORD), atol=1e-10)


def test_parity_capacity_is_that_of_least_squares():
    features = np.c_[parity(BITS, 1), parity(BITS, 3), BITS] + 0.3 * NOISE[:, :3]
    found = qr.parity_capacity(qr.Record(BITS.astype(bool), features), range(5), **LENGTHS)
    assert_allclose(found, [r_squared(features, parity(BITS, d)) for d in range(5)], atol=1e-10)
    assert found.sel(delay=3) > 0.5 > found.sel(delay=2)


def test_a_reservoir_takes_binary_inputs():
    bits = input_generator(4, 0).random(420).round()
    features = qr.simulate(RESERVOIR, bits).features
    memory = qr.memory_capacity(RESERVOIR, [1, 2], inputs="binary", seed=4, **LENGTHS)
    parities = qr.parity_capacity(RESERVOIR, [1, 2], seed=4, **LENGTHS)
    assert_allclose(memory, [r_squared(features, np.roll(bits, d)) for d in (1, 2)], atol=1e-7)
    assert_allclose(parities, [r_squared(features, parity(bits, d)) for d in (1, 2)], atol=1e-7)
    assert (memory.inputs, parities.target) == ("binary", "parity")


def test_a_record_of_a_simulation_has_the_reservoir_s_capacity():
    inputs = input_generator(0, 0).random(420)
    record = qr.Record(inputs, qr.simulate(RESERVOIR, inputs).features)
    found, wanted = (qr.memory_capacity(each, **LENGTHS) for each in (record, RESERVOIR))
    assert_allclose(found, wanted, atol=1e-7)


def test_information_capacity_counts_legendre_products():
    u = np.random.default_rng(1).random(5000)
    s = 2 * u - 1
    record = qr.Record(u, np.c_[s, np.roll(s, 2), s * np.roll(s, 1), 2 * s + 1])
    found = qr.information_capacity(record, max_degree=3, products=30)
    assert_allclose(found, [2, 1, 0], atol=0.03)
    assert found.independent_features == 3


def test_a_record_takes_tables_and_keeps_its_own_copy():
    table = pd.DataFrame(FEATURES.copy())
    record = qr.Record(pd.DataFrame(U), table, errors=0.1 + 0 * table)
    table.iloc[:] = 0
    assert_array_equal(qr.memory_capacity(record), qr.memory_capacity(RECORD))
    assert qr.Record(U, U, errors=U).errors.shape == (500, 1)
    with pytest.raises(ValueError, match="read-only"):
        record.features[0] = 0


def test_a_record_sweeps_resumes_and_its_results_are_saved(tmp_path):
    def swept(record):
        return qr.sweep(qr.memory_capacity, record, {"train": [100, 300]}, store=tmp_path / "s")

    first = swept(RECORD)
    assert_array_equal(first[1], qr.memory_capacity(RECORD, train=300))
    xr.testing.assert_equal(swept(qr.Record(U, FEATURES)), first)
    with pytest.raises(ValueError, match="model"):
        swept(qr.Record(U, FEATURES[::-1]))
    qr.save_results(first, tmp_path / "r.nc")
    xr.testing.assert_equal(qr.load_results(tmp_path / "r.nc"), first)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((U, FEATURES.T), r"features must have a row for each of the 500 inputs; got .*\(4, 500\)"),
        ((U, FEATURES[:, :0]), "features must have a row"),
        ((U, 1.0), "features must have a row"),
        ((FEATURES[None], FEATURES), r"inputs must have one row a step.*\(1, 500, 4\)"),
        (([0, 1], [1, np.nan]), r"features must be finite; features\[1\] is nan"),
        (([0, 1], [1, 1j]), "features must be real"),
        ((U, FEATURES, U), r"errors must have the features' shape, \(500, 4\); got \(500,\)"),
        (([0, 1], [0, 1], [0, -1]), r"errors must be at least 0; errors\[1\] is -1"),
    ],
)
def test_bad_records_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        qr.Record(*arguments)


@pytest.mark.parametrize(
    ("task", "options", "message"),
    [
        (qr.memory_capacity, {"train": 450, "test": 100}, "record's 500 steps; got .*train=450"),
        (qr.memory_capacity, {"delays": [600]}, "record's 500 steps; got washout=600"),
        (qr.memory_capacity, {"washout": 2}, "longest delay, 8"),
        (qr.memory_capacity, {"train": 5}, "train must exceed the 5 weights"),
        (qr.memory_capacity, {"method": qr.Exact()}, "takes no method"),
        (qr.memory_capacity, {"seed": 0}, "takes no seed"),
        (qr.memory_capacity, {"inputs": "bits"}, "inputs must be one of 'uniform', 'binary'"),
        (qr.memory_capacity, {"inputs": "binary"}, r"must be bits, 0 or 1; inputs\[0\] is 0.63"),
        (qr.parity_capacity, {}, r"must be bits, 0 or 1; inputs\[0\] is 0.63"),
        (qr.information_capacity, {}, "100 for each of the 4 features; got steps=200"),
    ],
)
def test_what_a_record_cannot_give_is_refused(task, options, message):
    with pytest.raises(ValueError, match=message):
        task(RECORD, **options)


@pytest.mark.parametrize("inputs", [BITS, 2 * U - 1, np.sort(U)])
def test_information_capacity_needs_independent_uniform_inputs(inputs):
    with pytest.raises(ValueError, match="independent and uniform"):
        qr.information_capacity(qr.Record(inputs, U))


def test_a_task_that_runs_a_model_refuses_a_record():
    with pytest.raises(TypeError, match=r"model must be a Reservoir.*Record"):
        qr.echo_state_distance(RECORD)


def test_baselines_that_were_kept_serve_only_the_same_data():
    record, targets = qr.Record(U, NOISE), np.roll(U, 1)
    first, again = (qr.score(record, targets, baselines="linear").linear for _ in range(2))
    targets[:] = NOISE[:, 0]
    assert first == again < 0.01 < 0.9 < qr.score(record, targets, baselines="linear").linear
