"""Targets from a series, row by row."""

from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import (
    MultiOutputMixin,
    RegressorMixin,
    clone,
)
from sklearn.metrics import r2_score
from sklearn.multioutput import MultiOutputRegressor
from sklearn.utils import get_tags
from sklearn.utils.validation import validate_data

from qrecall.reservoirs._support.arrays import Floats
from qrecall.reservoirs.method import Method
from qrecall.tasks.forecasting.bank import Reservoirs
from qrecall.tasks.forecasting.estimators.base import SPAN
from qrecall.tasks.forecasting.estimators.sequences import is_several
from qrecall.tasks.forecasting.estimators.transformer import WARMUP, Continues, SeriesEstimator
from qrecall.tasks.forecasting.guard import guarded, largest_changes
from qrecall.tasks.forecasting.ridge import TimeOrderedRidge, require_readout
from qrecall.tasks.forecasting.running import RunningBank
from qrecall.tasks.forecasting.states import as_tables

_REACH, _FADE = 1.2, 0.1
"""How far from the training range's centre, in its half widths, the readout starts to fade."""
_ROWS_AT_ONCE = 2**14


class ReservoirRegressor(MultiOutputMixin, RegressorMixin, SeriesEstimator):
    """A scikit-learn regressor that predicts each row's target from the series up to that row.

    The readout sees the reservoirs' features and the row itself, unless that is a quantum state.
    Where it has learnt nothing, as beyond the training range or after a jump, it gives way to a
    linear model of the row, which follows a trend. No prediction depends on later rows, and only
    `fit` changes the estimator.

    Args:
        reservoir: A `Reservoir`; or an `Ensemble` or a list, whose members run side by side. A
            search can vary their arguments under names such as `reservoir__dt`. None picks small
            lossy qubit reservoirs to suit the data, with 180 features in all.
        method: How the reservoirs are evolved, such as `Compiled()` or `Shots(1000)`. None means
            `Exact()`.
        readout: Any scikit-learn regressor, of which a copy is fitted. None means ridge regression,
            whose penalty is chosen on the later training rows.
        span: The share of the input range [0, 1] that the range of the training data is mapped to,
            above 0 and below 1. Values beyond it are compressed into the rest, and never cut off.
        warmup: For how many steps the first row is fed before a start from rest, so that the
            reservoirs settle. It may be up to a million.
        continues: Where a call after `fit` starts. True means where the training data ended, which
            suits the rows that follow it. False means from rest, which suits an unrelated series.
            "auto" is as True, unless the call is given the training series again, or training was
            on several sequences.

    Attributes:
        readout_: The fitted readout. Its inputs are the features and then the scaled row.
        n_features_in_: The number of columns in the training data.
        feature_names_in_: The columns' names, if the training data was a DataFrame with text as
            names.

    Examples:
        >>> x = np.sin(np.arange(400) / 5)[:, None]
        >>> model = ReservoirRegressor().fit(x[:300], x[1:301, 0])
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
        continues: Continues = "auto",
    ) -> None:
        self.reservoir, self.method, self.readout = reservoir, method, readout
        self.span, self.warmup, self.continues = span, warmup, continues

    def fit(self, X: Any, y: Any) -> ReservoirRegressor:
        """Learn the scale of each column, run the reservoirs, and train the readout.

        Args:
            X: A table with one row for each time, oldest first, and one column for each variable;
                or a list of such tables for separate sequences, each of which starts from rest.
                With `Inject("states")`, each row is a state vector or a density matrix.
            y: The target of each row, as one number or a row of several. For a list of sequences,
                it is a list with the targets of each.

        Returns:
            This estimator, fitted.
        """
        sequences, targets = self._pairs(as_tables(self.reservoir, X), y)
        self._fit_bank(sequences)
        columns, y = self.n_features_in_, np.concatenate(targets)
        require_readout(len(y), self.bank_.feature_count + columns, y[0].size)
        self.linear_ = TimeOrderedRidge().fit(self.bank_.scaled(np.concatenate(sequences)), y)
        tables = self._training_features(sequences, columns)
        for table, sequence in zip(tables, sequences, strict=True):
            table[:, -columns:] = self.bank_.scaled(sequence)
        features, y = self._settled(tables), self._settled(targets)
        readout = TimeOrderedRidge() if self.readout is None else clone(self.readout)
        if y.ndim > 1 and not get_tags(readout).target_tags.multi_output:
            readout = MultiOutputRegressor(readout)
        parts = np.array_split(features, -(-len(features) // _ROWS_AT_ONCE))
        # The rows were checked, and a reservoir's features are bounded.
        with config_context(assume_finite=True):
            self.readout_ = readout.fit(features, y)
            self.coarser_ = getattr(self.readout_, "coarser_", None)
            changes = [largest_changes(self._rungs(part)[0]) for part in parts]
        self.usual_changes_ = np.max(changes, axis=0)
        self.reach_ = _REACH
        self._mark_fitted()
        return self

    def _pairs(self, X: Any, y: Any) -> tuple[list[Floats], list[Floats]]:
        if not is_several(X):
            X, y = [X], [y]
        elif y is None or len(y) != len(X):
            found = None if y is None else len(y)
            raise ValueError(f"y must hold the targets of each of {len(X)} sequences; got {found}")
        options = {"multi_output": True, "y_numeric": True, "dtype": float}
        pairs = [
            validate_data(self, *pair, reset=not index, **options)
            for index, pair in enumerate(zip(X, y, strict=True))
        ]
        if len(shapes := {targets.shape[1:] for _, targets in pairs}) > 1:
            raise ValueError(f"every sequence must have the same targets; got {sorted(shapes)}")
        return [rows for rows, _ in pairs], [targets for _, targets in pairs]

    def _settled(self, sequences: list[Floats]) -> Floats:
        """Without each one's first rows, whose past was made up. Smooth data shows that longer."""
        most, share = (self.warmup // 4, 20) if self.bank_.curves is None else (2 * self.warmup, 10)
        kept = [each[min(most, len(each) // share) :] for each in sequences]
        return kept[0] if len(kept) == 1 else np.concatenate(kept)

    def _rungs(self, features: Floats) -> tuple[Floats, tuple[int, ...]]:
        """The answers [row, rung, target] for `guarded`, and the shape of the readout's own."""
        finest = self.readout_.predict(features)
        rows = features[:, -self.n_features_in_ :]
        answers = [rows @ self.linear_.coef_.T + self.linear_.intercept_, finest]
        if self.coarser_ is not None:
            answers.insert(1, features @ self.coarser_[0] + self.coarser_[1])
        return np.column_stack(answers).reshape(len(rows), -1, finest[0].size), finest.shape

    def predict(self, X: Any) -> Any:
        """Predict the target of each row.

        Args:
            X: A table with the columns of the training data and one row for each time, or a list of
                such tables, each of which starts from rest. For one table, `continues` says where
                the reservoirs start.

        Returns:
            An array with an answer for each row, shaped as `y` was in `fit`. For a list of tables
            it is a list of such arrays.

        Raises:
            NotFittedError: If it has not been fitted, or a parameter that shaped the fit has been
                changed since.
        """
        return self._apply(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Rate the predictions for some rows against their true targets.

        Args:
            X: A table or a list of tables, as for `predict`.
            y: The true targets, in the form that `fit` takes.
            sample_weight: A weight for each row, over all tables in order. None weighs them
                equally.

        Returns:
            The coefficient of determination R², which is 1 for perfect predictions and 0 for always
            answering the mean. Several targets are averaged.
        """
        found = self.predict(X)
        if isinstance(found, list):
            found, y = np.concatenate(found), np.concatenate(y)
        return float(r2_score(y, found, sample_weight=sample_weight))

    def _answers(self, running: RunningBank, X: Floats) -> Floats:
        features, scaled = running.feed(X, X.shape[1]), self.bank_.scaled(X)
        features[:, -X.shape[1] :] = scaled
        rungs, shape = self._rungs(features)
        linear, full = rungs[:, 0], guarded(rungs, self.usual_changes_)
        excess = (abs(scaled).max(axis=1, keepdims=True) - self.reach_).clip(0, 20 * _FADE)
        return (linear + (full - linear) * np.exp(-((excess / _FADE) ** 2))).reshape(shape)
