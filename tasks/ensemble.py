"""Seeded families of random reservoirs."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from typing import Any, Literal

import numpy as np

from qrecall.reservoirs import checks
from qrecall.reservoirs.couplings import Topology, draw_couplings
from qrecall.reservoirs.model import Reservoir, Statistics

_COUPLINGS, _INPUTS = range(2)


@dataclass(frozen=True, eq=False, init=False)
class Ensemble:
    """Reservoirs that differ in their random couplings.

    Realization k depends on `seed` and k alone, not on the size or on how work is shared out.

    Args:
        statistics, topology, phases, field: As for `Reservoir.random`.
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
        size, seed = checks.integer("size", size, 1), checks.integer("seed", seed)
        drawing: dict[str, Any] = {"topology": topology, "phases": phases, "field": field}
        vars(self).update(statistics=statistics, sites=sites, size=size, seed=seed, **drawing)
        vars(self).update(options=options, _indices=range(size))
        first = Reservoir.random(statistics, sites, seed=self._seed(0), **drawing, **options)
        vars(self).update(_template=first)

    @property
    def template(self) -> Reservoir:
        """Realization 0, which has everything but its couplings in common with the others."""
        return vars(self)["_template"]

    @property
    def indices(self) -> range:
        """The numbers of its realizations."""
        return vars(self)["_indices"]

    def replace(self, **changes: Any) -> Ensemble:
        """The same draws with other settings."""
        own = {field.name: getattr(self, field.name) for field in fields(self)}
        changed = Ensemble(**{**own.pop("options"), **own, **changes})
        if "size" not in changes:
            vars(changed).update(_indices=self.indices)
        return changed

    def parts(self, size: int) -> list[Ensemble]:
        """Consecutive realizations, which keep their numbers, couplings and inputs."""
        parts = []
        for start in range(0, self.size, size):
            parts.append(copy.copy(self))
            indices = self.indices[start : start + size]
            vars(parts[-1]).update(_indices=indices, size=len(indices))
        return parts

    def _seed(self, index: int) -> np.random.SeedSequence:
        return np.random.SeedSequence(self.seed, spawn_key=(index, _COUPLINGS))

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, index: int) -> Reservoir:
        if not -self.size <= checks.integer("index", index, -(2**63)) < self.size:
            raise IndexError(f"index must be below the ensemble's size, {self.size}; got {index}")
        shape = self.statistics, self.sites, self.topology, self.phases, self.field
        return self.template._sibling(draw_couplings(*shape, self._seed(self.indices[index])))

    def __iter__(self) -> Iterator[Reservoir]:
        return (self[index] for index in range(self.size))


def input_generator(seed: int, realization: int) -> np.random.Generator:
    """The realization's own stream for a task's inputs, apart from that of its couplings."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(realization, _INPUTS)))
