"""The ways to give a network's start."""

from typing import Any

import numpy as np

from qrecall.reservoirs._support import checks
from qrecall.reservoirs._support.arrays import Complexes, dagger
from qrecall.reservoirs._support.checks import NORM_TOLERANCE
from qrecall.reservoirs.potts.network import PottsNetwork, checked_symbols


def site_states(network: PottsNetwork, cue: Any) -> Complexes:
    """One density matrix a site, from levels (None or masked: unknown), amplitudes or matrices."""
    sites, levels = network.sites, network.levels
    if np.ma.isMaskedArray(cue):
        cue = cue.tolist()
    unknown: Any = []
    if isinstance(cue, list | tuple) or getattr(cue, "dtype", None) == np.dtype(object):
        kinds = {np.shape(entry) for entry in cue}
        if kinds & {(levels,), (levels, levels)} and len(kinds) > 1 and len(cue) == sites:
            cue = [_as_matrix(entry, levels) for entry in cue]
        unknown = [site for site, level in enumerate(cue) if level is None]
        cue = [0 if level is None else level for level in cue]
    given = checks.finite_array("cue", cue)
    if given.shape == (sites,):
        populations = np.eye(levels)[checked_symbols("cue", given, levels)]
        populations[unknown] = 1 / levels
        return (populations[:, :, None] * np.eye(levels)).astype(complex)
    if given.shape not in ((sites, levels), (sites, levels, levels)):
        raise ValueError(
            f"cue must have one entry for each of the {sites} sites: a level, {levels} amplitudes "
            f"or a density matrix; got shape {given.shape}"
        )
    states = given if given.ndim == 3 else given[:, :, None] * given[:, None, :].conj()
    norms = np.einsum("iaa->i", states).real
    checks.every("each site's norm in cue", norms, abs(norms - 1) < NORM_TOLERANCE, "be 1")
    if given.ndim == 3:
        skew = abs(states - dagger(states)).max(axis=(1, 2))
        fault = np.maximum(skew, -np.linalg.eigvalsh(states)[:, 0])
        if fault.max() > NORM_TOLERANCE:
            raise ValueError(
                f"cue must hold Hermitian matrices without negative eigenvalues; cue"
                f"[{fault.argmax()}] is off by {fault.max():.3g}"
            )
    return (states / norms[:, None, None]).astype(complex)


def _as_matrix(entry: Any, levels: int) -> Any:
    """One site's part of a cue that mixes levels, amplitudes and matrices."""
    if entry is None:
        return np.eye(levels) / levels
    given = checks.finite_array("cue", entry)
    if given.ndim == 0:
        given = np.eye(levels)[checked_symbols("cue", given.reshape(1), levels)[0]]
    return np.outer(given, given.conj()) if given.ndim == 1 else given
