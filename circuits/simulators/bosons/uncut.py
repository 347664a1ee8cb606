"""Lets a method that needs qubits run bosons without a cutoff, on its synthesis' levels."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import wraps
from typing import Any

import numpy as np

from qrecall.circuits.synthesis.bosons.cut import pointing_to_splitters
from qrecall.circuits.synthesis.step import on_qubits
from qrecall.reservoirs._support.arrays import Floats
from qrecall.reservoirs.method import Footprint, Progress, Stepper
from qrecall.reservoirs.model.cycle import Cycle
from qrecall.reservoirs.spaces.cut import CutState
from qrecall.reservoirs.spaces.state import Start, State


def with_uncut_bosons[Kind: type[Any]](kind: Kind) -> Kind:
    """The class's own `footprint` and `start` then see only cycles with levels."""
    footprint, start = kind.footprint, kind.start

    def held(method: Any, cycle: Cycle) -> Cycle:
        return on_qubits(cycle, getattr(getattr(method, "method", method), "synthesis", None))

    @wraps(footprint)
    def held_footprint(method: Any, cycle: Cycle) -> Footprint:
        with pointing_to_splitters(cycle):
            return footprint(method, held(method, cycle))

    @wraps(start)
    def held_start(method: Any, cycles: Sequence[Cycle], initial: Start, threads: int) -> Stepper:
        if cycles[0].levels is not None:
            with pointing_to_splitters(cycles[0]):
                return start(method, cycles, initial, threads)
        steppers = []
        # One by one, since a tolerance can give each its own levels.
        for cycle in (held(method, cycle) for cycle in cycles):
            footprint(method, cycle)
            steppers.append(start(method, [cycle], _start_of(cycle, initial), threads))
        return _UncutStepper(cycles, steppers)

    kind.footprint, kind.start = held_footprint, held_start
    return kind


def _start_of(cycle: Cycle, start: Start) -> Start:
    if not isinstance(start, State):
        cycle.space.require_levels(start)
        return start
    if not isinstance(start, CutState) or start.cut.space != cycle.space:
        raise ValueError(
            f"a circuit of uncut bosons starts from occupations, or from the state of a circuit "
            f"with its own {cycle.levels} levels; got "
            + (f"one of {start.cut.space}" if isinstance(start, CutState) else "moments alone")
        )
    return start.cut


@dataclass
class _UncutStepper:
    cycles: Sequence[Cycle]
    steppers: list[Stepper]

    def advance(self, inputs: Floats, features: Floats | None, progress: Progress) -> None:
        for k, stepper in enumerate(self.steppers):
            own = None if features is None else features[k : k + 1]
            stepper.advance(inputs[k : k + 1], own, progress)

    def checkpoint(self) -> Callable[[], None]:
        rewinds = [stepper.checkpoint() for stepper in self.steppers]

        def restore() -> None:
            for rewind in rewinds:
                rewind()

        return restore

    def forgetting(self, inputs: Floats, enough: float) -> Floats:
        pairs = zip(self.steppers, inputs, strict=True)
        return np.concatenate([stepper.forgetting(own[None], enough) for stepper, own in pairs])

    def state(self, index: int) -> State:
        return CutState(self.cycles[index].space, self.steppers[index].state(0))

    def details(self, index: int) -> Mapping[str, Any]:
        return self.steppers[index].details(0)
