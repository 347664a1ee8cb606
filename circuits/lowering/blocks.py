"""The few small circuits that every run of a reservoir is made of."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction, Parameter, ParameterExpression

from qrecall.circuits.lowering.between import between_steps, qubit_count
from qrecall.circuits.lowering.inputs import replacement
from qrecall.circuits.synthesis.step import Step
from qrecall.reservoirs._support.arrays import Integers
from qrecall.reservoirs.model.cycle import Cycle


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
    def of(cls, cycle: Cycle, step: Step) -> Blocks:
        """Stage by stage. The synthesis has already lowered the motion."""
        qubits = qubit_count(cycle)
        inject = replacement(cycle.replace, step.code, qubits)
        evolve, leave = (step.joined(pieces, qubits) for pieces in (step.pieces, step.frame))
        return cls(inject, evolve, step.repetitions, between_steps(cycle), leave)

    def map(self, change: Callable[[QuantumCircuit], QuantumCircuit]) -> Blocks:
        names = "inject", "evolve", "between", "leave"
        return replace(self, **{name: change(getattr(self, name)) for name in names})

    @property
    def qubits(self) -> int:
        return int(self.inject.num_qubits)

    def step_size(self, nodes: int) -> int:
        return len(self.inject) + nodes * self.repetitions * len(self.evolve) + len(self.between)

    @cached_property
    def _injection(self) -> list[tuple[CircuitInstruction, int, list[tuple[float, float]]]]:
        """Each instruction, its input site, and the offset and slope of each turning parameter."""
        sites, found = list(self.inject.parameters), []
        for gate in self.inject.data:
            angles = [a for value in gate.params for a in getattr(value, "parameters", ())]
            ends = [[_at(value, angle) for angle in (0, 1)] for value in gate.params if angles]
            site = sites.index(angles[0]) if angles else 0
            found.append((gate, site, [(zero, one - zero) for zero, one in ends]))
        return found

    def injection(self, angles: Sequence[float]) -> list[CircuitInstruction]:
        """`inject` for these angles, far quicker than assigning its parameters."""
        return [
            gate.replace(params=[offset + slope * angles[site] for offset, slope in lines])
            if lines
            else gate
            for gate, site, lines in self._injection
        ]

    def feed(
        self, circuit: QuantumCircuit, angles: Sequence[float | Parameter], nodes: int
    ) -> None:
        """Append an injection and the evolution up to a virtual node."""
        circuit.compose(self.inject.assign_parameters(angles), inplace=True, copy=False)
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


def _at(value: float | ParameterExpression, angle: float) -> float:
    parameters = getattr(value, "parameters", None)
    return float(value.bind(dict.fromkeys(parameters, angle)) if parameters else value)  # type: ignore[union-attr]


def opening(step: Step, occupations: Integers, qubits: int) -> QuantumCircuit:
    """From |0⟩ to these occupations, in the working basis. The inputs will be reset."""
    if step.prepare:
        return step.joined(step.prepare(occupations), qubits)
    circuit = QuantumCircuit(qubits)
    step.code.load(circuit, occupations)
    if occupations.any():
        circuit.compose(step.joined(step.frame, qubits).inverse(), inplace=True)
    return circuit
