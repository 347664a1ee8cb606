"""The few small circuits that every run of a reservoir is made of."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction, Parameter, ParameterExpression

from qrecall.circuits.encoding import Encoding
from qrecall.circuits.step import Step
from qrecall.reservoirs.arrays import Integers
from qrecall.reservoirs.model import Reservoir

ANGLE = Parameter("angle")


def qubit_count(reservoir: Reservoir) -> int:
    """The sites' qubits, and one ancilla after them if the channel between steps needs it."""
    return Encoding.of(reservoir).qubits + (reservoir.channel.strength < 1)


@dataclass(frozen=True, eq=False)
class Blocks:
    """A step is `inject`, then `evolve` `repetitions` times for each virtual node, then `between`.

    `leave` turns the working basis into the sites' own, before a measurement or at the end.
    """

    inject: QuantumCircuit
    evolve: QuantumCircuit
    repetitions: int
    between: QuantumCircuit
    leave: QuantumCircuit

    @classmethod
    def of(cls, reservoir: Reservoir, step: Step) -> Blocks:
        qubits = qubit_count(reservoir)
        inject = QuantumCircuit(qubits)
        step.encoding.inject(inject, ANGLE, reservoir.excitation)
        evolve, leave = (step.joined(pieces, qubits) for pieces in (step.pieces, step.frame))
        return cls(inject, evolve, step.repetitions, _between(reservoir, qubits), leave)

    def map(self, change: Callable[[QuantumCircuit], QuantumCircuit]) -> Blocks:
        names = "inject", "evolve", "between", "leave"
        return replace(self, **{name: change(getattr(self, name)) for name in names})

    @property
    def qubits(self) -> int:
        return int(self.inject.num_qubits)

    def step_size(self, nodes: int) -> int:
        return len(self.inject) + nodes * self.repetitions * len(self.evolve) + len(self.between)

    @cached_property
    def _injection(self) -> list[tuple[CircuitInstruction, list[tuple[float, float]] | None]]:
        """Each instruction, with the offset and slope of its parameters if they hold the angle."""

        def line(value: float | ParameterExpression) -> tuple[float, float]:
            if not isinstance(value, ParameterExpression):
                return value, 0.0
            offset, one = (float(value.assign(ANGLE, angle)) for angle in (0, 1))
            return offset, one - offset

        return [
            (gate, list(map(line, gate.params)) if gate.is_parameterized() else None)
            for gate in self.inject.data
        ]

    def injection(self, angle: float) -> list[CircuitInstruction]:
        """`inject` for one angle, far quicker than assigning its parameter."""
        return [
            gate.replace(params=[offset + slope * angle for offset, slope in lines])
            if lines
            else gate
            for gate, lines in self._injection
        ]

    def feed(self, circuit: QuantumCircuit, angle: float | Parameter, nodes: int) -> None:
        """Append an injection and the evolution up to a virtual node."""
        circuit.compose(self.inject.assign_parameters([angle]), inplace=True, copy=False)
        for _ in range(nodes):
            self.evolve_to_next_node(circuit)

    def evolve_to_next_node(self, circuit: QuantumCircuit) -> None:
        for _ in range(self.repetitions):
            circuit.compose(self.evolve, inplace=True, copy=False)

    def measure(self, circuit: QuantumCircuit, record: int) -> None:
        """Append `between`, with its outcomes in this group of classical bits."""
        bits = self.between.num_clbits
        clbits = range(record * bits, (record + 1) * bits)
        circuit.compose(self.between, clbits=clbits, inplace=True, copy=False)


def opening(step: Step, occupations: Integers, qubits: int) -> QuantumCircuit:
    """From |0⟩ to these occupations, in the working basis. Site 0 is about to be reset."""
    if step.prepare:
        return step.joined(step.prepare(occupations), qubits)
    circuit = QuantumCircuit(qubits)
    step.encoding.load(circuit, occupations)
    if occupations[1:].any():
        circuit.compose(step.joined(step.frame, qubits).inverse(), inplace=True)
    return circuit


def _between(reservoir: Reservoir, qubits: int) -> QuantumCircuit:
    channel, encoding = reservoir.channel, Encoding.of(reservoir)
    measured, ancilla = encoding.qubits_of(*channel.measured), encoding.qubits
    circuit = QuantumCircuit(qubits, len(measured))
    for bit, qubit in enumerate(measured):
        if channel.strength == 1:
            circuit.measure(qubit, bit)
            continue
        # The ancilla leans towards the qubit's value: Ry(θ)|0⟩ or its mirror image, cos θ = g.
        circuit.ry(math.acos(channel.strength), ancilla)
        circuit.cx(qubit, ancilla)
        circuit.measure(ancilla, bit)
        circuit.reset(ancilla)
    return circuit
