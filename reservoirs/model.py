"""The reservoir model: what is simulated, not how."""

from __future__ import annotations

import copy
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any, Literal, get_args

from qrecall.reservoirs import checks, observables
from qrecall.reservoirs.arrays import Array, frozen
from qrecall.reservoirs.channels import Channel, Measurement
from qrecall.reservoirs.couplings import Seed, Topology, random_couplings
from qrecall.reservoirs.observables import Observables, ObservableSet

Statistics = Literal["qubit", "fermion", "boson"]


@dataclass(frozen=True, eq=False)
class Reservoir:
    """Particles that hop under H = Σ J_ij a_i† a_j, driven through site 0.

    Each step replaces site 0 with √u|0⟩ + √(1−u)|excitation⟩, evolves for `dt`, and reads the
    features.

    Args:
        statistics: "qubit", "fermion" or "boson".
        couplings: The Hermitian matrix J, diagonal included.
        dt: The time between two inputs.
        excitation: The level that an input excites. Above 1 for bosons only.
        levels: The states kept on a boson site (5 means 0 to 4), or None for no cutoff.
        observables: A named set, a dict from names to operators or matrices, or a list of these.
        virtual_nodes: Features are read this many times a step, evenly spaced and ending at `dt`.
        measurement: Back-action at the end of each step. Features are the averages just before it.

    >>> Reservoir("fermion", [[0, 1], [1, 0]]).feature_names
    ('n0', 'hop0_1', 'n1')
    """

    statistics: Statistics
    couplings: Array
    dt: float = 10.0
    _: KW_ONLY
    excitation: int = 1
    levels: int | None = None
    observables: Observables = "hopping"
    virtual_nodes: int = 1
    measurement: Measurement | None = None

    def __post_init__(self) -> None:
        checks.choice("statistics", self.statistics, get_args(Statistics))
        couplings = frozen(checks.hermitian("couplings", self.couplings))
        excitation = checks.integer("excitation", self.excitation, 1)
        levels = _checked_levels(self.statistics, self.levels, excitation)
        vars(self).update(
            couplings=couplings,
            dt=checks.positive("dt", self.dt),
            excitation=excitation,
            levels=levels,
            observables=observables.normalize(self.observables, len(couplings), levels),
            virtual_nodes=checks.integer("virtual_nodes", self.virtual_nodes, 1),
        )
        if self.measurement is not None:
            self._check_measurement(self.measurement)

    def _check_measurement(self, measurement: Measurement) -> None:
        if not isinstance(measurement, Measurement):
            raise TypeError(f"measurement must be a Measurement; got {measurement!r}")
        if (last := measurement.chosen(self.sites)[-1]) >= self.sites:
            raise ValueError(f"measurement must be on sites 0 to {self.sites - 1}; got site {last}")
        if self.virtual_nodes > 1:
            raise ValueError(
                "a measured reservoir is read once a step, when it is measured; got "
                f"virtual_nodes={self.virtual_nodes}"
            )
        if self.levels is None and measurement.strength < 1:
            raise ValueError("a weak measurement acts on a site's qubits, so it needs levels")

    @property
    def channel(self) -> Channel:
        """What acts between a step's last reading and the next injection."""
        if self.measurement is None:
            return Channel()
        return Channel(tuple(self.measurement.chosen(self.sites)), self.measurement.strength)

    @classmethod
    def random(
        cls,
        statistics: Statistics,
        sites: int = 4,
        *,
        seed: Seed = None,
        topology: Topology = "all-to-all",
        phases: bool = False,
        **options: Any,
    ) -> Reservoir:
        """A reservoir with `random_couplings`. Other options go to the constructor.

        >>> Reservoir.random("boson", sites=3, seed=1, excitation=2, levels=6).sites
        3
        """
        couplings = random_couplings(sites, topology, phases=phases, seed=seed)
        return cls(statistics, couplings, **options)

    @property
    def sites(self) -> int:
        return len(self.couplings)

    @cached_property
    def observable_set(self) -> ObservableSet:
        return observables.resolve(tuple(self.observables), self.sites, self.levels)

    @property
    def feature_names(self) -> tuple[str, ...]:
        """One label a feature: every observable at the first virtual node, then at the next."""
        names, nodes = self.observable_set.names, self.virtual_nodes
        if nodes == 1:
            return names
        return tuple(f"{name}@{node}/{nodes}" for node in range(1, nodes + 1) for name in names)

    def with_couplings(self, couplings: Array) -> Reservoir:
        """The same reservoir with other couplings of the same size."""
        couplings = frozen(checks.hermitian("couplings", couplings))
        if len(couplings) != self.sites:
            raise ValueError(
                f"couplings must be {self.sites} x {self.sites}; got shape {couplings.shape}"
            )
        sibling = copy.copy(self)
        vars(sibling).update(couplings=couplings, observable_set=self.observable_set)
        return sibling


def _checked_levels(statistics: str, levels: int | None, excitation: int) -> int | None:
    if levels is not None:
        levels = checks.integer("levels", levels, 2)
    if statistics != "boson":
        if levels not in (None, 2) or excitation != 1:
            raise ValueError(
                f"a {statistics} has levels=2 and excitation=1; got levels={levels}, "
                f'excitation={excitation}: use "boson" for more levels'
            )
        return 2
    if levels is not None and excitation >= levels:
        raise ValueError(
            f"excitation must be below levels, which counts the states 0 to {levels - 1}; got "
            f"excitation={excitation}, levels={levels}: pass levels={excitation + 1} or more"
        )
    return levels
