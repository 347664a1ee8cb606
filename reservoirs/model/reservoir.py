"""The reservoir model: what is simulated, not how."""

import copy
import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, fields
from functools import cached_property, partial
from typing import Any, Literal, Self, cast, get_args

from numpy.typing import ArrayLike
from scipy import sparse

from qrecall.reservoirs._support import checks
from qrecall.reservoirs._support.arrays import Array, frozen
from qrecall.reservoirs._support.quotas import require_memory
from qrecall.reservoirs._support.seeds import Seed
from qrecall.reservoirs.inputs.drive import Drive, Reset
from qrecall.reservoirs.inputs.inject import Inject
from qrecall.reservoirs.inputs.protocols import Input
from qrecall.reservoirs.inputs.replace import Replace
from qrecall.reservoirs.model import observables, rules
from qrecall.reservoirs.model.channels import Channel, Decay, Measurement
from qrecall.reservoirs.model.couplings import Topology, draw_couplings
from qrecall.reservoirs.model.cycle import Cycle, Motion, Opening, Read
from qrecall.reservoirs.model.dissipation import Dissipation
from qrecall.reservoirs.model.dynamics.flow import Flow
from qrecall.reservoirs.model.dynamics.gates import USUAL_DT, Gates
from qrecall.reservoirs.model.dynamics.hamiltonian import LARGEST_PHASE, Hamiltonian
from qrecall.reservoirs.model.dynamics.hopping import Hopping
from qrecall.reservoirs.model.dynamics.instructions import Instructions
from qrecall.reservoirs.model.dynamics.paulis import Ising
from qrecall.reservoirs.model.dynamics.polynomial import Paired
from qrecall.reservoirs.model.observables import Observables, Own

Statistics = Literal["qubit", "fermion", "boson"]
MOST_INPUT_SITES = 4
MOST_LEVELS = 256
MOST_EXCITATION = 10**4
MOST_VIRTUAL_NODES = 10**5

Dynamics = Hamiltonian | Gates | Instructions


def _hopping(r: Any) -> Hamiltonian:
    hopping = Hopping(r.statistics, r.site_levels, r.couplings, r.interaction, r.kerr)
    return hopping if r.pairing is None or not r.pairing.any() else Paired(hopping, r.pairing)


_NAMED: dict[str, Callable[[Any], Hamiltonian]] = {
    "hopping": _hopping,
    "ising": lambda r: Ising.of(r.couplings),
}


@dataclass(frozen=True, eq=False)
class Reservoir:
    """A small quantum system that is fed one input at each step, and whose averages are read out.

    By default its N sites hold particles that hop under H = Σ J_ij a_i† a_j. Each step replaces
    site 0 with √u|0⟩ + √(1−u)|excitation⟩ for the input u, evolves for `dt`, and reads the
    features, which are the observables' expectation values.

    A reservoir only describes the model: `simulate` and the tasks run it. It cannot be changed, and
    it keeps each argument as an attribute of the same name.

    Args:
        statistics: The kind of particle: "qubit", "fermion" or "boson".
        couplings: The Hermitian N × N matrix J, with the on-site energies on its diagonal. It is
            None only in a reservoir from `custom_reservoir`.
        dt: The time between two inputs, with ħ = 1.
        excitation: The level that an input excites. Only bosons can have one above 1.
        levels: The number of states kept on a boson site, up to 256, so that 5 keeps 0 to 4
            particles. None means no cutoff. Qubits and fermions always have two.
        observables: What is read: the name of a set, a dict from your own names to `Operator`s or
            Hermitian matrices, or a list of these. The sets are "hopping", "cross_hopping",
            "currents", "occupations", "correlations", "populations", "probabilities", "x", "p",
            "x_squared" and "p_squared", and for qubits "y", "z", "xx", "yy" and "zz". The default
            is "hopping", which is Re⟨a_i† a_j⟩ for i ≤ j. With another Hamiltonian it is
            "occupations" and "correlations", which are ⟨n_i⟩ and ⟨n_i n_j⟩.
        virtual_nodes: How many times the observables are read in a step. The readings are evenly
            spaced and end at `dt`, and each adds its own features.
        input_sites: How many sites take an input, counted from site 0. There may be up to four.
        interaction: Adds Σ V_ij n_i n_j over the pairs i < j. Give the symmetric matrix V, or a
            number v for V_ij = v·|J_ij|. Interacting bosons need `levels`.
        kerr: Adds (K/2) n(n − 1) on boson sites, which then need `levels`. Give one K, or one for
            each site.
        loss: The rate of the jump operator a in the Lindblad equation: one number, or one for each
            site. A fermion's a includes its Jordan-Wigner string.
        dephasing: The rate of the jump operator n in the Lindblad equation: one number, or one for
            each site.
        measurement: A `Measurement` that disturbs the state after each reading, or None for none.
            The features are the averages just before it.
        hamiltonian: "hopping", or "ising" for qubits under Σ J_ij X_i X_j + Σ J_ii Z_i, where the
            first sum is over i < j. For any other, use `custom_reservoir`.
        input: How the inputs enter: an `Inject` replaces sites, and a `Drive` changes H.
        pairing: A matrix G that adds ½ Σ (G_ij a_i† a_j† + h.c.), or None for none. It is
            symmetric, or for fermions antisymmetric.
        jumps: Any other jump operators of the Lindblad equation, as (operator, rate) pairs.
        between: A `Decay` that acts once a step, after the last reading, or None for none.

    Raises:
        ValueError: If `couplings` is not Hermitian, if `excitation` does not fit in `levels`, or if
            two options do not go together. The message names the rule.

    Examples:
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
    loss: ArrayLike = 0.0
    dephasing: ArrayLike = 0.0
    measurement: Measurement | None = None
    hamiltonian: Literal["hopping", "ising"] | Dynamics = "hopping"
    input: Input | Drive = Inject()  # noqa: RUF009
    pairing: ArrayLike | None = None
    jumps: Sequence[tuple[Any, float]] = ()
    between: Decay | None = None

    def __post_init__(self) -> None:
        checks.choice("statistics", self.statistics, get_args(Statistics))
        excitation = checks.bounded("excitation", self.excitation, MOST_EXCITATION)
        vars(self).update(
            couplings=self._checked_couplings(),
            dt=checks.positive("dt", self.dt),
            excitation=excitation,
            levels=_checked_levels(self.statistics, self.levels, excitation),
            input_sites=checks.integer("input_sites", self.input_sites, 1),
            virtual_nodes=checks.bounded("virtual_nodes", self.virtual_nodes, MOST_VIRTUAL_NODES),
        )
        # Defaults stay as they were asked for, so that a changed copy resolves its own.
        if not (isinstance(self.observables, tuple) and not self.observables):
            shape = self.statistics, self.sites, self.site_levels
            vars(self).update(observables=observables.normalize(self.observables, *shape))
        if self.input_sites > (most := min(self.sites, MOST_INPUT_SITES)):
            raise ValueError(f"input_sites must be at most {most}; got {self.input_sites}")
        vars(self).update(rules.checked_terms(self), **rules.checked_dissipation(self))
        rules.check_combination(self)
        if isinstance(opening := self.cycle.replace, Replace):
            opening.check_input(self.statistics)
        if (phase := self.cycle.motion.largest_phase) > LARGEST_PHASE:
            raise ValueError(
                f"dt times the largest energy must be at most {LARGEST_PHASE:g}, past which double "
                f"precision loses the phases; got {phase:.3g} for dt={self.dt:g}: pass a shorter "
                "dt or smaller couplings"
            )

    def _checked_couplings(self) -> Array | None:
        if not isinstance(self.hamiltonian, Dynamics):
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

    def __getstate__(self) -> dict[str, Any]:
        # Without what is cached, so that using a reservoir changes neither its pickle nor its hash.
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        # A pickle without `between` is of a release whose rates acted once a step.
        if "between" not in state and (state["loss"] or state["dephasing"]):
            between = Decay(state["loss"], state["dephasing"])
            state = state | {"loss": 0.0, "dephasing": 0.0, "between": between}
        vars(self).update(state)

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
        """Draw a reservoir whose couplings are those of `random_couplings`.

        Args:
            statistics: "qubit", "fermion" or "boson" for hopping particles, or "ising" for Fujii
                and Nakajima's spins, whose bonds are uniform on [−1/2, 1/2).
            sites: The number of sites.
            seed: An integer, or a NumPy `Generator` or `SeedSequence`. None gives another draw at
                each call.
            topology: Which sites are coupled: "all-to-all", neighbours in a "chain", or neighbours
                in a "ring".
            phases: Whether each bond also gets a random complex phase.
            field: The transverse field of an "ising" reservoir, where None means 1. The other kinds
                take none.
            **options: Other arguments of `Reservoir`, such as `dt` and `observables`.

        Returns:
            The reservoir.

        Examples:
            >>> Reservoir.random("boson", sites=3, seed=1, excitation=2, levels=6).sites
            3
        """
        couplings = draw_couplings(statistics, sites, topology, phases, field, seed)
        if statistics == "ising":
            return cls("qubit", couplings, hamiltonian="ising", **options)
        return cls(statistics, couplings, **options)

    def replace(self, **changes: Any) -> Self:
        """Make a copy with some arguments changed.

        Args:
            **changes: New values for any of the arguments of `Reservoir`.

        Returns:
            A new reservoir. Arguments that were left at their defaults get the defaults of what it
            has become, so qubits that are changed to bosons have no cutoff.

        Examples:
            >>> Reservoir.random("qubit").replace(statistics="boson", dt=5).site_levels is None
            True
        """
        names = [field.name for field in fields(self)]
        if unknown := changes.keys() - names:
            raise TypeError(f"a change must be to one of {', '.join(names)}; got {min(unknown)}")
        return dataclasses.replace(self, **changes)

    def matrix(self) -> sparse.csr_array:
        """Build the Hamiltonian's matrix, without any drive.

        Returns:
            H as a SciPy sparse array. The state with the occupations n_i has the index
            `Σ n_i · levels**i`, so site 0 changes fastest, as in Qiskit.

        Raises:
            ValueError: For bosons without a cutoff, and for a circuit, which have no such matrix.

        Examples:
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
        """The number of states on a site: `levels` for bosons, which may be None, or else 2."""
        return self.levels if self.statistics == "boson" else 2

    @property
    def feature_names(self) -> tuple[str, ...]:
        """The features' names: every observable at the first virtual node, then at the next."""
        return self.cycle.feature_names

    @property
    def observable_parts(self) -> tuple[str | Own, ...]:
        """`observables`, or else those of a measurement in x or y, or the Hamiltonian's."""
        basis = self.measurement.basis if self.measurement else "z"
        usual = self.dynamics.usual_observables if basis == "z" else (basis, 2 * basis)
        return tuple(self.observables) or usual

    @cached_property
    def dynamics(self) -> Dynamics:
        """`hamiltonian`, with a name resolved."""
        return (
            _NAMED[self.hamiltonian](self)
            if isinstance(self.hamiltonian, str)
            else self.hamiltonian
        )

    @cached_property
    def cycle(self) -> Cycle:
        """What a step does, which is all that methods see of a reservoir."""
        levels, motion = self.site_levels, self._motion()
        read = Read(partial(observables.resolve, self.observable_parts, self.sites, levels))
        channel = Channel.of(self.sites, self.measurement, self.between or Decay(), self.dt)
        node = (motion, read, channel.measuring) if self.measurement else (motion, read)
        stages = self._opening(motion), *node * (self.virtual_nodes - 1), motion, read, channel
        return Cycle(self.statistics, self.sites, levels, stages)

    def _motion(self) -> Motion:
        dynamics, drives = self.dynamics, rules.drives_of(self)
        dissipation = Dissipation.of(self.sites, self.loss, self.dephasing, tuple(self.jumps))
        if isinstance(dynamics, Hamiltonian) and (drives or dissipation):
            return Flow(dynamics, drives, dissipation, self.dt, self.virtual_nodes)
        return dynamics.stage(self.dt, self.virtual_nodes)

    def _opening(self, motion: Motion) -> Opening:
        levels, drives = self.site_levels, getattr(motion, "drives", ())
        if not (columns := len(drives) or getattr(motion, "columns", 0)):
            made, source = levels or self.excitation + 1, cast(Input, self.input)
            return Replace(source, self.input_sites, self.excitation, made, levels is not None)
        drive = self.input if isinstance(self.input, Drive) else Drive()
        cleared = tuple(sorted({*drive.cleared(self.sites), *getattr(motion, "cleared", ())}))
        fed, varying = self.sites * (len(cleared) == self.sites), cast(Flow | Instructions, motion)
        return Reset(drive, cleared, columns, fed, varying.require_angles)

    def _sibling(self, couplings: Array) -> Reservoir:
        """With other couplings of the same size, which are known to be sound."""
        sibling = copy.copy(self)
        vars(sibling).update(couplings=frozen(couplings))
        motion: Any = self.cycle.motion
        if isinstance(motion, Flow):
            own = dataclasses.replace(motion, hamiltonian=cast(Hamiltonian, sibling.dynamics))
        else:
            own = motion._replace(hamiltonian=sibling.dynamics)
        vars(sibling).update(cycle=self.cycle.swapped(motion, own))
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
