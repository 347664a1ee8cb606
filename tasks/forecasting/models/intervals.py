"""How far a forecast may be off, from the errors that it made on held-out rows."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.optimize import isotonic_regression

from qrecall.reservoirs._support.arrays import Floats, Integers
from qrecall.tasks.forecasting.models.outlook import Outlook

RECENT_STEPS = 8
_SURPRISE = 3
"""A one-step error beyond this many of its usual sizes is a shock."""
_FADING = 0.7
"""What is left of a shock's variance after each calm step."""


def liveliness(outlook: Outlook) -> Floats:
    """[origin, 1, column]: the root of the latest changes' size, which errors tend to follow."""
    changes = abs(np.diff(outlook.whole, axis=0))
    totals = np.pad(changes.cumsum(axis=0), ((1, 0), (0, 0)))
    ends = outlook.origins - 1
    starts = ends - np.maximum(np.minimum(ends, 12), ends // 5)
    recent = (totals[ends] - totals[starts]) / (ends - starts)[:, None]
    # Steadied by the whole series' changes, so that a quiet spell gives no interval of zero.
    return ((recent + 0.25 * changes.mean(axis=0) + 1e-300) ** 0.5)[:, None]


@dataclass(frozen=True, eq=False)
class Uncertainty:
    spreads: Floats
    """[lead, column]: the RMS error over the liveliness, at the leads that were tested enough."""
    freedom: float
    """Of Student's distribution, since a short series leaves the spreads themselves uncertain."""
    lasting_shares: Floats
    rows: int

    @classmethod
    def of(cls, tests: list[tuple[Outlook, Floats]], lasting_shares: Floats) -> Uncertainty:
        """From requests on one series, oldest first, and their errors [origin, lead, column]."""
        steps, rows = max(outlook.steps for outlook, _ in tests), len(tests[0][0].series)
        errors = np.concatenate(
            [
                np.pad(
                    misses / liveliness(outlook),
                    ((0, 0), (0, steps - outlook.steps), (0, 0)),
                    constant_values=np.nan,
                )
                for outlook, misses in tests
            ]
        )
        counts = np.isfinite(errors).sum(axis=0)
        leads = 1 + np.flatnonzero(2 * counts.sum(axis=1) >= counts.sum(axis=1).max())[-1]
        squares = np.nansum(errors**2, axis=0) / counts.clip(1)
        # A lead that only ever met gaps takes the next one's error.
        squares = pd.DataFrame(squares).where(counts > 0).bfill().ffill().to_numpy()
        # Few origins leave each lead's error noisy, and uncertainty does not shrink with the lead.
        steady = np.column_stack(
            [
                isotonic_regression(own[:leads], weights=weights[:leads] + 1e-9).x
                for own, weights in zip(squares.T, counts.T, strict=True)
            ]
        )
        # Forecasts from near origins overlap, so they count as fewer independent ones.
        freedom = 1 + min(len(errors), (rows - tests[0][0].origins[0]) / leads**0.5)
        return cls(np.sqrt(steady), freedom, lasting_shares, rows)

    def usual(self, steps: int) -> Floats:
        """The spreads up to any lead.

        Past those tested, the variance grows as simple smoothing's, 1 + (h − 1) α², and by 1 + h/n
        for a trend that n rows only estimate.
        """
        leads, tested = np.arange(max(steps, len(self.spreads)))[:, None], len(self.spreads)
        growth = (1 + leads * self.lasting_shares**2) * (1 + leads / self.rows)
        later = self.spreads[-1] * np.sqrt(growth[tested:] / growth[tested - 1])
        return np.concatenate([self.spreads, later])[:steps]


def after_shocks(spreads: Floats, errors: Floats, expected: Floats, ages: Integers) -> Floats:
    """Widened for recent errors [age, column] that were far above their expected sizes.

    A shock's variance counts as that of another error, and grows with the lead as the usual does.
    """
    excess = _FADING ** ages[:, None] * (errors**2 - (_SURPRISE * expected) ** 2).clip(0)
    growth = (spreads / np.maximum(spreads[0], 1e-15 * spreads[-1] + 1e-300)).clip(1)
    return np.hypot(spreads, np.sqrt(np.nansum(excess, axis=0)) * growth)
