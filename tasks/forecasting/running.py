"""A bank of reservoirs in motion."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from qrecall.reservoirs._support.arrays import Floats
from qrecall.reservoirs._support.parallel import in_threads
from qrecall.reservoirs._support.quotas import require_memory
from qrecall.reservoirs._support.resources import single_threaded_blas, worker_count
from qrecall.reservoirs.live import checked_method
from qrecall.reservoirs.method import Method, Stepper, no_progress
from qrecall.reservoirs.model.cycle import batches
from qrecall.reservoirs.spaces.state import State, checked_start
from qrecall.tasks.forecasting.bank import FEWER_FEATURES, Bank

_CHUNK_ENTRIES = 2**21
_THREADED_ROWS = 2000
_LARGEST_GROUP = 64


class _Group(NamedTuple):
    """Neighbours that differ in their couplings alone, and so step in one call."""

    stepper: Stepper
    size: int
    sites: slice
    features: slice


class RunningBank:
    """Starts from rest, or from `states`. `rows` is how many it will be fed at a time."""

    def __init__(
        self, bank: Bank, method: Method | None, rows: int, states: Sequence[State] | None = None
    ) -> None:
        method, members = checked_method(method), bank.members
        self._bank, self._groups = bank, list[_Group]()
        self._workers = min(len(members), worker_count(None)) if rows >= _THREADED_ROWS else 1
        # A stepper starts all its reservoirs from one state.
        largest = 1 if states else min(_LARGEST_GROUP, -(-len(members) // self._workers))
        groups = list(batches((member.cycle for member in members), largest))
        memory = sum(len(group) * method.footprint(group[0]).memory for group in groups)
        require_memory(memory, f"a bank of {len(members):,} reservoirs", FEWER_FEATURES)
        threads, site, self._width = max(1, worker_count(None) // len(groups)), 0, 0
        for index, group in enumerate(groups):
            initial = checked_start(group[0].space, states[index] if states else None)
            sites = slice(site, site + len(group) * group[0].replace.columns)
            features = slice(self._width, self._width + len(group) * group[0].feature_count)
            stepper = method.start(group, initial, threads)
            self._groups.append(_Group(stepper, len(group), sites, features))
            site, self._width = sites.stop, features.stop

    def feed(self, series: Floats, spare_columns: int = 0) -> Floats:
        """The features for each row, with room on their right for the caller's own."""
        shape = len(series), self._width + spare_columns
        if len(series) > 1:
            require_table(*shape)
        features = np.empty(shape)
        self._run(series, features)
        return features

    def skip(self, series: Floats) -> None:
        """Feed rows without reading their features."""
        self._run(series, None)

    def hold(self, row: Floats, steps: int) -> None:
        """Settle as if the series had always had this value."""
        self.skip(np.broadcast_to(row, (steps, len(row))))

    def _run(self, series: Floats, features: Floats | None) -> None:
        rows = max(1, _CHUNK_ENTRIES // self._width)
        for start in range(0, len(series), rows):
            chunk = slice(start, start + rows)
            inputs = self._bank.inputs(series[chunk])
            advance = partial(_advance, inputs, None if features is None else features[chunk])
            if self._workers > 1 and len(series) >= _THREADED_ROWS:
                with single_threaded_blas():
                    list(in_threads(advance, self._groups, self._workers))
            else:
                list(map(advance, self._groups))

    def checkpoint(self) -> Callable[[], object]:
        rewinds = [group.stepper.checkpoint() for group in self._groups]
        return lambda: [rewind() for rewind in rewinds]

    def states(self) -> list[State]:
        return [group.stepper.state(k) for group in self._groups for k in range(group.size)]


def require_table(rows: int, features: int) -> None:
    what = f"a table of {rows:,} rows and {features:,} features"
    require_memory(8 * rows * features, what, FEWER_FEATURES)


def _advance(inputs: Floats, features: Floats | None, group: _Group) -> None:
    def by_reservoir(table: Floats) -> Floats:
        """A view, [reservoir, row, entry]."""
        return table.reshape(len(table), group.size, -1).swapaxes(0, 1)

    own = None if features is None else by_reservoir(features[:, group.features])
    fed = np.ascontiguousarray(by_reservoir(inputs[:, group.sites]))
    group.stepper.advance(fed, own, no_progress)
