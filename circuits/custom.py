"""Reservoirs whose step is any Qiskit Hamiltonian or circuit."""

from functools import partial
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Barrier, Delay, Gate, Measure, Reset
from qiskit.quantum_info import Clifford, Kraus, SparsePauliOp, SuperOp

from qrecall.circuits.listing import listing_of, plain_operations
from qrecall.circuits.simulators.unitaries import unitary_of
from qrecall.reservoirs._support.arrays import Complexes
from qrecall.reservoirs.model.dynamics.gates import Gates
from qrecall.reservoirs.model.dynamics.instructions import Instructions
from qrecall.reservoirs.model.dynamics.paulis import PauliSum, hamiltonian_of, strings_from
from qrecall.reservoirs.model.observables import checked_operator
from qrecall.reservoirs.model.operators import Operator
from qrecall.reservoirs.model.reservoir import Reservoir
from qrecall.reservoirs.spaces.basis import Basis

_KEPT = Gate, Reset, Measure, Barrier, Delay


def custom_reservoir(step: SparsePauliOp | Operator | QuantumCircuit, **options: Any) -> Reservoir:
    """Make a qubit reservoir from a Hamiltonian or a circuit of your own.

    Args:
        step: What one step does.

            - A Hamiltonian, as a Qiskit `SparsePauliOp` or an `Operator`, acts for the time `dt`.
              An `Operator` has sites up to the last that it acts on.
            - A `QuantumCircuit` is applied once. Its resets, measurements and channels act on the
              average state. If it has parameters, they are the inputs, one for each column in the
              order of `circuit.parameters`, and no site is then replaced.
        **options: Other arguments of `Reservoir`, such as `dt` and `input`. The default features
            are the occupations and their correlations, which span ⟨Z_i⟩ and ⟨Z_i Z_j⟩.

    Returns:
        A `Reservoir`, whose `couplings` is None.

    Raises:
        ValueError: If a gate depends on a measurement's outcome. Use a controlled gate instead.

    Examples:
        >>> from qiskit.quantum_info import SparsePauliOp
        >>> heisenberg = SparsePauliOp(["XXI", "YYI", "ZZI", "IXX", "IYY", "IZZ"])
        >>> custom_reservoir(heisenberg, dt=2.0).feature_names
        ('n0', 'n1', 'n2', 'n0n1', 'n0n2', 'n1n2')
    """
    hamiltonian: Any
    if isinstance(step, SparsePauliOp):
        hamiltonian = hamiltonian_of("step", step)
    elif isinstance(step, Operator):
        hamiltonian = _pauli_sum(step)
    elif isinstance(step, QuantumCircuit):
        hamiltonian = instructions_of(step)
    else:
        raise TypeError(
            "step must be a SparsePauliOp or a QuantumCircuit, or an Operator; got "
            f"{type(step).__name__}"
        )
    return Reservoir("qubit", None, hamiltonian=hamiltonian, **options)


def _pauli_sum(operator: Operator) -> PauliSum:
    if not operator.sites:
        raise ValueError(f"step must act on at least one site; got {operator!r}")
    checked_operator("step", operator, "qubit", operator.sites, 2)
    strings = strings_from(operator, fermions=False)
    return hamiltonian_of("step", SparsePauliOp.from_sparse_list(strings, operator.sites))


def gates_of(plain: QuantumCircuit) -> Gates:
    return Gates(plain.num_qubits, plain, partial(_one_block, plain))


def listed_gates(plain: QuantumCircuit) -> list[Any]:
    """Each gate's name, angles and qubits."""
    return [
        [gate.name, list(map(float, gate.params)), [plain.find_bit(q).index for q in gate.qubits]]
        for gate in plain.data
    ]


def gates_from(sites: int, gates: list[Any]) -> Gates:
    """Undoes `listed_gates`, but for the global phase."""
    plain = QuantumCircuit(sites)
    for name, angles, qubits in gates:
        {"u": plain.u, "cx": plain.cx}[name](*angles, *qubits)
    return gates_of(plain)


def _one_block(circuit: QuantumCircuit, _: Basis) -> list[Complexes]:
    return [unitary_of(circuit)]


def instructions_of(circuit: QuantumCircuit) -> Instructions | Gates:
    """A user's circuit as a motion."""
    parameters = tuple(circuit.parameters)
    plain = plain_operations(_opened(circuit))
    if not parameters and set(plain.count_ops()) <= {"u", "cx"}:
        return gates_of(plain)
    if unused := set(parameters) - set(plain.parameters):
        raise ValueError(f"step must use each parameter in a gate; got {min(map(str, unused))}")
    # With no site injected, resets that come first belong to the stage that opens the step.
    rest, touched, cleared = plain.copy_empty_like(), set[int](), set[int]()
    for each in plain.data:
        qubits = {plain.find_bit(qubit).index for qubit in each.qubits}
        if parameters and each.name == "reset" and not qubits & touched:
            cleared |= qubits
        else:
            touched |= qubits
            rest.append(each)
    listed = partial(listing_of, rest, parameters)
    return Instructions(rest.num_qubits, rest, len(parameters), tuple(sorted(cleared)), listed)


def _opened(circuit: QuantumCircuit) -> QuantumCircuit:
    """With each block replaced by its parts, since what follows knows operations by their names."""
    opened = circuit.copy_empty_like()
    for each in circuit.data:
        operation, kind = each.operation, getattr(each.operation, "base_class", None)
        if isinstance(operation, Clifford):
            opened.compose(operation.to_circuit(), each.qubits, inplace=True)
        elif hasattr(operation, "_quantum_error"):
            opened.append(Kraus(SuperOp(operation._quantum_error)), each.qubits)
        elif each.name == "kraus" and operation.definition is None:
            opened.append(Kraus([np.array(matrix) for matrix in operation.params]), each.qubits)
        elif isinstance(operation, _KEPT) and (kind is not Gate or operation.definition is None):
            opened.append(each)
        elif getattr(operation, "definition", None) is not None and not each.is_control_flow():
            opened.compose(_opened(operation.definition), each.qubits, each.clbits, inplace=True)
        else:
            raise ValueError(
                f"step must hold only gates, resets, measurements and channels; got {each.name}: "
                "for a gate that depends on an outcome, use a controlled gate after the measurement"
            )
    return opened
