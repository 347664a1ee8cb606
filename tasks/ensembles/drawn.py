"""An ensemble from a function of the user's own."""

import dataclasses
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from qrecall.reservoirs._support import checks
from qrecall.reservoirs.model.reservoir import Reservoir
from qrecall.tasks.ensembles.family import MOST_REALIZATIONS, Family, snapshot


@dataclass(frozen=True, eq=False)
class Drawn(Family):
    """From `Ensemble.of`."""

    draw: Callable[..., Reservoir]
    size: int
    seed: int
    arguments: Mapping[str, Any]
    afterwards: Mapping[str, Any] = field(default_factory=dict)
    """Changes to each reservoir that the function gives, as from a sweep over dt."""

    def __post_init__(self) -> None:
        checks.instance("draw", self.draw, Callable, "a function from a generator to a Reservoir")
        checks.bounded("size", self.size, MOST_REALIZATIONS)
        checks.integer("seed", self.seed)
        vars(self).update(arguments=snapshot(self.arguments), afterwards=snapshot(self.afterwards))
        self._member(0)

    def _member(self, number: int) -> Reservoir:
        drawn = self.draw(np.random.default_rng(self._seed(number)), **self.arguments)
        checks.instance("what draw returns", drawn, Reservoir, "a Reservoir")
        return drawn.replace(**self.afterwards) if self.afterwards else drawn

    @property
    def parameters(self) -> dict[str, Any]:
        _, *named = inspect.signature(self.draw).parameters.values()
        defaults = {each.name: each.default for each in named if each.default is not each.empty}
        return {**defaults, **self.arguments, "size": self.size, "seed": self.seed}

    @property
    def recorded(self) -> dict[str, Any]:
        return {"ensemble": self.draw, "ensemble_arguments": {**self.arguments}}

    def _changed(self, changes: dict[str, Any]) -> Self:
        counts = {name: changes[name] for name in ("size", "seed") if name in changes}
        own = {k: v for k, v in changes.items() if k in self.parameters and k not in counts}
        others = {k: v for k, v in changes.items() if k not in self.parameters}
        arguments, afterwards = {**self.arguments, **own}, {**self.afterwards, **others}
        return dataclasses.replace(self, **counts, arguments=arguments, afterwards=afterwards)
