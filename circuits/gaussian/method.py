"""The method that averages trajectories. Qiskit loads only where it has a device to follow."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any

from qrecall.reservoirs.method import Footprint, Stepper
from qrecall.reservoirs.model.cycle import Cycle
from qrecall.reservoirs.potts import methods
from qrecall.reservoirs.potts.evolution import Evolution, Request
from qrecall.reservoirs.spaces.state import Start
lazy from qrecall.circuits.gaussian.predicting import Gaussian
lazy from qrecall.circuits.gaussian.twirled import Twirled
lazy from qrecall.reservoirs.engines.trajectories.course import course_of
lazy from qrecall.reservoirs.engines.trajectories.stepper import TrajectoryStepper, checked_memory

_NOISE = "backend", "noise_model", "qubits"


@dataclass(frozen=True, repr=False)
class Trajectories(methods.Trajectories):
    """The method that averages random trajectories, and gives standard errors.

    It takes up to 500 free fermions with any injected state, measurement and loss, and reads
    products of up to four ladder operators. It also takes a Potts network of up to 12 qutrits. The
    numbers are the same for any count of workers.

    Args:
        samples: How many trajectories to average, at least 2. For a reservoir it is rounded up to a
            multiple of 32.
        seed: The seed of their random numbers.
        backend: For fermions, a Qiskit backend whose noise is added, or None for no device. The
            trajectories then follow the `Compact` circuit, with each noise channel Pauli-twirled.
            That drops the pull of relaxation towards |0⟩, which `Experiment.predict` keeps.
        noise_model: An Aer `NoiseModel` to use in place of the backend's noise, or without a
            backend. With neither, there is no noise.
        qubits: The backend's qubits to use, in order. None means its line of qubits with the lowest
            errors.

    Examples:
        >>> from qrecall import Reservoir, simulate
        >>> fermions = Reservoir.random("fermion", sites=30, seed=1, observables="occupations")
        >>> run = simulate(fermions, [0.2, 0.7, 0.4], Trajectories(1000))
        >>> run.features.shape, bool(run.errors.max() < 0.01)
        ((3, 30), True)
    """

    _: KW_ONLY
    backend: Any = None
    noise_model: Any = None
    qubits: Sequence[int] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        _ = self._twirled

    def __repr__(self) -> str:
        shown = {name: getattr(self, name) for name in ("samples", "seed", *_NOISE)}
        shown["backend"] = self.backend and self.backend.name
        listed = ", ".join(f"{name}={own!r}" for name, own in shown.items() if own is not None)
        return f"Trajectories({listed})"

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_twirled"}

    @cached_property
    def _twirled(self) -> Twirled | None:
        noise = {name: getattr(self, name) for name in _NOISE}
        if all(value is None for value in noise.values()):
            return None

        return Twirled(**noise)

    def footprint(self, cycle: Cycle) -> Footprint:

        memory = checked_memory(cycle, self.samples)
        if self._twirled:
            self._twirled.require(cycle)
        return Footprint(memory, batches=False)

    def start(self, cycles: Sequence[Cycle], start: Start, threads: int) -> Stepper:

        courses = list(map(self._twirled.course if self._twirled else course_of, cycles))
        return TrajectoryStepper(cycles, courses, start, self.samples, self.seed, threads)

    def cost(self, work: Any) -> float:
        """With `tallies`, it can be the `simulator` of `Experiment.predict`."""

        if self._twirled:
            raise ValueError("an experiment has its own device: pass Trajectories no noise")
        return Gaussian(self.samples, self.seed).cost(work)

    def tallies(self, work: Any, rng: Any) -> Any:

        return Gaussian(self.samples, self.seed).tallies(work, rng)

    def evolve_network(self, request: Request) -> Evolution:
        if self._twirled:
            raise ValueError(
                "Trajectories follows a device's noise for fermions alone: for a network, use Aer"
            )
        return super().evolve_network(request)
