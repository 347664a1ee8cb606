"""Seeded families of random reservoirs."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Any, Literal, Self

from qrecall.reservoirs._support import checks
from qrecall.reservoirs.model.couplings import Topology, draw_couplings
from qrecall.reservoirs.model.reservoir import Reservoir, Statistics
from qrecall.tasks.ensembles import subclasses
from qrecall.tasks.ensembles.drawn import Drawn
from qrecall.tasks.ensembles.family import MOST_REALIZATIONS, Family, snapshot


@dataclass(frozen=True, eq=False, init=False)
class Ensemble(Family):
    """A numbered family of reservoirs that differ in their random couplings.

    Each is called a realization. A task runs them all, and gives its result a `realization`
    dimension. `len`, indexing and iteration work as on a list of `Reservoir`s, though each is drawn
    only when it is needed. Realization k depends on `seed` and k alone, not on the size or on how
    the work is shared out. For draws of your own, use `Ensemble.of`.

    It keeps each argument as an attribute of the same name.

    Args:
        statistics: "qubit", "fermion" or "boson" for hopping particles, or "ising" for Fujii and
            Nakajima's spins, whose bonds are uniform on [−1/2, 1/2).
        sites: The number of sites in each reservoir.
        size: How many realizations there are, up to ten million.
        seed: The seed of the couplings, and by default of the inputs that a task feeds them.
        topology: Which sites are coupled: "all-to-all", neighbours in a "chain", or neighbours in a
            "ring".
        phases: Whether each bond also gets a random complex phase.
        field: The transverse field of an "ising" reservoir, where None means 1. The other kinds
            take none.
        **options: Other arguments of `Reservoir`, such as `dt`, `levels` and `observables`, which
            all realizations share.

    Examples:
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
        # A subclass may derive anything from its arguments, so a change calls it again with them.
        ensemble = super().__new__(cls)
        vars(ensemble).update(_call=(positional, {k: snapshot(v) for k, v in named.items()}))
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
            raise ValueError("an Ensemble draws its couplings: for your own, use Ensemble.of")
        drawing: dict[str, Any] = {"topology": topology, "phases": phases, "field": field}
        vars(self).update(statistics=statistics, sites=sites, size=size, seed=seed, **drawing)
        first = Reservoir.random(statistics, sites, seed=self._seed(0), **drawing, **options)
        vars(self).update(options=snapshot(options), _drawn=first, _indices=None)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        # In an older release's pickle, the first reservoir has moved its rates to `between`.
        if (between := state["_drawn"].between) and "between" not in self.options:
            positional, named = state["_call"]

            def moved(options: Mapping[str, Any]) -> dict[str, Any]:
                kept = {k: v for k, v in options.items() if k not in ("loss", "dephasing")}
                return kept | ({"between": between} if len(kept) < len(options) else {})

            vars(self).update(options=moved(self.options), _others=moved(state.get("_others", {})))
            vars(self).update(_call=(positional, moved(named) if type(self) is Ensemble else named))

    @staticmethod
    def of(
        draw: Callable[..., Reservoir], size: int = 100, seed: int = 0, **parameters: Any
    ) -> Drawn:
        """Make an ensemble whose realizations come from your own function.

        Args:
            draw: A function that returns one `Reservoir`. It is called as
                `draw(rng, **parameters)`, with a NumPy generator for each realization. All must
                have the first one's statistics and sites, and no more features than it.
            size: How many realizations there are, up to ten million.
            seed: The seed of the generators, and by default of the inputs that a task feeds.
            **parameters: Arguments of `draw`, under names of your own.

        Returns:
            An ensemble, which every task, sweep and estimator takes. Like an `Ensemble`, it has
            `size`, `seed`, `replace` and `parts`, and works with `len`, indexing and iteration.
            `replace`, a sweep or `set_params` can change any of the parameters, and any argument of
            the reservoirs that are drawn.

        Examples:
            >>> import numpy as np
            >>> from qrecall import uniform_couplings
            >>> def disordered(rng, disorder):
            ...     energies = np.diag(rng.uniform(-disorder, disorder, 4))
            ...     return Reservoir("qubit", uniform_couplings(4) + energies)
            >>> chains = Ensemble.of(disordered, disorder=2.0)
            >>> chains.replace(disorder=0)[7].couplings.trace().item()
            0.0
        """
        return Drawn(draw, size, seed, parameters)

    def _member(self, number: int) -> Reservoir:
        shape = self.statistics, self.sites, self.topology, self.phases, self.field
        return vars(self)["_drawn"]._sibling(draw_couplings(*shape, self._seed(number)))

    @property
    def template(self) -> Reservoir:
        """Its first realization."""
        stock = type(self) is Ensemble and not self.indices.start
        return vars(self)["_drawn"] if stock else self[0]

    @property
    def varied(self) -> Iterable[Reservoir]:
        return [self.template] if type(self) is Ensemble else self

    @property
    def _drawing(self) -> dict[str, Any]:
        return {f.name: getattr(self, f.name) for f in fields(Ensemble) if f.name != "options"}

    @property
    def parameters(self) -> dict[str, Any]:
        return subclasses.arguments(self) | self._drawing

    @property
    def recorded(self) -> dict[str, Any]:
        recorded: dict[str, Any] = {"topology": self.topology, "phases": self.phases}
        if self.statistics == "ising":
            recorded["field"] = 1.0 if self.field is None else self.field
        if type(self) is not Ensemble:
            own = subclasses.arguments(self) | subclasses.attributes(self)
            recorded |= {"ensemble": type(self), "ensemble_arguments": own}
        return recorded

    def _changed(self, changes: dict[str, Any]) -> Self:
        own = {k: v for k, v in changes.items() if k in subclasses.arguments(self)}
        # All that a subclass's constructor does not name, from this change and from earlier ones.
        others = vars(self).get("_others", {}) | {k: v for k, v in changes.items() if k not in own}
        changed = subclasses.rebuilt(self, own, others)
        Ensemble.__init__(changed, **{**changed.options, **changed._drawing, **others})
        vars(changed).update(_others=snapshot(others))
        return changed
