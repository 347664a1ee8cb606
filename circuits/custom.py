"""Reservoirs whose step is any Qiskit Hamiltonian or circuit."""

from functools import partial
from typing import Any

from qiskit import QuantumCircuit, transpile
from qiskit.circuit import Gate
from qiskit.quantum_info import SparsePauliOp

from qrecall.circuits.simulators.fusion import unitary_of
from qrecall.reservoirs._support import checks
from qrecall.reservoirs._support.arrays import Complexes
from qrecall.reservoirs.model.dynamics.gates import Gates
from qrecall.reservoirs.model.dynamics.paulis import PauliSum, strings_of
from qrecall.reservoirs.model.reservoir import Reservoir
from qrecall.reservoirs.spaces.basis import Basis


def custom_reservoir(step: SparsePauliOp | QuantumCircuit, **options: Any) -> Reservoir:
    """A qubit reservoir that evolves under a Hamiltonian for `dt`, or by a circuit's gates.

    Options go to `Reservoir`. The default features are the occupations and their correlations,
    which span ⟨Z_i⟩ and ⟨Z_i Z_j⟩. For `loss` and `dephasing`, a circuit lasts the default dt, 10.

    >>> from qiskit.quantum_info import SparsePauliOp
    >>> heisenberg = SparsePauliOp(["XXI", "YYI", "ZZI", "IXX", "IYY", "IZZ"])
    >>> custom_reservoir(heisenberg, dt=2.0).feature_names
    ('n0', 'n1', 'n2', 'n0n1', 'n0n2', 'n1n2')
    """
    hamiltonian: Any
    if isinstance(step, SparsePauliOp):
        checks.finite_array("the Hamiltonian's coefficients", step.coeffs)
        strings = strings_of(step)
        for letters, sites, weight in strings:
            if abs(weight.imag) > checks.HERMITIAN_TOLERANCE * abs(step.coeffs).max():
                raise ValueError(
                    f"step must be Hermitian; {letters} on {sites} has weight {weight}"
                )
        # A constant changes only the global phase.
        real = tuple(s._replace(weight=s.weight.real) for s in strings if s.sites)
        hamiltonian = PauliSum(step.num_qubits, real)
    elif isinstance(step, QuantumCircuit):
        hamiltonian = gates_of(_plain_gates(step))
    else:
        raise TypeError(
            f"step must be a SparsePauliOp or a QuantumCircuit; got {type(step).__name__}"
        )
    return Reservoir("qubit", None, hamiltonian=hamiltonian, **options)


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


def _plain_gates(circuit: QuantumCircuit) -> QuantumCircuit:
    """Decomposed, since an evolution gate's own matrix is not what its gates do."""
    if circuit.parameters:
        raise ValueError(f"step must have its parameters assigned; got {circuit.parameters[0]}")
    lowered = transpile(
        circuit, basis_gates=["u", "cx"], optimization_level=0, qubits_initially_zero=False
    )
    plain = QuantumCircuit(circuit.num_qubits, global_phase=lowered.global_phase)
    for gate in lowered.data:
        if isinstance(gate.operation, Gate):
            plain.append(gate.operation, [lowered.find_bit(qubit).index for qubit in gate.qubits])
        elif gate.name != "barrier":
            raise ValueError(
                f"step must hold only gates; got {gate.name}: for back-action pass "
                "measurement=Measurement(...)"
            )
    return plain
