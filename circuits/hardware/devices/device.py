"""A few qubits of a backend, as a small device of their own."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from qiskit import QuantumCircuit, transpile
from qiskit.circuit.library import get_standard_gate_name_mapping
from qiskit.providers import BackendV2, Options
from qiskit.transpiler import Target

from qrecall.circuits.hardware.devices.placement import best_qubits, error_of, is_connected
from qrecall.circuits.lowering.routing import transpile_block
from qrecall.reservoirs._support import checks
from qrecall.reservoirs._support.arrays import Floats


def checked_backend(backend: Any) -> BackendV2:
    return checks.instance("backend", backend, BackendV2, "a Qiskit BackendV2, such as FakeFez()")


def calibration(target: Target) -> Any:
    """Every number that a device's noise and timing depend on."""

    def numbers(properties: Any, *names: str) -> list[float | None]:
        return [getattr(properties, name, None) for name in names]

    gates = {
        repr((name, where)): numbers(properties, "error", "duration")
        for name in target.operation_names
        for where, properties in target[name].items()
    }
    qubits = [numbers(each, "t1", "t2", "frequency") for each in target.qubit_properties or ()]
    return (
        target.num_qubits,
        target.dt,
        vars(target.timing_constraints()),
        qubits,
        sorted(gates.items()),
    )


class Device(BackendV2):
    """Qubit k here is the backend's `qubits[k]`, with its gates, errors and durations."""

    def __init__(self, backend: BackendV2, count: int, qubits: Sequence[int] | None = None) -> None:
        super().__init__(name=checked_backend(backend).name)
        whole = backend.target
        self.width = whole.num_qubits or count
        if self.width < count:
            raise ValueError(
                f"the circuit needs {count} qubits and {self.name} has {self.width}: use fewer "
                "sites or levels, or a larger device"
            )
        if "reset" not in whole.operation_names:
            raise ValueError(
                f"{self.name} has no reset instruction, which injection and jumps need: use a "
                "device that has one"
            )
        self.qubits = best_qubits(whole, count) if qubits is None else self._checked(qubits, count)
        self._target = _restricted(whole, self.qubits)
        if not is_connected(self._target):
            raise ValueError(f"qubits must be connected on {self.name}; got {list(self.qubits)}")
        self.most_circuits = backend.max_circuits
        self.repetition_delay = getattr(backend, "default_rep_delay", None)

    def _checked(self, qubits: Sequence[int], count: int) -> tuple[int, ...]:
        chosen = checks.distinct_integers("qubits", qubits)
        checks.every("qubits", chosen, chosen < self.width, f"be below {self.width}")
        if len(chosen) != count:
            raise ValueError(f"qubits must name {count} qubits; got {chosen.tolist()}")
        return tuple(chosen.tolist())

    @property
    def target(self) -> Target:
        return self._target

    @property
    def max_circuits(self) -> int | None:
        return self.most_circuits

    @classmethod
    def _default_options(cls) -> Options:
        return Options()

    def run(self, *_: Any, **__: Any) -> None:
        raise TypeError("a Device describes qubits: run circuits on the backend that it came from")

    @property
    def readout_errors(self) -> Floats:
        """[qubit, value]: the chance of reading the other value."""
        errors = [error_of(self.target, "measure", (qubit,)) for qubit in range(self.num_qubits)]
        return np.repeat(errors, 2).reshape(-1, 2)

    def lower(self, circuit: QuantumCircuit) -> QuantumCircuit:
        """In the device's instructions, with every wait written as a delay."""
        if not circuit.data:
            return circuit
        lowered = transpile_block(circuit, self.target)
        if "delay" not in self.target or not all(
            self._is_timed(name) for name in lowered.count_ops()
        ):
            return lowered
        scheduled = transpile(
            lowered,
            target=self.target,
            initial_layout=list(range(self.num_qubits)),
            optimization_level=0,
            scheduling_method="alap",
        )
        return QuantumCircuit(self.num_qubits, circuit.num_clbits).compose(scheduled)

    def _is_timed(self, name: str) -> bool:
        return all(
            getattr(known, "duration", None) is not None for known in self.target[name].values()
        )

    def widen(self, circuit: QuantumCircuit) -> QuantumCircuit:
        """The same circuit on the backend's own qubits."""
        wide = QuantumCircuit(self.width, name=circuit.name, metadata=circuit.metadata)
        wide.add_register(*circuit.cregs)
        wide.compose(circuit, self.qubits, inplace=True, copy=False)
        return wide


def _restricted(whole: Target, qubits: tuple[int, ...]) -> Target:
    place, standard = {qubit: k for k, qubit in enumerate(qubits)}, get_standard_gate_name_mapping()
    known = whole.qubit_properties
    part = Target(
        num_qubits=len(qubits),
        qubit_properties=[known[qubit] for qubit in qubits] if known else None,
        dt=whole.dt,
        **vars(whole.timing_constraints()),
    )
    for name in filter(standard.__contains__, whole.operation_names):
        operation = whole.operation_from_name(name)
        operation = standard[name] if isinstance(operation, type) else operation
        entries = {
            None if where is None else tuple(map(place.get, where)): properties
            for where, properties in whole[name].items()
            if where is None or (set(where) <= set(place) and error_of(whole, name, where) < 1)
        }
        if entries and operation.num_qubits <= min(2, len(qubits)):
            part.add_instruction(operation, entries, name=name)
    return part
