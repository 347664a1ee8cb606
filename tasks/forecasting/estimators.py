"""Reservoirs as scikit-learn estimators. Rows are times, oldest first."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.base import (
    ClassifierMixin,
    MultiOutputMixin,
    RegressorMixin,
    TransformerMixin,
    clone,
)
from sklearn.linear_model import RidgeClassifierCV
from sklearn.multioutput import MultiOutputRegressor
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, column_or_1d, validate_data

from qrecall.reservoirs import checks
from qrecall.reservoirs.arrays import Array, Floats
from qrecall.reservoirs.method import Method
from qrecall.tasks.forecasting.bank import Bank, Reservoirs
from qrecall.tasks.forecasting.base import SPAN, ReservoirEstimator
from qrecall.tasks.forecasting.ridge import TimeOrderedRidge, require_readout
from qrecall.tasks.forecasting.running import RunningBank, require_table

WARMUP = 100
MOST_WARMUP = 10**6
_REACH = 0.1
"""How far past the training range, in its half widths, the readout is trusted."""


class _SeriesEstimator(ReservoirEstimator):
    method: Method | None
    span: float
    warmup: int
    continues: bool

    def _fit_features(self, X: Floats, spare_columns: int = 0) -> Floats:
        require_table(len(X), self.bank_.feature_count)
        running = self._from_rest(X)
        features = running.feed(X, spare_columns)
        self.states_ = running.states()
        return features

    def _from_rest(self, X: Floats) -> RunningBank:
        running = RunningBank(self.bank_, self.method, len(X))
        running.hold(X[0], checks.bounded("warmup", self.warmup, MOST_WARMUP, minimum=0))
        return running

    def _features(self, X: Floats, spare_columns: int = 0) -> Floats:
        running = (
            RunningBank(self.bank_, self.method, len(X), self.states_)
            if self.continues
            else self._from_rest(X)
        )
        return running.feed(X, spare_columns)


class ReservoirTransformer(TransformerMixin, _SeriesEstimator):
    """Turns a series into reservoir features, row by row. No call changes the estimator's state.

    Args:
        reservoir: A `Reservoir`; or an `Ensemble` or a list, whose members run side by side. By
            default six lossy reservoirs of five qubits.
        method: Any reservoir method. `Exact()` by default.
        span: The share of the input range [0, 1] that the training data's range takes. Values
            beyond it are compressed into the rest, and never cut off.
        warmup: Steps for which the first row is held before the series starts.
        continues: If True, every later call starts where the training data ended, and so must be
            given the rows that follow it. If False, every call starts from rest.

    >>> ReservoirTransformer().fit_transform([[1.0], [3.0], [2.0]]).shape
    (3, 180)
    """

    def __init__(
        self,
        reservoir: Reservoirs = None,
        *,
        method: Method | None = None,
        span: float = SPAN,
        warmup: int = WARMUP,
        continues: bool = False,
    ) -> None:
        self.reservoir, self.method, self.span = reservoir, method, span
        self.warmup, self.continues = warmup, continues

    def fit(self, X: Any, y: Any = None) -> ReservoirTransformer:
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Floats:
        X = validate_data(self, X, dtype=float)
        self.bank_ = Bank.fitted(self.reservoir, X, self.span)
        features = self._fit_features(X)
        self._mark_fitted()
        return features

    def transform(self, X: Any) -> Floats:
        self._require_current_fit()
        return self._features(validate_data(self, X, reset=False, dtype=float))

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        self._require_current_fit()
        return np.array(self.bank_.feature_names, object)


class ReservoirRegressor(MultiOutputMixin, RegressorMixin, _SeriesEstimator):
    """Predicts each row's target from the series up to that row.

    The readout sees the reservoir's features and the row itself. Beyond the training range, where
    it has learnt nothing, it gives way to a linear model of the row, which follows a trend. Other
    arguments are those of `ReservoirTransformer`.

    Args:
        readout: Any scikit-learn regressor. By default ridge, tuned in time order.

    >>> x = np.sin(np.arange(400) / 5)[:, None]
    >>> model = ReservoirRegressor(continues=True).fit(x[:300], x[1:301, 0])
    >>> bool(model.score(x[300:-1], x[301:, 0]) > 0.999)
    True
    """

    def __init__(
        self,
        reservoir: Reservoirs = None,
        *,
        method: Method | None = None,
        readout: Any = None,
        span: float = SPAN,
        warmup: int = WARMUP,
        continues: bool = False,
    ) -> None:
        self.reservoir, self.method, self.readout = reservoir, method, readout
        self.span, self.warmup, self.continues = span, warmup, continues

    def _with_rows(self, features: Floats, X: Floats) -> Floats:
        features[:, -X.shape[1] :] = self.bank_.scaled(X)
        return features

    def fit(self, X: Any, y: Any) -> ReservoirRegressor:
        X, y = validate_data(self, X, y, multi_output=True, y_numeric=True, dtype=float)
        self.bank_ = Bank.fitted(self.reservoir, X, self.span)
        require_readout(len(X), self.bank_.feature_count + X.shape[1], y[0].size)
        features = self._with_rows(self._fit_features(X, X.shape[1]), X)
        readout = TimeOrderedRidge() if self.readout is None else clone(self.readout)
        if y.ndim > 1 and not get_tags(readout).target_tags.multi_output:
            readout = MultiOutputRegressor(readout)
        # The first rows follow a past that was made up.
        first = min(self.warmup // 4, len(X) // 20)
        self.readout_ = readout.fit(features[first:], y[first:])
        self.linear_ = TimeOrderedRidge().fit(self.bank_.scaled(X), y)
        self._mark_fitted()
        return self

    def predict(self, X: Any) -> Floats:
        self._require_current_fit()
        X = validate_data(self, X, reset=False, dtype=float)
        full = self.readout_.predict(self._with_rows(self._features(X, X.shape[1]), X))
        scaled = self.bank_.scaled(X)
        linear = self.linear_.predict(scaled).reshape(full.shape)
        excess = (abs(scaled).max(axis=1) - 1).clip(0, 20 * _REACH)
        return linear + ((full - linear).T * np.exp(-((excess / _REACH) ** 2))).T


class ReservoirClassifier(ClassifierMixin, ReservoirEstimator):
    """Labels whole sequences, each run from rest, by their mean and last features.

    X is [sequence, time], [sequence, time, column], or a list of sequences of any lengths.

    Args:
        readout: Any scikit-learn classifier. By default ridge, tuned by leaving one out.

    >>> waves = [np.sin(np.arange(30) / period + k) for period in (1, 4) for k in range(10)]
    >>> model = ReservoirClassifier().fit(waves, ["fast"] * 10 + ["slow"] * 10)
    >>> model.predict([np.cos(np.arange(30) / 4)]).tolist()
    ['slow']
    """

    def __init__(
        self,
        reservoir: Reservoirs = None,
        *,
        method: Method | None = None,
        readout: Any = None,
        span: float = SPAN,
    ) -> None:
        self.reservoir, self.method, self.readout, self.span = reservoir, method, readout, span

    def _sequences(self, X: Any, reset: bool) -> list[Floats]:
        listed = isinstance(X, list | tuple) and len(X) and all(np.ndim(item) for item in X)
        if listed or getattr(X, "ndim", None) == 3:
            found = [check_array(item, ensure_2d=False, dtype=float) for item in X]
        else:
            found = list(validate_data(self, X, reset=reset, dtype=float))
        sequences = [item.reshape(len(item), -1) for item in found]
        widths = {item.shape[1] for item in sequences} | set(
            () if reset else self.bank_.centre.shape
        )
        if len(widths) > 1:
            raise ValueError(f"every sequence must have the same columns; got {sorted(widths)}")
        return sequences

    def _summaries(self, sequences: list[Floats]) -> Floats:
        running = RunningBank(self.bank_, self.method, max(map(len, sequences)))
        rewind, rows = running.checkpoint(), []
        for sequence in sequences:
            rewind()
            features = running.feed(sequence)
            rows.append(np.concatenate([features.mean(axis=0), features[-1]]))
        return np.array(rows)

    def fit(self, X: Any, y: Any) -> ReservoirClassifier:
        sequences = self._sequences(X, reset=True)
        if y is None:
            raise ValueError(
                "ReservoirClassifier requires y to be passed, but the target y is None"
            )
        y = column_or_1d(y, warn=True)
        check_classification_targets(check_array(y, ensure_2d=False, dtype=None))
        self.bank_ = Bank.fitted(self.reservoir, np.concatenate(sequences), self.span)
        require_readout(len(sequences), 2 * self.bank_.feature_count, 1)
        default = RidgeClassifierCV(10.0 ** np.arange(-8, 3))
        readout = default if self.readout is None else clone(self.readout)
        self.readout_ = readout.fit(self._summaries(sequences), y)
        self.classes_ = self.readout_.classes_
        self._mark_fitted()
        return self

    def predict(self, X: Any) -> Array:
        self._require_current_fit()
        return self.readout_.predict(self._summaries(self._sequences(X, reset=False)))

    @available_if(lambda self: hasattr(self.readout, "predict_proba"))
    def predict_proba(self, X: Any) -> Floats:
        self._require_current_fit()
        return self.readout_.predict_proba(self._summaries(self._sequences(X, reset=False)))
