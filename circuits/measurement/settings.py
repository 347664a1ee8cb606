"""Observables as a few settings: Pauli strings that one-qubit rotations reach, or turned modes."""

from collections.abc import Sequence
from functools import cache, lru_cache, reduce
from itertools import groupby
from typing import NamedTuple

import numpy as np
from qiskit import QuantumCircuit
from qiskit.quantum_info import SparsePauliOp
from scipy import sparse

from qrecall.circuits.lowering.code import Code
from qrecall.circuits.measurement import modes
from qrecall.circuits.synthesis.bosons.counting import Pairing, z_weights
from qrecall.reservoirs._support.arrays import Array, Complexes, Floats
from qrecall.reservoirs.model.observables import ObservableSet
from qrecall.reservoirs.model.operators import Operator, Word
from qrecall.reservoirs.spaces.fock import FockSpace

_LETTERS = np.array(list("IZXY"))
_ROUNDING = 1e-14
_MOST_HOPS_AS_STRINGS = 4
"""For each site."""


class Setting(NamedTuple):
    """One way to measure, and what it adds to each feature."""

    qubits: tuple[int, ...]
    bases: str
    """X, Y or Z for each of those qubits."""
    supports: Array
    """[term, measured qubit]: whether the qubit's outcome is a factor of the term."""
    weights: sparse.csr_array
    """[term, feature]."""
    modes: Complexes | None = None
    """For fermions, the modes to count in place of the sites, as rows."""
    pairing: Pairing | None = None
    """For bosons, the pairs of sites whose hopping the qubits hold."""

    @property
    def is_turned(self) -> bool:
        """Whether gates on several qubits come before the measurement."""
        return self.modes is not None or self.pairing is not None

    def values(self, bits: Array, scores: Floats) -> Floats:
        """[outcome, feature], where reading b on the k-th qubit counts as scores[k, b]."""
        counted, members = scores[np.arange(len(self.qubits)), bits], self.supports.T.astype(float)
        signs = 1 - 2 * ((counted < 0) @ members % 2)
        return np.asarray(
            (signs * np.exp(np.log(abs(counted).clip(1e-300)) @ members)) @ self.weights
        )

    def rotations(self, qubits: int) -> QuantumCircuit:
        """The gates after which its qubits are measured in z."""
        circuit = QuantumCircuit(qubits)
        if self.modes is not None:
            circuit.compose(modes.turning(self.modes), inplace=True)
        if self.pairing is not None:
            circuit.compose(self.pairing.circuit(), inplace=True)
        for qubit, basis in zip(self.qubits, self.bases, strict=True):
            if basis == "Y":
                circuit.sdg(qubit)
            if basis != "Z":
                circuit.h(qubit)
        return circuit


class Measuring(NamedTuple):
    """A feature is its constant plus the mean of each setting's values."""

    constants: Floats
    settings: list[Setting]

    def within(self, qubits: Sequence[int], basis: str = "Z") -> Setting | None:
        """All of it as one measurement of these qubits in this basis, if that is enough."""
        (setting, *others) = self.settings
        if others or setting.is_turned or set(setting.bases) != {basis}:
            return None
        if not set(setting.qubits) <= set(qubits):
            return None
        supports = np.zeros((len(setting.supports), len(qubits)), bool)
        supports[:, [qubits.index(qubit) for qubit in setting.qubits]] = setting.supports
        return Setting(tuple(qubits), basis * len(qubits), supports, setting.weights)

    def typical_error(self, strength: float = 1.0) -> float:
        """The features' RMS standard error in one shot a setting, where outcomes are random."""
        squares = (
            setting.weights.power(2).T @ strength ** (-2.0 * setting.supports.sum(axis=1))
            for setting in self.settings
        )
        return float(np.sqrt(np.mean(sum(squares))))


def confusion(zero: float | Floats, one: float | Floats) -> Floats:
    """[value read, true value], from the chances that a true 0 and a true 1 are misread."""
    return np.array([[1 - zero, one], [zero, 1 - one]])


def unbiased_scores(flips: Floats) -> Floats:
    """What outcomes 0 and 1 must count as to average to ⟨Z⟩, given flips[qubit, true value]."""
    contrast = 1 - flips.sum(axis=1, keepdims=True)
    return (np.array([1, -1]) + flips[:, :1] - flips[:, 1:]) / contrast


def _decompose(matrix: Array) -> SparsePauliOp:
    # Qiskit's default tolerances would drop coefficients up to 1e-5.
    return SparsePauliOp.from_operator(matrix, atol=0, rtol=0)


@cache
def _site_paulis(statistics: str, levels: int, word: Word) -> SparsePauliOp:
    matrix = np.zeros((levels, levels), complex)
    rows, columns, values = FockSpace(statistics, 1, levels).apply(word)
    matrix[rows, columns] = values
    return _decompose(matrix)


def _word_paulis(statistics: str, code: Code, word: Word) -> SparsePauliOp:
    product = SparsePauliOp("I" * code.qubits)
    # Only fermions on different sites fail to commute.
    ordered = word if statistics == "fermion" else sorted(word, key=lambda factor: factor.site)
    for site, factors in groupby(ordered, lambda factor: factor.site):
        local = tuple(factor._replace(site=0) for factor in factors)
        product = product.dot(_site_paulis(statistics, 2**code.width, local), code.qubits_of(site))
        if statistics == "fermion" and sum(factor.kind != "project" for factor in local) % 2:
            product = product.dot(SparsePauliOp("I" * (code.qubits - site) + "Z" * site))
    return product


def _paulis(statistics: str, code: Code, operator: Operator | Array) -> SparsePauliOp:
    if not isinstance(operator, Operator):
        return _decompose(operator)
    words = (_word_paulis(statistics, code, word) * weight for word, weight in operator.terms)
    return reduce(SparsePauliOp.__add__, words, 0 * SparsePauliOp("I" * code.qubits))


@lru_cache(maxsize=8)
def measuring_of(
    statistics: str, code: Code, observables: ObservableSet, pairs_bosons: bool = False
) -> Measuring:
    """With the fewest settings that are found. Bosons' hops are strings, unless `pairs_bosons`."""
    operators = code.on_qubits(observables).operators
    sign, by_group = (1, _by_pairs) if pairs_bosons else (-1, _by_modes)
    hops, rest = (
        modes.split(operators, sign) if pairs_bosons or statistics == "fermion" else ({}, [])
    )
    found = []
    if hops:
        constants, settings = _by_strings(statistics, code, rest)
        groups = modes.rounds(list(hops), code.sites)
        turned = [by_group(group, hops, code, len(operators)) for group in groups]
        found.append(Measuring(constants, settings + turned))
    # Strings take no two-qubit gates, but for every pair of many sites they are not worth listing.
    if len(hops) <= _MOST_HOPS_AS_STRINGS * code.sites:
        found.insert(0, _by_strings(statistics, code, operators))
    if not (best := min(found, key=lambda measuring: len(measuring.settings))).settings:
        raise ValueError("the observables are constant, so there is nothing to measure")
    return best


def _by_pairs(
    group: list[modes.Hop], hops: dict[modes.Hop, modes.Weights], code: Code, features: int
) -> Setting:
    pairing, supports, entries = Pairing(code, tuple(group)), list[Array](), []
    qubits = sorted(qubit for hop in group for qubit in pairing.qubits_of(hop))
    for hop in group:
        own, values = pairing.qubits_of(hop), z_weights(code.width, hop.is_current)
        for word in np.flatnonzero(values):
            entries += [(values[word] * w, len(supports), k) for k, w in hops[hop].items()]
            supports.append(np.isin(qubits, [q for bit, q in enumerate(own) if word >> bit & 1]))
    factors, *where = zip(*entries, strict=True)
    weights = sparse.csr_array((factors, where), (len(supports), features))
    return Setting(tuple(qubits), "Z" * len(qubits), np.array(supports), weights, pairing=pairing)


def _by_modes(
    group: list[modes.Hop], hops: dict[modes.Hop, modes.Weights], code: Code, features: int
) -> Setting:
    # (n₊ − n₋)/2 is (Z₋ − Z₊)/4.
    turn, places = modes.turned(group, code.sites)
    qubits = [place + k for place in places for k in (0, 1)]
    entries = [
        (sign * weight / 4, 2 * index + k, feature)
        for index, hop in enumerate(group)
        for feature, weight in hops[hop].items()
        for k, sign in enumerate((-1, 1))
    ]
    values, *where = zip(*entries, strict=True)
    weights = sparse.csr_array((values, where), (len(qubits), features))
    supports = np.equal.outer(qubits, sorted(qubits))
    return Setting(tuple(sorted(qubits)), "Z" * len(qubits), supports, weights, turn)


def _by_strings(statistics: str, code: Code, operators: Sequence[Operator | Array]) -> Measuring:
    parts = [_paulis(statistics, code, operator) for operator in operators]
    letters = np.concatenate([part.paulis.z + np.uint8(2) * part.paulis.x for part in parts])
    strings, term = np.unique(letters, axis=0, return_inverse=True)
    feature = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
    # The real parts are the Hermitian part's coefficients.
    values = np.concatenate([part.coeffs.real for part in parts])
    weights = sparse.csr_array((values, (term.ravel(), feature)), (len(strings), len(parts)))
    weights.data[abs(weights.data) < _ROUNDING * abs(values).max()] = 0
    weights.eliminate_zeros()
    identity = ~strings.any(axis=1)
    constants = weights[np.flatnonzero(identity)].sum(axis=0)
    needed = np.flatnonzero(~identity & (np.diff(weights.indptr) > 0))
    settings = []
    for bases, members in _groups(strings, needed):
        qubits = np.flatnonzero(bases)
        supports = strings[members][:, qubits] > 0
        names = "".join(_LETTERS[bases[qubits]])
        settings.append(Setting(tuple(qubits.tolist()), names, supports, weights[members]))
    return Measuring(constants, settings)


def _groups(strings: Array, needed: Array) -> list[tuple[Array, list[int]]]:
    """First fit, taking the Z strings first, then the X strings, then the Y, the longest first."""
    top = strings[needed].max(axis=1)
    order = needed[np.lexsort((-np.count_nonzero(strings[needed], axis=1), top))]
    bases = np.zeros((len(order), strings.shape[1]), np.uint8)
    members: list[list[int]] = []
    for term in order:
        used = np.flatnonzero(strings[term])
        taken = bases[: len(members) + 1, used]
        group = int(((taken == 0) | (taken == strings[term, used])).all(axis=1).argmax())
        bases[group, used] = strings[term, used]
        members += [[]] * (group == len(members))
        members[group].append(term)
    return list(zip(bases, members, strict=False))
