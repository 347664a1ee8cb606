"""What the estimators share: searchable reservoirs, and a check that a fit is still current."""

from itertools import islice
from numbers import Number
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator, OneToOneFeatureMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from qrecall.reservoirs._support.arrays import Array
from qrecall.reservoirs.model.reservoir import Reservoir
from qrecall.tasks.ensembles.family import RESERVOIR_PARAMETERS, Family
from qrecall.tasks.ensembles.listed import changed
from qrecall.tasks.forecasting.bank import MOST_RESERVOIRS, default_reservoirs

SPAN = 0.9
_NESTED = "reservoir__"


class ReservoirEstimator(BaseEstimator):
    """Lets a search set `reservoir__dt` and the like, although reservoirs are frozen."""

    reservoir: Any
    _read_on_use: ClassVar[tuple[str, ...]] = ("method", "warmup", "continues")
    """The parameters that take effect without another fit."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        params = super().get_params(deep)
        if deep:
            params |= {_NESTED + name: value for name, value in _shared(self.reservoir).items()}
        return params

    def set_params(self, **params: Any) -> ReservoirEstimator:
        nested = {name: params.pop(name) for name in list(params) if name.startswith(_NESTED)}
        super().set_params(**params)
        # A parameter that is set to its own value is no change, whatever kind of model has it.
        known = self.get_params() if nested else {}
        changes = {
            k.removeprefix(_NESTED): v
            for k, v in nested.items()
            if k not in known or not _same(v, known[k])
        }
        if changes:
            model = self._default_reservoirs() if self.reservoir is None else self.reservoir
            several = isinstance(model, list | tuple)
            self.reservoir = (
                [changed(m, **changes) for m in model] if several else changed(model, **changes)
            )
        return self

    def _default_reservoirs(self) -> Family:
        return default_reservoirs()

    def _shaping_params(self) -> dict[str, Any]:
        params = BaseEstimator.get_params(self)
        return {name: params[name] for name in params if name not in self._read_on_use}

    def _mark_unfitted(self) -> None:
        """So that a fit that fails halfway leaves no mixture of two models."""
        if self.__sklearn_is_fitted__():
            del self._fitted_with

    def _mark_fitted(self) -> None:
        self._fitted_with = self._shaping_params()

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fitted_with")

    def _require_current_fit(self) -> None:
        check_is_fitted(self)
        for name, now in self._shaping_params().items():
            if not _same(now, self._fitted_with.get(name)):
                raise NotFittedError(f"{name} was changed after the fit: call fit again")


class NamedFeatures:
    """For a transformer, whose columns are its bank's features."""

    def get_feature_names_out(self: Any, input_features: Any = None) -> Array:
        """Name the columns that `transform` gives.

        Args:
            input_features: The input columns' names, which are only checked against those of the
                fit, or None.

        Returns:
            An array of names, such as "r0_n1" for the feature n1 of reservoir 0.
        """
        self._require_current_fit()
        # The mixin's own answer is not wanted, only its check of the names against the fit's.
        OneToOneFeatureMixin.get_feature_names_out(self, input_features)
        return np.array(self.bank_.feature_names, object)


def _shared(model: Any) -> dict[str, Any]:
    """The parameters that have one value for all its reservoirs."""
    if isinstance(model, Reservoir):
        return {name: getattr(model, name) for name in RESERVOIR_PARAMETERS}
    if isinstance(model, Family):
        return _shared(list(islice(model.varied, MOST_RESERVOIRS))) | model.parameters
    if not isinstance(model, list | tuple) or not model:
        return {}
    first, *others = map(_shared, model)
    names = [name for name in first if name != "couplings"]
    return {k: first[k] for k in names if all(_same(first[k], each.get(k)) for each in others)}


def _same(first: Any, second: Any) -> bool:
    """Whether two settings are one object, or plain values that are equal."""
    if first is second:
        return True
    if isinstance(first, tuple) and isinstance(second, tuple):
        return len(first) == len(second) and all(map(_same, first, second, strict=True))
    plain = isinstance(first, Number | str) and isinstance(second, Number | str)
    # The text settles NaN, which equals nothing.
    return plain and (first == second or repr(first) == repr(second))
