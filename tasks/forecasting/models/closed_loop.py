"""An autoregression that reservoirs correct at every step."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from qrecall.reservoirs._support.arrays import Array, Floats, Integers
from qrecall.reservoirs.method import Method
from qrecall.reservoirs.model.reservoir import Reservoir
from qrecall.tasks.forecasting.bank import Bank
from qrecall.tasks.forecasting.guard import guarded, largest_changes, rung_penalties
from qrecall.tasks.forecasting.models.autoregression import Autoregression, seen, teaching_rows
from qrecall.tasks.forecasting.models.outlook import Outlook, filled
from qrecall.tasks.forecasting.ridge import Spectrum, Triangle, interruptibly, require_readout
from qrecall.tasks.forecasting.running import RunningBank

_HELD_STEPS = 50
_UNSETTLED_ROWS = 200
_REMEMBERED_ROWS = 2000
"""How far back the reservoirs start at most, so that a forecast's cost is bounded."""
_E_FOLDS = 30


def _reaching(bank: Bank, method: Method | None, values: Floats, row: int) -> RunningBank:
    """Fed the values before this row."""
    fading = min(map(_fading, bank.members))
    remembered = min(_REMEMBERED_ROWS, math.ceil(_E_FOLDS / max(fading, 1e-9)))
    running, first = RunningBank(bank, method, 1), max(0, row - remembered)
    running.hold(values[first], _HELD_STEPS)
    running.skip(values[first:row])
    return running


@dataclass(frozen=True, eq=False)
class Lessons:
    """The features and the past at each teaching row, and what the autoregression misses there."""

    linear: Autoregression
    bank: Bank
    rows: Integers
    table: Floats
    misses: Floats

    @classmethod
    def of(
        cls, series: Floats, linear: Autoregression, bank: Bank, method: Method | None
    ) -> Lessons:
        values, rows = seen(filled(series), linear.differenced), teaching_rows(series, linear.lags)
        rows = rows[rows >= min(_UNSETTLED_ROWS, len(series) // 10)]
        past, misses = linear.lessons(values, rows)
        require_readout(len(rows), bank.feature_count + past.shape[1], misses.shape[1])
        first, last = (rows[0], rows[-1]) if len(rows) else (0, -1)
        features = _reaching(bank, method, values, first).feed(values[first : last + 1])
        return cls(linear, bank, rows, np.hstack([features[rows - first], past]), misses)

    def part(self, chosen: Array) -> Lessons:
        arrays = self.rows[chosen], self.table[chosen], self.misses[chosen]
        return Lessons(self.linear, self.bank, *arrays)

    def spectrum(self) -> Spectrum:
        # Two rows of zeros stand in where gaps leave nothing to learn: the correction is then 0.
        table, misses = (
            each if len(self.rows) > 1 else np.zeros((2, each.shape[1]))
            for each in (self.table, self.misses)
        )
        triangle = Triangle(table, misses)
        interruptibly(triangle.add, table, misses)
        return interruptibly(triangle.spectrum)


@dataclass(frozen=True, eq=False)
class ReservoirLoop:
    linear: Autoregression
    bank: Bank
    penalties: Floats
    """One for each column."""
    weights: Floats
    """[feature and then past value, rung and column]. The first rung is no correction."""
    biases: Floats
    usual_changes: Floats

    @classmethod
    def fitted(cls, lessons: Lessons, spectrum: Spectrum, penalties: Floats) -> ReservoirLoop:
        rungs = zip(*map(spectrum.solve, [np.inf, *rung_penalties(penalties)]), strict=True)
        weights, biases = map(np.hstack, rungs)
        biases[: len(penalties)] = 0
        table = lessons.table if len(lessons.rows) else spectrum.feature_means[None]
        answers = (table @ weights + biases).reshape(len(table), -1, len(penalties))
        return cls(
            lessons.linear, lessons.bank, penalties, weights, biases, largest_changes(answers)
        )

    def ahead(self, outlook: Outlook) -> Floats:
        values, fed = seen(outlook.whole, self.linear.differenced), outlook.origins[0] - 1
        running, found = _reaching(self.bank, outlook.method, values, fed), []
        for index, origin in enumerate(outlook.origins):
            running.skip(values[fed : origin - 1])
            fed, rewind = origin - 1, running.checkpoint()
            correct = partial(self._correction, running)
            found.append(self.linear.closed_loop(outlook, slice(index, index + 1), correct))
            rewind()
        return np.concatenate(found)

    def _correction(self, running: RunningBank, newest: Floats, past: Floats) -> Floats:
        answers = np.concatenate([running.feed(newest)[0], past[0]]) @ self.weights + self.biases
        return guarded(answers.reshape(-1, len(self.penalties)), self.usual_changes)


def _fading(member: Reservoir) -> float:
    """What the start leaves shrinks by about exp(−this) a step, or faster."""
    if member.cycle.is_static:
        return math.inf
    pumped = member.pairing is not None or member.jumps or not member.cycle.replace.sites
    if member.statistics == "boson" and pumped:
        # Their gain may all but cancel the loss.
        return 0.0
    loss = float(np.asarray(member.loss).min()) + (member.between.loss if member.between else 0.0)
    return loss * member.dt / 2
