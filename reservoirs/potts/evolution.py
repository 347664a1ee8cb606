"""Evolve a Potts network from a cue, with any method."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from qrecall.reservoirs._support import checks
from qrecall.reservoirs._support.arrays import Array, Complexes, Floats
from qrecall.reservoirs._support.quotas import TooLargeError, require_memory
from qrecall.reservoirs._support.resources import worker_count
from qrecall.reservoirs.exact import Exact
from qrecall.reservoirs.method import Progress, no_progress
from qrecall.reservoirs.potts.cues import site_states
from qrecall.reservoirs.potts.network import PottsNetwork

LONGEST_SPAN = 1e7
MOST_TIMES = 10**6


class Deferred(partial[Any]):
    """A costly part of a result, which is computed when it is first read."""


class Deferring:
    """For results that can hold a `Deferred`."""

    def __getattribute__(self, name: str) -> Any:
        value = super().__getattribute__(name)
        if isinstance(value, Deferred):
            value = vars(self)[name] = value()
        return value


@dataclass(frozen=True, eq=False)
class Evolution(Deferring):
    """How a Potts network changed in time. `evolve` returns one.

    Attributes:
        times: The times at which it was read.
        overlaps: The overlap with each stored pattern, with the shape (times, patterns). It is 1 on
            a pattern, and about 0 far from it.
        populations: Each site's probability of each level, with the shape (times, sites, levels).
            If sites that are alike start differently, `Exact` may need further runs for these, and
            makes them when this is first read.
        energy: The energy's expectation value at each time. In the limit N → ∞ it is per site.
        overlap_errors: The overlaps' standard errors, in their shape. They are 0 for the methods
            that do not sample.
        state: The state at the last time. It is the density matrix from `Aer`, and from `Exact` on
            up to 8 qutrits; each site's own density matrix from `MeanField`; each sample's
            configuration from `Classical`; and otherwise None.
        details: A dict of what the method chose and found. `Aer` gives the formula's "order",
            "steps" and "error", and the "leakage" into qubit states that stand for no level.

    Examples:
        >>> run = evolve(PottsNetwork([[0, 1, 2]], temperature=0.8), [0, 1, 1], [0, 1])
        >>> run.overlaps.shape, run.populations.shape
        ((2, 1), (2, 3, 3))
    """

    times: Floats = field(repr=False)
    overlaps: Floats
    populations: Floats = field(repr=False)
    energy: Floats = field(repr=False)
    overlap_errors: Floats = field(repr=False)
    state: Array | None = field(repr=False)
    details: Mapping[str, Any]


class Request(NamedTuple):
    """The checked arguments of `evolve`."""

    network: PottsNetwork
    start: Complexes
    """One density matrix a site."""
    times: Floats
    threads: int
    progress: Progress
    """Takes the share of the work finished since the last call."""
    shots: tuple[int, int] | None = None
    """How many measurements to draw at each time, and their seed."""

    def result(
        self,
        populations: Floats,
        energy: Floats,
        state: Array | None,
        errors: Floats | None = None,
        **details: Any,
    ) -> Evolution:
        overlaps = overlaps_of(self.network, populations)
        errors = np.zeros_like(overlaps) if errors is None else errors
        return Evolution(self.times, overlaps, populations, energy, errors, state, details)


@runtime_checkable
class NetworkMethod(Protocol):
    def evolve_network(self, request: Request) -> Evolution: ...


def overlaps_of(network: PottsNetwork, populations: Floats) -> Floats:
    """From populations [..., site, level]."""
    flat = populations.reshape(*populations.shape[:-2], -1)
    matches = network.matches.reshape(flat.shape[-1], -1)
    # In slices, since the product turns the one-byte matches into doubles.
    rows = max(1, 2**22 // matches.shape[1])
    total = sum(
        flat[..., k : k + rows] @ matches[k : k + rows] for k in range(0, len(matches), rows)
    )
    return np.asarray(total) / (network.sites * (network.levels - 1))


def checked_network(network: Any) -> PottsNetwork:
    return checks.instance("network", network, PottsNetwork, "a PottsNetwork")


def checked_times(times: ArrayLike) -> Floats:
    values = np.atleast_1d(checks.real_array("times", times))
    checks.vector("times", values)
    checks.bounded("the number of times", len(values), MOST_TIMES)
    checks.every("times", values, np.diff(values, prepend=0) >= 0, "rise from 0 or later")
    return np.ascontiguousarray(values)


def checked_network_method(method: Any) -> NetworkMethod:
    names = "Exact(), Aer(), Trajectories(), MeanField() or Classical()"
    return checks.instance("method", method, NetworkMethod, f"for Potts networks: {names}")


def evolve(
    network: PottsNetwork,
    cue: Any,
    times: ArrayLike,
    method: NetworkMethod | None = None,
    *,
    workers: int | None = None,
    progress: Progress = no_progress,
) -> Evolution:
    """Start a Potts network from a cue at time 0, and follow its Lindblad equation.

    Args:
        network: The `PottsNetwork` to run.
        cue: The start, with an entry for each site. An entry is a level, None for a site that is
            unknown and so fully mixed, a vector of q amplitudes, or a q × q density matrix.
        times: When to read the network: one time, or several in rising order, from 0 or later.
        method: How it is evolved. None means `Exact()`, for up to 8 qutrits, or more if many sites
            are alike. `Aer()` runs the circuit, `Trajectories()` samples quantum jumps, and
            `MeanField()` and `Classical()` take thousands of sites.
        workers: The most cores to use; None means all. The result does not depend on it.
        progress: A function to call as the work goes on. It gets the share of the work, from 0 to
            1, finished since its last call.

    Returns:
        An `Evolution`, with the overlaps, populations and energy at each time.

    Raises:
        TooLargeError: If the network is too large for the method, or the last time is too late.

    Examples:
        >>> net = PottsNetwork([[0, 1, 2], [0, 2, 2]], temperature=0.8, drive=0.5)
        >>> evolve(net, [0, 1, 1], [1.0]).overlaps.round(4)
        array([[0.1567, 0.028 ]])
    """
    request = checked_request(network, cue, times, workers, progress)
    return checked_network_method(Exact() if method is None else method).evolve_network(request)


def require_record(sites: int, levels: int, times: int, advice: str) -> None:
    what = f"following {sites:,} sites" + f" at {times:,} times" * (times > 1)
    require_memory(8 * sites * levels * (3 * times + 8 * levels), what, advice)


def checked_request(
    network: PottsNetwork,
    cue: Any,
    times: ArrayLike,
    workers: int | None = None,
    progress: Progress = no_progress,
) -> Request:
    network, instants = checked_network(network), checked_times(times)
    if (span := instants[-1] * (network.rate + abs(network.drive))) > LONGEST_SPAN:
        raise TooLargeError(
            f"the last time, multiplied by rate + |drive|, must be at most {LONGEST_SPAN:g}; got "
            f"{span:g}: ask for an earlier time"
        )
    require_record(network.sites, network.levels, 1, "use fewer sites")
    require_record(network.sites, network.levels, len(instants), "ask for fewer times")
    what = f"a record of {len(network.patterns):,} overlaps at {len(instants):,} times"
    require_memory(32 * len(network.patterns) * len(instants), what, "ask for fewer times")
    return Request(network, site_states(network, cue), instants, worker_count(workers), progress)
