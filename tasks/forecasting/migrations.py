"""Brings stored estimators from format version 1 to version 2."""

from functools import partial

import numpy as np

from qrecall.tasks.forecasting.linear_models import LINEAR
from qrecall.tasks.forecasting.models.blend import Forecast
from qrecall.tasks.storage.schema import Migration, Parts, renamed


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


def _as_dict(parts: Parts) -> tuple[str, Parts]:
    return "dict", {"items": parts.items()}


def _linear_model(name: str, parts: Parts) -> tuple[str, Parts]:
    return "linear model", {"name": name, "parameters": parts}


FROM_VERSION_1: dict[str, Migration] = {
    "Bank": lambda parts: ("bank", _bank(parts)),
    "ReservoirTransformer": lambda parts: ("transformer", _transformer(parts)),
    "ReservoirRegressor": lambda parts: ("regressor", _regressor(parts)),
    "ReservoirClassifier": renamed("classifier"),
    "ReservoirForecaster": lambda parts: ("forecaster", _forecaster(parts)),
    "TimeOrderedRidge": renamed("time-ordered ridge"),
    # The closed loop that made the forecast. Its settings and weights stay, in `loop_`.
    "Loop": _as_dict,
    "Design": _as_dict,
    **{name: partial(_linear_model, name) for name in LINEAR},
}
