"""A saved readout's settings outlive the release of scikit-learn that named them."""

import json
import warnings

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.linear_model import LassoCV, LogisticRegression, RidgeCV

import qrecall as qr
from qrecall.tasks.forecasting.linear_models import LINEAR, unfitted

LOGISTIC = {"C": 4.0, "dual": False, "intercept_scaling": 1, "l1_ratio": None, "n_jobs": 2}
LOGISTIC |= {"multi_class": "deprecated", "penalty": "l2", "class_weight": {0: 2}}
WEIGHTED = LogisticRegression(alpha=0.25, class_weight={0: 2})
SEQUENCES, LABELS = np.random.default_rng(0).random((12, 10)), np.arange(12) % 2


@pytest.mark.parametrize(
    ("old", "present", "changes"),
    [
        (LOGISTIC, WEIGHTED, {}),
        (LOGISTIC | {"penalty": "l1"}, WEIGHTED, {"l1_ratio": 1}),
        (LOGISTIC | {"penalty": "elasticnet", "l1_ratio": 0.3}, WEIGHTED, {"l1_ratio": 0.3}),
        (LOGISTIC | {"penalty": "deprecated", "l1_ratio": 0.3}, WEIGHTED, {"l1_ratio": 0.3}),
        (LOGISTIC | {"penalty": None}, WEIGHTED, {"alpha": 0}),
        ({"alphas": None, "n_alphas": 7}, LassoCV(alphas=7), {}),
        ({"alphas": "warn", "n_alphas": "deprecated"}, LassoCV(), {}),
        ({"alphas": [1, 2], "n_alphas": 100}, LassoCV(alphas=[1, 2]), {}),
        ({"store_cv_results": None, "store_cv_values": "deprecated"}, RidgeCV(), {}),
    ],
)
def test_earlier_names_become_the_present_ones(old, present, changes):
    assert unfitted(type(present).__name__, old).get_params() == present.get_params() | changes


@pytest.mark.parametrize("name", LINEAR)
def test_present_defaults_come_back_as_they_are(name):
    usual = unfitted(name, {}).get_params()
    assert unfitted(name, usual).get_params() == usual == type(unfitted(name, {}))().get_params()


def test_alpha_fits_as_c_did():
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        before = LogisticRegression(C=4.0).fit(SEQUENCES, LABELS)
    now = unfitted("LogisticRegression", {"C": 4.0}).fit(SEQUENCES, LABELS)
    np.testing.assert_allclose(now.coef_, before.coef_, atol=1e-9)


def test_a_setting_that_is_gone_predicts_and_saves_but_does_not_fit_in_another_way(tmp_path):
    small, path = qr.Reservoir.random("qubit", 2, seed=0), tmp_path / "model.json"
    model = qr.ReservoirClassifier(small, readout=LogisticRegression()).fit(SEQUENCES, LABELS)
    qr.save_model(model, path)
    text = json.dumps(json.loads(path.read_text()))
    path.write_text(
        text.replace('"verbose", 0', '"multi_class", "ovr"').replace(
            '"verbose": 0', '"multi_class": "ovr"'
        )
    )
    qr.save_model(qr.load_model(path), path, overwrite=True)
    loaded = qr.load_model(path)
    np.testing.assert_allclose(loaded.predict_proba(SEQUENCES), model.predict_proba(SEQUENCES))
    with pytest.raises(ValueError, match=r"'multi_class': 'ovr'.*set_params"):
        clone(loaded).fit(SEQUENCES, LABELS)
    loaded.set_params(readout=LogisticRegression()).fit(SEQUENCES, LABELS)
    assert (loaded.predict(SEQUENCES) == model.predict(SEQUENCES)).all()
