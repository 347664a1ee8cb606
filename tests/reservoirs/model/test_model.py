import dataclasses

import numpy as np
import pytest

import qrecall as qr

PAIR = [[0, 1], [1, 0]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"statistics": "anyon"}, "statistics must be one of 'qubit'.*got 'anyon'"),
        ({"couplings": [[0, 1], [2, 0]]}, r"Hermitian; couplings\[0, 1\] is 1.*conj"),
        ({"couplings": [[1j]]}, "Hermitian"),
        ({"couplings": [[0, np.nan], [np.nan, 0]]}, r"finite; couplings\[0, 1\] is nan"),
        ({"couplings": [[0, 1], [1]]}, "rows of equal length"),
        ({"couplings": [1, 2]}, r"square matrix; got shape \(2,\)"),
        ({"dt": 0}, "dt must be greater than 0"),
        ({"dt": np.nan}, "dt must be finite"),
        ({"excitation": 3, "levels": 3}, "excitation must be below levels.*pass levels=4"),
        ({"statistics": "qubit", "excitation": 2}, 'use "boson"'),
        ({"statistics": "fermion", "levels": 3}, "has levels=2"),
        ({"virtual_nodes": 0}, "virtual_nodes must be at least 1"),
        ({"observables": "spin"}, "observables must be one of 'hopping'"),
        ({"observables": []}, "at least one feature"),
        ({"observables": "populations"}, "needs a cutoff"),
        ({"observables": {"far": qr.number(2)}}, "sites 0 to 1; got site 2"),
        ({"observables": {"m": np.eye(3)}, "levels": 2}, "must be 4 x 4"),
        ({"observables": {"top": qr.projector(0, 3)}, "levels": 3}, "levels below 3"),
    ],
)
def test_bad_models_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        qr.Reservoir(**{"statistics": "boson", "couplings": PAIR, **arguments})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"inputs": [0.5, np.nan]}, r"inputs\[1\] is nan: fill or remove"),
        ({"inputs": np.ma.masked_greater([0.5, 0.9], 0.6)}, r"inputs\[1\] is nan"),
        ({"inputs": [0.5, 1.2]}, r"lie in \[0, 1\]; inputs\[1\] is 1.2: rescale"),
        ({"inputs": [0.5j]}, "must be real"),
        ({"inputs": []}, "not empty"),
        ({"inputs": np.zeros((3, 2))}, r"got shape \(3, 2\)"),
        ({"initial": [0, 2]}, r"below levels=2; initial\[1\] is 2"),
        ({"initial": [0, 1, 0]}, "2 occupations"),
        ({"initial": [0.5, 0]}, "whole numbers"),
        ({"initial": np.ones(4)}, "normalized"),
        ({"initial": np.diag([1.5, -0.5, 0, 0])}, "negative eigenvalue"),
        ({"workers": 0}, "workers must be at least 1"),
    ],
)
def test_bad_runs_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        qr.simulate(qr.Reservoir("qubit", PAIR), **{"inputs": [0.5], **arguments})


@pytest.mark.parametrize("method", ["aer", qr.Exact, qr.Trotter()])
def test_a_method_must_be_a_method(method):
    with pytest.raises(TypeError, match="such as Exact"):
        qr.simulate(qr.Reservoir("qubit", PAIR), [0.5], method)


def test_a_state_of_another_reservoir_is_refused():
    state = qr.simulate(qr.Reservoir("fermion", PAIR), [0.5]).state
    with pytest.raises(ValueError, match="state of 2 qubits.*got one of 2 fermions"):
        qr.simulate(qr.Reservoir("qubit", PAIR), [0.5], initial=state)


@pytest.mark.parametrize("method", [qr.Exact(), qr.Aer()])
@pytest.mark.parametrize(("sites", "levels"), [(22, 2), (400, 2), (4, 200)])
def test_a_state_too_large_is_refused(sites, levels, method):
    reservoir = qr.Reservoir.random("boson", sites, levels=levels)
    with pytest.raises(qr.TooLargeError, match="GB of memory.*use fewer sites"):
        qr.simulate(reservoir, [0.5], method)


def test_a_model_is_frozen_and_owns_its_couplings():
    couplings = np.array(PAIR, float)
    reservoir = qr.Reservoir("qubit", couplings)
    couplings[0, 1] = 5
    assert reservoir.couplings[0, 1] == 1
    with pytest.raises(ValueError, match="read-only"):
        reservoir.couplings[0, 0] = 1
    with pytest.raises(dataclasses.FrozenInstanceError):
        reservoir.dt = 1
    assert dataclasses.replace(reservoir, virtual_nodes=2).feature_names[3] == "n0@2/2"


def test_sets_share_a_feature_once_and_names_may_not_clash():
    both = qr.Reservoir("qubit", PAIR, observables=["occupations", "hopping"])
    assert both.feature_names == ("n0", "n1", "hop0_1")
    with pytest.raises(ValueError, match="'n0' twice"):
        qr.simulate(qr.Reservoir("qubit", PAIR, observables=["hopping", {"n0": qr.number(1)}]), [0])


@pytest.mark.parametrize(("topology", "bonds"), [("all-to-all", 10), ("chain", 4), ("ring", 5)])
def test_topologies(topology, bonds):
    assert qr.uniform_couplings(5, topology).sum() == 2 * bonds
    couplings = qr.random_couplings(5, topology, phases=True, seed=0)
    assert np.count_nonzero(couplings.imag) == 2 * bonds
    assert (couplings == couplings.conj().T).all()
