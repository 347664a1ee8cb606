"""`qrecall reproduce`."""

from typing import Annotated

import typer

from qrecall.cli import options
from qrecall.cli.options import flag
from qrecall.cli.output import Outputs, progress_bar
lazy from qrecall.tasks.potts import paper as potts
lazy from qrecall.tasks.studies.paper import FIGURES, Scale


def reproduce(
    figure: Annotated[str, typer.Argument(help="1 to 9, 4L, A1, B1 or B2; or P1 to P5.")],
    full: Annotated[
        bool, flag("Model", "The paper's sample sizes; for P2, P3 and P5, more.", "--full")
    ] = False,
    uncut: Annotated[bool, flag("Model", "Bosons without a cutoff.", "--uncut")] = False,
    seed: options.Seed = 0,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    store: options.Store = None,
    plot: options.Plot = None,
    out: options.Out = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Draw a figure of Llodrà et al. on reservoirs, or one for the Potts network's paper.

    P1 to P5 follow the text of Fiorelli, Lesanovsky and Müller, and are not copies of its figures.
    """

    figures = FIGURES | potts.FIGURES
    if (name := figure.upper()) not in figures:
        raise ValueError(f"figure must be one of {', '.join(figures)}; got {figure!r}")
    if name in potts.FIGURES:
        options.refuse_unused("on a Potts network", uncut=uncut, seed=seed or None)
    if name in ("P1", "P4", "P5"):
        options.refuse_unused("but on a phase diagram", scheduler=scheduler, store=store)
    if name in ("8", "A1"):
        reason = "on a figure of one run"
        options.refuse_unused(reason, uncut=uncut, scheduler=scheduler, store=store)
    outputs, chosen = Outputs(f"figure{name}", plot, out, overwrite), figures[name]
    with progress_bar(f"Figure {name}", 1) as advance:
        values = chosen.compute(Scale(full, uncut, seed, store, scheduler, workers, advance))
        advance(1)
    outputs.save(values)
    with outputs.figure() as drawing:
        chosen.draw(values, drawing)
        drawing.suptitle(f"Figure {name}: {chosen.title}")
