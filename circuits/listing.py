"""A Qiskit circuit as the plain operations that the native engines run."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Gate, Parameter
from qiskit.quantum_info import Kraus, SuperOp
from qiskit.transpiler import TranspilerError

from qrecall.circuits.lowering.gates.transpiler import transpile
from qrecall.reservoirs._support import checks
from qrecall.reservoirs._support.arrays import Array, Floats
from qrecall.reservoirs.model.dynamics.instructions import Flip, Listing, Process, Turn

_PROCESSES = {
    "reset": np.array([[1, 0, 0, 1], [0] * 4, [0] * 4, [0] * 4], float),
    "measure": np.diag([1.0, 0, 0, 1]),
}


def plain_operations(circuit: QuantumCircuit) -> QuantumCircuit:
    """U and CX gates, resets, channels, and measurements into one bit each.

    Gates are decomposed, since an evolution gate's own matrix is not what its gates do.
    """
    if circuit.count_ops().keys() <= {"u", "cx"} and not circuit.parameters and not circuit.clbits:
        return QuantumCircuit(circuit.num_qubits).compose(circuit)
    # Barriers hold the places of all else, which the transpiler might not know or might move.
    gates, others = (
        QuantumCircuit(circuit.num_qubits, global_phase=circuit.global_phase),
        list[Any](),
    )
    for each in circuit.data:
        qubits = [circuit.find_bit(qubit).index for qubit in each.qubits]
        if isinstance(each.operation, Gate):
            gates.append(each.operation, qubits, copy=False)
        elif each.name not in ("barrier", "delay"):
            gates.barrier(*qubits, label=str(len(others)))
            others.append((each.operation, qubits))
    lowered = gates
    if gates.count_ops().keys() - {"u", "cx", "barrier"}:
        try:
            lowered = transpile(
                gates, basis_gates=["u", "cx"], optimization_level=0, qubits_initially_zero=False
            )
        except TranspilerError as error:
            raise ValueError(
                f"each gate must have a definition in standard gates, and finite angles: {error}"
            ) from error
    measured = [index for index, (operation, _) in enumerate(others) if operation.name == "measure"]
    bits = {str(index): [bit] for bit, index in enumerate(measured)}
    phase = 0 if circuit.parameters else lowered.global_phase
    plain = QuantumCircuit(circuit.num_qubits, len(bits), global_phase=phase)
    for each in lowered.data:
        if each.name != "barrier":
            plain.append(each.operation, [lowered.find_bit(qubit).index for qubit in each.qubits])
        elif each.label:
            plain.append(*others[int(each.label)], bits.get(each.label, []), copy=False)
    return plain


def listing_of(
    circuit: QuantumCircuit, parameters: Sequence[Parameter], repetitions: int = 1
) -> Listing:
    """The inputs' columns are the values of `parameters`."""
    circuit = plain_operations(circuit)
    instructions, index = list(circuit.data), {qubit: k for k, qubit in enumerate(circuit.qubits)}
    fixed_count = sum(each.name == "u" and not each.is_parameterized() for each in instructions)
    operations: list[Any] = []
    fixed, varying = list[Any](), list[Any]()
    for each in instructions:
        qubits = tuple(map(index.__getitem__, each.qubits))
        if each.name == "cx":
            operations.append(Flip(*qubits))
        elif each.name != "u":
            operations.append(Process(qubits, _process(each.operation)))
        elif each.is_parameterized():
            operations.append(Turn(qubits[0], fixed_count + len(varying)))
            varying.append(each.params)
        else:
            operations.append(Turn(qubits[0], len(fixed)))
            fixed.append(each.params)
    angles = Angles.of([angle for row in varying for angle in row], parameters)
    table = np.array(fixed, float).reshape(-1, 3)
    listed = circuit.num_qubits, tuple(operations), table, angles.in_threes
    return Listing(*listed, repetitions, bool(angles.curved))


def _process(operation: Any) -> Array:
    if operation.name in _PROCESSES:
        return _PROCESSES[operation.name]
    if operation.name == "superop":
        by_columns = operation.params[0]
    else:
        by_columns = SuperOp(Kraus(list(operation.params))).data
    # Flattening by rows in place of columns exchanges K ⊗ K* for K* ⊗ K.
    return np.conj(by_columns)


@dataclass(frozen=True, eq=False)
class Angles:
    """Many parameter expressions, for many rows of values at once."""

    offsets: Floats
    slopes: Floats
    curved: dict[int, Any]
    """The expressions that are not linear, by their place."""
    parameters: tuple[Parameter, ...]

    @classmethod
    def of(cls, expressions: Sequence[Any], parameters: Sequence[Parameter]) -> Angles:
        column = {parameter: index for index, parameter in enumerate(parameters)}
        offsets, slopes = np.zeros(len(expressions)), np.zeros((len(column), len(expressions)))
        curved, line_of = {}, cache(_line)
        for place, expression in enumerate(expressions):
            if (line := line_of(expression)) is None:
                curved[place] = expression
                continue
            offsets[place] = line[0]
            for parameter, slope in line[1].items():
                slopes[column[parameter], place] = slope
        return cls(offsets, slopes, curved, tuple(parameters))

    def __call__(self, inputs: Floats) -> Floats:
        """[row of inputs, expression]."""
        angles = inputs[:, : len(self.slopes)] @ self.slopes + self.offsets
        found: dict[Any, Array] = {}
        for place, expression in self.curved.items():
            if expression not in found:
                found[expression] = self._curve(expression, inputs)
            angles[:, place] = found[expression]
        return angles

    def in_threes(self, inputs: Floats) -> Floats:
        return self(inputs).reshape(len(inputs), len(self.offsets) // 3, 3)

    def _curve(self, expression: Any, inputs: Floats) -> Floats:
        own = sorted(expression.parameters, key=str)
        rows = inputs[:, [self.parameters.index(parameter) for parameter in own]].tolist()
        values = np.array([_value(expression, dict(zip(own, row, strict=True))) for row in rows])
        if (bad := ~np.isfinite(values) | (abs(values.imag) > checks.HERMITIAN_TOLERANCE)).any():
            raise ValueError(
                f"inputs must give the circuit real angles; {expression} is not one at "
                f"{dict(zip(map(str, own), rows[bad.argmax()], strict=True))}: rescale them"
            )
        return values.real


def _value(expression: Any, values: dict[Parameter, float]) -> complex:
    try:
        return complex(expression.bind(values))
    except ZeroDivisionError, RuntimeError, TypeError:
        return complex("nan")


def _line(expression: Any) -> tuple[float, dict[Parameter, float]] | None:
    """Its value at zero and its slopes, if it is linear."""
    own = list(getattr(expression, "parameters", ()))
    if not own:
        return float(expression), {}
    if re.search(r"[a-z]\(|\*\*", str(expression)):
        return None
    offset = _value(expression, dict.fromkeys(own, 0.0))
    slopes = {
        each: _value(expression, {**dict.fromkeys(own, 0.0), each: 1.0}) - offset for each in own
    }
    # Without functions and powers it is rational, and agrees with a line at scattered points only
    # if it is one.
    for point in np.random.default_rng(0).uniform(0.5, 1, (4, len(own))) * [[1], [-1], [99], [-99]]:
        expected = offset + sum(slopes[each] * at for each, at in zip(own, point, strict=True))
        found = _value(expression, dict(zip(own, point.tolist(), strict=True)))
        size = abs(offset) + abs(point).max() * sum(map(abs, slopes.values()))
        if not abs(found - expected.real) <= 1e-13 * (size + abs(offset) * abs(point).max()):
            return None
    return offset.real, {each: slope.real for each, slope in slopes.items()}
