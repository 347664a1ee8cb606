"""Noise written into circuits as channels, so that nothing later can drop or misplace it."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction, Gate, Instruction, Parameter
from qiskit.circuit.library import UnitaryGate, get_standard_gate_name_mapping
from qiskit.providers import BackendV2
from qiskit.quantum_info import Kraus, SuperOp
from qiskit.transpiler import Target
from qiskit_aer.noise import NoiseModel
from qiskit_aer.utils import insert_noise

from qrecall.circuits.hardware.devices.channels import channel_after
from qrecall.circuits.hardware.devices.chip import Chip, Qubits
from qrecall.circuits.hardware.devices.placement import is_connected
from qrecall.circuits.lowering.gates.routing import transpile_block
from qrecall.circuits.measurement.operations import Fused, superoperator
from qrecall.reservoirs._support.arrays import Complexes, Floats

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

    def __init__(self, count: int, chip: Chip | None, model: Any = None) -> None:
        self.chip, self._count, self._channels = chip, count, dict[Any, Any]()
        self._model: Any = given_noise(chip.backend) if chip and model is None else model

    @classmethod
    def placed(cls, count: int, backend: BackendV2 | None, model: Any, qubits: Qubits) -> Noise:
        """For a simulation, which repeats one step and so cannot do without resets."""
        chip = None if backend is None else Chip(backend, count, qubits)
        if chip and "reset" not in chip.target:
            raise ValueError(
                f"{chip.name} has no reset instruction, which injection and jumps need: use a "
                "device that has one, or predict an Experiment, which takes fresh qubits instead"
            )
        return cls(count, chip, model)

    @property
    def details(self) -> dict[str, Any]:
        where = {} if self.chip is None else {"qubits": self.chip.qubits}
        return {**where, "readout_errors": self.readout_errors}

    @property
    def _named(self) -> Sequence[int]:
        """The qubits as a user's model numbers them."""
        return self.chip.qubits if self.chip else range(self._count)

    @cached_property
    def readout_errors(self) -> Floats:
        """[qubit, true value]."""
        if self.chip and self._model is None:
            return self.chip.readout_errors
        errors = np.zeros((self._count, 2))
        for k, qubit in enumerate(self._named):
            # NoiseModel has no public way to look one error up.
            local, default = self._model._local_readout_errors, self._model._default_readout_error
            if error := local.get((qubit,), default):
                errors[k] = 1 - np.diagonal(error.probabilities)
        return errors

    def __call__(self, circuit: QuantumCircuit) -> QuantumCircuit:
        """The circuit in the noisy instructions, each followed by its channel."""
        if not circuit.data:
            return circuit
        if self.chip is None:
            return self.inserted(transpile_block(circuit, self._model_target()))
        return self.inserted(self.chip.lower(circuit))

    def inserted(self, lowered: QuantumCircuit) -> QuantumCircuit:
        """With each instruction's channel after it, and in place of each delay."""
        plain = QuantumCircuit(self._count, lowered.num_clbits).compose(lowered)
        result = plain.copy_empty_like()
        for gate in self._by_calibration(plain) if self._model is None else self._by_model(plain):
            if gate.name == "xx_plus_yy":
                # Aer has no such gate.
                gate = gate.replace(operation=UnitaryGate(gate.matrix))
            if gate.name != "delay":
                result._append(gate)
        return result

    def fused(self, lowered: QuantumCircuit, read: int, parameters: Sequence[Parameter]) -> Fused:
        """`inserted`, multiplied out."""
        if self._model is None:
            return Fused(lowered, read, parameters, self._calibrated_channel)
        return Fused(self.inserted(lowered), read, parameters)

    def _calibrated_channel(self, gate: CircuitInstruction, qubits: tuple[int, ...]) -> Any:
        key = gate.name, qubits, gate.name == "delay" and gate.params[0]
        if key not in self._channels:
            self._channels[key] = channel_after(self.chip.target, gate, qubits)  # type: ignore[union-attr]
        return self._channels[key]

    def _by_calibration(self, circuit: QuantumCircuit) -> Iterator[CircuitInstruction]:
        place, made = {qubit: k for k, qubit in enumerate(circuit.qubits)}, {}
        for gate in circuit.data:
            yield gate
            channel = self._calibrated_channel(gate, tuple(map(place.__getitem__, gate.qubits)))
            if channel is not None:
                if id(channel) not in made:
                    made[id(channel)] = _as_instruction(superoperator(channel))
                yield CircuitInstruction(made[id(channel)], gate.qubits)

    def _by_model(self, circuit: QuantumCircuit) -> Iterator[CircuitInstruction]:
        self._require_effect(circuit)
        wide = QuantumCircuit(self.chip.width if self.chip else self._count, circuit.num_clbits)
        wide.compose(circuit, self._named, inplace=True)
        # Relaxation during delays is one of the model's passes, which Aer runs the same way.
        if passes := self._model._pass_manager():
            wide = passes.run(wide)
        place = {wide.qubits[k]: own for k, own in zip(self._named, circuit.qubits, strict=True)}
        for gate in insert_noise(wide, self._model).data:
            if gate.name == "quantum_channel":
                gate = gate.replace(operation=self._channel(gate.operation))
            yield gate.replace(qubits=[place[qubit] for qubit in gate.qubits])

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
            self._channels[error.id] = _as_instruction(SuperOp(error.to_quantumchannel()).data)
        return self._channels[error.id]


def _as_instruction(matrix: Complexes) -> Instruction:
    return Instruction("superop", len(matrix).bit_length() // 2, 0, [matrix])
