"""What circuits cost on a device, and how they are shared out among jobs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from qiskit import QuantumCircuit

from qrecall.circuits.hardware.devices.device import Device
from qrecall.circuits.hardware.devices.placement import duration_of, error_of, idle_error
from qrecall.circuits.hardware.plan import Pub
from qrecall.circuits.synthesis.step import two_qubit_gates
from qrecall.reservoirs._support import checks
from qrecall.reservoirs._support.quotas import TooLargeError

USUAL_REPETITION_DELAY = 250e-6
# Control-system instructions for each of a circuit's, from IBM's guide "Job limits".
_CONTROL_WEIGHTS = {"rz": 1, "delay": 1, "sx": 2, "x": 2, "measure": 10, "reset": 17}
_OTHER_WEIGHT, _START_WEIGHT = 5, 50


@dataclass(frozen=True, kw_only=True)
class JobLimits:
    """What one job may hold. The defaults are IBM's documented limits, which change.

    Args:
        executions: Circuits, counted for each row of parameters, times shots.
        seconds: Time on the device.
        instructions: Control-system instructions on one qubit.
        two_qubit_gates: In one circuit.
    """

    executions: int = 10_000_000
    seconds: int = 3 * 3600
    instructions: int = 26_800_000
    two_qubit_gates: int = 5_000_000

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            checks.integer(name, value, 1)


class Cost(NamedTuple):
    duration: float
    fidelity: float
    instructions: int
    two_qubit_gates: int


def cost_of(circuit: QuantumCircuit, device: Device) -> Cost:
    """Of one shot of a lowered circuit."""
    target, index = device.target, {qubit: k for k, qubit in enumerate(circuit.qubits)}
    clocks, weights, fidelity = [0.0] * len(index), [_START_WEIGHT] * len(index), 1.0
    for gate in circuit.data:
        where = tuple(index[qubit] for qubit in gate.qubits)
        if gate.name == "delay":
            seconds = gate.params[0] * (target.dt if gate.operation.unit == "dt" else 1)
            fidelity *= 1 - idle_error(target, where[0], seconds)
        else:
            seconds = duration_of(target, gate.name, where)
            fidelity *= 1 - error_of(target, gate.name, where)
        end = max(clocks[qubit] for qubit in where) + seconds
        for qubit in where:
            clocks[qubit] = end
            weights[qubit] += _CONTROL_WEIGHTS.get(gate.name, _OTHER_WEIGHT)
    return Cost(max(clocks), fidelity, max(weights), two_qubit_gates(circuit))


def seconds_a_shot(cost: Cost, device: Device) -> float:
    return cost.duration + (device.repetition_delay or USUAL_REPETITION_DELAY)


def share_out(
    pubs: Sequence[Pub], costs: Sequence[Cost], shots: int, device: Device, limits: JobLimits
) -> tuple[list[Pub], list[list[int]]]:
    """The pubs, split by rows where they must be, and which of them go in each job."""
    names = "executions", "seconds", "circuits", "instructions"
    room = np.array(
        [limits.executions, limits.seconds, device.max_circuits or 2**62, limits.instructions],
        float,
    )
    split: list[Pub] = []
    jobs: list[list[int]] = [[]]
    left = room.copy()
    for pub in pubs:
        cost, done = costs[pub.circuit], 0
        a_row = np.array([shots, shots * seconds_a_shot(cost, device), 1])
        needs = zip(
            (*names, "two_qubit_gates"),
            (*a_row, cost.instructions, cost.two_qubit_gates),
            (*room, limits.two_qubit_gates),
            strict=True,
        )
        for name, needed, most in needs:
            if needed > most:
                raise TooLargeError(
                    f"one circuit takes {needed:,.0f} {name}, and a job's limit is {most:,.0f}: "
                    "use fewer shots, a shorter window or a larger tolerance"
                )
        while done < len(pub.times):
            rows = int(min(len(pub.times) - done, *(left[:3] // a_row)))
            if rows < 1 or cost.instructions > left[3]:
                jobs.append([])
                left = room.copy()
                continue
            left -= [*(rows * a_row), cost.instructions]
            jobs[-1].append(len(split))
            split.append(
                pub._replace(
                    times=pub.times[done : done + rows], angles=pub.angles[done : done + rows]
                )
            )
            done += rows
    return split, jobs
