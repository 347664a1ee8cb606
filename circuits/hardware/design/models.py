"""What an experiment runs, before a chip is chosen: the scripts, and which rows each run serves."""

from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from qiskit import QuantumCircuit

from qrecall.circuits.hardware.design.script import (
    CLOSING,
    OPENING,
    Part,
    Script,
    step_angles,
    step_parts,
)
from qrecall.circuits.hardware.design.windows import needed_window, window_error
from qrecall.circuits.lowering.blocks import Blocks, opening
from qrecall.circuits.measurement import protocols
from qrecall.circuits.measurement.modes import turning
from qrecall.circuits.measurement.protocols import Protocol, Window
from qrecall.circuits.measurement.settings import Measuring, Setting, measuring_of
from qrecall.circuits.potts.gates import NetworkGates, checked_trotter
from qrecall.circuits.synthesis.bosons.cut import on_common_levels, pointing_to_splitters
from qrecall.circuits.synthesis.step import Piece, Synthesis, require_gates
from qrecall.reservoirs._support.arrays import Floats, Integers
from qrecall.reservoirs._support.quotas import require_memory
from qrecall.reservoirs.model.cycle import Cycle
from qrecall.reservoirs.model.observables import ObservableSet
from qrecall.reservoirs.model.operators import projector
from qrecall.reservoirs.potts.evolution import Request

_ANGLE_BYTES = 64
"""As a Python number and as JSON."""


class Trunk(NamedTuple):
    """A run up to its last measurement, made once for each row of `angles`."""

    keys: list[Hashable]
    node: int
    times: Integers
    """[row, reading]: the row of features that each reading adds to."""
    angles: Floats


class Design(NamedTuple):
    scripts: list[Script]
    columns: Integers
    """[member, its angle]: the place among a step's angles."""
    trunks: list[Trunk]
    endings: list[Hashable]
    """For each setting, the part that follows a trunk."""
    measuring: Measuring
    names: tuple[str, ...]
    steps: int
    protocol: Protocol
    known: dict[str, Any]
    """For the report."""
    gates: int
    """Roughly, in all of one region's circuits."""
    cycles: Sequence[Cycle] = ()
    start: Integers | None = None
    strength: float = 1.0
    """Of the measurement that the features come from."""
    step: Sequence[Hashable] = ()
    """The parts of one step."""

    def require_size(self, regions: int) -> None:
        _require_gates(self.gates * regions)


def _require_gates(logical: int) -> None:
    # The device's instructions and delays are about three times as many.
    advice = "pass a shorter window, fewer inputs, copies or observables, or a larger tolerance"
    require_gates(3 * logical, advice)


def for_reservoirs(
    cycles: Sequence[Cycle],
    inputs: Floats,
    start: Integers,
    synthesis: Synthesis,
    protocol: Protocol | None,
    window: Window,
    skip: int = 0,
) -> Design:
    """For `inputs[member or all, step, column]`. Restarts leave out the first `skip` steps."""
    models, cycles = cycles, on_common_levels(cycles, synthesis)
    first, steps = cycles[0], inputs.shape[1]
    first.space.require_levels(start)
    protocol, measuring = protocols.chosen(first, protocol, window)
    is_online, nodes = protocol == "online", first.nodes
    window = None if is_online else needed_window(models, window)
    fed = [inputs[k % len(inputs)] for k in range(len(cycles))]
    cycles = [cycle.reaching(own) for cycle, own in zip(cycles, fed, strict=True)]
    length = min(window or steps, steps)
    runs = 1 if is_online else len(measuring.settings) * nodes
    require_memory(
        _ANGLE_BYTES * inputs.size * (1 if is_online else runs * length),
        f"an experiment with {steps:,} inputs",
        "pass fewer inputs or a shorter window",
    )
    padded = length < steps and not start.any() and all(map(_rests_in_vacuum, cycles))
    rounds = 1 if is_online or padded else min((length + 1) // 2, steps - skip)
    scripts, errors, gates = [], [], 0
    for cycle in cycles:
        step = synthesis.step(cycle)
        blocks = Blocks.of(cycle, step)
        gates = max(gates, runs * length * (rounds * blocks.step_size(nodes) + len(blocks.leave)))
        with pointing_to_splitters(cycle):
            _require_gates(gates)
        parts = step_parts(blocks, cycle, len(measuring.settings[0].qubits) * is_online)
        parts[OPENING] = Part(opening(step, start, blocks.qubits))
        parts |= _endings(blocks.leave, [] if is_online else measuring.settings, step.frame)
        scripts.append(Script(parts))
        errors.append(step.details["error"])
    angles, columns = _angles(cycles, fed)
    whole = [("whole", node) for node in range(nodes)]
    if is_online:
        times = np.repeat(np.arange(steps), nodes)[None]
        trunks = [Trunk([OPENING, *whole * steps], 0, times, angles.reshape(1, -1))]
    else:
        trunks = list(_restarts(angles, whole, length, padded, skip))
    gaps: Any = [window_error(c, own, length, start) for c, own in zip(models, fed, strict=True)]
    known = {
        "window": window and length,
        "window_error": None if None in gaps else float(np.sqrt(np.mean(np.square(gaps)))),
        "synthesis_error": max(errors),
    }
    return Design(
        scripts,
        columns,
        trunks,
        [CLOSING] if is_online else list(range(len(measuring.settings))),
        measuring,
        first.feature_names,
        steps,
        protocol,
        known,
        gates,
        cycles,
        start,
        first.channel.strength if is_online else 1.0,
        whole,
    )


def _rests_in_vacuum(cycle: Cycle) -> bool:
    """Whether a step with angles of 0 leaves the vacuum as it is."""
    return cycle.conserves_number and cycle.replace.sites > 0 and cycle.channel.basis == "z"


def _angles(cycles: Sequence[Cycle], inputs: Sequence[Floats]) -> tuple[Floats, Integers]:
    """[step, angle], and each member's columns. Members with the same angles share them."""
    own = [step_angles(cycle, fed) for cycle, fed in zip(cycles, inputs, strict=True)]
    if len({each.shape for each in own}) > 1:
        raise ValueError(
            "members must have the same kind of input, since they share their angles: give each "
            "kind an experiment of its own"
        )
    distinct = {each.tobytes(): each for each in own}
    places, width = list(distinct), own[0].shape[1]
    columns = [places.index(each.tobytes()) * width + np.arange(width) for each in own]
    return np.hstack(list(distinct.values())), np.array(columns)


def _endings(
    leave: QuantumCircuit, settings: Sequence[Setting], frame: Sequence[Piece] = ()
) -> dict[Hashable, Part]:
    """By the settings' numbers. A turn of the modes joins the gates that leave the basis."""
    empty = QuantumCircuit(leave.num_qubits)
    parts: dict[Hashable, Part] = {CLOSING: Part(empty)}
    for index, setting in enumerate(settings):
        joined = None if setting.modes is None else turning(setting.modes, frame)
        circuit = leave.compose(setting.rotations(leave.num_qubits)) if joined is None else joined
        parts[index] = Part(empty.compose(circuit), measured=setting.qubits)
    return parts


def _restarts(
    angles: Floats, whole: Sequence[Hashable], window: int, padded: bool, skip: int
) -> Iterator[Trunk]:
    """Each step from the start state, through the `window` newest inputs or all that there are.

    Where angles of 0 leave the start as it is, the first steps are `padded` with such angles, and
    one circuit serves every step.
    """
    padding, width = (window - 1) * padded, angles.shape[1]
    angles = np.pad(angles, ((padding, 0), (0, 0)))
    for length in range(min(padding + skip + 1, window), window + 1):
        fed = angles if length == window else angles[:length]
        windows = sliding_window_view(fed.ravel(), length * width)[::width]
        times = length - 1 - padding + np.arange(len(windows))
        kept = slice(max(0, skip - times[0]), None)
        for node in range(len(whole)):
            keys = [OPENING, *[*whole] * (length - 1), *whole[:node], ("to", node)]
            yield Trunk(keys, node, times[kept, None], windows[kept])


def for_network(request: Request, synthesis: Synthesis, room: float) -> Design:
    """A run from the cue for each time, whose features are the overlaps, for `room` qubits."""
    network = request.network
    gates = NetworkGates(request, checked_trotter(synthesis), channels=False, most_qubits=room)
    scale = network.sites * (network.levels - 1)
    overlaps: Any = tuple(
        sum(int(u) / scale * projector(*where) for where, u in np.ndenumerate(matches))
        for matches in np.moveaxis(network.matches, 2, 0)
    )
    names = tuple(f"m{index}" for index in range(len(overlaps)))
    measuring = measuring_of("boson", gates.code, ObservableSet(names, overlaps))
    parts = _endings(QuantumCircuit(gates.qubits), measuring.settings)
    parts[OPENING] = Part(gates.cue(request.start))
    parts |= {stretch: Part(gates.once(stretch)) for stretch in dict.fromkeys(gates.stretches)}
    trunks, keys, size, total = [], list[Hashable]([OPENING]), 0, 0
    for time, stretch in enumerate(gates.stretches):
        size += stretch.repetitions * len(parts[stretch].circuit)
        total += size
        require_gates(3 * total, "pass earlier or fewer times, fewer sites, or a larger tolerance")
        keys = keys + [stretch] * stretch.repetitions
        trunks.append(Trunk(keys, 0, np.array([[time]]), np.empty((1, 0))))
    return Design(
        [Script(parts)],
        np.zeros((1, 0), int),
        trunks,
        list(range(len(measuring.settings))),
        measuring,
        names,
        len(request.times),
        "restarting",
        {"window": None, "synthesis_error": gates.formula.error},
        total,
    )
