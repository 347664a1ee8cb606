import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge

import qrecall as qr
from qrecall.tasks.storage.models import SCHEMA

STORED = Path(__file__).parents[2] / "stored"
SMALL = qr.Ensemble("qubit", 3, size=2)
X = np.random.default_rng(0).normal(size=(600, 2))
USES = {
    "regressor": lambda model, rows: model.predict(rows),
    "transformer": lambda model, rows: model.transform(rows),
    "classifier": lambda model, rows: model.predict([rows, 0.3 * rows]),
    "forecaster": lambda model, _: model.forecast(0.8).to_numpy(),
}


def expected(version):
    return json.loads((STORED / f"estimators-v{version}" / "expected.json").read_text())


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("kind", USES)
def test_stored_models_give_their_numbers_and_save_again(kind, version, tmp_path):
    model, numbers = qr.load_model(STORED / f"estimators-v{version}/{kind}.json"), expected(version)
    qr.save_model(model, tmp_path / "again.json")
    for each in (model, qr.load_model(tmp_path / "again.json")):
        found = USES[kind](each, np.array(numbers["rows"])).ravel().tolist()
        assert found == pytest.approx(np.ravel(numbers[kind]).tolist(), abs=1e-7)


def test_the_first_stored_regressor_gives_its_numbers():
    found = qr.load_model(STORED / "model-v1.json").predict(X[500:510])
    assert_allclose(found, expected(1)["model-v1"], atol=1e-8)


def test_a_stored_forecaster_takes_newer_rows():
    model = qr.load_model(STORED / "estimators-v2/forecaster.json").update([21.0, 24.5])
    assert_allclose(model.forecast(horizon=15), expected(2)["updated"], atol=1e-7)


def test_a_version_1_forecaster_is_whole_and_says_what_needs_a_fit():
    model = qr.load_model(STORED / "estimators-v1/forecaster.json")
    assert_array_equal(model.backtest_, expected(1)["backtest"])
    assert (model.gaps_, str(model.forecast(horizon=2).index[-1].date())) == (3, "2025-04-01")
    for wish in (lambda: model.forecast(horizon=10), lambda: model.update(5.0)):
        with pytest.raises(ValueError, match="fit it again"):
            wish()
    assert len(model.fit(model.series_).update(5.0).forecast(horizon=10)) == 10


def test_version_1_fermions_become_uncut_bosons():
    model = qr.load_model(STORED / "estimators-v1/transformer.json")
    assert model.set_params(reservoir__statistics="boson").reservoir.site_levels is None


def test_part_of_an_ensemble_keeps_its_realizations(tmp_path):
    part = qr.Ensemble("qubit", 3, size=4).parts(2)[1]
    model = qr.ReservoirTransformer(part).fit(X[:20])
    qr.save_model(model, tmp_path / "m.json")
    loaded = qr.load_model(tmp_path / "m.json")
    assert loaded.reservoir.indices == range(2, 4)
    assert_array_equal(loaded.fit_transform(X[:20]), model.fit_transform(X[:20]))


@pytest.mark.parametrize(
    ("kind", "change"),
    [
        ("regressor", {"span": 0.5}),
        ("regressor", {"readout__alpha": 9.0}),
        ("transformer", {"reservoir__dt": 2.0}),
        ("forecaster", {"season": 5}),
        ("forecaster", {"method": qr.Shots(100)}),
    ],
)
def test_a_change_that_needs_another_fit_says_so(kind, change, tmp_path):
    model = {
        "regressor": lambda: qr.ReservoirRegressor(SMALL, readout=Ridge()).fit(X[:40], X[:40, 0]),
        "transformer": lambda: qr.ReservoirTransformer(SMALL).fit(X[:40]),
        "forecaster": lambda: qr.ReservoirForecaster(SMALL, horizon=2).fit(X[:40, 0]),
    }[kind]()
    copied = pickle.loads(pickle.dumps(model))
    assert_array_equal(USES[kind](copied, X[:3]), USES[kind](model, X[:3]))
    model.set_params(**change)
    with pytest.raises(NotFittedError, match="changed after the fit"):
        USES[kind](model, X[:3])
    with pytest.raises(NotFittedError, match="changed after the fit"):
        qr.save_model(model, tmp_path / "m.json")


def test_a_file_that_appears_while_saving_stays(tmp_path, monkeypatch):
    path, encode = tmp_path / "m.json", SCHEMA.encode
    monkeypatch.setattr(SCHEMA, "encode", lambda v: (path.write_text("theirs"), encode(v))[1])
    with pytest.raises(FileExistsError):
        qr.save_model(qr.ReservoirTransformer(SMALL).fit(X[:5]), path)
    assert path.read_text() == "theirs"
