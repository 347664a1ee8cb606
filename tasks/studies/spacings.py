"""The level-spacing ratio, which tells an ergodic Hamiltonian from a localized one.

Levels of different symmetry sectors do not repel, so together they would pass for localized. The
sectors are found from the matrix. A symmetry that permutes the basis states, with any phases, maps
the diagonal of every function of H to itself. So such a diagonal, as an operator, links eigenstates
of one sector only, and the sectors are the connected parts of those links.
"""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse.csgraph import connected_components

import qrecall
from qrecall.reservoirs._support import checks
from qrecall.reservoirs._support.arrays import Array, Floats, Integers, dagger
from qrecall.reservoirs._support.quotas import require_memory
from qrecall.reservoirs.method import Progress, no_progress
from qrecall.reservoirs.model.dynamics.flow import Flow
from qrecall.reservoirs.model.reservoir import Reservoir
from qrecall.tasks.ensembles.listed import Model, checked_model, family_of
from qrecall.tasks.running.feeding import checked_series
from qrecall.tasks.storage.description import as_attributes
from qrecall.tasks.storage.settings import reservoir_settings

MOST_STATES = 2**13
_ROUNDING = 1e-12
"""Of the largest energy. Closer levels are one, and smaller entries are none."""
_LINKED = 1e-6
"""Of the largest link. Rounding mixes close levels of two sectors by far less."""


def level_spacing_ratio(
    model: Model, *, at: ArrayLike | None = None, progress: Progress = no_progress
) -> xr.DataArray:
    """Tell an ergodic Hamiltonian from a localized one, by the gaps between its energies.

    The ratio is the mean of min(s, s′) / max(s, s′) over neighbouring gaps s and s′. It is 0.53 for
    an ergodic H that is real, 0.60 for a complex one, and 0.39 for a localized or integrable one.

    Gaps are taken within each symmetry sector. The sectors are those of every symmetry that
    permutes the basis states, such as number, parity, reflection and spin flip, and for qubits
    those of the total spin. Equal levels count once. Dissipation and the input's reset play no
    part.

    Args:
        model: A `Reservoir`, an `Ensemble` or a list of reservoirs. Each may have up to 8,192
            states, so bosons need `levels`.
        at: For a reservoir with a `Drive`, the input at which H is taken: one number, or one for
            each term. None means 0.
        progress: A function to call as the work goes on. It gets the number of realizations
            finished since its last call.

    Returns:
        A `DataArray` named "spacing_ratio", by `realization` for an ensemble or a list. The
        coordinate `ratios` counts the ratios that were averaged. Where no sector has three levels,
        that is 0 and the result is NaN.

    Examples:
        >>> from qrecall import Ensemble
        >>> level_spacing_ratio(Ensemble("ising", 8, size=10, field=0.5)).mean().round(1).item()
        0.5
    """
    model, family, found = checked_model(model), family_of(model), []
    for member in family.kinds:
        _require_small(member)
    for member in family:
        ratios = np.concatenate([_ratios(levels) for levels in _sectors(member, at)])
        found.append((ratios.mean() if ratios.size else np.nan, ratios.size))
        progress(1)
    means, counts = map(np.array, zip(*found, strict=True))
    coords = {"realization": np.array(family.indices), "ratios": ("realization", counts)}
    attrs = reservoir_settings(model) | as_attributes(at=at, qrecall_version=qrecall.__version__)
    result = xr.DataArray(means, coords, "realization", "spacing_ratio", attrs)
    return (
        result.isel(realization=0).drop_vars("realization")
        if isinstance(model, Reservoir)
        else result
    )


def _require_small(member: Reservoir) -> None:
    states = (member.site_levels or 1) ** member.sites
    checks.bounded("a spectrum's states", states, MOST_STATES, ": use fewer sites or levels")
    require_memory(64 * states**2, f"the spectrum of {states:,} states", "use fewer sites")


def _ratios(levels: Floats) -> Floats:
    gaps = np.diff(levels)
    return np.minimum(gaps[1:], gaps[:-1]) / np.maximum(gaps[1:], gaps[:-1])


def _energy(member: Reservoir, at: ArrayLike | None) -> sparse.csr_array:
    _require_small(member)
    matrix, cycle = member.matrix(), member.cycle
    if at is None:
        return matrix
    if not (isinstance(cycle.motion, Flow) and cycle.motion.drives):
        raise ValueError(f"at is for a reservoir with a Drive; got input={member.input!r}")
    (row,) = checked_series([cycle], checks.real_array("at", at)[None])
    return cycle.motion.energy(cycle.space, np.broadcast_to(row, cycle.replace.columns))


def _sectors(member: Reservoir, at: ArrayLike | None) -> Iterator[Floats]:
    """Each one's distinct levels, rising."""
    energy = _energy(member, at)
    energy = energy / (abs(energy).sum(axis=1).max() or 1)
    swaps = _swaps(member.sites) if member.statistics == "qubit" else 0 * energy
    if abs(energy @ swaps - swaps @ energy).max() > _ROUNDING:
        swaps = 0 * energy
    for states in _parts(abs(energy) + abs(swaps) > _ROUNDING / 100):
        block, spin = (each[states][:, states] for each in (energy, swaps))
        # H lies within ±1 and the swaps' sum is whole, so this sets each spin's levels apart.
        yield from _by_symmetry((block + 4 * spin).toarray())


def _swaps(sites: int) -> sparse.csr_array:
    """The sum of all swaps of two qubits, which is the total spin's square but for a constant."""
    states, total = np.arange(2**sites), sparse.csr_array((2**sites,) * 2)
    for i, j in combinations(range(sites), 2):
        swapped = states ^ ((states >> i ^ states >> j) & 1) * (1 << i | 1 << j)
        total += sparse.csr_array((np.ones(len(states)), (states, swapped)))
    return total


def _by_symmetry(block: Array) -> Iterator[Floats]:
    levels, vectors = np.linalg.eigh(block)
    rounding = _ROUNDING * abs(levels).max(initial=1)
    equals = np.split(np.arange(len(levels)), np.flatnonzero(np.diff(levels) > rounding) + 1)
    # Any smooth function will do that is neither even nor odd.
    place = (levels - levels.mean()) / (levels.std() if len(equals) > 1 else 1)
    probe = abs(vectors) ** 2 @ np.cos(2 * place + 1)
    probe -= probe.mean()
    if abs(probe).max() < _LINKED:
        # All basis states are alike, as in a sum of commuting flips, so no two levels are linked.
        yield levels[:1]
        return
    probe = np.exp(probe / abs(probe).max())
    for same in (same for same in equals if len(same) > 1):
        # Equal levels of two sectors come mixed.
        own = vectors[:, same]
        vectors[:, same] = own @ np.linalg.eigh(dagger(own) * probe @ own)[1]
    spins = np.round(levels / 4)
    links = (abs(dagger(vectors) * probe @ vectors) > _LINKED) & (spins[:, None] == spins)
    for sector in _parts(sparse.csr_array(links)):
        yield levels[sector][np.diff(levels[sector], prepend=-np.inf) > rounding]


def _parts(links: sparse.csr_array) -> Iterator[Integers]:
    count, labels = connected_components(links, directed=False)
    return (np.flatnonzero(labels == label) for label in range(count))
