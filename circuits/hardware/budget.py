"""What circuits cost on a device, and how they are shared out among jobs."""

import math
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from qiskit import QuantumCircuit

from qrecall.circuits.hardware.devices.calibration import duration_of, error_of, idle_error
from qrecall.circuits.hardware.devices.chip import Chip
from qrecall.circuits.hardware.plan import Pub
from qrecall.reservoirs._support import checks
from qrecall.reservoirs._support.arrays import Floats
from qrecall.reservoirs._support.quotas import TooLargeError

USUAL_REPETITION_DELAY = 250e-6
JOB_OVERHEAD = 2.0
"""Seconds, from IBM's guide "Workload usage"."""
# Control-system instructions for each of a circuit's, from IBM's guide "Job limits".
_CONTROL_WEIGHTS = {"rz": 1, "delay": 1, "sx": 2, "x": 2, "measure": 10, "reset": 17}
_OTHER_WEIGHT, _START_WEIGHT = 5, 50


@dataclass(frozen=True, kw_only=True)
class JobLimits:
    """The most that one job on a device may hold. An `Experiment` splits its work to fit.

    The defaults are IBM's documented limits, which change from time to time.

    Args:
        executions: The most shots in a job, summed over its circuits and their rows of parameters.
        seconds: The most time that a job may take on the device.
        instructions: The most instructions of the control system on any one qubit in a job.
        two_qubit_gates: The most two-qubit gates in one circuit.

    Examples:
        >>> from qiskit.providers.fake_provider import GenericBackendV2
        >>> from qrecall import Experiment, Reservoir
        >>> pair, small = Reservoir.random("fermion", 2, seed=1), JobLimits(executions=5000)
        >>> job = Experiment(pair, [0.2], GenericBackendV2(2, seed=0), shots=4000, limits=small)
        >>> job.report.circuits, job.report.jobs
        (2, 2)
    """

    executions: int = 10_000_000
    seconds: int = 3 * 3600
    instructions: int = 26_800_000
    two_qubit_gates: int = 5_000_000

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            checks.integer(name, value, 1)


class Cost(NamedTuple):
    """Of one shot of a lowered circuit."""

    duration: float
    depth: int
    log_fidelities: Floats
    """By region."""
    two_qubit_gates: Floats
    """By region."""
    instructions: Floats
    """Of the control system, by qubit."""


def cost_of(circuit: QuantumCircuit, chip: Chip) -> Cost:
    target, index = chip.target, {qubit: k for k, qubit in enumerate(circuit.qubits)}
    clocks, depths, weights = [0.0] * len(index), [0] * len(index), [0] * len(index)
    logs, pairs = [0.0] * len(chip.regions), [0] * len(chip.regions)
    coherence, known = target.qubit_properties or [None] * len(index), dict[Any, Any]()
    for gate in circuit.data:
        key = gate.name, gate.qubits
        if key not in known:
            where = tuple(index[qubit] for qubit in gate.qubits)
            own = (look_up(target, gate.name, where) for look_up in (duration_of, error_of))
            known[key] = where[0], where[-1], _CONTROL_WEIGHTS.get(gate.name, _OTHER_WEIGHT), *own
        a, b, weight, seconds, error = known[key]
        if key[0] == "delay":
            seconds = gate.params[0] * (target.dt or 1)
            error = idle_error(coherence[a], seconds)
        else:
            depths[a] = depths[b] = max(depths[a], depths[b]) + 1
        clocks[a] = clocks[b] = max(clocks[a], clocks[b]) + seconds
        logs[a // chip.size] += math.log1p(-error)
        weights[a] += weight
        if a != b:
            weights[b] += weight
            pairs[a // chip.size] += 1
    return Cost(max(clocks), max(depths), *map(np.array, (logs, pairs, weights)))


def total(costs: Iterable[tuple[Cost, int]]) -> Cost:
    """Of circuits in a row, each this many times."""
    scaled = ([value * count for value in cost] for cost, count in costs)
    return Cost(*map(sum, zip(*scaled, strict=True)))  # type: ignore[arg-type]


def seconds_between_shots(chip: Chip, repetition_delay: float | None = None) -> float:
    """The delay, and the reset with which a shot begins."""
    if repetition_delay is None:
        repetition_delay = chip.repetition_delay or USUAL_REPETITION_DELAY
    return repetition_delay + duration_of(chip.backend.target, "reset", chip.qubits[:1])


class Schedule(NamedTuple):
    shots: int
    pubs: list[Pub]
    jobs: list[list[int]]
    seconds: list[float]
    """Of each job, by IBM's estimate: its overhead, and each shot with the time between them."""


@dataclass(frozen=True)
class Workload:
    """Circuits that are yet to be given their shots."""

    pubs: Sequence[Pub]
    costs: Sequence[Cost]
    between_shots: float
    chip: Chip
    limits: JobLimits

    def _seconds_a_shot(self, pub: Pub) -> float:
        return self.costs[pub.circuit].duration + self.between_shots

    def within(self, seconds: float, shots: int | None) -> Schedule:
        """With the most shots that the seconds pay for, or with these if they do."""
        rounds = sum(len(pub.times) * self._seconds_a_shot(pub) for pub in self.pubs)
        longest = max(map(self._seconds_a_shot, self.pubs))
        most = min(self.limits.executions, self.limits.seconds / longest, self.chip.most_shots)
        # More shots may take more jobs, whose overhead leaves less for shots.
        candidates = range(1, int(min(most, seconds / rounds)) + 1)
        fitting = bisect_right(candidates, seconds, key=lambda n: sum(self.scheduled(n).seconds))
        schedule = self.scheduled(shots or max(fitting, 1))
        if sum(schedule.seconds) > seconds:
            fewer = f"shots={fitting:_} or less, " * bool(fitting)
            raise ValueError(
                f"seconds must be at least {math.ceil(10 * sum(schedule.seconds)) / 10:,}, which "
                f"{schedule.shots:,} shot(s) of each circuit take; got {seconds:g}: pass {fewer}"
                "fewer inputs or fewer observables"
            )
        return schedule

    def scheduled(self, shots: int) -> Schedule:
        """The pubs, split by rows where they must be, and which of them go in each job."""
        names, limits = ("executions", "seconds", "circuits", "instructions"), self.limits
        room = np.array(
            [
                limits.executions,
                limits.seconds,
                self.chip.max_circuits or 2**62,
                limits.instructions,
            ],
            float,
        )
        schedule, left = Schedule(shots, [], [[]], [JOB_OVERHEAD]), room.copy()
        for pub in self.pubs:
            cost, done = self.costs[pub.circuit], 0
            a_row = np.array([shots, shots * self._seconds_a_shot(pub), 1])
            instructions = _START_WEIGHT + cost.instructions.max()
            needs = zip(
                (*names, "two_qubit_gates"),
                (*a_row, instructions, cost.two_qubit_gates.sum()),
                (*room, limits.two_qubit_gates),
                strict=True,
            )
            for name, needed, most in needs:
                if needed > most:
                    raise TooLargeError(
                        f"one circuit takes {needed:,.0f} {name}, and a job's limit is "
                        f"{most:,.0f}: use fewer shots, fewer inputs in a circuit (by a shorter "
                        "window or series), or a larger tolerance"
                    )
            while done < len(pub.times):
                rows = int(min(len(pub.times) - done, *(left[:3] // a_row)))
                if rows < 1 or instructions > left[3]:
                    schedule.jobs.append([])
                    schedule.seconds.append(JOB_OVERHEAD)
                    left = room.copy()
                    continue
                left -= [*(rows * a_row), instructions]
                part, done = slice(done, done + rows), done + rows
                schedule.jobs[-1].append(len(schedule.pubs))
                schedule.seconds[-1] += float(rows * a_row[1])
                schedule.pubs.append(pub._replace(times=pub.times[part], angles=pub.angles[part]))
        return schedule
