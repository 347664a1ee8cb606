"""What an experiment measures, apart from its circuits: all that decoding needs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from qrecall.circuits.measurement.settings import Measuring
from qrecall.reservoirs._support.arrays import Floats, Integers

ZEROS, ONES = -1, -2
"""In place of a setting: every qubit is prepared in this value, to calibrate the readout."""


class Pub(NamedTuple):
    """One circuit, run once for each row of `angles`."""

    circuit: int
    setting: int
    node: int
    times: Integers
    """[row, reading]: the row of features that each group of classical bits adds to."""
    angles: Floats
    readers: Integers
    """[reading, region, bit]: the qubit that is measured, among those of all regions."""
    unread: int | None
    """The bits of measurements that are made only for their back-action; None if not known."""


class Report(NamedTuple):
    """What an experiment will take, known before anything runs. Print it for a table.

    The depth, gates, duration and fidelity are those of its longest circuit.

    Attributes:
        device: The backend's name.
        qubits: The device's qubits that are used, region after region.
        copies: How many regions of the chip run the circuit at once.
        protocol: How the steps are read: "online", "rewinding" or "restarting".
        window: How many inputs a rewinding run feeds, or None where runs start at the beginning.
        settings: How many different measurements it takes to get all the observables.
        circuits: How many circuits are run, with each row of parameters counted as one.
        shots: How often each circuit is run.
        executions: The circuits times the shots.
        jobs: How many jobs they are split into.
        depth: The number of layers of instructions.
        two_qubit_gates: The number of two-qubit gates on one region.
        duration: The seconds that one shot takes.
        total_duration: The seconds of device time in all, with the delay between shots and each
            job's overhead.
        fidelity: The chance of no error in gates, waiting or readout, on the median region. With
            the online protocol it is that of one step. Resets erase some errors, so it is cautious.
            It is None if the device gives no error rates.
        step_error: The chance of such an error in one step, or None where that is not known.
        standard_error: The features' RMS standard error from the shots, if outcomes are random.
        synthesis_error: How far the gates are from the model without noise, as in `Run.error`.
        window_error: The features' RMS distance from those of one long run, which the window
            causes. It is None if it is too costly to find.
    """

    device: str
    qubits: Sequence[int]
    copies: int
    protocol: str
    window: int | None
    settings: int
    circuits: int
    shots: int
    executions: int
    jobs: int
    depth: int
    two_qubit_gates: int
    duration: float
    total_duration: float
    fidelity: float | None
    step_error: float | None
    standard_error: float
    synthesis_error: float
    window_error: float | None = 0.0

    @property
    def regions(self) -> list[list[int]]:
        """The device's qubits, as one list for each copy."""
        size = len(self.qubits) // self.copies
        return [list(self.qubits[k : k + size]) for k in range(0, len(self.qubits), size)]

    def __str__(self) -> str:
        def number(value: float | None, missing: str) -> str:
            return missing if value is None else f"{value:.3g}"

        regions = [", ".join(map(str, region)) for region in self.regions]
        shown = {
            **self._asdict(),
            "qubits": "; ".join(regions[:3] + ["..."] * (self.copies > 3)),
            "window": self.window or "from the beginning",
            "shots": f"{self.shots:,}",
            "executions": f"{self.executions:,}",
            "duration": f"{self.duration * 1e6:,.1f} µs a shot",
            "total_duration": f"{self.total_duration:,.1f} s",
            "fidelity": number(self.fidelity, "not calibrated"),
            "step_error": number(self.step_error, ""),
            "standard_error": f"{self.standard_error:.2g}",
            "synthesis_error": f"{self.synthesis_error:.1e}",
            "window_error": number(self.window_error, "not measured"),
        }
        if self.protocol == "online" and self.step_error is not None:
            shown |= dict.fromkeys(("window", "fidelity", "window_error"), "")
        rows = (
            f"{name.replace('_', ' '):17}{value}" for name, value in shown.items() if value != ""
        )
        return "\n".join(rows)


@dataclass(frozen=True, eq=False)
class Plan:
    key: str
    """Differs between experiments, and is in the name of every classical register."""
    names: tuple[str, ...]
    """Member after member."""
    steps: int
    members: int
    """Region r runs the member r modulo this."""
    measuring: Measuring
    strength: float
    """Of the measurement that the features come from."""
    flips: Floats
    """[qubit, true value]: the readout errors that the device reported."""
    shots: int
    pubs: Sequence[Pub]
    jobs: Sequence[Sequence[int]]
    report: Report
    inputs: Floats | None
    """[step, column], or a network's times. None in the first format, which did not keep them."""

    def register(self, pub: int, row: int | None = None) -> str:
        """A circuit with its angles assigned names its row too."""
        return f"m{pub}_{self.key}" + ("" if row is None else f"_{row}")

    @property
    def unread_register(self) -> str:
        return f"unread_{self.key}"

    @property
    def circuit_names(self) -> list[str]:
        """One for each pub and row of angles, in order."""
        digits = len(str(max(len(self.pubs), self.steps)))
        return [
            f"{self.key}_{index:0{digits}}_{row:0{digits}}"
            for index, pub in enumerate(self.pubs)
            for row in range(len(pub.times))
        ]
