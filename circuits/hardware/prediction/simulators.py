"""The built-in simulators behind `Experiment.predict`."""

from dataclasses import dataclass

import numpy as np

from qrecall.circuits.hardware.prediction import averages
from qrecall.circuits.hardware.prediction.layout import Flattened
from qrecall.circuits.hardware.prediction.protocols import Work
from qrecall.circuits.hardware.results.tallies import Tally
from qrecall.circuits.measurement import jumps
from qrecall.circuits.measurement.operations import Tape
from qrecall.reservoirs._support.arrays import Array, Floats
from qrecall.reservoirs._support.quotas import TooLargeError

MOST_AVERAGED_QUBITS = 10
MOST_FOLLOWED_QUBITS = 20
_MOST_ENTRIES = 2**24
_FOLLOWED_WORK = 2 * 10**7
"""Online, more than the fewest shots are followed while they take fewer multiplications."""


@dataclass(frozen=True)
class DensityMatrices:
    """Exact chances, for up to ten qubits at a time.

    A restart's counts are drawn from them. Online, one shot's outcomes are correlated in time, so
    some shots are followed, and their scatter about the exact mean is shrunk to that of all.
    """

    def cost(self, work: Work) -> float:
        flat = _flattened(work, MOST_AVERAGED_QUBITS, "density matrices")
        lanes = 2 ** max(stretch.read for stretch in work.trunk)
        if lanes * 4**flat.qubits > _MOST_ENTRIES:
            raise TooLargeError(f"density matrices of {flat.qubits} qubits take too many outcomes")
        return len(work.angles) * flat.multiplications(4)

    def tallies(self, work: Work, rng: np.random.Generator | None) -> list[Tally]:
        flat, shots = work.flattened, work.shots
        if not work.is_online:
            found = averages.restarted(flat)
            return [Tally.of_all(rng.multinomial(shots, p) if rng else shots * p) for p in found]
        shares = averages.online(flat)
        if rng:
            followed = min(
                shots, max(jumps.FOLLOWED, int(_FOLLOWED_WORK / flat.multiplications(2)))
            )
            bits = _shots(flat, _tape(flat, 0), 0, 0, followed, rng)
            shares = jumps.shrunk(jumps.shares_of(bits), shares, followed, shots)
        return [Tally.of_all(shots * shares)]


@dataclass(frozen=True)
class StateVectors:
    """Every shot of every circuit, for up to twenty qubits at a time."""

    def cost(self, work: Work) -> float:
        flat = _flattened(work, MOST_FOLLOWED_QUBITS, "state vectors")
        # They are complex, and outside the linear algebra library.
        return 20 * len(work.angles) * len(work.endings) * work.shots * flat.multiplications(2)

    def tallies(self, work: Work, rng: np.random.Generator | None) -> list[Tally]:
        flat, found = work.flattened, []
        if rng is None:
            raise TooLargeError(
                f"average=True takes at most {MOST_AVERAGED_QUBITS} qubits; got {flat.qubits}: "
                "leave it out, to simulate the shots"
            )
        for ending in range(len(work.endings)):
            tape, rows = _tape(flat, ending), range(len(work.angles))
            bits = np.concatenate(
                [_shots(flat, tape, ending, row, work.shots, rng) for row in rows]
            )
            places = np.arange(len(bits)).repeat(work.shots)
            by_shot = bits.swapaxes(1, 2).reshape(len(places), -1)
            found.append(Tally.of_shots(by_shot, places, np.ones(len(places))))
        return found


def _flattened(work: Work, most: int, what: str) -> Flattened:
    # Spare qubits take turns, but a reservoir's own never do.
    own = work.cycle.sites if work.cycle else work.qubits
    if own > most or work.flattened.qubits > most:
        raise TooLargeError(f"{what} take at most {most} qubits")
    return work.flattened


def _tape(flat: Flattened, ending: int) -> Tape:
    return Tape.of(jumps.unravelled([*flat.trunk, *flat.endings[ending]]), 1, complex)


def _shots(
    flat: Flattened, tape: Tape, ending: int, row: int, shots: int, rng: np.random.Generator
) -> Array:
    """[reading, bit, shot], as read."""
    turns: Floats = np.append(flat.trunk_turns[row], flat.ending_turns(ending)[row])
    parts, size = [], max(1, 2**16 >> flat.qubits)
    for first in range(0, shots, size):
        states = np.zeros((min(size, shots - first), 2**flat.qubits), complex)
        states[:, 0] = 1
        parts.append(jumps.follow(tape, turns, states, rng))
    return jumps.misread(np.hstack(parts)[flat.bit_order(ending)], flat.flips(ending), rng)
