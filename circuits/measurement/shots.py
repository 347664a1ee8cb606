"""Finite shots on top of any method."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cache, lru_cache, partial
from typing import Any

import numpy as np

from qrecall.circuits.lowering.code import Code
from qrecall.circuits.measurement.settings import Setting, confusion, measuring_of, unbiased_scores
from qrecall.reservoirs._support import checks
from qrecall.reservoirs._support.arrays import Complexes, Floats, to_hermitian
from qrecall.reservoirs._support.quotas import TooLargeError
from qrecall.reservoirs.exact import Exact
from qrecall.reservoirs.live import checked_method
from qrecall.reservoirs.method import Footprint, Method, Progress, Stepper
from qrecall.reservoirs.model.cycle import Cycle, Read
from qrecall.reservoirs.model.observables import ObservableSet
from qrecall.reservoirs.potts.evolution import (
    Evolution,
    NetworkMethod,
    Request,
    checked_network_method,
)
from qrecall.reservoirs.spaces.basis import Basis
from qrecall.reservoirs.spaces.entries import Entries
from qrecall.reservoirs.spaces.state import Start, State

MOST_QUBITS = 10
MOST_SHOTS = 10**18
_CHUNK_ENTRIES = 2**18
_EIGENSTATES = {
    "Z": np.eye(2),
    "X": np.array([[1, 1], [1, -1]]),
    "Y": np.array([[1, 1j], [1, -1j]]),
}


@dataclass(frozen=True)
class Shots:
    """Estimate every value from a finite number of measurements, as an `Experiment` would.

    A reservoir is measured `shots` times in each setting, and a Potts network's levels `shots`
    times, with the readout errors of the method's noise. Each step or time is drawn independently.

    >>> from qrecall import Reservoir, simulate
    >>> qubits = Reservoir.random("qubit", seed=1)
    >>> noisy, exact = (simulate(qubits, [0.3], how).features for how in (Shots(10**6), Exact()))
    >>> bool(0 < abs(noisy - exact).max() < 0.01)
    True
    """

    shots: int
    method: Method | NetworkMethod = field(default_factory=Exact)
    _: KW_ONLY
    seed: int = 0

    def __post_init__(self) -> None:
        checks.bounded("shots", self.shots, MOST_SHOTS)
        checks.integer("seed", self.seed)
        if isinstance(self.method, Shots):
            raise ValueError("method must give exact averages; got another Shots")

    def footprint(self, cycle: Cycle) -> Footprint:
        qubits = Code.of(cycle).qubits
        if qubits > MOST_QUBITS:
            raise TooLargeError(
                f"Shots takes at most {MOST_QUBITS} qubits, since it needs the whole state at "
                f"every step; got {qubits}: use fewer sites or levels"
            )
        memory, batches = checked_method(self.method).footprint(_reading_everything(cycle))
        return Footprint(memory + 64 * _CHUNK_ENTRIES, batches)

    def start(self, cycles: Sequence[Cycle], start: Start, threads: int) -> Stepper:
        watched = list(map(_reading_everything, cycles))
        inner = checked_method(self.method).start(watched, start, threads)
        return _SampledStepper(self, inner, cycles)

    def evolve_network(self, request: Request) -> Evolution:
        return checked_network_method(self.method).evolve_network(
            request._replace(shots=(self.shots, self.seed))
        )


@dataclass(frozen=True, eq=False)
class _WholeState(ObservableSet):
    """Reads the density matrix of the sites' qubits, as Re ρ + Im ρ."""

    def entries(self, space: Basis) -> Entries:
        # Re((1 − i)·ρ[r, c]) is Re + Im of that entry.
        code = Code(space.sites, space.levels)
        row, column = np.divmod(np.arange(space.size**2), space.size)
        cells = code.code_words[row] * 2**code.qubits + code.code_words[column]
        return Entries(cells, column, row, np.full(len(cells), 1 - 1j)).hermitian_part()


@lru_cache(maxsize=2)
def _whole_state(qubits: int) -> Read:
    return Read(partial(_WholeState, ("",) * 4**qubits, ()))


def _reading_everything(cycle: Cycle) -> Cycle:
    return cycle.swapped(cycle.read, _whole_state(Code.of(cycle).qubits))


def _digest(array: np.ndarray) -> bytes:
    return hashlib.sha256(array.tobytes()).digest()


@cache
def _outcome_map(basis: str) -> Complexes:
    """Takes a qubit's flattened density matrix to the chances of its outcomes, or to its trace."""
    if basis == "I":
        return np.eye(2).reshape(1, 4).astype(complex)
    states = _EIGENSTATES[basis] / np.linalg.norm(_EIGENSTATES[basis][0])
    return np.einsum("ka,kb->kab", states.conj(), states).reshape(2, 4)


class _SampledStepper:
    def __init__(self, method: Shots, inner: Stepper, cycles: Sequence[Cycle]) -> None:
        self._shots, self._inner, model = method.shots, inner, cycles[0]
        self._code, self._nodes = Code.of(model), model.nodes
        self._measuring = measuring_of(model.statistics, self._code, model.observables)
        self._blur = 0.0
        if record := self._measuring.within(self._code.qubits_of(*model.channel.measured)):
            # The features come from the running measurement, which a weak one blurs.
            self._measuring = self._measuring._replace(settings=[record])
            self._blur = (1 - model.channel.strength) / 2
        self._seeds = [[method.seed, *_digest(each.motion.signature)] for each in cycles]
        self._generators: dict[int, list[np.random.Generator]] = {}

    def advance(self, inputs: Floats, features: Floats | None, progress: Progress) -> None:
        if features is None:
            return self._inner.advance(inputs, None, progress)
        size = 2**self._code.qubits
        rows = max(1, _CHUNK_ENTRIES // (self._nodes * 4**self._code.qubits))
        for start in range(0, inputs.shape[1], rows):
            chunk = np.ascontiguousarray(inputs[:, start : start + rows])
            states = np.empty((*chunk.shape[:2], self._nodes * size**2))
            self._inner.advance(chunk, states, progress)
            for index, flat in enumerate(states):
                values = self._estimate(index, to_hermitian(flat.reshape(-1, size, size)))
                features[index, start : start + rows] = values.reshape(len(flat), -1)
        return None

    def _estimate(self, index: int, states: Complexes) -> Floats:
        count = self._code.qubits
        if index not in self._generators:
            # Seeded by the first state too, so that no two models or runs share their noise.
            rng = np.random.default_rng([*self._seeds[index], *_digest(states[0].round(6) + 0)])
            self._generators[index] = rng.spawn(len(self._measuring.settings))
        # Each qubit's row and column side by side, the highest qubit first.
        axes = [*(1 + axis for qubit in range(count) for axis in (qubit, count + qubit)), 0]
        paired = states.reshape(-1, *(2,) * 2 * count).transpose(axes).reshape(-1, len(states))
        errors = self.details(index).get("readout_errors", np.zeros((count, 2)))
        total = np.tile(self._measuring.constants, (len(states), 1))
        for setting, rng in zip(self._measuring.settings, self._generators[index], strict=True):
            blur = np.full((len(setting.qubits), 2), self._blur)
            chances = self._chances(paired, setting, errors[-1:] if self._blur else errors)
            bits = np.arange(chances.shape[1])[:, None] >> np.arange(len(setting.qubits)) & 1
            shares = (
                rng.multinomial(self._shots, chances / chances.sum(axis=1, keepdims=True))
                / self._shots
            )
            total += shares @ setting.values(bits, unbiased_scores(blur))
        return total

    def _chances(self, paired: Complexes, setting: Setting, errors: Floats) -> Floats:
        bases = dict(zip(setting.qubits, setting.bases, strict=True))
        steps = paired.shape[1]
        for qubit in reversed(range(self._code.qubits)):
            outcomes = _outcome_map(bases.get(qubit, "I"))
            for zero, one in ((self._blur,) * 2, errors[qubit % len(errors)]) * (qubit in bases):
                outcomes = confusion(zero, one) @ outcomes
            # Steps come last, so that every product is over long rows.
            paired = outcomes @ paired.reshape(-1, 4, 4**qubit * steps)
        return paired.real.reshape(-1, steps).T.clip(0)

    def checkpoint(self) -> Callable[[], None]:
        return self._inner.checkpoint()

    def forgetting(self, inputs: Floats, enough: float) -> Floats:
        return self._inner.forgetting(inputs, enough)

    def state(self, index: int) -> State:
        return self._inner.state(index)

    def details(self, index: int) -> Mapping[str, Any]:
        return {**self._inner.details(index), "shots": self._shots}
