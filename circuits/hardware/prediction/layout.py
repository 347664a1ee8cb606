"""A region's work as one list of operations, on as few qubits as are in use at a time."""

from collections.abc import Sequence
from functools import cached_property
from itertools import count

import numpy as np

from qrecall.circuits.measurement.operations import CHANNEL, READ, RESET, TURN, Operation
from qrecall.reservoirs._support.arrays import Floats, Integers
lazy from qrecall.circuits.hardware.prediction.protocols import Stretch, Work

_EMPTY = RESET[:, 0]


class Flattened:
    """The trunk's operations, and each ending's."""

    def __init__(self, work: Work) -> None:
        self._work, self.qubits = work, work.qubits
        self.trunk = [op for stretch in work.trunk for op in stretch.fused.operations]
        self.endings = [ending.fused.operations for ending in work.endings]
        if not work.is_online:
            self._share_places()

    def _share_places(self) -> None:
        """A fresh qubit that stands in for a reset is in use for a step or two, and then free."""
        kept = {q for ending in self.endings for op in ending for q in op.qubits if _joins(op)}
        last = {q: k for k, op in enumerate(self.trunk) for q in op.qubits if _joins(op)}
        places: dict[int, int] = {}
        done: set[int] = set()

        def placed(operations: Sequence[Operation], frees: bool) -> list[Operation]:
            result = []
            for index, op in enumerate(operations):
                if not _joins(op) and op.qubits[0] not in places:
                    is_idle = op.kind == CHANNEL and np.allclose(
                        op.value @ _EMPTY, _EMPTY, 0, 1e-15
                    )
                    if is_idle or op.qubits[0] in done:
                        # A turn keeps its place in the list of angles.
                        result += [Operation(TURN, (), op.value)] * (op.kind == TURN)
                        continue
                for qubit in (qubit for qubit in op.qubits if qubit not in places):
                    places[qubit] = next(k for k in count() if k not in places.values())
                self.qubits = max(self.qubits, len(places))
                result.append(op._replace(qubits=tuple(places[qubit] for qubit in op.qubits)))
                for qubit in op.qubits if frees else ():
                    if last.get(qubit) == index and qubit not in kept:
                        result.append(Operation(CHANNEL, (places.pop(qubit),), RESET))
                        done.add(qubit)
            return result

        if len(kept) < self.qubits:
            self.qubits = 0
            self.trunk = placed(self.trunk, True)
            self.endings = [placed(ending, False) for ending in self.endings]

    def multiplications(self, entries: int) -> float:
        """For one row, with this many entries a qubit."""
        sides = (entries ** len(op.qubits) for ops in (self.trunk, *self.endings) for op in ops)
        return float(sum(sides)) * float(entries) ** min(self.qubits, 200)

    def _turns(self, stretch: Stretch, firsts: Integers) -> Floats:
        """[row, use, turn]."""
        values = self._work.angles[:, firsts[:, None] + stretch.columns]
        rows, uses, columns = values.shape
        return stretch.fused.angles(values.reshape(rows * uses, columns)).reshape(rows, uses, -1)

    @cached_property
    def trunk_turns(self) -> Floats:
        """[row, turn], in their order."""
        uses: dict[Stretch, list[int]] = {}
        for index, stretch in enumerate(self._work.trunk):
            uses.setdefault(stretch, []).append(index)
        found: dict[int, Floats] = {}
        for stretch, own in uses.items():
            turns = self._turns(stretch, self._work.firsts[own])
            found |= dict(zip(own, turns.swapaxes(0, 1), strict=True))
        return np.hstack([found[index] for index in range(len(found))])

    def ending_turns(self, ending: int) -> Floats:
        return self._turns(self._work.endings[ending], self._work.firsts[-1:])[:, 0]

    def flips(self, ending: int) -> Floats:
        """[reading, bit, true value]."""
        stretches = (*self._work.trunk, self._work.endings[ending])
        return self._work.flips[np.array([each.fused.readers for each in stretches if each.read])]

    def bit_order(self, ending: int) -> Integers:
        """[reading, bit]: its place among the reads, in the order that they happen."""
        reads = [op.value for op in (*self.trunk, *self.endings[ending]) if op.kind == READ]
        bits = np.reshape(reads, (-1, max(reads) + 1))
        return bits.argsort(axis=1) + bits.shape[1] * np.arange(len(bits))[:, None]


def _joins(operation: Operation) -> bool:
    """Whether it passes on what a qubit holds, to another or to the record."""
    return len(operation.qubits) > 1 or operation.kind == READ
