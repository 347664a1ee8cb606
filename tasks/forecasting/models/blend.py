"""The forecast of a few related columns: models weighted by how they did on held-out rows."""

from dataclasses import dataclass, replace
from typing import NamedTuple, cast

import numpy as np

from qrecall.reservoirs._support import checks
from qrecall.reservoirs._support.arrays import Floats, Integers
from qrecall.reservoirs.method import Method, Progress
from qrecall.tasks.forecasting.models.candidates import (
    BASELINES,
    NAMES,
    RESERVOIR,
    SMOOTHING,
    Candidates,
)
from qrecall.tasks.forecasting.models.intervals import (
    RECENT_STEPS,
    Uncertainty,
    after_shocks,
    liveliness,
)
from qrecall.tasks.forecasting.models.outlook import Model, Outlook, complete_rows
from qrecall.tasks.forecasting.models.smoothing import Smoothing
from qrecall.tasks.forecasting.times.updates import MOST_STEPS

BLEND = "blend"
_LEAST_SHARE = 0.02
_CLEAR_LOSS = 2
"""A model whose backtest errs by this many times a baseline's is not used."""
_FEWEST_ORIGINS, _MOST_ORIGINS = 5, 40
_CLOSED_LOOP_STEPS = 1000
"""For one model on one stretch."""
_AMPLE_WINDOWS = 20


class Forecast(NamedTuple):
    centres: Floats
    """[lead, column]."""
    spreads: Floats
    """[lead, column]: the scale of the errors, which have Student's distribution."""
    freedoms: Floats
    floors: Floats


@dataclass(frozen=True, eq=False)
class Blend:
    first: int
    """The first row without a gap, where the models' series begins."""
    models: dict[str, Model]
    """Those with a share, trained on the whole series."""
    shares: Floats
    """[model, column], in the order of `NAMES`."""
    backtest: Floats
    """[model and then the blend, column]."""
    uncertainty: Uncertainty

    @classmethod
    def fitted(
        cls, columns: Floats, horizon: int, candidates: Candidates, progress: Progress
    ) -> Blend:
        """The first 60% train and the next 20% choose; then 80% train for the backtest."""
        known = complete_rows(columns)
        start, series, known = int(known[0]), columns[known[0] : known[-1] + 1], known - known[0]
        end = len(series)
        choose, test = (int(known[len(known) * fifths // 5 - 1]) + 1 for fifths in (3, 4))
        first, second = (
            _outlook(series, *rows, horizon, candidates.designs.method)
            for rows in ((choose, test), (test, end))
        )
        pairs = candidates.chosen(first, choose, test)
        chosen = {name: model for name, (model, _) in pairs.items()}
        early = np.array([answers for _, answers in pairs.values()]) - first.truth
        progress(0.6)
        retrained = {name: candidates.refitted(name, chosen, series[:test]) for name in NAMES}
        late = np.array([second.answered_by(model) for model in retrained.values()]) - second.truth
        progress(0.25)

        judged = first.origins[:, None] + np.arange(first.steps) < test
        # Errors at the level of rounding are a tie.
        floor = 1e-12 * np.nanmax(abs(series), axis=0) + 1e-300
        validation, backtest = _rms(early[:, judged][:, None]), _rms(late)
        windows = (end - test) / horizon
        # The backtest's blend is weighted without the backtest's own rows.
        blended = _rms(_mixed(late, _shares(validation + floor, windows, end))[None])
        loses = backtest > _CLEAR_LOSS * backtest[-len(BASELINES) :].min(axis=0) + floor
        both = np.where(loses, np.inf, np.hypot(validation / 2, backtest) + floor)
        shares = _shares(both, 2 * windows, end)

        # The earlier stretch had less to train on, so its errors count only where others are few.
        stretches = [(first, early), (second, late)][windows > _AMPLE_WINDOWS :]
        uncertainty = Uncertainty.of(
            [(outlook, _mixed(errors, shares)) for outlook, errors in stretches],
            cast(Smoothing, retrained[SMOOTHING]).lasting_shares,
        )
        used = [name for name, share in zip(NAMES, shares, strict=True) if share.any()]
        # A baseline stays the one that was tested, even if its season only now fits the series.
        models = {
            name: retrained[name]
            if name in BASELINES
            else candidates.refitted(name, chosen, series)
            for name in used
        }
        progress(0.15)
        return cls(start, models, shares, np.concatenate([backtest, blended]), uncertainty)

    def ahead(self, outlook: Outlook) -> Floats:
        shares = self.shares[[NAMES.index(name) for name in self.models]]
        return _mixed(np.array([outlook.answered_by(m) for m in self.models.values()]), shares)

    def forecast(self, columns: Floats, steps: int, method: Method | None) -> Forecast:
        """The values after the last row, which may be a gap."""
        end = complete_rows(columns)[-1] + 1
        advice = ": drop the empty rows at the end"
        skipped = checks.bounded(
            "the gap at the end", int(len(columns) - end), MOST_STEPS, advice, 0
        )
        series = columns[self.first : end]
        outlook = Outlook(series, np.array([len(series)]), skipped + steps, method)
        (centres,), ((low,), (high,)) = self.ahead(outlook), outlook.bounds
        spreads = self._spreads(outlook)
        if RESERVOIR in self.models and outlook.steps > len(self.uncertainty.spreads):
            spreads = np.maximum(spreads, self._divergence(outlook, spreads[0]))
        # Nothing is less certain than a guess between the bounds.
        spreads = np.minimum(spreads, np.maximum((high - low) / 2, 0))
        freedoms = np.full(series.shape[1], self.uncertainty.freedom)
        floors = np.where(np.nanmin(columns, axis=0) >= 0, 0, -np.inf)
        return Forecast(np.maximum(centres[skipped:], floors), spreads[skipped:], freedoms, floors)

    def _spreads(self, outlook: Outlook) -> Floats:
        """The usual ones, widened by what the latest rows did to the forecasts before them."""
        known = complete_rows(outlook.series)
        known = known[len(known) // 2 :][-1 - RECENT_STEPS :]
        origins, leads = known[:-1] + 1, np.diff(known) - 1
        recent = replace(outlook, origins=origins, steps=min(leads.max() + 1, _CLOSED_LOOP_STEPS))
        at = np.arange(len(origins)), leads.clip(0, recent.steps - 1)
        usual = self.uncertainty.usual(max(outlook.steps, recent.steps))
        spreads = usual * liveliness(outlook)[0]
        before = spreads[0] * (usual[at[1]] / usual[0].clip(1e-300)).clip(1)
        errors = (self.ahead(recent) - recent.truth)[at]
        return after_shocks(spreads[: outlook.steps], errors, before, known[-1] - known[1:])

    def _divergence(self, outlook: Outlook, first_spread: Floats) -> Floats:
        """How far the reservoirs' forecasts from three origins part, past the tested leads.

        In chaos that grows exponentially, as the error does and no rule for the spreads foresees.
        """
        known, tested = complete_rows(outlook.series) + 1, len(self.uncertainty.spreads)
        back = np.minimum(np.array([2, 1, 0]) * max(tested, 10), len(known) // 3)
        origins = known[-1 - back]
        delays = origins[-1] - origins
        paths = replace(outlook, origins=origins, steps=outlook.steps + delays[0])
        answers = zip(paths.answered_by(self.models[RESERVOIR]), delays, strict=True)
        *earlier, latest = (path[delay : delay + outlook.steps] for path, delay in answers)
        apart = self.shares[0] * np.sqrt(np.mean((np.array(earlier) - latest) ** 2, axis=0))
        # All three share the model's own faults, so they part later than the truth does: after
        # about a quarter more of the e-folds that lie between one step's error and the data's size.
        size = outlook.whole.std(axis=0)
        head_start = (size / np.maximum(first_spread, 1e-12 * size + 1e-300)).clip(1) ** 0.25
        apart = np.minimum(head_start * apart, np.maximum(apart, 2**0.5 * size))
        apart[:tested] = 0
        return np.maximum.accumulate(apart)


def _outlook(series: Floats, first: int, end: int, horizon: int, method: Method | None) -> Outlook:
    """From rows spread evenly over a stretch, each after a known one."""
    rows = complete_rows(series) + 1
    # At least as far as the next known row, so that there is an error to measure.
    steps = max(min(horizon, len(series) - first), int(rows[rows > first][0] - first))
    last = complete_rows(series[:end])[-1] + 1 - min(horizon, max(1, (end - first) // 3))
    rows = rows[(rows >= first) & (rows <= max(first, last))]
    count = np.clip(_CLOSED_LOOP_STEPS // steps, _FEWEST_ORIGINS, _MOST_ORIGINS)
    origins: Integers = rows[np.unique(np.linspace(0, len(rows) - 1, count).astype(int))]
    return Outlook(series, origins, steps, method)


def _rms(errors: Floats) -> Floats:
    """[model, column], from [model, origin, lead, column]."""
    return np.sqrt(np.nansum(errors**2, axis=(1, 2)) / np.isfinite(errors).sum(axis=(1, 2)).clip(1))


def _mixed(answers: Floats, shares: Floats) -> Floats:
    return (answers * shares[:, None, None]).sum(axis=0)


def _shares(errors: Floats, windows: float, rows: int) -> Floats:
    """Each model's prior weight, times a power of its error. The constants suit competition data.

    The more horizons fit into the held-out rows, the more a smaller error counts. On a short series
    a closed loop mostly wins by luck, so its prior is small up to a few hundred rows.
    """
    loop = min(1, 0.03 * max(1, rows / 100) ** 3)
    priors = np.array([loop, loop, 1, 0.15, 0.02])[:, None]
    weights = priors * (errors.min(axis=0) / errors) ** (1 + 0.4 * windows)
    weights[weights < _LEAST_SHARE * weights.sum(axis=0)] = 0
    return weights / weights.sum(axis=0)
