"""`Experiment.predict` for free fermions at any size, under twirled noise.

The twirl would send a waiting qubit to ⟨Z⟩ = 0 and not to 1, so the averages keep that pull.

Decoding needs only each bit's mean and a few pairs'. So no outcome is drawn for all qubits: the
tally holds signed counts of the outcomes with at most two ones, which have those same means.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations, groupby
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse

from qrecall.circuits.gaussian.following import Followed, follow
from qrecall.circuits.gaussian.twirled import why_not_followed
from qrecall.circuits.hardware.prediction.protocols import Stretch, Work
from qrecall.circuits.hardware.results.tallies import Tally
from qrecall.circuits.measurement.jumps import misread, shrunk
from qrecall.circuits.measurement.settings import Setting
from qrecall.reservoirs._support.arrays import Floats, Integers
from qrecall.reservoirs._support.quotas import require_memory
from qrecall.reservoirs._support.resources import worker_count
from qrecall.reservoirs.engines.trajectories.course import why_not_gaussian
from qrecall.reservoirs.engines.trajectories.program import Program, Writer, joined
from qrecall.reservoirs.engines.trajectories.swarm import GROUPS, NOTHING, Swarm, swarm_bytes
from qrecall.reservoirs.engines.trajectories.wick import Majoranas, Reading, reading_from

_MOST_SAMPLES = 4096
_FOLLOWED: WeakKeyDictionary[Stretch, Followed] = WeakKeyDictionary()
"""Runs of different lengths share their stretches."""


class _Bits(NamedTuple):
    """What a setting's features need of its bits."""

    width: int
    pairs: Integers
    """[pair, 2]: those that share a feature, and so set its variance."""
    are_features: bool
    """Whether a pair's product is in a feature's mean too."""

    @classmethod
    def of(cls, setting: Setting) -> _Bits:
        used = sparse.csr_array(abs(setting.weights).T @ sparse.csr_array(setting.supports * 1.0))
        shared = np.split(used.indices, used.indptr[1:-1])
        if set(setting.bases) != {"Z"} or setting.supports.sum(axis=1).max() > 2:
            raise ValueError(
                "Trajectories predicts occupations, their pairs, and hopping that is measured by "
                "turning the modes, but no other Pauli strings"
            )
        pairs = sorted({pair for own in shared for pair in combinations(sorted(own), 2)})
        is_paired = bool(setting.supports.sum(axis=1).max() > 1)
        return cls(len(setting.qubits), np.array(pairs, int).reshape(-1, 2), is_paired)

    def reading(self, readers: Sequence[int]) -> Reading:
        """Each Z, and each Z Z as Wick's theorem gives it for the average. Then any by sampling."""
        ones = [(2 * qubit + 1, 2 * qubit + 2) for qubit in readers]
        every = [(i, j) for i, j in combinations(range(self.width), 2)]
        z: list[Majoranas] = [{own: -1j} for own in ones]
        averaged = z + [{tuple(sorted(ones[i] + ones[j])): -1} for i, j in every]
        paired = z + [{tuple(sorted(ones[i] + ones[j])): -1} for i, j in self.pairs]
        sampled = paired if self.are_features else []
        return reading_from(averaged + sampled, [False] * len(averaged) + [True] * len(sampled))

    def moments(self, found: Floats, flips: Floats) -> tuple[Floats, Floats]:
        """From that reading, the bits' means and covariances as read."""
        count, upper = self.width, np.triu_indices(self.width, 1)
        z, products, sampled = np.split(found, [count, count + len(upper[0])])
        covariance = np.zeros((count, count))
        covariance[upper] = products - z[upper[0]] * z[upper[1]]
        if self.are_features:
            # Less the product of the same samples' means, which carries most of their error.
            own = sampled[count:] - sampled[:count][self.pairs].prod(axis=1)
            covariance[tuple(self.pairs.T)] = own
        contrast = 1 - flips.sum(axis=1)
        means = flips[:, 0] + contrast * (1 - z) / 2
        covariance = (covariance + covariance.T) * np.outer(contrast, contrast) / 4
        return means, covariance + np.diag(means * (1 - means))

    def shares(self, means: Floats, covariance: Floats) -> Floats:
        """The mean of each bit, and then of each pair's product."""
        return np.r_[means, means[self.pairs].prod(axis=1) + covariance[tuple(self.pairs.T)]]

    def scatter(self, means: Floats, covariance: Floats, rng: np.random.Generator) -> Floats:
        """A normal draw with the covariances that one shot has in `shares`."""
        values, vectors = np.linalg.eigh(covariance)
        own = vectors @ (np.sqrt(values.clip(0)) * rng.normal(size=self.width))
        (i, j), variances = self.pairs.T, covariance.diagonal().clip(0)
        rest = np.sqrt(variances[i] * variances[j]) * rng.normal(size=len(i))
        return np.r_[own, means[i] * own[j] + means[j] * own[i] + rest]

    def tally(self, shares: Floats, shots: int) -> Tally:
        one = np.eye(self.width, dtype=np.uint8)
        bits = np.vstack([0 * one[:1], one, one[self.pairs].sum(axis=1, dtype=np.uint8)])
        both = shares[:, self.width :]
        alone = shares[:, : self.width] - both @ bits[1 + self.width :]
        return Tally(bits, shots * np.c_[1 - alone.sum(axis=1) - both.sum(axis=1), alone, both])


@dataclass(frozen=True)
class Gaussian:
    samples: int | None = None
    """By default enough that their error is about a quarter of the shots'."""
    seed: int = 0
    is_approximate = True

    def _samples(self, work: Work, bits: Sequence[_Bits]) -> int:
        share = 2 if any(each.are_features for each in bits) else 16
        return self.samples or min(max(work.shots // share, GROUPS), _MOST_SAMPLES)

    def cost(self, work: Work) -> float:
        if work.cycle is None:
            raise ValueError("Trajectories predicts reservoirs alone")
        if reason := why_not_gaussian(work.cycle) or why_not_followed(work.cycle, work.qubits):
            raise ValueError(reason)
        bits = list(map(_Bits.of, work.settings))
        samples, lengths = self._samples(work, bits), [len(s.circuit) for s in work.endings]
        require_memory(3 * swarm_bytes(work.qubits, samples), "this prediction", "use fewer shots")
        ends = sum(
            n * (GROUPS + samples * b.are_features) for n, b in zip(lengths, bits, strict=True)
        )
        # An instruction moves about two rows, at a fraction of the library's speed.
        gates = samples * sum(len(stretch.circuit) for stretch in work.trunk) + ends
        return 4.0 * work.qubits * len(work.angles) * gates

    def tallies(self, work: Work, rng: np.random.Generator | None) -> list[Tally]:
        bits = list(map(_Bits.of, work.settings))
        seed = [self.seed, int(rng.integers(2**62)) if rng else 0]
        swarm = Swarm(work.qubits, self._samples(work, bits), seed, worker_count(None))
        found = (
            _online(work, bits[0], swarm, rng)
            if work.is_online
            else _restarts(work, bits, swarm, rng)
        )
        return [own.tally(shares, work.shots) for own, shares in zip(bits, found, strict=True)]


def followed(stretch: Stretch) -> Followed:
    if stretch not in _FOLLOWED:
        noisy = stretch.noise.inserted(stretch.circuit)
        _FOLLOWED[stretch] = follow(noisy, stretch.parameters, stretch.read, relaxes=True)
    return _FOLLOWED[stretch]


def _fed(work: Work, stretch: Stretch, uses: Sequence[int]) -> Floats:
    """[row, use, site, axis]."""
    values = work.angles[:, work.firsts[uses, None] + stretch.columns]
    blochs = followed(stretch).feeding.blochs(
        values.reshape(len(values) * len(uses), values.shape[2])
    )
    return blochs.reshape(len(values), len(uses), *blochs.shape[1:])


def _runs(work: Work) -> Iterator[tuple[Followed, Floats]]:
    """Each run of one stretch in the trunk, with the states that it feeds."""
    for stretch, uses in groupby(range(len(work.trunk)), work.trunk.__getitem__):
        yield followed(stretch), _fed(work, stretch, list(uses))


def _program(own: Followed, draws_outcomes: bool = False) -> Program:
    first, reading = Writer(), Writer()
    first.replace(range(own.feeding.sites))
    if own.readers:
        reading.read()
    for qubit in own.readers:
        if draws_outcomes:
            reading.measure(qubit)
        else:
            reading.dephase(qubit, 0.0)
    return joined([first.program(), own.before, reading.program(), own.after])


def _restarts(
    work: Work, bits: Sequence[_Bits], swarm: Swarm, rng: np.random.Generator | None
) -> list[Floats]:
    runs, endings = list(_runs(work)), list(map(followed, work.endings))
    programs, read = [_program(own) for own, _ in runs], Writer()
    read.read()
    readings = [own.reading(ending.readers) for own, ending in zip(bits, endings, strict=True)]
    shares = [np.empty((len(work.angles), own.width + len(own.pairs))) for own in bits]
    for row in range(len(work.angles)):
        swarm.fill(np.zeros(work.qubits, int))
        for program, (_, blochs) in zip(programs, runs, strict=True):
            list(swarm.advance(program, blochs[row]))
        for own, ending, reading, table in zip(bits, endings, readings, shares, strict=True):
            ((found, _),) = swarm.advance(
                read.program(), np.empty((1, 0, 3)), ending.before, reading
            )
            moments = own.moments(found[0, 0].mean(axis=1), work.flips[ending.readers])
            table[row] = own.shares(*moments)
            if rng:
                table[row] += own.scatter(*moments, rng) / work.shots**0.5
    return shares


def _online(work: Work, bits: _Bits, swarm: Swarm, rng: np.random.Generator | None) -> list[Floats]:
    """A few true shots give the scatter, with its correlations in time."""
    shots = (
        Swarm(work.qubits, GROUPS, [int(rng.integers(2**62))], worker_count(None)) if rng else None
    )
    means, drawn, reading_of = [], [], cache(bits.reading)
    for own, (blochs,) in _runs(work):
        flips = work.flips[own.readers]
        read = (NOTHING, reading_of(tuple(own.readers))) if own.readers else ()
        for found, _ in swarm.advance(_program(own), blochs, *read):
            rows = found[:, 0].mean(axis=-1) if own.readers else ()
            means += [bits.shares(*bits.moments(row, flips)) for row in rows]
        for _, outcomes in shots.advance(_program(own, True), blochs) if shots else ():
            if rng and own.readers:
                ones = misread(
                    outcomes < 0, np.broadcast_to(flips, (len(outcomes), *flips.shape)), rng
                )
                drawn.append(np.hstack([ones, ones[:, bits.pairs].all(axis=2)]).mean(axis=-1))
    average = np.array(means)
    return [shrunk(np.vstack(drawn), average, GROUPS, work.shots) if rng else average]
