"""One step of a reservoir, as a short list of stages."""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import Any, Protocol

from qrecall.reservoirs._support.arrays import Complexes, Floats
from qrecall.reservoirs.inputs.drive import Reset
from qrecall.reservoirs.inputs.replace import Replace
from qrecall.reservoirs.model.channels import Channel
from qrecall.reservoirs.model.dynamics.flow import Flow
from qrecall.reservoirs.model.dynamics.gates import Gates
from qrecall.reservoirs.model.dynamics.hamiltonian import Evolve, Propagators
from qrecall.reservoirs.model.dynamics.instructions import Instructions
from qrecall.reservoirs.model.observables import ObservableSet
from qrecall.reservoirs.spaces.basis import NOTHING, NUMBER, PARITY, Basis, shared
from qrecall.reservoirs.spaces.fock import FockSpace
from qrecall.reservoirs.spaces.moments import MomentSpace


@dataclass(frozen=True, eq=False)
class Read:
    """The stage that takes expectation values, without back-action."""

    resolve: Callable[[], ObservableSet]
    """Called on first use, since a wide circuit can be built without its many observables."""

    @cached_property
    def observables(self) -> ObservableSet:
        return self.resolve()


Opening = Replace | Reset
Motion = Evolve | Gates | Flow | Instructions
Stage = Opening | Motion | Read | Channel


@dataclass(frozen=True, eq=False)
class Cycle:
    """The stages in their order, on these sites. The properties say what engines may rely on."""

    statistics: str
    sites: int
    levels: int | None
    stages: tuple[Stage, ...]

    @property
    def cycle(self) -> Cycle:
        """So that it can stand wherever a reservoir is asked for its cycle."""
        return self

    def _first(self, kind: Any) -> Any:
        for stage in self.stages:
            if isinstance(stage, kind):
                return stage
        raise LookupError(f"the cycle has no {kind}")

    @cached_property
    def replace(self) -> Any:
        """The stage that opens a step and checks the inputs: a `Replace` or a `Reset`."""
        return self._first(Opening)

    @cached_property
    def motion(self) -> Motion:
        """From one reading to the next."""
        return self._first(Motion)

    @cached_property
    def read(self) -> Read:
        return self._first(Read)

    @cached_property
    def channel(self) -> Channel:
        """The one that ends a step."""
        return next(stage for stage in reversed(self.stages) if isinstance(stage, Channel))

    @property
    def measures_within(self) -> bool:
        """Whether `channel.measuring` also follows each earlier reading of a step."""
        return self.nodes > 1 and bool(self.channel.measured)

    @property
    def has_propagator(self) -> bool:
        """Whether the motion is ρ → U ρ U†, with the same U at every step."""
        motion = self.motion
        if isinstance(motion, Flow):
            return motion.only_shrinks_moments
        return not isinstance(motion, Instructions) and (bool(self.levels) or self.conserves_number)

    @property
    def is_plain(self) -> bool:
        """A rotation's input, one propagator, and after the last reading a channel in z."""
        simple = self.channel.basis == "z" and not self.measures_within
        return self.replace.is_rotation and self.has_propagator and simple

    @property
    def is_static(self) -> bool:
        """Whether all sites are reset, so that each step's features are of its own inputs alone."""
        return isinstance(self.replace, Reset) and self.replace.fed > 0

    def require_series(self, inputs: Floats | None = None) -> None:
        """For an engine that sums a series under jumps."""
        if isinstance(self.motion, Flow) and self.motion.dissipation:
            self.motion.require_series(self.space.levels, inputs)

    def require_matrices(self, engine: str) -> None:
        """Raises for bosons without a cutoff, unless the moments of `space` close."""
        if self.levels is not None:
            return
        motion: Any = self.motion
        closed = isinstance(self.replace, Replace) and motion.hamiltonian.one_body is not None
        if not closed or (isinstance(motion, Flow) and motion.dissipation.jumps):
            raise ValueError(
                f"{engine} takes bosons without a cutoff only with no drive, pairing or jumps: "
                "pass levels"
            )
        if self.replace.state_levels is None:
            raise ValueError(f"{engine} has no matrix for {self.replace.input!r}: lower its scale")

    @cached_property
    def nodes(self) -> int:
        """Readings a step."""
        return self.stages.count(self.read)

    @property
    def observables(self) -> ObservableSet:
        return self.read.observables

    @property
    def feature_names(self) -> tuple[str, ...]:
        names, nodes = self.observables.names, self.nodes
        if nodes == 1:
            return names
        return tuple(f"{name}@{node}/{nodes}" for node in range(1, nodes + 1) for name in names)

    @property
    def feature_count(self) -> int:
        return self.nodes * len(self.observables.names)

    @property
    def conserves_number(self) -> bool:
        """Between the inputs and the channel. The vacuum then stays as it is."""
        return self.motion.conserves == NUMBER

    @property
    def is_quadratic(self) -> bool:
        """Whether a one-body matrix says all. Hopping qubits are hard-core, so they interact."""
        return self.statistics != "qubit" and self.motion.one_body is not None

    @property
    def pinned_sites(self) -> int:
        """How many of the first sites must keep their basis. The others' is free to choose."""
        return self.sites if self.channel else self.replace.sites

    @cached_property
    def space(self) -> Basis:
        """Where its state lies: density matrices, or without a cutoff the moments that are read."""
        if self.levels is not None:
            return shared(FockSpace(self.statistics, self.sites, self.levels, self.replace.fed))
        order = max(self.observables.order, 1)
        return shared(MomentSpace(self.statistics, self.sites, order + 1, self.replace.fed))

    @cached_property
    def blocked_space(self) -> Basis:
        """`space`, in the blocks that the motion keeps apart."""
        # Loss is applied in place, which needs each state before those with more particles.
        # Sorted by parity, they are not.
        mixed = self.motion.conserves == PARITY and self.channel.survival < 1
        return self.space.conserving(NOTHING if mixed else self.motion.conserves)

    def unitary(self) -> Complexes:
        """The motion as one matrix, for a small reservoir."""
        return self.blocked_space.whole([block[0, 0] for block in propagators([self], 1).blocks])

    def swapped(self, old: Stage, new: Stage) -> Cycle:
        stages = tuple(new if stage is old else stage for stage in self.stages)
        return Cycle(self.statistics, self.sites, self.levels, stages)

    def reaching(self, inputs: Floats) -> Cycle:
        """The same cycle, or one whose product formulas also hold for drives of this size."""
        motion, largest = self.motion, float(abs(inputs).max(initial=0))
        if not (isinstance(motion, Flow) and motion.drives and largest > motion.reach):
            return self
        return self.swapped(motion, replace(motion, reach=2.0 ** math.ceil(math.log2(largest))))

    @property
    def kind(self) -> Hashable:
        """Equal for cycles that differ in the numbers of their motion alone, and run as a batch."""
        return (
            self.space,
            self.replace,
            self.motion.kind,
            self.observables,
            self.nodes,
            self.channel,
        )


class HasCycle(Protocol):
    @property
    def cycle(self) -> Cycle: ...


def propagators(cycles: Sequence[Cycle], readings: int) -> Propagators:
    """Of a batch, up to this reading of a step."""
    motions: list[Any] = [each.motion for each in cycles]
    return motions[0].propagators(motions, cycles[0].blocked_space, readings)


def batches(cycles: Iterable[Cycle], largest: int) -> Iterator[list[Cycle]]:
    """Neighbours of one kind, at most this many together."""
    for _, group in groupby(cycles, lambda cycle: cycle.kind):
        alike = list(group)
        yield from (alike[first : first + largest] for first in range(0, len(alike), largest))
