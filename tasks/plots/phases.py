"""The figure of a phase diagram."""

from textwrap import fill
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from qrecall.reservoirs._support.arrays import Array
from qrecall.tasks.plots.layout import figure_or_new

_CYCLE = "limit cycle"
# A cycle beside fixed points is hatched, since colours for all combinations would be too alike.
FILLS = {
    "retrieval": "#77B5EA",
    "paramagnet": "#EEEEEE",
    "retrieval + paramagnet": "#1A4F9C",
    _CYCLE: "#E66100",
    "mixture": "#F0D800",
    "retrieval + mixture": "#2E8F6E",
    "mixture + paramagnet": "#F6A47A",
    "retrieval + mixture + paramagnet": "#70264A",
    "negative": "#5C5C1E",
    "undecided": "#000000",
}
_HATCH = "////"
_MAPS = {
    "overlap": ("retrieval", "overlap with the pattern"),
    "amplitude": ("widest limit cycle", "amplitude of the overlap"),
    "frequency": ("widest limit cycle", "frequency (cycles in unit time)"),
}
_MOST_PLACES = 600
_MOST_DOTS = 80
"""Along an axis. More would hide the colours."""


def plot_phases(diagram: xr.Dataset, figure: Figure | None = None) -> Figure:
    """Draw a phase diagram over the drive and the temperature, in four panels.

    The first has the phases. A colour says which fixed points are stable, and hatching that a limit
    cycle is too. Dots mark the computed points. A boundary runs halfway between two of them, so it
    is known only to their spacing. The others show each point's retrieval overlap, and its widest
    cycle's amplitude and frequency. They are blank where there is none.

    Args:
        diagram: The result of `phase_diagram`.
        figure: An empty figure to draw on, best with `layout="constrained"`. By default a new one.

    Returns:
        The figure, to save with `figure.savefig`.

    Examples:
        >>> from qrecall import phase_diagram
        >>> figure = plot_phases(phase_diagram(1, temperature=[1.2, 2.5], drive=[0, 0.5]))
    """
    if not isinstance(diagram, xr.Dataset) or "phase" not in diagram:
        raise ValueError("diagram must be the result of phase_diagram, a Dataset with a phase")
    axes = "temperature", "drive"
    diagram = diagram.expand_dims([name for name in axes if name not in diagram.dims])
    figure, diagram = figure_or_new(figure, (10, 8)), diagram.sortby(list(axes)).transpose(*axes)
    panels = figure.subplot_mosaic(
        [["phase", "phase", "legend"], list(_MAPS)], height_ratios=[5, 3]
    )
    key = panels.pop("legend")
    key.axis("off")
    entries = _draw_phases(panels["phase"], diagram)
    key.legend(handles=entries, loc="center", frameon=False)
    cells = [_edges(diagram[name].values) for name in ("drive", "temperature")]
    for name, (title, label) in _MAPS.items():
        ax, values = panels[name], diagram[name]
        ax.set_title(title if values.count() else f"{title}: none found", fontsize="medium")
        if values.count():
            mesh = ax.pcolormesh(*cells, values.values, vmin=0)
            figure.colorbar(mesh, ax=ax, label=label, location="bottom")
    for ax in panels.values():
        ax.set(xlabel="drive λ", ylabel="temperature T")
        for letter, name in (("x", "drive"), ("y", "temperature")):
            points = diagram[name].values
            ax.set(**{f"{letter}lim": _spanned(points)[[0, -1]]})
            if len(points) == 1:
                ax.set(**{f"{letter}ticks": points})
    return figure


def _draw_phases(ax: Axes, diagram: xr.Dataset) -> list[Any]:
    """Returns the legend's entries."""
    x, y, phases = diagram.drive.values, diagram.temperature.values, diagram.phase.values
    names, codes = np.unique(phases.astype(str), return_inverse=True)
    codes = codes.reshape(phases.shape)
    colors = [FILLS[name.removesuffix(f" + {_CYCLE}")] for name in names]
    hatches = [_HATCH if _CYCLE in name else None for name in names]
    (across, to_x), (up, to_y) = _refined(x), _refined(y)
    # A place goes to the phase that weighs most at the points around it, which leaves no gaps.
    weights = np.array([to_y @ (codes == code) @ to_x.T for code in range(len(names))])
    weights += 1e-9 * np.arange(len(names))[:, None, None]
    for code, own in enumerate(weights):
        lead = own - np.delete(weights, code, axis=0).max(axis=0, initial=0)
        ax.contourf(across, up, lead, [0, 2], colors=[colors[code]], hatches=[hatches[code]])
        if lead.min() < 0 < lead.max():
            ax.contour(across, up, lead, [0], colors="black", linewidths=0.8)
    entries: list[Any] = [
        Patch(facecolor=color, edgecolor="black", linewidth=0.8, hatch=hatch, label=fill(name, 34))
        for name, color, hatch in zip(names, colors, hatches, strict=True)
    ]
    if max(phases.shape) <= _MOST_DOTS:
        dots: dict[str, Any] = {"color": "#444444", "marker": "o", "linestyle": "", "mew": 0}
        ax.plot(*(each.ravel() for each in np.meshgrid(x, y)), markersize=1.6, **dots)
        entries.append(Line2D([], [], markersize=2.5, label="computed point", **dots))
    stored = f"{diagram.patterns} pattern{'s' if diagram.patterns > 1 else ''}"
    ax.set_title(f"attractors found with {stored}, on {len(x)} × {len(y)} points")
    return entries


def _refined(points: Array) -> tuple[Array, Array]:
    """Places along an axis, and the matrix that interpolates to them from its points."""
    if len(points) == 1:
        return _spanned(points), np.ones((2, 1))
    indices = np.arange(len(points))
    places = np.linspace(0, indices[-1], min(_MOST_PLACES, 9 * indices[-1]) + 1)
    nearness = np.clip(1 - abs(places[:, None] - indices), 0, None)
    return np.interp(places, indices, points), nearness


def _spanned(points: Array) -> Array:
    """A single point gets some width, so that it shows."""
    return points + np.array([-0.05, 0.05]) if len(points) == 1 else points


def _edges(centres: Array) -> Array:
    points = _spanned(centres)
    if len(centres) == 1:
        return points
    return np.concatenate([points[:1], (points[1:] + points[:-1]) / 2, points[-1:]])
