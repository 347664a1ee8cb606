"""The time of an estimator's fit."""

from functools import partial

import numpy as np
from forecasts import santa_fe
from statsmodels import datasets
from timing import duration, header, row, timed

import qrecall as qr


def main():
    rng, smooth = np.random.default_rng(0), qr.mackey_glass(steps=100_001).inputs[:, None]
    noise, wide = rng.random((100_001, 1)), rng.random((201, 2000))
    co2 = datasets.co2.load_pandas().data

    def regressor(x, rows):
        return partial(qr.ReservoirRegressor().fit, x[:rows], x[1 : rows + 1, 0])

    def forecaster(series, horizon):
        return partial(qr.ReservoirForecaster(horizon=horizon).fit, series)

    header("Fit", "Time")
    for label, work in {
        "Santa Fe, with its predictions": partial(santa_fe, 0),
        "regressor, 2,000 noisy rows": regressor(noise, 2000),
        "regressor, 2,000 smooth rows": regressor(smooth, 2000),
        "regressor, 100,000 noisy rows": regressor(noise, 100_000),
        "regressor, 100,000 smooth rows": regressor(smooth, 100_000),
        "regressor, 200 rows of 200 columns": regressor(wide[:, :200], 200),
        "forecaster, 60 values, 12 ahead": forecaster(noise[:60].cumsum(), 12),
        "forecaster, 120 values, 18 ahead": forecaster(noise[:120].cumsum(), 18),
        "forecaster, CO2, 10 ahead": forecaster(co2, 10),
        "forecaster, Mackey-Glass, 20 ahead": forecaster(smooth[:6000:3], 20),
        "forecaster, 100,000 values, 10 ahead": forecaster((noise - 0.5).cumsum(), 10),
    }.items():
        row(label, duration(timed(work)[0]))
