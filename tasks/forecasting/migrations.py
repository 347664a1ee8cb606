"""Brings the parts of a stored object from format version 1 to version 2."""

from collections.abc import Callable
from typing import Any

import numpy as np

from qrecall.tasks.forecasting.models.blend import Forecast

Parts = dict[str, Any]


def _reservoir(parts: Parts) -> Parts:
    # Version 1 held the two levels that qubits and fermions resolve to, not what was asked for.
    return parts if parts["statistics"] == "boson" else parts | {"levels": None}


def _ensemble(parts: Parts) -> Parts:
    return parts | {"first": 0}


def _bank(parts: Parts) -> Parts:
    # The mixing began with an identity matrix: each column's own site.
    mixing = np.hstack(parts.pop("mixing"))
    return parts | {"mixtures": mixing[:, len(mixing) :]}


def _transformer(parts: Parts) -> Parts:
    return parts | {"opening_": None}


def _regressor(parts: Parts) -> Parts:
    # No change counts as too large, so the readout answers as it did.
    unguarded = {"coarser_": None, "usual_changes_": np.array([[1e300]]), "reach_": 1.0}
    return _transformer(parts) | unguarded


def _forecaster(parts: Parts) -> Parts:
    # Its intervals were normal and unbounded, and those past its last tested lead were that lead's.
    spreads, columns = parts.pop("spread_"), len(parts["columns_"])
    leads = np.minimum(np.arange(len(spreads)) + parts.pop("skipped_"), len(spreads) - 1)
    endless = np.full(columns, np.inf)
    ahead = Forecast(parts.pop("forecast_"), spreads[leads], endless, -endless)
    shares = (0 * parts["backtest_"].fillna(0)).add(parts["backtest_"].index == "reservoir", axis=0)
    return parts | {"ahead_": ahead, "shares_": shares, "blends_": []}


PLAIN_IN_VERSION_2 = "Loop", "Design"
"""The closed loop that made a version-1 forecast. Its settings and weights stay, as dicts."""
FROM_VERSION_1: dict[str, Callable[[Parts], Parts]] = {
    "Reservoir": _reservoir,
    "Ensemble": _ensemble,
    "Bank": _bank,
    "ReservoirTransformer": _transformer,
    "ReservoirRegressor": _regressor,
    "ReservoirForecaster": _forecaster,
}
