"""Labels for whole sequences."""

from typing import Any

import numpy as np
from sklearn.base import (
    ClassifierMixin,
    clone,
)
from sklearn.linear_model import RidgeClassifierCV
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, column_or_1d, validate_data

from qrecall.reservoirs._support.arrays import Array, Floats
from qrecall.reservoirs.method import Method
from qrecall.tasks.forecasting.bank import Bank, Reservoirs
from qrecall.tasks.forecasting.estimators.base import SPAN, ReservoirEstimator
from qrecall.tasks.forecasting.ridge import require_readout
from qrecall.tasks.forecasting.running import RunningBank
from qrecall.tasks.forecasting.states import StateBank, as_tables, state_input


class ReservoirClassifier(ClassifierMixin, ReservoirEstimator):
    """A scikit-learn classifier that gives a label to each whole sequence.

    Each sequence is fed to the reservoirs from rest. The readout then classifies it by the mean of
    its features over time and by their last values. `score(X, y)` gives the accuracy.

    Args:
        reservoir: A `Reservoir`; or an `Ensemble` or a list, whose members run side by side. A
            search can vary their arguments under names such as `reservoir__dt`. None means six
            lossy reservoirs of five qubits.
        method: How the reservoirs are evolved, such as `Compiled()` or `Shots(1000)`. None means
            `Exact()`.
        readout: Any scikit-learn classifier, of which a copy is fitted. None means a ridge
            classifier whose penalty is chosen by leaving one sequence out.
        span: The share of the input range [0, 1] that the range of the training data is mapped to,
            above 0 and below 1. Values beyond it are compressed into the rest, and never cut off.

    Attributes:
        classes_: The labels that were seen in training.
        readout_: The fitted readout.

    Examples:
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
        if state_input(self.reservoir):
            tables = as_tables(self.reservoir, X)
            return list(tables if isinstance(tables, list) else tables[:, None])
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
        """Learn the scale of each column, run the reservoirs, and train the readout.

        Args:
            X: The sequences: an array of the shape (sequences, times) or (sequences, times,
                columns), or a list of sequences of any lengths. With `Inject("states")`, each item
                is a state or a sequence of states.
            y: One label for each sequence.

        Returns:
            This estimator, fitted.
        """
        sequences = self._sequences(X, reset=True)
        if y is None:
            raise ValueError(
                "ReservoirClassifier requires y to be passed, but the target y is None"
            )
        y = column_or_1d(y, warn=True)
        check_classification_targets(check_array(y, ensure_2d=False, dtype=None))
        self._mark_unfitted()
        self.bank_ = (
            StateBank.of(self.reservoir, self.span)
            if state_input(self.reservoir)
            else Bank.fitted(self.reservoir, np.concatenate(sequences), self.span)
        )
        require_readout(len(sequences), 2 * self.bank_.feature_count, 1)
        default = RidgeClassifierCV(10.0 ** np.arange(-8, 3))
        readout = default if self.readout is None else clone(self.readout)
        self.readout_ = readout.fit(self._summaries(sequences), y)
        self.classes_ = self.readout_.classes_
        self._mark_fitted()
        return self

    def predict(self, X: Any) -> Array:
        """Label sequences.

        Args:
            X: The sequences, in a form that `fit` takes and with the same columns.

        Returns:
            An array with one label for each sequence.
        """
        self._require_current_fit()
        return self.readout_.predict(self._summaries(self._sequences(X, reset=False)))

    @available_if(lambda self: hasattr(self.readout, "predict_proba"))
    def predict_proba(self, X: Any) -> Floats:
        """Give each label's probability. It needs a `readout` that can, unlike the default one.

        Args:
            X: The sequences, in a form that `fit` takes and with the same columns.

        Returns:
            An array with a row for each sequence and a column for each of `classes_`.
        """
        self._require_current_fit()
        return self.readout_.predict_proba(self._summaries(self._sequences(X, reset=False)))
