"""The drawings for the reservoir paper's figures."""

from collections.abc import Callable
from typing import Any

import xarray as xr
from matplotlib.axes import Axes
from matplotlib.container import BarContainer
from matplotlib.figure import Figure

from qrecall.tasks.plots.curves import plot_bars, plot_curves, plot_memory
from qrecall.tasks.plots.layout import PALETTE, add_legend, share_legend

_OBSERVABLES = {
    "occupations": "$n_i$",
    "cross_hopping": r"$a_i^\dagger a_j$",
    "correlations": "$n_i n_j$",
    "x": "$x_i$",
    "p": "$p_i$",
    "x_squared": "$x_i^2$",
    "p_squared": "$p_i^2$",
}
_POWERS = {"unit": "powers of u", "symmetric": "powers of s = 2u − 1"}
_ROUNDING = 1e-14


def _panels(values: xr.DataArray, figure: Figure, dimension: str, draw: Callable[..., Any]) -> None:
    count = values.sizes[dimension]
    rows = 2 if count > 3 else 1
    figure.set_size_inches(4.6 * count / rows + 1.5, 3.8 * rows)
    axes = figure.subplots(rows, count // rows, sharex=True, sharey=True).flat
    for ax, label in zip(axes, values[dimension].values, strict=True):
        draw(values.sel({dimension: label}), ax)
        ax.set_title(
            _POWERS.get(label, label) if isinstance(label, str) else f"{dimension} {label}"
        )
        ax.label_outer()
    if dimension == "reservoir" and draw is plot_memory:
        # Each statistics has its own colours, so one legend cannot serve all.
        for ax in figure.axes:
            add_legend(ax, beside=True)
    else:
        share_legend(figure)


def draw_populations(values: xr.DataArray, figure: Figure) -> None:
    ax = plot_curves(values, "level", figure.subplots())
    ax.set(yscale="log", xlabel="level of a site", ylabel="probability")


def draw_convergence(values: xr.DataArray, figure: Figure) -> None:
    ax = plot_curves(values, "step", figure.subplots())
    ax.set(yscale="log", ylabel="Frobenius distance between the two states")
    ax.set_ylim(max(_ROUNDING, ax.get_ylim()[0]), 3)
    add_legend(ax, beside=True)


def draw_memory(values: xr.DataArray, figure: Figure) -> None:
    plot_memory(values, figure.subplots())


def draw_memory_by_reservoir(values: xr.DataArray, figure: Figure) -> None:
    _panels(values, figure, "reservoir", plot_memory)


def draw_powers(values: xr.DataArray, figure: Figure) -> None:
    _panels(values.squeeze("reservoir"), figure, "encoding", plot_memory)


def _draw_size(values: xr.DataArray, ax: Axes) -> None:
    plot_curves(values, "sites", ax).set(ylabel="memory capacity", ylim=(-0.02, 1.02))


def draw_sizes(values: xr.DataArray, figure: Figure) -> None:
    _draw_size(values.squeeze("delay"), figure.subplots())


def draw_large_sizes(values: xr.DataArray, figure: Figure) -> None:
    _panels(values, figure, "delay", _draw_size)
    for ax in figure.axes:
        ax.set_xscale("log")
        ax.set_xticks(values.sites.values, map(str, values.sites.values))
        ax.minorticks_off()


def _mark_empty_bars(ax: Axes) -> None:
    """So that none is taken for missing."""
    for bars in ax.containers:
        if isinstance(bars, BarContainer):
            for bar in bars:
                if bar.get_height() < 0.005:
                    ax.text(
                        bar.get_center()[0],
                        0,
                        "≈0",
                        size="x-small",
                        ha="center",
                        va="bottom",
                        color=bar.get_fc(),
                    )


def draw_observables(values: xr.DataArray, figure: Figure) -> None:
    ax = plot_bars(values.squeeze("delay"), "observables", figure.subplots())
    ax.set_xticks(ax.get_xticks(), [_OBSERVABLES[name] for name in values.observables.values])
    ax.set(ylabel="memory capacity", ylim=(0, 1.02))
    _mark_empty_bars(ax)
    ax.set_xlabel(r"observables, with $i < j$, $x = a^\dagger + a$ and $p = i(a^\dagger - a)$")
    add_legend(ax, beside=True)


def draw_chain(values: xr.DataArray, figure: Figure) -> None:
    """A row for each distance, since the curves would cover each other."""
    figure.set_size_inches(9, 6.5)
    axes = figure.subplots(values.sizes["distance"], sharex=True, sharey=True)
    for ax, distance in zip(axes, values.distance.values, strict=True):
        plot_curves(values.sel(distance=distance), "step", ax).set_ylabel(f"d = {distance}")
        # Where both vanish, the first must show around the second.
        ax.lines[0].set_linewidth(3)
        if abs(values.sel(distance=distance)).max() < 1e-10:
            ax.text(0.5, 0.9, "both vanish", transform=ax.transAxes, ha="center", va="top")
        ax.label_outer()
    figure.supylabel(r"$\langle a_0^\dagger a_d + \mathrm{h.c.}\rangle$, at the distance d")
    share_legend(figure)


def draw_spreading(values: xr.DataArray, figure: Figure) -> None:
    ax = plot_bars(values, "terms", figure.subplots())
    ax.set_xticks(ax.get_xticks(), ["diagonal, i = j", "off-diagonal, i < j"])
    ax.set_ylabel(r"$\sum\,|\mathrm{Re}\langle a_i^\dagger a_j\rangle|$")


def draw_within_steps(values: xr.DataArray, figure: Figure) -> None:
    figure.set_size_inches(8, 5)
    labels = {
        "hop0": r"$\mathrm{Re}\langle a_0^\dagger a_j\rangle$",
        "x": r"$\langle a_j^\dagger + a_j\rangle$",
    }
    for ax, (prefix, label) in zip(figure.subplots(2, sharex=True), labels.items(), strict=True):
        for name in (name for name in values.feature.values if name.startswith(prefix)):
            site = int(name[-1])
            ax.plot(values.time, values.sel(feature=name), color=PALETTE[site], label=f"j = {site}")
        for moment in values.time.values[values.time.values % values.dt == 0][:-1]:
            ax.axvline(moment, color="grey", linewidth=0.8, linestyle=":", label="an input")
        ax.set(xlabel="time", ylabel=label)
        add_legend(ax, beside=True)
        ax.label_outer()


def draw_information(values: xr.DataArray, figure: Figure) -> None:
    ax = plot_bars(values, "degree", figure.subplots())
    ax.set(xlabel="degree of the polynomial", ylabel="capacity, summed over polynomials")
    _mark_empty_bars(ax)
