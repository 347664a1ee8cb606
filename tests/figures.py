"""What a referee checks first in any figure."""

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.legend import Legend


def legend_texts(figure):
    return [text.get_text() for legend in figure.findobj(Legend) for text in legend.get_texts()]


def faults(figure):
    """Legends that cover a line or a bar or leave the figure, and plots without axis labels."""
    FigureCanvasAgg(figure).draw()
    found, plots = [], [ax for ax in figure.axes if ax.lines or ax.patches]
    for legend in figure.findobj(Legend):
        box = legend.get_window_extent()
        if not all(figure.bbox.padded(1).contains(*corner) for corner in box.corners()):
            found.append("a legend is cut off")
        for ax in plots:
            drawn = [line.get_transform().transform(line.get_xydata()) for line in ax.lines]
            points = np.concatenate([np.empty((0, 2)), *drawn])
            shown = [point for point in points if ax.bbox.contains(*point)]
            bars = [patch.get_window_extent() for patch in ax.patches]
            if box.count_contains(np.reshape(shown, (-1, 2))) or box.count_overlaps(bars):
                found.append(f"a legend covers data in {ax.get_title()!r}")
    for ax in plots:
        for name, shared in {"x": ax.get_shared_x_axes(), "y": ax.get_shared_y_axes()}.items():
            if not any(getattr(each, f"get_{name}label")() for each in shared.get_siblings(ax)):
                found.append(f"no {name} label in {ax.get_title()!r}")
    return found
