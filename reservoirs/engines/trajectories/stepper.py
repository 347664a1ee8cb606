"""Reservoirs of free fermions in motion, and the state that they end in."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from qrecall.reservoirs._support import checks
from qrecall.reservoirs._support.arrays import Floats, restorer
from qrecall.reservoirs._support.quotas import TooLargeError, require_memory
from qrecall.reservoirs.engines.trajectories.course import Course, why_not_gaussian
from qrecall.reservoirs.engines.trajectories.program import Program, joined
from qrecall.reservoirs.engines.trajectories.state import SampledState
from qrecall.reservoirs.engines.trajectories.swarm import (
    GROUPS,
    Swarm,
    distance_of_starts,
    swarm_bytes,
)
from qrecall.reservoirs.engines.trajectories.wick import reading_of
from qrecall.reservoirs.exact import Exact
from qrecall.reservoirs.method import Progress, Sampling
from qrecall.reservoirs.model.cycle import Cycle
from qrecall.reservoirs.spaces.state import WITHOUT_THAT_STATE, Start, State

MOST_SITES = 500
_BY_HALVES = np.repeat([1, -1], GROUPS // 2) / GROUPS


def _exact_instead(cycle: Cycle) -> str:
    try:
        Exact().footprint(cycle)
    except TooLargeError:
        return "use Exact, with fewer sites"
    return "use Exact"


def checked_memory(cycle: Cycle, samples: int) -> int:
    """Raises for a cycle that trajectories cannot run on this machine."""
    if reason := why_not_gaussian(cycle):
        raise ValueError(f"{reason}: {_exact_instead(cycle)}")
    checks.bounded("sites, for Trajectories,", cycle.sites, MOST_SITES)
    reading_of(cycle.observables)
    # The state at the end is a copy. The rest is for a step's operations, β and features.
    memory = 2 * swarm_bytes(cycle.sites, samples) + 2**26
    memory += cycle.nodes * (1600 * cycle.sites**2 + 24 * GROUPS * len(cycle.observables.names))
    what = f"{samples:,} trajectories of {cycle.sites} sites"
    require_memory(memory, what, "use fewer samples, sites or virtual nodes")
    return memory


class TrajectoryStepper:
    def __init__(
        self,
        cycles: Sequence[Cycle],
        courses: Sequence[Course],
        start: Start,
        samples: int,
        seed: int,
        threads: int,
    ) -> None:
        self._cycles, self._courses, self._swarms = cycles, courses, list[Swarm]()
        self._reading = reading_of(cycles[0].observables)
        self.sampling: Sampling | None = None
        for cycle, course in zip(cycles, courses, strict=True):
            digest = hashlib.sha256(cycle.motion.signature.tobytes()).digest()
            swarm = Swarm(cycle.sites, samples, [seed, *digest], threads)
            _load(swarm, start, course)
            self._swarms.append(swarm)

    def advance(self, inputs: Floats, features: Floats | None, progress: Progress) -> None:
        if features is not None:
            self.sampling = Sampling(np.empty(features.shape), np.empty(features.shape))
        for index, (course, swarm) in enumerate(zip(self._courses, self._swarms, strict=True)):
            read, done = () if features is None else (course.leave, self._reading), 0
            for found, _ in swarm.advance(course.step, course.blochs(inputs[index]), *read):
                if features is not None and self.sampling:
                    groups = found.reshape(len(found), -1, GROUPS)
                    rows = index, slice(done, done + len(found))
                    # Taken from the first group, so that a feature which is exact has no error.
                    spread = groups - groups[..., :1]
                    features[rows] = groups[..., 0] + spread.mean(axis=-1)
                    self.sampling.errors[rows] = spread.std(axis=-1, ddof=1) / GROUPS**0.5
                    self.sampling.twin[rows] = (spread * _BY_HALVES).sum(axis=-1)
                done += len(found)
                progress(len(found))

    def checkpoint(self) -> Callable[[], None]:
        """What follows it draws new random numbers each time."""
        return restorer(*(swarm.states for swarm in self._swarms))

    def forgetting(self, inputs: Floats, enough: float) -> Floats:
        shape = self._cycles[0].sites, self._cycles[0].replace.sites
        pairs = zip(self._courses, inputs, strict=True)
        return np.array([distance_of_starts(*shape, c.step, c.blochs(u), enough) for c, u in pairs])

    def state(self, index: int) -> State:
        swarm, (operations, numbers) = self._swarms[index], self._courses[index].frame
        held = swarm.states.copy(), swarm.keys.view(np.int64).copy(), (operations, numbers)
        return SampledState(self._cycles[index].space, *held)

    def details(self, index: int) -> Mapping[str, Any]:
        return {**self._courses[index].details, "samples": self._swarms[index].keys.size}


def _load(swarm: Swarm, start: Start, course: Course) -> None:
    if not isinstance(start, State):
        if start.any():
            alike = Swarm(swarm.sites, 1, [0], 1)
            alike.fill(start)
            alike.apply(course.enter)
            swarm.states[:] = alike.states[0, 0]
    elif not isinstance(start, SampledState):
        raise ValueError(
            "Trajectories starts from occupations, or from the state of an earlier run of its own, "
            "since other states need not be Gaussian; got a density matrix: " + WITHOUT_THAT_STATE
        )
    elif start.keys.size != swarm.keys.size:
        raise ValueError(
            f"initial must have the method's {swarm.keys.size} samples; got {start.keys.size}"
        )
    else:
        swarm.states[:], swarm.keys[:] = start.covariances, start.keys.view(np.uint64)
        if not all(map(np.array_equal, start.frame, course.frame, strict=True)):
            swarm.apply(joined([Program(*start.frame), course.enter]))
