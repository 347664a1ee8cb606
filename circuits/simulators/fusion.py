"""A step's gates multiplied out, so that Aer applies few matrices instead of many gates."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import groupby

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction, Gate, Instruction
from qiskit.circuit.library import UnitaryGate
from qiskit.quantum_info import Operator

from qrecall.circuits.lowering.blocks import assigned
from qrecall.circuits.lowering.code import Code
from qrecall.circuits.lowering.inputs import step_parameters
from qrecall.circuits.simulators.simulator import superoperator
from qrecall.circuits.simulators.unitaries import unitary_by_values, unitary_of
from qrecall.circuits.synthesis.step import Piece, Step
from qrecall.reservoirs._support.arrays import Array, Complexes, dagger
from qrecall.reservoirs.formulas.block_product import LocalGate, block_product
from qrecall.reservoirs.spaces.basis import Basis

_PASS_COST = 8
"""What one pass over the density matrix costs, in units of a matrix's side."""
_Part = Callable[[Sequence[float]], QuantumCircuit | Gate]
"""Some of a step's instructions, for its angles."""


def piece_matrices(pieces: Sequence[Piece]) -> list[Complexes]:
    """Each piece's matrix, from its gates."""
    circuits = {id(piece.circuit): piece.circuit for piece in pieces}
    matrices = {key: unitary_of(circuit) for key, circuit in circuits.items()}
    return [matrices[id(piece.circuit)] for piece in pieces]


def piece_blocks(pieces: Sequence[Piece], space: Basis, power: int = 1) -> list[Complexes]:
    """The pieces multiplied out on the code words, in the space's blocks."""
    gates = [
        LocalGate(Code(len(sites), space.levels).decode(matrix), sites)
        for (_, sites), matrix in zip(pieces, piece_matrices(pieces), strict=True)
    ]
    return [block_product(space, states, gates, power) for states in space.blocks]


def reunitarized(matrix: Array) -> Array:
    """Without the rounding of a long product, which would otherwise build up over a run."""
    return matrix @ (1.5 * np.eye(matrix.shape[-1]) - 0.5 * dagger(matrix) @ matrix)


def fused_circuit(step: Step) -> QuantumCircuit:
    """One unitary for the whole evolution, or one for each piece where that costs Aer less."""
    count = step.code.qubits
    matrices = piece_matrices(step.pieces)
    targets = [step.code.qubits_of(*piece.sites) for piece in step.pieces]
    if step.repetitions * sum(len(matrix) + _PASS_COST for matrix in matrices) < 2**count:
        circuit = QuantumCircuit(count)
        for matrix, qubits in step.repetitions * list(zip(matrices, targets, strict=True)):
            circuit.append(UnitaryGate(reunitarized(matrix), check_input=False), qubits)
        return circuit
    once = Operator(np.eye(2**count))
    for matrix, qubits in zip(matrices, targets, strict=True):
        once = once.compose(Operator(matrix), qubits)
    whole = reunitarized(np.linalg.matrix_power(once.data, step.repetitions))
    if count == 4:
        # Aer applies unitaries on up to four qubits as superoperators; on five it is twice as fast.
        whole, count = np.kron(np.eye(2), whole), 5
    circuit = QuantumCircuit(count)
    circuit.append(UnitaryGate(whole, check_input=False), range(count))
    return circuit


class FusedGates:
    """With each run of gates between channels as one unitary, where that costs Aer less."""

    def __init__(self, evolve: QuantumCircuit, repetitions: int, columns: int) -> None:
        self._empty, self._parts = evolve.copy_empty_like(), list[_Part]()
        self._empty.global_phase = 0
        runs = [(is_gate, list(run)) for is_gate, run in groupby(evolve.data, _is_gate)]
        for is_gate, run in runs:
            part = QuantumCircuit.from_instructions(run, qubits=evolve.qubits)
            power = repetitions if len(runs) == 1 else 1
            if is_gate and 2**evolve.num_qubits < _PASS_COST * len(run) * power:
                self._parts.append(_multiplied_out(part, power, columns))
                repetitions //= power
            else:
                self._parts.append(partial(assigned, part))
        self.repetitions = repetitions

    def __call__(self, angles: Sequence[float]) -> QuantumCircuit:
        fused = self._empty.copy()
        for part in self._parts:
            fused.compose(part(angles), inplace=True, copy=False)
        return fused


def _multiplied_out(gates: QuantumCircuit, power: int, columns: int) -> _Part:
    def as_gate(once: Complexes) -> UnitaryGate:
        return UnitaryGate(reunitarized(np.linalg.matrix_power(once, power)), check_input=False)

    if not gates.num_parameters:
        fixed = as_gate(unitary_of(gates))
        return lambda _: fixed
    matrix = unitary_by_values(gates, step_parameters(columns))
    return lambda angles: as_gate(matrix(np.array(angles)))


def _is_gate(instruction: CircuitInstruction) -> bool:
    return isinstance(instruction.operation, Gate)


def fused_channel(evolve: QuantumCircuit, repetitions: int, threads: int) -> QuantumCircuit | None:
    """A noisy evolution as one superoperator, or None where its gates cost Aer less."""
    count, gates = evolve.num_qubits, repetitions * len(evolve)
    if count > 5 or 4**count > _PASS_COST * gates:
        return None
    channel = np.linalg.matrix_power(superoperator(evolve, threads), repetitions)
    circuit = QuantumCircuit(count)
    circuit.append(Instruction("superop", count, 0, [channel]), range(count))
    return circuit
