"""What the staged kernel takes, and at what cost."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from qrecall.reservoirs._kernels import cells
from qrecall.reservoirs._support.arrays import Complexes, Floats
from qrecall.reservoirs._support.quotas import TooLargeError, require_memory
from qrecall.reservoirs.engines.choice import Cost, moments_series_work
from qrecall.reservoirs.engines.driven import LARGEST_TABLE
from qrecall.reservoirs.engines.runs import Runs
from qrecall.reservoirs.engines.staged import tables
from qrecall.reservoirs.engines.staged.machine import Machine
from qrecall.reservoirs.engines.staged.stages import machine_for
from qrecall.reservoirs.inputs.kinds import Light
from qrecall.reservoirs.method import Progress
from qrecall.reservoirs.model.cycle import Cycle
from qrecall.reservoirs.spaces.state import Start, State, state_at

MOST_STATES = 2**12


class Staged:
    """The engine for density matrices under any cycle: drives, jumps, circuits and whole states."""

    def __repr__(self) -> str:
        return "Staged()"

    def cost(self, cycle: Cycle) -> Cost:
        cycle.require_matrices("Exact")
        if (size := cycle.space.size) > MOST_STATES:
            if cycle.is_plain:
                raise ValueError("the banded engine takes larger cycles of this kind")
            raise TooLargeError(
                f"Exact takes at most {MOST_STATES:,} states where it needs this model's density "
                f"matrix; got {cycle.space}: use fewer sites or levels"
            )
        cycle.require_series()
        motion: Any = cycle.motion
        drives, jumps = len(getattr(motion, "drives", ())), getattr(motion, "dissipation", None)
        # Each map on single sites is a few sparse matrices while it is being laid out.
        maps = cycle.sites * bool(jumps or cycle.channel or not cycle.has_propagator)
        memory = size**2 * (250 + 40 * drives + 90 * maps) + 8 * tables.LARGEST_TABLE * bool(jumps)
        memory += min(2 * LARGEST_TABLE, 10**4 * size**2) * (drives > 0 and not jumps)
        require_memory(memory, f"Exact on {cycle.space}", "use fewer sites or levels")
        work = cycle.nodes * (6 * size**3 + 400 * size**2 * bool(jumps)) + 1000.0
        if (series := moments_series_work(cycle)) and not tables.probes_for(cycle):
            work += series
        # Without a cutoff, each input's moments come from its matrix on many levels.
        is_light = cycle.levels is None and isinstance(cycle.replace.source, Light)
        return Cost(work + 3 * 10**6 * is_light, memory)

    def start(self, cycles: Sequence[Cycle], start: Start, threads: int) -> Runs:
        return Runs(list(map(_StagedRun, cycles)), cycles[0].sites).at(start)


class _StagedRun:
    """`saved` is the whole matrix in cells or, once a table has paid off, what that carries."""

    saved: Any

    def __init__(self, cycle: Cycle) -> None:
        self._cycle, self._steps, self._probes = cycle, 0, tables.probes_for(cycle) or np.inf
        self._side = cells.padded(cycle.space.size)

    @cached_property
    def _machine(self) -> Machine:
        return machine_for(self._cycle, self._cycle.stages)

    @cached_property
    def _table(self) -> tables.Table:
        return tables.Table(self._cycle)

    def go_to(self, start: Start) -> None:
        space, self.saved = self._cycle.space, np.empty(2 * self._side**2)
        cells.write(space.with_empty_inputs(state_at(space, start).reduced), self.saved, self._side)

    def advance(self, inputs: Floats, features: Floats | None, progress: Progress) -> None:
        if not len(inputs):
            return
        if not self._cycle.replace.sites:
            self._cycle.require_series(inputs)
        self._steps += len(inputs)
        if self._steps >= self._probes:
            saved = self.saved
            carried = saved[0] if isinstance(saved, tuple) else self._table.carried(self._whole())
            self.saved = self._table.advance(carried, inputs, features, progress)
            return
        # On a copy, so that a run that is interrupted within a step stays where it was.
        self._machine.cells[:] = self.saved
        self._machine.advance(inputs, features, progress)
        self.saved = self._machine.cells.copy()

    def _whole(self) -> Complexes:
        if isinstance(self.saved, tuple):
            return self._table.whole(*self.saved[1:])
        return cells.read(self.saved, self._side, self._cycle.space.size)

    def state(self) -> State:
        return State.from_matrix(self._cycle.space, self._whole())

    def details(self) -> Mapping[str, Any]:
        return {**self._cycle.motion.details, "engine": "Staged"}
