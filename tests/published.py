"""Memory capacities of four sites at delays 1 to 8, and the protocol behind them.

The values are from the data of Llodrà, Charalambous, Giorgi and Zambrini
(gllodra12/Benchmarking_QRC, MIT licence, © 2022 Guillem).
"""

import numpy as np

import qrecall as qr
from qrecall.reservoirs import readout

# fmt: off
BY_SEED = {
    ("qubit", 1): [
        0.804122345721, 0.522775125815, 0.572123426736, 0.183884215165,
        0.135029057420, 0.122226456244, 0.146694648557, 0.086612612884,
    ],
    ("qubit", 2): [
        0.897360019662, 0.846248643756, 0.573511808276, 0.191569971699,
        0.148962553833, 0.128592084309, 0.072307387384, 0.039829136805,
    ],
    ("fermion", 1): [
        0.808265549680, 0.643435500840, 0.670542927953, 0.565404400074,
        0.492173552836, 0.325056516356, 0.345992751497, 0.473228462086,
    ],
    ("fermion", 10): [
        0.981667593633, 0.899860264682, 0.737218187909, 0.467242417493,
        0.265937521539, 0.316665464559, 0.233205590456, 0.232248614587,
    ],
}
QUARTILES = {
    "qubit": [
        [0.8283, 0.5692, 0.3538, 0.2216, 0.1407, 0.0941, 0.0637, 0.0434],
        [0.8862, 0.6647, 0.4459, 0.2872, 0.1864, 0.1272, 0.0906, 0.0651],
        [0.9237, 0.7467, 0.5382, 0.3573, 0.2418, 0.1644, 0.1199, 0.0894],
    ],
    "fermion": [
        [0.8695, 0.7694, 0.6303, 0.4739, 0.3675, 0.2777, 0.2065, 0.1482],
        [0.9640, 0.8966, 0.7971, 0.6533, 0.5106, 0.3967, 0.3059, 0.2337],
        [0.9862, 0.9484, 0.8789, 0.7722, 0.6519, 0.5199, 0.4147, 0.3196],
    ],
}
# fmt: on


def capacity(statistics, seed, delay):
    draw = np.random.RandomState(seed).random_sample
    couplings = np.diag(draw(4))
    couplings[np.triu_indices(4, 1)] = draw(6)
    reservoir = qr.Reservoir(statistics, couplings + np.triu(couplings, 1).T)
    washout = draw(3000 if statistics == "fermion" else 1000)
    train, test = draw(1200 + delay), draw(300 + delay)
    fed = np.concatenate([washout, train[delay:], test[delay:]])
    if statistics == "qubit":
        # Their qubits count |0⟩ as occupied.
        run = qr.simulate(reservoir, 1 - fed, initial=[1] * 4)
    else:
        run = qr.simulate(reservoir, fed)
    targets = np.concatenate([train[:-delay], test[:-delay]])
    return readout.capacity(run.features[len(washout) :], targets[:, None], 1200).item()
