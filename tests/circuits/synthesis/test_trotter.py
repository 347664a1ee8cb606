import numpy as np
import oracles
import pytest
from numpy.testing import assert_allclose
from qiskit.quantum_info import Operator
from qiskit_aer import AerSimulator

import qrecall as qr
from qrecall.circuits.synthesis.trotter import HEADROOM
from qrecall.reservoirs.formulas import formula_error

MODELS = {
    "qubit": {"statistics": "qubit", "sites": 3},
    "fermion": {"statistics": "fermion", "sites": 4},
    "boson": {"statistics": "boson", "sites": 3, "levels": 3, "excitation": 2},
}
each_model = pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)


def gates_on_code_space(step):
    return step.code.decode(Operator(step.circuit()).data)


def exact_step(reservoir):
    return oracles.expm(-1j * reservoir.dt * oracles.hamiltonian(reservoir))


@each_model
@pytest.mark.parametrize("order", [1, 2, 4])
def test_gates_are_the_formula_and_converge_at_its_order(model, order):
    reservoir = qr.Reservoir.random(**model, seed=1, phases=True, dt=0.2)
    errors = []
    for steps in (1, 2):
        step = qr.Trotter(order=order, steps=steps).step(reservoir)
        gates = gates_on_code_space(step)
        assert_allclose(gates, oracles.product_formula(reservoir, order, steps), atol=1e-12)
        errors.append(np.linalg.norm(gates - exact_step(reservoir), 2))
        assert step.details["error"] == pytest.approx(errors[-1], rel=1e-5)
    assert np.log2(errors[0] / errors[1]) == pytest.approx(order, abs=0.1)


@pytest.mark.parametrize("levels", [2, 3, 4, 5, 6, 7])
def test_boson_gates_keep_unused_code_words_empty(levels):
    reservoir = qr.Reservoir("boson", [[0, 0.3 - 1j], [0.3 + 1j, 0]], dt=2.0, levels=levels)
    gates = gates_on_code_space(qr.Trotter(order=1, steps=1).step(reservoir))
    assert_allclose(gates, exact_step(reservoir), atol=1e-12)


@each_model
@pytest.mark.parametrize("tolerance", [0.1, None, 1e-8])
def test_a_tolerance_is_met_with_no_step_to_spare(model, tolerance):
    reservoir = qr.Reservoir.random(**model, seed=2)
    chosen = qr.Trotter(tolerance=tolerance).step(reservoir).details
    fewer, enough = (
        np.linalg.norm(
            oracles.product_formula(reservoir, chosen["order"], steps) - exact_step(reservoir), 2
        )
        for steps in (chosen["steps"] - 1, chosen["steps"])
    )
    assert enough <= (tolerance or 1e-4) / HEADROOM * 1.001 < fewer * 1.002


@pytest.mark.parametrize(("dt", "tolerance"), [(0.01, 0.01), (0.5, 0.01), (10, 1e-3)])
def test_the_order_with_fewest_hops_is_chosen(dt, tolerance):
    reservoir = qr.Reservoir.random("qubit", seed=3, dt=dt)
    free, *fixed = (
        qr.Trotter(order=order, tolerance=tolerance).step(reservoir).two_qubit_gates
        for order in (None, 1, 2, 4)
    )
    assert free == min(fixed)


@pytest.mark.parametrize("name", ["qubit", "boson"])
@pytest.mark.parametrize("order", [1, 2, 4])
@pytest.mark.parametrize("topology", ["all-to-all", "chain"])
def test_the_bound_for_large_reservoirs_holds(name, order, topology, monkeypatch):
    reservoir = qr.Reservoir.random(**MODELS[name], seed=4, dt=0.3, topology=topology)
    measured = qr.Trotter(order=order, steps=3).step(reservoir).details
    monkeypatch.setattr(formula_error, "MOST_MEASURED_WORK", 0)
    bound = qr.Trotter(order=order, steps=3).step(reservoir).details
    assert (bound["error_is_bound"], measured["error_is_bound"]) == (True, False)
    assert measured["error"] < bound["error"] < 2


def test_steps_round_up_to_the_virtual_nodes():
    reservoir = qr.Reservoir.random("qubit", seed=1, virtual_nodes=3)
    assert qr.to_circuit(reservoir, [0.5], qr.Trotter(steps=40)).metadata["steps"] == 42


@each_model
def test_stock_aer_runs_the_circuit(model, inputs):
    reservoir = qr.Reservoir.random(**model, seed=5, dt=0.3, virtual_nodes=2)
    start = [0, 1, 1, 0][: reservoir.sites]
    circuit = qr.to_circuit(reservoir, inputs[:4], initial=start)
    assert set(circuit.count_ops()) <= {"x", "reset", "ry", "p", "cx", "cz", "rx", "rz"}
    circuit.save_density_matrix()
    rho = AerSimulator(method="density_matrix").run(circuit).result().data()["density_matrix"].data
    expected = qr.simulate(reservoir, inputs[:4], initial=start).state.density_matrix()
    assert_allclose(rho, qr.Trotter().step(reservoir).code.encode(expected), atol=1e-4)


def test_forty_fermions_need_no_many_body_matrix():
    reservoir = qr.Reservoir.random("fermion", 40, seed=0, topology="chain", dt=1.0)
    circuit = qr.to_circuit(reservoir, [0.5])
    assert circuit.num_qubits == 40
    assert circuit.metadata["error"] < 1e-4


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"order": 3}, "order must be one of 1, 2, 4; got 3"),
        ({"steps": 0}, "steps must be at least 1"),
        ({"tolerance": -1}, "tolerance must be greater than 0"),
        ({"steps": 3, "tolerance": 0.1}, "not both"),
        ({"tolerance": 1e-17}, "out of reach"),
        ({"steps": 10**6}, "gates, and the limit"),
    ],
)
def test_bad_settings_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        qr.to_circuit(qr.Reservoir.random("qubit", seed=0), [0.5], qr.Trotter(**options))


@pytest.mark.parametrize("statistics", ["qubit", "fermion"])
def test_a_search_that_drops_hopeless_candidates_reports_the_whole_error(statistics):
    reservoir = qr.Reservoir.random(statistics, 6, seed=2, phases=True, interaction=0.5, dt=2.0)
    step = qr.Trotter(tolerance=0.01).step(reservoir)
    once = Operator(step.joined(step.pieces)).data
    exact = oracles.expm(-2j * oracles.hamiltonian(reservoir))
    gap = np.linalg.matrix_power(once, step.repetitions) - exact
    assert step.details["error"] == pytest.approx(np.linalg.norm(gap, 2), rel=1e-6)
    fewer = qr.Trotter(order=step.details["order"], steps=step.details["steps"] - 1)
    assert step.details["error"] <= 0.002 < fewer.step(reservoir).details["error"]
