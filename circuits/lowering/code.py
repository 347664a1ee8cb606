"""How sites sit on qubits, and the gates that load a level or inject an input."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from qiskit import QuantumCircuit

from qrecall.reservoirs._support.arrays import Complexes, Integers
from qrecall.reservoirs.formulas import free
from qrecall.reservoirs.inputs.kinds import Light
from qrecall.reservoirs.inputs.replace import MOST_WEIGHT_CUT
from qrecall.reservoirs.model.cycle import Cycle
from qrecall.reservoirs.model.observables import ObservableSet
from qrecall.reservoirs.model.operators import Operator


def enough_levels(cycle: Cycle) -> int:
    """To suggest for bosons without a cutoff: a few more than their inputs fill."""
    levels, source = cycle.replace.excitation + 4, getattr(cycle.replace, "source", None)
    if not isinstance(source, Light):
        return levels
    return next((n for n in (levels, 8, 16) if source.weight_past(n) <= MOST_WEIGHT_CUT), 32)


@dataclass(frozen=True)
class Code:
    """Site i holds its level in binary on the i-th group of qubits, lowest bit first."""

    sites: int
    levels: int

    @classmethod
    def of(cls, cycle: Cycle) -> Code:
        if cycle.levels is None:
            advice = f"pass levels to the reservoir (for example levels={enough_levels(cycle)})"
            if not free.obstacle(cycle):
                advice += (
                    ", or use the synthesis Compact(), which cuts each beam splitter instead. "
                    "Shots gets it through its method, as Compiled(Compact())"
                )
            raise ValueError(
                f"bosons with levels=None have no cutoff, so no qubits can hold them: {advice}"
            )
        return cls(cycle.sites, cycle.levels)

    @property
    def width(self) -> int:
        """Qubits a site."""
        return (self.levels - 1).bit_length()

    @property
    def qubits(self) -> int:
        return self.sites * self.width

    @property
    def is_full(self) -> bool:
        """Whether every code word is in use."""
        return self.levels == 2**self.width

    def qubits_of(self, *sites: int) -> list[int]:
        return [site * self.width + bit for site in sites for bit in range(self.width)]

    def ones(self, site: int, level: int) -> list[int]:
        """The qubits that are 1 when the site holds this level."""
        return [qubit for bit, qubit in enumerate(self.qubits_of(site)) if level >> bit & 1]

    @cached_property
    def code_words(self) -> Integers:
        """For each state of the sites, in order, its index among the states of the qubits."""
        words = np.zeros(1, np.int64)
        for _ in range(self.sites):
            words = ((words[:, None] << self.width) + np.arange(self.levels)).ravel()
        return words

    def encode(self, matrix: Complexes) -> Complexes:
        """A matrix on the sites as one on the qubits, zero on the unused code words."""
        encoded = np.zeros((2**self.qubits,) * 2, complex)
        encoded[np.ix_(self.code_words, self.code_words)] = matrix
        return encoded

    def decode(self, matrix: Complexes) -> Complexes:
        return matrix[np.ix_(self.code_words, self.code_words)]

    def on_qubits(self, observables: ObservableSet) -> ObservableSet:
        """For sites of 2**width levels: noise can fill an unused word, which reads as its level."""
        if self.is_full or all(isinstance(each, Operator) for each in observables.operators):
            return observables
        operators = (
            o if isinstance(o, Operator) else self.encode(o) for o in observables.operators
        )
        return ObservableSet(observables.names, tuple(operators))

    def load(self, circuit: QuantumCircuit, occupations: Integers) -> None:
        """Take qubits in |0⟩ to these occupations."""
        for site, level in enumerate(occupations):
            for qubit in self.ones(site, level):
                circuit.x(qubit)
