"""Whole runs against a plain NumPy script, both with their set-up and all their features."""

import oracles
from steps import uniform
from timing import ratio_header, ratio_row, timed

import qrecall as qr


def compare(label, steps, few=None, **options):
    """The script runs `few` steps; where that is not all of them, its time a step is scaled."""
    reservoir, inputs, few = qr.Reservoir.random(**options, seed=3), uniform(steps), few or steps
    repeats = 20 if steps * reservoir.site_levels**reservoir.sites < 2000 else 1
    qr.simulate(qr.Reservoir.random(**options, seed=4), inputs[:1], workers=1)
    ours, run = timed(lambda: qr.simulate(reservoir, inputs, workers=1), repeats)
    theirs, (features, _) = timed(lambda: oracles.run(reservoir, inputs[:few]), repeats)
    if few < steps:
        setting_up, _ = timed(lambda: oracles.run(reservoir, []), 1)
        theirs = setting_up + (theirs - setting_up) * steps / few
    difference = abs(run.features[:few] - features).max()
    ratio_row(f"{label}, {steps:,} steps", "NumPy script", theirs, ours, difference, 1e-9)


def main():
    ratio_header()
    for sites, steps, few in [
        (2, 10, 0),
        (4, 10, 0),
        (4, 100, 0),
        (6, 10, 0),
        (8, 10, 0),
        (10, 10, 3),
    ]:
        compare(f"{sites} qubits", steps, few, statistics="qubit", sites=sites)
    for sites, few in [(2, 2000), (3, 2000), (5, 1000), (6, 500), (8, 40)]:
        compare(f"{sites} fermions", 5000, few, statistics="fermion", sites=sites)
    compare("6 qubits, 10 virtual nodes", 5000, 100, statistics="qubit", sites=6, virtual_nodes=10)
    compare("3 bosons, 6 levels", 5000, 50, statistics="boson", sites=3, levels=6)
    compare("6 qubits, 2 input sites", 5000, 500, statistics="qubit", sites=6, input_sites=2)
