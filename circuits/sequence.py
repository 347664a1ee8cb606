"""A whole run as one circuit."""

from numpy.typing import ArrayLike
from qiskit import QuantumCircuit

from qrecall.circuits.encoding import Encoding, input_angle
from qrecall.circuits.step import Synthesis, checked_synthesis, require_gates
from qrecall.circuits.trotter import Trotter
from qrecall.reservoirs.model import Reservoir
from qrecall.reservoirs.moments import space_of
from qrecall.reservoirs.simulation import checked_inputs, checked_reservoir
from qrecall.reservoirs.state import checked_occupations


def to_circuit(
    reservoir: Reservoir,
    inputs: ArrayLike,
    synthesis: Synthesis | None = None,
    *,
    initial: ArrayLike | None = None,
) -> QuantumCircuit:
    """Plain gates and resets that feed every input and end in the reservoir's last state.

    Args:
        synthesis: How the evolution becomes gates. `Trotter()` by default.
        initial: Occupations to start from. The vacuum by default.

    The circuit's `metadata` holds what the synthesis chose, and its "error".

    >>> reservoir = Reservoir("qubit", [[0, 1], [1, 0]])
    >>> dict(to_circuit(reservoir, [0.2, 0.9]).count_ops())
    {'reset': 2, 'ry': 2, 'rxx': 2, 'ryy': 2}
    """
    encoding, values = Encoding.of(checked_reservoir(reservoir)), checked_inputs(inputs)
    occupations = checked_occupations(space_of(reservoir), initial)
    step = checked_synthesis(Trotter() if synthesis is None else synthesis).step(reservoir)
    require_gates(
        len(values) * (2 + reservoir.virtual_nodes * step.gate_count),
        "pass fewer inputs, or a synthesis with a larger tolerance",
    )
    evolution = step.circuit()
    circuit = QuantumCircuit(encoding.qubits, name="reservoir", metadata=dict(step.details))
    encoding.load(circuit, occupations)
    for u in values:
        encoding.inject(circuit, input_angle(u), reservoir.excitation)
        for _ in range(reservoir.virtual_nodes):
            circuit.compose(evolution, inplace=True, copy=False)
    return circuit
