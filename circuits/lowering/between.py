"""The channel between two steps as gates, measurements and resets. Ancillas follow the sites."""

import math

import numpy as np
from qiskit import QuantumCircuit

from qrecall.circuits.lowering.code import Code
from qrecall.circuits.lowering.multiplexing import multiplexed_ry
from qrecall.circuits.lowering.terms import hop
from qrecall.reservoirs._support.arrays import Floats
from qrecall.reservoirs.model.cycle import Cycle


def qubit_count(cycle: Cycle) -> int:
    """The sites' qubits and the ancillas: a whole site for loss or dephasing, or one qubit."""
    code, channel = Code.of(cycle), cycle.channel
    dissipates = channel.survival < 1 or channel.dephasing > 0
    return code.qubits + (code.width if dissipates else channel.strength < 1)


def between_steps(cycle: Cycle) -> QuantumCircuit:
    channel, code = cycle.channel, Code.of(cycle)
    measured, spare = code.qubits_of(*channel.measured), code.qubits_of(cycle.sites)
    circuit = QuantumCircuit(qubit_count(cycle), len(measured))
    for bit, qubit in enumerate(measured):
        if channel.strength == 1:
            circuit.measure(qubit, bit)
            continue
        # The ancilla leans towards the qubit's value: Ry(θ)|0⟩ or its mirror image, cos θ = g.
        circuit.ry(math.acos(channel.strength), spare[0])
        circuit.cx(qubit, spare[0])
        circuit.measure(spare[0], bit)
        circuit.reset(spare[0])
    for site in range(cycle.sites):
        own = code.qubits_of(site)
        if channel.survival < 1:
            # A beam splitter with an empty site.
            splitter = hop(code.levels, math.acos(math.sqrt(channel.survival)))
            circuit.compose(splitter, own + spare, inplace=True)
            for earlier in range(site if cycle.statistics == "fermion" else 0):
                circuit.cz(earlier, spare[0])
            circuit.reset(spare)
        if channel.dephasing:
            # The spare site takes a state for each level, whose overlaps are what coherences keep.
            values, vectors = np.linalg.eigh(channel.dephasing_factors(np.arange(2**code.width)))
            _prepare(circuit, vectors * np.sqrt(values.clip(0)), own, spare)
            circuit.reset(spare)
    return circuit


def _prepare(
    circuit: QuantumCircuit, states: Floats, controls: list[int], targets: list[int]
) -> None:
    """Take the targets from |0⟩ to the real state `states[k]`, where the controls spell k."""
    for done, target in enumerate(targets):
        split = states.reshape(len(states), -1, 2, 2**done)
        zero, one = np.moveaxis(
            split[:, 0] if split.shape[1] == 1 else np.linalg.norm(split, axis=1), 1, 0
        )
        multiplexed_ry(
            circuit, 2 * np.arctan2(one, zero).T.ravel(), controls + targets[:done], target
        )
