"""The reservoir model: what is simulated, not how."""

from __future__ import annotations

import copy
import dataclasses
import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, fields
from functools import cached_property, partial
from typing import Any, Literal, Self, get_args

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from qrecall.reservoirs._support import checks
from qrecall.reservoirs._support.arrays import Array, frozen
from qrecall.reservoirs._support.quotas import require_memory
from qrecall.reservoirs._support.seeds import Seed
from qrecall.reservoirs.inputs.inject import Inject
from qrecall.reservoirs.inputs.protocols import Input
from qrecall.reservoirs.inputs.replace import Replace
from qrecall.reservoirs.model import observables
from qrecall.reservoirs.model.channels import Channel, Measurement
from qrecall.reservoirs.model.couplings import Topology, draw_couplings
from qrecall.reservoirs.model.cycle import Cycle, Read
from qrecall.reservoirs.model.dynamics.gates import USUAL_DT, Gates
from qrecall.reservoirs.model.dynamics.hamiltonian import Hamiltonian
from qrecall.reservoirs.model.dynamics.hopping import Hopping
from qrecall.reservoirs.model.dynamics.paulis import Ising
from qrecall.reservoirs.model.observables import Observables, Own

Statistics = Literal["qubit", "fermion", "boson"]
MOST_INPUT_SITES = 4
MOST_LEVELS = 256
MOST_EXCITATION = 10**4
MOST_VIRTUAL_NODES = 10**5
LARGEST_PHASE = 1e9


_NAMED: dict[str, Callable[[Any], Hamiltonian]] = {
    "hopping": lambda r: Hopping(r.statistics, r.site_levels, r.couplings, r.interaction, r.kerr),
    "ising": lambda r: Ising.of(r.couplings),
}


@dataclass(frozen=True, eq=False)
class Reservoir:
    """Particles that hop under H = Σ J_ij a_i† a_j, driven through site 0.

    Each step replaces site 0 with √u|0⟩ + √(1−u)|excitation⟩, evolves for `dt`, and reads the
    features.

    Args:
        statistics: "qubit", "fermion" or "boson".
        couplings: The Hermitian matrix J, diagonal included. None for a `custom_reservoir`.
        dt: The time between two inputs.
        excitation: The level that an input excites. Above 1 for bosons only.
        levels: The states kept on a boson site (5 means 0 to 4), or None for no cutoff.
        observables: A named set, a dict from names to operators or matrices, or a list of these.
            By default "hopping"; with another Hamiltonian, "occupations" and "correlations".
        virtual_nodes: Features are read this many times a step, evenly spaced and ending at `dt`.
        input_sites: How many of the first sites take an input.
        interaction: Adds Σ_{i<j} V_ij n_i n_j, for a symmetric matrix V or V_ij = this · |J_ij|.
        kerr: Adds (K/2) n(n − 1) on boson sites: one K, or one a site.
        loss, dephasing: The rates of the jump operators a and n on every site. What they do in
            `dt` acts at the end of each step.
        hamiltonian: "ising" for qubits under Σ_{i<j} J_ij X_i X_j + Σ_i J_ii Z_i. For any other,
            see `custom_reservoir`.
        input: What an input makes of its site. `Inject()` by default.
        measurement: Back-action at the end of each step. Features are the averages just before it.

    >>> Reservoir("fermion", [[0, 1], [1, 0]]).feature_names
    ('n0', 'hop0_1', 'n1')
    """

    statistics: Statistics
    couplings: Array | None
    dt: float = USUAL_DT
    _: KW_ONLY
    excitation: int = 1
    levels: int | None = None
    observables: Observables = ()
    virtual_nodes: int = 1
    input_sites: int = 1
    interaction: ArrayLike = 0.0
    kerr: ArrayLike = 0.0
    loss: float = 0.0
    dephasing: float = 0.0
    measurement: Measurement | None = None
    hamiltonian: Literal["hopping", "ising"] | Hamiltonian | Gates = "hopping"
    input: Input = Inject()  # noqa: RUF009

    def __post_init__(self) -> None:
        checks.choice("statistics", self.statistics, get_args(Statistics))
        excitation = checks.bounded("excitation", self.excitation, MOST_EXCITATION)
        vars(self).update(
            couplings=self._checked_couplings(),
            dt=checks.positive("dt", self.dt),
            excitation=excitation,
            levels=_checked_levels(self.statistics, self.levels, excitation),
            input_sites=checks.integer("input_sites", self.input_sites, 1),
            loss=checks.real("loss", self.loss, 0),
            dephasing=checks.real("dephasing", self.dephasing, 0),
            virtual_nodes=checks.bounded("virtual_nodes", self.virtual_nodes, MOST_VIRTUAL_NODES),
        )
        # Defaults stay as they were asked for, so that a changed copy resolves its own.
        if not (isinstance(self.observables, tuple) and not self.observables):
            shape = self.statistics, self.sites, self.site_levels
            vars(self).update(observables=observables.normalize(self.observables, *shape))
        if self.input_sites > (most := min(self.sites, MOST_INPUT_SITES)):
            raise ValueError(f"input_sites must be at most {most}; got {self.input_sites}")
        self._check_interactions()
        if self.hamiltonian != "hopping":
            self._check_plain_qubits()
        if self.measurement is not None:
            self._check_measurement(self.measurement)
        self.cycle.replace.check_input()
        if (phase := self.cycle.motion.largest_phase) > LARGEST_PHASE:
            raise ValueError(
                f"dt times the largest energy must be at most {LARGEST_PHASE:g}, past which double "
                f"precision loses the phases; got {phase:.3g} for dt={self.dt:g}: pass a shorter "
                "dt or smaller couplings"
            )

    def _checked_couplings(self) -> Array | None:
        if not isinstance(self.hamiltonian, Hamiltonian | Gates):
            if not isinstance(self.hamiltonian, str):
                raise TypeError(
                    'hamiltonian must be "hopping" or "ising": for your own, use custom_reservoir'
                )
            checks.choice("hamiltonian", self.hamiltonian, _NAMED)
            return frozen(checks.hermitian("couplings", self.couplings))
        if self.couplings is not None:
            raise ValueError(
                "couplings must be None where a Hamiltonian or circuit of your own takes their "
                "place; got a matrix: build another with custom_reservoir"
            )
        return None

    def _check_interactions(self) -> None:
        pairs = checks.real_array("interaction", self.interaction)
        kerr = checks.real_array("kerr", self.kerr)
        if pairs.ndim:
            pairs = checks.hermitian("interaction", pairs)
            checks.every(
                "interaction",
                pairs,
                np.diag(pairs.diagonal()) == 0,
                "have a zero diagonal",
                ": use kerr",
            )
        for name, array, dimensions in (("interaction", pairs, 2), ("kerr", kerr, 1)):
            if array.shape not in ((), (self.sites,) * dimensions):
                shape = (self.sites,) * dimensions
                raise ValueError(
                    f"{name} must be a number or have shape {shape}; got {array.shape}"
                )
            vars(self)[name] = frozen(array) if array.ndim else array.item()
        if kerr.any() and self.statistics != "boson":
            raise ValueError(
                f"kerr needs two particles on a site, so bosons; got {self.statistics}s"
            )
        if (pairs.any() or kerr.any()) and self.site_levels is None:
            raise ValueError("the moments of interacting bosons do not close: pass levels")

    def _check_plain_qubits(self) -> None:
        if (
            self.statistics != "qubit"
            or np.any(self.interaction)
            or (self.couplings is not None and np.iscomplexobj(self.couplings))
        ):
            raise ValueError(
                "a Hamiltonian other than hopping takes qubits, real couplings and no interaction"
            )

    def _check_measurement(self, measurement: Measurement) -> None:
        checks.instance("measurement", measurement, Measurement, "a Measurement")
        if (last := measurement.chosen(self.sites)[-1]) >= self.sites:
            raise ValueError(f"measurement must be on sites 0 to {self.sites - 1}; got site {last}")
        if self.virtual_nodes > 1:
            raise ValueError(
                "a measured reservoir is read once a step, when it is measured; got "
                f"virtual_nodes={self.virtual_nodes}"
            )
        if self.site_levels is None and measurement.strength < 1:
            raise ValueError("a weak measurement acts on a site's qubits, so it needs levels")

    def __getstate__(self) -> dict[str, Any]:
        # Without what is cached, so that using a reservoir changes neither its pickle nor its hash.
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def random(
        cls,
        statistics: Statistics | Literal["ising"],
        sites: int = 4,
        *,
        seed: Seed = None,
        topology: Topology = "all-to-all",
        phases: bool = False,
        field: float | None = None,
        **options: Any,
    ) -> Reservoir:
        """A reservoir with `random_couplings`. Other options go to the constructor.

        "ising" gives Fujii and Nakajima's qubit reservoir, with bonds uniform on [−1/2, 1/2) and
        a transverse `field`, 1 by default.

        >>> Reservoir.random("boson", sites=3, seed=1, excitation=2, levels=6).sites
        3
        """
        couplings = draw_couplings(statistics, sites, topology, phases, field, seed)
        if statistics == "ising":
            return cls("qubit", couplings, hamiltonian="ising", **options)
        return cls(statistics, couplings, **options)

    def replace(self, **changes: Any) -> Self:
        """A reservoir with these of the constructor's arguments changed, and the others kept.

        >>> Reservoir.random("qubit").replace(statistics="boson", dt=5).site_levels is None
        True
        """
        names = [field.name for field in fields(self)]
        if unknown := changes.keys() - names:
            raise TypeError(f"a change must be to one of {', '.join(names)}; got {min(unknown)}")
        return dataclasses.replace(self, **changes)

    def matrix(self) -> sparse.csr_array:
        """H, as a sparse matrix at the index Σ n_i · levels**i. Bosons need `levels`.

        >>> Reservoir("qubit", [[0, 2], [2, 0]]).matrix().toarray()[1, 2].item()
        2.0
        """
        if self.site_levels is None:
            raise ValueError("bosons with levels=None have no finite matrix: pass levels")
        space = self.cycle.space
        needed = 40 * self.sites**2 * space.size
        require_memory(needed, f"the matrix of {self.sites} sites", "use fewer sites")
        return self.dynamics.matrix(space)

    @property
    def sites(self) -> int:
        """The number of sites, N."""
        return self.dynamics.sites if self.couplings is None else len(self.couplings)

    @property
    def site_levels(self) -> int | None:
        """The states on a site: 2 for qubits and fermions, and `levels` for bosons."""
        return self.levels if self.statistics == "boson" else 2

    @property
    def feature_names(self) -> tuple[str, ...]:
        """One label a feature: every observable at the first virtual node, then at the next."""
        return self.cycle.feature_names

    @property
    def observable_parts(self) -> tuple[str | Own, ...]:
        """`observables`, or the Hamiltonian's usual ones."""
        return tuple(self.observables) or self.dynamics.usual_observables

    @cached_property
    def dynamics(self) -> Hamiltonian | Gates:
        """`hamiltonian`, with a name resolved."""
        return (
            _NAMED[self.hamiltonian](self)
            if isinstance(self.hamiltonian, str)
            else self.hamiltonian
        )

    @cached_property
    def cycle(self) -> Cycle:
        """What a step does, which is all that methods see of a reservoir."""
        levels, measurement = self.site_levels, self.measurement
        replace = Replace(
            self.input, self.input_sites, self.excitation, levels or self.excitation + 1
        )
        motion = self.dynamics.stage(self.dt, self.virtual_nodes)
        read = Read(partial(observables.resolve, self.observable_parts, self.sites, levels))
        channel = Channel(
            tuple(measurement.chosen(self.sites)) if measurement else (),
            measurement.strength if measurement else 1.0,
            math.exp(-self.loss * self.dt),
            self.dephasing * self.dt,
        )
        stages = replace, *(motion, read) * self.virtual_nodes, channel
        return Cycle(self.statistics, self.sites, levels, stages)

    def _sibling(self, couplings: Array) -> Reservoir:
        """With other couplings of the same size, which are known to be sound."""
        sibling = copy.copy(self)
        vars(sibling).update(couplings=frozen(couplings))
        motion = sibling.dynamics.stage(self.dt, self.virtual_nodes)
        vars(sibling).update(cycle=self.cycle.swapped(self.cycle.motion, motion))
        return sibling


def _checked_levels(statistics: str, levels: int | None, excitation: int) -> int | None:
    if levels is not None:
        levels = checks.bounded("levels", levels, MOST_LEVELS, minimum=2)
    if statistics != "boson":
        if levels not in (None, 2) or excitation != 1:
            raise ValueError(
                f"a {statistics} has levels=2 and excitation=1; got levels={levels}, "
                f'excitation={excitation}: use "boson" for more levels'
            )
        return levels
    if levels is not None and excitation >= levels:
        raise ValueError(
            f"excitation must be below levels, which counts the states 0 to {levels - 1}; got "
            f"excitation={excitation}, levels={levels}: pass levels={excitation + 1} or more"
        )
    return levels
