"""The stored forms of fitted estimators and their parts."""

from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import special
from sklearn import linear_model
from sklearn.base import BaseEstimator

from qrecall.reservoirs._support import checks
from qrecall.tasks.forecasting.bank import Bank
from qrecall.tasks.forecasting.estimators.base import ReservoirEstimator
from qrecall.tasks.forecasting.estimators.classifier import ReservoirClassifier
from qrecall.tasks.forecasting.estimators.forecaster import ReservoirForecaster
from qrecall.tasks.forecasting.estimators.regressor import ReservoirRegressor
from qrecall.tasks.forecasting.estimators.sequences import Opening
from qrecall.tasks.forecasting.estimators.static import MixingBank, StaticTransformer
from qrecall.tasks.forecasting.estimators.transformer import ReservoirTransformer
from qrecall.tasks.forecasting.linear_models import LINEAR, RetiredReadout, unfitted
from qrecall.tasks.forecasting.models.autoregression import Autoregression
from qrecall.tasks.forecasting.models.blend import Blend, Forecast
from qrecall.tasks.forecasting.models.closed_loop import ReservoirLoop
from qrecall.tasks.forecasting.models.intervals import Uncertainty
from qrecall.tasks.forecasting.models.outlook import Persistence
from qrecall.tasks.forecasting.models.smoothing import Filter, Season, SmoothedColumn, Smoothing
from qrecall.tasks.forecasting.ridge import TimeOrderedRidge
from qrecall.tasks.forecasting.states import StateBank
from qrecall.tasks.storage.schema import Form, Parts


class LinearReadout(BaseEstimator):
    """A loaded linear readout. It depends on nothing that scikit-learn may change in a release."""

    coef_: Any
    intercept_: Any
    classes_: Any

    def predict(self, X: Any) -> Any:
        scores = X @ self.coef_.T + self.intercept_
        if not hasattr(self, "classes_"):
            return scores
        scores = scores.reshape(len(X), -1)
        return self.classes_[
            scores.argmax(axis=1) if scores.shape[1] > 1 else 1 * (scores[:, 0] > 0)
        ]

    def predict_proba(self, X: Any) -> Any:
        scores = X @ self.coef_.T + self.intercept_
        return special.softmax(np.pad(scores, ((0, 0), (int(scores.shape[1] == 1), 0))), axis=1)


def _estimator(kind: Any, /, **parts: Any) -> Any:
    fitted = {name: parts.pop(name) for name in list(parts) if name.endswith("_")}
    estimator = kind(**parts)
    vars(estimator).update(fitted)
    if isinstance(estimator, ReservoirEstimator):
        estimator._mark_fitted()
    return estimator


def _estimator_form(name: str, kind: Any, fields: str) -> Form:
    # `vars`, since some attributes come only with some data, as the names of columns do.
    return Form(name, kind, fields, partial(_estimator, kind), vars)


def _index(dtype: str, labels: list[Any], name: Any, step: str | None = None) -> pd.Index:
    if dtype.startswith("period"):
        return pd.PeriodIndex.from_ordinals(labels, freq=pd.PeriodDtype(dtype).freq, name=name)
    index = pd.Index(np.array(labels), name=name).astype(dtype)
    # A step that pandas has no name for is found again from the dates.
    with suppress(ValueError):
        index = pd.DatetimeIndex(index, freq=step) if step else index
    return index


def _index_parts(index: pd.Index) -> Parts:
    timed = isinstance(index, pd.DatetimeIndex | pd.PeriodIndex)
    return {
        "dtype": str(index.dtype),
        "labels": (index.asi8 if timed else index).tolist(),
        "name": index.name,
        "step": index.freqstr if isinstance(index, pd.DatetimeIndex) else None,
    }


def _table_parts(table: pd.DataFrame) -> Parts:
    return {"data": table.to_numpy(), "index": list(table.index), "columns": list(table)}


def _linear_model_parts(model: Any) -> Parts:
    if isinstance(model, RetiredReadout):
        return model.get_params()
    return {"name": type(model).__name__, "parameters": model.get_params(deep=False)}


_ROW_BY_ROW = "reservoir method span warmup continues n_features_in_ feature_names_in_ bank_"
_BANK = "members centre half_range mixtures span curves"
_INDEX = Form("index", (), "dtype labels name step", _index, _index_parts)
_READOUT = _estimator_form(
    "readout", LinearReadout, "coef_ intercept_ classes_ n_features_in_ penalty_"
)
_RIDGE = Form("time-ordered ridge", (), "penalties", TimeOrderedRidge)
_LINEAR_MODEL = Form("linear model", (), "name parameters", unfitted, _linear_model_parts)
FORMS = (
    _estimator_form("transformer", ReservoirTransformer, _ROW_BY_ROW + " opening_ states_"),
    _estimator_form(
        "regressor",
        ReservoirRegressor,
        _ROW_BY_ROW + " opening_ states_ readout readout_ linear_ coarser_ usual_changes_ reach_",
    ),
    _estimator_form(
        "classifier",
        ReservoirClassifier,
        "reservoir method readout span n_features_in_ feature_names_in_ bank_ readout_ classes_",
    ),
    _estimator_form(
        "forecaster",
        ReservoirForecaster,
        "reservoir horizon season method span seed index_ ahead_ times_ series_ blends_ gaps_ "
        "season_ columns_ backtest_ shares_ loop_",
    ),
    _estimator_form(
        "static transformer",
        StaticTransformer,
        "reservoir method span seed n_features_in_ feature_names_in_ bank_",
    ),
    Form("bank", Bank, _BANK),
    Form("state bank", StateBank, _BANK),
    Form("mixing bank", MixingBank, _BANK),
    Form("opening", Opening, "rows digest"),
    Form("blend", Blend, "first models shares backtest uncertainty"),
    Form("forecast", Forecast, "centres spreads freedoms floors"),
    Form("uncertainty", Uncertainty, "spreads freedom lasting_shares rows"),
    Form("closed loop", ReservoirLoop, "linear bank penalties weights biases usual_changes"),
    Form("autoregression", Autoregression, "differenced lags centre scale weights bias"),
    Form("persistence", Persistence, "period"),
    Form("smoothing", Smoothing, "columns"),
    Form(
        "smoothed column", SmoothedColumn, "start offset unit season drift simple damped seasonal"
    ),
    Form("season", Season, "pattern multiplies"),
    Form("filter", Filter, "options parameters"),
    Form("table", pd.DataFrame, "data index columns", parts=_table_parts),
    *(_INDEX, _READOUT, _RIDGE, _LINEAR_MODEL),
)


def standing_in(value: Any) -> Form | None:
    if isinstance(value, pd.Index):
        return _INDEX
    kind = type(value)
    if kind is TimeOrderedRidge:
        return _READOUT if hasattr(value, "coef_") else _RIDGE
    if kind is RetiredReadout:
        return _LINEAR_MODEL
    if kind.__name__ in LINEAR and kind is getattr(linear_model, kind.__name__):
        return _READOUT if hasattr(value, "coef_") else _LINEAR_MODEL
    return None


def require_fitted(model: Any) -> None:
    wanted = "a Reservoir, a list or Ensemble of them, or one of qrecall's estimators"
    checks.instance("model", model, ReservoirEstimator, wanted)._require_current_fit()
