"""A list of reservoirs as an ensemble, and what else a task takes as its model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from qrecall.reservoirs._support import checks
from qrecall.reservoirs.model.reservoir import Reservoir
from qrecall.tasks.ensembles.family import Family

Model = Reservoir | Family | Sequence[Reservoir]


@dataclass(frozen=True, eq=False)
class Listed(Family):
    """Its seed is that of the inputs alone."""

    members: tuple[Reservoir, ...]
    seed: int = 0
    first: int = 0
    """Its first member's number, where it stands for a part of another ensemble."""

    def __post_init__(self) -> None:
        if not self.members:
            raise ValueError("a list of reservoirs must not be empty")
        for member in self.members:
            checks.instance("each of a list of reservoirs", member, Reservoir, "a Reservoir")
        vars(self).update(size=len(self.members), seed=checks.integer("seed", self.seed))
        vars(self).update(
            _indices=range(checks.integer("first", self.first), self.first + self.size)
        )

    def _member(self, number: int) -> Reservoir:
        return self.members[number - self.first]

    @property
    def kinds(self) -> Sequence[Reservoir]:
        return list(self)

    @property
    def parameters(self) -> dict[str, Any]:
        return {"seed": self.seed}

    @property
    def recorded(self) -> dict[str, Any]:
        return {"reservoirs": self.members}

    def _changed(self, changes: dict[str, Any]) -> Self:
        others = {name: value for name, value in changes.items() if name != "seed"}
        members = tuple(member.replace(**others) for member in self.members)
        return type(self)(members, changes.get("seed", self.seed), self.first)


def checked_model(model: Any) -> Reservoir | Family:
    if isinstance(model, list | tuple):
        return Listed(tuple(model))
    wanted = "a Reservoir, an Ensemble or a list of Reservoirs"
    return checks.instance("model", model, Reservoir | Family, wanted)


def family_of(model: Model) -> Family:
    checked = checked_model(model)
    return checked if isinstance(checked, Family) else Listed((checked,))


def changed(model: Model, **changes: Any) -> Reservoir | Family:
    return checked_model(model).replace(**changes)
