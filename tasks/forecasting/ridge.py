"""Ridge regression whose penalty is chosen in time order. A penalty is per row."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import lapack
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from qrecall.reservoirs._support.arrays import Floats
from qrecall.reservoirs._support.parallel import in_threads
from qrecall.reservoirs._support.quotas import require_memory
from qrecall.tasks.forecasting.bank import FEWER_FEATURES
from qrecall.tasks.forecasting.guard import rung_penalties

PENALTIES = tuple(10.0 ** np.arange(-26, 1.1, 0.5))
_RESOLVED = 0.99e-13
"""The least penalty that sums of products resolve. `Triangle` resolves its square."""
_CLEAN = 1e-4
"""The share of the variance left unexplained, below which finer penalties can pay."""
_FOLDS = 5
_CHUNK_ENTRIES = 2**17
"""So that the rows stay in the cache between their copy and their products."""
_NARROW = 1000


def interruptibly[T](function: Callable[..., T], *arguments: Any) -> T:
    """On a thread, since Ctrl-C would otherwise wait for a large decomposition to end."""
    (result,) = in_threads(lambda given: function(*given), [arguments], 1)
    return result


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


class Products:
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


class Triangle(Products):
    """The rows' QR factor: a few times the work of their products, and twice the digits."""

    def __init__(self, features: Floats, targets: Floats) -> None:
        super().__init__(features, targets)
        self._chunk = max(2000, 4 * len(self._origin))
        self._factor = np.empty((0, 1 + len(self._origin)))

    def _absorb(self, rows: Floats) -> None:
        # A first column of ones takes the means out of the rest of the factor.
        stacked = np.empty((len(self._factor) + len(rows), 1 + rows.shape[1]), order="F")
        stacked[: -len(rows)] = self._factor
        stacked[-len(rows) :, 0], stacked[-len(rows) :, 1:] = 1, rows
        # SciPy's is quicker on narrow tables, but holds Python's lock, and so delays Ctrl-C.
        if stacked.shape[1] < _NARROW:
            factor = lapack.dgeqrt(min(32, *stacked.shape), stacked, overwrite_a=True)[0]
        else:
            factor = np.linalg.qr(stacked, mode="r")
        self._factor = np.triu(factor[: 1 + self._count])

    def spectrum(self) -> Spectrum:
        factor = self._factor[1:, 1:] / np.sqrt(self._rows)
        left, sizes, axes = np.linalg.svd(factor[:, : self._count], full_matrices=False)
        covariances = sizes[:, None] * (left.T @ factor[:, self._count :])
        means = np.split(self._sums / self._rows + self._origin, [self._count])
        return Spectrum(sizes**2, axes.T, covariances, *means)


def require_readout(rows: int, features: int, targets: int) -> None:
    """The table, the decomposition of its shorter side, and the weights."""
    side, tables = (rows, 3) if features > rows else (features, 1)
    needed = 8 * (tables * rows * features + 6 * side**2 + 8 * features * targets)
    what = f"a readout of {features:,} features and {targets:,} targets on {rows:,} rows"
    require_memory(needed, what, FEWER_FEATURES)


class TimeOrderedRidge(MultiOutputMixin, RegressorMixin, BaseEstimator):
    """Ridge regression, with the penalty that best predicts later rows from earlier ones.

    `coarser_` holds the weights and biases of the rungs that `guarded` needs below it.
    """

    def __init__(self, penalties: Sequence[float] = PENALTIES) -> None:
        self.penalties = penalties

    def fit(self, X: Any, y: Any) -> TimeOrderedRidge:
        X, y = validate_data(self, X, y, multi_output=True, y_numeric=True, dtype=float)
        targets = np.asarray(y, float).reshape(len(X), -1)
        require_readout(len(X), X.shape[1], targets.shape[1])
        tune = _tuned_in_row_space if X.shape[1] > len(X) else _tuned
        spectrum, penalty = interruptibly(tune, X, targets, np.array(self.penalties))
        weights, biases = spectrum.solve(penalty)
        rungs = zip(*map(spectrum.solve, rung_penalties(penalty)[:-1]), strict=True)
        self.coarser_ = tuple(map(np.hstack, rungs))
        each = slice(None) if y.ndim > 1 else 0
        self.penalty_, self.coef_, self.intercept_ = penalty[each], weights.T[each], biases[each]
        return self

    def predict(self, X: Any) -> Floats:
        check_is_fitted(self)
        return validate_data(self, X, reset=False, dtype=float) @ self.coef_.T + self.intercept_


def _tuned(features: Floats, targets: Floats, penalties: Floats) -> tuple[Spectrum, Floats]:
    """The spectrum of all rows, and each target's best penalty.

    Where the least penalties that sums of products resolve are the best, `Triangle` takes over.
    """
    coarse = penalties[penalties >= _RESOLVED]
    errors = np.zeros((len(coarse), targets.shape[1]))
    folds = _folds(Products(features, targets), features, targets, 0.5, _FOLDS)
    for spectrum, rows in folds:
        if rows is None:
            return spectrum, coarse[errors.argmin(axis=0)]
        errors += spectrum.squared_errors(features[rows], targets[rows], coarse)
        clean = errors.min(axis=0) < _CLEAN * (rows.stop - rows.start) * targets[rows].var(axis=0)
        if len(coarse) < len(penalties) and (clean & (errors.argmin(axis=0) < 3)).any():
            break
    (earlier, rows), (spectrum, _) = _folds(Triangle(features, targets), features, targets, 0.75, 1)
    errors = earlier.squared_errors(features[rows], targets[rows], penalties)
    return spectrum, penalties[errors.argmin(axis=0)]


def _folds(
    sums: Products, features: Floats, targets: Floats, share: float, count: int
) -> Iterator[tuple[Spectrum, Any]]:
    """The spectrum of ever more of the first rows, with the rows that come next, or None."""
    edges = np.unique(
        np.linspace(share * len(features), len(features), count + 1).astype(int).clip(1)
    )
    parts = list(map(slice, [0, *edges], edges, strict=False))
    for rows, following in zip(parts, [*parts[1:], None], strict=True):
        sums.add(features[rows], targets[rows])
        yield sums.spectrum(), following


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
