"""Classical models to set a reservoir's score against.

Each gives its test predictions as [draw, step, target], from the inputs [step] or [step, column],
the targets that follow the washout, the number of training steps, and the number of features.
"""

from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import product

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.linalg import block_diag
lazy from reservoirpy import mat_gen, nodes

from qrecall.reservoirs import readout
from qrecall.reservoirs._support.arrays import Floats, frozen

_ECHO_STATE_DRAWS = 5
_ECHO_STATE_GRID = {"sr": (0.5, 0.9), "input_scaling": (0.1, 1.0, 3.0), "lr": (0.4, 1.0)}
_JOINED_UNITS = 200
"""Small networks run side by side as one, since their steps are nearly all Python."""
_Packed = tuple[bytes, tuple[int, ...]]


def _linear(inputs: Floats, targets: Floats, train: int, features: int) -> Floats:
    # A power of two loses no digit, and keeps inputs in a tiny unit from counting as rounding.
    columns = inputs.reshape(len(inputs), -1)
    _, exponents = np.frexp(abs(columns).max(axis=0))
    return _tuned(_delays(np.ldexp(columns, -np.minimum(exponents, 0)), train), targets, train)[
        None
    ]


def _echo_state(inputs: Floats, targets: Floats, train: int, features: int) -> Floats:
    columns = inputs.reshape(len(inputs), -1)
    known = columns[: -len(targets) + train]
    low, high = known.min(axis=0), known.max(axis=0)
    # A record's or a drive's inputs may be in any unit.
    rescaled = (columns - low) / np.where(high > low, high - low, 1)
    unit = np.where((low >= 0) & (high <= 1), columns, rescaled)
    draws = (_echo_states(unit, features, seed) for seed in range(_ECHO_STATE_DRAWS))
    return np.array([_tuned(networks, targets, train) for networks in draws])


BASELINES: dict[str, Callable[[Floats, Floats, int, int], Floats]] = {
    "linear": _linear,
    "echo_state": _echo_state,
}


def baseline(name: str, inputs: Floats, targets: Floats, train: int, features: int) -> Floats:
    """The latest are kept, since the points of a sweep mostly ask for the same ones."""
    data = [(np.asarray(each, float).tobytes(), each.shape) for each in (inputs, targets)]
    return _kept(name, data[0], data[1], train, features)


@lru_cache(maxsize=8)
def _kept(name: str, inputs: _Packed, targets: _Packed, train: int, features: int) -> Floats:
    fed, wanted = (np.frombuffer(raw).reshape(shape) for raw, shape in (inputs, targets))
    return frozen(BASELINES[name](fed, wanted, train, features))


def _tuned(candidates: Iterator[Floats], targets: Floats, train: int) -> Floats:
    """For each target, from the features that best predict the last fifth of the training data."""
    split, least, best = (
        train * 4 // 5,
        np.full(targets.shape[1], np.inf),
        np.zeros_like(targets[train:]),
    )
    for features in (whole[-len(targets) :] for whole in candidates):
        held_out = readout.predictions(features[:train], targets[:train], split)
        errors = ((held_out - targets[split:train]) ** 2).mean(axis=0)
        if (better := errors < least).any():
            best[:, better] = readout.predictions(features, targets[:, better], train)
            least[better] = errors[better]
    return best


def _delays(inputs: Floats, train: int) -> Iterator[Floats]:
    for count in (1, 2, 5, 10, 20, 50, 100):
        if count == 1 or count * inputs.shape[1] < train / 2:
            padded = np.pad(inputs, ((count - 1, 0), (0, 0)), "edge")
            yield sliding_window_view(padded, count, axis=0).reshape(len(inputs), -1)


def _echo_states(inputs: Floats, units: int, seed: int) -> Iterator[Floats]:

    signal, networks = 2 * inputs - 1, []
    for values in product(*_ECHO_STATE_GRID.values()):
        network = nodes.Reservoir(
            units,
            **dict(zip(_ECHO_STATE_GRID, values, strict=True)),
            # Dense, with a bias: its sparse defaults would cripple a network this small.
            Win=mat_gen.uniform,
            bias=np.random.default_rng(seed).uniform(-0.5, 0.5, units),
            input_connectivity=1.0,
            rc_connectivity=1.0,
            seed=seed,
        )
        network.initialize(signal)
        networks.append(network)
    together = max(1, _JOINED_UNITS // units)
    for first in range(0, len(networks), together):
        group = networks[first : first + together]
        joined = nodes.Reservoir(
            W=block_diag(*(network.W for network in group)),
            Win=np.vstack([network.Win for network in group]),
            bias=np.concatenate([network.bias for network in group]),
            lr=np.repeat([network.lr for network in group], units),
        )
        yield from np.split(joined.run(signal), len(group), axis=1)
