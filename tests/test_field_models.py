"""Interactions, other Hamiltonians, several inputs, loss and dephasing, with every method."""

import numpy as np
import oracles
import pytest
import qutip
from numpy.testing import assert_allclose
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.circuit.library import PauliEvolutionGate
from qiskit.circuit.random import random_circuit
from qiskit.quantum_info import DensityMatrix, Operator, SparsePauliOp
from qiskit_aer import AerSimulator
from qiskit_aer.primitives import SamplerV2
from qiskit_ibm_runtime.fake_provider import FakeManilaV2

import qrecall as qr

PRECISE = qr.Trotter(tolerance=1e-8)
METHODS = [
    qr.Exact(),
    qr.Aer(PRECISE),
    qr.Compiled(PRECISE),
    qr.Aer(qr.Compact()),
    qr.Compiled(qr.Compact()),
]
each_method = pytest.mark.parametrize(
    "method", METHODS, ids=["exact", "aer", "compiled", "aer-compact", "compiled-compact"]
)
PAULIS = SparsePauliOp(["XYZ", "IZZ", "YII", "XIX", "III"], [0.7, -0.4, 0.9, 0.3, 2.0])


def assert_matches_oracle(reservoir, inputs, method, **twin):
    expected, rho = oracles.run(reservoir, inputs, **twin)
    run = qr.simulate(reservoir, inputs, method)
    assert expected.std(axis=0).max() > 0.02
    assert_allclose(run.features, expected, atol=1e-7)
    assert_allclose(run.state, rho, atol=1e-7)


@each_method
@pytest.mark.parametrize(
    "options",
    [
        {"statistics": "qubit", "sites": 3, "interaction": 1.5},
        {
            "statistics": "fermion",
            "sites": 3,
            "interaction": [[0, 1, -2], [1, 0, 0], [-2, 0, 0]],
            "topology": "chain",
        },
        {"statistics": "fermion", "sites": 4, "interaction": 0.7},
        {"statistics": "boson", "sites": 2, "levels": 4, "kerr": [0.5, -0.2], "interaction": 0.4},
        {"statistics": "boson", "sites": 2, "levels": 5, "kerr": 0.3, "excitation": 2},
    ],
)
def test_interactions(options, method, inputs):
    assert_matches_oracle(
        qr.Reservoir.random(**options, seed=1, phases=True, dt=2.0), inputs[:10], method
    )


@each_method
def test_ising(method, inputs):
    reservoir = qr.Reservoir.random(
        "ising", 3, seed=1, field=0.8, virtual_nodes=2, observables="hopping"
    )
    J = reservoir.couplings
    assert (J.diagonal() == 0.8).all()
    terms = [("XX", [i, j], J[i, j]) for i, j in [(0, 1), (0, 2), (1, 2)]] + [
        ("Z", [i], 0.8) for i in range(3)
    ]
    segment = oracles.expm(-5j * SparsePauliOp.from_sparse_list(terms, 3).to_matrix())
    assert_matches_oracle(reservoir, inputs[:10], method, segment=segment)


@each_method
def test_any_pauli_sum(method, inputs):
    reservoir = qr.custom_reservoir(PAULIS, dt=2.0, observables={"own": PAULIS})
    twin = {"segment": oracles.expm(-2j * PAULIS.to_matrix()), "observables": [PAULIS.to_matrix()]}
    assert_matches_oracle(reservoir, inputs[:10], method, **twin)


@each_method
@pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")
def test_any_circuit_is_what_its_gates_do(method, inputs):
    circuit = random_circuit(3, 4, seed=1)
    circuit.barrier()
    circuit.append(PauliEvolutionGate(PAULIS, 2.0), circuit.qubits)
    gates = Operator(circuit.decompose(reps=3))
    assert not gates.equiv(Operator(circuit))
    assert_matches_oracle(
        qr.custom_reservoir(circuit, observables="hopping"), inputs[:10], method, segment=gates.data
    )


def test_a_wide_ising_chain_gets_a_routed_formula(inputs):
    reservoir = qr.Reservoir.random("ising", 7, seed=1, topology="ring", dt=1.0)
    run = qr.simulate(reservoir, inputs, qr.Compiled(qr.Compact(tolerance=1e-4)))
    assert run.details["construction"] == "routed formula"
    assert_allclose(run.features, qr.simulate(reservoir, inputs).features, atol=1e-3)


@each_method
@pytest.mark.parametrize(
    "options",
    [
        {"statistics": "qubit", "sites": 3, "input_sites": 2},
        {"statistics": "qubit", "sites": 2, "input_sites": 2},
        {"statistics": "fermion", "sites": 5, "input_sites": 3, "virtual_nodes": 2},
        {
            "statistics": "boson",
            "sites": 3,
            "levels": 3,
            "input_sites": 2,
            "excitation": 2,
            "dt": 0.5,
        },
    ],
)
def test_several_input_sites(options, method):
    reservoir = qr.Reservoir.random(**options, seed=2)
    assert_matches_oracle(
        reservoir, np.random.default_rng(0).random((8, reservoir.input_sites)), method
    )


def test_several_inputs_without_a_cutoff_under_noise_and_on_a_device():
    inputs = np.random.default_rng(0).random((5, 2))
    uncut, cut = (
        qr.Reservoir.random(
            "boson", 3, seed=2, input_sites=2, levels=n, observables=["hopping", "correlations"]
        )
        for n in (None, 11)
    )
    assert_allclose(
        qr.simulate(uncut, inputs).features, qr.simulate(cut, inputs).features, atol=1e-9
    )
    reservoir, device = qr.Reservoir.random("fermion", 3, seed=2, input_sites=2), FakeManilaV2()
    aer, compiled = (
        qr.simulate(reservoir, inputs, kind(qr.Compact(), device)).features
        for kind in (qr.Aer, qr.Compiled)
    )
    assert_allclose(aer, compiled, atol=1e-9)
    job = qr.Experiment(reservoir, inputs, device, window=4, shots=10**4)
    result = (
        SamplerV2(seed=0, options={"backend_options": {"method": "density_matrix"}})
        .run(job.pubs)
        .result()
    )
    assert_allclose(
        job.features(result)[:4], qr.simulate(reservoir, inputs[:4]).features, atol=0.02
    )


@pytest.mark.parametrize("method", METHODS[:3], ids=["exact", "aer", "compiled"])
@pytest.mark.parametrize(
    "options",
    [
        {"statistics": "qubit", "sites": 4},
        {"statistics": "fermion", "sites": 4, "input_sites": 2},
        {"statistics": "fermion", "sites": 4},
        {"statistics": "boson", "sites": 2, "levels": 5, "excitation": 2},
    ],
)
def test_loss_and_dephasing_are_their_lindblad_channels(options, method, inputs):
    reservoir = qr.Reservoir.random(**options, seed=3, phases=True, loss=0.03, dephasing=0.02)
    if reservoir.site_levels == 5 and isinstance(method, qr.Aer):
        reservoir = qr.Reservoir.random("boson", 2, levels=3, seed=3, loss=0.03, dephasing=0.02)
    channels = []
    for a in map(qutip.Qobj, oracles.ladders_of(reservoir)):
        generator = 0.03 * qutip.lindblad_dissipator(a) + 0.02 * qutip.lindblad_dissipator(
            a.dag() * a
        )
        channels.append([k.full() for k in qutip.to_kraus((10 * generator).expm(), tol=1e-14)])
    assert_matches_oracle(reservoir, inputs[:8], method, channels=channels)


def test_open_bosons_in_blocks_without_a_cutoff_and_as_a_circuit(inputs):
    options = {
        "seed": 3,
        "loss": 0.03,
        "dephasing": 0.02,
        "excitation": 2,
        "observables": ["hopping", "x_squared"],
    }
    uncut, cut = (qr.Reservoir.random("boson", 3, levels=n, **options) for n in (None, 9))
    assert_allclose(
        qr.simulate(uncut, inputs[:5]).features, qr.simulate(cut, inputs[:5]).features, atol=1e-10
    )
    lossy = qr.Reservoir.random("fermion", 3, seed=1, loss=0.05)
    rho = DensityMatrix(qr.to_circuit(lossy, inputs[:4], qr.Compact())).data[:8, :8]
    assert_allclose(rho, qr.simulate(lossy, inputs[:4]).state, atol=1e-10)


def test_an_ising_experiment_is_not_padded(inputs):
    reservoir = qr.Reservoir.random("ising", 3, seed=1)
    job = qr.Experiment(reservoir, inputs[2:7], AerSimulator(), window=3, shots=10**4)
    result = (
        SamplerV2(seed=0, options={"backend_options": {"method": "density_matrix"}})
        .run(job.pubs)
        .result()
    )
    assert_allclose(
        job.features(result)[:3], qr.simulate(reservoir, inputs[2:5]).features, atol=0.02
    )


def circuit_with(change):
    circuit = QuantumCircuit(2, 1)
    change(circuit)
    return circuit


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: qr.Reservoir.random("boson", kerr=0.1), "do not close: pass levels"),
        (lambda: qr.Reservoir.random("qubit", kerr=0.1), "so bosons"),
        (lambda: qr.Reservoir.random("qubit", 2, interaction=np.eye(2)), "use kerr"),
        (lambda: qr.Reservoir.random("qubit", 3, interaction=1 - np.eye(2)), r"shape \(3, 3\)"),
        (lambda: qr.Reservoir.random("qubit", loss=-1), "loss must be at least 0"),
        (lambda: qr.Reservoir.random("qubit", 2, input_sites=3), "at most 2"),
        (lambda: qr.Reservoir.random("qubit", field=1), 'for "ising"'),
        (lambda: qr.Reservoir.random("ising", phases=True), "real couplings"),
        (
            lambda: qr.simulate(qr.Reservoir.random("qubit", input_sites=2), np.ones((4, 3))),
            "a column for each",
        ),
        (lambda: qr.custom_reservoir(1j * PAULIS), "Hermitian"),
        (lambda: qr.custom_reservoir(circuit_with(lambda c: c.measure(0, 0))), "only gates"),
        (lambda: qr.custom_reservoir(circuit_with(lambda c: c.rx(Parameter("t"), 0))), "assigned"),
        (lambda: qr.custom_reservoir(QuantumCircuit(2), virtual_nodes=2), "no times within"),
    ],
)
def test_bad_models_are_refused(build, message):
    with pytest.raises(ValueError, match=message):
        build()
