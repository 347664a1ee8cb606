"""What every kind of ensemble offers to the tasks."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import fields
from typing import Any, Self

import numpy as np

from qrecall.reservoirs._support import checks
from qrecall.reservoirs.model.reservoir import Reservoir

MOST_REALIZATIONS = 10**7
RESERVOIR_PARAMETERS = tuple(field.name for field in fields(Reservoir))
_DRAW, _INPUTS = range(2)


class Family(ABC):
    """Numbered reservoirs. Each, and its inputs, depends on the seed and its number alone."""

    size: int
    seed: int

    @abstractmethod
    def _member(self, number: int) -> Reservoir: ...

    @abstractmethod
    def _changed(self, changes: dict[str, Any]) -> Self:
        """The whole family, even from a part of it."""

    @property
    @abstractmethod
    def parameters(self) -> dict[str, Any]:
        """Its own arguments. `replace` takes these, and those of a `Reservoir`."""

    @property
    @abstractmethod
    def recorded(self) -> dict[str, Any]:
        """What a result must hold, beside its members' settings, to draw it again."""

    @property
    def template(self) -> Reservoir:
        """Its first realization."""
        return self[0]

    @property
    def kinds(self) -> Sequence[Reservoir]:
        """The realizations that are checked before any work starts. No other may be larger."""
        return [self.template]

    @property
    def varied(self) -> Iterable[Reservoir]:
        """Enough realizations to show every setting in which two differ, the couplings aside."""
        return self

    @property
    def indices(self) -> range:
        """The numbers of its realizations."""
        return vars(self).get("_indices") or range(self.size)

    def replace(self, **changes: Any) -> Self:
        """Make an ensemble of the same random draws, with some settings changed.

        Args:
            **changes: New values for the ensemble's own arguments, or for a `Reservoir`'s.

        Returns:
            An ensemble of the same class. One of `parts` stays that part, unless `size` changes.
        """
        if not changes:
            return self
        changed, part = self._changed(changes), vars(self).get("_indices")
        return changed._part(part) if part and "size" not in changes else changed

    def parts(self, size: int) -> list[Self]:
        """Split the ensemble, for example to share it among the jobs of a cluster.

        Args:
            size: How many realizations each part has. The last part may have fewer.

        Returns:
            Ensembles of consecutive realizations, which keep their numbers, couplings and inputs.
        """
        starts = range(0, self.size, checks.integer("size", size, 1))
        return [self._part(self.indices[start : start + size]) for start in starts]

    def _part(self, indices: range) -> Self:
        part = copy.copy(self)
        vars(part).update(_indices=indices, size=len(indices))
        return part

    def _seed(self, number: int) -> np.random.SeedSequence:
        return np.random.SeedSequence(self.seed, spawn_key=(number, _DRAW))

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, index: int) -> Reservoir:
        if not -self.size <= checks.integer("index", index, -(2**63)) < self.size:
            raise IndexError(f"index must be below the ensemble's size, {self.size}; got {index}")
        return self._member(self.indices[index])

    def __iter__(self) -> Iterator[Reservoir]:
        return (self[index] for index in range(self.size))


def snapshot(value: Any) -> Any:
    """So that a later edit of the caller's dict or array changes no ensemble."""
    return copy.deepcopy(value) if isinstance(value, dict | list | np.ndarray) else value


def input_generator(seed: int, realization: int) -> np.random.Generator:
    """The realization's own stream for a task's inputs, apart from that of its draw."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(realization, _INPUTS)))
