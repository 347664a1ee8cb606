"""A few qubits of a backend, as a small device of their own."""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit.library import CXGate
from qiskit.providers import BackendV2, Options
from qiskit.transpiler import Layout, PassManager, Target, TranspileLayout
from qiskit.transpiler.passes import (
    ALAPScheduleAnalysis,
    ConstrainedReschedule,
    Optimize1qGatesDecomposition,
    PadDelay,
)

from qrecall.circuits.hardware.devices.calibration import (
    completed,
    empty_like,
    error_of,
    quicker_variants,
    readout_errors,
)
from qrecall.circuits.hardware.devices.native import TUNABLE, with_tunable_gates
from qrecall.circuits.hardware.devices.packing import Packer, with_spares
from qrecall.circuits.hardware.devices.placement import Group, Terrain, bonds_of, is_connected
from qrecall.circuits.lowering.gates.routing import transpile_block
from qrecall.circuits.lowering.gates.transpiler import transpile
from qrecall.reservoirs._support import checks
from qrecall.reservoirs._support.arrays import Floats

Regions = list[tuple[int, ...]]
Qubits = Sequence[int] | Sequence[Sequence[int]] | None


def checked_backend(backend: Any) -> BackendV2:
    return checks.instance("backend", backend, BackendV2, "a Qiskit BackendV2, such as FakeFez()")


class Chip(BackendV2):
    """Qubit k here is the backend's `qubits[k]`, with its gates, errors and durations.

    Args:
        count: The qubits of one region. Those of the next region follow them.
        qubits: One region, or a list of them. By default the best ones.
        copies: How many regions; with `or_more`, as many as are worth their noise.
        spares: The qubits that a region resets, in order, where the device has no reset. Each
            adds a spare qubit to the region.
        quick: Of "measure" and "reset", those to run as the device's quickest kind.
    """

    def __init__(
        self,
        backend: BackendV2,
        count: int,
        qubits: Qubits = None,
        *,
        copies: int = 1,
        or_more: bool = False,
        spares: Sequence[int] = (),
        quick: Collection[str] = (),
    ) -> None:
        super().__init__(name=checked_backend(backend).name)
        self.backend, self.size = backend, count + len(spares)
        self.variants = quicker_variants(backend.target, quick)
        self._whole = completed(backend.target, self.variants)
        self.width = backend.target.num_qubits or self.size * copies
        if qubits is None:
            self.regions = self._placed(count, copies, or_more, spares)
        else:
            self.regions = self._checked(qubits, count, spares)
        self.qubits = sum(self.regions, ())
        self._target = _restricted(self._whole, self.regions)
        if not is_connected(self._target, len(self.regions)):
            shown = np.squeeze(self.regions).tolist()
            raise ValueError(f"qubits must be connected on {self.name}; got {shown}")
        self.repetition_delay = getattr(backend, "default_rep_delay", None)

    def _placed(self, count: int, copies: int, or_more: bool, spares: Sequence[int]) -> Regions:
        packer = Packer(self._whole, self.width, count, spares)
        fits = self.size <= self.width
        found = (packer.worthwhile if or_more else packer.regions)(copies) if fits else []
        if spares and not found:
            raise ValueError(
                f"{self.name} has no reset instruction, and no room for the {len(spares):,} fresh "
                "qubits that would stand in for it: use a device that has one, or fewer steps in a "
                "circuit, by a shorter window, fewer inputs or a network's coarser formula"
            )
        if not fits:
            raise ValueError(
                f"the circuit needs {count} qubits and {self.name} has {self.width}: use fewer "
                "sites or levels, or a larger device"
            )
        if not found:
            raise ValueError(
                f"the device has no {count} connected, working qubits: use fewer sites or levels"
            )
        if len(found) < copies:
            raise ValueError(
                f"copies, or an ensemble's size, must be at most {len(found)}, the regions of "
                f"{self.size} qubits that fit on {self.name} without touching; got {copies:,}"
            )
        return [region.qubits for region in found]

    def _checked(self, qubits: Any, count: int, spares: Sequence[int]) -> Regions:
        given = np.atleast_2d(checks.integer_array("qubits", qubits))
        chosen = checks.distinct_integers("qubits", given.ravel())
        checks.every("qubits", chosen, chosen < self.width, f"be below {self.width}")
        if given.shape[1:] not in ((count,), (self.size,)):
            raise ValueError(f"qubits must name {count} qubits; got {np.squeeze(given).tolist()}")
        regions: Regions = list(map(tuple, given.tolist()))
        if given.shape[1] == self.size:
            return regions
        terrain = Terrain(self._whole, self.width)
        for index, line in enumerate(regions):
            taken = set(sum(regions, ())) - set(line)
            steps = terrain.steps(terrain.costs.keys() - taken)
            grown = with_spares(Group(0, line), steps, spares) if set(line) <= set(steps) else None
            if grown is None:
                raise ValueError(
                    f"{self.name} has no reset instruction, so qubits must have {len(spares)} "
                    f"fresh ones within reach; got {list(line)}"
                )
            regions[index] = grown.qubits
        return regions

    def region(self, index: int) -> Chip:
        """One of its regions alone."""
        part: Any = Chip.__new__(Chip)
        kept = {name: value for name, value in vars(self).items() if name[0] != "_"}
        BackendV2.__init__(part, name=self.name)
        own = self.regions[index]
        vars(part).update(kept, regions=[own], qubits=own, _whole=self._whole)
        part._target = _restricted(self._whole, [own])
        return part

    @property
    def target(self) -> Target:
        return self._target

    @property
    def max_circuits(self) -> int | None:
        return self.backend.max_circuits

    @property
    def most_shots(self) -> float:
        """Of one circuit, where the backend has IBM's kind of configuration."""
        configuration = getattr(self.backend, "configuration", lambda: None)()
        return getattr(configuration, "max_shots", None) or np.inf

    @classmethod
    def _default_options(cls) -> Options:
        return Options()

    def run(self, *_: Any, **__: Any) -> None:
        raise TypeError("a Chip describes qubits: run circuits on the backend that it came from")

    @property
    def readout_errors(self) -> Floats:
        """[qubit, value]: the chance of reading the other value."""
        return readout_errors(self.backend, self._whole, self.qubits)

    def lower(self, circuit: QuantumCircuit) -> QuantumCircuit:
        """In the device's instructions, with every wait written as a delay."""
        return self.scheduled(self.native(circuit))

    def native(self, circuit: QuantumCircuit) -> QuantumCircuit:
        """In the device's instructions, with every qubit back in its place."""
        if not circuit.data:
            return circuit
        if TUNABLE.keys().isdisjoint(self.target.operation_names):
            return transpile_block(circuit, self.target)
        tuned = with_tunable_gates(transpile_block(circuit, self._fixed_gates), self.target)
        # Level 0 leaves the two-qubit gates and their angles as they are.
        lowered = transpile(
            tuned,
            target=self.target,
            initial_layout=list(range(circuit.num_qubits)),
            optimization_level=0,
            qubits_initially_zero=False,
        )
        return self.joined(_plain(lowered))

    @cached_property
    def _fixed_gates(self) -> Target:
        """Without the tunable gates, whose angles Qiskit would not keep in their range."""
        own = self.target
        fixed = empty_like(own, own.num_qubits, None)
        for name in (name for name in own.operation_names if name not in TUNABLE):
            fixed.add_instruction(own.operation_from_name(name), dict(own[name]), name=name)
        if bonds_of(fixed) == {}:
            bonds = bonds_of(own)
            pairs = None if bonds is None else {(a, b): None for a in bonds for b in bonds[a]}
            fixed.add_instruction(CXGate(), pairs)
        return fixed

    def joined(self, circuit: QuantumCircuit) -> QuantumCircuit:
        """With neighbouring one-qubit gates merged."""
        return Optimize1qGatesDecomposition(target=self.target)(circuit)

    def scheduled(self, circuit: QuantumCircuit) -> QuantumCircuit:
        """Every instruction as late as it can be, where the device says how long they take."""
        target = self.target
        if not circuit.data or "delay" not in target or circuit.count_ops().keys() - self._timed:
            return circuit
        passes = [ALAPScheduleAnalysis(target=target), PadDelay(target=target)]
        if max(target.acquire_alignment, target.pulse_alignment) > 1:
            passes.insert(1, ConstrainedReschedule(target=target))
        return _plain(PassManager(passes).run(circuit))

    @cached_property
    def _timed(self) -> set[str]:
        return {
            name
            for name in self.target.operation_names
            if all(getattr(p, "duration", None) is not None for p in self.target[name].values())
        }

    def with_variants(self, circuit: QuantumCircuit) -> QuantumCircuit:
        """With the quicker kinds of measurement and reset by their own names."""
        own = {k: self.backend.target.operation_from_name(v) for k, v in self.variants.items()}
        return with_operations(circuit, own)


def with_operations(circuit: QuantumCircuit, operations: dict[str, Any]) -> QuantumCircuit:
    """With each instruction of these names replaced."""
    if not operations:
        return circuit
    changed = circuit.copy_empty_like()
    for gate in circuit.data:
        is_kept = gate.name not in operations
        changed._append(gate if is_kept else gate.replace(operation=operations[gate.name]))
    return changed


def mark_physical(circuit: QuantumCircuit) -> QuantumCircuit:
    """Says that its qubits are the device's own. Only then does OpenQASM 3 write them as $25."""
    places = {qubit: k for k, qubit in enumerate(circuit.qubits)}
    # `layout` has no setter, and a pass manager would copy the whole circuit twice.
    circuit._layout = TranspileLayout(Layout(places), places, None, len(places), circuit.qubits)
    return circuit


def _plain(circuit: QuantumCircuit) -> QuantumCircuit:
    return QuantumCircuit(circuit.num_qubits, circuit.num_clbits).compose(circuit)


def _restricted(whole: Target, regions: Regions) -> Target:
    qubits, known = sum(regions, ()), whole.qubit_properties
    place, size = {qubit: k for k, qubit in enumerate(qubits)}, len(regions[0])
    part = empty_like(whole, len(qubits), [known[qubit] for qubit in qubits] if known else None)
    for name in whole.operation_names:
        entries: dict[Any, Any] = {}
        for where, properties in whole[name].items():
            if where is None:
                entries[None] = properties
            elif len(where) <= 2 and where[0] in place and where[-1] in place:
                own = tuple(map(place.__getitem__, where))
                if own[0] // size == own[-1] // size and error_of(whole, name, where) < 1:
                    entries[own] = properties
        operation = whole.operation_from_name(name)
        if entries and operation.num_qubits <= min(2, size):
            part.add_instruction(operation, entries, name=name)
    return part
