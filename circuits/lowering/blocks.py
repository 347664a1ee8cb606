"""The few small circuits that every run of a reservoir is made of."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction, Parameter

from qrecall.circuits.listing import Angles
from qrecall.circuits.lowering import inputs
from qrecall.circuits.lowering.between import between_steps, qubit_count
from qrecall.circuits.synthesis.step import Step
from qrecall.reservoirs._support.arrays import Integers
from qrecall.reservoirs.model.channels import Channel
from qrecall.reservoirs.model.cycle import Cycle

StepAngles = Sequence[float | Parameter]


@dataclass(frozen=True, eq=False)
class Blocks:
    """A step is `inject`, and then for each virtual node `evolve`, `repetitions` times over.

    `within` follows each reading but the last, and `between` that one. `leave` turns the working
    basis into the sites' own, before a measurement or at the end. A step's angles are those of
    `inject`, or for a driven reservoir of `evolve`.
    """

    inject: QuantumCircuit
    evolve: QuantumCircuit
    repetitions: int
    between: QuantumCircuit
    leave: QuantumCircuit
    within: QuantumCircuit

    @classmethod
    def of(cls, cycle: Cycle, step: Step, channels: bool = False) -> Blocks:
        """Stage by stage. The synthesis has already lowered the motion.

        With `channels` the jumps are such, and the caller supplies any input but a rotation.
        """
        qubits, stage = qubit_count(cycle, channels), cycle.replace
        inject = inputs.resets(stage, step.code, qubits, cycle.statistics == "fermion")
        if stage.is_rotation or not channels:
            inject.compose(inputs.preparation(stage, step.code, qubits), inplace=True)
        evolve = step.joined(step.simulated if channels else step.pieces, qubits)
        cycle = step.working(cycle)
        measuring = cycle.channel.measuring if cycle.measures_within else Channel()
        between, within = (
            between_steps(cycle, each, qubits) for each in (cycle.channel, measuring)
        )
        return cls(
            inject, evolve, step.repetitions, between, step.joined(step.frame, qubits), within
        )

    def map(self, change: Callable[[QuantumCircuit], QuantumCircuit]) -> Blocks:
        names = "inject", "evolve", "between", "leave", "within"
        return replace(self, **{name: change(getattr(self, name)) for name in names})

    @property
    def qubits(self) -> int:
        return int(self.inject.num_qubits)

    @property
    def unread_bits(self) -> int:
        """For the measurements within a user's own circuit."""
        return int(self.evolve.num_clbits)

    def step_size(self, nodes: int) -> int:
        evolution = nodes * self.repetitions * len(self.evolve) + (nodes - 1) * len(self.within)
        return len(self.inject) + evolution + len(self.between)

    @cached_property
    def _injection(self) -> tuple[list[CircuitInstruction], Angles]:
        turning = [
            value for gate in self.inject if gate.is_parameterized() for value in gate.params
        ]
        parameters = inputs.step_parameters(self.inject.num_parameters)
        return list(self.inject.data), Angles.of(turning, parameters)

    def injection(self, angles: Sequence[float]) -> list[CircuitInstruction]:
        """`inject` for these angles, far quicker than assigning its parameters."""
        gates, turning = self._injection
        values = iter(turning(np.array([angles]))[0].tolist())
        return [
            gate.replace(params=[next(values) for _ in gate.params])
            if gate.is_parameterized()
            else gate
            for gate in gates
        ]

    def feed(self, circuit: QuantumCircuit, angles: StepAngles) -> None:
        """Append the start of a step."""
        circuit.compose(assigned(self.inject, angles), inplace=True, copy=False)

    def evolve_to_next_node(
        self, circuit: QuantumCircuit, angles: StepAngles, unread: Sequence[Any] | None = None
    ) -> None:
        """A circuit's own measurements go to the bits `unread`, by default the very last ones."""
        bits = circuit.clbits[circuit.num_clbits - self.unread_bits :] if unread is None else unread
        evolve = assigned(self.evolve, angles)
        for _ in range(self.repetitions):
            circuit.compose(evolve, clbits=bits, inplace=True, copy=False)

    def measure(self, circuit: QuantumCircuit, record: int, is_last: bool = True) -> None:
        """Append what follows a reading, with its outcomes in this group of classical bits."""
        block = self.between if is_last else self.within
        clbits = range(record * block.num_clbits, (record + 1) * block.num_clbits)
        circuit.compose(block, clbits=clbits, inplace=True, copy=False)


def assigned(block: QuantumCircuit, angles: StepAngles) -> QuantumCircuit:
    if not block.num_parameters:
        return block
    values = dict(zip(inputs.step_parameters(len(angles)), angles, strict=True))
    return block.assign_parameters(values, strict=False, flat_input=True)


def opening(step: Step, occupations: Integers, qubits: int) -> QuantumCircuit:
    """From |0⟩ to these occupations, in the working basis. The inputs will be reset."""
    if step.prepare:
        return step.joined(step.prepare(occupations), qubits)
    circuit = QuantumCircuit(qubits)
    step.code.load(circuit, occupations)
    if occupations.any():
        circuit.compose(step.joined(step.frame, qubits).inverse(), inplace=True)
    return circuit
