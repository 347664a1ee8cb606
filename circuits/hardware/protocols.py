"""An experiment's circuits before their last measurement, and the rows of features each serves."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter

from qrecall.circuits.lowering.blocks import Blocks
from qrecall.reservoirs import readout
from qrecall.reservoirs._support.arrays import Floats, Integers
from qrecall.reservoirs.model.reservoir import Reservoir
from qrecall.reservoirs.simulation import simulate

LARGEST_MEASURED = 2**10
LONGEST_WINDOW = 64
REMEMBERED = 0.1
"""The memory capacity from which an input is worth its gates."""


class Trunk(NamedTuple):
    circuit: QuantumCircuit
    node: int
    times: Integers
    angles: Floats


def remembered_window(reservoir: Reservoir) -> int:
    """The newest inputs, back to the last one that a linear readout still recalls."""
    if (reservoir.site_levels or 0) ** reservoir.sites > LARGEST_MEASURED:
        raise ValueError(
            f"the memory of more than {LARGEST_MEASURED} states takes too long to measure: pass "
            "window, for example window=8"
        )
    train = max(1000, 10 * len(reservoir.feature_names))
    inputs = np.random.default_rng(0).random(200 + train + 500)
    features = simulate(reservoir, inputs).features[200:]
    targets = inputs[np.arange(200, len(inputs))[:, None] - np.arange(LONGEST_WINDOW)]
    recalled = np.flatnonzero(readout.capacity(features, targets, train) > REMEMBERED)
    return int(recalled.max(initial=0)) + 1


def window_error(
    reservoir: Reservoir, inputs: Floats, window: int, start: Integers
) -> float | None:
    """How far restarts take the features from those of one long run: RMS, over a few steps."""
    if window >= len(inputs):
        return 0.0
    if (reservoir.site_levels or 0) ** reservoir.sites > LARGEST_MEASURED:
        return None
    whole = simulate(reservoir, inputs[: window + 100], initial=start).features
    ends = np.unique(np.linspace(window + 1, len(whole), 10).astype(int))
    restarted = [
        simulate(reservoir, inputs[k - window : k], initial=start).features[-1] for k in ends
    ]
    return float(np.sqrt(np.mean((restarted - whole[ends - 1]) ** 2)))


def _parameters(steps: int, sites: int) -> list[list[Parameter]]:
    # Zero-padded, because OpenQASM 3 gives parameters back in the order of their names.
    digits = len(str(steps * sites - 1))
    return [
        [Parameter(f"angle_{k * sites + site:0{digits}}") for site in range(sites)]
        for k in range(steps)
    ]


def restarts(
    blocks: Blocks, opening: QuantumCircuit, angles: Floats, nodes: int, window: int, padded: bool
) -> Iterator[Trunk]:
    """Each step from the start state, through the `window` newest inputs or all that there are.

    An angle of 0 leaves the vacuum as it is. So from there the first steps can be `padded` with
    such angles, and one circuit serves every step.
    """
    padding, sites = (window - 1) * padded, angles.shape[1]
    angles = np.pad(angles, ((padding, 0), (0, 0)))
    circuit = QuantumCircuit(blocks.qubits, blocks.between.num_clbits).compose(opening)
    for length, parameters in enumerate(_parameters(window, sites), 1):
        fed = angles if length == window else angles[:length]
        windows = sliding_window_view(fed.ravel(), length * sites)[::sites]
        times = length - 1 - padding + np.arange(len(windows))[:, None]
        blocks.feed(circuit, parameters, 0)
        for node in range(nodes):
            blocks.evolve_to_next_node(circuit)
            if length > padding:
                yield Trunk(circuit.compose(blocks.leave), node, times, windows)
        blocks.measure(circuit, 0)


def running(blocks: Blocks, opening: QuantumCircuit, angles: Floats) -> Trunk:
    """One circuit that measures at every step and carries on."""
    circuit = QuantumCircuit(blocks.qubits, len(angles) * blocks.between.num_clbits).compose(
        opening
    )
    for step, parameters in enumerate(_parameters(*angles.shape)):
        blocks.feed(circuit, parameters, 1)
        blocks.measure(circuit, step)
    return Trunk(circuit, 0, np.arange(len(angles))[None], angles.reshape(1, -1))
