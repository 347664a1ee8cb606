import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from qiskit.providers.fake_provider import GenericBackendV2
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR
from sklearn.utils.estimator_checks import (
    check_transformer_get_feature_names_out,
    check_transformer_get_feature_names_out_pandas,
    parametrize_with_checks,
)

import qrecall as qr
from qrecall.tasks.forecasting.ridge import TimeOrderedRidge

SMALL = qr.Ensemble("qubit", 3, size=2)
X = np.random.default_rng(0).normal(size=(600, 2))
Y = np.roll(X[:, 0], 1) * X[:, 1]
IN_ORDER = dict.fromkeys(
    ["check_methods_sample_order_invariance", "check_methods_subset_invariance"], "rows are times"
)


@parametrize_with_checks(
    [qr.ReservoirTransformer(SMALL), qr.ReservoirRegressor(SMALL), qr.ReservoirClassifier(SMALL)],
    expected_failed_checks=lambda model: (
        {} if isinstance(model, qr.ReservoirClassifier) else IN_ORDER
    ),
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "check",
    [check_transformer_get_feature_names_out, check_transformer_get_feature_names_out_pandas],
)
def test_scikit_learns_checks_of_feature_names(check):
    check("ReservoirTransformer", qr.ReservoirTransformer(SMALL))


def test_features_are_those_of_the_scaled_series():
    reservoir = qr.Reservoir.random("fermion", seed=1)
    model = qr.ReservoirTransformer(reservoir, warmup=0, span=0.8, continues=False)
    expected = qr.simulate(reservoir, [0.1, 0.9, 0.5]).features
    assert_allclose(model.fit_transform([[10.0], [30.0], [20.0]]), expected, atol=1e-14)
    beyond = [model.transform([[value]])[0, 0] for value in (30, 31, 100, 1e4)]
    assert (np.diff(beyond) < 0).all()


@pytest.mark.parametrize("continues", [False, True, "auto"])
def test_no_future_value_changes_an_earlier_prediction(continues):
    model = qr.ReservoirRegressor(continues=continues).fit(X[:400], Y[:400])
    altered = X[400:].copy()
    altered[50:] *= 100
    assert_array_equal(model.predict(altered)[:50], model.predict(X[400:])[:50])


def test_continuing_is_one_long_run():
    model = qr.ReservoirTransformer(SMALL, continues=True).fit(X[:400])
    later = model.transform(X[400:])
    assert_allclose(later, model.set_params(continues=False).transform(X)[400:], atol=1e-12)


def test_several_columns_in_and_out():
    targets = np.column_stack([Y, np.roll(X[:, 1], 2)])
    model = qr.ReservoirRegressor(continues=True).fit(X[:500], targets[:500])
    assert model.score(X[500:], targets[500:]) > 0.8
    assert qr.ReservoirRegressor(SMALL, readout=SVR()).fit(X, targets).predict(X).shape == (600, 2)


@pytest.mark.parametrize(
    "method", [qr.Aer(), qr.Compiled(), qr.Shots(10**12)], ids=["aer", "compiled", "shots"]
)
def test_any_method(method):
    found, exact = (
        qr.ReservoirTransformer(SMALL, method=how).fit_transform(X[:20]) for how in (method, None)
    )
    assert 0 < abs(found - exact).max() < 1e-3
    forecasts = (
        qr.ReservoirClassifier(SMALL, method=how).fit(X[:8], [0, 1] * 4) for how in (method, None)
    )
    assert_allclose(*(model._summaries([X[:3, :1], X[3:5, :1]]) for model in forecasts), atol=1e-3)


def test_pipeline_search_and_pandas():
    frame = pd.DataFrame(X, pd.date_range("2020", periods=600), ["a", "b"])
    pipeline = make_pipeline(StandardScaler(), qr.ReservoirTransformer(SMALL), Ridge(1e-6))
    grid = {
        "reservoirtransformer__reservoir__dt": [1e-6, 10.0],
        "reservoirtransformer__reservoir__sites": [4],
    }
    search = GridSearchCV(pipeline, grid, cv=TimeSeriesSplit(2)).fit(frame, np.roll(X[:, 0], 2))
    assert search.best_estimator_[1].reservoir.template.dt == 10
    features = search.best_estimator_[:2].set_output(transform="pandas").fit_transform(frame)
    assert (features.columns[1], features.index[0]) == ("r0_hop0_1", frame.index[0])
    assert (
        qr.ReservoirRegressor(SMALL[0]).set_params(reservoir__dt=2.0).get_params()["reservoir__dt"]
        == 2
    )


def test_the_ridge_is_scikit_learns_at_its_penalty():
    features = np.column_stack([X, X**2 + 1e4])
    ours = TimeOrderedRidge().fit(features, Y + X[:, 0])
    theirs = Ridge(ours.penalty_ * len(X)).fit(features, Y + X[:, 0])
    assert_allclose(ours.predict(features), theirs.predict(features), atol=1e-8)


def sequences(count, seed):
    rng = np.random.default_rng(seed)
    labels = rng.choice(["calm", "rough"], count)
    noise = (rng.normal(size=(rng.integers(60, 90), 2)) for _ in labels)
    return [
        x if label == "rough" else (x + np.roll(x, 1, 0) + np.roll(x, 2, 0)) / 3**0.5
        for x, label in zip(noise, labels, strict=True)
    ], labels


def test_sequences_of_any_length_are_classified():
    assert qr.ReservoirClassifier().fit(*sequences(100, 0)).score(*sequences(50, 1)) > 0.85


def test_models_load_as_they_were_saved(tmp_path):
    own = qr.Reservoir.random(
        "boson", 2, seed=1, phases=True, observables={"x": qr.lowering(1) * 1j}
    )
    frame, (listed, labels) = pd.DataFrame(X, columns=["a", "b"]), sequences(10, 0)
    for model, data, call in [
        (qr.ReservoirRegressor(continues=True).fit(frame, Y), frame, "predict"),
        (
            qr.ReservoirRegressor(SMALL, readout=Ridge(), method=qr.Compiled(qr.Compact())).fit(
                X, X
            ),
            X,
            "predict",
        ),
        (qr.ReservoirTransformer([own, SMALL[0]], continues=True).fit(X), X, "transform"),
        (
            qr.ReservoirClassifier(SMALL, readout=LogisticRegression()).fit(listed, labels),
            listed,
            "predict_proba",
        ),
        (qr.ReservoirClassifier(SMALL).fit(listed, labels), listed, "predict"),
    ]:
        qr.save_model(model, tmp_path / "m.json", overwrite=True)
        loaded, saved = (
            getattr(m, call)(data) for m in (qr.load_model(tmp_path / "m.json"), model)
        )
        assert loaded.ravel().tolist() == pytest.approx(saved.ravel().tolist(), abs=1e-9)


def test_what_needs_pickle_and_foreign_files_are_refused(tmp_path):
    path = tmp_path / "m.json"
    for options in ({"readout": SVR()}, {"method": qr.Compiled(qr.Compact(), GenericBackendV2(3))}):
        with pytest.raises(ValueError, match="without pickle"):
            qr.save_model(qr.ReservoirRegressor(SMALL[0], **options).fit(X[:20, :1], Y[:20]), path)
    path.write_text('{"format_version": 1, "model": {"type": "Popen", "parts": {"args": "true"}}}')
    with pytest.raises(ValueError, match="is damaged"):
        qr.load_model(path)


def test_a_trend_is_followed_beyond_the_training_range():
    x = (np.arange(300.0) + 3 * np.sin(np.arange(300) / 3))[:, None]
    model = qr.ReservoirRegressor(continues=True).fit(x[:200], x[1:201, 0])
    assert model.score(x[200:-1], x[201:, 0]) > 0.98
