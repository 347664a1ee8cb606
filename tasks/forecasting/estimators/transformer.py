"""The transformer, and how it and the regressor run a series. Rows are times, oldest first."""

import copy
from collections.abc import Iterator
from typing import Any, Literal

import numpy as np
from sklearn.base import (
    TransformerMixin,
)
from sklearn.utils.validation import validate_data

from qrecall.reservoirs._support import checks
from qrecall.reservoirs._support.arrays import Floats
from qrecall.reservoirs.method import Method
from qrecall.tasks.forecasting.bank import Bank, Reservoirs, is_smooth, smooth_reservoirs
from qrecall.tasks.forecasting.estimators.base import SPAN, NamedFeatures, ReservoirEstimator
from qrecall.tasks.forecasting.estimators.sequences import Opening, is_several
from qrecall.tasks.forecasting.running import RunningBank, require_table
from qrecall.tasks.forecasting.states import StateBank, as_tables, state_input

WARMUP = 100
MOST_WARMUP = 10**6
_SLOPES = 2.2, 4.5

Continues = bool | Literal["auto"]


class LiveEstimator:
    """A fitted regressor or transformer that waits for its next row. Their `start` returns one."""

    def __init__(self, model: SeriesEstimator, continues: bool) -> None:
        # A copy, so that a later fit of the estimator does not reach a run in progress.
        self._model, self._continues = copy.copy(model), continues
        self._running: RunningBank | None = None

    def step(self, row: Any) -> Any:
        """Feed one row, and get its answer.

        Args:
            row: One value for each column, in their order in training. If training was on a
                DataFrame, a dict or a Series by the columns' names will do too.

        Returns:
            A regressor's prediction for this row, or a transformer's features.
        """
        model, names = self._model, getattr(self._model, "feature_names_in_", None)
        if names is not None and hasattr(row, "keys"):
            row = [row[name] for name in names]
        values = checks.real_array("row", as_tables(model.reservoir, [row])).reshape(1, -1)
        if values.size != model.n_features_in_:
            raise ValueError(f"row must hold {model.n_features_in_} value(s); got {values.size}")
        self._running = self._running or model._started(values, self._continues)
        return model._answers(self._running, values)[0]


class SeriesEstimator(ReservoirEstimator):
    """Gives an answer for each row. A subclass makes it from the features, in `_answers`."""

    method: Method | None
    span: float
    warmup: int
    continues: Continues
    n_features_in_: int

    def _answers(self, running: RunningBank, X: Floats) -> Floats:
        raise NotImplementedError

    def _sequences(self, X: Any, reset: bool) -> list[Floats]:
        return [
            validate_data(self, each, reset=reset and not index, dtype=float)
            for index, each in enumerate(X if is_several(X) else [X])
        ]

    def _fit_bank(self, sequences: list[Floats]) -> None:
        checks.choice("continues", self.continues, ("auto", True, False))
        self._mark_unfitted()
        whole = np.concatenate(sequences)
        smooth = is_smooth(max(sequences, key=len))
        own = smooth_reservoirs(whole.shape[1]) if smooth and self.reservoir is None else None
        self.bank_ = (
            StateBank.of(self.reservoir, self.span)
            if state_input(self.reservoir)
            else Bank.fitted(own or self.reservoir, whole, self.span, _SLOPES if smooth else None)
        )
        self.opening_ = Opening.of(whole) if len(sequences) == 1 else None
        require_table(len(whole), self.bank_.feature_count)

    def _training_features(self, sequences: list[Floats], spare_columns: int = 0) -> list[Floats]:
        found = []
        for sequence, running in self._from_rest(sequences):
            found.append(running.feed(sequence, spare_columns))
        self.states_ = running.states()
        return found

    def _from_rest(self, sequences: list[Floats]) -> Iterator[tuple[Floats, RunningBank]]:
        warmup = checks.bounded("warmup", self.warmup, MOST_WARMUP, minimum=0)
        running = RunningBank(self.bank_, self.method, max(map(len, sequences)))
        rewind = running.checkpoint() if len(sequences) > 1 else lambda: None
        for sequence in sequences:
            rewind()
            running.hold(sequence[0], warmup)
            yield sequence, running

    def _started(self, X: Floats, continues: bool) -> RunningBank:
        if continues:
            return RunningBank(self.bank_, self.method, len(X), self.states_)
        return next(self._from_rest([X]))[1]

    def _continues(self, X: Floats | None) -> bool:
        checks.choice("continues", self.continues, ("auto", True, False))
        if self.continues != "auto":
            return bool(self.continues)
        return self.opening_ is not None and (X is None or not self.opening_.begins(X))

    def _apply(self, X: Any) -> Any:
        self._require_current_fit()
        X = as_tables(self.reservoir, X)
        sequences = self._sequences(X, reset=False)
        if is_several(X):
            return [self._answers(running, each) for each, running in self._from_rest(sequences)]
        (rows,) = sequences
        return self._answers(self._started(rows, self._continues(rows)), rows)

    def start(self) -> LiveEstimator:
        """Go on row by row, as when rows arrive one at a time or depend on earlier answers.

        It starts where the training data ended. It starts from rest if `continues` is False, or is
        "auto" and training was on several sequences. The estimator itself does not change.

        Returns:
            A `LiveEstimator`, whose `step(row)` gives what that row would get in a whole table.

        Examples:
            >>> x = np.sin(np.arange(301) / 5)[:, None]
            >>> from qrecall import ReservoirRegressor
            >>> live = ReservoirRegressor().fit(x[:300], x[1:, 0]).start()
            >>> bool(abs(live.step(x[300]) - np.sin(301 / 5)) < 0.001)
            True
        """
        self._require_current_fit()
        return LiveEstimator(self, self._continues(None))


class ReservoirTransformer(NamedFeatures, TransformerMixin, SeriesEstimator):
    """A scikit-learn transformer that turns a series into reservoir features, row by row.

    A row's features depend on that row and the earlier ones, never on later ones. Each column gets
    an input site of its own, and spare input sites get mixtures of the columns. Only fitting
    changes the estimator.

    Args:
        reservoir: A `Reservoir`; or an `Ensemble` or a list, whose members run side by side. A
            search can vary their arguments under names such as `reservoir__dt`. None picks small
            lossy qubit reservoirs to suit the data, with 180 features in all.
        method: How the reservoirs are evolved, such as `Compiled()` or `Shots(1000)`. None means
            `Exact()`.
        span: The share of the input range [0, 1] that the range of the training data is mapped to,
            above 0 and below 1. Values beyond it are compressed into the rest, and never cut off.
        warmup: For how many steps the first row is fed before a start from rest, so that the
            reservoirs settle. It may be up to a million.
        continues: Where a call after `fit` starts. True means where the training data ended, which
            suits the rows that follow it. False means from rest, which suits an unrelated series.
            "auto" is as True, unless the call is given the training series again, or training was
            on several sequences.

    Attributes:
        n_features_in_: The number of columns in the training data.
        feature_names_in_: The columns' names, if the training data was a DataFrame with text as
            names.

    Examples:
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
        continues: Continues = "auto",
    ) -> None:
        self.reservoir, self.method, self.span = reservoir, method, span
        self.warmup, self.continues = warmup, continues

    def fit(self, X: Any, y: Any = None) -> ReservoirTransformer:
        """Learn the scale of each column, and run the reservoirs to the end of the series.

        Args:
            X: A table with one row for each time, oldest first, and one column for each variable;
                or a list of such tables for separate sequences, each of which starts from rest.
                With `Inject("states")`, each row is a state vector or a density matrix.
            y: Ignored. It is there for scikit-learn's pipelines.

        Returns:
            This estimator, fitted.
        """
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Fit, and give the features of the training rows from the same run.

        Args:
            X: A table with one row for each time, or a list of such tables, as for `fit`.
            y: Ignored. It is there for scikit-learn's pipelines.

        Returns:
            The features, in the form that `transform` gives.
        """
        X = as_tables(self.reservoir, X)
        sequences = self._sequences(X, reset=True)
        self._fit_bank(sequences)
        features = self._training_features(sequences)
        self._mark_fitted()
        return features if is_several(X) else features[0]

    def transform(self, X: Any) -> Any:
        """Compute the features of each row of a series.

        Args:
            X: A table with the columns of the training data and one row for each time, or a list of
                such tables, each of which starts from rest. For one table, `continues` says where
                the reservoirs start.

        Returns:
            An array with a row for each time, and a column for each of `get_feature_names_out()`.
            For a list of tables it is a list of such arrays.

        Raises:
            NotFittedError: If it has not been fitted, or a parameter that shaped the fit has been
                changed since.
        """
        return self._apply(X)

    def _answers(self, running: RunningBank, X: Floats) -> Floats:
        return running.feed(X)
