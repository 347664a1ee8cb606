"""Noise written into circuits as channels, so that nothing later can drop or misplace it."""

import warnings
from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Gate, Instruction
from qiskit.circuit.library import get_standard_gate_name_mapping
from qiskit.providers import BackendV2
from qiskit.quantum_info import Kraus, SuperOp
from qiskit.transpiler import Target
from qiskit_aer.noise import NoiseModel
from qiskit_aer.utils import insert_noise

from qrecall.circuits.hardware.devices.device import Device
from qrecall.circuits.hardware.devices.placement import is_connected
from qrecall.circuits.lowering.routing import transpile_block
from qrecall.reservoirs._support.arrays import Floats

_UNREAD = Kraus([np.diag([1.0, 0.0]), np.diag([0.0, 1.0])]).to_instruction()


_STANDARD = get_standard_gate_name_mapping()


def _gate_width(name: str) -> int:
    return _STANDARD[name].num_qubits if isinstance(_STANDARD.get(name), Gate) else 0


def averaged(circuit: QuantumCircuit) -> QuantumCircuit:
    """Each measurement as the channel that it is on average. Aer would draw one outcome."""
    result = QuantumCircuit(circuit.num_qubits)
    for gate in circuit.data:
        result._append(
            gate.replace(operation=_UNREAD, clbits=()) if gate.name == "measure" else gate
        )
    return result


def given_noise(backend: BackendV2) -> NoiseModel | None:
    """The model that the user gave to a simulator, which carries it as an option.

    A fake device's first run puts its own model there, with relaxation during delays. That is not
    the user's, and it differs from what Aer makes of the same calibration.
    """
    model = getattr(backend.options, "noise_model", None)
    has_run = any(vars(backend).get(name) is not None for name in ("sim", "_sim"))
    return None if model is not None and has_run and model._custom_noise_passes else model


class Noise:
    """A device's own noise, a user's model on a device's qubits, or a user's model alone."""

    def __init__(
        self, count: int, backend: BackendV2 | None, model: Any, qubits: Sequence[int] | None
    ) -> None:
        self.device = None if backend is None else Device(backend, count, qubits)
        if model is None and backend is not None:
            model = given_noise(backend)
        self._count, self._channels = count, dict[str, Instruction]()
        # A user's model names the backend's qubits; one made here names the device's.
        self._physical = self.device is not None and model is not None
        if model is None:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", ".*has no QubitProperties")
                model = NoiseModel.from_backend(self.device)
        self._model = model

    @property
    def details(self) -> dict[str, Any]:
        where = {} if self.device is None else {"qubits": self.device.qubits}
        return {**where, "readout_errors": self._readout_errors()}

    def _readout_errors(self) -> Floats:
        named = self.device.qubits if self.device and self._physical else range(self._count)
        errors = np.zeros((self._count, 2))
        for k, qubit in enumerate(named):
            # NoiseModel has no public way to look one error up.
            local, default = self._model._local_readout_errors, self._model._default_readout_error
            if error := local.get((qubit,), default):
                errors[k] = 1 - np.diagonal(error.probabilities)
        return errors

    def __call__(self, circuit: QuantumCircuit) -> QuantumCircuit:
        """The circuit in the noisy instructions, each followed by its channel."""
        if not circuit.data:
            return circuit
        if self.device is None:
            lowered = transpile_block(circuit, self._model_target())
        else:
            lowered = self.device.lower(circuit)
        self._require_effect(lowered)
        wide = self.device.widen(lowered) if self.device and self._physical else lowered
        named = self.device.qubits if self.device and self._physical else range(self._count)
        # Relaxation during delays is one of the model's passes, which Aer runs the same way.
        if passes := self._model._pass_manager():
            wide = passes.run(wide)
        result = QuantumCircuit(self._count, circuit.num_clbits)
        place = {wide.qubits[qubit]: own for qubit, own in zip(named, result.qubits, strict=True)}
        for gate in insert_noise(wide, self._model).data:
            if gate.name == "quantum_channel":
                gate = gate.replace(operation=self._channel(gate.operation))
            if gate.name != "delay":
                result._append(gate.replace(qubits=[place[qubit] for qubit in gate.qubits]))
        return result

    def _noisy_gates(self, qubits: int) -> set[str]:
        return {name for name in self._model.noise_instructions if _gate_width(name) == qubits}

    def _require_effect(self, circuit: QuantumCircuit) -> None:
        noisy, used = self._noisy_gates(2), {n for n in circuit.count_ops() if _gate_width(n) == 2}
        if noisy and used and not noisy & used:
            raise ValueError(
                f"noise_model has errors on {sorted(noisy)}, but the circuit's two-qubit gates are "
                f"{sorted(used)}: add its errors to those"
            )

    def _model_target(self) -> Target:
        """The model's gates, but where it has noisy ones that will do, none without noise."""
        singles, pairs = (
            {n for n in self._model.basis_gates if _gate_width(n) == k} for k in (1, 2)
        )
        singles = self._noisy_gates(1) & {"u", "u3"} or singles
        target, noisy = Target(num_qubits=self._count), self._noisy_gates(2)
        for name in sorted(singles | (noisy or pairs) | {"reset", "measure"}):
            places = product(range(self._count), repeat=_STANDARD[name].num_qubits)
            allowed = [where for where in places if len(set(where)) == len(where)]
            if name in noisy and name not in self._model._default_quantum_errors:
                allowed = [
                    where for where in allowed if where in self._model._local_quantum_errors[name]
                ]
            if allowed:
                target.add_instruction(_STANDARD[name], dict.fromkeys(allowed))
        if not is_connected(target):
            raise ValueError(
                f"noise_model's two-qubit errors must connect qubits 0 to {self._count - 1}: pass "
                "its backend too"
            )
        return target

    def _channel(self, instruction: Any) -> Instruction:
        error = instruction._quantum_error
        if error.id not in self._channels:
            matrix = SuperOp(error.to_quantumchannel()).data
            self._channels[error.id] = Instruction("superop", error.num_qubits, 0, [matrix])
        return self._channels[error.id]
