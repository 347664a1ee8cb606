"""What tells one Qiskit object from another, without the ids that differ in every process."""

import hashlib
from typing import Any

from qiskit import QuantumCircuit
from qiskit.providers import BackendV2
from qiskit.quantum_info import SparsePauliOp
from qiskit_aer.noise import NoiseModel


def describe_qiskit(value: Any) -> Any:
    """None for anything else."""
    if isinstance(value, SparsePauliOp):
        return value.to_list()
    if isinstance(value, QuantumCircuit):
        places = {qubit: index for index, qubit in enumerate(value.qubits)}
        return _digest([(g.name, g.params, list(map(places.get, g.qubits))) for g in value.data])
    if isinstance(value, BackendV2):
        # The calibration too, since a real device's changes by the day.
        calibration = [(name, sorted(map(repr, by.items()))) for name, by in value.target.items()]
        return [value.name, _digest(sorted(calibration))]
    if isinstance(value, NoiseModel):
        errors = value.to_dict(serializable=True)["errors"]
        return _digest([{key: item for key, item in e.items() if key != "id"} for e in errors])
    return None


def _digest(data: Any) -> str:
    return hashlib.sha256(repr(data).encode()).hexdigest()
