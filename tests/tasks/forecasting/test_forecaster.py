import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from statsmodels import datasets

import qrecall as qr
from qrecall.tasks.forecasting.bank import Bank
from qrecall.tasks.forecasting.calendar import continued, on_grid
from qrecall.tasks.forecasting.closed_loop import Design, fit_loops, rolling_forecasts

SMALL = qr.Ensemble("qubit", 3, size=2, loss=0.03)
NOISE = np.random.default_rng(0).normal(size=2000)


@pytest.mark.parametrize(("name", "season", "gaps"), [("sunspots", 11, 0), ("co2", 52, 59)])
def test_defaults_beat_both_kinds_of_persistence(name, season, gaps):
    data = getattr(datasets, name).load_pandas().data
    model = qr.ReservoirForecaster().fit(data if name == "co2" else data.set_index("YEAR"))
    errors = model.backtest_.iloc[:, 0]
    assert errors["reservoir"] < min(errors["persistence"], errors["seasonal persistence"])
    assert (model.season_, model.gaps_) == (season, gaps)


@pytest.mark.parametrize(
    "trend",
    [lambda t: 3 * t, lambda t: 0.01 * t**2, lambda t: 10 * 1.015**t],
    ids=["line", "square", "growth"],
)
def test_a_trend_is_followed_out_of_the_training_range(trend):
    times = np.arange(330)
    series = trend(times) + 5 * np.sin(times * np.pi / 6) + 0.1 * NOISE[:330]
    ahead = qr.ReservoirForecaster(SMALL, horizon=30).fit(series[:300]).forecast()
    assert abs(ahead.forecast - series[300:]).max() < 0.05 * (series[-1] - series[299])


def test_chaos_is_forecast_far_better_than_by_a_linear_model():
    errors = (
        qr.ReservoirForecaster(horizon=20).fit(qr.mackey_glass(steps=3000).inputs[::3]).backtest_
    )
    assert errors.loc["reservoir"].item() < 0.5 * errors.loc["linear autoregression"].item()


def test_intervals_have_a_random_walks_width():
    ahead = qr.ReservoirForecaster(SMALL, horizon=9).fit(NOISE.cumsum()).forecast(0.9)
    assert_allclose((ahead.upper - ahead.lower) / 2, 1.645 * np.sqrt(np.arange(1, 10)), rtol=0.3)


def test_no_future_value_changes_a_backtests_forecast():
    series = NOISE[:400, None].cumsum(axis=0)
    series[[100, 290, 300, 301]] = np.nan
    altered = np.concatenate([series[:300], 50 + series[300:]])
    for differenced in (False, True):
        loops = fit_loops(
            series[:250],
            lambda seen: Bank.fitted(SMALL, seen, 0.9),
            None,
            [Design(differenced, 4, 1e-5)],
        )
        ours, other = (
            rolling_forecasts(loops, None, values, [270, 300], 5) for values in (series, altered)
        )
        assert_array_equal(ours, other)
        assert_array_equal(ours[:, 1:], rolling_forecasts(loops, None, series[:300], [300], 5))


def test_several_series_trailing_gaps_and_saving(tmp_path):
    times = np.arange(124)
    frame = pd.DataFrame(
        {"a": np.sin(times / 2), "b": 7.0}, pd.period_range("2010-01", periods=124, freq="M")
    )
    given = frame.iloc[:120].copy()
    given.iloc[-2:] = np.nan
    model = qr.ReservoirForecaster(SMALL, horizon=4).fit(given)
    ahead = model.forecast()
    pd.testing.assert_frame_equal(
        ahead.xs("forecast", axis=1, level=1), frame.iloc[120:], atol=1e-3
    )
    qr.save_model(model, tmp_path / "m.json")
    pd.testing.assert_frame_equal(qr.load_model(tmp_path / "m.json").forecast(), ahead)


@pytest.mark.parametrize(
    "whole",
    [
        *(
            pd.date_range("2023-01-01", periods=203, freq=f)
            for f in ("15min", "D", "B", "W", "MS", "ME", "QS", "YE")
        ),
        *(
            pd.date_range("2023-03-01", periods=203, freq=f, tz="Europe/Berlin")
            for f in ("D", "6h")
        ),
        pd.Index(np.arange(203) * 5, name="t"),
        pd.Index(np.arange(203) / 4),
    ],
    ids=lambda index: str(getattr(index, "freqstr", index.dtype)),
)
def test_times_are_completed_and_continued(whole):
    table = on_grid(pd.DataFrame({"y": 1.0}, whole[:200].delete([5, 50, 51])[::-1]))
    assert table.y.isna().sum() == 3
    assert list(continued(table.index, 3)) == list(whole[200:])


@pytest.mark.parametrize(
    ("series", "message"),
    [
        (np.ones(20), "needs 50"),
        (pd.Series(1.0, [0, 1, 1, 2]), "its own time"),
        (pd.Series(1.0, [0, 1, 2, 3, 4.5, 5.5]), "evenly spaced"),
        (pd.Series(1.0, list("abc")), "dates or numbers"),
    ],
)
def test_bad_series_are_refused(series, message):
    with pytest.raises(ValueError, match=message):
        qr.ReservoirForecaster().fit(series)


@pytest.mark.parametrize(
    ("values", "advice"), [(29, "a longer series"), (96, "a horizon of at most 19")]
)
def test_a_short_series_gets_advice_that_works(values, advice):
    with pytest.raises(ValueError, match=advice):
        qr.ReservoirForecaster(horizon=20).fit(np.sin(np.arange(values)))
