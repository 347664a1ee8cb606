"""A cycle of free fermions as programs."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from qrecall.reservoirs._support.arrays import Floats
from qrecall.reservoirs.engines.trajectories.program import TURN, Program, Writer, joined
from qrecall.reservoirs.formulas import free
from qrecall.reservoirs.formulas.mesh import turns
from qrecall.reservoirs.inputs import states
from qrecall.reservoirs.inputs.replace import Replace
from qrecall.reservoirs.model.channels import Channel
from qrecall.reservoirs.model.cycle import Cycle


class Course(NamedTuple):
    step: Program
    leave: Program
    """From the working basis to the sites', before a reading."""
    frame: Program
    """The same without noise."""
    blochs: Callable[[Floats], Floats]
    """From inputs [step, column] to the input sites' Bloch vectors, [step, site, axis]."""
    details: Mapping[str, Any]

    @property
    def enter(self) -> Program:
        """The inverse of `frame`."""
        operations, numbers = self.frame.operations, self.frame.numbers.copy()
        numbers[operations[operations[:, 0] == TURN, 3] + 1] *= -1
        return Program(operations[::-1].copy(), numbers)


def why_not_gaussian(cycle: Cycle) -> str | None:
    """The rule that the cycle breaks, unless each of its trajectories stays a Gaussian state."""
    if cycle.statistics != "fermion":
        return f"Trajectories takes fermions or a Potts network; got {cycle.statistics}s"
    if reason := free.obstacle(cycle):
        return f"Trajectories takes free fermions with no {reason}"
    if not cycle.replace.takes_numbers and cycle.replace.sites > 1:
        return "Trajectories takes no joint state of several input sites, so needs input_sites=1"
    return None


def course_of(cycle: Cycle) -> Course:
    sites, moving = cycle.sites, Writer()
    before, survivals, after, frame, places = free.factors_of(cycle)
    moving.turn_modes(turns(before, sites))
    for mode, survival in enumerate(survivals):
        moving.damp(mode, survival)
    moving.turn_modes(turns(after, sites))
    moving.read()
    feeding, leaving = Writer(), Writer()
    feeding.replace(range(cycle.replace.sites))
    leaving.turn_modes(turns(frame, sites))
    node, leave = moving.program(), leaving.program()
    within, last_one = (
        _channel(each, sites, places) for each in (cycle.channel.measuring, cycle.channel)
    )
    whole = joined([feeding.program(), *[node, within] * (cycle.nodes - 1), node, last_one])
    return Course(whole, leave, leave, partial(bloch_vectors, cycle.replace), {"error": 0.0})


def _channel(channel: Channel, sites: int, pinned: Sequence[int]) -> Program:
    writer = Writer()
    for site in channel.measured:
        writer.dephase(pinned.index(site), math.sqrt(1 - channel.strength**2))
    for mode in range(sites):
        writer.dephase(mode, math.exp(-channel.dephasing / 2))
        writer.damp(mode, channel.survival)
    return writer.program()


def bloch_vectors(stage: Replace, inputs: Floats) -> Floats:
    matrices = (
        stage.site_states(inputs.ravel()) if stage.takes_numbers else states.from_columns(inputs)
    )
    coherence, z = 2 * matrices[:, 1, 0], matrices[:, 0, 0] - matrices[:, 1, 1]
    return np.c_[coherence.real, coherence.imag, z.real].reshape(len(inputs), stage.sites, 3)
