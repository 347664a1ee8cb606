"""A model's run on a device, and the way back from its counts."""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from qiskit import QuantumCircuit
from qiskit.providers import BackendV2

from qrecall.circuits.hardware import arguments, stored
from qrecall.circuits.hardware.budget import JobLimits
from qrecall.circuits.hardware.design.models import for_network, for_reservoirs
from qrecall.circuits.hardware.devices.chip import Qubits
from qrecall.circuits.hardware.formats import Format, assigned
from qrecall.circuits.hardware.plan import Report
from qrecall.circuits.hardware.planning import Built
from qrecall.circuits.hardware.prediction.predicting import built_in, predicted
from qrecall.circuits.hardware.prediction.protocols import Simulator
from qrecall.circuits.hardware.results.decoding import Estimate, decode
from qrecall.circuits.measurement.protocols import Protocol, Window, checked_window
from qrecall.circuits.synthesis.step import Synthesis, checked_synthesis, require_gates
from qrecall.circuits.synthesis.trotter import Trotter
from qrecall.reservoirs._support import checks
from qrecall.reservoirs._support.arrays import Floats
from qrecall.reservoirs._support.files import PathLike
from qrecall.reservoirs._support.resources import single_threaded_blas
from qrecall.reservoirs.model.reservoir import Reservoir
from qrecall.reservoirs.potts.evolution import checked_request
from qrecall.reservoirs.potts.network import PottsNetwork
from qrecall.reservoirs.record import Record
from qrecall.reservoirs.spaces.state import checked_occupations

SamplerPub = tuple[QuantumCircuit, Floats, int]


class Experiment:
    """A model's run as circuits for one device, with the way from their counts back to features.

    Building it runs nothing. Look at `report` and `predict`, run each of `jobs` on a sampler, and
    pass the results to `estimate` or `record`.

    Args:
        model: A `Reservoir`; an `Ensemble` or a list of reservoirs, whose features stand side by
            side; or a `PottsNetwork`, whose features are its overlaps.
        inputs: A reservoir's inputs, as for `simulate`, or a network's cue. An ensemble's members
            all take the same inputs, or each its own from an array of the shape (members, steps,
            columns).
        backend: The device, as a Qiskit `BackendV2`. The circuits use its instructions and qubits.
        protocol: How every step is read, given that a measurement disturbs the state. "online" is
            one circuit, whose own `measurement` gives the features. "rewinding" runs each step anew
            through its newest inputs, and "restarting" through all of them. None chooses "online"
            where that is possible and `window` is not a number; otherwise "rewinding", or
            "restarting" if `window` is None.
        window: How many of the newest inputs a rewinding run feeds, or None for all. "auto" reaches
            back to the last input whose memory capacity is above 0.1.
        copies: How many separate regions of the chip run the circuit at once. An ensemble's members
            take them in turn, and each member's are averaged. None means one for each member,
            unless `seconds` chooses.
        shots: How often each circuit is run. None means 4,096, unless `seconds` chooses.
        seconds: The device time to stay within, or None for no budget. It chooses `copies` and
            `shots` where they are not given.
        synthesis: How the evolution becomes gates. None means `Compact()` for a reservoir, with a
            tolerance of 0.01 under drives and dissipation, and `Trotter()` for a network.
        times: When a network is measured. A network needs them, and a reservoir takes none.
        initial: The occupation of each site that a reservoir starts from. None means empty sites.
        qubits: The backend's qubits to use, in order, or a list of such regions. None means its
            lines of qubits with the lowest errors.
        calibrate: Whether to add two circuits that measure the readout errors, for `mitigate`.
        quick: Whether to use the device's quicker measurement and reset in mid-circuit, such as
            `measure_2`. None means yes, except on a fake backend, whose simulator cannot run them.
        limits: The `JobLimits` that say what one job may hold. None means IBM's.

    Raises:
        ValueError: If the circuits do not fit on the device or within `seconds`, or if the protocol
            is "online" and the reservoir's `measurement` does not give every feature.

    Examples:
        >>> from qiskit.providers.fake_provider import GenericBackendV2
        >>> fermions, device = Reservoir.random("fermion", seed=1), GenericBackendV2(8, seed=0)
        >>> job = Experiment(fermions, [0.2, 0.7, 0.4], device, seconds=10)
        >>> job.report.copies, job.report.settings, job.predict().features.shape
        (2, 4, (3, 10))
    """

    def __init__(
        self,
        model: Reservoir | Iterable[Reservoir] | PottsNetwork,
        inputs: Any,
        backend: BackendV2,
        *,
        protocol: Protocol | None = None,
        window: Window = "auto",
        copies: int | None = None,
        shots: int | None = None,
        seconds: float | None = None,
        synthesis: Synthesis | None = None,
        times: ArrayLike | None = None,
        initial: ArrayLike | None = None,
        qubits: Qubits = None,
        calibrate: bool = False,
        quick: bool | None = None,
        limits: JobLimits | None = None,
    ) -> None:
        planner = arguments.planner(
            backend, qubits, copies, shots, seconds, calibrate, limits, quick
        )
        if isinstance(model, PottsNetwork):
            if times is None or initial is not None or window != "auto" or protocol:
                raise ValueError(
                    "a Potts network takes a cue and times=..., and no protocol, window or initial"
                )
            request = checked_request(model, inputs, times)
            design = for_network(request, checked_synthesis(synthesis or Trotter()), planner.room)
            kept = np.asarray(request.times, float)
        elif times is not None:
            raise ValueError(
                f"times is for Potts networks: a reservoir is read at every input; got {times}"
            )
        else:
            window, cycles = checked_window(window, protocol), arguments.cycles_of(model, backend)
            fed = arguments.inputs_of(cycles, inputs)
            start = checked_occupations(cycles[0].space, initial)
            how = arguments.synthesis_for(synthesis, backend, cycles)
            design, kept = for_reservoirs(cycles, fed, start, how, protocol, window), np.hstack(fed)  # type: ignore[call-overload]
        self._built: Built | None = planner.built(design, kept)
        self._plan = self._built.plan

    @cached_property
    def _circuits(self) -> list[QuantumCircuit]:
        # On use: a prediction needs none, and decoding should not depend on Qiskit reading a file.
        return (
            self._built.circuits() if self._built else stored.parsed_circuits(*vars(self)["_qpy"])
        )

    @property
    def report(self) -> Report:
        """The `Report` of its qubits, gates, device time and expected errors. Print it."""
        return self._plan.report

    @property
    def names(self) -> tuple[str, ...]:
        """The features' names. In an ensemble they begin with the member's number, as "r0_n0"."""
        return self._plan.names

    @property
    def inputs(self) -> Floats | None:
        """The inputs, with a row for each step, or a network's times.

        It is None for an experiment that was saved in format version 1.
        """
        kept = self._plan.inputs
        return None if kept is None else Record(kept, kept).inputs

    @property
    def pubs(self) -> list[SamplerPub]:
        """Everything to run, as the (circuit, parameter values, shots) that a `SamplerV2` takes.

        Where that is more than one job may hold, run `jobs` instead.
        """
        pairs = zip(self._circuits, self._plan.pubs, strict=True)
        return [(circuit, pub.angles.copy(), self._plan.shots) for circuit, pub in pairs]

    @property
    def jobs(self) -> list[list[SamplerPub]]:
        """The `pubs` in groups that each fit in one job. Pass each group to `sampler.run`."""
        pubs = self.pubs
        return [[pubs[index] for index in job] for job in self._plan.jobs]

    def circuits(self) -> list[QuantumCircuit]:
        """List every circuit with its inputs filled in, as `backend.run` takes them.

        Returns:
            The circuits. Counts that are passed to `estimate` as a list must be in this order.

        Raises:
            TooLargeError: If they would have over 20 million gates in all. Run `pubs` instead.
        """
        names, pubs = iter(self._plan.circuit_names), self.pubs
        gates = sum(len(circuit) * len(angles) for circuit, angles, _ in pubs)
        require_gates(gates, "pass fewer inputs, or run pubs, which hold each circuit once")
        return [
            assigned(circuit, values, next(names), self._plan.register(index, row))
            for index, (circuit, angles, _) in enumerate(pubs)
            for row, values in enumerate(angles)
        ]

    def predict(
        self,
        seed: int = 0,
        *,
        average: bool = False,
        mitigate: bool = False,
        simulator: Simulator | None = None,
    ) -> Record:
        """Simulate what `record` will give, from these very circuits under the device's noise.

        Args:
            seed: The seed of the simulated shots.
            average: Whether to leave out the shots' scatter and give the mean. The standard errors
                are still those of the shots.
            mitigate: Whether to undo each qubit's readout errors. These are the measured ones if
                the experiment calibrates, and otherwise those that the device reported.
            simulator: What simulates the circuits, such as `Trajectories(1000)` for free fermions.
                None means the cheapest that is built in.

        Returns:
            A `Record` of the inputs, the features and their standard errors. With the online
            protocol, its noise has the circuit's correlations in time.

        Raises:
            ValueError: If the experiment came from `load`, since its files hold no device.
        """
        if self._built is None:
            raise ValueError(
                "a loaded experiment holds no device to take the noise from: build it again, with "
                "the arguments that Experiment was given, and call predict on that"
            )
        checks.instance("simulator", simulator, Simulator | None, "an object with cost and tallies")
        drawn = None if average else checks.integer("seed", seed)
        with single_threaded_blas():
            found = predicted(
                self._built, [simulator] if simulator else built_in(), drawn, mitigate
            )
        return self._record(found, None)

    def estimate(self, results: Any, *, mitigate: bool = False) -> Estimate:
        """Turn the device's results into features and their standard errors.

        Args:
            results: What the device returned: a sampler's or a backend's result, a list of those of
                all jobs in any order, or their JSON as `json.load` gives it. Plain counts will do
                too, one for each of `circuits()`, as a list in that order or a dict by the
                circuits' names.
            mitigate: Whether to undo each qubit's readout errors. These are the measured ones if
                the experiment calibrates, and otherwise those that the device reported.

        Returns:
            A named pair of `features` and `errors`. Each has a row for each input, or for each of a
            network's times, and a column for each of `names`. The errors are those of the finite
            shots, a calibration's included.

        Raises:
            ValueError: If the results are incomplete, or belong to another experiment.
        """
        return decode(self._plan, results, mitigate)

    def features(self, results: Any, *, mitigate: bool = False) -> Floats:
        """Turn the device's results into features, without their errors.

        Args:
            results: What the device returned, in any form that `estimate` takes.
            mitigate: Whether to undo each qubit's readout errors, as in `estimate`.

        Returns:
            The features, with a row for each input or time and a column for each of `names`.
        """
        return self.estimate(results, mitigate=mitigate).features

    def record(
        self, results: Any, *, mitigate: bool = False, inputs: ArrayLike | None = None
    ) -> Record:
        """Turn the device's results into a `Record`, which the capacities and `score` take.

        Args:
            results: What the device returned, in any form that `estimate` takes.
            mitigate: Whether to undo each qubit's readout errors, as in `estimate`.
            inputs: The inputs to keep in the record, such as the series before it was scaled. None
                means the experiment's own.

        Returns:
            A `Record` of the inputs, the features and their standard errors.
        """
        return self._record(self.estimate(results, mitigate=mitigate), inputs)

    def _record(self, found: Estimate, inputs: ArrayLike | None) -> Record:
        if (kept := self._plan.inputs if inputs is None else inputs) is None:
            raise ValueError("an experiment in format version 1 lacks its inputs: pass inputs")
        # One shot gives no scatter to take an error from.
        errors = None if np.isnan(found.errors).any() else found.errors
        return Record(kept, found.features, errors, protocol=self.report.protocol)

    def save(self, folder: PathLike, *, export: Format | None = None) -> None:
        """Write the experiment to a folder, so that its results can be decoded later.

        Args:
            folder: A folder that is new or empty.
            export: "qasm3", "qasm2" or "qpy" also writes each of `circuits()` to a file of that
                format, under circuits/. None writes no such files.

        Raises:
            FileExistsError: If the folder is in use.
        """
        stored.write(folder, self._plan, self._circuits, export)

    @classmethod
    def load(cls, folder: PathLike) -> Experiment:
        """Read an experiment that `save` wrote. This needs neither the model nor the device.

        Args:
            folder: The folder that it was saved to.

        Returns:
            The experiment, which can do everything but `predict`.
        """
        experiment = cls.__new__(cls)
        experiment._built = None
        experiment._plan, vars(experiment)["_qpy"] = stored.read(Path(folder))
        return experiment
