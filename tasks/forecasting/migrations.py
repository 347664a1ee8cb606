"""Brings the parts of a stored object from format version 1 to version 2."""

from collections.abc import Callable
from typing import Any

import numpy as np

Parts = dict[str, Any]


def _reservoir(parts: Parts) -> Parts:
    # Version 1 held the two levels that qubits and fermions resolve to, not what was asked for.
    return parts if parts["statistics"] == "boson" else parts | {"levels": None}


def _ensemble(parts: Parts) -> Parts:
    return parts | {"first": 0}


def _bank(parts: Parts) -> Parts:
    # The mixing began with an identity matrix: each column's own site.
    mixing = np.hstack(parts.pop("mixing"))
    return parts | {"mixtures": mixing[:, len(mixing) :]}


def _transformer(parts: Parts) -> Parts:
    return parts | {"opening_": None}


def _regressor(parts: Parts) -> Parts:
    # No change counts as too large, so the readout answers as it did.
    unguarded = {"coarser_": None, "usual_changes_": np.array([[1e300]]), "reach_": 1.0}
    return _transformer(parts) | unguarded


FROM_VERSION_1: dict[str, Callable[[Parts], Parts]] = {
    "Reservoir": _reservoir,
    "Ensemble": _ensemble,
    "Bank": _bank,
    "ReservoirTransformer": _transformer,
    "ReservoirRegressor": _regressor,
}
