"""An ensemble in parts, so that a sweep can share out and store its work, and joined again."""

from collections.abc import Callable
from typing import Any

import numpy as np
import xarray as xr

from qrecall.tasks.ensemble import Ensemble
from qrecall.tasks.storage.description import describe
from qrecall.tasks.storage.results import Results

_UNIT_BYTES = 2**24
_LARGEST_UNIT = 200


def split(ensemble: Ensemble, memory: int, most: int) -> list[Ensemble]:
    """At most this many parts, of realizations that each take this much memory."""
    size = max(min(_UNIT_BYTES // memory, _LARGEST_UNIT), -(-len(ensemble) // most))
    parts = ensemble.parts(size)
    # A subclass that draws by position would draw the same in every part.
    if len(parts) > 1 and describe(parts[1][0]) != describe(ensemble[size]):
        return [ensemble]
    return parts


def keeps_apart(run: Callable[[list[Ensemble]], list[Results]], ensemble: Ensemble) -> bool:
    """Whether a task gives two realizations together what it gives each alone.

    One that takes their median, or divides by their mean, must get the whole ensemble.
    """
    pair = ensemble.parts(2)[0]
    together, *alone = run([pair, *pair.parts(1)])
    try:
        xr.testing.assert_allclose(together, whole(alone), rtol=1e-6, atol=1e-9)
    except (AssertionError, ValueError):
        return False
    return True


def whole(parts: list[Any]) -> Any:
    """What every part computes alike, such as a baseline, may differ by rounding between them."""
    first, *later = parts
    for name, shared in getattr(first, "data_vars", {}).items():
        if "realization" not in shared.dims and shared.dtype.kind == "f":
            later = [
                part.assign({name: shared}) if np.allclose(part[name], shared, 1e-6, 0) else part
                for part in later
            ]
    return joined([first, *later], "realization") if later else first


def joined(parts: list[Any], dimension: Any) -> Any:
    """Along a dimension that they have, or along a new one from an index."""
    along_existing = isinstance(dimension, str)
    kind: Any = "minimal" if along_existing else "all"
    options = {"data_vars": kind} if isinstance(parts[0], xr.Dataset) else {}
    coords: Any = "minimal" if along_existing else "different"
    return xr.concat(
        parts,
        dimension,
        coords=coords,
        compat="equals",
        join="outer",
        combine_attrs="drop_conflicts",
        **options,
    )
