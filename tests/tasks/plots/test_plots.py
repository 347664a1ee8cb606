from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from figures import faults, legend_texts
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import qrecall as qr
from qrecall.tasks.plots import phases, potts_paper, reservoir_paper
from qrecall.tasks.potts import paper
from qrecall.tasks.potts.survey import PHASES, phase_name
from qrecall.tasks.studies.paper import FIGURES

# On linear RGB, from Machado, Oliveira and Fernandes (2009).
VISIONS = {
    "full": np.eye(3),
    "protan": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    "deutan": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    "tritan": [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
}
FLAGS = [*PHASES, "undecided"]
NAMES = sorted(
    {phase_name(dict(zip(FLAGS, on, strict=True))) for on in product((0, 1), repeat=len(FLAGS))}
)


def new_figure(size=(10, 8)):
    return Figure(size, layout="constrained")


def new_axes():
    return new_figure((6.4, 4.2)).subplots()


def diagram_of(names):
    names = np.array(names)
    grid = {"temperature": 0.5 * np.arange(len(names)), "drive": np.arange(names.shape[1]) ** 2.0}
    maps = dict.fromkeys(("overlap", "amplitude", "frequency"), np.ones(names.shape))
    variables = {name: (list(grid), values) for name, values in {"phase": names, **maps}.items()}
    return xr.Dataset(variables, grid, {"patterns": 2})


def in_lab(color, vision):
    linear = ((np.array(to_rgb(color)) + 0.055) / 1.055) ** 2.4
    to_xyz = [[0.434, 0.376, 0.190], [0.213, 0.715, 0.072], [0.018, 0.109, 0.873]]
    x, y, z = np.cbrt(np.clip(to_xyz @ np.clip(np.dot(vision, linear), 0, 1), 0.003, 1))
    return np.array([116 * y, 500 * (x - y), 200 * (y - z)])


@pytest.mark.parametrize("vision", VISIONS)
def test_every_reader_can_tell_the_phases_apart(vision):
    seen = {name: in_lab(color, VISIONS[vision]) for name, color in phases.FILLS.items()}
    distances = {(a, b): np.linalg.norm(seen[a] - seen[b]) for a, b in combinations(seen, 2)}
    assert {pair: far for pair, far in distances.items() if far < 20} == {}


def test_every_phase_has_a_look_of_its_own_and_the_legend_covers_none():
    figure = qr.plot_phases(diagram_of([NAMES, NAMES]), new_figure())
    (legend,) = filter(None, (ax.get_legend() for ax in figure.axes))
    assert [" ".join(text.split()) for text in legend_texts(figure)] == [*NAMES, "computed point"]
    assert len({(p.get_facecolor(), p.get_hatch()) for p in legend.get_patches()}) == len(NAMES)
    assert faults(figure) == []


def test_a_boundary_runs_halfway_between_the_points_which_keep_their_phase():
    names = [["retrieval", "retrieval", "mixture"], ["retrieval", "paramagnet", "negative"]]
    figure = qr.plot_phases(diagram_of(names).isel(drive=[2, 0, 1]), new_figure())
    (canvas := FigureCanvasAgg(figure)).draw()
    pixels, ax = np.asarray(canvas.buffer_rgba())[::-1, :, :3] / 255, figure.axes[0]
    for place, name in {
        (0.1, 0.02): "retrieval",
        (2.3, 0.02): "retrieval",
        (2.7, 0.02): "mixture",
        (0.4, 0.49): "retrieval",
        (0.6, 0.49): "paramagnet",
        (3.9, 0.23): "mixture",
        (3.9, 0.27): "negative",
    }.items():
        x, y = ax.transData.transform(place).astype(int)
        assert_allclose(pixels[y, x], to_rgb(phases.FILLS[name]), atol=0.01)
    assert (ax.get_xlim(), ax.get_ylim()) == ((0, 4), (0, 0.5))
    assert len(ax.lines[0].get_xdata()) == 6


@pytest.mark.parametrize("part", [{"drive": 0}, {"drive": [0], "temperature": [1]}, {}])
def test_a_line_or_a_point_of_a_diagram_is_drawn(part):
    diagram = diagram_of([["retrieval"] * 2, ["limit cycle"] * 2]).isel(part)
    figure = qr.plot_phases(diagram, new_figure())
    assert "limit cycle" in legend_texts(figure)
    assert faults(figure) == []


def test_only_unstable_branches_are_dashed():
    values, figure = qr.free_energy(np.linspace(0, 2.5, 51)), new_figure()
    potts_paper.draw_transition(values, figure)
    for line in figure.axes[0].lines:
        heat, m = line.get_xydata()[np.isfinite(line.get_ydata())].T
        k = len(m) // 2
        curvature = np.diff(qr.free_energy(heat[k], m[k] + [-1e-3, 0, 1e-3]).free_energy[0], 2)
        assert line.get_linestyle() == ("-" if curvature > 0 else "--")
    assert len(figure.axes[0].lines) == 5


def test_the_drawn_limit_cycles_have_stopped_drifting():
    for case in paper.FIGURES["P4"].compute(paper.Scale()):
        early, late = np.array_split(case.dropna("pattern").values, 2)
        assert_allclose([early.min(0), early.max(0)], [late.min(0), late.max(0)], atol=2e-3)


@pytest.mark.parametrize("plot", [qr.plot_curves, qr.plot_bars])
def test_a_spread_is_named_once_and_only_where_there_is_one(plot):
    coords = {"statistics": ["qubit", "boson"], "sites": [3, 4], "realization": range(5)}
    values = xr.DataArray(np.random.default_rng(0).random((2, 2, 5)), coords, name="capacity")
    ax = plot(values.isel(statistics=[1]), "sites", plot(values[:1], "sites", new_axes()))
    assert legend_texts(ax.figure) == ["qubit", "boson", "quartiles"]
    assert legend_texts(plot(values[..., 0], "sites", new_axes()).figure) == ["qubit", "boson"]
    with pytest.raises(ValueError, match="along must be one of 'statistics', 'sites'"):
        plot(values, "delay")


def test_curves_of_one_statistics_differ_and_a_long_legend_stands_aside():
    coords = {"degree": range(1, 7), "delay": range(8)}
    values = xr.DataArray(np.random.default_rng(0).random((6, 8)), coords)
    ax = qr.plot_memory(values.assign_attrs(statistics="boson"), new_axes())
    assert to_rgb(ax.lines[0].get_color()) == to_rgb(qr.color_of("boson"))
    assert len({line.get_color() for line in ax.lines[:4]}) == 4
    assert faults(ax.figure) == []


def test_an_evolution_takes_labels_and_names_its_bands():
    network = qr.PottsNetwork([[0, 1, 2], [0, 2, 2]], temperature=0.8)
    run = qr.evolve(network, [0, 1, 1], np.linspace(0, 2, 5), qr.Classical(20))
    ax = qr.plot_evolution(run, new_axes(), labels=["_up", "down"])
    assert legend_texts(ax.figure) == ["_up", "down", "standard error"]
    assert_allclose(ax.lines[1].get_ydata(), run.overlaps[:, 1])
    assert faults(ax.figure) == []
    with pytest.raises(ValueError, match="each of the 2 patterns; got 1"):
        qr.plot_evolution(run, labels=["up"])


def test_a_recall_explains_its_colours():
    words = qr.AssociativeMemory.from_strings(["fermion", "quantum", "circuit"])
    keys = [
        legend_texts(qr.plot_recall(words, words.recall(cue), new_figure()))
        for cue in ("quantum", "qu?ntum", "quantun")
    ]
    assert keys == [[], ["unknown or undecided"], ["differs from the stored string"]]


def test_a_lone_median_is_named():
    curve = qr.retrieval_curve(qr.PottsNetwork([[0, 1, 2]]), [0, 0.4], trials=3)
    assert legend_texts(qr.plot_retrieval(curve, new_axes()).figure) == ["median", "quartiles"]


def test_the_chain_says_where_one_curve_hides_the_other():
    figure = new_figure()
    reservoir_paper.draw_chain(FIGURES["8"].compute(paper.Scale()), figure)
    assert [ax.get_ylabel() for ax in figure.axes if ax.texts] == ["d = 1", "d = 3"]


def test_a_forecast_hides_nothing():
    series = pd.Series(np.sin(np.arange(120)))
    table = pd.DataFrame({"forecast": 0.0, "lower": -1.0, "upper": 1.0}, range(120, 125))
    figure = qr.plot_forecast(series, table, new_axes()).figure
    assert legend_texts(figure) == ["data", "forecast", "prediction interval"]
    assert faults(figure) == []
    table = (
        qr.ReservoirForecaster(qr.Reservoir.random("qubit", 2, seed=0)).fit(series).forecast(0.8)
    )
    assert legend_texts(qr.plot_forecast(series, table, new_axes()).figure)[-1] == "80% interval"


WORDS = ["fermion", "quantum", "circuit"]


@pytest.mark.parametrize(
    ("cue", "start", "has_gaps"),
    # Of 12 letters, a right one counts 1 and a wrong one -1/11.
    [("qu?nt??", 4 / 7, True), ("quintim", (5 - 2 / 11) / 7, False), ("qu?nt?n", 43 / 77, True)],
)
def test_a_recall_moves_from_its_cue_to_a_named_word(cue, start, has_gaps):
    words = qr.AssociativeMemory.from_strings(WORDS)
    ax = qr.plot_evolution(words.recall(cue).evolution, new_axes())
    assert legend_texts(ax.figure)[:3] == WORDS
    assert ("filling in the gaps" in legend_texts(ax.figure)) == has_gaps
    (color,) = (line.get_color() for line in ax.lines if line.get_label() == "quantum")
    points = np.concatenate([line.get_xydata() for line in ax.lines if line.get_color() == color])
    assert_allclose(points[points[:, 0].argsort(), 1][[0, -1]], [start, 1], atol=1e-3)
    assert points[:, 0].max() < 20
    assert faults(ax.figure) == []


def test_where_nothing_is_recalled_the_cues_own_pattern_is_shown():
    images = list(qr.sample_images(8).values())
    memory = qr.AssociativeMemory.from_images(images)
    recall = memory.recall(images[3], temperature=100)
    assert recall.levels.count() == 0
    shown = qr.plot_recall(memory, recall, new_figure()).axes[2].images[0].get_array()
    assert_allclose(shown, 2 * images[3])
