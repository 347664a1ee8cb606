"""Clean chaos: Lorenz-63, and Mackey-Glass against a grid-tuned echo state network."""

import warnings
from itertools import product

import numpy as np
from reservoirpy import mat_gen, nodes
from scipy.integrate import solve_ivp
from scipy.linalg import LinAlgWarning
from timing import header, row

import qrecall as qr

TRAIN, TEST, SETTLING = 2000, 1000, 200
STEP, LYAPUNOV_EXPONENT = 0.02, 0.9056
GRID = list(product((0.6, 0.9, 1.2), (0.3, 0.6, 1.0), (0.3, 0.6, 1.2)))
"""Spectral radius, leak rate and input scale."""
RIDGES = 1e-4, 1e-6, 1e-8, 1e-10, 1e-11, 1e-12, 1e-13


def lorenz_valid_time(seed):
    """Lyapunov times until the error's norm passes 0.4 of the norm of the three spreads."""

    def flow(_, v):
        return 10 * (v[1] - v[0]), v[0] * (28 - v[2]) - v[1], v[0] * v[1] - 8 / 3 * v[2]

    start = np.random.default_rng(seed).normal([1, 1, 20])
    times = 20 + STEP * np.arange(3600)
    series = solve_ivp(flow, (0, times[-1]), start, "DOP853", times, rtol=1e-12, atol=1e-12).y.T
    ahead = qr.ReservoirForecaster().fit(series[:2100]).forecast(horizon=1500)
    errors = np.linalg.norm(ahead.xs("forecast", axis=1, level=1) - series[2100:], axis=1)
    lost = errors > 0.4 * np.linalg.norm(series.std(axis=0))
    return np.argmax([*lost, True]) * STEP * LYAPUNOV_EXPONENT


class EchoState:
    """reservoirpy's network and ridge, which also reads the input."""

    def __init__(self, series, features, settings, seed):
        radius, leak, scale = settings
        self.network = nodes.Reservoir(
            features - 1,
            sr=radius,
            lr=leak,
            input_scaling=scale,
            Win=mat_gen.uniform,
            input_connectivity=1.0,
            bias=np.random.default_rng(seed).uniform(-0.5, 0.5, features - 1),
            seed=seed,
        )
        self.centre, self.half = np.mean(series[:TRAIN]), np.ptp(series[:TRAIN]) / 2
        inputs = (series[:, None] - self.centre) / self.half
        self.table = np.hstack([self.network.run(inputs), inputs])

    def trained(self, targets, rows, ridge):
        # The grid goes past what the peer's solver resolves, so as not to hold it back.
        with warnings.catch_warnings(action="ignore", category=LinAlgWarning):
            readout = nodes.Ridge(ridge).fit(
                self.table[SETTLING:rows], targets[SETTLING:rows, None]
            )
        return lambda table: table @ readout.Wout[:, 0] + readout.bias[0]

    def closed_loop(self, read, origin, horizon):
        features, found = self.table[origin - 1], []
        self.network.state = {"out": features[:-1].copy()}
        for _ in range(horizon):
            found.append(read(features).clip(-10, 10))
            value = np.array([(found[-1] - self.centre) / self.half])
            features = np.append(self.network.step(value), value)
        return found


def tuned_error(series, targets, features, seed, error):
    """The test error of the settings that do best on the last fifth of the training rows."""
    split, best = TRAIN * 4 // 5, (np.inf, None, None)
    for settings in GRID:
        network = EchoState(series, features, settings, seed)
        for ridge in RIDGES:
            try:
                found = error(network, network.trained(targets, split - 1, ridge), split, TRAIN, 10)
            except np.linalg.LinAlgError:
                continue
            best = (found, network, ridge) if found < best[0] else best
    _, network, ridge = best
    return error(network, network.trained(targets, TRAIN - 1, ridge), TRAIN, TRAIN + TEST, 40)


def rms(errors):
    return np.sqrt(np.mean(np.square(errors)))


def direct(seed):
    task = qr.mackey_glass(steps=TRAIN + TEST, seed=seed)
    x, y = task.inputs, task.targets
    model = qr.ReservoirRegressor().fit(x[:TRAIN, None], y[:TRAIN])
    ours, features = rms(model.predict(x[TRAIN:, None]) - y[TRAIN:]), model.readout_.coef_.size

    def error(network, read, first, end, _):
        return rms(read(network.table[first:end]) - y[first:end])

    return ours, tuned_error(x, y, features, seed, error), features


def closed_loop(seed, stride, horizon):
    x = qr.mackey_glass(steps=stride * (TRAIN + TEST), seed=seed).inputs[::stride]

    def origins(first, end, count):
        return np.linspace(first, end - horizon, count).astype(int)

    model, misses = qr.ReservoirForecaster(horizon=horizon).fit(x[:TRAIN]), []
    for origin in origins(TRAIN, TRAIN + TEST, 40):
        if len(newer := x[len(model.series_) : origin]):
            model.update(newer)
        misses.append(model.forecast().forecast - x[origin : origin + horizon])
    features = len(model.blends_[0].models["reservoir"].weights)

    def error(network, read, *stretch):
        pairs = [
            (network.closed_loop(read, k, horizon), x[k:][:horizon]) for k in origins(*stretch)
        ]
        return rms([np.subtract(*pair) for pair in pairs])

    return rms(misses), tuned_error(x, np.roll(x, -1), features, seed, error), features


def main(starts=range(10), seeds=range(5)):
    times = [lorenz_valid_time(seed) for seed in starts]
    listed = ", ".join(f"{time:.1f}" for time in sorted(times))
    print(f"Lorenz-63: a median of {np.median(times):.1f} Lyapunov times, of {listed}\n")
    header("Mackey-Glass", "Features", "qrecall", "Echo state network", "Ratio", "Its range")
    for label, run in {
        "direct, 10 ahead": direct,
        "closed loop, every third sample, 1 to 20 ahead": lambda seed: closed_loop(seed, 3, 20),
        "closed loop, 1 to 84 ahead": lambda seed: closed_loop(seed, 1, 84),
    }.items():
        ours, theirs, features = np.transpose([run(seed) for seed in seeds])
        ratios = ours / theirs
        errors = (f"{np.median(each):.1e}" for each in (ours, theirs))
        spread = f"{ratios.min():.2f} to {ratios.max():.2f}"
        row(label, f"{np.median(features):.0f}", *errors, f"{np.median(ratios):.2f}", spread)
