"""`qrecall phases`."""

from collections import Counter
from typing import Annotated

import qrecall as qr
from qrecall.cli import options
from qrecall.cli.options import option
from qrecall.cli.output import Outputs, print_table, progress_bar

_GRID = "FIRST:LAST:COUNT, or values with commas."


def phases(
    patterns: Annotated[int, option("Model", "Stored patterns.")] = 1,
    levels: Annotated[int, option("Model", "Levels of a site.")] = 3,
    temperature: Annotated[str, option("Model", _GRID)] = "0.1:2.5:32",
    drive: Annotated[str, option("Model", _GRID)] = "0:2:32",
    longest: Annotated[float, option("Method", "Time before a start is undecided.")] = 5000.0,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    store: options.Store = None,
    plot: options.Plot = None,
    out: options.Out = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Map where an infinite Potts network retrieves, forgets or oscillates."""
    outputs = Outputs("phases", plot, out, overwrite)
    grid = options.reals("--temperature", temperature), options.reals("--drive", drive)
    with progress_bar("Points", len(grid[0]) * len(grid[1])) as advance:
        diagram = qr.phase_diagram(
            patterns,
            *grid,
            levels=levels,
            longest=longest,
            store=store,
            client=scheduler,
            workers=workers,
            progress=advance,
        )
    outputs.save(diagram)
    rows = []
    for name, count in Counter(diagram.phase.values.ravel()).most_common():
        where = (diagram.phase == name).values.nonzero()
        found = [[values[k] for k in ks] for values, ks in zip(grid, where, strict=True)]
        rows.append((name, count, *(f"{min(v):.3g} to {max(v):.3g}" for v in found)))
    print_table("Attractors found", ("phase", "points", "temperature", "drive"), rows)
    with outputs.figure((10, 8)) as figure:
        qr.plot_phases(diagram, figure)
