"""Choosing the reservoirs, input curves and penalty of a closed loop."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from qrecall.reservoirs._support.arrays import Floats
from qrecall.reservoirs.method import Method
from qrecall.reservoirs.model.channels import Decay
from qrecall.tasks.ensembles.ensemble import Ensemble
from qrecall.tasks.forecasting.bank import Bank, Reservoirs, is_smooth
from qrecall.tasks.forecasting.models.autoregression import Autoregression, seen
from qrecall.tasks.forecasting.models.closed_loop import Lessons, ReservoirLoop
from qrecall.tasks.forecasting.models.outlook import Outlook, complete_rows, filled

_PENALTIES = 10.0 ** np.arange(2, -27, -1)
_AS_GOOD = 1.05
_PROMISING = 0.5
"""The share of the autoregression's squared error below which other designs are worth a try."""
_CLEAN = 1e-6
"""The share of the variance below which a loop should hold for many steps."""
_EXACT = 1e-13
"""The share below which the latest row is the whole state, and no design can add to it."""
_QUICK_LAGS = 20
_LONG_RUN, _LONG_RUNS = 100, 3
_IN_THE_RACE = 1e4


class Design(NamedTuple):
    reservoirs: Ensemble
    """With 360 features."""
    slopes: tuple[float, float]
    """Of the input curves."""


GENERAL = Design(Ensemble("qubit", 5, 24, input_sites=2, between=Decay(loss=0.01)), (0.5, 1.0))
"""Gentle curves, which suit noisy series and polynomial laws."""
_QUICK = Design(
    Ensemble("ising", 5, 24, input_sites=2, dt=4.0, between=Decay(loss=0.125)), (1.5, 3.0)
)
"""For a sharply nonlinear law of the last few values."""
_SLOW = Design(
    Ensemble("ising", 4, 36, dt=1.0, between=Decay(loss=0.1), observables="hopping"), (2.2, 4.5)
)
"""For one of values that lie many rows back, as in a finely sampled series."""


class _Trial(NamedTuple):
    loop: ReservoirLoop
    error: float
    """Squared, one step ahead, over the variance."""
    unexplained: float
    """That error over its autoregression's."""


@dataclass(frozen=True, eq=False)
class Designs:
    reservoirs: Reservoirs
    """The user's, which take the place of each design's own."""
    seed: int
    span: float
    method: Method | None

    def finalists(self, series: Floats, split: int, best: Autoregression) -> list[ReservoirLoop]:
        """Trained before `split`: those that the rest of the series does not rule out."""
        trials = [self._trial(series, split, best, GENERAL)]
        if trials[0].unexplained > _PROMISING:
            return [trials[0].loop]
        # The reservoirs remember for themselves, and many lags make a fine loop fragile.
        brief = Autoregression.fitted(series[:split], False, 1)
        trials.append(self._trial(series, split, brief, GENERAL))
        if trials[-1].error < _EXACT:
            return [trials[-1].loop]
        longer = Autoregression.fitted(series[:split], False, min(_QUICK_LAGS, split // 4))
        trials.append(self._trial(series, split, longer if series.shape[1] == 1 else brief, _QUICK))
        if is_smooth(filled(series)):
            trials.append(self._trial(series, split, brief, _SLOW))
        least = min(trial.error for trial in trials)
        trials = [trial for trial in trials if trial.error <= _IN_THE_RACE * least]
        if least > _CLEAN:
            return [trial.loop for trial in trials]
        trials = [
            each for each in trials if each.loop.linear is not best or best.differenced
        ] or trials
        # A loop can be unstable while each step looks accurate, and a short horizon would not show.
        origins = complete_rows(series) + 1
        origins = origins[origins >= split]
        spread = np.linspace(0, max(0, len(origins) - 1 - _LONG_RUN), _LONG_RUNS).astype(int)
        outlook = Outlook(series, np.unique(origins[spread]), _LONG_RUN, self.method)

        def long_error(trial: _Trial) -> float:
            squares = (outlook.answered_by(trial.loop) - outlook.truth) ** 2
            return np.nansum(squares / _variances(series))

        return [min(trials, key=long_error).loop]

    def _trial(self, series: Floats, split: int, linear: Autoregression, design: Design) -> _Trial:
        values = seen(filled(series[:split]), linear.differenced)
        own = design.reservoirs.replace(seed=self.seed)
        reservoirs = own if self.reservoirs is None else self.reservoirs
        bank = Bank.fitted(reservoirs, values, self.span, design.slopes)
        lessons = Lessons.of(series, linear, bank, self.method)
        early, late = (lessons.part((lessons.rows < split - 1) == side) for side in (True, False))
        spectrum = early.spectrum()
        errors = spectrum.squared_errors(late.table, late.misses, _PENALTIES) + 1e-200
        best = first_as_good(errors)
        left = errors[best, np.arange(len(best))]
        shares = left * linear.scale**2 / _variances(series) / max(1, len(late.rows))
        loop = ReservoirLoop.fitted(early, spectrum, _PENALTIES[best])
        return _Trial(loop, np.exp(np.log(shares).mean()), (left / errors[0]).min())


def _variances(series: Floats) -> Floats:
    variances = np.nanvar(series, axis=0)
    return np.where(variances > 0, variances, 1)


def first_as_good(errors: Floats) -> Any:
    """Options come simplest first, and a freer one has to be clearly better."""
    return (errors <= _AS_GOOD * errors.min(axis=0)).argmax(axis=0)
