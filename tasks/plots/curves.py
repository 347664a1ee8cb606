"""Figures of reservoir results."""

import re
import warnings
from contextlib import suppress
from itertools import product
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.mathtext import MathTextParser
from matplotlib.ticker import MaxNLocator

from qrecall.reservoirs._support import checks

COLORS = {"qubit": "#0072B2", "fermion": "#009E73", "boson": "#D55E00"}
_STYLES = ("-o", "--s", ":^", "-.D", "-v", "--P")
_KEEP = "\N{ZERO WIDTH SPACE}"


def color_of(statistics: str) -> str:
    """The colour that every plot gives to qubits, fermions or bosons, for figures of your own.

    >>> color_of("fermion")
    '#009E73'
    """
    checks.choice("statistics", statistics, COLORS)
    return COLORS[statistics]


def figure_or_new(figure: Any, size: tuple[float, float]) -> Any:
    if figure is not None:
        return figure
    # Only now, since importing pyplot picks a window system.
    from matplotlib import pyplot

    return pyplot.figure(figsize=size, layout="constrained")


def axes_or_new(ax: Axes | None) -> Axes:
    return figure_or_new(None, (6.4, 4.2)).subplots() if ax is None else ax


def _as_text(label: object) -> str:
    """So that Matplotlib neither reads it as a formula nor leaves it out of a legend."""
    text = str(label).replace("$", r"\$")
    return _KEEP + text if text.startswith("_") else text


def _spaced(name: object, space: str = " ") -> str:
    """virtual_nodes as two words."""
    return re.sub(r"(?<=[^\W_]{2})_(?=[^\W_]{2})", space, str(name))


def _axis_label(name: object) -> str:
    """A name that is one whole formula, such as $\\lambda$, is typeset."""
    if re.fullmatch(r"\$[^$]+\$", str(name)):
        with suppress(ValueError):
            MathTextParser("path").parse(str(name))
            return str(name)
    return _as_text(_spaced(name))


def _add_labels(ax: Axes, values: xr.DataArray, along: str) -> None:
    ax.set(xlabel=_axis_label(along), ylabel=_axis_label(values.name or ""))
    if ax.get_legend_handles_labels()[0]:
        for text in ax.legend(frameon=False).get_texts():
            text.set_text(text.get_text().removeprefix(_KEEP))


def quartiles(values: xr.DataArray) -> xr.DataArray:
    """First quartile, median and third quartile over realizations, along `quantile`."""
    if "realization" not in values.dims:
        values = values.expand_dims("realization")
    with warnings.catch_warnings():
        # A sweep pads with NaN where its ensembles or cutoffs differ.
        warnings.filterwarnings("ignore", "All-NaN")
        return values.quantile(
            [0.25, 0.5, 0.75], "realization", skipna=bool(values.isnull().any()), keep_attrs=True
        )


def setting(values: xr.DataArray, name: str) -> object:
    """A setting, whether all curves share it (an attribute) or not (a coordinate)."""
    return values.coords[name].item() if name in values.coords else values.attrs.get(name)


def curves(values: xr.DataArray, along: str) -> list[tuple[str, xr.DataArray]]:
    """A label and the values for each combination of the dimensions that are not plotted."""
    others = [dim for dim in values.dims if dim not in (along, "realization")]
    found = []
    for keys in product(*(values[dim].values for dim in others)):
        curve = values.sel(dict(zip(others, keys, strict=True)))
        parts = [
            str(key) if dim in ("reservoir", "statistics") else f"{_spaced(dim)} {key}"
            for dim, key in zip(others, keys, strict=True)
        ]
        found.append((", ".join(parts) or str(setting(curve, "statistics") or ""), curve))
    return found


def plot_curves(values: xr.DataArray, along: str, ax: Axes | None = None) -> Axes:
    """Medians with a band between the quartiles, in one colour for each statistics.

    `along` names the dimension on the x axis. Other dimensions give several curves.
    """
    ax, values = axes_or_new(ax), values.sortby(along)
    places = [_as_text(key) if isinstance(key, str) else key for key in values[along].values]
    for label, curve in curves(values, along):
        low, median, high = quartiles(curve)
        color = COLORS.get(str(setting(curve, "statistics")))
        drawn = sum(line.get_color() == color for line in ax.lines)
        (line,) = ax.plot(
            places,
            median,
            _STYLES[drawn % len(_STYLES)],
            color=color,
            label=_as_text(label),
            markersize=4,
            markevery=max(1, len(median) // 20),
        )
        ax.fill_between(places, low, high, color=line.get_color(), alpha=0.12, linewidth=0)
    if values[along].dtype.kind == "i":
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    _add_labels(ax, values, along)
    return ax


def plot_bars(values: xr.DataArray, along: str, ax: Axes | None = None) -> Axes:
    """Medians as bars with their quartiles, in one colour for each statistics."""
    ax, groups, places = axes_or_new(ax), curves(values, along), np.arange(values.sizes[along])
    width, used = 0.8 / len(groups), list[str | None]()
    for index, (label, group) in enumerate(groups):
        low, median, high = quartiles(group).values
        color = COLORS.get(str(setting(group, "statistics")))
        where = places + (index + 0.5) * width - 0.4
        hatch = "//" * used.count(color) if color else None
        spread, label = [median - low, high - median], _as_text(label)
        ax.bar(where, median, width, yerr=spread, color=color, hatch=hatch, label=label)
        used.append(color)
    ax.set_xticks(places, [_as_text(_spaced(key, "\n")) for key in values[along].values])
    _add_labels(ax, values, along)
    return ax


def plot_memory(capacity: xr.DataArray, ax: Axes | None = None) -> Axes:
    """Draw the result of `memory_capacity` against the delay: medians and quartiles."""
    if not isinstance(capacity, xr.DataArray) or "delay" not in capacity.dims:
        raise ValueError("capacity must be a DataArray with a delay dimension")
    ax = plot_curves(capacity, "delay", ax)
    ax.set(xlabel="delay (steps)", ylabel="memory capacity", ylim=(0, 1.02))
    return ax


def plot_forecast(series: Any, forecast: Any, ax: Axes | None = None) -> Axes:
    """Draw the end of a pandas Series, and the table from `ReservoirForecaster.forecast`."""
    ax, recent = axes_or_new(ax), series.iloc[-max(6 * len(forecast), 100) :]
    past, ahead = (getattr(i, "to_timestamp", i.copy)() for i in (recent.index, forecast.index))
    ax.plot(past, recent, color="#555555", linewidth=1, label="data")
    ax.plot(
        ahead, forecast["forecast"], ".-", color=COLORS["qubit"], markersize=3, label="forecast"
    )
    bounds = forecast["lower"], forecast["upper"]
    ax.fill_between(ahead, *bounds, color=COLORS["qubit"], alpha=0.2, linewidth=0, label="interval")
    ax.set_xlabel(str(recent.index.name or "step"), parse_math=False)
    ax.set_ylabel(str(series.name or ""), parse_math=False)
    ax.legend(frameon=False)
    return ax
