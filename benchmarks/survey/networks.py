"""The Potts network."""

import numpy as np

import qrecall as qr
from survey.inputs import drawn, later, network, prepared


def evolution(sites, method="Exact", time=5, **options):
    net = network(sites, **options)
    return qr.evolve(net, net.patterns[0], np.linspace(0, time, 11), getattr(qr, method)())


def evolving(method, **options):
    return later(lambda sites: evolution(sites, method, **options))


def circuit(sites):
    net = network(sites)
    return qr.to_circuit(net, net.patterns[0], time=1)


def diagram(side):
    return qr.phase_diagram(2, np.linspace(0.1, 2.5, side), np.linspace(0, 2, side))


def recalled(side, **options):
    images = list(qr.sample_images(side).values())
    memory = qr.AssociativeMemory.from_images(images)
    return memory, memory.recall(images[0][::-1], **options)


def recalled_word(count):
    letters = np.random.default_rng(count).choice(list("abcdefghijklmnop"), (count, 60))
    words = ["".join(word) for word in letters]
    qr.AssociativeMemory.from_strings(words).recall("?????" + words[0][5:])


JOBS = {
    "`evolve`; qutrits": (evolving("Exact"), 3, 9),
    "`evolve`, three patterns; qutrits": (evolving("Exact", patterns=3), 3, 7),
    "`evolve`, one pattern; qutrits": (evolving("Exact", patterns=1), 4, 18),
    "`evolve` on `Aer`; qutrits": (evolving("Aer", time=1), 2, 4),
    "`evolve`, `Trajectories`; qutrits": (evolving("Trajectories"), 3, 9),
    "`evolve`, `MeanField`; sites": (evolving("MeanField", patterns=20), 100, 10**5),
    "`evolve`, `Classical`; sites": (evolving("Classical", drive=0), 100, 10**5),
    "`to_circuit` of a network; qutrits": (later(circuit), 3, 16),
    "`stationary_state`; qutrits": (later(lambda n: qr.stationary_state(network(n))), 3, 7),
    "`relaxation_rates`; qutrits": (later(lambda n: qr.relaxation_rates(network(n))), 3, 5),
    "`lindblad_operators`; qutrits": (later(lambda n: qr.lindblad_operators(network(n))), 3, 11),
    "`free_energy`; temperatures": (
        later(lambda n: qr.free_energy(np.linspace(0, 3, n))),
        3,
        10**4,
    ),
    "`phase_diagram`; points a side": (later(diagram), 3, 24),
    "`AssociativeMemory.recall`; pixels a side": (later(recalled), 24, 240),
    "`AssociativeMemory.recall` with a drive; pixels a side": (
        later(lambda n: recalled(n, drive=0.1)),
        24,
        100,
    ),
    "`AssociativeMemory.from_strings`; strings": (later(recalled_word), 5, 800),
    "`retrieval_curve`; sites": (
        later(lambda n: qr.retrieval_curve(network(n, 20, 0))),
        200,
        10**4,
    ),
    "`retrieval_curve` with a drive; sites": (
        later(lambda n: qr.retrieval_curve(network(n, 5, 0.1), trials=5)),
        50,
        1000,
    ),
    "`storage_capacity`; sites": (later(lambda n: qr.storage_capacity(3, n)), 200, 1000),
    "`plot_evolution`; sites": (
        prepared(lambda n: evolution(n, "MeanField"), lambda made: drawn(qr.plot_evolution(made))),
        10,
        10**4,
    ),
    "`plot_phases`; points a side": (
        prepared(diagram, lambda made: drawn(qr.plot_phases(made))),
        3,
        8,
    ),
    "`plot_recall`; pixels a side": (
        prepared(recalled, lambda made: drawn(qr.plot_recall(*made))),
        24,
        240,
    ),
    "`plot_retrieval`; trials": (
        prepared(
            lambda n: qr.retrieval_curve(network(100, 5, 0), trials=n),
            lambda made: drawn(qr.plot_retrieval(made)),
        ),
        3,
        100,
    ),
}
