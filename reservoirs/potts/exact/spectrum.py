"""The slowest eigenvalues of a finite network's Lindblad generator."""

from collections.abc import Callable

import numpy as np
from scipy import linalg, special
from scipy.sparse.linalg import LinearOperator, eigs

from qrecall.reservoirs._support import checks
from qrecall.reservoirs._support.arrays import Complexes, Floats
from qrecall.reservoirs._support.resources import single_threaded_blas, worker_count
from qrecall.reservoirs.potts.basis import require_finite
from qrecall.reservoirs.potts.evolution import checked_network
from qrecall.reservoirs.potts.exact.generators import Generator, fits, generator_of, require_room
from qrecall.reservoirs.potts.exact.propagator import Propagator
from qrecall.reservoirs.potts.network import PottsNetwork
from qrecall.reservoirs.potts.symmetric.classes import Classes

MOST_RATES = 100
_LARGEST_MATRIX = 750
_SAME = 1e-6
"""Eigenvalues this close, in units of `rate`, are one."""
_Map = Callable[[Floats], Floats]


def relaxation_rates(
    network: PottsNetwork, count: int = 4, *, symmetric: bool = False, workers: int | None = None
) -> Complexes:
    """Find how quickly a finite network's slowest modes decay, and how quickly they oscillate.

    These are eigenvalues of the Lindblad generator, without the stationary state's 0. A mode decays
    at minus the real part, and the imaginary part is its angular frequency. The first rate is the
    gap, whose inverse is how long the network remembers its cue.

    Args:
        network: A `PottsNetwork` of up to 7 qutrits, or 8 with ample memory. With `symmetric` it
            may have more if many sites are alike, as all are with one pattern.
        count: How many eigenvalues to find, up to 100.
        symmetric: Whether to keep only the modes that do not change when sites that are alike are
            exchanged. The overlaps show no others, and they cost far less.
        workers: The most cores to use; None means all. The result does not depend on it.

    Returns:
        A complex array, slowest first. A repeated value is given once, and a conjugate pair by its
        member with Im > 0. There are fewer than `count` only if the network has no more.

    Examples:
        >>> net = PottsNetwork([[0, 1, 2]], temperature=0.8, drive=0.5)
        >>> relaxation_rates(net, 2, symmetric=True).round(3)
        array([-0.156+0.j   , -0.282+1.478j])
    """
    require_finite(checked_network(network), "relaxation_rates")
    count = checks.bounded("count", count, MOST_RATES)
    classes = Classes.of(network) if symmetric else None
    # Both of each conjugate pair count for the solver, and so may the copies of a repeated value.
    wanted = 2 * count + 1
    is_way_out = not symmetric and fits(network, Classes.of(network), _vectors(wanted))
    advice = "pass symmetric=True" if is_way_out else "use fewer sites or patterns"
    require_room(network, classes, _vectors(wanted), advice)
    generator = generator_of(network, classes, worker_count(workers))
    size = len(generator.packed(generator.new()))

    def slope(vector: Floats) -> Floats:
        out = generator.new()
        generator.apply(generator.unpacked(vector), 1.0, 0.0, 0.0, out)
        return generator.packed(out)

    with single_threaded_blas():
        while size > max(_LARGEST_MATRIX, 2 * _basis_size(wanted)):
            values = _distinct(_slowest(generator, slope, wanted, network.rate), network.rate)
            if len(values) >= count:
                return values[:count]
            wanted *= 2
            require_room(network, classes, _vectors(wanted), "pass a smaller count")
        values = linalg.eigvals(np.array([slope(unit) for unit in np.eye(size)]))
    return _distinct(np.delete(values, abs(values).argmin()), network.rate)[:count]


def _basis_size(wanted: int) -> int:
    return 2 * wanted + 20


def _vectors(wanted: int) -> int:
    return _basis_size(wanted) + 6 * wanted


def _slowest(generator: Generator, slope: _Map, wanted: int, rate: float) -> Complexes:
    """Arnoldi's method on exp(tL), whose largest eigenvalues are L's slowest."""
    propagator = Propagator(generator)
    time = min(2 * propagator.longest_step, 3 / rate)
    mixed = generator.packed(generator.mixture(special.softmax(generator.log_configurations)))

    def later(vector: Floats) -> Floats:
        flat = generator.unpacked(vector.ravel())
        # Taking the trace away moves the stationary state's eigenvalue to 0, and no other.
        trace = generator.chances(flat).sum()
        return generator.packed(propagator.after(flat, time, 1e-11)) - trace * mixed

    # From a physical state's neighbourhood: noise in every entry would have a vast trace norm.
    rng, shape = np.random.default_rng(0), (len(mixed),) * 2
    start = later(generator.packed(rng.normal(size=len(generator.new())) * _envelope(generator)))
    operator = LinearOperator(shape, later, dtype=float)
    values, modes = eigs(operator, wanted, v0=start, ncv=_basis_size(wanted), tol=1e-9)
    # exp(tL) hides whole turns, so the eigenvalues are those of L within these modes.
    parts = np.hstack([modes.real, modes.imag[:, values.imag != 0]])
    basis = linalg.orth(parts, 1e-7)
    return linalg.eigvals(np.array([slope(column) @ basis for column in basis.T]))


def _envelope(generator: Generator) -> Floats:
    """Entries whose packed values are at most 1, and that keep the Frobenius norm near 1."""
    ones = generator.unpacked(np.ones(len(generator.packed(generator.new()))))
    return np.minimum(ones, 1) / np.sqrt(len(ones))


def _distinct(values: Complexes, rate: float) -> Complexes:
    turning = np.where(abs(values.imag) > _SAME * rate, abs(values.imag), 0)
    values = np.minimum(values.real, 0) + 1j * turning
    kept: list[complex] = []
    for value in values[np.lexsort([turning, -(values.real / rate).round(10)])]:
        # Slow rates that differ by a factor are not one, however small both are.
        near = min(_SAME * rate, max(0.01 * abs(value), 1e-10 * rate))
        if not (abs(np.array(kept) - value) < near).any():
            kept.append(value)
    return np.array(kept)
