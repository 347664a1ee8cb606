"""Forecast errors on public series."""

import numpy as np
from reservoirpy import datasets as chaotic
from reservoirpy import mat_gen, nodes
from sklearn.ensemble import VotingRegressor
from statsmodels import datasets
from timing import header, row

import qrecall as qr
from qrecall.tasks.forecasting.bank import Bank


def santa_fe(seed):
    """One step ahead. Points 0 to 1,399 tune and train; 1,400 to 1,999 are only scored."""
    x = chaotic.santafe_laser()[:2000].astype(float)
    # The design was chosen on points 0 to 1,399 too: amplitudes, and four banks averaged.
    amplitude, banks = np.sqrt(x), []
    for index, (sites, loss) in enumerate([(1, 0.04), (2, 0.01)] * 2):
        options = {"virtual_nodes": 2, "input_sites": sites, "loss": loss}
        bank = qr.Ensemble("qubit", size=32, seed=4 * seed + index, **options)
        banks.append((f"bank{index}", qr.ReservoirRegressor(bank, continues=True)))
    model = VotingRegressor(banks).fit(amplitude[:1399], amplitude[1:1400, 0])
    return np.mean((model.predict(amplitude[1399:1999]) ** 2 - x[1400:, 0]) ** 2) / x[1400:].var()


class EchoStateBank:
    """reservoirpy's network in place of the reservoirs, with as many features."""

    def __init__(self, series):
        bank = Bank.fitted(None, series, 0.9)
        self.scaled, self.units = bank.scaled, len(bank.feature_names)

    def start(self, _):
        self.network = nodes.Reservoir(
            self.units,
            sr=0.9,
            Win=mat_gen.uniform,
            input_connectivity=1.0,
            bias=np.random.default_rng(0).uniform(-0.5, 0.5, self.units),
            seed=0,
        )
        return self

    def feed(self, series):
        return self.network.run(self.scaled(series)) if len(series) else None

    skip = feed

    def hold(self, values, steps):
        self.feed(np.tile(values, (steps, 1)))

    def checkpoint(self):
        saved = dict(self.network.state)
        return lambda: setattr(self.network, "state", dict(saved))


class EchoStateForecaster(qr.ReservoirForecaster):
    def _bank(self, series):
        return EchoStateBank(series)


def main():
    names = "reservoir", "linear autoregression", "seasonal persistence", "persistence"
    header("Series, horizon", *names, "echo state network")
    sunspots, co2 = (source.load_pandas().data for source in (datasets.sunspots, datasets.co2))
    for label, series, horizon in [
        ("sunspots", sunspots.set_index("YEAR"), 10),
        ("CO2", co2, 10),
        ("CO2", co2, 52),
        ("Mackey-Glass", qr.mackey_glass(steps=6000).inputs[::3], 20),
    ]:
        ours, echo = (
            kind(horizon=horizon).fit(series).backtest_.iloc[:, 0]
            for kind in (qr.ReservoirForecaster, EchoStateForecaster)
        )
        row(
            f"{label}, {horizon}",
            *(f"{error:.3g}" for error in (*ours[list(names)], echo["reservoir"])),
        )
    errors = [santa_fe(seed) for seed in range(10)]
    spread = f"{min(errors):.4f} to {max(errors):.4f}"
    print(f"\nSanta Fe laser: median {np.median(errors):.4f}, from {spread}")
