"""Several reservoirs side by side, fed with series in their own units."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np

from qrecall.reservoirs._support import checks
from qrecall.reservoirs._support.arrays import Floats
from qrecall.reservoirs._support.quotas import require_memory
from qrecall.reservoirs._support.resources import single_threaded_blas, worker_count
from qrecall.reservoirs.live import checked_method
from qrecall.reservoirs.method import Method, no_progress
from qrecall.reservoirs.model.reservoir import Reservoir
from qrecall.reservoirs.spaces.state import State, checked_start
from qrecall.tasks.ensembles.ensemble import Ensemble

Reservoirs = Reservoir | Ensemble | Sequence[Reservoir] | None
_CHUNK = 2**15
_THREADED_ROWS = 2000


def default_reservoirs() -> Ensemble:
    # The loss makes every draw forget its start, and two input sites multiply their inputs.
    return Ensemble("qubit", sites=5, size=6, input_sites=2, virtual_nodes=2, loss=0.01)


@dataclass(frozen=True, eq=False)
class Bank:
    """What training data fixes: the reservoirs, the scale of each column, and who is fed what."""

    members: Sequence[Reservoir]
    centre: Floats
    half_range: Floats
    mixing: Sequence[Floats]
    """For each member, [column, input site]. The magnitudes in a column add up to 1."""
    span: float
    """The share of [0, 1] that the training range takes."""

    @classmethod
    def fitted(cls, reservoirs: Reservoirs, series: Floats, span: float) -> Bank:
        checks.fraction("span", span)
        given: Any = default_reservoirs() if reservoirs is None else reservoirs
        members = list(given) if isinstance(given, Ensemble | list | tuple) else [given]
        if not members or not all(isinstance(member, Reservoir) for member in members):
            raise TypeError(
                f"reservoir must be a Reservoir, an Ensemble or a list of Reservoirs; got {given!r}"
            )
        columns, sites = series.shape[1], [member.input_sites for member in members]
        repeats = -(-columns // sum(sites))
        # Every column gets an input site of its own, and the sites that are left get mixtures.
        mixing = np.random.default_rng(0).normal(size=(columns, repeats * sum(sites)))
        mixing[:, :columns] = np.eye(columns)
        mixing /= abs(mixing).sum(axis=0)
        low, high = series.min(axis=0), series.max(axis=0)
        parts = np.split(mixing, np.cumsum(sites * repeats)[:-1], axis=1)
        return cls(
            members * repeats,
            (high + low) / 2,
            np.where(high > low, (high - low) / 2, 1),
            parts,
            span,
        )

    @property
    def feature_names(self) -> list[str]:
        return [
            f"r{k}_{name}" for k, each in enumerate(self.members) for name in each.feature_names
        ]

    def scaled(self, series: Floats) -> Floats:
        """With the training range as [−1, 1]."""
        return (series - self.centre) / self.half_range

    def inputs(self, scaled: Floats) -> Floats:
        """In (0, 1): linear within the training range, and compressed, never cut off, beyond it."""
        within, room = scaled.clip(-1, 1), 1 - self.span
        beyond = self.span * (scaled - within)
        return (0.5 + 0.5 * (self.span * within + room * beyond / (room + abs(beyond)))).clip(0, 1)

    def start(self, method: Method | None, states: Sequence[State] | None = None) -> RunningBank:
        return RunningBank(self, checked_method(method), states)


class RunningBank:
    def __init__(self, bank: Bank, method: Method, states: Sequence[State] | None) -> None:
        self._bank, self._steppers = bank, []
        memory = sum(method.footprint(member.cycle).memory for member in bank.members)
        require_memory(
            memory, f"a bank of {len(bank.members)} reservoirs", "use fewer or smaller ones"
        )
        for index, member in enumerate(bank.members):
            initial = checked_start(member.cycle.space, states[index] if states else None)
            threads = max(1, worker_count(None) // len(bank.members))
            self._steppers.append(method.start([member.cycle], initial, threads))
        self._ends = np.cumsum([0, *(len(member.feature_names) for member in bank.members)])

    def feed(self, series: Floats, spare_columns: int = 0) -> Floats:
        """The features for each row, with room on their right for the caller's own."""
        shape = len(series), int(self._ends[-1]) + spare_columns
        what = f"a table of {shape[0]:,} rows and {shape[1]:,} features"
        require_memory(8 * shape[0] * shape[1], what, "use fewer rows or smaller reservoirs")
        features, scaled = np.empty(shape), self._bank.scaled(series)

        def run(index: int) -> None:
            columns = slice(*self._ends[index : index + 2])
            for start in range(0, len(series), _CHUNK):
                inputs = self._bank.inputs(
                    scaled[start : start + _CHUNK] @ self._bank.mixing[index]
                )
                own = np.empty((1, len(inputs), columns.stop - columns.start))
                self._steppers[index].advance(inputs[None], own, no_progress)
                features[start : start + _CHUNK, columns] = own[0]

        with single_threaded_blas():
            if len(series) < _THREADED_ROWS:
                list(map(run, range(len(self._steppers))))
            else:
                with ThreadPoolExecutor(worker_count(None)) as pool:
                    list(pool.map(run, range(len(self._steppers))))
        return features

    def hold(self, row: Floats, steps: int) -> None:
        """Settle as if the series had always had this value."""
        self.skip(np.tile(row, (steps, 1)))

    def skip(self, series: Floats) -> None:
        """Feed rows without reading their features."""
        for stepper, mixing in zip(self._steppers, self._bank.mixing, strict=True):
            stepper.advance(
                self._bank.inputs(self._bank.scaled(series) @ mixing)[None], None, no_progress
            )

    def checkpoint(self) -> Callable[[], object]:
        rewinds = [stepper.checkpoint() for stepper in self._steppers]
        return lambda: [rewind() for rewind in rewinds]

    def states(self) -> list[State]:
        return [stepper.state(0) for stepper in self._steppers]
