"""What all figures share: new axes, labels that are drawn as written, and legends."""

import re
from contextlib import suppress
from typing import Any

from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.mathtext import MathTextParser
lazy from matplotlib import pyplot

PALETTE = "#0072B2", "#E69F00", "#009E73", "#CC79A7", "#000000", "#56B4E9", "#D55E00", "#999999"
"""Okabe and Ito's, which colour-blind readers can tell apart, with grey for its faint yellow."""
LEGEND: dict[str, Any] = {"frameon": False, "fontsize": "small"}
_KEEP = "\N{ZERO WIDTH SPACE}"
_KEY = "key"
_MOST_INSIDE = 5


def figure_or_new(figure: Any, size: tuple[float, float]) -> Any:
    if figure is not None:
        return figure
    return pyplot.figure(figsize=size, layout="constrained")


def axes_or_new(ax: Axes | None, size: tuple[float, float] = (6.4, 4.2)) -> Axes:
    return figure_or_new(None, size).subplots() if ax is None else ax


def as_text(label: object) -> str:
    """So that Matplotlib neither reads it as a formula nor leaves it out of a legend."""
    text = str(label).replace("$", r"\$")
    return _KEEP + text if text.startswith("_") else text


def spaced(name: object, space: str = " ") -> str:
    """virtual_nodes as two words."""
    return re.sub(r"(?<=[^\W_]{2})_(?=[^\W_]{2})", space, str(name))


def axis_label(name: object) -> str:
    """A name that is one whole formula, such as $\\lambda$, is typeset."""
    if re.fullmatch(r"\$[^$]+\$", str(name)):
        with suppress(ValueError):
            MathTextParser("path").parse(str(name))
            return str(name)
    return as_text(spaced(name))


def add_key(ax: Axes, label: str, is_band: bool = True) -> None:
    """Say once what the bands or whiskers mean. It is an artist, so a later legend keeps it."""
    if label not in ax.get_legend_handles_labels()[1]:
        key = (
            PolyCollection([], facecolor="#DDDDDD")
            if is_band
            else LineCollection([], color="black")
        )
        key.set(label=label, gid=_KEY)
        ax.add_collection(key, autolim=False)


def _entries(*axes: Axes) -> tuple[list[Any], list[str]]:
    """Each label once, with the keys last."""
    found = [pair for ax in axes for pair in zip(*ax.get_legend_handles_labels(), strict=True)]
    found.sort(key=lambda pair: getattr(pair[0], "get_gid", str)() == _KEY)
    handles = {label: handle for handle, label in found}
    return list(handles.values()), list(handles)


def add_legend(ax: Axes, beside: bool = False) -> None:
    """A long legend goes beside the axes, unless no layout engine would make room for it there."""
    handles, labels = _entries(ax)
    if not handles:
        return
    place: dict[str, Any] = {}
    if (beside or len(handles) > _MOST_INSIDE) and ax.figure.figure.get_layout_engine():
        place = {"loc": "upper left", "bbox_to_anchor": (1, 1)}
    for text in ax.legend(handles, labels, **LEGEND, **place).get_texts():
        text.set_text(text.get_text().removeprefix(_KEEP))


def share_legend(figure: Any) -> None:
    """One legend below all panels, in place of their own."""
    handles, labels = _entries(*figure.axes)
    for legend in filter(None, (ax.get_legend() for ax in figure.axes)):
        legend.remove()
    figure.legend(handles, labels, loc="outside lower center", ncols=len(labels), **LEGEND)
