"""Realizations that run together, as a task sees them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar

import numpy as np

from qrecall.reservoirs import readout
from qrecall.reservoirs._support.arrays import Array, Floats
from qrecall.reservoirs.exact import Exact
from qrecall.reservoirs.method import Method, Stepper, no_progress
from qrecall.reservoirs.model.cycle import Cycle
from qrecall.reservoirs.resolution import resolved, rounding_of
from qrecall.reservoirs.sampling_error import Directions
from qrecall.reservoirs.spaces.state import Start
from qrecall.tasks.running.feeding import to_every_column

FORGOTTEN = 1e-9
INPUTS: Mapping[str, Callable[[Floats], Floats]] = {"uniform": np.asarray, "binary": np.round}
"""Each kind of random input, from uniform ones."""
_EXACT_STEP = 1e-14
"""A step error that is only rounding."""


@dataclass
class Batch:
    cycles: list[Cycle]
    generators: list[np.random.Generator]
    method: Method
    start: Start
    threads: int
    notes: dict[str, Array] = field(default_factory=dict)
    """One value a realization, to stand beside the result as a coordinate."""
    sampled: list[Directions] = field(default_factory=list)
    """After `signal`, where the method has sampling error: each realization's directions."""
    unit: ClassVar[float] = 1.0
    """What `signal` has divided the features by."""

    @cached_property
    def stepper(self) -> Stepper:
        stepper = self.method.start(self.cycles, self.start, self.threads)
        errors = [stepper.details(k).get("error", 0.0) for k in range(len(self.cycles))]
        self.notes |= {"step_error": np.array(errors), "left_out": np.zeros(len(errors), int)}
        if protocol := stepper.details(0).get("protocol"):
            self.notes["protocol"] = np.full(len(errors), protocol, "U10")
        return stepper

    def inputs(self, steps: int, kind: str = "uniform") -> Floats:
        """Each realization's own random series."""
        return INPUTS[kind](np.stack([generator.random(steps) for generator in self.generators]))

    def by_site(self, inputs: Floats) -> Floats:
        """Inputs for each realization, or for all: one series for every column, or their own."""
        fed = inputs if inputs.ndim > 2 else to_every_column(self.cycles[0], inputs)
        return np.broadcast_to(fed, (len(self.cycles), *fed.shape[1:]))

    def features(self, inputs: Floats, washout: int, check_start: bool = True) -> Floats:
        """Feed inputs [realization, step], and read the features after the washout."""
        features = self._read(self.stepper, inputs, washout)
        if check_start:
            distances = self.stepper.forgetting(self.by_site(inputs[:, :washout]), FORGOTTEN)
            self.notes |= {"start_distance": distances, "forgotten": distances < FORGOTTEN}
        return features

    def signal(self, inputs: Floats, washout: int, check_start: bool = True) -> Floats:
        """`features` for a readout, without the directions that are the method's own error."""
        found = true = self.features(inputs, washout, check_start)
        errors, left_out = self.notes["step_error"], self.notes["left_out"]
        if sampling := getattr(self.stepper, "sampling", None):
            self.sampled = list(map(Directions.of, found.copy(), sampling.twin, strict=True))
            for k, directions in enumerate(self.sampled):
                found[k], left_out[k] = directions.signal(found[k]), directions.left_out
            self.notes["sampling_cost"] = np.zeros(len(found))
            return found
        if errors.max() > _EXACT_STEP:
            true = self._read(Exact().start(self.cycles, self.start, self.threads), inputs, washout)
        ideal = not {"shots", "readout_errors"} & self.stepper.details(0).keys()
        reach = abs(inputs).max(axis=(0, 1))
        for k, rounding in enumerate(rounding_of(cycle, reach) for cycle in self.cycles):
            if errors[k] > _EXACT_STEP or (ideal and rounding > readout.ROUNDING):
                found[k], left_out[k] = resolved(found[k], true[k], errors[k], rounding, ideal)
        return found

    def charge(
        self,
        targets: Floats,
        weight: float = 1.0,
        stacked: Callable[[Floats], Floats] | None = None,
    ) -> None:
        """Note what sampling error costs on targets [realization or all, step, target].

        `stacked` makes the readout's columns, where they are more than one step's features.
        """
        for k, directions in enumerate(self.sampled):
            if stacked:
                directions = Directions.of(*map(stacked, directions.source))
            cost = directions.cost(targets[k % len(targets)]).sum()
            self.notes["sampling_cost"][k] += weight * cost

    def _read(self, stepper: Stepper, inputs: Floats, washout: int) -> Floats:
        fed = self.by_site(inputs)
        features = np.empty((len(fed), fed.shape[1] - washout, self.cycles[0].feature_count))
        stepper.advance(fed[:, :washout], None, no_progress)
        stepper.advance(fed[:, washout:], features, no_progress)
        return features
