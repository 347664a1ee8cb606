"""What an experiment measures, apart from its circuits: all that decoding needs."""

from __future__ import annotations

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


class Report(NamedTuple):
    """What an experiment takes. Depth, gates, duration and fidelity are its longest circuit's."""

    device: str
    qubits: Sequence[int]
    window: int | None
    settings: int
    circuits: int
    executions: int
    jobs: int
    depth: int
    two_qubit_gates: int
    duration: float
    """Seconds for one shot."""
    total_duration: float
    """Seconds for all shots, with the device's delay between them."""
    fidelity: float
    """The chance of no error in gates, waiting or readout. Resets erase some, so it is cautious."""
    synthesis_error: float
    window_error: float | None = 0.0
    """The features' RMS distance from those of one long run, or None if too costly to find."""

    def __str__(self) -> str:
        shown = {
            **self._asdict(),
            "qubits": ", ".join(map(str, self.qubits)),
            "window": self.window or "from the beginning",
            "executions": f"{self.executions:,}",
            "duration": f"{self.duration * 1e6:,.1f} µs a shot",
            "total_duration": f"{self.total_duration:,.1f} s",
            "fidelity": f"{self.fidelity:.3g}",
            "synthesis_error": f"{self.synthesis_error:.1e}",
            "window_error": "not measured"
            if self.window_error is None
            else f"{self.window_error:.2g}",
        }
        return "\n".join(f"{name.replace('_', ' '):17}{value}" for name, value in shown.items())


@dataclass(frozen=True, eq=False)
class Plan:
    key: str
    """Differs between experiments, and is in the name of every classical register."""
    names: tuple[str, ...]
    steps: int
    measuring: Measuring
    strength: float
    """Of the measurement that the features come from."""
    read_by: Sequence[int]
    """For each qubit, the one whose readout gives its value: itself, or the ancilla."""
    flips: Floats
    """[qubit, true value]: the readout errors that the device reported."""
    shots: int
    pubs: Sequence[Pub]
    jobs: Sequence[Sequence[int]]
    report: Report

    def register(self, pub: int) -> str:
        return f"m{pub}_{self.key}"

    def width(self, pub: Pub) -> int:
        """Its classical bits."""
        if pub.setting < 0:
            return len(self.flips)
        return pub.times.shape[1] * len(self.measuring.settings[pub.setting].qubits)

    @property
    def circuit_names(self) -> list[str]:
        """One for each pub and row of angles, in order."""
        digits = len(str(max(len(self.pubs), self.steps)))
        return [
            f"{self.key}_{index:0{digits}}_{row:0{digits}}"
            for index, pub in enumerate(self.pubs)
            for row in range(len(pub.times))
        ]
