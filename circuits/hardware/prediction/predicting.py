"""Splits an experiment into each region's work, and has the cheapest simulator do it."""

from collections.abc import Iterator, Sequence

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction

from qrecall.circuits.gaussian.predicting import Gaussian
from qrecall.circuits.hardware.design.assembly import Segment
from qrecall.circuits.hardware.devices.noise import Noise
from qrecall.circuits.hardware.plan import ONES, Pub
from qrecall.circuits.hardware.planning import Built
from qrecall.circuits.hardware.prediction.protocols import Simulator, Stretch, Work
from qrecall.circuits.hardware.prediction.simulators import DensityMatrices, StateVectors
from qrecall.circuits.hardware.results.decoding import Estimate, estimate
from qrecall.circuits.hardware.results.tallies import Tally
from qrecall.reservoirs._support.arrays import Floats
from qrecall.reservoirs._support.quotas import TooLargeError

MOST_WORK = 10**13
"""Multiply-adds: about half an hour."""
_MOST_WORK_TO_BE_EXACT = 10**12


def built_in() -> list[Simulator]:
    return [DensityMatrices(), StateVectors(), Gaussian()]


def predicted(
    built: Built, simulators: Sequence[Simulator], seed: int | None, mitigate: bool
) -> Estimate:
    """Without a seed, the average."""
    regions, tallies = len(built.chip.regions), []
    gates = {
        s: _by_region(s) for program in built.programs for s in dict.fromkeys(program.segments)
    }
    for region in range(regions):
        rng = (
            None if seed is None else np.random.default_rng([seed, region, int(built.plan.key, 16)])
        )
        noise = Noise(built.chip.size, built.chip.region(region))
        stretches = {s: _stretch(s, own[region], region, noise) for s, own in gates.items()}
        works = list(_works(built, region, stretches, noise.readout_errors))
        costs, chosen = zip(*(_cheapest(simulators, work, rng) for work in works), strict=True)
        if regions * sum(costs) > MOST_WORK:
            raise TooLargeError(
                f"a prediction takes at most {MOST_WORK:.0e} multiplications; got "
                f"{regions * sum(costs):.0e}: predict fewer inputs, copies or shots"
            )
        whole = [t for s, work in zip(chosen, works, strict=True) for t in s.tallies(work, rng)]
        tallies.append(list(_by_pub(built, whole, noise.readout_errors, rng)))
    return estimate(built.plan, tallies, mitigate)


def _cheapest(
    simulators: Sequence[Simulator], work: Work, rng: np.random.Generator | None
) -> tuple[float, Simulator]:
    offers, reasons = [], []
    for simulator in simulators:
        try:
            offers.append((simulator.cost(work), simulator))
        except ValueError as refusal:
            reasons.append(str(refusal))
    if not offers and len(simulators) == 1:
        raise ValueError(
            f"simulator cannot predict this experiment. {reasons[0]}: leave simulator out"
        )
    if not offers:
        raise TooLargeError(
            f"nothing can predict a region of {work.qubits} qubits ({'; '.join(reasons)}): use "
            "fewer sites or levels"
        )
    exact = [offer for offer in offers if not getattr(offer[1], "is_approximate", False)]
    if rng is None:
        # Of the exact ones, only the first is sure to know the averages.
        return offers[0] if offers[0][1] is simulators[0] else offers[-1]
    affordable = [offer for offer in exact if offer[0] <= _MOST_WORK_TO_BE_EXACT]
    return min(affordable or offers, key=lambda offer: offer[0])


def _by_region(segment: Segment) -> list[list[CircuitInstruction]]:
    circuit, size = segment.circuit, segment.chip.size
    region = {qubit: k // size for k, qubit in enumerate(circuit.qubits)}
    gates: list[list[CircuitInstruction]] = [[] for _ in segment.chip.regions]
    for gate in circuit.data:
        gates[region[gate.qubits[0]]].append(gate)
    return gates


def _stretch(
    segment: Segment, gates: list[CircuitInstruction], region: int, noise: Noise
) -> Stretch:
    whole, size, read = segment.circuit, segment.chip.size, segment.readers.shape[1]
    bits = [*whole.clbits[region * read : (region + 1) * read], *whole.clbits[segment.read :]]
    qubits = whole.qubits[region * size : (region + 1) * size]
    circuit = QuantumCircuit.from_instructions(gates, qubits=qubits, clbits=bits)
    columns = dict(zip(whole.parameters, segment.columns.tolist(), strict=True))
    own = list(circuit.parameters)
    return Stretch(circuit, read, own, np.array([columns[p] for p in own], int), noise)


def _works(
    built: Built, region: int, stretches: dict[Segment, Stretch], flips: Floats
) -> Iterator[Work]:
    design, count = built.design, len(built.design.endings)
    cycle = design.cycles[region % len(design.cycles)] if design.cycles else None
    for index, trunk in enumerate(design.trunks):
        programs = built.programs[index * count : (index + 1) * count]
        yield Work(
            [stretches[segment] for segment in programs[0].segments[:-1]],
            [stretches[program.segments[-1]] for program in programs],
            trunk.angles,
            programs[0].firsts,
            flips,
            built.plan.shots,
            cycle,
            design.measuring.settings,
        )


def _by_pub(
    built: Built, whole: list[Tally], flips: Floats, rng: np.random.Generator | None
) -> Iterator[Tally]:
    """A circuit's rows may be split between jobs."""
    done = [0] * len(whole)
    for pub in built.plan.pubs:
        if pub.setting < 0:
            yield _calibration(pub, flips, built.plan.shots, rng)
            continue
        bits, counts = whole[pub.circuit]
        yield Tally(bits, counts[done[pub.circuit] :][: pub.times.size])
        done[pub.circuit] += pub.times.size


def _calibration(pub: Pub, flips: Floats, shots: int, rng: np.random.Generator | None) -> Tally:
    """Decoding takes each qubit by itself, so it is enough that its share of errors is right."""
    value = int(pub.setting == ONES)
    wrong = rng.binomial(shots, flips[:, value]) if rng else shots * flips[:, value]
    limits = np.append(np.sort(wrong), shots)
    return Tally((limits[:, None] <= wrong) ^ value, np.diff(limits, prepend=0)[None])
