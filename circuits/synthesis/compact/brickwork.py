"""A brickwork of CZ gates on a line, fitted to a unitary by Levenberg-Marquardt.

With E = target† · circuit, a small rotation anywhere changes E to E(1 − iG) for a Hermitian G. So
the normal equations need only the G's, each as the real matrix Re G + Im G.
"""

import math
from dataclasses import dataclass, replace
from functools import cache, reduce
from itertools import cycle, islice, product

import numpy as np
from qiskit import QuantumCircuit
from qiskit.synthesis import OneQubitEulerDecomposer
from scipy.linalg import cho_factor, cho_solve

from qrecall.reservoirs._support.arrays import (
    Array,
    Complexes,
    Floats,
    Integers,
    dagger,
    propagator,
    to_real,
)
from qrecall.reservoirs._support.resources import single_threaded_blas
from qrecall.reservoirs.model.dynamics.paulis import MATRICES

MOST_QUBITS = 5
EXACT = 1e-13
"""What a converged fit reaches."""
_PAULIS = np.array([np.eye(2), *MATRICES.values()])
_CZ = np.array([1, 1, 1, -1])
_LOOSE = 1e-3
"""One gate too few already costs about this much."""
_PATIENCE = 30
"""Iterations in which the error must fall by a tenth."""


@dataclass(frozen=True)
class Target:
    """What to fit."""

    unitary: Complexes
    used: Integers | None = None
    """The only basis states that the circuit ever meets, if not all."""
    fixed: int | None = None
    """If given, any basis will do on the qubits from this one up."""

    @property
    def qubits(self) -> int:
        return len(self.unitary).bit_length() - 1

    @property
    def columns(self) -> Array:
        return np.arange(len(self.unitary)) if self.used is None else self.used

    def error_of(self, matrix: Complexes, power: int) -> float:
        gap = np.linalg.matrix_power(matrix, power) - np.linalg.matrix_power(self.unitary, power)
        return float(np.linalg.norm(gap[:, self.columns], 2))

    @property
    def fewest_gates(self) -> int:
        """For a generic target: each CZ brings four parameters."""
        size, used = len(self.unitary), len(self.columns)
        free = 0 if self.fixed is None else 4 ** (self.qubits - self.fixed) - 1
        return max(0, math.ceil((2 * size * used - used**2 - 1 - free - 3 * self.qubits) / 4))


@dataclass(frozen=True)
class Fit:
    """A circuit that equals frame† · target · frame."""

    bonds: tuple[int, ...]
    """The lower qubit of each CZ."""
    rotations: Complexes
    """One for each qubit, and then two after each CZ."""
    frame: Complexes
    phase: float = 0.0
    error: float = math.inf

    @property
    def qubits(self) -> int:
        return len(self.rotations) - 2 * len(self.bonds)

    def prefixes(self) -> Complexes:
        """The circuit so far, after the first rotations and after each CZ with its rotations."""
        size, pairs = 2**self.qubits, self.rotations[self.qubits :].reshape(-1, 2, 2, 2)
        bricks = np.einsum("kab,kcd->kacbd", pairs[:, 1], pairs[:, 0]).reshape(-1, 4, 4) * _CZ
        found = np.empty((len(bricks) + 1, size, size), complex)
        found[0] = reduce(np.kron, self.rotations[: self.qubits][::-1]) * np.exp(1j * self.phase)
        for k, bond in enumerate(self.bonds):
            shape = (-1, 4, size << bond)
            np.matmul(bricks[k], found[k].reshape(shape), out=found[k + 1].reshape(shape))
        return found

    def circuit(self) -> QuantumCircuit:
        circuit = QuantumCircuit(self.qubits, global_phase=self.phase)
        rotations = iter(self.rotations)

        def rotate(*qubits: int) -> None:
            for qubit in qubits:
                *angles, phase = OneQubitEulerDecomposer("U").angles_and_phase(next(rotations))
                circuit.u(*angles, qubit)
                circuit.global_phase += phase

        rotate(*range(self.qubits))
        for bond in self.bonds:
            circuit.cz(bond, bond + 1)
            rotate(bond, bond + 1)
        return circuit


@cache
def _pauli_strings(qubits: int) -> Complexes:
    """All but the identity."""
    strings = [reduce(np.kron, factors) for factors in product([np.eye(1)], *[_PAULIS] * qubits)]
    return np.array(strings, complex)[1:]


def _on_qubits(matrices: Array, low: int, qubits: int) -> Complexes:
    above = 2**qubits // (matrices.shape[-1] << low)
    return np.kron(np.eye(above), np.kron(matrices, np.eye(2**low))).astype(complex)


def _rotations(vectors: Floats) -> Complexes:
    """exp(−i v·σ) for each row."""
    angles = np.linalg.norm(vectors, axis=1)[:, None, None]
    turn = np.tensordot(vectors, _PAULIS[1:], 1)
    return np.cos(angles) * _PAULIS[0] - 1j * np.sinc(angles / np.pi) * turn


def random_start(target: Target, gates: int, rng: np.random.Generator) -> Fit:
    count = target.qubits
    bonds = tuple(islice(cycle([*range(0, count - 1, 2), *range(1, count - 1, 2)]), gates))
    rotations = _rotations(rng.normal(size=(count + 2 * len(bonds), 3)))
    return Fit(bonds, rotations, np.eye(2**count, dtype=complex))


class _Problem:
    def __init__(self, target: Target, bonds: tuple[int, ...]) -> None:
        self._target, count = target, target.qubits
        self._used = np.isin(np.arange(2**count), target.columns)
        self._weights = np.sqrt((1.0 * self._used[:, None] + self._used) / 2).ravel()
        self._stage = np.concatenate(
            [np.zeros(count, int), np.repeat(np.arange(len(bonds)) + 1, 2)]
        )
        self._qubit = np.array([*range(count), *(bond + k for bond in bonds for k in (0, 1))])
        states, bits = np.arange(2**count), 1 << self._qubit[:, None]
        self._low = np.array([states[states & bit == 0] for bit in bits])
        self._high = self._low + bits
        fixed = count if target.fixed is None else target.fixed
        strings = _pauli_strings(count - fixed)
        self._changes = (
            _on_qubits(strings, fixed, count)
            if len(strings)
            else np.zeros((0, *target.unitary.shape))
        )

    def mismatch(self, fit: Fit) -> tuple[Complexes, Complexes, float]:
        prefixes = fit.prefixes()
        relative = dagger(self._target.unitary @ fit.frame) @ fit.frame @ prefixes[-1]
        gap = (relative - np.eye(len(relative)))[:, self._used]
        return prefixes, relative, float(np.linalg.norm(gap))

    def error(self, relative: Complexes) -> float:
        return float(np.linalg.norm((relative - np.eye(len(relative)))[:, self._used], 2))

    def linearized(self, prefixes: Complexes, relative: Complexes) -> tuple[Floats, Floats]:
        """The Jacobian, as [parameter, entry], and the change that it should make."""
        low, high = (prefixes[self._stage[:, None], rows] for rows in (self._low, self._high))
        cross, identity = dagger(low) @ high, np.eye(len(relative))
        paulis = [
            cross + dagger(cross),
            1j * (dagger(cross) - cross),
            2 * dagger(low) @ low - identity,
        ]
        whole = prefixes[-1]
        frame = dagger(whole) @ self._changes @ whole - dagger(relative) @ self._changes @ relative
        generators = np.concatenate(
            [np.stack(paulis, axis=1).reshape(-1, *identity.shape), frame, [identity]]
        )
        wanted = -1j * (identity - dagger(relative)) * self._used
        wanted = (wanted + dagger(wanted)) / 2
        live = self._weights > 0
        jacobian = to_real(generators).reshape(len(generators), -1) * self._weights
        return jacobian[:, live], to_real(wanted).ravel()[live] / self._weights[live]

    def moved(self, fit: Fit, step: Floats) -> Fit:
        turns, change = np.split(step[:-1], [3 * len(fit.rotations)])
        return replace(
            fit,
            rotations=_rotations(turns.reshape(-1, 3)) @ fit.rotations,
            frame=fit.frame @ propagator(np.tensordot(change, self._changes, 1), 1),
            phase=fit.phase - step[-1],
        )


def refine(target: Target, fit: Fit, tolerance: float) -> Fit:
    """Descend until the spectral distance is within the tolerance, or progress stalls."""
    problem = _Problem(target, fit.bonds)
    prefixes, relative, cost = problem.mismatch(fit)
    damping, history = 10.0 * cost, [cost]
    while problem.error(relative) > tolerance and (
        len(history) <= _PATIENCE or cost < 0.9 * history[-_PATIENCE]
    ):
        jacobian, wanted = problem.linearized(prefixes, relative)
        gram, size = jacobian.T @ jacobian, len(wanted)
        for _ in range(12):
            factor = cho_factor(gram + (damping + 1e-11) * np.eye(size), check_finite=False)
            trial = problem.moved(fit, jacobian @ cho_solve(factor, wanted, check_finite=False))
            found = problem.mismatch(trial)
            if found[2] < cost:
                fit, (prefixes, relative, cost), damping = trial, found, damping / 3
                break
            damping = 2.5 * damping + 1e-10
        else:
            break
        history.append(cost)
    return replace(fit, error=problem.error(relative))


def shortest_fit(target: Target, tolerance: float, seed: int = 0) -> Fit | None:
    """A fit within the tolerance and with few gates, or None if every attempt stalls."""
    rng, bonds = np.random.default_rng(seed), max(1, target.qubits - 1)

    def attempt(gates: int) -> Fit:
        return refine(target, random_start(target, gates, rng), 10 * EXACT)

    # From four qubits on, fits converge only where every bond has as many gates and a few to spare.
    first = target.fewest_gates if bonds < 3 else (target.fewest_gates // bonds + 1) * bonds
    counts = (first + extra * bonds for extra in range(4) for _ in range(3 if bonds > 2 else 8))
    with single_threaded_blas():
        best = next((fit for fit in map(attempt, counts) if fit.error <= tolerance), None)
        failing = -1
        while best and tolerance >= _LOOSE and len(best.bonds) - failing > 1:
            fit = attempt((failing + len(best.bonds)) // 2)
            best, failing = (fit, failing) if fit.error <= tolerance else (best, len(fit.bonds))
    return best
