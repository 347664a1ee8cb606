"""Seeded families of random reservoirs."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Literal

import numpy as np

from qrecall.reservoirs import checks
from qrecall.reservoirs.couplings import Topology, draw_couplings
from qrecall.reservoirs.model import Reservoir, Statistics

_COUPLINGS, _INPUTS = range(2)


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
        self.size = checks.integer("size", size, 1)
        self.seed = checks.integer("seed", seed)
        self.kind, self.topology, self.phases, self.field = statistics, topology, phases, field
        self.template = Reservoir.random(
            statistics,
            sites,
            seed=self._seed(0),
            topology=topology,
            phases=phases,
            field=field,
            **options,
        )

    def _seed(self, index: int) -> np.random.SeedSequence:
        return np.random.SeedSequence(self.seed, spawn_key=(index, _COUPLINGS))

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, index: int) -> Reservoir:
        if not -self.size <= checks.integer("index", index, -(2**63)) < self.size:
            raise IndexError(f"index must be below the ensemble's size, {self.size}; got {index}")
        shape = self.kind, self.template.sites, self.topology, self.phases, self.field
        return self.template._sibling(draw_couplings(*shape, self._seed(index % self.size)))

    def __iter__(self) -> Iterator[Reservoir]:
        return (self[index] for index in range(self.size))

    def __repr__(self) -> str:
        model = self.template
        return f"Ensemble({self.kind!r}, sites={model.sites}, size={self.size}, seed={self.seed})"


def input_generator(seed: int, realization: int) -> np.random.Generator:
    """The realization's own stream for a task's inputs, apart from that of its couplings."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(realization, _INPUTS)))
