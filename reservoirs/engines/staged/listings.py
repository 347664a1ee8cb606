"""A circuit's listing as the kernel's instructions."""

import math
from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from qrecall.reservoirs._kernels.jit import compiled
from qrecall.reservoirs._support.arrays import Complexes, Floats, Integers
from qrecall.reservoirs.engines.staged.kernel import FIXED_TURN, FLIP, VARYING_TURN
from qrecall.reservoirs.engines.staged.machine import Assembler, Emit, Machine, Pattern
from qrecall.reservoirs.method import no_progress
from qrecall.reservoirs.model.dynamics.instructions import Flip, Listing, Process, Turn

_CALL_WORK = 2**15
"""What multiplying gates out costs in Python, in rows that a gate passes over."""


@compiled
def _multiply_turns(
    fixed: Floats, varying: Floats, starts: Integers, rows: Integers, out: Complexes
) -> None:
    """out[step, slot] is the product of the U gates in rows[starts[slot] : starts[slot + 1]]."""
    for step in range(len(out)):
        for slot in range(len(starts) - 1):
            a, b, c, d = 1 + 0j, 0j, 0j, 1 + 0j
            for row in rows[starts[slot] : starts[slot + 1]]:
                angles = fixed[row] if row < len(fixed) else varying[step, row - len(fixed)]
                if angles[2]:
                    phase = complex(math.cos(angles[2]), math.sin(angles[2]))
                    c, d = phase * c, phase * d
                if angles[0]:
                    cos, sin = math.cos(angles[0] / 2), math.sin(angles[0] / 2)
                    a, b, c, d = (
                        cos * a - sin * c,
                        cos * b - sin * d,
                        sin * a + cos * c,
                        sin * b + cos * d,
                    )
                if angles[1]:
                    phase = complex(math.cos(angles[1]), math.sin(angles[1]))
                    c, d = phase * c, phase * d
            out[step, slot, 0], out[step, slot, 1] = a, b
            out[step, slot, 2], out[step, slot, 3] = c, d


class Merged(NamedTuple):
    """Gates, with each qubit's turns between two CX as one matrix in a slot."""

    table: Integers
    """[gate]: its kind, its qubit, and its target or its slot."""
    listing: Listing
    slots: dict[int, tuple[Integers, Integers]]
    """For each kind of turn: where each slot starts in a list of the listing's rows, and that."""

    @classmethod
    def of(cls, listing: Listing, gates: Iterable[Any]) -> Merged:
        table, waiting = [], defaultdict[int, list[int]](list)
        slots: dict[int, list[list[int]]] = {FIXED_TURN: [], VARYING_TURN: []}

        def close(qubits: Iterable[int]) -> None:
            for qubit in qubits:
                if rows := waiting.pop(qubit, None):
                    kind = VARYING_TURN if max(rows) >= len(listing.fixed) else FIXED_TURN
                    table.append((kind, qubit, len(slots[kind])))
                    slots[kind].append(rows)

        for gate in gates:
            if isinstance(gate, Flip):
                close(gate)
                table.append((FLIP, *gate))
            else:
                waiting[gate.qubit].append(gate.row)
        close(list(waiting))
        flat = {
            kind: (np.cumsum([0, *map(len, own)]), np.array([r for s in own for r in s], np.int64))
            for kind, own in slots.items()
        }
        return cls(np.array(table, np.int64).reshape(-1, 3), listing, flat)

    def count(self, kind: int) -> int:
        return len(self.slots[kind][0]) - 1

    def matrices(self, kind: int, inputs: Floats | None = None) -> Floats:
        """[step, 8 · slot + number], for the fixed turns or, with inputs, for the others."""
        varying = np.zeros((1, 0, 3)) if inputs is None else self.listing.varying(inputs)
        out = np.empty((len(varying), self.count(kind), 4), complex)
        _multiply_turns(self.listing.fixed, varying, *self.slots[kind], out)
        return out.reshape(len(out), -1).view(float)

    def placed(self, assembler: Assembler) -> Integers:
        """`table`, with the places of the matrices in place of their slots."""
        places = {FIXED_TURN: assembler.held(self.matrices(FIXED_TURN)[0]), VARYING_TURN: 0}
        if count := self.count(VARYING_TURN):
            provider = partial(self.matrices, VARYING_TURN)
            places[VARYING_TURN] = assembler.provided(provider, 8 * count)
        table = self.table.copy()
        for kind, place in places.items():
            own = table[:, 0] == kind
            table[own, 2] = place + 8 * table[own, 2]
        return table


def assembled(assembler: Assembler, listing: Listing) -> Emit:
    """The listing acts on the lowest qubits of the assembler's matrix."""
    whole, parts = listing.is_unitary, []
    power, uses = (listing.repetitions, 1) if whole else (1, listing.repetitions)
    known: dict[Any, Emit] = {}
    for is_gate, group in groupby(listing.operations, lambda each: isinstance(each, Turn | Flip)):
        if is_gate:
            parts.append(_unitary(assembler, Merged.of(listing, group), power, uses))
            continue
        for process in group:
            assert isinstance(process, Process)
            key = process.qubits, process.matrix.tobytes()
            if key not in known:
                known[key] = assembler.linear(on_all_qubits(process, assembler.size))
            parts.append(known[key])

    def emit() -> None:
        for part in parts * uses:
            part()

    return emit


def _unitary(assembler: Assembler, merged: Merged, power: int, uses: int) -> Emit:
    """Gate by gate, or as one matrix where that is less work."""
    size, gates, varies = assembler.size, len(merged.table), merged.count(VARYING_TURN) > 0
    multiplying_out = varies * (_CALL_WORK / size**2 + gates + size * (power.bit_length() - 1))
    if uses * power * gates < uses * size / 2 + multiplying_out:
        return assembler.gates(np.tile(merged.placed(assembler), (power, 1)))
    own, states = Assembler(size), np.arange(size)
    own.gates(merged.placed(own), both_sides=False)()
    machine, pattern = Machine(own), Pattern.of([states], states, assembler.side)

    def packed(row: Floats) -> Floats:
        machine.matrix = np.eye(size)
        machine.advance(row[None], None, no_progress)
        return pattern.pack(np.linalg.matrix_power(machine.matrix, power))

    values = (lambda inputs: np.array(list(map(packed, inputs)))) if varies else packed(np.empty(0))
    return assembler.sandwich(pattern, size, values)


def on_all_qubits(process: Process, size: int) -> sparse.coo_array:
    """As a map on the whole matrix, flattened row by row."""
    qubits = size.bit_length() - 1
    bits = np.array([*process.qubits, *(qubits + qubit for qubit in process.qubits)])
    spread = (np.arange(len(process.matrix))[:, None] >> np.arange(len(bits)) & 1) @ (1 << bits)
    others = np.flatnonzero(np.arange(size**2) & spread[-1] == 0)
    rows, columns = np.nonzero(abs(process.matrix) > 1e-17)
    ends = ((spread[end][:, None] + others).ravel() for end in (rows, columns))
    values = np.repeat(process.matrix[rows, columns], len(others))
    return sparse.coo_array((values, tuple(ends)), (size**2,) * 2)
