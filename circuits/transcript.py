"""A circuit with parameters, resets and channels as plain data, and back. Reading runs no code."""

import ast
import operator
import re
from collections.abc import Sequence
from typing import Any
from uuid import uuid4

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterExpression, ParameterVector
from qiskit.quantum_info import Kraus

from qrecall.circuits.listing import _value

_ARITHMETIC = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    # An integer's power could have no end of digits.
    ast.Pow: lambda base, power: (float(base) if isinstance(base, int) else base) ** power,
}
_FUNCTIONS = {name: name for name in ("sin", "cos", "tan", "exp", "log", "abs", "sign")} | {
    "asin": "arcsin",
    "acos": "arccos",
    "atan": "arctan",
    "conj": "conjugate",
}


def transcript(plain: QuantumCircuit) -> list[Any]:
    """Each operation's name, arguments and qubits. An angle that varies is a formula in u[k]."""
    columns = ParameterVector("u", plain.num_parameters)
    # In two stages, since Qiskit refuses a name that the circuit still has.
    renamed = plain.assign_parameters(list(ParameterVector(uuid4().hex, len(columns))))
    renamed.assign_parameters(list(columns), inplace=True)
    rows = [
        [
            each.name,
            [_written(argument, columns) for argument in each.params],
            [renamed.find_bit(qubit).index for qubit in each.qubits],
        ]
        for each in renamed.data
    ]
    # A parameter that only turns the global phase still has its column.
    if getattr(renamed.global_phase, "parameters", None):
        rows.append(["phase", [_written(renamed.global_phase, columns)], []])
    return rows


def from_transcript(qubits: int, columns: int, rows: Sequence[Any]) -> QuantumCircuit:
    circuit, inputs = QuantumCircuit(qubits, 1), ParameterVector("u", columns)
    for name, given, places in rows:
        arguments = [_parsed(each, inputs) if isinstance(each, str) else each for each in given]
        if name == "phase":
            (circuit.global_phase,) = arguments
        elif name == "kraus":
            circuit.append(Kraus(arguments), places)
        elif name == "measure":
            circuit.measure(*places, 0)
        else:
            {"u": circuit.u, "cx": circuit.cx, "reset": circuit.reset}[name](*arguments, *places)
    return circuit


def _written(argument: Any, columns: ParameterVector) -> Any:
    if not isinstance(argument, ParameterExpression) or not argument.parameters:
        return argument if isinstance(argument, np.ndarray) else float(argument)
    # Qiskit does not promise that a formula's text means the same, so that is checked.
    text = re.sub(r"(?<=\d)i\b", "j", str(argument))
    own = sorted(argument.parameters, key=str)
    # The text leaves out a parameter whose weight is 0, which still has its column.
    text += "".join(f" + 0*{each}" for each in own if str(each) not in text)
    pair = argument, _parsed(text, columns)
    for point in np.random.default_rng(0).uniform(0, 1, (3, len(own))) * [[1], [-1], [3]]:
        values = dict(zip(own, point.tolist(), strict=True))
        before, after = (_value(each, {k: values[k] for k in each.parameters}) for each in pair)
        if not before.imag and abs(after - before) > 1e-9 * (1 + abs(before)):
            raise ValueError(f"the angle {text} has no exact form in a file: write it more simply")
    return text


def _parsed(text: str, columns: ParameterVector) -> Any:
    def value(node: ast.expr) -> Any:
        match node:
            case ast.Constant(int() | float() | complex() as number):
                return number
            case ast.Subscript(ast.Name("u"), ast.Constant(int(column))) if column < len(columns):
                return columns[column]
            case ast.UnaryOp(ast.USub(), operand):
                return -value(operand)
            case ast.BinOp(left, sign, right) if type(sign) in _ARITHMETIC:
                return _ARITHMETIC[type(sign)](value(left), value(right))
            case ast.Call(ast.Name(name), [inner], []) if name in _FUNCTIONS:
                return getattr(value(inner), _FUNCTIONS[name])()
        raise SyntaxError

    try:
        return value(ast.parse(text, mode="eval").body)
    except SyntaxError, RecursionError, ArithmeticError:
        raise ValueError(f"an angle must be a formula in u[k]; got {text!r:.200}") from None
