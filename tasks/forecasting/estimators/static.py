"""An extreme learning machine: every row is a sample of its own."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils.validation import validate_data

from qrecall.reservoirs._support import checks
from qrecall.reservoirs._support.arrays import Floats
from qrecall.reservoirs._support.quotas import require_memory
from qrecall.reservoirs._support.resources import worker_count
from qrecall.reservoirs.inputs.drive import Drive
from qrecall.reservoirs.live import checked_method
from qrecall.reservoirs.method import Method, no_progress
from qrecall.reservoirs.model.cycle import Cycle
from qrecall.reservoirs.model.operators import lowering, raising
from qrecall.reservoirs.model.reservoir import Reservoir
from qrecall.reservoirs.spaces.state import checked_start
from qrecall.tasks.ensembles.ensemble import Ensemble
from qrecall.tasks.ensembles.family import Family
from qrecall.tasks.forecasting.bank import (
    FEWER_FEATURES,
    Bank,
    Reservoirs,
    members_of,
    range_of,
    require_number_inputs,
)
from qrecall.tasks.forecasting.estimators.base import NamedFeatures, ReservoirEstimator
from qrecall.tasks.forecasting.running import require_table
from qrecall.tasks.forecasting.states import StateBank, as_tables, state_input


def driven_spins(rng: np.random.Generator, sites: int = 6, drive: float = 1.5) -> Reservoir:
    """A chain of Ising spins from |0…0⟩, each turned about x by an input of its own."""
    terms = [drive * (raising(site) + lowering(site)) for site in range(sites)]
    read = "x", "y", "z", "zz"
    return Reservoir.random(
        "ising",
        sites,
        seed=rng,
        topology="chain",
        field=0.25,
        dt=1.0,
        input=Drive(terms, "all"),
        observables=read,
    )


@dataclass(frozen=True, eq=False)
class MixingBank(Bank):
    """`mixtures` gives every input of every member, and its last row their offsets."""

    @classmethod
    def of(
        cls, reservoirs: Reservoirs, rows: Floats, span: float, seed: int, own: bool
    ) -> MixingBank:
        """With `own`, a member that has an input for each column gets them unmixed."""
        members, columns = members_of(reservoirs), rows.shape[1]
        require_number_inputs(members)
        widths = [member.cycle.replace.columns for member in members]
        needed = 24 * sum(widths) * (columns + len(rows))
        require_memory(needed, f"mixing {columns:,} columns", FEWER_FEATURES)
        mixtures = _directions(np.random.default_rng(seed), columns, sum(widths))
        for end, width in zip(np.cumsum(widths), widths, strict=True):
            if own and width == columns:
                mixtures[:, end - width : end] = np.eye(columns)
        bank = cls(members, *range_of(rows), mixtures, span)
        centre, half_range = range_of(bank.scaled(rows) @ mixtures)
        return replace(bank, mixtures=np.vstack([mixtures, -centre]) / half_range)

    def inputs(self, series: Floats) -> Floats:
        return self._straight(self.scaled(series) @ self.mixtures[:-1] + self.mixtures[-1])


def _directions(rng: np.random.Generator, columns: int, count: int) -> Floats:
    """Random, and orthogonal as far as they can be, so that they lose as little as possible."""
    sizes = np.diff([*range(0, count, columns), count])
    return np.hstack([np.linalg.qr(rng.normal(size=(columns, size)))[0] for size in sizes])


class StaticTransformer(NamedFeatures, TransformerMixin, ReservoirEstimator):
    """A scikit-learn transformer that turns each row into reservoir features, independently.

    Every row starts from rest and is fed for one step, which makes this an extreme learning
    machine. A reservoir of yours with an input for each column gets the columns in their order. Any
    other gets random mixtures of all the columns, so their number is free.

    Args:
        reservoir: A `Reservoir`; or an `Ensemble` or a list, whose members run side by side. With
            `Drive(..., reset="all")`, or a circuit that first resets every qubit, it may have 20
            qubits. None means eight Ising chains of six spins, with 264 features in all, which the
            parameters `reservoir__size`, `reservoir__sites` and `reservoir__drive` change.
        method: How the reservoirs are evolved, such as `Compiled()` or `Shots(1000)`. None means
            `Exact()`.
        span: The share of [0, 1] that each input's range in training is mapped to, above 0 and
            below 1. The smaller it is, the smoother the features. Values beyond it are compressed
            into the rest.
        seed: The seed of the mixtures, and of the default reservoirs.

    Attributes:
        n_features_in_: The number of columns in the training data.
        feature_names_in_: The columns' names, if the training data was a DataFrame with text as
            names.

    Examples:
        >>> from sklearn.datasets import make_circles
        >>> from sklearn.linear_model import RidgeClassifierCV
        >>> from sklearn.pipeline import make_pipeline
        >>> X, y = make_circles(60, noise=0.03, random_state=0)
        >>> model = make_pipeline(StaticTransformer(), RidgeClassifierCV())
        >>> model.fit(X[:40], y[:40]).score(X[40:], y[40:])
        1.0
    """

    def __init__(
        self,
        reservoir: Reservoirs = None,
        *,
        method: Method | None = None,
        span: float = 0.9,
        seed: int = 0,
    ) -> None:
        self.reservoir, self.method, self.span, self.seed = reservoir, method, span, seed

    def _default_reservoirs(self) -> Family:
        return Ensemble.of(driven_spins, 8, self.seed)

    def _rows(self, X: Any, reset: bool) -> Floats:
        return validate_data(self, as_tables(self.reservoir, X), reset=reset, dtype=float)

    def fit(self, X: Any, y: Any = None) -> StaticTransformer:
        """Learn the scale of each column and of each mixture. No reservoir runs.

        Args:
            X: A table with a row for each sample. With `Inject("states")`, each row is a state
                vector or a density matrix.
            y: Ignored. It is there for scikit-learn's pipelines.

        Returns:
            This estimator, fitted.
        """
        self._mark_unfitted()
        rows, own = self._rows(X, reset=True), self.reservoir is not None
        span, seed = checks.fraction("span", self.span), checks.integer("seed", self.seed)
        reservoirs = self.reservoir if own else self._default_reservoirs()
        self.bank_: Bank = (
            StateBank.of(reservoirs, span)
            if state_input(reservoirs)
            else MixingBank.of(reservoirs, rows, span, seed, own)
        )
        checked_method(self.method).footprint(self.bank_.members[0].cycle)
        self._mark_fitted()
        return self

    def transform(self, X: Any) -> Floats:
        """Compute the features of each row.

        Args:
            X: A table with a row for each sample, and the columns of the training data.

        Returns:
            An array with a row for each sample, and a column for each of `get_feature_names_out()`.

        Raises:
            NotFittedError: If it has not been fitted, or a parameter that shaped the fit has been
                changed since.
        """
        self._require_current_fit()
        rows = self._rows(X, reset=False)
        require_table(2 * len(rows), self.bank_.feature_count)
        method, inputs, found = checked_method(self.method), self.bank_.inputs(rows), []
        # One reservoir at a time, since a large one may take most of the memory.
        for member in self.bank_.members:
            own, inputs = np.hsplit(inputs, [member.cycle.replace.columns])
            found.append(_from_rest(member.cycle, method, np.ascontiguousarray(own)))
        return np.hstack(found)


def _from_rest(cycle: Cycle, method: Method, inputs: Floats) -> Floats:
    method.footprint(cycle)
    stepper = method.start([cycle], checked_start(cycle.space, None), worker_count(None))
    features = np.empty((1, len(inputs), cycle.feature_count))
    rewind, together = stepper.checkpoint(), len(inputs) if cycle.is_static else 1
    for first in range(0, len(inputs), together):
        rewind()
        rows = slice(first, first + together)
        stepper.advance(inputs[None, rows], features[:, rows], no_progress)
    return features[0]
