"""`qrecall decode`."""

import json
from pathlib import Path
from typing import Annotated

import typer

import qrecall as qr
from qrecall.cli import options
from qrecall.cli.options import option
from qrecall.cli.output import checked_new, unused_path, writing


def decode(
    folder: Annotated[Path, typer.Argument(help="From qrecall export --device.")],
    counts: Annotated[
        Path, typer.Argument(help="JSON: each circuit's counts, by its file's name without ending.")
    ],
    mitigate: Annotated[bool, option("Method", "Undo readout errors.", "--mitigate")] = False,
    out: options.Out = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Turn an experiment's counts into features and their standard errors."""
    import numpy as np
    import xarray as xr

    from qrecall.cli.readers.tables import read_text
    from qrecall.tasks.storage.results import RESULT_SUFFIXES

    overwrite = overwrite and out is not None
    out = checked_new(out or unused_path("features", ".csv"), RESULT_SUFFIXES, overwrite, [counts])
    job = qr.Experiment.load(folder)
    try:
        features, errors = job.estimate(json.loads(read_text(counts)), mitigate=mitigate)
    except (json.JSONDecodeError, TypeError) as error:
        raise ValueError(f"{counts} must be JSON that holds counts: {error}") from None
    coords = {"step": np.arange(len(features)), "feature": list(job.names)}
    variables = {"value": (list(coords), features), "standard_error": (list(coords), errors)}
    print(f"{len(features)} steps of {len(job.names)} features, errors up to {errors.max():.2g}")
    settings = {"experiment": str(folder), "counts": str(counts), "mitigate": int(mitigate)}
    with writing("Results", out, overwrite) as scratch:
        qr.save_results(xr.Dataset(variables, coords, settings), scratch)
