"""Builds an experiment's plan and circuits, for a reservoir or a network."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from qiskit import ClassicalRegister, QuantumCircuit
from qiskit.providers import BackendV2

from qrecall.circuits.hardware import protocols
from qrecall.circuits.hardware.budget import JobLimits, cost_of, seconds_a_shot, share_out
from qrecall.circuits.hardware.devices.device import Device
from qrecall.circuits.hardware.plan import ONES, ZEROS, Plan, Pub, Report
from qrecall.circuits.hardware.protocols import Trunk
from qrecall.circuits.lowering.between import qubit_count
from qrecall.circuits.lowering.blocks import Blocks, opening
from qrecall.circuits.lowering.code import Code
from qrecall.circuits.lowering.inputs import input_angles
from qrecall.circuits.measurement.settings import Measuring, measuring_of
from qrecall.circuits.potts.gates import NetworkGates, checked_trotter
from qrecall.circuits.potts.sequence import circuits_by_time
from qrecall.circuits.synthesis.step import Synthesis, require_gates
from qrecall.reservoirs._support import checks
from qrecall.reservoirs._support.arrays import Floats, Integers
from qrecall.reservoirs._support.quotas import require_memory
from qrecall.reservoirs.model.observables import ObservableSet
from qrecall.reservoirs.model.operators import projector
from qrecall.reservoirs.model.reservoir import Reservoir
from qrecall.reservoirs.potts.evolution import Request

Window = int | Literal["auto"] | None
Built = tuple[Plan, list[QuantumCircuit]]
_ANGLE_BYTES = 64
"""As a Python number and as JSON."""


@dataclass(frozen=True)
class Planner:
    backend: BackendV2
    qubits: Sequence[int] | None
    synthesis: Synthesis
    shots: int
    calibrate: bool
    limits: JobLimits

    def for_reservoir(
        self, reservoir: Reservoir, inputs: Floats, window: Window, start: Integers
    ) -> Built:
        cycle = reservoir.cycle
        code, channel, nodes = Code.of(cycle), cycle.channel, cycle.nodes
        angles = input_angles(cycle.replace, inputs)
        device = Device(self.backend, qubit_count(cycle), self.qubits)
        measuring = measuring_of(cycle.statistics, code, cycle.observables)
        record = (
            None if isinstance(window, int) else measuring.within(code.qubits_of(*channel.measured))
        )
        if window == "auto":
            window = None if record else protocols.remembered_window(reservoir)
        length = min(window or len(inputs), len(inputs))
        copies = 1 if record else len(measuring.settings) * nodes
        require_memory(
            _ANGLE_BYTES * inputs.size * (1 if record else copies * length),
            f"an experiment with {len(inputs):,} inputs",
            "pass fewer inputs or a shorter window",
        )
        step = self.synthesis.step(cycle)
        blocks = Blocks.of(cycle, step)
        padded = length < len(inputs) and not start.any() and cycle.conserves_number
        rounds = 1 if record or padded else (length + 1) // 2
        size = rounds * blocks.step_size(nodes) + len(blocks.leave)
        # The device's instructions and delays are about three times as many.
        advice = "pass a shorter window, fewer observables or a larger tolerance"
        require_gates(3 * copies * length * size, advice)
        blocks, first = blocks.map(device.lower), device.lower(opening(step, start, blocks.qubits))
        trunks: Iterable[Trunk] = protocols.restarts(blocks, first, angles, nodes, length, padded)
        if record:
            measuring = measuring._replace(settings=[record])
            trunks = [protocols.running(blocks, first, angles)]
        return self._built(
            device,
            trunks,
            measuring,
            (reservoir.feature_names, len(inputs)),
            channel.strength if record else None,
            window=window and length,
            window_error=protocols.window_error(reservoir, inputs, length, start),
            synthesis_error=step.details["error"],
        )

    def for_network(self, request: Request) -> Built:
        network = request.network
        gates = NetworkGates(request, checked_trotter(self.synthesis), channels=False)
        device = Device(self.backend, gates.qubits, self.qubits)
        scale = network.sites * (network.levels - 1)
        overlaps: Any = tuple(
            sum(int(u) / scale * projector(*where) for where, u in np.ndenumerate(matches))
            for matches in np.moveaxis(network.matches, 2, 0)
        )
        names = tuple(f"m{index}" for index in range(len(overlaps)))
        measuring = measuring_of("boson", gates.code, ObservableSet(names, overlaps))
        trunks = (
            Trunk(circuit, 0, np.array([[time]]), np.empty((1, 0)))
            for time, circuit in enumerate(circuits_by_time(gates, request.start, device.lower))
        )
        shape = names, len(request.times)
        return self._built(
            device, trunks, measuring, shape, None, window=None, synthesis_error=gates.formula.error
        )

    def _built(
        self,
        device: Device,
        trunks: Iterable[Trunk],
        measuring: Measuring,
        shape: tuple[tuple[str, ...], int],
        running_strength: float | None,
        **known: Any,
    ) -> Built:
        """With `running_strength`, the trunks' own measurements are the readings."""
        count = device.num_qubits
        endings = [device.lower(setting.circuit(count)) for setting in measuring.settings]
        circuits: list[QuantumCircuit] = []
        pubs, costs = [], []
        for trunk in trunks:
            for index, ending in enumerate(endings):
                pubs.append(Pub(len(circuits), index, *trunk[1:]))
                circuits.append(
                    trunk.circuit if running_strength else _measured(trunk.circuit, ending)
                )
                costs.append(cost_of(circuits[-1], device))
        for value, setting in enumerate((ZEROS, ONES) if self.calibrate else ()):
            pubs.append(Pub(len(circuits), setting, 0, np.zeros((1, 0), int), np.empty((1, 0))))
            circuits.append(device.lower(_calibration(count, value)))
            costs.append(cost_of(circuits[-1], device))
        pubs, jobs = share_out(pubs, costs, self.shots, device, self.limits)
        longest = max(
            range(len(costs)), key=lambda k: (costs[k].two_qubit_gates, costs[k].duration)
        )
        report = Report(
            device=device.name,
            qubits=list(device.qubits),
            settings=len(endings),
            circuits=sum(len(pub.times) for pub in pubs),
            executions=self.shots * sum(len(pub.times) for pub in pubs),
            jobs=len(jobs),
            depth=circuits[longest].depth(lambda gate: gate.name != "delay"),
            two_qubit_gates=costs[longest].two_qubit_gates,
            duration=costs[longest].duration,
            total_duration=sum(
                self.shots * len(pub.times) * seconds_a_shot(costs[pub.circuit], device)
                for pub in pubs
            ),
            fidelity=costs[longest].fidelity,
            **known,
        )
        strength = running_strength or 1.0
        plan = Plan(
            _key(pubs, [circuits[longest], *endings], shape[0], device),
            *shape,
            measuring,
            strength,
            list(range(count)) if strength == 1 else [count - 1] * count,
            device.readout_errors,
            self.shots,
            pubs,
            jobs,
            report,
        )
        return plan, [
            device.widen(_named(circuits[pub.circuit], plan, k)) for k, pub in enumerate(pubs)
        ]


def checked_window(window: Any) -> Window:
    if window is None or (isinstance(window, str) and window == "auto"):
        return None if window is None else "auto"
    if isinstance(window, str):
        raise ValueError(
            f'window must be a number, "auto", or None for the beginning; got {window!r}'
        )
    return checks.integer("window", window, 1)


def _measured(trunk: QuantumCircuit, ending: QuantumCircuit) -> QuantumCircuit:
    """The ending's bits come first; the trunk's, if any, follow."""
    circuit = QuantumCircuit(trunk.num_qubits, ending.num_clbits + trunk.num_clbits)
    circuit.compose(trunk, clbits=circuit.clbits[ending.num_clbits :], inplace=True, copy=False)
    circuit.compose(ending, inplace=True, copy=False)
    return circuit


def _calibration(qubits: int, value: int) -> QuantumCircuit:
    circuit = QuantumCircuit(qubits, qubits)
    if value:
        circuit.x(circuit.qubits)
    circuit.measure(circuit.qubits, circuit.clbits)
    return circuit


def _named(circuit: QuantumCircuit, plan: Plan, pub: int) -> QuantumCircuit:
    """With registers whose names tie every result to its pub and its experiment."""
    width = plan.width(plan.pubs[pub])
    named = QuantumCircuit(circuit.num_qubits, name=plan.register(pub))
    named.add_register(ClassicalRegister(width, plan.register(pub)))
    if circuit.num_clbits > width:
        named.add_register(ClassicalRegister(circuit.num_clbits - width, f"unread_{plan.key}"))
    named.compose(circuit, inplace=True, copy=False)
    return named


def _key(
    pubs: list[Pub], circuits: list[QuantumCircuit], names: tuple[str, ...], device: Device
) -> str:
    digest = hashlib.sha256(repr((names, device.name, device.qubits)).encode())
    for pub in pubs:
        digest.update(pub.times.tobytes() + pub.angles.tobytes())
    for circuit in circuits:
        # Wire by wire, since the order of gates on different qubits varies between transpilations.
        wires: dict[Any, list[str]] = {qubit: [] for qubit in circuit.qubits}
        for gate in circuit.data:
            for place, qubit in enumerate(gate.qubits):
                wires[qubit].append(f"{gate.name}{place}{list(map(str, gate.params))}")
        digest.update(repr(list(wires.values())).encode())
    return digest.hexdigest()[:8]
