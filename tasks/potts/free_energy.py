"""The classical network's free energy, and the branches on which it is stationary."""

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike
from scipy.optimize import brentq, minimize_scalar
from scipy.special import xlogy

import qrecall
from qrecall.reservoirs._support import checks
from qrecall.reservoirs._support.arrays import Floats
from qrecall.reservoirs._support.quotas import require_memory
from qrecall.reservoirs.potts.network import checked_levels

BRANCHES = "retrieval", "unstable", "paramagnet", "negative"
_NEAR_ZERO = 1e-7
_BISECTIONS = 60


def free_energy(
    temperature: ArrayLike, overlap: ArrayLike | None = None, *, levels: int = 3
) -> xr.Dataset:
    """Compute the free energy per site of an infinite network without a drive.

    It is taken along one pattern's overlap m, as f = −(q−1)² m²/2 + T Σ p_a ln(q p_a). The
    pattern's level has the probability p = (1 + (q−1)m)/q, and the other levels share the rest. The
    paramagnet, m = 0, has f = 0.

    Args:
        temperature: The temperatures T ≥ 0: one value, or several.
        overlap: The overlaps m at which f is wanted, from −1/(q−1) to 1. None means 301 over that
            range.
        levels: The number of levels q of a site, from 2 to 127.

    Returns:
        A `Dataset` of these variables.

        - `free_energy` is f by (`temperature`, `overlap`).
        - `branch_overlap` and `branch_free_energy` are m and f where f is stationary, by
          (`temperature`, `branch`), or NaN where a branch does not exist. The branches are
          "retrieval", the "unstable" barrier between it and the paramagnet, the "paramagnet", and
          below `T_m` the "negative" state.

        The attribute `T_m` is the temperature above which the paramagnet is stable, `T_c` that
        above which it has the lowest f, and `T_M` that at which retrieval ends.

    Examples:
        >>> found = free_energy(2.1)
        >>> found.branch_overlap.values.round(3), round(found.T_c, 3)
        (array([[0.616, 0.121, 0.   ,   nan]]), 2.164)
    """
    q, heat = checked_levels(levels), checks.distinct_reals("temperature", temperature)
    checks.every("temperature", heat, heat >= 0, "be at least 0")
    least = -1 / (q - 1)
    m = np.linspace(least, 1, 301) if overlap is None else checks.distinct_reals("overlap", overlap)
    checks.every("overlap", m, (m >= least) & (m <= 1), f"lie from {least:.6g} to 1")
    require_memory(32 * len(heat) * len(m), "the free energy on this grid", "pass fewer values")

    lower, turn = q - 1.0, 0.0
    upper = critical = lower
    if q > 2:
        options = {"xatol": 1e-12}
        turn = minimize_scalar(lambda x: -_temperature_at(x, q), bounds=(0, 1), options=options).x
        upper = float(_temperature_at(turn, q))
        critical = float(_temperature_at(brentq(_depth, turn, 1 - 1e-9, (q,), 1e-14), q))
    branches = np.stack(
        [
            np.where(heat < upper, _solved(heat, q, 1, turn), np.nan),
            np.where((heat > lower) & (heat < upper), _solved(heat, q, 0, turn), np.nan),
            np.zeros_like(heat),
            np.where(heat < lower, _solved(heat, q, least, 0), np.nan),
        ],
        axis=1,
    )
    by_branch = "temperature", "branch"
    return xr.Dataset(
        {
            "free_energy": (("temperature", "overlap"), _value(m, heat[:, None], q)),
            "branch_overlap": (by_branch, branches),
            "branch_free_energy": (by_branch, _value(branches, heat[:, None], q)),
        },
        {"temperature": heat, "overlap": m, "branch": list(BRANCHES)},
        {"levels": q, "T_m": lower, "T_c": critical, "T_M": upper}
        | {"qrecall_version": qrecall.__version__},
    )


def _value(m: Floats, temperature: Floats, q: int) -> Floats:
    own, other = np.maximum(1 + (q - 1) * m, 0), 1 - m
    entropy = -(xlogy(own, own) + (q - 1) * xlogy(other, other)) / q
    return -((q - 1) ** 2) * m**2 / 2 - temperature * entropy


def _temperature_at(m: ArrayLike, q: int) -> Floats:
    """At which ∂f/∂m = 0, that is q(q−1)m = T ln((1 + (q−1)m) / (1 − m))."""
    m = np.where(np.abs(m) < _NEAR_ZERO, _NEAR_ZERO, m)
    with np.errstate(divide="ignore"):
        return q * (q - 1) * m / (np.log1p(np.maximum((q - 1) * m, -1)) - np.log1p(-m))


def _depth(m: Floats, q: int) -> float:
    return float(_value(m, _temperature_at(m, q), q))


def _solved(temperature: Floats, q: int, cold: float, warm: float) -> Floats:
    """The stationary m between two ends, from the first of which its temperature rises."""
    low, high = (np.full_like(temperature, end) for end in (cold, warm))
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        below = _temperature_at(middle, q) < temperature
        low, high = np.where(below, middle, low), np.where(below, high, middle)
    return low
