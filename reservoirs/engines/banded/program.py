"""One step as a list of 4 x 4 tile products, planned once for a layout.

With Y_l = K_l σ, the new state is Σ_l K_l Y_l†. Only its upper tiles are computed, and since K_l
is banded they need only about half of Y_l.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from qrecall.reservoirs._kernels.lanes import WIDTH
from qrecall.reservoirs._support.arrays import Integers
from qrecall.reservoirs.engines.banded.layout import COLUMN, Layout

GROUP = 4
"""Panels of Y made together, so that each panel of σ and K is fetched once for all of them."""
TILE = WIDTH * COLUMN


class Part(NamedTuple):
    """One thread's share. Offsets count doubles; scratch space for Y follows the two states."""

    tiles: Integers
    """Rows of (destination, whether it is in the new state, end of its terms)."""
    terms: Integers
    """Rows of (offset in K, offset of the other factor, columns)."""


class Program(NamedTuple):
    parts: tuple[Part, ...]
    mirrors: Integers
    """Rows of (upper tile, lower tile), for the lower tiles that the next step reads."""
    work_size: int


@lru_cache(maxsize=8)
def program_for(layout: Layout, threads: int) -> Program:
    group = min(GROUP, layout.panels)
    scratch_size = group * len(layout.branches) * layout.panels * TILE
    shares: list[list[tuple[Integers, Integers]]] = [[] for _ in range(threads)]
    loads = np.zeros(threads)
    read = np.zeros((layout.panels, layout.panels), bool)
    # Last panels first: they cost most, and the cheap ones then even out the threads.
    for start in reversed(range(0, layout.panels, group)):
        thread = int(loads.argmin())
        panels = np.arange(start, min(start + group, layout.panels))
        scratch = 2 * layout.state_size + thread * scratch_size
        for tiles, terms in _plan_group(layout, panels, scratch, read):
            shares[thread].append((tiles, terms))
            loads[thread] += terms[:, 2].sum()
    parts = []
    for share in filter(None, shares):
        tiles, terms = (np.concatenate(arrays) for arrays in zip(*share, strict=True))
        tiles[:, 2] = tiles[:, 2].cumsum()
        parts.append(Part(tiles, terms))
    lower, upper = (WIDTH * index for index in np.nonzero(np.tril(read, -1)))
    mirrors = np.column_stack([layout.address(upper, lower), layout.address(lower, upper)])
    return Program(tuple(parts), mirrors, 2 * layout.state_size + threads * scratch_size)


def _plan_group(
    layout: Layout, panels: Integers, scratch: int, read: np.ndarray
) -> list[tuple[Integers, Integers]]:
    """Tiles and terms for these panels of Y, then for the same columns of the new state."""
    kraus, every = layout.kraus, np.arange(layout.panels)
    branches = len(layout.branches)
    y_offset = scratch + layout.panels * TILE * np.arange(len(panels) * branches).reshape(
        len(panels), branches
    )
    # live[b, a]: tile (b, panels[a]) of the new state is computed. used[b, a, l]: with branch l.
    residue = layout.panel_residue
    live = (every[:, None] <= panels) & (residue[:, None] == residue[panels])
    filled = kraus.width.T > 0
    used = live[:, :, None] & filled[:, None] & filled[panels]

    first = np.where(used, kraus.first.T[:, None], layout.panels * WIDTH).min(axis=0) // WIDTH
    stop = -(-np.where(used, kraus.stop.T[:, None], 0).max(axis=0) // WIDTH)
    c, a, branch = np.nonzero((first <= every[:, None, None]) & (every[:, None, None] < stop))
    band = branch, panels[a]
    y_tiles = np.column_stack([y_offset[a, branch] + c * TILE, np.zeros_like(c), np.ones_like(c)])
    y_terms = np.column_stack(
        [kraus.offset[band], layout.address(c * WIDTH, kraus.first[band]), kraus.width[band]]
    )
    for (a, branch), begin in np.ndenumerate(first):
        band = branch, panels[a]
        columns = slice(kraus.first[band] // WIDTH, -(-kraus.stop[band] // WIDTH))
        read[begin : stop[a, branch], columns] = True

    b, a = np.nonzero(live)
    new_tiles = np.column_stack(
        [layout.address(b * WIDTH, panels[a] * WIDTH), np.ones_like(b), used[b, a].sum(axis=1)]
    )
    b, a, branch = np.nonzero(used)
    band = branch, b
    new_terms = np.column_stack(
        [kraus.offset[band], y_offset[a, branch] + COLUMN * kraus.first[band], kraus.width[band]]
    )
    return [(y_tiles, y_terms), (new_tiles, new_terms)]
