"""`qrecall recall`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer
lazy import numpy as np
lazy import xarray as xr

import qrecall as qr
from qrecall.cli import options
from qrecall.cli.options import flag, option
from qrecall.cli.output import Outputs, print_table, progress_bar
lazy from qrecall.cli.readers.images import IMAGE_SUFFIXES, read_image
lazy from qrecall.cli.readers.strings import composed, read_strings
lazy from qrecall.reservoirs._support.seeds import seeded
lazy from qrecall.tasks.plots.potts import shortened
lazy from qrecall.tasks.potts import samples
lazy from qrecall.tasks.potts.memory import nearest_index
lazy from qrecall.tasks.potts.retrieval import corrupt
lazy from qrecall.tasks.storage.description import as_attributes

_MOST_DAMAGED = 8
_TRIALS = 12


class NetworkMethodName(StrEnum):
    classical = "classical"
    mean_field = "mean-field"
    trajectories = "trajectories"
    exact = "exact"
    aer = "aer"


class RuleName(StrEnum):
    projection = "projection"
    hebb = "hebb"


def recall(
    files: Annotated[
        list[Path] | None,
        typer.Argument(help="Images of one size, or text with one pattern a line."),
    ] = None,
    cue: Annotated[
        list[str] | None,
        option("Cue", "Text with ? for unknown, or an image, transparent where unknown."),
    ] = None,
    corruption: Annotated[
        float | None, option("Cue", "Without --cue: share of sites made wrong.", show_default="0.2")
    ] = None,
    missing: Annotated[
        float | None, option("Cue", "Without --cue: share cut off the end.", show_default="0.3")
    ] = None,
    levels: Annotated[int | None, option("Model", "Greys of an image.", show_default="3")] = None,
    rule: Annotated[RuleName, option("Model", "How patterns are stored.")] = RuleName.projection,
    temperature: Annotated[float | None, option("Model", "T.", show_default="by method")] = None,
    drive: Annotated[float, option("Model", "Strength of the quantum drive.")] = 0.0,
    seed: options.Seed = 0,
    method: Annotated[
        NetworkMethodName | None,
        option("Method", "How to evolve.", show_default="until settled"),
    ] = None,
    time: Annotated[float | None, option("Method", "How long to evolve.")] = None,
    capacity: Annotated[
        bool, flag("Output", "Also measure storage capacity on random patterns.", "--capacity")
    ] = False,
    plot: options.Plot = None,
    out: options.Out = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Store strings or images in a Potts network, and recall them from damaged cues.

    Without files it stores six pictures of its own. Without --cue it damages the stored patterns.
    """
    if cue:
        options.refuse_unused("with --cue", corruption=corruption, missing=missing)
    outputs = Outputs("recall", plot, out, overwrite, [*(files or []), *map(Path, cue or [])])
    names, memory = _stored(files or [], levels, rule)
    cues = {text: _read_cue(memory, text) for text in cue or []} or _damaged(
        names,
        memory,
        0.2 if corruption is None else corruption,
        0.3 if missing is None else missing,
        seed,
    )
    how = {
        None: lambda: None if drive or temperature else qr.Classical(seed=seed),
        "classical": lambda: qr.Classical(seed=seed),
        "mean-field": lambda: qr.MeanField(),
        "trajectories": lambda: qr.Trajectories(seed=seed),
        "exact": lambda: qr.Exact(),
        "aer": lambda: qr.Aer(),
    }[method and method.value]()
    settings: dict[str, Any] = {"temperature": temperature, "drive": drive, "time": time}
    with progress_bar("Cues", len(cues)) as advance:
        recalls = [memory.recall(one, how, **settings, progress=advance) for one in cues.values()]
    shares = np.linspace(0, 1 - 1 / memory.network.levels, 9)
    with progress_bar("Retrieval", len(shares) * _TRIALS) as advance:
        curve = qr.retrieval_curve(
            memory.network, shares, trials=_TRIALS, seed=seed, progress=advance
        )
    results = _results(names, list(cues), recalls)
    given = {"method": how and repr(how), "seed": str(seed), "stored": names}
    outputs.save(
        results.assign_attrs(
            as_attributes(**settings, **given, levels=memory.network.levels, rule=rule.value)
        )
    )
    columns = [
        results.cue,
        results.nearest,
        results.overlap.round(3),
        results.exact,
        results.behaviour,
    ]
    header = ["cue", "nearest stored", "overlap", "exactly", "behaviour"]
    if memory.alphabet:
        columns, header = [*columns, results.recalled], [*header, "recalled"]
    print_table("Recall", header, zip(*(column.values for column in columns), strict=True))
    rows = min(len(recalls), _MOST_DAMAGED)
    height = 1 + 0.6 * rows if memory.alphabet else 5.0
    with outputs.figure((11 + 3 * capacity, height + 3.5)) as figure:
        top, bottom = figure.subfigures(2, height_ratios=[height, 3.5], squeeze=False)[:, 0]
        qr.plot_recall(memory, recalls, top)
        axes = bottom.subplots(1, 2 + capacity)
        labels = None if memory.alphabet else [Path(name).name for name in names]
        qr.plot_evolution(recalls[0].evolution, axes[0], labels=labels)
        axes[0].set_title(f"from the first cue, {shortened(next(iter(cues)))}")
        qr.plot_retrieval(curve, axes[1]).set_title("these patterns, by descent")
        if capacity:
            _measure_capacity(memory.network.levels, seed, axes[2])


def _stored(files: list[Path], levels: int | None, rule: Any) -> tuple[list[str], Any]:
    pictures = [path.suffix.lower() in IMAGE_SUFFIXES for path in files]
    if all(pictures):
        # A stored image has no unknown pixel: there, transparent is the white ground.
        images = {str(path): np.nan_to_num(read_image(path), nan=1.0) for path in files}
        images = images or samples.sample_images()
        levels = 3 if levels is None else levels
        return list(images), qr.AssociativeMemory.from_images(
            images.values(), levels, rule=rule.value
        )
    if any(pictures):
        raise ValueError("the files must be all images or all text; got both")
    options.refuse_unused("on text, whose characters are its levels", levels=levels)
    lines = [line for path in files for line in read_strings(path)]
    width = max(map(len, lines), default=0)
    return lines, qr.AssociativeMemory.from_strings(
        [s.ljust(width) for s in lines], rule=rule.value
    )


def _read_cue(memory: Any, cue: str) -> Any:
    if memory.alphabet is None:
        return read_image(Path(cue))
    # What a short cue leaves out is unknown.
    return composed(cue).ljust(memory.shape[0], "\n")


def _damaged(
    names: list[str], memory: Any, corruption: float, missing: float, seed: int
) -> dict[str, Any]:
    for name, share in (("corruption", corruption), ("missing", missing)):
        if not 0 <= share < 1:
            raise ValueError(f"--{name} must be at least 0 and below 1; got {share}")
    network, rng, cues = memory.network, seeded(seed), {}
    unknown = np.arange(network.sites) >= max(1, round((1 - missing) * network.sites))
    for name, pattern in zip(names[:_MOST_DAMAGED], network.patterns, strict=False):
        levels = np.ma.array(corrupt(pattern, corruption, network.levels, rng), mask=unknown)
        cue = memory.decode(levels)
        if memory.alphabet:
            cues[cue] = cue[: levels.count()].ljust(network.sites, "\n")
        else:
            cues[f"damaged {name}"] = cue
    return cues


def _results(names: list[str], cues: list[str], recalls: list[Any]) -> Any:
    spelled = [
        r.pattern.rstrip()
        if isinstance(r.pattern, str)
        else " ".join("?" if level is None else str(level) for level in r.levels.tolist())
        for r in recalls
    ]
    variables = {
        "nearest": [names[nearest_index(r)] for r in recalls],
        "overlap": [r.overlaps.max() for r in recalls],
        "exact": [r.index is not None for r in recalls],
        "behaviour": [r.behaviour for r in recalls],
        "recalled": spelled,
    }
    return xr.Dataset({name: ("cue", values) for name, values in variables.items()}, {"cue": cues})


def _measure_capacity(levels: int, seed: int, ax: Any) -> None:
    # Fewer sites for more levels, since the patterns to try grow as their square.
    sites = max(30, 9000 // levels**2)
    with progress_bar("Capacity", 11 * _TRIALS) as advance:
        result = qr.storage_capacity(levels, sites, trials=_TRIALS, seed=seed, progress=advance)
    print(f"Storage capacity, Hebb rule, {sites} sites: {result.capacity:.3f} patterns a site")
    qr.plot_retrieval(result, ax).set_title(f"random patterns, {sites} sites")
