"""Capacities, studies, estimators, files and plots."""

from functools import partial

import numpy as np

import qrecall as qr
from survey.inputs import drawn, ensemble, later, prepared, reservoir, series, uniform


def on_ensembles(task, statistics="qubit", **options):
    return later(lambda size: getattr(qr, task)(ensemble(size, statistics, **options)))


def on_sites(task, statistics="qubit"):
    return later(lambda sites: getattr(qr, task)(reservoir(statistics, sites)))


def generating(task):
    return later(lambda steps: getattr(qr, task)(steps=steps))


def own_ensemble(size):
    def draw(rng):
        return qr.Reservoir("qubit", qr.random_couplings(4, "ring", seed=rng), loss=0.02)

    return qr.Ensemble.of(draw, size)


def swept_scores(points):
    scored = partial(qr.score, task=qr.narma(seed=points))
    qr.sweep(scored, ensemble(2), {"dt": range(1, points + 1)})


def record(rows):
    return qr.Record(uniform(rows), uniform(rows, 40))


def capacities(size):
    return qr.memory_capacity(ensemble(1)).isel(realization=[0] * size)


def saved_and_loaded(results):
    qr.save_results(results, "all.nc", overwrite=True)
    qr.load_results("all.nc")


def model_saved_and_loaded(model):
    qr.save_model(model, "model.json", overwrite=True)
    qr.load_model("model.json")


def regressor(rows):
    return qr.ReservoirRegressor().fit(series(rows)[:, None], uniform(rows))


def classified(count):
    qr.ReservoirClassifier().fit(uniform(count, 50), np.arange(count) % 2).predict(
        uniform(count, 50)
    )


def forecaster(rows):
    return qr.ReservoirForecaster().fit(series(rows))


def with_forecast(rows):
    import pandas as pd

    return pd.Series(series(rows)), forecaster(rows).forecast()


JOBS = {
    "`memory_capacity`; realizations": (on_ensembles("memory_capacity"), 10, 10**4),
    "`memory_capacity`; uncut boson realizations": (
        on_ensembles("memory_capacity", "boson"),
        10,
        3000,
    ),
    "`memory_capacity`; qubits": (on_sites("memory_capacity"), 3, 9),
    "`memory_capacity`, `Ensemble.of` with loss; realizations": (
        later(lambda n: qr.memory_capacity(own_ensemble(n))),
        3,
        200,
    ),
    "`memory_capacity` with `Shots`; realizations": (
        later(lambda n: qr.memory_capacity(ensemble(n), method=qr.Shots(1000))),
        3,
        200,
    ),
    "`memory_capacity` on `Aer`; realizations": (
        later(lambda n: qr.memory_capacity(ensemble(n), method=qr.Aer())),
        1,
        12,
    ),
    "`memory_capacity` of a `Record`; rows": (prepared(record, qr.memory_capacity), 1000, 10**6),
    "`parity_capacity`; realizations": (on_ensembles("parity_capacity"), 10, 3000),
    "`information_capacity`; steps": (
        later(lambda n: qr.information_capacity(reservoir("qubit"), n)),
        10**4,
        2 * 10**5,
    ),
    "`eigentasks`; qubits": (on_sites("eigentasks"), 3, 8),
    "`score`; virtual nodes": (
        later(lambda n: qr.score(reservoir("qubit", 5, virtual_nodes=n), qr.narma())),
        1,
        10,
    ),
    "`score`; realizations": (later(lambda n: qr.score(ensemble(n), qr.narma())), 3, 200),
    "`narma`; steps": (generating("narma"), 6000, 10**6),
    "`parity`; steps": (generating("parity"), 6000, 10**6),
    "`mackey_glass`; steps": (generating("mackey_glass"), 6000, 10**5),
    "`lorenz`; steps": (generating("lorenz"), 6000, 10**5),
    "`level_populations`; realizations": (
        on_ensembles("level_populations", "boson", levels=4),
        2,
        100,
    ),
    "`cutoff_error`; realizations": (
        later(lambda n: qr.cutoff_error(ensemble(n, "boson"), [3, 4, 5])),
        1,
        20,
    ),
    "`advise_cutoff`; sites": (on_sites("advise_cutoff", "boson"), 2, 4),
    "`echo_state_distance`; realizations": (on_ensembles("echo_state_distance"), 10, 1000),
    "`information_spreading`; realizations": (on_ensembles("information_spreading"), 10, 10**4),
    "`level_spacing_ratio`; Ising spins": (on_sites("level_spacing_ratio", "ising"), 6, 12),
    "`chain_correlations`; sites": (later(lambda n: qr.chain_correlations("fermion", n)), 5, 10),
    "`dynamics_within_steps`; sites": (
        later(lambda n: qr.dynamics_within_steps(reservoir("qubit", n), uniform(100))),
        4,
        9,
    ),
    "`sweep`; points": (
        later(lambda n: qr.sweep(qr.memory_capacity, ensemble(2), {"dt": range(1, n + 1)})),
        5,
        500,
    ),
    "`sweep` of `score`; points": (later(swept_scores), 2, 20),
    "`sweep` into a store; points": (
        later(
            lambda n: qr.sweep(
                qr.memory_capacity, ensemble(2), {"dt": range(1, n + 1)}, store=f"store{n}"
            )
        ),
        5,
        500,
    ),
    "`save_results` and `load_results`; realizations": (
        prepared(capacities, saved_and_loaded),
        100,
        10**5,
    ),
    "`save_results` as .csv; realizations": (
        prepared(capacities, lambda made: qr.save_results(made, "all.csv", overwrite=True)),
        100,
        10**5,
    ),
    "`save_model` and `load_model`; fermions": (
        prepared(lambda n: reservoir("fermion", n), model_saved_and_loaded),
        4,
        300,
    ),
    "`save_model` and `load_model`; a forecaster's rows": (
        prepared(forecaster, model_saved_and_loaded),
        300,
        10**4,
    ),
    "`ReservoirTransformer.fit_transform`; rows": (
        later(lambda n: qr.ReservoirTransformer().fit_transform(uniform(n, 3))),
        1000,
        10**5,
    ),
    "`ReservoirRegressor.fit`; rows": (later(regressor), 1000, 10**5),
    "`ReservoirClassifier`, fit and predict; sequences": (later(classified), 20, 2000),
    "`StaticTransformer.fit_transform`; rows": (
        later(lambda n: qr.StaticTransformer().fit_transform(uniform(n, 20))),
        100,
        50_000,
    ),
    "`ReservoirForecaster.fit`; rows": (later(forecaster), 300, 10**5),
    "`ReservoirForecaster.forecast`; horizon": (
        prepared(lambda n: (forecaster(500), n), lambda made: made[0].forecast(horizon=made[1])),
        10,
        10**4,
    ),
    "`ReservoirForecaster.update`; rows": (
        prepared(lambda n: (forecaster(500), n), lambda made: made[0].update(series(made[1]))),
        1,
        10**4,
    ),
    "`plot_memory`, `plot_curves`, `plot_bars`; realizations": (
        prepared(
            capacities,
            lambda made: [
                drawn(ax)
                for ax in (
                    qr.plot_memory(made),
                    qr.plot_curves(made, "delay"),
                    qr.plot_bars(made, "delay"),
                )
            ],
        ),
        100,
        10**5,
    ),
    "`plot_forecast`; rows": (
        prepared(with_forecast, lambda made: drawn(qr.plot_forecast(*made))),
        300,
        10**4,
    ),
}
