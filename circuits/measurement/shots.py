"""Finite shots on top of any method."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cache, lru_cache, partial
from typing import Any

import numpy as np
from scipy import sparse

from qrecall.circuits.lowering.code import Code
from qrecall.circuits.measurement.jumps import FOLLOWED, shrunk
from qrecall.circuits.measurement.protocols import Protocol, checked_window, chosen
from qrecall.circuits.measurement.settings import Measuring, Setting, confusion, unbiased_scores
from qrecall.circuits.measurement.steppers import Followed, Rewinding
from qrecall.circuits.simulators.bosons.uncut import with_uncut_bosons
from qrecall.circuits.simulators.fusion import piece_matrices
from qrecall.circuits.simulators.unitaries import unitary_of
from qrecall.circuits.synthesis.bosons.counting import Pairing
from qrecall.circuits.synthesis.compact.fermions import mode_pieces
from qrecall.reservoirs._support import checks
from qrecall.reservoirs._support.arrays import Array, Complexes, Floats, to_hermitian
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
from qrecall.reservoirs.potts.methods import Trajectories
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


@with_uncut_bosons
@dataclass(frozen=True)
class Shots:
    """The method that estimates every value from a finite number of measurements.

    It takes the state from another method and draws outcomes from it, for reservoirs of up to 10
    qubits or for a Potts network. The readout errors are those of that method's noise, and the last
    measurement has no other error. To simulate one experiment's own circuits, use
    `Experiment.predict`.

    Args:
        shots: How many measurements are made at each step, in each of the settings that the
            observables need. For a Potts network, it is how many are made at each time.
        method: The method that gives the exact state: `Exact()`, the default, or for example
            `Compiled(backend=...)` for a device's noise.
        seed: The seed of the outcomes. Reservoirs that move or are measured differently get
            independent noise from one seed.
        protocol: How every step is read. "restarting" draws each step's outcomes independently,
            from one long run. "rewinding" draws them from a run through `window` inputs. "online"
            takes them from the reservoir's own `measurement`, so their noise is correlated in time.
            None means "rewinding" if there is a window, "online" if the measurement gives every
            feature, and otherwise "restarting". A run's `details["protocol"]` names it.
        window: How many of the newest inputs each step's run feeds. None means all.

    Examples:
        >>> from qrecall import Reservoir, simulate
        >>> qubits = Reservoir.random("qubit", seed=1)
        >>> noisy, exact = simulate(qubits, [0.3], Shots(10**6)), simulate(qubits, [0.3])
        >>> bool(0 < abs(noisy.features - exact.features).max() < 0.01)
        True
    """

    shots: int
    method: Method | NetworkMethod = field(default_factory=Exact)
    _: KW_ONLY
    seed: int = 0
    protocol: Protocol | None = None
    window: int | None = None

    def __post_init__(self) -> None:
        checks.bounded("shots", self.shots, MOST_SHOTS)
        checks.integer("seed", self.seed)
        if self.window is not None:
            checks.integer("window", self.window, 1)
        checked_window(self.window, self.protocol)
        if isinstance(self.method, Shots):
            raise ValueError("method must give exact averages; got another Shots")

    def footprint(self, cycle: Cycle) -> Footprint:
        if isinstance(self.method, Trajectories):
            raise ValueError(
                "Shots needs a reservoir's whole state, which Trajectories does not have: for the "
                "shots of a large circuit, use Experiment.predict"
            )
        qubits = Code.of(cycle).qubits
        if qubits > MOST_QUBITS:
            raise TooLargeError(
                f"Shots takes at most {MOST_QUBITS} qubits, since it needs the whole state at "
                f"every step; got {qubits}: use fewer sites or levels"
            )
        self._chosen(cycle)
        memory, batches = checked_method(self.method).footprint(_reading_everything(cycle))
        return Footprint(memory + 64 * _CHUNK_ENTRIES, batches)

    def start(self, cycles: Sequence[Cycle], start: Start, threads: int) -> Stepper:
        return _SampledStepper(self, cycles, start, threads)

    def _chosen(self, cycle: Cycle) -> tuple[Protocol, Measuring]:
        protocol, measuring = chosen(cycle, self.protocol, self.window)
        if protocol == "restarting" and not self.protocol and cycle.channel.strength < 1:
            raise ValueError(
                "the weak measurement does not give all of the observables, and reading them all "
                "from restarts takes its noise out of every feature: pass Shots(..., protocol="
                '"restarting") for that, or keep to observables that the measurement gives'
            )
        return protocol, measuring

    def evolve_network(self, request: Request) -> Evolution:
        if self.protocol not in (None, "restarting") or self.window:
            raise ValueError("a Potts network restarts for each time: pass no protocol or window")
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


def _reading_digest(cycle: Cycle, measuring: Measuring) -> bytes:
    """Of what the first state does not show: what is measured, and what follows a reading."""
    channel = cycle.channel
    rates = np.round([channel.strength, channel.survival, channel.dephasing], 12)
    text = [channel.basis, *channel.measured, *rates]
    for setting in measuring.settings:
        text += [setting.bases, *setting.qubits, setting.pairing and setting.pairing.hops]
        if setting.modes is not None:
            text += list(setting.modes.round(6).ravel() + 0)
    return hashlib.sha256(" ".join(map(str, text)).encode()).digest()


@cache
def _outcome_map(basis: str) -> Complexes:
    """Takes a qubit's flattened density matrix to the chances of its outcomes, or to its trace."""
    if basis == "I":
        return np.eye(2).reshape(1, 4).astype(complex)
    states = _EIGENSTATES[basis] / np.linalg.norm(_EIGENSTATES[basis][0])
    return np.einsum("ka,kb->kab", states.conj(), states).reshape(2, 4)


@lru_cache(maxsize=32)
def _counting(modes: bytes, sites: int) -> sparse.csr_array:
    """Takes a flattened state to the chances of each occupation of these modes."""
    whole = sparse.eye_array(2**sites, format="csr")
    pieces = mode_pieces(np.frombuffer(modes, complex).reshape(sites, sites))
    for (_, own), matrix in zip(pieces, piece_matrices(pieces), strict=True):
        above, below = (sparse.eye_array(2**k) for k in (sites - 1 - own[-1], own[0]))
        whole = sparse.kron(above, sparse.kron(matrix.round(14), below), "csr") @ whole
        whole.data[abs(whole.data) < 1e-12] = 0
        whole.eliminate_zeros()
    return _chances_after(whole)


@lru_cache(maxsize=32)
def _counting_pairs(pairing: Pairing) -> sparse.csr_array:
    return _chances_after(sparse.csr_array(unitary_of(pairing.circuit()).round(13)))


def _chances_after(unitary: sparse.csr_array) -> sparse.csr_array:
    """Row k is the Kronecker product of the unitary's row k with its conjugate."""
    side, ends = unitary.shape[0], unitary.indptr[1:-1]
    columns = [np.add.outer(side * own, own).ravel() for own in np.split(unitary.indices, ends)]
    values = [np.outer(own, own.conj()).ravel() for own in np.split(unitary.data, ends)]
    starts = np.cumsum([0, *map(len, values)])
    return sparse.csr_array((np.hstack(values), np.hstack(columns), starts), (side, side**2))


class _SampledStepper:
    def __init__(self, method: Shots, cycles: Sequence[Cycle], start: Start, threads: int) -> None:
        self._shots, self._code, self._nodes = method.shots, Code.of(cycles[0]), cycles[0].nodes
        self._protocol, self._measuring = method._chosen(cycles[0])
        inner, watched = checked_method(method.method), list(map(_reading_everything, cycles))
        self._inner: Stepper = (
            Rewinding(inner, watched, start, threads, method.window)
            if method.window
            else inner.start(watched, start, threads)
        )
        # Copies that are only read differently start alike, and shared noise would cancel.
        read = _reading_digest(cycles[0], self._measuring)
        self._seeds = [[method.seed, *read, *_digest(each.motion.signature)] for each in cycles]
        self._generators: dict[int, list[np.random.Generator]] = {}
        self._followed: dict[int, Followed] = {}
        self._blur, self._follow = 0.0, None
        if self._protocol == "online":
            # A weak measurement is a sharp one whose outcomes are often wrong.
            self._blur = (1 - cycles[0].channel.strength) / 2
            self._follow = [partial(Followed, inner, cycle, start) for cycle in cycles]

    def advance(self, inputs: Floats, features: Floats | None, progress: Progress) -> None:
        if features is None and not self._follow:
            return self._inner.advance(inputs, None, progress)
        size = 2**self._code.qubits
        rows = max(1, _CHUNK_ENTRIES // (self._nodes * max(size**2, FOLLOWED)))
        for start in range(0, inputs.shape[1], rows):
            chunk = np.ascontiguousarray(inputs[:, start : start + rows])
            states = np.empty((*chunk.shape[:2], self._nodes * size**2))
            self._inner.advance(chunk, states, progress)
            for index, flat in enumerate(states):
                matrices = to_hermitian(flat.reshape(-1, size, size))
                values = self._estimate(index, chunk[index], matrices)
                if features is not None:
                    features[index, start : start + rows] = values.reshape(len(flat), -1)
        return None

    def _estimate(self, index: int, inputs: Floats, states: Complexes) -> Floats:
        count, followed = self._code.qubits, min(self._shots, FOLLOWED)
        if index not in self._generators:
            # Seeded by the first state too, so that no two models or runs share their noise.
            rng = np.random.default_rng([*self._seeds[index], *_digest(states[0].round(6) + 0)])
            self._generators[index] = rng.spawn(len(self._measuring.settings))
            if self._follow:
                self._followed[index] = self._follow[index](followed, rng)
        # Each qubit's row and column side by side, the highest qubit first.
        axes = [*(1 + axis for qubit in range(count) for axis in (qubit, count + qubit)), 0]
        paired = states.reshape(-1, *(2,) * 2 * count).transpose(axes).reshape(-1, len(states))
        errors = self.details(index).get("readout_errors", np.zeros((count, 2)))
        total = np.tile(self._measuring.constants, (len(states), 1))
        for setting, rng in zip(self._measuring.settings, self._generators[index], strict=True):
            source = paired
            if setting.is_turned:
                modes = setting.modes is not None and setting.modes.tobytes()
                counting = _counting(modes, count) if modes else _counting_pairs(setting.pairing)
                source = (counting @ states.reshape(len(states), -1).T).real
            if self._follow:
                # A site's bit may come from an ancilla, or from its place in a working basis.
                errors = errors.copy()
                errors[list(setting.qubits)] = self._followed[index].flips[-1]
            chances = self._chances(source, setting, errors)
            chances /= chances.sum(axis=1, keepdims=True)
            if self._follow:
                shares = shrunk(
                    self._followed[index].shares(inputs), chances, followed, self._shots
                )
            else:
                shares = rng.multinomial(self._shots, chances) / self._shots
            bits = np.arange(chances.shape[1])[:, None] >> np.arange(len(setting.qubits)) & 1
            blur = np.full((len(setting.qubits), 2), self._blur)
            total += shares @ setting.values(bits, unbiased_scores(blur))
        return total

    def _chances(self, source: Array, setting: Setting, errors: Floats) -> Floats:
        """[step, outcome], from paired states, or from the chances of all the setting's modes."""
        bases, steps = dict(zip(setting.qubits, setting.bases, strict=True)), source.shape[1]
        for qubit in reversed(range(self._code.qubits)):
            outcomes: Array = _outcome_map(bases.get(qubit, "I"))
            if setting.is_turned:
                outcomes = outcomes[:, ::3].real
            for zero, one in ((self._blur,) * 2, errors[qubit]) * (qubit in bases):
                outcomes = confusion(zero, one) @ outcomes
            # Steps come last, so that every product is over long rows.
            side = outcomes.shape[1]
            source = outcomes @ source.reshape(-1, side, side**qubit * steps)
        return source.real.reshape(-1, steps).T.clip(0)

    def checkpoint(self) -> Callable[[], None]:
        rewind, kept = (
            self._inner.checkpoint(),
            {k: f.states.copy() for k, f in self._followed.items()},
        )

        def restore() -> None:
            rewind()
            for index in list(self._followed):
                if index in kept:
                    self._followed[index].states[:] = kept[index]
                else:
                    self._followed[index].restart()

        return restore

    def forgetting(self, inputs: Floats, enough: float) -> Floats:
        return self._inner.forgetting(inputs, enough)

    def state(self, index: int) -> State:
        return self._inner.state(index)

    def details(self, index: int) -> Mapping[str, Any]:
        return {**self._inner.details(index), "shots": self._shots, "protocol": self._protocol}
