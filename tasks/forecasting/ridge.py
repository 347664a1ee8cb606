"""Ridge regression whose penalty is chosen in time order. A penalty is per row."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from qrecall.reservoirs.arrays import Floats
from qrecall.reservoirs.parallel import in_threads
from qrecall.reservoirs.quotas import require_memory
from qrecall.tasks.forecasting.bank import FEWER_FEATURES

PENALTIES = tuple(10.0 ** np.arange(-13, 1.1, 0.5))
_FOLDS = 5
_CHUNK_ENTRIES = 2**22


class Spectrum(NamedTuple):
    """The features' principal axes, from which any penalty's solution follows."""

    variances: Floats
    axes: Floats
    """[feature, axis]."""
    covariances: Floats
    """[axis, target]."""
    feature_means: Floats
    target_means: Floats

    def solve(self, penalties: Any, targets: Any = slice(None)) -> tuple[Floats, Floats]:
        """Weights [feature, k] and biases: of one target at many penalties, or of all at theirs."""
        covariances = self.covariances[:, targets].reshape(len(self.variances), -1)
        weights = self.axes @ (covariances / (self.variances[:, None] + np.asarray(penalties)))
        return weights, self.target_means[targets] - self.feature_means @ weights

    def squared_errors(self, features: Floats, targets: Floats, penalties: Any) -> Floats:
        """[penalty, target], summed over these rows."""
        errors = np.empty((len(penalties), targets.shape[1]))
        for index, target in enumerate(targets.T):
            weights, biases = self.solve(penalties, index)
            errors[:, index] = ((features @ weights + biases - target[:, None]) ** 2).sum(axis=0)
        return errors


class Moments:
    """Sums of products over rows."""

    def __init__(self, features: Floats, targets: Floats) -> None:
        self._count, width = features.shape[1], features.shape[1] + targets.shape[1]
        self._chunk = max(width, _CHUNK_ENTRIES // width)
        # Taken off first, so that the sums lose no digits to a large mean.
        self._origin = np.concatenate(
            [part[: self._chunk].mean(axis=0) for part in (features, targets)]
        )
        self._rows, self._sums = 0, np.zeros(width)
        self._products = np.zeros((self._count, width))

    def add(self, features: Floats, targets: Floats) -> None:
        for start in range(0, len(features), self._chunk):
            rows = np.hstack([part[start : start + self._chunk] for part in (features, targets)])
            rows -= self._origin
            self._rows, self._sums = self._rows + len(rows), self._sums + rows.sum(axis=0)
            self._absorb(rows)

    def _absorb(self, rows: Floats) -> None:
        own = rows[:, : self._count]
        self._products[:, : self._count] += own.T @ own
        self._products[:, self._count :] += own.T @ rows[:, self._count :]

    def spectrum(self) -> Spectrum:
        count, mean = self._count, self._sums / self._rows
        covariance = self._products / self._rows - np.outer(mean[:count], mean)
        values, axes = np.linalg.eigh(covariance[:, :count])
        variances = values.clip(0) + 1e-15 * values[-1]
        means = np.split(mean + self._origin, [count])
        return Spectrum(variances, axes, axes.T @ covariance[:, count:], *means)


def require_readout(rows: int, features: int, targets: int) -> None:
    """The table, the decomposition of its shorter side, and the weights."""
    side, tables = (rows, 3) if features > rows else (features, 1)
    needed = 8 * (tables * rows * features + 6 * side**2 + 8 * features * targets)
    what = f"a readout of {features:,} features and {targets:,} targets on {rows:,} rows"
    require_memory(needed, what, FEWER_FEATURES)


class TimeOrderedRidge(MultiOutputMixin, RegressorMixin, BaseEstimator):
    """Ridge regression, with the penalty that best predicts later rows from earlier ones."""

    def __init__(self, penalties: Sequence[float] = PENALTIES) -> None:
        self.penalties = penalties

    def fit(self, X: Any, y: Any) -> TimeOrderedRidge:
        X, y = validate_data(self, X, y, multi_output=True, y_numeric=True, dtype=float)
        targets = np.asarray(y, float).reshape(len(X), -1)
        require_readout(*X.shape, targets.shape[1])
        tune = _tuned_in_row_space if X.shape[1] > len(X) else _tuned
        # On a thread, since Ctrl-C would otherwise wait for a large decomposition to end.
        ((spectrum, penalty),) = in_threads(
            partial(tune, X, targets), [np.array(self.penalties)], 1
        )
        weights, biases = spectrum.solve(penalty)
        each = slice(None) if y.ndim > 1 else 0
        self.penalty_, self.coef_, self.intercept_ = penalty[each], weights.T[each], biases[each]
        return self

    def predict(self, X: Any) -> Floats:
        check_is_fitted(self)
        return validate_data(self, X, reset=False, dtype=float) @ self.coef_.T + self.intercept_


def _tuned(features: Floats, targets: Floats, penalties: Floats) -> tuple[Spectrum, Floats]:
    """The spectrum of all rows, and each target's best penalty."""
    count = len(features)
    edges = np.unique(np.linspace(count / 2, count, _FOLDS + 1).astype(int).clip(1))
    moments, errors = Moments(features, targets), np.zeros((len(penalties), targets.shape[1]))
    moments.add(features[: edges[0]], targets[: edges[0]])
    for rows in map(slice, edges, edges[1:]):
        errors += moments.spectrum().squared_errors(features[rows], targets[rows], penalties)
        moments.add(features[rows], targets[rows])
    return moments.spectrum(), penalties[errors.argmin(axis=0)]


def _tuned_in_row_space(
    features: Floats, targets: Floats, penalties: Floats
) -> tuple[Spectrum, Floats]:
    """For more features than rows, at a cost that is linear in the features.

    With the centred table as U S Vᵀ, ridge on U S is ridge on the table, since the penalty does
    not see a rotation. U and S come from the rows' inner products, and V = tableᵀ U / S.
    """
    means = features.mean(axis=0)
    centred = features - means
    squares, left = np.linalg.eigh(centred @ centred.T)
    kept = squares >= 1e-14 * squares[-1]
    left, sizes = left[:, kept], np.sqrt(squares[kept].clip(1e-300))
    spectrum, penalty = _tuned(left * sizes, targets, penalties)
    axes = centred.T @ (left / sizes @ spectrum.axes)
    return spectrum._replace(axes=axes, feature_means=means), penalty
