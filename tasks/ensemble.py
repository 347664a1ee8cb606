"""Seeded families of random reservoirs."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np

from qrecall.reservoirs._support import checks
from qrecall.reservoirs.model.couplings import Topology, draw_couplings
from qrecall.reservoirs.model.reservoir import Reservoir, Statistics

MOST_REALIZATIONS = 10**7
_COUPLINGS, _INPUTS = range(2)


@dataclass(frozen=True, eq=False, init=False)
class Ensemble:
    """Reservoirs that differ in their random couplings.

    Realization k depends on `seed` and k alone, not on the size or on how work is shared out.

    Args:
        statistics, topology, phases, field: As for `Reservoir.random`.
        size: How many realizations, up to ten million.
        options: Passed to `Reservoir`, such as dt, levels, observables and virtual_nodes.

    >>> small, large = Ensemble("qubit", size=10), Ensemble("qubit", size=1000)
    >>> bool((small[3].couplings == large[3].couplings).all())
    True
    """

    statistics: Statistics | Literal["ising"]
    sites: int
    size: int
    seed: int
    topology: Topology
    phases: bool
    field: float | None
    options: Mapping[str, Any]

    def __new__(cls, *positional: Any, **named: Any) -> Self:
        # A subclass may derive anything from its arguments, so `replace` calls it again with them.
        ensemble = super().__new__(cls)
        vars(ensemble).update(_call=(positional, named))
        return ensemble

    def __init__(
        self,
        statistics: Statistics | Literal["ising"],
        sites: int = 4,
        size: int = 100,
        seed: int = 0,
        *,
        topology: Topology = "all-to-all",
        phases: bool = False,
        field: float | None = None,
        **options: Any,
    ) -> None:
        size, seed = checks.bounded("size", size, MOST_REALIZATIONS), checks.integer("seed", seed)
        if "couplings" in options:
            raise ValueError("an Ensemble draws its couplings: for your own, use a Reservoir")
        drawing: dict[str, Any] = {"topology": topology, "phases": phases, "field": field}
        vars(self).update(statistics=statistics, sites=sites, size=size, seed=seed, **drawing)
        # Copies, so that a later edit of the caller's dict or array changes no later `replace`.
        positional, named = vars(self)["_call"]
        vars(self).update(_call=(positional, {k: _snapshot(v) for k, v in named.items()}))
        vars(self).update(options=_snapshot(options), _indices=range(size))
        first = Reservoir.random(statistics, sites, seed=self._seed(0), **drawing, **options)
        vars(self).update(_drawn=first)

    @property
    def template(self) -> Reservoir:
        """A realization, which has its size and features in common with the others."""
        return vars(self)["_drawn"] if type(self) is Ensemble else self[0]

    @property
    def indices(self) -> range:
        """The numbers of its realizations."""
        return vars(self)["_indices"]

    def replace(self, **changes: Any) -> Self:
        """The same draws with other settings, given as the constructor's arguments.

        Returns:
            An ensemble of the same class. A part stays that part, unless `size` changes.
        """
        if not changes:
            return self
        positional, named = vars(self)["_call"]
        names = list(inspect.signature(self.__init__).parameters.values())  # type: ignore[misc]
        places = {
            p.name: k for k, p in enumerate(names[: len(positional)]) if p.kind < p.VAR_POSITIONAL
        }
        positional, named = list(positional), dict(named)
        for name, value in changes.items():
            if name in places:
                positional[places[name]] = value
            else:
                named[name] = value
        changed = type(self)(*positional, **named)
        # Attributes that were set on a subclass's instance afterwards.
        vars(changed).update(
            {
                name: value
                for name, value in vars(self).items()
                if name not in vars(changed)
                and not hasattr(getattr(type(self), name, 0), "__get__")
            }
        )
        return (
            changed._part(self.indices)
            if vars(self).get("_is_part") and "size" not in changes
            else changed
        )

    def parts(self, size: int) -> list[Self]:
        """Consecutive realizations, which keep their numbers, couplings and inputs."""
        starts = range(0, self.size, checks.integer("size", size, 1))
        return [self._part(self.indices[start : start + size]) for start in starts]

    def _part(self, indices: range) -> Self:
        part = copy.copy(self)
        vars(part).update(_indices=indices, size=len(indices), _is_part=True)
        return part

    def _seed(self, index: int) -> np.random.SeedSequence:
        return np.random.SeedSequence(self.seed, spawn_key=(index, _COUPLINGS))

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, index: int) -> Reservoir:
        if not -self.size <= checks.integer("index", index, -(2**63)) < self.size:
            raise IndexError(f"index must be below the ensemble's size, {self.size}; got {index}")
        shape = self.statistics, self.sites, self.topology, self.phases, self.field
        couplings = draw_couplings(*shape, self._seed(self.indices[index]))
        return vars(self)["_drawn"]._sibling(couplings)

    def __iter__(self) -> Iterator[Reservoir]:
        return (self[index] for index in range(self.size))


def _snapshot(value: Any) -> Any:
    return copy.deepcopy(value) if isinstance(value, dict | list | np.ndarray) else value


def input_generator(seed: int, realization: int) -> np.random.Generator:
    """The realization's own stream for a task's inputs, apart from that of its couplings."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(realization, _INPUTS)))
