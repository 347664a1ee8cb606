"""Lays the parts of several scripts side by side on a chip, in its instructions.

A part is lowered once for all regions, however often it recurs. The runtime's gate twirling cannot
pass a rotation that lies between a two-qubit gate and a delay. So such gates at a part's end wait
for the next part, and merge with its first.
"""

import math
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count, takewhile
from typing import NamedTuple

import numpy as np
from qiskit import ClassicalRegister, QuantumCircuit
from qiskit.circuit import CircuitInstruction, Parameter, Qubit

from qrecall.circuits.hardware.budget import Cost, cost_of
from qrecall.circuits.hardware.design.fresh import with_fresh_qubits
from qrecall.circuits.hardware.design.script import CLOSING, Part, Script, Vacant, angle, column_of
from qrecall.circuits.hardware.devices.chip import Chip, mark_physical
from qrecall.circuits.hardware.devices.placement import bonds_of
from qrecall.reservoirs._support.arrays import Integers


@dataclass(frozen=True, eq=False)
class Segment:
    """A part on all regions, scheduled. Its first `read` bits are a reading, region by region."""

    circuit: QuantumCircuit
    columns: Integers
    """Each parameter's place among the angles, from its step's first. The last step's are < 0."""
    read: int
    opens: bool
    chip: Chip

    @cached_property
    def cost(self) -> Cost:
        return cost_of(self.circuit, self.chip)

    @cached_property
    def readers(self) -> Integers:
        """[region, bit]: the chip's qubit that is measured."""
        gates, find = self.circuit.get_instructions("measure"), self.circuit.find_bit
        found = {find(gate.clbits[0]).index: find(gate.qubits[0]).index for gate in gates}
        regions = len(self.chip.regions)
        qubits = np.array([found[bit] for bit in range(self.read)], int)
        return qubits.reshape(regions, self.read // regions)


class _Lowered(NamedTuple):
    body: QuantumCircuit
    tail: QuantumCircuit
    read: int


class Cursor(NamedTuple):
    """What a run's past means for its next part."""

    vacant: tuple[Vacant, ...]
    """By member."""
    fresh: tuple[frozenset[int], ...]
    """The spare qubits that are left, by region."""
    last: Hashable
    """The part before, by its key among the lowered ones."""


class Assembler:
    """Region r runs script r modulo their number, with that script's `columns` of the angles."""

    def __init__(self, chip: Chip, scripts: Sequence[Script], columns: Integers) -> None:
        self.chip, self._scripts, self._columns = chip, scripts, columns
        self.width = int(columns.max(initial=-1)) + 1
        """A step's angles."""
        own, regions = scripts[0].qubits, len(chip.regions)
        spares = frozenset(range(own, chip.size))
        self.start = Cursor((frozenset(range(own)),) * len(scripts), (spares,) * regions, None)
        self._moves: dict[tuple[Cursor, Hashable], tuple[Cursor, Segment]] = {}
        self._lowered: dict[Hashable, tuple[_Lowered, tuple[frozenset[int], ...]]] = {}
        self._segments: dict[Hashable, Segment] = {}

    def run(self, cursor: Cursor, keys: Iterable[Hashable]) -> tuple[Cursor, list[Segment]]:
        segments = []
        for key in keys:
            if (cursor, key) not in self._moves:
                self._moves[cursor, key] = self._move(cursor, key)
            cursor, segment = self._moves[cursor, key]
            segments.append(segment)
        return cursor, segments

    def _move(self, cursor: Cursor, key: Hashable) -> tuple[Cursor, Segment]:
        pairs = zip(self._scripts, cursor.vacant, strict=True)
        parts, vacant = zip(*(script.pruned(key, own) for script, own in pairs), strict=True)
        name = parts, cursor.fresh
        if name not in self._lowered:
            self._lowered[name] = self._lower(parts, cursor.fresh, key == CLOSING)
        lowered, fresh = self._lowered[name]
        if (cursor.last, name) not in self._segments:
            tail = None if cursor.last is None else self._lowered[cursor.last][0].tail
            self._segments[cursor.last, name] = self._segment(tail, lowered, parts[0].opens)
        return Cursor(vacant, fresh, name), self._segments[cursor.last, name]

    def _lower(
        self, parts: Sequence[Part], fresh: Sequence[frozenset[int]], is_last: bool
    ) -> tuple[_Lowered, tuple[frozenset[int], ...]]:
        size, regions, left = self.chip.size, len(fresh), list(fresh)
        own, read = [parts[r % len(parts)] for r in range(regions)], parts[0].read
        unread = np.cumsum([regions * read] + [part.circuit.num_clbits - read for part in own])
        whole = QuantumCircuit(size * regions, int(unread[-1]))
        for region, part in enumerate(own):
            # The columns from `width` on are this step's, so that those below can be the last's.
            columns = self._columns[region % len(parts)] + self.width
            circuit = _renamed(part.circuit, dict(enumerate(columns.tolist())))
            if size > circuit.num_qubits:
                circuit, left[region] = with_fresh_qubits(
                    circuit, size, self._bonds(region), fresh[region]
                )
            bits = [
                *range(region * read, (region + 1) * read),
                *range(*unread[region : region + 2]),
            ]
            qubits = range(region * size, (region + 1) * size)
            whole.compose(circuit, qubits, bits, inplace=True, copy=False)
        whole = self.chip.native(whole)
        if not (parts[0].measured or is_last):
            return _Lowered(*_split(whole), regions * read), tuple(left)
        measured = [r * size + qubit for r, part in enumerate(own) for qubit in part.measured]
        ending = QuantumCircuit(whole.num_qubits, len(measured)).compose(whole)
        for bit, qubit in enumerate(measured):
            ending.measure(qubit, bit)
        return _Lowered(ending, ending.copy_empty_like(), len(measured)), tuple(left)

    def _bonds(self, region: int) -> dict[int, list[int]] | None:
        bonds, size = bonds_of(self.chip.target), self.chip.size
        return bonds and {k: [n % size for n in bonds[region * size + k]] for k in range(size)}  # type: ignore[return-value]

    def _segment(self, tail: QuantumCircuit | None, lowered: _Lowered, opens: bool) -> Segment:
        circuit = lowered.body
        if tail:
            earlier = {k + self.width: k for k in range(self.width)} if opens else {}
            circuit = circuit.compose(_renamed(tail, earlier), clbits=[], front=True)
            circuit = self.chip.joined(circuit)
        circuit = self.chip.scheduled(circuit).copy()
        # With parameters in it, a long run's phase would grow into one huge expression.
        circuit.global_phase = 0
        columns = np.array([column_of(p) - self.width for p in circuit.parameters], int)
        return Segment(circuit, columns, lowered.read, opens, self.chip)


def _renamed(circuit: QuantumCircuit, columns: dict[int, int]) -> QuantumCircuit:
    if not (columns and circuit.parameters):
        return circuit
    # Through new parameters, since the old names and the new may overlap.
    between = {p: Parameter(f"was_{p.name}") for p in circuit.parameters}
    renamed = circuit.assign_parameters(between)
    new = {between[p]: angle(columns[column_of(p)]) for p in between}
    renamed.assign_parameters(new, inplace=True)
    return renamed


def _split(circuit: QuantumCircuit) -> tuple[QuantumCircuit, QuantumCircuit]:
    """The circuit, and apart from it the one-qubit gates at its end that must wait."""
    ends: dict[Qubit, list[int]] = {qubit: [] for qubit in circuit.qubits}
    tails: list[int] = []
    for index in reversed(range(len(circuit))):
        gate = circuit.data[index]
        if len(gate.qubits) > 1 or gate.name in ("reset", "measure"):
            waiting = [k for q in gate.qubits for k in _waiting(circuit, ends.pop(q, []))]
            # An input stays with its reset, where fermion trajectories look for it.
            if gate.name != "reset" or not any(circuit.data[k].is_parameterized() for k in waiting):
                tails += waiting
            if not ends:
                break
        elif gate.qubits[0] in ends:
            ends[gate.qubits[0]].append(index)
    gates: list[CircuitInstruction] = [circuit.data[index] for index in sorted(tails)]
    tail, body = QuantumCircuit(circuit.num_qubits), circuit.copy()
    for gate in gates:
        tail._append(gate)
    for index in sorted(tails, reverse=True):
        del body.data[index]
    return body, tail


def _waiting(circuit: QuantumCircuit, last_first: list[int]) -> list[int]:
    """Of a qubit's last gates. Twirling passes Clifford gates, and relaxation commutes with rz.

    So after a hop only the phase waits, and the qubit idles in the basis of its occupation.
    """
    phases = list(takewhile(lambda k: circuit.data[k].name == "rz", last_first))
    others = (circuit.data[k] for k in last_first[len(phases) :])
    return phases if all(map(_is_clifford, others)) else last_first


def _is_clifford(gate: CircuitInstruction) -> bool:
    if gate.name != "rz" or gate.is_parameterized():
        return gate.name in ("sx", "x")
    return abs(math.remainder(gate.params[0], math.pi / 2)) < 1e-12


@dataclass(frozen=True, eq=False)
class Program:
    """Segments in their order, with `width` angles a step."""

    segments: Sequence[Segment]
    width: int

    @cached_property
    def firsts(self) -> Integers:
        """For each segment, the place of its step's first angle."""
        return (np.cumsum([segment.opens for segment in self.segments]) - 1) * self.width

    @cached_property
    def used(self) -> Integers:
        """The angles that it takes. One that only turns by zero leaves no gate."""
        pairs = zip(self.firsts, self.segments, strict=True)
        return np.unique(np.concatenate([first + segment.columns for first, segment in pairs]))

    @property
    def unread(self) -> int:
        return sum(segment.circuit.num_clbits - segment.read for segment in self.segments)

    @property
    def readers(self) -> Integers:
        """[reading, region, bit]."""
        return np.array([segment.readers for segment in self.segments if segment.read])

    def circuit(self, register: str, unread: str) -> QuantumCircuit:
        """On the backend's qubits, with its readings in one register."""
        chip = self.segments[0].chip
        read = sum(segment.read for segment in self.segments)
        circuit = QuantumCircuit(chip.width, name=register)
        circuit.add_register(ClassicalRegister(read, register))
        if self.unread:
            circuit.add_register(ClassicalRegister(self.unread, unread))
        # Zero-padded, because OpenQASM 3 gives parameters back in the order of their names.
        digits = len(str(self.used.max(initial=0)))
        parameters = {k: Parameter(f"angle_{k:0{digits}}") for k in self.used.tolist()}
        named = {segment: chip.with_variants(segment.circuit) for segment in set(self.segments)}
        bits, other_bits = count(), count(read)
        for first, segment in zip(self.firsts, self.segments, strict=True):
            own = named[segment]
            if own.parameters:
                own = own.assign_parameters([parameters[k] for k in first + segment.columns])
            clbits = [next(bits if k < segment.read else other_bits) for k in range(own.num_clbits)]
            _extend(circuit, own, list(chip.qubits), clbits)
        return mark_physical(circuit)


def _extend(
    circuit: QuantumCircuit, more: QuantumCircuit, qubits: list[int], bits: list[int]
) -> None:
    if hasattr(circuit._data, "native_extend"):
        # What `compose` ends with. Before that it makes every delay anew, which doubles the time.
        circuit._data.native_extend(more._data, qubits=qubits, clbits=bits)
    else:
        circuit.compose(more, qubits, bits, inplace=True, copy=False)
