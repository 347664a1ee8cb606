"""Each factor of a network's product formula as a circuit: with noise channels, or gates alone.

Ancillas follow the sites' qubits. The first is rotated by the jump's amplitude, which depends on
every site; where it is 1, the site is reset to the jump's level and the ancilla is cleared.
"""

from functools import cache
from typing import Any

import numpy as np
from qiskit import QuantumCircuit, transpile
from qiskit.circuit.library import DiagonalGate, StatePreparation, UnitaryGate
from qiskit.quantum_info import Kraus, Operator

from qrecall.circuits.lowering.code import Code
from qrecall.circuits.lowering.code_words import evolve_blocks
from qrecall.circuits.lowering.multiplexing import multiplexed_ry
from qrecall.circuits.synthesis.trotter import Trotter
from qrecall.reservoirs._support.arrays import Complexes, Floats
from qrecall.reservoirs._support.quotas import TooLargeError
from qrecall.reservoirs.potts.basis import larger_methods, require_finite
from qrecall.reservoirs.potts.evolution import Request
from qrecall.reservoirs.potts.splitting import Splitting, Stretch, Term

NETWORK_TOLERANCE = 0.01
MOST_SITE_QUBITS = 10
# Takes the states on which Y is +1 and −1 to |0⟩ and |1⟩, which makes Ry diagonal.
_FROM_Y = np.array([[1, -1j], [1, 1j]]) / np.sqrt(2)


def checked_trotter(synthesis: Any) -> Trotter:
    if not isinstance(synthesis, Trotter) or synthesis.order == 4:
        raise ValueError(
            "a Potts network takes Trotter of order 1 or 2, since higher orders would run its "
            f"jumps backwards in time; got {synthesis!r}"
        )
    return synthesis


class NetworkGates:
    """The circuits of one run, for the formula that its tolerance or steps call for."""

    def __init__(self, request: Request, trotter: Trotter, channels: bool) -> None:
        network = request.network
        require_finite(network, "a circuit")
        self.code = code = Code(network.sites, network.levels)
        if code.qubits > MOST_SITE_QUBITS:
            raise TooLargeError(
                f"a circuit takes at most {MOST_SITE_QUBITS // code.width} sites of "
                f"{network.levels} levels; got {network.sites}: {larger_methods(network)}"
            )
        self.splitting, self._channels = Splitting(network), channels
        tolerance = trotter.tolerance or NETWORK_TOLERANCE
        self.formula = self.splitting.choose(request, trotter.order, trotter.steps, tolerance)
        self.stretches = list(self.splitting.stretches(request.times, *self.formula[:2]))
        self.qubits = code.qubits + (1 if channels else 2)
        self._flag = code.qubits
        self._factor = cache(self._build_factor)

    def once(self, stretch: Stretch) -> QuantumCircuit:
        """One repetition of a stretch."""
        circuit = QuantumCircuit(self.qubits)
        for factor in stretch.factors:
            circuit.compose(self._factor(*factor), inplace=True, copy=False)
        return circuit

    def opening(self) -> QuantumCircuit:
        """With channels, the ancilla waits in the basis that makes its rotation diagonal."""
        circuit = QuantumCircuit(self.qubits)
        if self._channels:
            circuit.h(self._flag)
        return circuit

    def cue(self, start: Complexes) -> QuantumCircuit:
        """Prepare one density matrix a site from |0⟩, in gates and resets."""
        code, circuit = self.code, QuantumCircuit(self.qubits)
        for site, state in enumerate(start):
            qubits, padding = code.qubits_of(site), (0, 2**code.width - code.levels)
            diagonal = not np.triu(state, 1).any()
            chances, vectors = (state.diagonal().real, None) if diagonal else np.linalg.eigh(state)
            pure = chances.max() > 1 - 1e-12
            if pure and vectors is None:
                for qubit in code.ones(site, int(chances.argmax())):
                    circuit.x(qubit)
                continue
            amplitudes = (
                vectors[:, -1] if pure and vectors is not None else np.sqrt(chances.clip(0))
            )
            circuit.append(StatePreparation(np.pad(amplitudes, padding), normalize=True), qubits)
            if not pure:
                for qubit in qubits:
                    circuit.cx(qubit, self._flag)
                    circuit.reset(self._flag)
                if vectors is not None:
                    basis = np.eye(2**code.width, dtype=complex)
                    basis[: len(vectors), : len(vectors)] = vectors
                    circuit.append(UnitaryGate(basis), qubits)
        plain = ["x", "u", "cx", "reset"]
        return transpile(circuit, basis_gates=plain, optimization_level=0)

    def _build_factor(self, term: Term, time: float) -> QuantumCircuit:
        circuit = QuantumCircuit(self.qubits)
        if not term:
            one, q = self.splitting.network.site_hamiltonian, self.code.levels
            drive = evolve_blocks(Code(1, q), one, [range(q)], time)
            gate = UnitaryGate(Operator(drive)) if self._channels else drive
            for site in range(self.code.sites):
                circuit.compose(gate, self.code.qubits_of(site), inplace=True)
            return circuit
        site, level = term
        angles = np.zeros(2**self.code.qubits)
        angles[self.code.code_words] = self.splitting.jump_angles(site, level, time)
        (self._jump_by_channels if self._channels else self._jump_by_gates)(
            circuit, angles, site, level
        )
        return circuit

    def _jump_by_gates(
        self, circuit: QuantumCircuit, angles: Floats, site: int, level: int
    ) -> None:
        flag, drain = self._flag, self._flag + 1
        multiplexed_ry(circuit, 2 * angles, range(self.code.qubits), flag)
        for qubit in self.code.qubits_of(site):
            # Where the flag is 1, the qubit's value moves to the drain and is discarded.
            circuit.ccx(flag, qubit, drain)
            circuit.cx(drain, qubit)
            circuit.reset(drain)
        for qubit in self.code.ones(site, level):
            circuit.cx(flag, qubit)
        circuit.reset(flag)

    def _jump_by_channels(
        self, circuit: QuantumCircuit, angles: Floats, site: int, level: int
    ) -> None:
        """One two-qubit channel for each of the site's qubits: Aer is slow on larger ones."""
        phases = np.exp(1j * np.concatenate([-angles, angles]))
        circuit.append(DiagonalGate(phases.tolist()), circuit.qubits)
        basis, qubits = np.eye(2), self.code.qubits_of(site)
        for bit, qubit in enumerate(qubits):
            read = _FROM_Y.conj().T if bit == 0 else basis
            left = [_FROM_Y[:, 0]] * 2 if bit == len(qubits) - 1 else basis
            stay, jump = (np.outer(left[flag], read[flag]) for flag in (0, 1))
            resets = [np.kron(jump, np.outer(basis[level >> bit & 1], old)) for old in basis]
            channel = Kraus([np.kron(stay, basis), *resets])
            circuit.append(channel.to_instruction(), [qubit, self._flag])
