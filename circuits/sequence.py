"""A whole run as one circuit."""

from numpy.typing import ArrayLike
from qiskit import QuantumCircuit

from qrecall.circuits.lowering.blocks import Blocks, opening
from qrecall.circuits.lowering.code import Code
from qrecall.circuits.lowering.inputs import input_angles
from qrecall.circuits.potts.gates import NetworkGates, checked_trotter
from qrecall.circuits.potts.sequence import circuits_by_time
from qrecall.circuits.synthesis.bosons.cut import pointing_to_splitters
from qrecall.circuits.synthesis.compact.choice import Compact
from qrecall.circuits.synthesis.step import Synthesis, checked_synthesis, on_qubits, require_gates
from qrecall.circuits.synthesis.trotter import Trotter
from qrecall.reservoirs._support import checks
from qrecall.reservoirs.live import checked_reservoir
from qrecall.reservoirs.model.cycle import Cycle
from qrecall.reservoirs.model.reservoir import Reservoir
from qrecall.reservoirs.potts.evolution import checked_request
from qrecall.reservoirs.potts.network import PottsNetwork
from qrecall.reservoirs.spaces.state import checked_occupations


def to_circuit(
    model: Reservoir | PottsNetwork,
    inputs: ArrayLike,
    synthesis: Synthesis | None = None,
    *,
    initial: ArrayLike | None = None,
    time: float | None = None,
) -> QuantumCircuit:
    """Build a model's whole run as one Qiskit circuit of plain gates and resets.

    The circuit ends in the model's last state, and has no final measurement. Run it on Aer with
    `method="density_matrix"`, since on a state vector each reset is random. For circuits that a
    device can run and that measure the features, use `Experiment`.

    Args:
        model: A `Reservoir` or a `PottsNetwork`.
        inputs: A reservoir's inputs, as for `simulate`, or a network's cue, as for `evolve`.
        synthesis: How the evolution becomes gates. None means `Trotter()`, or `Compact()` for
            bosons without a cutoff. A network takes only `Trotter`.
        initial: The occupation of each site that a reservoir starts from. None means empty sites.
        time: How long a network evolves. A network needs it, and a reservoir takes none.

    Returns:
        The circuit, whose `metadata` holds what the synthesis chose and its "error". Site i is
        qubit i, or the i-th group of qubits, which holds its level in binary.

        A reservoir with a `measurement` records its outcomes in classical bits, reading after
        reading, and those of a circuit's own measurements follow them. A network has two ancillas
        after the sites' qubits, and a register that counts where that saves gates. All of these end
        in |0⟩.

    Raises:
        TooLargeError: If the circuit would have more than 20 million gates.

    Examples:
        >>> reservoir = Reservoir("qubit", [[0, 1], [1, 0]])
        >>> to_circuit(reservoir, [0.2, 0.9]).count_ops()["cx"]
        4
    """
    is_uncut = isinstance(model, Reservoir) and model.site_levels is None
    usual = Compact() if is_uncut else Trotter()
    synthesis = checked_synthesis(usual if synthesis is None else synthesis)
    if isinstance(model, PottsNetwork):
        if time is None or initial is not None:
            raise ValueError("a Potts network takes a cue and time=..., and no initial")
        request = checked_request(model, inputs, checks.real("time", time, 0))
        gates = NetworkGates(request, checked_trotter(synthesis), channels=False)
        return next(circuits_by_time(gates, request.start))
    if time is not None:
        raise ValueError(f"time is for Potts networks: a reservoir evolves for its dt; got {time}")
    cycle = on_qubits(checked_reservoir(model).cycle, synthesis)
    with pointing_to_splitters(cycle):
        return _reservoir_circuit(cycle, inputs, synthesis, initial)


def _reservoir_circuit(
    cycle: Cycle, inputs: ArrayLike, synthesis: Synthesis, initial: ArrayLike | None
) -> QuantumCircuit:
    Code.of(cycle)
    checked = cycle.replace.checked(inputs)
    cycle, values = cycle.reaching(checked), input_angles(cycle.replace, checked)
    occupations = checked_occupations(cycle.space, initial)
    step = synthesis.step(cycle)
    blocks, nodes = Blocks.of(cycle, step), cycle.nodes
    advice = "pass fewer inputs, or a synthesis with a larger tolerance"
    require_gates(len(values) * blocks.step_size(nodes), advice)
    records = nodes if cycle.measures_within else 1
    read, unread = len(values) * records * blocks.between.num_clbits, blocks.unread_bits
    circuit = QuantumCircuit(blocks.qubits, read + len(values) * unread, name="reservoir")
    circuit.metadata = dict(step.details)
    circuit.compose(opening(step, occupations, blocks.qubits), inplace=True)
    for index, angles in enumerate(values.tolist()):
        blocks.feed(circuit, angles)
        for node in range(nodes):
            own = range(read + index * unread, read + (index + 1) * unread)
            blocks.evolve_to_next_node(circuit, angles, own)
            blocks.measure(circuit, index * records + min(node, records - 1), node == nodes - 1)
    circuit.compose(blocks.leave, inplace=True)
    return circuit
