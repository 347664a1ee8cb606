"""Every model with every method, task and export either works or refuses with its reason."""

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.quantum_info import SparsePauliOp

import qrecall as qr

DEVICE = GenericBackendV2(6, seed=0)
INPUTS = [0.2, 0.9, 0.5]
SHORT = {"washout": 8, "train": 30, "test": 10}


def entangler():
    circuit = QuantumCircuit(2)
    circuit.ry(0.4, 1)
    circuit.cx(0, 1)
    return circuit


def pair(statistics, **options):
    return qr.Reservoir.random(statistics, 2, seed=1, dt=1.0, **options)


MODELS = {
    "qubit": pair("qubit"),
    "fermion": pair("fermion", virtual_nodes=2),
    "boson": pair("boson", levels=3, observables="occupations"),
    "uncut": pair("boson"),
    "interacting": pair("fermion", interaction=1.0),
    "two inputs": pair("qubit", input_sites=2),
    "open": pair("fermion", loss=0.1, dephasing=0.1),
    "measured": pair("qubit", measurement=qr.Measurement(strength=0.5)),
    "ising": pair("ising"),
    "pauli": qr.custom_reservoir(SparsePauliOp(["XY", "ZI"]), dt=1.0),
    "circuit": qr.custom_reservoir(entangler()),
}
ON_QUBITS = {
    "aer": lambda m: qr.simulate(m, INPUTS, qr.Aer()).features,
    "compiled": lambda m: qr.simulate(m, INPUTS, qr.Compiled(qr.Compact())).features,
    "device noise": lambda m: qr.simulate(m, INPUTS, qr.Aer(qr.Compact(), DEVICE)).features,
    "shots": lambda m: qr.simulate(m, INPUTS, qr.Shots(10)).features,
    "circuit": lambda m: qr.to_circuit(m, INPUTS).count_ops()["reset"],
    "experiment": lambda m: qr.Experiment(m, INPUTS, DEVICE).report.fidelity,
    "populations": lambda m: qr.level_populations(m, washout=2, steps=2),
}
USES = {
    **ON_QUBITS,
    "exact": lambda m: qr.simulate(m, INPUTS).features,
    "memory": lambda m: qr.memory_capacity(m, 0, **SHORT),
    "information": lambda m: qr.information_capacity(m, 600, 2, products=10),
    "echo state": lambda m: qr.echo_state_distance(m, [0, 2]) + 1,
    "spreading": lambda m: qr.information_spreading(m, washout=2),
    "cutoff": lambda m: qr.cutoff_error(m, 2, washout=2, steps=2),
    "within steps": lambda m: qr.dynamics_within_steps(m, INPUTS),
    "estimator": lambda m: qr.ReservoirTransformer(m).fit_transform(np.c_[INPUTS]),
}
REFUSALS = {
    **{("uncut", use): "cutoff" for use in ON_QUBITS},
    **{(name, "cutoff"): "only bosons" for name in MODELS.keys() - {"boson", "uncut"}},
    ("measured", "within steps"): "once a step",
    ("circuit", "within steps"): "no times within",
}


@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize("name", MODELS)
def test_works_or_refuses(name, use):
    if (name, use) in REFUSALS:
        with pytest.raises(ValueError, match=REFUSALS[name, use]):
            USES[use](MODELS[name])
    else:
        result = np.asarray(USES[use](MODELS[name]))
        assert np.isfinite(result).all()
        assert result.any()
