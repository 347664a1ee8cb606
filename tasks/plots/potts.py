"""Figures of Potts networks: their runs, recalls and limits."""

import textwrap
from collections.abc import Sequence

import numpy as np
import xarray as xr
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import FigureBase
from matplotlib.patches import Patch

from qrecall.reservoirs._support import checks
from qrecall.reservoirs._support.arrays import Array
from qrecall.reservoirs.potts.evolution import Evolution
from qrecall.tasks.plots.curves import plot_curves
from qrecall.tasks.plots.layout import (
    LEGEND,
    PALETTE,
    add_key,
    add_legend,
    as_text,
    axes_or_new,
    figure_or_new,
)
from qrecall.tasks.potts.memory import AssociativeMemory, Recall, nearest_index

_UNKNOWN, _WRONG = "#56B4E9", "#E69F00"
_MOST_SHOWN = len(PALETTE)
_LONGEST_LABEL = 24
_FEW_TIMES = 15
_AT_REST = 1e-3
_VISIBLE = 3e-3


def shortened(label: object) -> str:
    text = " ".join(str(label).split())
    return as_text(text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 1] + "…")


def plot_evolution(
    evolution: Evolution, ax: Axes | None = None, *, labels: Sequence[str] | None = None
) -> Axes:
    """Draw a network's overlaps with its patterns against time: the eight largest at most.

    A sampled run has bands of one standard error. A recall's run is shown from its cue until soon
    after it has come to rest. Descent fills in a cue's unknown sites before time 0, which alone can
    complete a word. That step is dotted.

    Args:
        evolution: The result of `evolve`, or the `evolution` of a `Recall`.
        ax: The axes to draw on. By default those of a new figure.
        labels: A name for each stored pattern. By default a memory's strings, or else numbers.

    Returns:
        The axes, to add to or to save with `ax.figure.savefig`.

    Examples:
        >>> words = AssociativeMemory.from_strings(["fermion", "quantum"])
        >>> ax = plot_evolution(words.recall("quentun").evolution)
        >>> [text.get_text() for text in ax.get_legend().get_texts()][:2]
        ['fermion', 'quantum']
    """
    checks.instance("evolution", evolution, Evolution, "an Evolution, such as recall.evolution")
    overlaps, cue = evolution.overlaps, evolution.details.get("cue_overlaps")
    count = overlaps.shape[1]
    if labels is None:
        labels = evolution.details.get("strings") or [f"pattern {k}" for k in range(count)]
    if len(names := list(labels)) != count:
        raise ValueError(f"labels must name each of the {count} patterns; got {len(names)}")
    ax, shown = axes_or_new(ax), slice(None if cue is None else _until_rest(overlaps))
    times, errors = evolution.times[shown], evolution.overlap_errors[shown]
    # Sampling unknown sites at random also moves the start, but only within its error.
    is_filled = cue is not None and (abs(cue - overlaps[0]) > 1e-9 + 5 * errors[0]).any()
    before = -times[-1] / 4 or -1.0
    largest = np.sort(np.argsort(-abs(overlaps).max(axis=0))[:_MOST_SHOWN])
    for rank, k in enumerate(largest):
        # Each dot is smaller than the last, since strings often have equal overlaps.
        size = 3 + 1.2 * (len(largest) - 1 - rank) if len(times) <= _FEW_TIMES else 0
        values, color = overlaps[shown, k], PALETTE[rank]
        ax.plot(times, values, "-o", color=color, markersize=size, label=shortened(names[k]))
        low, high = values + np.outer([-1, 1], errors[:, k])
        ax.fill_between(times, low, high, color=color, alpha=0.2, linewidth=0)
        if cue is not None and is_filled:
            step = [before, 0], [cue[k], values[0]]
            ax.plot(*step, ":o", color=color, markersize=size or 4, markevery=[0])
    if is_filled:
        ax.plot([], [], ":", color="black", label="filling in the gaps")
        ticks = [tick for tick in ax.get_xticks() if 0 <= tick <= times[-1]]
        ax.set_xticks([before, *ticks], ["cue", *(f"{tick:g}" for tick in ticks)])
    if (errors > _VISIBLE).any():
        add_key(ax, "standard error")
    ax.set(xlabel="time", ylabel="overlap")
    add_legend(ax, beside=True)
    return ax


def _until_rest(overlaps: Array) -> int:
    """How many times to show: half as many again as it takes to come to rest."""
    moving = np.flatnonzero(abs(overlaps - overlaps[-1]).max(axis=1) > _AT_REST)
    return 3 + int(1.5 * moving.max(initial=-1) + 1.5)


def plot_recall(
    memory: AssociativeMemory, recalls: Recall | Sequence[Recall], figure: FigureBase | None = None
) -> FigureBase:
    """Draw each cue, what was recalled from it, and the stored pattern nearest to that.

    Sites that are unknown in a cue, or that a recall left undecided, are blue. Characters that
    differ from the stored string are orange.

    Args:
        memory: The memory that made the recalls.
        recalls: One result of `memory.recall`, or several. The first eight are drawn.
        figure: An empty figure or subfigure to draw on. By default a new figure.

    Returns:
        The figure, to save with `figure.savefig`. For pictures, its first axes are the cues'.

    Examples:
        >>> words = AssociativeMemory.from_strings(["fermion", "quantum"])
        >>> figure = plot_recall(words, [words.recall("f?rm??n"), words.recall("quentun")])
    """
    shown = [recalls] if isinstance(recalls, Recall) else list(recalls)[:_MOST_SHOWN]
    if not shown:
        raise ValueError("recalls must hold at least one Recall; got none")
    nearest = [memory.network.patterns[nearest_index(recall)] for recall in shown]
    rows = [
        {"cue": recall.cue, "recalled": recall.levels, "nearest stored": stored}
        for recall, stored in zip(shown, nearest, strict=True)
    ]
    figure = (_draw_pictures if memory.alphabet is None else _draw_strings)(memory, rows, figure)
    pairs = [(row[name], row["nearest stored"]) for row in rows for name in ("cue", "recalled")]
    key = []
    if any(np.ma.is_masked(levels) for levels, _ in pairs):
        key.append(Patch(color=_UNKNOWN, label="unknown or undecided"))
    if memory.alphabet and any(np.ma.filled(a != b, False).any() for a, b in pairs):
        key.append(Patch(color=_WRONG, label="differs from the stored string"))
    if key:
        figure.legend(handles=key, loc="outside lower center", ncols=2, **LEGEND)
    return figure


def _draw_pictures(
    memory: AssociativeMemory, columns: list[dict[str, Array]], figure: FigureBase | None
) -> FigureBase:
    figure = figure_or_new(figure, (1.6 * len(columns) + 1, 5.2))
    greys = colormaps["gray"].with_extremes(bad=_UNKNOWN)
    axes = figure.subplots(3, len(columns), squeeze=False)
    for three, column in zip(axes.T, columns, strict=True):
        for ax, levels in zip(three, column.values(), strict=True):
            ax.imshow(memory.decode(levels), greys, vmin=0, vmax=memory.network.levels - 1)
            ax.set(xticks=[], yticks=[])
    for ax, label in zip(axes[:, 0], columns[0], strict=True):
        ax.set_ylabel(textwrap.fill(label, 8), rotation=0, ha="right", va="center")
    return figure


def _draw_strings(
    memory: AssociativeMemory, blocks: list[dict[str, Array]], figure: FigureBase | None
) -> FigureBase:
    length = memory.network.sites
    across = 2 if len(blocks) > 3 and length <= 30 else 1
    down = -(-len(blocks) // across)
    figure = figure_or_new(figure, (across * min(8, 2.5 + 0.3 * length), down + 0.4))
    colors = ListedColormap(["white", _WRONG]).with_extremes(bad=_UNKNOWN)
    size = min(11, 500 / length)
    for index, block in enumerate(blocks):
        ax = figure.add_subplot(down, across, index + 1)
        wrong = np.ma.stack([levels != block["nearest stored"] for levels in block.values()])
        ax.imshow(wrong, colors, vmin=0, vmax=1, aspect="auto")
        ax.set(xticks=[], yticks=range(len(block)), yticklabels=list(block))
        ax.tick_params(length=0)
        for row, levels in enumerate(block.values()):
            for place, symbol in enumerate(memory.decode(levels)):
                ax.text(place, row, symbol, ha="center", va="center", size=size, parse_math=False)
    return figure


def plot_retrieval(result: xr.DataArray | xr.Dataset, ax: Axes | None = None) -> Axes:
    """Draw where a network ends against its cue's damage or its load: the median and quartiles.

    Args:
        result: The result of `retrieval_curve`, or of `storage_capacity`, whose capacity is marked.
        ax: The axes to draw on. By default those of a new figure.

    Returns:
        The axes, to add to or to save with `ax.figure.savefig`.

    Examples:
        >>> from qrecall import PottsNetwork, retrieval_curve
        >>> curve = retrieval_curve(PottsNetwork.random(3, 60, seed=0), [0.2, 0.6], trials=4)
        >>> ax = plot_retrieval(curve)
    """
    if isinstance(result, xr.DataArray):
        ax = plot_curves(result, "corruption", ax)
        ax.set_xlabel("share of the cue's sites that are wrong")
    else:
        ax = plot_curves(result.overlap, "load", ax)
        if np.isfinite(capacity := result.capacity.item()):
            ax.axvline(capacity, color="grey", linestyle=":", label=f"capacity {capacity:.2g}")
            add_legend(ax)
        ax.set_xlabel("load (patterns a site)")
    ax.set_ylabel("final overlap")
    ax.set_ylim(min(-0.05, ax.get_ylim()[0]), max(1.05, ax.get_ylim()[1]))
    return ax
