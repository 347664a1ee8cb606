"""The stage that feeds the inputs, as gates."""

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Instruction, Parameter
from qiskit.quantum_info import Kraus

from qrecall.circuits.lowering.code import Code
from qrecall.reservoirs._support.arrays import Floats
from qrecall.reservoirs.inputs.replace import Replace


def replacement(stage: Replace, code: Code, qubits: int) -> QuantumCircuit:
    """Resets, and for a rotation cos(angle/2)|0⟩ + sin(angle/2)|e⟩, with one angle a site."""
    circuit = QuantumCircuit(qubits)
    for site in range(stage.sites):
        for qubit in code.qubits_of(site):
            circuit.reset(qubit)
        if stage.is_rotation:
            first, *others = code.ones(site, stage.excitation)
            circuit.ry(Parameter(f"input_{site}"), first)
            for qubit in others:
                circuit.cx(first, qubit)
    return circuit


def angles_of(empty: Floats, excited: Floats) -> Floats:
    """The rotations that take |0⟩ to these amplitudes."""
    return 2 * np.arctan2(excited, empty)


def input_angles(stage: Replace, inputs: Floats) -> Floats:
    require_rotation(stage)
    return angles_of(*stage.amplitudes(inputs))


def require_rotation(stage: Replace) -> None:
    if not stage.is_rotation:
        raise ValueError(
            f"the input {stage.input!r} has whole states, for which there are no gates: give it "
            "amplitudes instead, or simulate it with Aer or Exact"
        )


def preparation(stage: Replace, code: Code, u: float) -> Instruction:
    """The channel that gives one site an input's state, whatever that is."""
    side = 2**code.width
    chances, vectors = np.linalg.eigh(np.pad(stage.site_state(u), (0, side - stage.levels)))
    parts = (vectors * np.sqrt(chances.clip(0))).T
    return Kraus([np.outer(part, old) for part in parts for old in np.eye(side)]).to_instruction()
