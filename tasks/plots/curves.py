"""Figures of reservoir results."""

import warnings
from itertools import product
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import to_hex, to_rgb
from matplotlib.ticker import MaxNLocator

from qrecall.reservoirs._support import checks
from qrecall.tasks.plots.layout import add_key, add_legend, as_text, axes_or_new, axis_label, spaced

COLORS = {"qubit": "#0072B2", "fermion": "#009E73", "boson": "#D55E00"}
_STYLES = ("-o", "--s", ":^", "-.D", "-v", "--P")
_MOST_MARKERS = 40
_HATCHES = (None, "//", "..", "xx")
_SHADES = (0.0, -0.45, 0.35, -0.8)
"""Towards white, or if negative black, for further curves of one statistics."""


def color_of(statistics: str) -> str:
    """The colour that every plot gives to qubits, fermions or bosons, for figures of your own.

    Args:
        statistics: "qubit", "fermion" or "boson".

    Returns:
        A hex colour from Okabe and Ito's palette, which colour-blind readers can tell apart.

    Examples:
        >>> color_of("fermion")
        '#009E73'
    """
    checks.choice("statistics", statistics, COLORS)
    return COLORS[statistics]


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
            str(key) if dim in ("reservoir", "statistics") else f"{spaced(dim)} {key}"
            for dim, key in zip(others, keys, strict=True)
        ]
        found.append((", ".join(parts) or str(setting(curve, "statistics") or ""), curve))
    return found


def _shades(curve: xr.DataArray) -> list[str]:
    """Of its statistics' colour. Other data have none, and take Matplotlib's next colour."""
    if not (color := COLORS.get(str(setting(curve, "statistics")))):
        return []
    rgb = np.array(to_rgb(color))
    return [to_hex(tuple(rgb + abs(shade) * ((shade > 0) - rgb))) for shade in _SHADES]


def _require_dimension(values: xr.DataArray, along: str) -> None:
    checks.instance("values", values, xr.DataArray, "a DataArray, such as one Dataset variable")
    checks.choice("along", along, values.dims)


def _add_labels(ax: Axes, values: xr.DataArray, along: str, is_band: bool) -> None:
    ax.set(xlabel=axis_label(along), ylabel=axis_label(values.name or ""))
    if values.sizes.get("realization", 1) > 1:
        add_key(ax, "quartiles", is_band)
    add_legend(ax)


def plot_curves(values: xr.DataArray, along: str, ax: Axes | None = None) -> Axes:
    """Draw a result as curves: the median over realizations, in a band between the quartiles.

    Args:
        values: The result of a task or a `sweep`. Its name labels the y axis. Each combination of
            its other dimensions gives a curve, in a shade of `color_of` its statistics.
        along: The dimension on the x axis.
        ax: The axes to draw on. By default those of a new figure.

    Returns:
        The axes, to add to or to save with `ax.figure.savefig`.

    Examples:
        >>> from qrecall import Ensemble, echo_state_distance
        >>> distance = echo_state_distance(Ensemble("qubit", 3, size=5), steps=[0, 10, 20])
        >>> plot_curves(distance, "step").set_yscale("log")
    """
    _require_dimension(values, along)
    ax, values = axes_or_new(ax), values.sortby(along)
    places = [as_text(key) if isinstance(key, str) else key for key in values[along].values]
    for label, curve in curves(values, along):
        low, median, high = quartiles(curve)
        shades = _shades(curve)
        drawn = sum(line.get_color() in shades for line in ax.lines)
        (line,) = ax.plot(
            places,
            median,
            _STYLES[drawn % len(_STYLES)],
            color=shades[drawn % len(shades)] if shades else None,
            label=as_text(label or ("median" if values.sizes.get("realization", 1) > 1 else "")),
            markersize=4 if len(median) <= _MOST_MARKERS else 0,
        )
        ax.fill_between(places, low, high, color=line.get_color(), alpha=0.12, linewidth=0)
    if values[along].dtype.kind == "i":
        ax.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    _add_labels(ax, values, along, is_band=True)
    return ax


def plot_bars(values: xr.DataArray, along: str, ax: Axes | None = None) -> Axes:
    """Draw a result as bars: the median over realizations, with whiskers to the quartiles.

    Args:
        values: The result of a task or a `sweep`. Its name labels the y axis. Each combination of
            its other dimensions gives a bar in every group, in `color_of` its statistics.
        along: The dimension whose values are the groups on the x axis.
        ax: The axes to draw on. By default those of a new figure.

    Returns:
        The axes, to add to or to save with `ax.figure.savefig`.

    Examples:
        >>> from qrecall import Ensemble, level_populations
        >>> ax = plot_bars(level_populations(Ensemble("boson", 2, size=5, levels=3)), "level")
    """
    _require_dimension(values, along)
    ax, groups, places = axes_or_new(ax), curves(values, along), np.arange(values.sizes[along])
    width, used = 0.8 / len(groups), list[str | None]()
    for index, (label, group) in enumerate(groups):
        low, median, high = quartiles(group).values
        color = COLORS.get(str(setting(group, "statistics")))
        ax.bar(
            places + (index + 0.5) * width - 0.4,
            median,
            width,
            yerr=[median - low, high - median],
            color=color,
            # White, so that the whiskers stand out from the hatching.
            edgecolor="white",
            hatch=_HATCHES[used.count(color) % len(_HATCHES)] if color else None,
            label=as_text(label),
        )
        used.append(color)
    ax.set_xticks(places, [as_text(spaced(key, "\n")) for key in values[along].values])
    _add_labels(ax, values, along, is_band=False)
    return ax


def plot_memory(capacity: xr.DataArray, ax: Axes | None = None) -> Axes:
    """Draw memory capacity against the delay: medians, in bands between the quartiles.

    Args:
        capacity: The result of `memory_capacity` or `parity_capacity`, or a `sweep` of one.
        ax: The axes to draw on. By default those of a new figure.

    Returns:
        The axes, to add to or to save with `ax.figure.savefig`.

    Examples:
        >>> from qrecall import Ensemble, memory_capacity
        >>> ax = plot_memory(memory_capacity(Ensemble("fermion", 3, size=5)))
    """
    if not isinstance(capacity, xr.DataArray) or "delay" not in capacity.dims:
        raise ValueError("capacity must be a DataArray with a delay dimension")
    ax = plot_curves(capacity, "delay", ax)
    ax.set(xlabel="delay (steps)", ylabel="memory capacity", ylim=(-0.02, 1.02))
    return ax


def plot_forecast(series: Any, forecast: Any, ax: Axes | None = None) -> Axes:
    """Draw the end of a series, and its forecast within the prediction interval.

    Args:
        series: The pandas Series that was fitted. Its last 100 values are shown, or six times the
            forecast's length if that is more. Its name and its index's name label the axes.
        forecast: The table from `ReservoirForecaster.forecast`. Of several series, pass one's
            columns, as `table[name]`.
        ax: The axes to draw on. By default those of a new figure.

    Returns:
        The axes, to add to or to save with `ax.figure.savefig`.

    Examples:
        >>> import pandas as pd
        >>> from qrecall import Reservoir, ReservoirForecaster
        >>> tide = pd.Series(np.sin(np.arange(100) / 2), name="tide")
        >>> model = ReservoirForecaster(Reservoir.random("qubit", 2, seed=1), horizon=5).fit(tide)
        >>> ax = plot_forecast(tide, model.forecast())
    """
    ax, recent = axes_or_new(ax, (8, 4)), series.iloc[-max(6 * len(forecast), 100) :]
    past, ahead = (getattr(i, "to_timestamp", i.copy)() for i in (recent.index, forecast.index))
    color, level = COLORS["qubit"], forecast.attrs.get("level")
    ax.plot(past, recent, color="#555555", linewidth=1, label="data")
    ax.plot(ahead, forecast["forecast"], ".-", color=color, markersize=3, label="forecast")
    bounds = forecast["lower"], forecast["upper"]
    label = f"{100 * level:g}% interval" if level else "prediction interval"
    # With an edge, so that the interval of a single step shows too.
    ax.fill_between(ahead, *bounds, color=color, alpha=0.2, linewidth=1.5, label=label)
    ax.set_xlabel(str(recent.index.name or "step"), parse_math=False)
    ax.set_ylabel(str(series.name or "value"), parse_math=False)
    add_legend(ax, beside=True)
    return ax
