"""Fitted estimators as JSON. Loading builds only the classes listed here, and runs no code."""

import dataclasses
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import special
from sklearn import linear_model
from sklearn.base import BaseEstimator

import qrecall
from qrecall.reservoirs._support import checks
from qrecall.reservoirs._support.files import PathLike, checked_output, read_json, write_json
from qrecall.reservoirs.model.operators import Factor
from qrecall.reservoirs.model.paulis import PauliString
from qrecall.reservoirs.spaces.fock import FockSpace
from qrecall.reservoirs.spaces.moments import MomentSpace
from qrecall.reservoirs.spaces.state import State
from qrecall.tasks.ensembles.ensemble import Ensemble
from qrecall.tasks.forecasting.bank import Bank
from qrecall.tasks.forecasting.estimators.base import ReservoirEstimator
from qrecall.tasks.forecasting.estimators.sequences import Opening
from qrecall.tasks.forecasting.migrations import FROM_VERSION_1, PLAIN_IN_VERSION_2
from qrecall.tasks.forecasting.models.autoregression import Autoregression
from qrecall.tasks.forecasting.models.blend import Blend, Forecast
from qrecall.tasks.forecasting.models.closed_loop import ReservoirLoop
from qrecall.tasks.forecasting.models.intervals import Uncertainty
from qrecall.tasks.forecasting.models.outlook import Persistence
from qrecall.tasks.forecasting.models.smoothing import Filter, Season, SmoothedColumn, Smoothing
from qrecall.tasks.forecasting.ridge import TimeOrderedRidge

FORMAT_VERSION = 2
_PUBLIC = (
    *("Reservoir", "Ensemble", "Measurement", "Operator", "Exact", "Aer", "Compiled", "Shots"),
    *("Trotter", "Compact", "ReservoirTransformer", "ReservoirRegressor", "ReservoirClassifier"),
    "ReservoirForecaster",
)
_LINEAR = (
    *("LinearRegression", "Ridge", "RidgeCV", "Lasso", "LassoCV", "ElasticNet", "ElasticNetCV"),
    *("BayesianRidge", "HuberRegressor", "RidgeClassifier", "RidgeClassifierCV"),
    "LogisticRegression",
)
_PRIVATE = (
    *(Bank, Opening, Factor, PauliString, FockSpace, MomentSpace, TimeOrderedRidge),
    *(Blend, Forecast, Uncertainty, ReservoirLoop, Autoregression, Persistence),
    *(Smoothing, SmoothedColumn, Season, Filter),
)
_PREDICTING = "coef_", "intercept_", "classes_", "n_features_in_", "penalty_"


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


def _kind(name: str) -> Any:
    if name in _PUBLIC or name in _LINEAR:
        return getattr(qrecall if name in _PUBLIC else linear_model, name)
    return {kind.__name__: kind for kind in _PRIVATE}[name]


def _encode(value: Any) -> Any:
    def tagged(kind: str, /, **parts: Any) -> dict[str, Any]:
        return {"type": kind, "parts": {name: _encode(part) for name, part in parts.items()}}

    name = type(value).__name__
    if value is None or type(value) in (bool, int, float, str):
        return value
    if type(value) is list:
        return list(map(_encode, value))
    if type(value) is tuple:
        return tagged("tuple", items=list(value))
    if type(value) is dict:
        return tagged("dict", items=[list(item) for item in value.items()])
    if isinstance(value, np.generic | complex | np.ndarray):
        array = np.asarray(value)
        parts = [array.real, array.imag] if array.dtype.kind == "c" else [array]
        return tagged("array", dtype=array.dtype.str, values=[part.tolist() for part in parts])
    if isinstance(value, pd.Index):
        timed = isinstance(value, pd.DatetimeIndex | pd.PeriodIndex)
        labels = (value.asi8 if timed else value).tolist()
        step = value.freqstr if isinstance(value, pd.DatetimeIndex) else None
        return tagged("index", dtype=str(value.dtype), labels=labels, name=value.name, step=step)
    if isinstance(value, pd.DataFrame):
        return tagged("table", data=value.to_numpy(), index=list(value.index), columns=list(value))
    if isinstance(value, State):
        return tagged("state", space=value.space, reduced=value.reduced, encoded=value.encoded)
    listed = name in (*_PUBLIC, *_LINEAR, *(kind.__name__ for kind in _PRIVATE))
    known = listed and type(value) is _kind(name)
    if isinstance(value, ReservoirEstimator) and known:
        fitted = {key: item for key, item in vars(value).items() if key.endswith("_")}
        return tagged(name, **value.get_params(deep=False), **fitted)
    if isinstance(value, BaseEstimator) and (known or isinstance(value, LinearReadout)):
        if hasattr(value, "coef_"):
            return tagged(
                "readout",
                **{key: getattr(value, key) for key in _PREDICTING if hasattr(value, key)},
            )
        return tagged(name, **value.get_params(deep=False))
    if known and dataclasses.is_dataclass(value):
        own = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        first = {"first": value.indices.start} if isinstance(value, Ensemble) else {}
        return tagged(name, **own, **first)
    if known:
        return tagged(name, **value._asdict())
    raise ValueError(
        f"a {name} cannot be saved without pickle. Models with a usual linear readout, and without "
        "a backend, noise model or circuit as their step, can: for others use joblib.dump"
    )


def _array(dtype: str, values: list[Any]) -> Any:
    array = np.array(values[0], dtype)
    array = array + 1j * np.array(values[1]) if values[1:] else array
    return array if array.ndim else array.item()


def _index(dtype: str, labels: list[Any], name: Any, step: str | None = None) -> pd.Index:
    if dtype.startswith("period"):
        return pd.PeriodIndex.from_ordinals(labels, freq=pd.PeriodDtype(dtype).freq, name=name)
    index = pd.Index(np.array(labels), name=name).astype(dtype)
    # A step that pandas has no name for is found again from the dates.
    with suppress(ValueError):
        index = pd.DatetimeIndex(index, freq=step) if step else index
    return index


def _no_whole_state() -> Any:
    raise ValueError("a loaded model keeps only the reduced state")


def _ensemble(first: int, options: dict[str, Any], **own: Any) -> Ensemble:
    ensemble = Ensemble(**own, **options)
    return ensemble._part(range(first, first + ensemble.size)) if first else ensemble


def _decode(stored: Any, version: int) -> Any:
    if isinstance(stored, list):
        return [_decode(item, version) for item in stored]
    if not isinstance(stored, dict):
        return stored
    name = stored["type"]
    parts = {key: _decode(part, version) for key, part in stored["parts"].items()}
    if version == 1 and name in FROM_VERSION_1:
        parts = FROM_VERSION_1[name](parts)
    if version == 1 and name in PLAIN_IN_VERSION_2:
        return parts
    plain: dict[str, Any] = {
        "tuple": lambda items: tuple(items),
        "dict": lambda items: dict(items),
        "array": _array,
        "index": _index,
        "table": pd.DataFrame,
        "Ensemble": _ensemble,
        "state": partial(State, _whole=_no_whole_state),
    }
    if name in plain:
        return plain[name](**parts)
    fitted = {key: parts.pop(key) for key in list(parts) if key.endswith("_") and key[0] != "_"}
    built = LinearReadout() if name == "readout" else _kind(name)(**parts)
    for key, value in fitted.items():
        setattr(built, key, value)
    if isinstance(built, ReservoirEstimator):
        built._mark_fitted()
    return built


def save_model(model: ReservoirEstimator, path: PathLike, *, overwrite: bool = False) -> None:
    """Write a fitted transformer, regressor, classifier or forecaster to a .json file.

    >>> from qrecall import ReservoirForecaster
    >>> save_model(ReservoirForecaster(horizon=1).fit(np.arange(50.0)), "line.json")
    >>> load_model("line.json").forecast().forecast.round(3).tolist()
    [50.0]
    """
    checks.instance("model", model, ReservoirEstimator, "one of qrecall's estimators")
    model._require_current_fit()
    path = checked_output(path, (".json",), overwrite)
    write_json(path, FORMAT_VERSION, {"model": _encode(model)}, overwrite)


def load_model(path: PathLike) -> Any:
    """Read an estimator that `save_model` wrote, in this release or an earlier one."""
    return read_json(
        path, FORMAT_VERSION, lambda stored: _decode(stored["model"], stored["format_version"])
    )
