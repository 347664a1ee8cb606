import pickle
from itertools import combinations

import numpy as np
import oracles
import pytest
import qutip
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import qrecall as qr
from qrecall.reservoirs.engines.banded import stepper


@st.composite
def reservoirs(draw):
    statistics = draw(st.sampled_from(["qubit", "fermion", "boson"]))
    levels = draw(st.integers(2, 5)) if statistics == "boson" else 2
    return qr.Reservoir.random(
        statistics,
        draw(st.integers(1, 3 if levels > 2 else 6)),
        seed=draw(st.integers(0, 1000)),
        topology=draw(st.sampled_from(["all-to-all", "chain", "ring"])),
        phases=draw(st.booleans()),
        dt=draw(st.floats(0.1, 20)),
        levels=levels,
        excitation=draw(st.integers(1, levels - 1)),
        virtual_nodes=draw(st.integers(1, 3)),
        observables=["hopping"],
    )


@given(reservoirs(), st.lists(st.floats(0, 1), min_size=1, max_size=12), st.booleans())
def test_matches_the_dense_oracle(reservoir, inputs, from_vacuum):
    size = reservoir.site_levels**reservoir.sites
    initial = None if from_vacuum else oracles.random_density_matrix(size, 1)
    run = qr.simulate(reservoir, inputs, initial=initial)
    expected, rho = oracles.run(reservoir, inputs, initial=initial)
    assert_allclose(run.features, expected, atol=1e-11)
    assert_allclose(run.state.density_matrix(), rho, atol=1e-11)
    assert run.error == 0


@pytest.mark.parametrize(("levels", "excitation"), [(5, 1), (6, 2)])
@pytest.mark.slow
def test_the_papers_bosons_match_the_dense_oracle(levels, excitation):
    reservoir = qr.Reservoir.random("boson", seed=2, levels=levels, excitation=excitation)
    inputs = [0.1, 0.5, 0.3, 0.8]
    expected, _ = oracles.run(reservoir, inputs)
    assert_allclose(qr.simulate(reservoir, inputs).features, expected, atol=1e-11)


def test_fermions_match_qutips_own_jordan_wigner(inputs):
    reservoir = qr.Reservoir.random("fermion", 3, seed=3, phases=True)
    a = [qutip.fdestroy(3, site) for site in range(3)]
    hamiltonian = sum(J * a[i].dag() * a[j] for (i, j), J in np.ndenumerate(reservoir.couplings))
    step, rho = (-10j * hamiltonian).expm(), qutip.basis([2] * 3, [0] * 3).proj()
    for u in inputs:
        injected = qutip.Qobj(np.sqrt([u, 1 - u])).proj()
        rho = step * qutip.tensor(injected, rho.ptrace([1, 2])) * step.dag()
    expected = [(a[i].dag() * a[j] * rho).tr().real for i in range(3) for j in range(i, 3)]
    assert_allclose(qr.simulate(reservoir, inputs).features[-1], expected, atol=1e-11)


@pytest.mark.parametrize("pushed_forward", [False, True])
@pytest.mark.parametrize(
    ("statistics", "levels", "excitation"), [("qubit", 2, 1), ("fermion", 2, 1), ("boson", 4, 2)]
)
def test_named_sets(statistics, levels, excitation, pushed_forward, inputs, monkeypatch):
    if pushed_forward:
        monkeypatch.setattr(
            stepper.BandedStepper, "_cheapest_reader", lambda *_: stepper.PushForward
        )
    a = oracles.ladders(statistics, 3, levels)
    n, one, pairs = [x.T @ x for x in a], np.eye(levels**3), list(combinations(range(3), 2))
    symmetric = [2 * k + one if statistics == "boson" else one for k in n]
    sets = {
        "cross_hopping": [a[i].T @ a[j] for i, j in pairs],
        "currents": [-1j * a[i].T @ a[j] for i, j in pairs],
        "occupations": n,
        "correlations": [n[i] @ n[j] for i, j in pairs],
        "x": [x.T + x for x in a],
        "p": [1j * (x.T - x) for x in a],
        "x_squared": [s + x @ x + x.T @ x.T for x, s in zip(a, symmetric, strict=True)],
        "p_squared": [s - x @ x - x.T @ x.T for x, s in zip(a, symmetric, strict=True)],
        "populations": [1.0 * (np.round(k) == m) * one for k in n for m in range(levels)],
    }
    options = {"levels": levels, "excitation": excitation, "virtual_nodes": 2, "phases": True}
    for name, matrices in sets.items():
        reservoir = qr.Reservoir.random(statistics, 3, seed=4, observables=name, **options)
        for initial in (None, oracles.random_density_matrix(levels**3, 0)):
            expected, _ = oracles.run(reservoir, inputs[:6], observables=matrices, initial=initial)
            run = qr.simulate(reservoir, inputs[:6], initial=initial)
            assert_allclose(run.features, expected, atol=1e-11, err_msg=name)


def test_own_observables(inputs):
    a = oracles.ladders("fermion", 3, 2)
    matrix = oracles.random_density_matrix(8, 5)
    own = {
        "pair": (1 + 2j) * qr.lowering(0) * qr.lowering(2) - 0.5,
        "empty": 1 - qr.projector(1, 1) / 2,
        "zero": qr.number(0) - qr.number(0),
        "matrix": matrix,
    }
    reservoir = qr.Reservoir.random("fermion", 3, seed=1, observables=[own, "occupations"])
    dense = [(1 + 2j) * a[0] @ a[2] - np.eye(8) / 2, np.eye(8) - a[1].T @ a[1] / 2, 0 * matrix]
    expected, _ = oracles.run(reservoir, inputs, observables=[*dense, matrix])
    run = qr.simulate(reservoir, inputs)
    assert run.names == (*own, "n0", "n1", "n2")
    assert_allclose(run.features[:, :4], expected, atol=1e-11)


@pytest.mark.parametrize("excitation", [1, 2, 3])
def test_uncut_bosons_match_a_high_cutoff(excitation, inputs):
    names = ["hopping", "currents", "correlations", "x", "p", "x_squared", "p_squared"]
    own = {"ordered": qr.lowering(0) ** 2 * qr.raising(0) * qr.raising(1)}
    options = {"seed": 1, "phases": True, "excitation": excitation, "virtual_nodes": 2}
    for observables in ("hopping", [*names, own]):
        uncut, cut = (
            qr.Reservoir.random("boson", 2, levels=levels, observables=observables, **options)
            for levels in (None, 40)
        )
        expected = qr.simulate(cut, inputs, initial=[1, 2]).features
        assert expected.std(axis=0).max() > 0.1
        assert_allclose(qr.simulate(uncut, inputs, initial=[1, 2]).features, expected, atol=1e-9)


def test_many_uncut_bosons_follow_the_second_moment_equations(inputs):
    reservoir = qr.Reservoir.random("boson", 70, seed=0)
    step = oracles.expm(-10j * reservoir.couplings)
    mean, moments = np.zeros(70, complex), np.zeros((70, 70), complex)
    for u in inputs:
        mean[0] = np.sqrt(u * (1 - u))
        moments[0], moments[:, 0] = mean[0] * mean, mean[0] * mean.conj()
        moments[0, 0] = 1 - u
        mean, moments = step @ mean, step.conj() @ moments @ step.T
    last = qr.simulate(reservoir, inputs).features[-1]
    assert_allclose(last, moments[np.triu_indices(70)].real, atol=1e-11)


@pytest.mark.parametrize(
    "options", [{"levels": 4, "excitation": 2}, {"levels": 3}, {}, {"excitation": 2}]
)
def test_a_run_continues_from_a_pickled_state(options, inputs):
    reservoir = qr.Reservoir.random("boson", 3, seed=5, **options)
    state = pickle.loads(pickle.dumps(qr.simulate(reservoir, inputs[:7]).state))
    rest = qr.simulate(reservoir, inputs[7:], initial=state)
    assert_allclose(rest.features, qr.simulate(reservoir, inputs).features[7:], atol=1e-13)


def test_moments_of_higher_order_start_a_run_of_lower_order(inputs):
    low = qr.Reservoir.random("boson", 3, seed=5)
    high = qr.Reservoir("boson", low.couplings, observables="correlations")
    rest = qr.simulate(low, inputs[7:], initial=qr.simulate(high, inputs[:7]).state)
    assert_allclose(rest.features, qr.simulate(low, inputs).features[7:], atol=1e-12)
    with pytest.raises(ValueError, match="moments to order 4"):
        qr.simulate(high, inputs, initial=rest.state)


def test_occupations_and_state_vectors_are_the_same_start(inputs):
    reservoir = qr.Reservoir.random("fermion", seed=6)
    run = qr.simulate(reservoir, inputs, initial=[0, 1, 0, 1])
    assert_allclose(run.features, qr.simulate(reservoir, inputs, initial=np.eye(16)[10]).features)
    assert abs(run.features - qr.simulate(reservoir, inputs).features).max() > 0.1


def test_threads_give_the_same_bits(inputs, monkeypatch):
    monkeypatch.setattr(stepper, "_THREADED_WORK", 0)
    reservoir = qr.Reservoir.random("qubit", 7, seed=7)
    one, three = (qr.simulate(reservoir, inputs, workers=n).features for n in (1, 3))
    assert_array_equal(one, three)
    assert_allclose(one, oracles.run(reservoir, inputs)[0], atol=1e-11)


def test_a_million_steps_stay_a_density_matrix():
    ticks = []
    inputs = np.random.default_rng(0).random(10**6)
    rho = qr.simulate(qr.Reservoir.random("fermion", seed=1), inputs, progress=ticks.append).state
    assert sum(ticks) == 10**6
    assert np.trace(rho) == pytest.approx(1, abs=1e-8)
    assert np.linalg.eigvalsh(rho).min() > -1e-12


@pytest.mark.parametrize("kind", ["coherent", "squeezed"])
def test_many_lossy_bosons_take_the_engine_without_a_series(kind):
    model = qr.Reservoir.random("boson", 80, seed=1, input=qr.Inject(kind), loss=0.05, dt=0.5)
    own = qr.simulate(model, [0.3])
    assert own.details["engine"] == "Gaussian"
    dense = qr.simulate(model, [0.3], qr.Exact(engines=[qr.Dense()]))
    assert_allclose(own.features, dense.features, atol=1e-9)
