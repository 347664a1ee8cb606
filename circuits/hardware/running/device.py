"""The method that runs a model's experiments on a sampler."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from numbers import Real
from pathlib import Path
from typing import Any, Self

import numpy as np
from qiskit.primitives import BaseSamplerV2
from qiskit.providers import BackendV2

from qrecall.circuits.hardware import arguments
from qrecall.circuits.hardware.budget import JobLimits
from qrecall.circuits.hardware.design.models import Design, for_network, for_reservoirs
from qrecall.circuits.hardware.design.windows import is_small, needed_window
from qrecall.circuits.hardware.devices.chip import Qubits
from qrecall.circuits.hardware.planning import Built, Planner
from qrecall.circuits.hardware.results.decoding import decode
from qrecall.circuits.hardware.running.networks import evolution_of
from qrecall.circuits.hardware.running.spending import Spender
from qrecall.circuits.hardware.running.store import Store
from qrecall.circuits.lowering.gates.transpiler import TRANSPILING
from qrecall.circuits.measurement.history import History
from qrecall.circuits.measurement.protocols import Protocol, Window, checked_window, chosen
from qrecall.circuits.synthesis.step import Synthesis, on_qubits
from qrecall.circuits.synthesis.trotter import Trotter
from qrecall.reservoirs._support import checks
from qrecall.reservoirs._support.arrays import Floats
from qrecall.reservoirs._support.files import PathLike
from qrecall.reservoirs.exact import Exact
from qrecall.reservoirs.method import Footprint, Progress, Stepper
from qrecall.reservoirs.model.cycle import Cycle
from qrecall.reservoirs.potts.evolution import Evolution, Request
from qrecall.reservoirs.spaces.state import WITHOUT_THAT_STATE, Start, State

_ROUNDING = 1e-11


@dataclass(frozen=True, eq=False, repr=False)
class Device:
    """The method that runs a task's circuits on a Qiskit sampler, within a budget of device time.

    It makes one `Experiment` for each reservoir and series of inputs, and keeps every finished job.
    A script that is run again therefore pays only for what is new.

    Args:
        backend: The device, as a Qiskit `BackendV2`. The circuits use its instructions and qubits.
        sampler: Any Qiskit `SamplerV2`, which runs the circuits.
        seconds: The device time that the store may ever spend, over all calls and reruns, by IBM's
            estimate or its bill. A run that would pass it is refused before it starts. With None
            nothing runs, and the error gives the cost.
        shots: How often each circuit is run. With `copies`, each region gives that many.
        store: The folder that keeps the finished jobs and the account. None means one under
            qrecall-jobs/, named for the backend and the sampler's class.
        mitigate: Whether to undo the readout errors that the device reports.
        copies: How many separate regions of the chip run each circuit at once, to be averaged. None
            means one.
        protocol: How every step is read, given that a measurement disturbs the state. "online" is
            one circuit, whose own `measurement` gives the features. "rewinding" runs each step anew
            through its newest inputs, and "restarting" through all of them. None chooses "online"
            where that is possible and `window` is not a number; otherwise "rewinding", or
            "restarting" if `window` is None.
        window: How many of the newest inputs a rewinding run feeds, or None for all. "auto" reaches
            back to the last input whose memory capacity is above 0.1.
        synthesis: How the evolution becomes gates. None means `Compact()` for a reservoir, with a
            tolerance of 0.01 under drives and dissipation, and `Trotter()` for a network.
        qubits: The backend's qubits to use, in order, or a list of such regions. None means its
            lines of qubits with the lowest errors. The store keeps that first choice, so that a fit
            and a later prediction use the same qubits.
        quick: Whether to use the device's quicker measurement and reset in mid-circuit, such as
            `measure_2`. None means yes, except on a fake backend, whose simulator cannot run them.
        limits: The `JobLimits` that say what one job may hold. None means IBM's.

    Examples:
        >>> from qiskit.providers.fake_provider import GenericBackendV2
        >>> from qiskit_aer.primitives import SamplerV2
        >>> from qrecall import Reservoir, simulate
        >>> device = Device(GenericBackendV2(3, seed=0), SamplerV2(), seconds=10, window=2)
        >>> run = simulate(Reservoir.random("fermion", 3, seed=1), [0.2, 0.7], device)
        >>> run.details["protocol"], round(device.spent)
        ('rewinding', 3)
    """

    backend: BackendV2
    sampler: BaseSamplerV2
    seconds: float | None = None
    _: KW_ONLY
    shots: int = 256
    store: PathLike | None = None
    mitigate: bool = False
    copies: int | None = None
    protocol: Protocol | None = None
    window: Window = "auto"
    synthesis: Synthesis | None = None
    qubits: Qubits = None
    quick: bool | None = None
    limits: JobLimits | None = None

    def __post_init__(self) -> None:
        self._planner()
        checks.instance("sampler", self.sampler, BaseSamplerV2, "a Qiskit SamplerV2")
        checked_window(self.window, self.protocol)
        arguments.synthesis_for(self.synthesis, self.backend, [])
        name = f"{self.backend.name}-{type(self.sampler).__name__}"
        vars(self)["store"] = Path(self.store or Path("qrecall-jobs", name)).resolve()
        if self.seconds is not None:
            checks.positive("seconds", self.seconds)
            self._store.create()

    def __repr__(self) -> str:
        shown = "seconds", "shots", "copies", "protocol", "window", "synthesis", "mitigate"
        own = (f"{name}={value!r}" for name in shown if (value := getattr(self, name)) is not None)
        return f"Device({self.backend.name!r}, {type(self.sampler).__name__}, {', '.join(own)})"

    def __deepcopy__(self, _: Any) -> Self:
        # scikit-learn copies an estimator's parameters, and a sampler may hold a connection.
        return self

    @property
    def _store(self) -> Store:
        return Store(Path(self.store or ""))

    @property
    def spent(self) -> float:
        """The seconds of device time that its store has spent so far."""
        return 0.0 if self.seconds is None else self._store.spent

    def _planner(self) -> Planner:
        shots = checks.integer("shots", self.shots, 1)
        planner = arguments.planner(
            self.backend, self.qubits, self.copies, shots, None, False, self.limits, self.quick
        )
        execution = getattr(getattr(self.sampler, "options", None), "execution", None)
        delay = getattr(execution, "rep_delay", None)
        return replace(planner, repetition_delay=float(delay) if isinstance(delay, Real) else None)

    def _built(self, design: Design, inputs: Floats) -> Built:
        planner, count = self._planner(), design.scripts[0].qubits
        if self.qubits is None and self.seconds is not None:
            lines = self._store.settled(
                f"{self.backend.name}-{self.copies or 1}-regions-of-{count}",
                lambda: [region[:count] for region in planner.chip(design).regions],
            )
            planner = replace(planner, qubits=lines)
        return planner.built(design, inputs)

    def footprint(self, cycle: Cycle) -> Footprint:
        synthesis = arguments.synthesis_for(self.synthesis, self.backend, [cycle])
        chosen(
            on_qubits(cycle, synthesis), self.protocol, checked_window(self.window, self.protocol)
        )
        return Footprint(2**20, batches=True)

    def start(self, cycles: Sequence[Cycle], start: Start, threads: int) -> Stepper:
        return _DeviceStepper(self, cycles, start)

    def evolve_network(self, request: Request) -> Evolution:
        with TRANSPILING:
            design = for_network(request, self.synthesis or Trotter(), self._planner().room)
            built = self._built(design, request.times)
        spender = Spender(self.sampler, self._store, self.seconds)
        spender.require_budget([built])
        evolution = evolution_of(request, built, spender.results(built), self.mitigate)
        request.progress(1)
        return evolution


class _DeviceStepper:
    """It holds only the inputs so far. Those whose features nobody reads cost nothing."""

    def __init__(self, device: Device, cycles: Sequence[Cycle], start: Start) -> None:
        self._device, self._cycles = device, cycles
        self._synthesis = arguments.synthesis_for(device.synthesis, device.backend, cycles)
        window = checked_window(device.window, device.protocol)
        self._protocol = chosen(on_qubits(cycles[0], self._synthesis), device.protocol, window)[0]
        self._windows: list[Any] = [
            None if self._protocol == "online" else needed_window([c], window) for c in cycles
        ]
        longest = max(self._windows) if all(self._windows) else None
        self._history = History(start, cycles, longest)
        if isinstance(origin := self._history.origin, State):
            raise ValueError(
                "a device starts from occupations, or carries on from the state of its own run; "
                f"got another state: {WITHOUT_THAT_STATE}"
            )
        self._origin, self._details = origin, [dict[str, Any]() for _ in cycles]

    def advance(self, inputs: Floats, features: Floats | None, progress: Progress) -> None:
        device, steps = self._device, inputs.shape[1]
        if features is not None and steps:
            experiments = []
            series = zip(self._cycles, self._history.before(inputs), self._windows, strict=True)
            for cycle, fed, window in series:
                own = fed[-(steps + window - 1) :] if window else fed
                how = self._synthesis, self._protocol, window, len(own) - steps
                with TRANSPILING:
                    design = for_reservoirs([cycle], own[None], self._origin, *how)
                    experiments.append(device._built(design, own))
            spender = Spender(device.sampler, device._store, device.seconds)
            spender.require_budget(experiments)
            for index, built in enumerate(experiments):
                found = decode(built.plan, spender.results(built), device.mitigate)
                features[index] = found.features[-steps:]
                self._details[index]["qubits"] = built.chip.qubits
                progress(steps)
        self._history.add(inputs)

    def checkpoint(self) -> Callable[[], None]:
        return self._history.checkpoint()

    def forgetting(self, inputs: Floats, enough: float) -> Floats:
        """Of the model without noise, where that can be simulated."""
        if not is_small(self._cycles[0]):
            return np.full(len(self._cycles), np.nan)
        return Exact().start(self._cycles, self._origin, 1).forgetting(inputs, enough)

    def state(self, index: int) -> State:
        return self._history.state(index, None)

    def details(self, index: int) -> Mapping[str, Any]:
        if "error" not in (known := self._details[index]):
            with TRANSPILING:
                error = self._synthesis.step(self._cycles[index]).details["error"]
            known["error"] = error if error > _ROUNDING else 0.0
        own = {"shots": self._device.shots, "protocol": self._protocol}
        return known | own | {"window": self._windows[index]}
