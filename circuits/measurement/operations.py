"""A circuit as a few channels, for the kernels that follow its shots or their average.

Channels are Pauli transfer matrices, which are real, with the first qubit's index as the fastest.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property, lru_cache, reduce
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction, Parameter
from qiskit.circuit.library import get_standard_gate_name_mapping
from qiskit.quantum_info import SuperOp

from qrecall.circuits.listing import Angles
from qrecall.circuits.lowering.gates.transpiler import transpile
from qrecall.reservoirs._support.arrays import Array, Complexes, Floats, Integers

CHANNEL, TURN, READ = range(3)
_PAULIS = np.array([[[1, 0], [0, 1]], [[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])
_IDLE = np.eye(4)
_UNREAD = np.diag([1.0, 0, 0, 1])
RESET = np.outer([1.0, 0, 0, 1], [1, 0, 0, 0])
_NEGLIGIBLE = 1e-13
_STANDARD = get_standard_gate_name_mapping()


Noisy = Callable[[CircuitInstruction, tuple[int, ...]], Floats | None]


class Operation(NamedTuple):
    kind: int
    qubits: tuple[int, ...]
    value: Any
    """A channel's matrix, the number of a turn about z, or the bit that is read. A gate on more
    than two qubits, which no device has, is a stack of its one Kraus operator."""


@cache
def _pauli_columns(qubits: int) -> Complexes:
    strings = (reduce(np.kron, factors) for factors in product(_PAULIS, repeat=qubits))
    return np.array([string.T.ravel() for string in strings]).T / 2 ** (qubits / 2)


def transfer_matrix(superoperator: Complexes) -> Floats:
    """From Qiskit's form, which acts on matrices flattened column by column."""
    basis = _pauli_columns(len(superoperator).bit_length() // 2)
    return (basis.conj().T @ superoperator @ basis).real


def superoperator(transfer: Floats) -> Complexes:
    basis = _pauli_columns(len(transfer).bit_length() // 2)
    return basis @ transfer @ basis.conj().T


def kraus_operators(transfer: Floats) -> Complexes:
    """The likeliest first."""
    side = round(len(transfer) ** 0.5)
    choi = superoperator(transfer).reshape((side,) * 4).transpose(1, 3, 0, 2).reshape(side**2, -1)
    weights, vectors = np.linalg.eigh(choi)
    kept = np.flatnonzero(weights > _NEGLIGIBLE)[::-1]
    return (vectors[:, kept] * np.sqrt(weights[kept])).T.reshape(-1, side, side)


def joint(first: Array, second: Array) -> Array:
    """np.kron(second, first), far quicker for small matrices."""
    side = len(first) * len(second)
    return (second[:, None, :, None] * first[:, None]).reshape(side, side)


@lru_cache(maxsize=4096)
def _standard_transfer(name: str, *angles: float) -> Floats:
    matrix = _STANDARD[name].base_class(*angles).to_matrix()
    return transfer_matrix(joint(matrix, matrix.conj()))


def transfer_of(gate: CircuitInstruction) -> Floats:
    if gate.name == "superop":
        return transfer_matrix(gate.params[0])
    if gate.is_standard_gate():
        return _standard_transfer(gate.name, *gate.params)
    known = {"measure": _UNREAD, "reset": RESET}
    return known[gate.name] if gate.name in known else transfer_matrix(SuperOp(gate.operation).data)


def _with_plain_turns(gate: CircuitInstruction) -> Iterator[CircuitInstruction]:
    """The instruction, with any parameter in an `rz`."""
    if gate.name != "rz" and gate.is_parameterized():
        alone = QuantumCircuit(list(gate.qubits))
        alone.append(gate)
        plain = transpile(alone, basis_gates=["rz", "sx", "cx"], optimization_level=0)
        yield from alone.copy_empty_like().compose(plain).data
    elif gate.name not in ("delay", "barrier"):
        yield gate


class Fused:
    """A circuit's operations, with all that act on one pair of qubits in a row multiplied out.

    Args:
        read: How many of its first classical bits are read. Other measurements only dephase.
        parameters: Those that the columns of its values stand for.
        noise: Gives the channel that follows an instruction on these qubits, if there is one.
    """

    def __init__(
        self,
        circuit: QuantumCircuit,
        read: int,
        parameters: Sequence[Parameter],
        noise: Noisy | None = None,
    ) -> None:
        self.operations: list[Operation] = []
        self.read, self._parameters, self._turns = read, list(parameters), list[Any]()
        self._waiting: dict[int, Floats] = {}
        self._latest: dict[int, int] = {}
        """For each qubit, the pair's channel that is the last thing on it, if there is one."""
        place = {bit: k for bits in (circuit.qubits, circuit.clbits) for k, bit in enumerate(bits)}
        for whole in circuit.data:
            for gate in _with_plain_turns(whole):
                qubits = tuple(map(place.__getitem__, gate.qubits))
                if gate.is_parameterized():
                    self._add(Operation(TURN, qubits, len(self._turns)))
                    self._turns.append(gate.params[0])
                elif gate.name == "measure" and place[gate.clbits[0]] < read:
                    self._add(Operation(READ, qubits, place[gate.clbits[0]]))
                elif len(qubits) > 2 and gate.matrix is not None:
                    self._add(Operation(CHANNEL, qubits, gate.matrix[None]))
                else:
                    self._add_channel(qubits, transfer_of(gate))
            qubits = tuple(map(place.__getitem__, whole.qubits))
            if noise and (channel := noise(whole, qubits)) is not None:
                self._add_channel(qubits, channel)
        self._flush(list(self._waiting))

    def _add_channel(self, qubits: tuple[int, ...], matrix: Floats) -> None:
        if len(qubits) == 1:
            self._waiting[qubits[0]] = matrix @ self._waiting.get(qubits[0], _IDLE)
        elif len(qubits) == 2:
            self._add_pair(qubits, matrix)
        elif qubits:
            self._add(Operation(CHANNEL, qubits, matrix))

    def _add(self, operation: Operation) -> None:
        self._flush(operation.qubits)
        self.operations.append(operation)

    def _flush(self, qubits: Sequence[int]) -> None:
        for qubit in qubits:
            matrix, latest = self._waiting.pop(qubit, None), self._latest.pop(qubit, None)
            if matrix is not None and latest is None:
                self.operations.append(Operation(CHANNEL, (qubit,), matrix))
            elif matrix is not None and latest is not None:
                pair = self.operations[latest].qubits
                self._extend(latest, joint(*(matrix if q == qubit else _IDLE for q in pair)))

    def _add_pair(self, qubits: tuple[int, ...], matrix: Floats) -> None:
        if qubits[0] > qubits[1]:
            qubits, matrix = qubits[::-1], matrix.reshape((4,) * 4).transpose(1, 0, 3, 2)
        matrix = matrix.reshape(16, 16) @ joint(*(self._waiting.pop(q, _IDLE) for q in qubits))
        latest = self._latest.get(qubits[0])
        if latest is not None and latest == self._latest.get(qubits[1]):
            return self._extend(latest, matrix)
        self._latest |= dict.fromkeys(qubits, len(self.operations))
        return self.operations.append(Operation(CHANNEL, qubits, matrix))

    def _extend(self, index: int, matrix: Floats) -> None:
        earlier = self.operations[index]
        self.operations[index] = earlier._replace(value=matrix @ earlier.value)

    @cached_property
    def readers(self) -> Integers:
        """The qubit that gives each bit."""
        reads = sorted((op.value, *op.qubits) for op in self.operations if op.kind == READ)
        return np.array([qubit for _, qubit in reads], int)

    @cached_property
    def angles(self) -> Angles:
        """Gives [row, turn], from the parameters' values [row, parameter]."""
        return Angles.of(self._turns, self._parameters)


def offsets(qubits: Sequence[int], bits: int) -> Integers:
    """Where an operation's entries lie from the first, in a state with this many bits a qubit."""
    local = np.arange(1 << bits * len(qubits))
    digits = ((local >> bits * k & (1 << bits) - 1) << bits * q for k, q in enumerate(qubits))
    return sum(digits, 0 * local)


class Tape(NamedTuple):
    """Operations in the arrays that a kernel takes."""

    table: Integers
    """[operation]: kind, side, first offset, first entry, and matrices or turn or bit."""
    offsets: Integers
    entries: Array

    @classmethod
    def of(cls, operations: Sequence[Operation], bits: int, dtype: type) -> Tape:
        """Each channel's value is one matrix or a stack of them."""
        table, places, entries = [], [np.zeros(0, int)], list[Array]([np.zeros(0, dtype)])
        known: dict[int, tuple[int, ...]] = {}
        place = entry = 0
        for operation in operations:
            if id(operation) not in known:
                kind, qubits, value = operation
                side = 1 << bits * len(qubits)
                places.append(offsets(qubits, bits))
                entries.append(value.ravel() if kind == CHANNEL else entries[0])
                last = len(entries[-1]) // side**2 if kind == CHANNEL else value
                known[id(operation)] = kind, side, place, entry, last
                place, entry = place + side, entry + len(entries[-1])
            table.append(known[id(operation)])
        return cls(np.array(table, int).reshape(-1, 5), *map(np.concatenate, (places, entries)))
