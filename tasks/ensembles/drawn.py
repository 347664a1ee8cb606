"""An ensemble from a function of the user's own."""

import dataclasses
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from qrecall.reservoirs._support import checks
from qrecall.reservoirs.model.reservoir import Reservoir
from qrecall.tasks.ensembles.family import MOST_REALIZATIONS, RESERVOIR_PARAMETERS, Family, snapshot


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
        try:
            inspect.signature(self.draw).bind(None, **self.arguments)
        except TypeError as error:
            raise TypeError(f"draw must be callable as draw(rng, **parameters): {error}") from None
        vars(self).update(arguments=_copied(self.arguments), afterwards=_copied(self.afterwards))
        vars(self).update(_template=self._member(0))

    @property
    def template(self) -> Reservoir:
        return vars(self)["_template"]

    def _part(self, indices: range) -> Self:
        part = super()._part(indices)
        vars(part).update(_template=part[0])
        return part

    def _member(self, number: int) -> Reservoir:
        # Copies, so that a draw that edits its array in place leaves no trace in the next.
        drawn = self.draw(np.random.default_rng(self._seed(number)), **_copied(self.arguments))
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
        names = dict.fromkeys([*self.parameters, *RESERVOIR_PARAMETERS])
        if unknown := changes.keys() - names:
            raise TypeError(f"a change must be to one of {', '.join(names)}; got {min(unknown)}")
        counts = {name: changes[name] for name in ("size", "seed") if name in changes}
        own = {k: v for k, v in changes.items() if k in self.parameters and k not in counts}
        others = {k: v for k, v in changes.items() if k not in self.parameters}
        arguments, afterwards = {**self.arguments, **own}, {**self.afterwards, **others}
        return dataclasses.replace(self, **counts, arguments=arguments, afterwards=afterwards)


def _copied(arguments: Mapping[str, Any]) -> dict[str, Any]:
    return {name: snapshot(value) for name, value in arguments.items()}
