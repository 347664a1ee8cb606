"""A model's run on a device, and the way back from its counts."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike
from qiskit import QuantumCircuit
from qiskit.providers import BackendV2

from qrecall.circuits.hardware.budget import JobLimits
from qrecall.circuits.hardware.decoding import Estimate, decode
from qrecall.circuits.hardware.formats import (
    SUFFIXES,
    Format,
    checked_format,
    write_assigned,
    write_qpy,
)
from qrecall.circuits.hardware.plan import Report
from qrecall.circuits.hardware.planning import Planner, Window, checked_window
from qrecall.circuits.hardware.stored import parsed_circuits, read_circuits, read_plan, write_plan
from qrecall.circuits.synthesis.compact.choice import Compact
from qrecall.circuits.synthesis.step import Synthesis, checked_synthesis, require_gates
from qrecall.circuits.synthesis.trotter import Trotter
from qrecall.reservoirs._support import checks
from qrecall.reservoirs._support.arrays import Floats
from qrecall.reservoirs._support.files import PathLike, checked_folder, replacing
from qrecall.reservoirs.live import checked_reservoir
from qrecall.reservoirs.model.reservoir import Reservoir
from qrecall.reservoirs.potts.evolution import checked_request
from qrecall.reservoirs.potts.network import PottsNetwork
from qrecall.reservoirs.spaces.state import checked_occupations

SamplerPub = tuple[QuantumCircuit, Floats, int]
_PLAN, _CIRCUITS = "experiment.json", "circuits.qpy"


class Experiment:
    """Circuits in a device's own instructions, and the decoding of what they measure.

    A measurement ends a run, so each step restarts from the initial state and feeds its newest
    inputs. A reservoir whose `measurement` already gives every feature runs as one circuit instead.

    Args:
        model: A `Reservoir`, or a `PottsNetwork`, whose features are its overlaps.
        inputs: A reservoir's inputs, or a network's cue.
        window: How many inputs a restart feeds; None for all from the beginning. By default, back
            to the last one with a memory capacity above 0.1.
        synthesis: `Compact()` by default; `Trotter()` for a network.
        times: When a network is measured.
        initial: The occupations that a reservoir restarts from.
        qubits: The backend's qubits to use, in order. By default its best line.
        calibrate: Add two circuits that measure the readout errors, for `mitigate`.

    >>> from qiskit.providers.fake_provider import GenericBackendV2
    >>> fermions = Reservoir.random("fermion", seed=1)
    >>> job = Experiment(fermions, [0.2, 0.7], GenericBackendV2(5), window=2)
    >>> job.report.two_qubit_gates  # 6 a step, and 6 to undo the basis
    18
    """

    def __init__(
        self,
        model: Reservoir | PottsNetwork,
        inputs: Any,
        backend: BackendV2,
        *,
        window: Window = "auto",
        shots: int = 4096,
        synthesis: Synthesis | None = None,
        times: ArrayLike | None = None,
        initial: ArrayLike | None = None,
        qubits: Sequence[int] | None = None,
        calibrate: bool = False,
        limits: JobLimits | None = None,
    ) -> None:
        default = Trotter() if isinstance(model, PottsNetwork) else Compact()
        planner = Planner(
            backend,
            qubits,
            checked_synthesis(default if synthesis is None else synthesis),
            checks.integer("shots", shots, 1),
            calibrate,
            limits or JobLimits(),
        )
        if isinstance(model, PottsNetwork):
            if times is None or initial is not None or window != "auto":
                raise ValueError(
                    "a Potts network takes a cue and times=..., and no window or initial"
                )
            built = planner.for_network(checked_request(model, inputs, times))
        elif times is not None:
            raise ValueError(
                f"times is for Potts networks: a reservoir is read at every input; got {times}"
            )
        else:
            cycle = checked_reservoir(model).cycle
            start = checked_occupations(cycle.space, initial)
            built = planner.for_reservoir(
                model, cycle.replace.checked(inputs), checked_window(window), start
            )
        self._plan, vars(self)["_circuits"] = built

    @cached_property
    def _circuits(self) -> list[QuantumCircuit]:
        # Read on use, so that decoding does not depend on this Qiskit reading that one's files.
        return parsed_circuits(*vars(self)["_qpy"])

    @property
    def report(self) -> Report:
        """Depth, gates, duration, executions and fidelity, before anything runs. Print it."""
        return self._plan.report

    @property
    def names(self) -> tuple[str, ...]:
        """The features' labels, as in a simulated run."""
        return self._plan.names

    @property
    def pubs(self) -> list[SamplerPub]:
        """Everything to run, for any `SamplerV2`. Past one job's limits, run `jobs` instead."""
        pairs = zip(self._circuits, self._plan.pubs, strict=True)
        return [(circuit, pub.angles.copy(), self._plan.shots) for circuit, pub in pairs]

    @property
    def jobs(self) -> list[list[SamplerPub]]:
        """The pubs, in groups that each fit in one job."""
        pubs = self.pubs
        return [[pubs[index] for index in job] for job in self._plan.jobs]

    def circuits(self) -> Iterator[QuantumCircuit]:
        """Every circuit with its inputs assigned, in the order that plain counts must have."""
        names = iter(self._plan.circuit_names)
        for circuit, angles, _ in self.pubs:
            for row in angles:
                bound = circuit.assign_parameters(row)
                bound.name = next(names)
                yield bound

    def estimate(self, results: Any, *, mitigate: bool = False) -> Estimate:
        """Features and their standard errors, each with one row a step or time.

        Args:
            results: A sampler's result, or a list of those of all jobs in any order. Or counts for
                each of `circuits()`: a list in order, or a dict by their names.
            mitigate: Undo each qubit's readout errors: measured ones if the experiment calibrates,
                and otherwise those that the device reported.
        """
        return decode(self._plan, results, mitigate)

    def features(self, results: Any, *, mitigate: bool = False) -> Floats:
        """The features of `estimate`, in the columns of a simulated run."""
        return self.estimate(results, mitigate=mitigate).features

    def save(self, folder: PathLike, *, export: Format | None = None) -> None:
        """Write all that `load` needs to a new or empty folder.

        Args:
            export: Also write each of `circuits()` to a file in this format, under circuits/.
        """
        folder = checked_folder(folder)
        if export is not None:
            checked_format(export)
            gates = sum(len(circuit) * len(angles) for circuit, angles, _ in self.pubs)
            require_gates(gates, "export fewer inputs, or run pubs, which hold each circuit once")
        with replacing(folder, overwrite=False) as scratch:
            scratch.mkdir()
            write_plan(self._plan, scratch / _PLAN)
            write_qpy(self._circuits, scratch / _CIRCUITS)
            if export is not None:
                (scratch / "circuits").mkdir()
                names = (name + SUFFIXES[export] for name in self._plan.circuit_names)
                paths = (scratch / "circuits" / name for name in names)
                for circuit, angles, _ in self.pubs:
                    write_assigned(circuit, angles, paths, export)

    @classmethod
    def load(cls, folder: PathLike) -> Experiment:
        """An experiment that `save` wrote. It needs neither the model nor the device."""
        experiment = cls.__new__(cls)
        experiment._plan = read_plan(Path(folder, _PLAN))
        path = Path(folder, _CIRCUITS)
        vars(experiment)["_qpy"] = read_circuits(path, experiment._plan), path
        return experiment
