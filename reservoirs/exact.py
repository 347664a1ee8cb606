"""The method that evolves the model itself."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

from qrecall.reservoirs._support import checks
from qrecall.reservoirs.engines.choice import Engine, built_in, cheapest, started
from qrecall.reservoirs.method import Footprint, Stepper
from qrecall.reservoirs.model.cycle import Cycle
from qrecall.reservoirs.spaces.state import Start
lazy from qrecall.reservoirs.engines.dense import Dense
lazy from qrecall.reservoirs.potts.evolution import Evolution, Request
lazy from qrecall.reservoirs.potts.exact.lindblad import evolve_exactly


@dataclass(frozen=True, repr=False)
class Exact:
    """The default method, which evolves the model itself, with no circuit and no noise.

    It has several engines, and takes the cheapest that can run the model.

    Args:
        tolerance: The error allowed in a Potts network's state over the whole run, from 1e-14 up.
            Reservoirs ignore it, since they are exact to rounding.
        engines: The engines to choose from for a reservoir, such as `[Dense()]` or your own. Empty
            means the built-in ones. A run's `details["engine"]` names the one that ran. A Potts
            network heeds only `[Dense()]`, which stops it from using the symmetry of its sites.

    Examples:
        >>> from qrecall import Reservoir, simulate
        >>> simulate(Reservoir.random("qubit", seed=1), [0.2, 0.7], Exact()).details["engine"]
        'Banded'
    """

    tolerance: float = 1e-8
    _: KW_ONLY
    engines: Sequence[Engine] = ()

    def __post_init__(self) -> None:
        checks.real("tolerance", self.tolerance, 1e-14)
        checks.instance("engines", self.engines, list | tuple, "a list")
        for engine in self.engines:
            checks.instance("each of engines", engine, Engine, "an engine, with cost and start")
        vars(self).update(engines=tuple(self.engines))

    def __repr__(self) -> str:
        chosen = f", engines={list(self.engines)}" if self.engines else ""
        return f"Exact(tolerance={self.tolerance!r}{chosen})"

    def footprint(self, cycle: Cycle, start: Start | None = None) -> Footprint:
        _, cost = cheapest(self.engines or built_in(), cycle, start)
        return Footprint(cost.memory, batches=True)

    def start(self, cycles: Sequence[Cycle], start: Start, threads: int) -> Stepper:
        return started(self.engines or built_in(), cycles, start, threads)

    def evolve_network(self, request: Request) -> Evolution:

        dense = {type(engine) for engine in self.engines} == {Dense}
        return evolve_exactly(request, self.tolerance, dense)
