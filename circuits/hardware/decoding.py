"""From a sampler's results, or plain counts, back to features with standard errors."""

import reprlib
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from qiskit.primitives import BitArray, PrimitiveResult, PubResult
from scipy import sparse

from qrecall.circuits.hardware.plan import ONES, ZEROS, Plan
from qrecall.circuits.measurement.settings import unbiased_scores
from qrecall.reservoirs._support import checks
from qrecall.reservoirs._support.arrays import Array, Floats

_LEAST_CONTRAST = 0.05


class Estimate(NamedTuple):
    features: Floats
    errors: Floats
    """Standard errors from the finite shots, those of a calibration included."""


class _Tally(NamedTuple):
    bits: Array
    """[outcome, classical bit]."""
    counts: sparse.csr_array
    """[row of angles, outcome]."""


def decode(plan: Plan, results: Any, mitigate: bool) -> Estimate:
    tallies = _tallies(plan, results)
    flips, doubts = _calibrated(plan, tallies) if mitigate else np.zeros((2, *plan.flips.shape))
    if (worst := flips.sum(axis=1).max()) > 1 - _LEAST_CONTRAST:
        raise ValueError(
            f"the readout cannot be mitigated: a qubit's two errors add up to {worst:.2f}"
        )
    means, variances = _averages(plan, tallies, flips)
    # The measured readout errors are independent, so each adds the shift of one standard error.
    for where in zip(*np.nonzero(doubts), strict=True):
        shifted = flips.copy()
        shifted[where] -= doubts[where]
        variances += (_averages(plan, tallies, shifted)[0] - means) ** 2
    return Estimate(means, np.sqrt(variances))


def _averages(plan: Plan, tallies: list[_Tally], flips: Floats) -> tuple[Floats, Floats]:
    """The features and their variances, with these readout errors undone."""
    count = len(plan.measuring.constants)
    means = np.zeros((plan.steps, len(plan.names) // count, count))
    variances = np.zeros_like(means)
    for pub, (bits, counts) in zip(plan.pubs, tallies, strict=True):
        if pub.setting < 0:
            continue
        setting, shots = plan.measuring.settings[pub.setting], counts.sum(axis=1)[:, None]
        scores = unbiased_scores(flips[np.take(plan.read_by, setting.qubits)]) / plan.strength
        for times, reading in zip(pub.times.T, np.split(bits, pub.times.shape[1], 1), strict=True):
            values = setting.values(reading, scores)
            mean = counts @ values / shots
            means[times, pub.node] += mean
            spread = (counts @ values**2 / shots - mean**2).clip(0)
            variances[times, pub.node] += spread / np.where(shots > 1, shots - 1, np.nan)
    means += plan.measuring.constants
    return means.reshape(plan.steps, -1), variances.reshape(plan.steps, -1)


def _calibrated(plan: Plan, tallies: list[_Tally]) -> tuple[Floats, Floats]:
    """The readout errors, and the standard errors of those that were measured."""
    flips, doubts = plan.flips.copy(), np.zeros_like(plan.flips)
    for pub, (bits, counts) in zip(plan.pubs, tallies, strict=True):
        if pub.setting in (ZEROS, ONES):
            value = int(pub.setting == ONES)
            flips[:, value] = share = (counts @ (bits != value))[0] / counts.sum()
            doubts[:, value] = np.sqrt(share * (1 - share) / counts.sum())
    return flips, doubts


def _tallies(plan: Plan, results: Any) -> list[_Tally]:
    names = plan.circuit_names
    if isinstance(results, Mapping) and all(isinstance(c, Mapping) for c in results.values()):
        _require_same("counts", names, list(results))
        return _from_counts(plan, [results[name] for name in names])
    parts = list(_flattened(results))
    if parts and all(isinstance(part, PubResult) for part in parts):
        return _from_sampler(plan, parts)
    if not all(isinstance(part, Mapping) for part in parts):
        raise TypeError(
            "results must be a sampler's result, a list of them, or counts for every circuit; got "
            f"{reprlib.repr(results)}. For a job, call its result() first"
        )
    if len(parts) != len(names):
        raise ValueError(
            f"these counts do not belong to the experiment: it has {len(names)} circuits; got "
            f"counts for {len(parts)}"
        )
    return _from_counts(plan, parts)


def _flattened(results: Any) -> Iterator[Any]:
    if isinstance(results, PrimitiveResult | list | tuple):
        for part in results:
            yield from _flattened(part)
    else:
        yield results


def _require_same(what: str, expected: list[str], found: list[str]) -> None:
    if foreign := sorted(set(found) - set(expected)):
        raise ValueError(
            f"these {what} do not belong to the experiment: it has nothing named {foreign[0]!r}, "
            f"and its own names are like {expected[0]!r}"
        )
    if missing := sorted(set(expected) - set(found)):
        raise ValueError(
            f"{what} are missing for {len(missing)} of {len(expected)}, such as {missing[0]!r}: "
            "pass those of every job, in one list"
        )
    if len(found) > len(expected):
        raise ValueError(f"the {what} hold {len(found) - len(expected)} twice: pass each job once")


def _from_sampler(plan: Plan, parts: list[PubResult]) -> list[_Tally]:
    # Other registers hold measurements that are made only for their back-action.
    found = [
        item for part in parts for item in part.data.items() if item[0] != f"unread_{plan.key}"
    ]
    registers = [plan.register(index) for index in range(len(plan.pubs))]
    _require_same("results", registers, [name for name, _ in found])
    by_name, tallies = dict(found), []
    for name, pub in zip(registers, plan.pubs, strict=True):
        outcomes: BitArray = by_name[name]
        if (outcomes.size, outcomes.num_bits) != (len(pub.times), plan.width(pub)):
            raise ValueError(
                f"these results do not belong to the experiment: {name} must have {len(pub.times)} "
                f"rows of {plan.width(pub)} bits; got {outcomes.size} of {outcomes.num_bits}"
            )
        rows = np.repeat(np.arange(outcomes.size), outcomes.num_shots)
        packed = outcomes.array.reshape(len(rows), -1)
        tallies.append(_tally(packed, rows, np.ones(len(rows)), outcomes.num_bits))
    return tallies


def _from_counts(plan: Plan, all_counts: Iterable[Mapping[Any, Any]]) -> list[_Tally]:
    remaining, tallies = zip(plan.circuit_names, all_counts, strict=True), []
    for pub in plan.pubs:
        width, outcomes, weights = plan.width(pub), [], []
        for name, counts in islice(remaining, len(pub.times)):
            weights.append(checks.integer_array(f"the counts of {name}", list(counts.values())))
            if not weights[-1].any():
                raise ValueError(f"the counts of {name} must hold at least one shot; got none")
            outcomes += [_outcome(key, width, name).to_bytes(-(-width // 8)) for key in counts]
        rows = np.repeat(np.arange(len(weights)), list(map(len, weights)))
        packed = np.frombuffer(b"".join(outcomes), np.uint8).reshape(len(rows), -1)
        tallies.append(_tally(packed, rows, np.concatenate(weights).astype(float), width))
    return tallies


def _outcome(key: Any, width: int, name: str) -> int:
    """Qiskit's keys: bits with the first register last, hexadecimal, or an integer."""
    if isinstance(key, str) and not key.startswith("0x"):
        bits = key.split(" ")[-1]
        if len(bits) == width and set(bits) <= {"0", "1"}:
            return int(bits, 2)
    elif 0 <= (value := int(key, 16) if isinstance(key, str) else int(key)) < 2**width:
        return value
    raise ValueError(
        f"these counts do not belong to the experiment: {name} measures {width} bits; got {key!r}"
    )


def _tally(packed: Array, rows: Array, weights: Floats, width: int) -> _Tally:
    """From outcomes as big-endian bytes."""
    size = packed.shape[1]
    keys = np.ascontiguousarray(packed).view(f"u{size}" if size in (1, 2, 4, 8) else f"V{size}")
    distinct, outcome = np.unique(keys.ravel(), return_inverse=True)
    bits = np.unpackbits(distinct.view(np.uint8).reshape(-1, size)[:, ::-1], 1, width, "little")
    return _Tally(bits, sparse.csr_array((weights, (rows, outcome))))
