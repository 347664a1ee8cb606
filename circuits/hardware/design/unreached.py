"""Drops the gates that no input has reached.

A run starts in |0⟩, so until an input gets there the state of a few qubits is known. Whenever it is
a product again, as the vacuum is after a hop, one-qubit gates can stand for all that came before.
"""

from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction, Gate, Qubit
from qiskit.quantum_info import Operator

from qrecall.reservoirs._support.arrays import Complexes

_LARGEST_KNOWN = 6
_ROUNDING = 1e-13


@dataclass(eq=False)
class _Known:
    """A few qubits' state, as the product that they began in and the gates since."""

    start: dict[Qubit, Complexes]
    state: Complexes
    """An axis for each qubit of `start`."""
    gates: list[CircuitInstruction] = field(default_factory=list)

    @classmethod
    def alone(cls, qubit: Qubit, state: Complexes) -> _Known:
        return cls({qubit: state}, state)

    def apply(self, gate: CircuitInstruction) -> None:
        matrix = Operator(gate.operation).data if gate.matrix is None else gate.matrix
        axes = [list(self.start).index(qubit) for qubit in reversed(gate.qubits)]
        moved = np.moveaxis(self.state, axes, range(len(axes)))
        result = (matrix @ moved.reshape(len(matrix), -1)).reshape(moved.shape)
        self.state = np.moveaxis(result, range(len(axes)), axes)
        self.gates.append(gate)

    def factors(self) -> list[Complexes] | None:
        """Each qubit's state, if they are a product."""
        peak: Any = np.unravel_index(abs(self.state).argmax(), self.state.shape)
        lines = [self.state[(*peak[:k], slice(None), *peak[k + 1 :])] for k in range(len(peak))]
        rebuilt = np.ones(()) / self.state[peak] ** (len(lines) - 1)
        for line in lines:
            rebuilt = np.multiply.outer(rebuilt, line)
        if abs(rebuilt - self.state).max() > _ROUNDING:
            return None
        return [line / np.linalg.norm(line) for line in lines]

    @property
    def is_vacant(self) -> bool:
        return not self.gates and all(abs(one) < _ROUNDING for _, one in self.start.values())

    def write(self, circuit: QuantumCircuit) -> None:
        for qubit, (zero, one) in self.start.items():
            if abs(one) >= _ROUNDING:
                circuit.u(
                    2 * np.arctan2(abs(one), abs(zero)), np.angle(one) - np.angle(zero), 0, qubit
                )
        for gate in self.gates:
            circuit._append(gate)


def without_unreached(
    circuit: QuantumCircuit, vacant: frozenset[int]
) -> tuple[QuantumCircuit, frozenset[int]]:
    """The circuit for a start with these qubits in |0⟩, and those that it leaves in |0⟩."""
    if not vacant:
        return circuit, vacant
    empty = np.array([1, 0], complex)
    known = {qubit: _Known.alone(qubit, empty) for qubit in map(circuit.qubits.__getitem__, vacant)}
    result, done = circuit.copy_empty_like(), 0
    for gate in circuit.data:
        if not known:
            break
        done += 1
        groups = list(dict.fromkeys(known[qubit] for qubit in gate.qubits if qubit in known))
        if groups and gate.name == "reset" and len(groups[0].start) == 1:
            known[gate.qubits[0]] = _Known.alone(gate.qubits[0], empty)
        elif groups and _is_known(gate, known, groups):
            joined = groups[0]
            for other in groups[1:]:
                state = np.multiply.outer(joined.state, other.state)
                joined = _Known(joined.start | other.start, state, joined.gates + other.gates)
            joined.apply(gate)
            factors = joined.factors() if len(gate.qubits) > 1 or len(joined.start) == 1 else None
            for index, qubit in enumerate(joined.start):
                known[qubit] = joined if factors is None else _Known.alone(qubit, factors[index])
        else:
            for group in groups:
                group.write(result)
                for qubit in group.start:
                    del known[qubit]
            result._append(gate)
    for group in dict.fromkeys(known.values()):
        group.write(result)
    for gate in islice(circuit.data, done, None):
        result._append(gate)
    return result, frozenset(circuit.find_bit(q).index for q in known if known[q].is_vacant)


def _is_known(gate: CircuitInstruction, known: dict[Qubit, _Known], groups: list[_Known]) -> bool:
    return (
        all(qubit in known for qubit in gate.qubits)
        and isinstance(gate.operation, Gate)
        and not gate.is_parameterized()
        and sum(len(group.start) for group in groups) <= _LARGEST_KNOWN
    )
