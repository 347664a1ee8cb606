from itertools import combinations_with_replacement

import numpy as np
import oracles
import pytest
from numpy.testing import assert_allclose
from scipy.special import eval_legendre

import qrecall as qr
from qrecall.tasks.capacities import legendre
from qrecall.tasks.ensembles.family import input_generator

BOSONS = qr.Reservoir.random("boson", 2, seed=1, levels=4)
METHODS = pytest.mark.parametrize(
    "method", [qr.Exact(), qr.Aer(), qr.Compiled()], ids=["exact", "aer", "compiled"]
)


def fed(steps):
    return input_generator(0, 0).random(steps)


@METHODS
def test_level_populations(method):
    counts = [np.round(a.T @ a).diagonal() for a in oracles.ladders_of(BOSONS)]
    projectors = [np.diag(np.mean([n == level for n in counts], axis=0)) for level in range(4)]
    expected = oracles.run(BOSONS, fed(30), observables=projectors)[0][10:].mean(axis=0)
    assert_allclose(
        qr.level_populations(BOSONS, washout=10, steps=20, method=method), expected, atol=1e-4
    )


def test_the_adviser_gives_the_first_cutoff_within_tolerance():
    ensemble = qr.Ensemble("boson", 2, size=5, excitation=2)
    errors = qr.cutoff_error(ensemble, range(3, 25)).median("realization")
    assert errors[-1] < 1e-3 * errors[0]
    assert qr.advise_cutoff(ensemble, 1e-3) == errors.levels[errors <= 1e-3][0]
    cut, high = (
        oracles.run(qr.Reservoir("boson", BOSONS.couplings, levels=n), fed(8))[0] for n in (4, 9)
    )
    assert qr.cutoff_error(BOSONS, 4, washout=0, steps=8).item() == pytest.approx(
        np.sqrt(np.mean((cut - high) ** 2))
    )
    with pytest.raises(ValueError, match="use levels=None"):
        qr.advise_cutoff(qr.Reservoir.random("boson", 8, seed=0), 1e-9, washout=0, steps=5)


@METHODS
def test_echo_state_distance_is_that_of_the_whole_states(method):
    reservoir = qr.Reservoir.random("fermion", seed=2)
    ends = [oracles.run(reservoir, fed(6), initial=np.diag(np.eye(16)[k]))[1] for k in (2, 4)]
    found = qr.echo_state_distance(reservoir, [0, 5], method=method)
    assert_allclose(found, [np.sqrt(2), np.linalg.norm(ends[0] - ends[1])], atol=1e-4)


def test_results_tell_who_has_not_forgotten():
    capacity = qr.memory_capacity(qr.Ensemble("fermion", size=60))
    other = qr.memory_capacity(qr.Ensemble("fermion", size=60), initial=[1] * 4)
    gap = abs(capacity - other).max("delay")
    assert 0 < (~capacity.forgotten).sum() < 40
    assert gap[capacity.forgotten.values].max() < 1e-8 < gap.max()
    reservoir = qr.Reservoir.random("qubit", seed=2)
    ends = [oracles.run(reservoir, fed(21), initial=np.diag(np.eye(16)[k]))[1] for k in (0, 15)]
    short = qr.memory_capacity(reservoir, washout=20)
    assert short.start_distance == pytest.approx(np.linalg.norm(ends[0] - ends[1]))


def test_spreading():
    for statistics in ("qubit", "fermion"):
        chain = abs(qr.chain_correlations(statistics)).max("step")
        assert chain.sel(distance=[1, 3]).max() < 1e-12 < 0.01 < chain.sel(distance=[2, 4]).min()
    last = abs(oracles.run(BOSONS, fed(11))[0][-1])
    assert_allclose(qr.information_spreading(BOSONS, washout=10), [last[0] + last[2], last[1]])


def test_dynamics_within_steps_end_on_the_features():
    values = qr.dynamics_within_steps(BOSONS, fed(3), points=4)
    assert_allclose(values.sel(time=[10, 20, 30]), qr.simulate(BOSONS, fed(3)).features, atol=1e-12)


def test_fermions_recall_even_powers_of_u_but_not_of_s():
    unit, symmetric = (
        qr.memory_capacity(qr.Ensemble("fermion", size=20), 1, degree=2, encoding=name).median()
        for name in ("unit", "symmetric")
    )
    assert symmetric < 0.05 < 0.8 < unit


def test_every_legendre_product_is_found_once():
    rng = np.random.default_rng(0)
    inputs, features, windows = rng.uniform(-1, 1, 1310), rng.normal(size=(1300, 2)), [7, 5, 4, 3]
    for degree, found in enumerate(legendre.correlations(features, inputs, windows, 2), 1):
        expected = []
        for delays in combinations_with_replacement(range(windows[degree - 1]), degree):
            powers = {delay: delays.count(delay) for delay in delays}
            factors = [
                np.sqrt(2 * n + 1) * eval_legendre(n, np.roll(inputs, d)[10:])
                for d, n in powers.items()
            ]
            expected.append(np.prod(factors, axis=0) @ features / 1300)
        assert_allclose(np.sort(found, axis=0), np.sort(expected, axis=0), atol=1e-6)


def test_information_capacity_of_one_qubit_is_known():
    # n is linear in s, and x = √(1 − s²) has the Legendre coefficients below.
    capacity = qr.information_capacity(
        qr.Reservoir("qubit", [[0]], observables=["occupations", "x"]), 10**5, 4, products=200
    )
    even = np.array([5 * (np.pi / 32) ** 2, 9 * (np.pi / 256) ** 2]) / (2 / 3 - np.pi**2 / 16)
    assert_allclose(capacity, [1, even[0], 0, even[1]], atol=0.015)


@pytest.mark.parametrize("steps", [1000, 20_000])
@pytest.mark.parametrize("statistics", ["qubit", "fermion", "boson"])
def test_the_total_never_exceeds_the_independent_features(statistics, steps):
    ensemble = qr.Ensemble(
        statistics, 3, size=4, observables=["hopping", {"twice": 2 * qr.number(0)}]
    )
    capacity = qr.information_capacity(ensemble, steps, products=1000)
    assert (capacity.independent_features <= 6).all()
    assert (capacity.sum("degree") <= capacity.independent_features).all()
    assert capacity.sum("degree").median() > (4.5 if steps > 1000 else 1)


@pytest.mark.parametrize("order", [2, 5, 10, 20])
def test_narma_follows_its_recursion(order):
    task = qr.narma(order, 5000)
    v, y, k = 0.2 * task.inputs, task.targets, 4000
    expected = (
        0.3 * y[k - 1]
        + 0.05 * y[k - 1] * y[k - order : k].sum()
        + 1.5 * v[k - order + 1] * v[k]
        + 0.1
    )
    if order == 2:
        expected = 0.4 * y[k - 1] + 0.4 * y[k - 1] * y[k - 2] + 0.6 * v[k] ** 3 + 0.1
    assert y[k] == pytest.approx(expected)
    assert 0 < y.min() < y.max() < 1


def test_other_tasks_are_aligned():
    task = qr.parity(3, 50)
    assert task.targets[10] == task.inputs[8:11].sum() % 2
    for task in (qr.mackey_glass(7, 1000), qr.lorenz(7, 1000)):
        assert_allclose(task.targets[:-7], task.inputs[7:])
        assert 0 < task.inputs.min() < 0.3 < 0.7 < task.inputs.max() < 1


def test_scores_stand_beside_baselines():
    reservoir, task = qr.Reservoir.random("qubit", seed=1), qr.narma(2, 600)
    result = qr.score(reservoir, task, washout=100, train=400, test=100)
    features = np.column_stack([oracles.run(reservoir, task.inputs)[0], np.ones(600)])
    weights = np.linalg.lstsq(features[100:500], task.targets[100:500])[0]
    assert result.reservoir == pytest.approx(
        np.mean((features[500:] @ weights - task.targets[500:]) ** 2) / task.targets[500:].var()
    )
    assert result.echo_state < result.linear < 0.3
    with pytest.raises(ValueError, match="4000 inputs or more"):
        qr.score(reservoir, task)
