import signal
import subprocess
import sys
import time
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge

import qrecall as qr
from qrecall.reservoirs._support import quotas
from qrecall.tasks.forecasting.ridge import TimeOrderedRidge

TINY = qr.Ensemble("qubit", 2, size=2)
WIDE = np.random.default_rng(0).normal(size=(40, 2000))
FITS = {
    "regressor": lambda X, **o: qr.ReservoirRegressor(**o).fit(X, X[:, 0]),
    "transformer": lambda X, **o: qr.ReservoirTransformer(**o).fit(X),
    "classifier": lambda X, **o: qr.ReservoirClassifier(**o).fit(np.split(X, 4), [0, 1] * 2),
}


def peak_bytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("kind", FITS)
def test_memory_is_linear_in_the_columns(kind):
    FITS[kind](WIDE[:, :2], reservoir=TINY)
    few, many = (
        peak_bytes(lambda n=n: FITS[kind](WIDE[:, :n], reservoir=TINY)) for n in (200, 2000)
    )
    assert many < 12 * few


def test_ridge_on_more_features_than_rows_is_scikit_learns():
    features, targets = WIDE[:, :300] + 5, WIDE[:, :2] + WIDE[:, -2:]
    ours = TimeOrderedRidge([0.3]).fit(features, targets)
    theirs = Ridge(0.3 * len(features)).fit(features, targets)
    assert_allclose(ours.predict(WIDE[:, 300:600]), theirs.predict(WIDE[:, 300:600]), atol=1e-9)


@pytest.mark.parametrize("kind", FITS)
def test_too_much_is_refused_before_any_reservoir_starts(kind, monkeypatch):
    monkeypatch.setattr(qr.Exact, "start", None)
    with pytest.raises(qr.TooLargeError, match="at most 20,000 reservoirs"):
        FITS[kind](WIDE[:, :1], reservoir=qr.Ensemble("qubit", size=10**7))
    with pytest.raises(qr.TooLargeError, match="for 100,000 columns"):
        FITS[kind](np.ones((4, 10**5)))
    monkeypatch.setattr(quotas, "memory_limit", lambda: 4e6)
    with pytest.raises(qr.TooLargeError, match="fewer columns"):
        FITS[kind](WIDE)


def test_a_huge_warmup_is_refused():
    with pytest.raises(qr.TooLargeError, match="warmup must be at most 1,000,000"):
        qr.ReservoirTransformer(TINY, warmup=10**12).fit(WIDE[:, :1])


def test_the_forecasters_limits():
    model = qr.ReservoirForecaster(TINY, horizon=10**9)
    with pytest.raises(qr.TooLargeError, match="horizon must be at most 100,000"):
        model.fit(WIDE[:, 0])
    with pytest.raises(qr.TooLargeError, match="columns must be at most 10,000"):
        model.fit(np.ones((20, 10**5)))
    model.set_params(horizon=2, season=10**30).fit(WIDE[:, 0])
    assert abs(model.forecast().forecast).max() < 2
    with pytest.raises(qr.TooLargeError, match="horizon must be at most 100,000"):
        model.forecast(horizon=10**9)


def test_a_wide_table_is_forecast_in_independent_parts():
    whole, part = (
        qr.ReservoirForecaster(TINY, horizon=2, season=1).fit(WIDE[:, :count]).forecast()
        for count in (18, 9)
    )
    assert_allclose(whole[part.columns], part)


def test_reservoirs_give_together_what_they_give_alone():
    members = [*TINY, TINY.replace(dt=3)[0], TINY[1]]
    column = np.random.default_rng(0).random((2100, 1))
    model = qr.ReservoirTransformer(members, warmup=0)
    together, inputs = model.fit_transform(column), model.bank_.inputs(column)
    alone = [qr.simulate(*pair).features for pair in zip(members, inputs.T, strict=True)]
    assert_allclose(together, np.hstack(alone), atol=1e-12)


INTERRUPTED = """
import os, signal, numpy as np, qrecall as qr
from qrecall.tasks.forecasting.ridge import TimeOrderedRidge
signal.signal(signal.SIGINT, signal.default_int_handler)
rows = np.random.default_rng(0).random((3000, 3000))
slow = qr.ReservoirTransformer(qr.Ensemble("qubit", 7, size=2), warmup=0).fit(rows[:9, :1])
for work in (
    lambda: slow.transform(rows.reshape(-1, 1)[:200_000]),
    lambda: TimeOrderedRidge().fit(rows[:, :-1], rows[:, 0]),
):
    try:
        print("working", flush=True)
        work()
    except KeyboardInterrupt:
        print("stopped", flush=True)
os._exit(0)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_ctrl_c_stops_the_reservoirs_and_the_readout():
    command = [sys.executable, "-c", INTERRUPTED]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as child:
        for _ in range(2):
            assert child.stdout.readline() == "working\n"
            time.sleep(0.7)
            child.send_signal(signal.SIGINT)
            sent = time.monotonic()
            assert child.stdout.readline() == "stopped\n"
            assert time.monotonic() - sent < 1
