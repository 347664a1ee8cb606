"""scikit-learn's linear models, from parameters that any of its releases since 1.6 wrote."""

from inspect import signature
from typing import Any, NoReturn

import sklearn
from sklearn import linear_model
from sklearn.base import BaseEstimator
from sklearn.utils.metaestimators import available_if

from qrecall.tasks.storage.schema import Parts

LINEAR = (
    *("LinearRegression", "Ridge", "RidgeCV", "Lasso", "LassoCV", "ElasticNet", "ElasticNetCV"),
    *("BayesianRidge", "HuberRegressor", "RidgeClassifier", "RidgeClassifierCV"),
    "LogisticRegression",
)
_WITHOUT_EFFECT = {"dual": False, "intercept_scaling": 1, "multi_class": "auto"}


class RetiredReadout(BaseEstimator):
    """Settings that scikit-learn no longer has. What was fitted with them still predicts."""

    def __init__(self, name: str, parameters: Parts) -> None:
        self.name, self.parameters = name, parameters

    def fit(self, X: Any, y: Any) -> NoReturn:
        lost = {key: self.parameters[key] for key in _unknown(self.name, self.parameters)}
        raise ValueError(
            f"readout must be one that scikit-learn {sklearn.__version__} can fit; got a "
            f"{self.name} with {lost}: call set_params(readout=...) first"
        )

    @available_if(lambda self: self.name == "LogisticRegression")
    def predict_proba(self, X: Any) -> NoReturn:
        """Only there, since a classifier offers probabilities where its readout does."""
        self.fit(X, None)


def unfitted(name: str, parameters: Parts) -> Any:
    """The model that fits as it did when it was saved."""
    if name not in LINEAR:
        raise KeyError(name)
    given = {
        k: v
        for k, v in parameters.items()
        if not (isinstance(v, str) and v in ("deprecated", "warn"))
    }
    if name == "LogisticRegression":
        given = _logistic(given)
    if name in ("LassoCV", "ElasticNetCV"):
        count = given.pop("n_alphas", 100)
        given["alphas"] = count if given.get("alphas") is None else given["alphas"]
    if name in ("RidgeCV", "RidgeClassifierCV"):
        kept = given.pop("store_cv_values", False) or given.get("store_cv_results")
        given["store_cv_results"] = bool(kept)
    if _unknown(name, given):
        return RetiredReadout(name, given)
    return getattr(linear_model, name)(**given)


def _logistic(given: Parts) -> Parts:
    """`alpha` and `l1_ratio` have taken the place of `C` and `penalty`."""
    own = {
        k: v for k, v in given.items() if k != "n_jobs" and (k, v) not in _WITHOUT_EFFECT.items()
    }
    if "C" in own:
        own["alpha"] = 1 / own.pop("C")
    penalty = own.pop("penalty", "elasticnet")
    own["l1_ratio"] = (
        (own.get("l1_ratio") or 0.0) if penalty == "elasticnet" else float(penalty == "l1")
    )
    return own | ({"alpha": 0.0} if penalty is None else {})


def _unknown(name: str, parameters: Parts) -> list[str]:
    return sorted(parameters.keys() - signature(getattr(linear_model, name)).parameters.keys())
