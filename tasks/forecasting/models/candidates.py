"""The models that compete for a series, and the choice of each one's settings."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from qrecall.reservoirs._support.arrays import Floats
from qrecall.tasks.forecasting.models.autoregression import Autoregression, seen
from qrecall.tasks.forecasting.models.closed_loop import Lessons, ReservoirLoop
from qrecall.tasks.forecasting.models.designs import Designs, first_as_good
from qrecall.tasks.forecasting.models.outlook import Model, Outlook, Persistence, filled
from qrecall.tasks.forecasting.models.smoothing import Smoothing

RESERVOIR, LINEAR, SMOOTHING = "reservoir", "linear autoregression", "exponential smoothing"
BASELINES = "seasonal persistence", "persistence"
NAMES = RESERVOIR, LINEAR, SMOOTHING, *BASELINES

_MOST_LAGS = 400


@dataclass(frozen=True, eq=False)
class Candidates:
    """Each model's settings, from which it can be fitted to any stretch of the series."""

    designs: Designs
    season: int

    def plain(self, name: str, series: Floats) -> Model:
        """A model that has no settings to choose."""
        if name == SMOOTHING:
            return Smoothing.fitted(series, self.season)
        fits = name == BASELINES[0] and self.season <= len(series)
        return Persistence(self.season if fits else 1)

    def refitted(self, name: str, chosen: Mapping[str, Model], series: Floats) -> Model:
        """With the settings of the chosen model of that name."""
        model = chosen[name]
        if isinstance(model, Autoregression):
            return Autoregression.fitted(series, model.differenced, model.lags)
        if not isinstance(model, ReservoirLoop):
            return self.plain(name, series)
        linear = Autoregression.fitted(series, model.linear.differenced, model.linear.lags)
        bank = model.bank.rescaled(seen(filled(series), linear.differenced))
        lessons = Lessons.of(series, linear, bank, self.designs.method)
        return ReservoirLoop.fitted(lessons, lessons.spectrum(), model.penalties)

    def chosen(self, outlook: Outlook, split: int, end: int) -> dict[str, tuple[Model, Floats]]:
        """Each model and its answers, trained before `split` and judged from there to `end`."""
        series = outlook.series[:end]
        judged = (outlook.origins[:, None] + np.arange(outlook.steps) < end)[..., None]
        truth, scale = np.where(judged, outlook.truth, np.nan), np.nanstd(series, axis=0)

        def error(pair: tuple[Model, Floats]) -> float:
            return float(np.nansum(((pair[1] - truth) / np.where(scale > 0, scale, 1)) ** 2))

        def answered(model: Model) -> tuple[Model, Floats]:
            return model, outlook.answered_by(model)

        most = max(1, min(_MOST_LAGS, split // 4) // series.shape[1])
        counts = {min(k, most) for k in (1, 2, 4, 8, 16, self.season + 1, 2 * self.season + 1)}
        linears = []
        for differenced in (True, False):
            fits = [Autoregression.fitted(series[:split], differenced, k) for k in sorted(counts)]
            pairs = list(map(answered, fits))
            errors = np.array(list(map(error, pairs)))
            linears.append(pairs[first_as_good(errors)])
        linear = min(linears, key=error)
        loops = self.designs.finalists(series, split, linear[0])
        found = {RESERVOIR: min(map(answered, loops), key=error), LINEAR: linear}
        return found | {name: answered(self.plain(name, series[:split])) for name in NAMES[2:]}
