"""The models and data that the survey's jobs share."""

from functools import cache

import numpy as np

import qrecall as qr

SEED = 19


def later(work):
    """A job with no set-up: all that `work` does with its size is timed."""
    return lambda size: lambda: work(size)


def prepared(make, use):
    """A job that times only `use`, on what `make` builds from the size."""

    def job(size):
        made = make(size)
        return lambda: use(made)

    return job


def uniform(*shape):
    return np.random.default_rng(SEED).random(shape)


def series(rows):
    return np.sin(np.arange(rows) / 7) + 0.1 * uniform(rows)


def reservoir(statistics, sites=4, **options):
    return qr.Reservoir.random(statistics, sites, seed=SEED, **options)


def driven(sites, reset=(0,), **options):
    field = sum(qr.raising(k) + qr.lowering(k) for k in range(sites))
    return reservoir("ising", sites, dt=2.0, input=qr.Drive([field], reset), **options)


def ensemble(size, statistics="qubit", **options):
    return qr.Ensemble(statistics, size=size, seed=SEED, **options)


def network(sites, patterns=2, drive=0.5):
    return qr.PottsNetwork.random(patterns, sites, seed=SEED, temperature=0.8, drive=drive)


@cache
def fez():
    from qiskit_ibm_runtime.fake_provider import FakeFez

    return FakeFez()


def drawn(ax_or_figure):
    """A plot costs little until it is rendered."""
    ax_or_figure.figure.savefig("plot.png")
