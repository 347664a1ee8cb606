"""Ridge regression whose penalty is chosen in time order."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from qrecall.reservoirs._support.arrays import Floats

PENALTIES = tuple(10.0 ** np.arange(-13, 1.1, 0.5))
_FOLDS = 5
_CHUNK = 2**14


class Moments:
    """Sums over rows, from which any penalty's solution follows without the rows."""

    def __init__(self, features: Floats, targets: Floats) -> None:
        self._count = features.shape[1]
        # Taken off first, so that the sums lose no digits to a large mean.
        self._origin = np.concatenate(
            [features[:_CHUNK].mean(axis=0), targets[:_CHUNK].mean(axis=0)]
        )
        self._rows, self._sums = 0, np.zeros(len(self._origin))
        self._products = np.zeros((len(self._origin),) * 2)

    def add(self, features: Floats, targets: Floats) -> None:
        for start in range(0, len(features), _CHUNK):
            rows = (
                np.hstack([part[start : start + _CHUNK] for part in (features, targets)])
                - self._origin
            )
            self._rows, self._sums = self._rows + len(rows), self._sums + rows.sum(axis=0)
            self._products += rows.T @ rows

    def solve(self, penalties: Sequence[float]) -> tuple[Floats, Floats]:
        """Weights [penalty, feature, target] and biases, for a penalty on the mean square error."""
        count, mean = self._count, self._sums / self._rows
        covariance = self._products[:count] / self._rows - np.outer(mean[:count], mean)
        values, vectors = np.linalg.eigh(covariance[:, :count])
        spread = values.clip(0) + 1e-15 * values[-1] + np.array(penalties)[:, None]
        weights = vectors @ (vectors.T @ covariance[:, count:] / spread[:, :, None])
        mean = mean + self._origin
        return weights, mean[count:] - mean[:count] @ weights


class TimeOrderedRidge(MultiOutputMixin, RegressorMixin, BaseEstimator):
    """Ridge regression, with the penalty that best predicts later rows from earlier ones."""

    def __init__(self, penalties: Sequence[float] = PENALTIES) -> None:
        self.penalties = penalties

    def fit(self, X: Any, y: Any) -> TimeOrderedRidge:
        X, y = validate_data(self, X, y, multi_output=True, y_numeric=True, dtype=float)
        targets = np.asarray(y, float).reshape(len(X), -1)
        edges = np.unique(np.linspace(len(X) / 2, len(X), _FOLDS + 1).astype(int).clip(1))
        moments, errors = Moments(X, targets), np.zeros((len(self.penalties), targets.shape[1]))
        moments.add(X[: edges[0]], targets[: edges[0]])
        for rows in map(slice, edges, edges[1:]):
            weights, biases = moments.solve(self.penalties)
            for index in range(targets.shape[1]):
                misses = (
                    X[rows] @ weights[..., index].T + biases[:, index] - targets[rows, index, None]
                )
                errors[:, index] += (misses**2).sum(axis=0)
            moments.add(X[rows], targets[rows])
        (weights, biases), best = moments.solve(self.penalties), errors.argmin(axis=0)
        each = np.arange(targets.shape[1]) if y.ndim > 1 else 0
        self.penalty_ = np.take(self.penalties, best[each])
        self.coef_, self.intercept_ = weights[best[each], :, each], biases[best[each], each]
        return self

    def predict(self, X: Any) -> Floats:
        check_is_fitted(self)
        return validate_data(self, X, reset=False, dtype=float) @ self.coef_.T + self.intercept_
