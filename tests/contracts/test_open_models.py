"""Every mixture of inputs, dissipation and measurement, against QuTiP and Qiskit."""

import numpy as np
import open_twins
import pytest
from devices import exact_features, line
from numpy.testing import assert_allclose
from qiskit import QuantumCircuit
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.quantum_info import Kraus
from qiskit.transpiler import CouplingMap
from qiskit_aer import AerSimulator

import qrecall as qr
from qrecall.circuits.lowering.code import Code


@pytest.mark.parametrize("seed", range(120))
def test_the_native_engines_give_the_oracles_run(seed):
    twin, rng = open_twins.drawn(seed, 8 + 8 * (seed % 4 == 0)), np.random.default_rng(seed)
    inputs = twin.draw_inputs(rng, 3)
    start = open_twins.random_states(rng, 1, len(twin.a[0]))[0] if seed % 2 else None
    features, rho = twin.run(inputs, start)
    for method in qr.Exact(engines=[qr.Dense()]), qr.Exact():
        run = qr.simulate(twin.model, inputs, method, initial=start)
        assert_allclose(run.features, features, atol=1e-11)
        assert_allclose(run.state, rho, atol=1e-11)


def small(seed):
    twin, rng = open_twins.drawn(seed, 8), np.random.default_rng(seed)
    return twin, twin.draw_inputs(rng, 2)


@pytest.mark.parametrize("seed", range(24))
def test_circuits_stay_within_their_tolerance_of_the_oracle(seed):
    twin, inputs = small(seed)
    features, rho = twin.run(inputs)
    synthesis = qr.Trotter(tolerance=1e-3) if seed % 4 else qr.Compact(tolerance=2e-4)
    on_aer, compiled = (
        qr.simulate(twin.model, inputs, method(synthesis)) for method in (qr.Aer, qr.Compiled)
    )
    assert_allclose(on_aer.features, features, atol=1e-3)
    assert_allclose(on_aer.state, rho, atol=1e-3)
    assert_allclose(compiled.features, on_aer.features, atol=1e-9)
    assert_allclose(compiled.state, on_aer.state, atol=1e-9)


@pytest.mark.parametrize("seed", range(24, 48))
def test_the_exported_gates_do_what_the_channels_do(seed):
    twin, inputs = small(seed)
    synthesis = qr.Trotter(order=(1, 2, 4)[seed % 3], steps=2)
    expected = qr.simulate(twin.model, inputs, qr.Compiled(synthesis)).state.density_matrix()
    circuit = qr.to_circuit(twin.model, inputs, synthesis)
    assert "kraus" not in circuit.count_ops()
    held = Code.of(twin.model.cycle)
    averaged = QuantumCircuit(circuit.num_qubits)
    for gate in circuit.data:
        unread = Kraus([np.diag([1, 0]), np.diag([0, 1])])
        averaged.append(unread if gate.name == "measure" else gate.operation, gate.qubits)
    averaged.save_density_matrix(range(held.qubits))
    result = AerSimulator(method="density_matrix", enable_truncation=False).run(averaged, shots=1)
    assert_allclose(held.decode(result.result().data()["density_matrix"].data), expected, atol=1e-9)


@pytest.mark.parametrize("seed", range(48, 60))
def test_compiled_gives_aers_noisy_run(seed):
    twin = open_twins.drawn(seed, 4, ("qubit", "fermion", "pauli", "circuit"))
    inputs, synthesis = twin.draw_inputs(np.random.default_rng(seed), 2), qr.Trotter(steps=2)
    device = GenericBackendV2(5, seed=1, coupling_map=CouplingMap.from_line(5))
    on_aer, compiled, ideal = (
        qr.simulate(twin.model, inputs, method)
        for method in (
            qr.Aer(synthesis, device),
            qr.Compiled(synthesis, device),
            qr.Compiled(synthesis),
        )
    )
    assert_allclose(compiled.features, on_aer.features, atol=1e-9)
    assert_allclose(compiled.state, on_aer.state, atol=1e-9)
    assert 1e-5 < abs(on_aer.features - ideal.features).max() < 0.5


@pytest.mark.parametrize("seed", [*range(61, 65), 66, 67, 68, 70, 71])
def test_a_rewinding_experiment_and_its_saved_circuits_give_the_oracles_windows(seed, tmp_path):
    twin = open_twins.drawn(seed, 4, ("qubit", "fermion", "pauli", "circuit"))
    twin.model = twin.model if twin.circuit else twin.model.replace(dt=0.3)
    inputs, start = twin.draw_inputs(np.random.default_rng(seed), 3), np.diag([0j, 0, 1, 0])
    expected = [twin.run(inputs[max(0, k - 1) : k + 1], start)[0][-1] for k in range(3)]
    job = qr.Experiment(twin.model, inputs, line(6, noise_info=False), window=2, initial=[0, 1])
    predicted = job.predict(average=True).features
    assert_allclose(predicted, expected, atol=0.01)
    job.save(tmp_path / "job")
    assert_allclose(exact_features(qr.Experiment.load(tmp_path / "job")), predicted, atol=1e-8)
