"""`qrecall decode`."""

import json
from pathlib import Path
from typing import Annotated

import typer

import qrecall as qr
from qrecall.cli import options
from qrecall.cli.options import flag
from qrecall.cli.output import checked_new, unused_path, writing
lazy from qrecall.cli.readers.features import as_results
lazy from qrecall.cli.readers.tables import read_text
lazy from qrecall.tasks.storage.results import RESULT_SUFFIXES


def decode(
    folder: Annotated[Path, typer.Argument(help="From qrecall export --device.")],
    counts: Annotated[
        list[Path],
        typer.Argument(
            help="JSON, of one job or all: a result as the runtime's RuntimeEncoder saves it, or "
            "each circuit's counts by its file's name without ending."
        ),
    ],
    mitigate: Annotated[bool, flag("Method", "Undo readout errors.", "--mitigate")] = False,
    out: options.Out = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Turn an experiment's results into features and their standard errors."""

    overwrite = overwrite and out is not None
    out = checked_new(out or unused_path("features", ".csv"), RESULT_SUFFIXES, overwrite, counts)
    job, files = qr.Experiment.load(folder), ", ".join(map(str, counts))
    try:
        results = [json.loads(read_text(path)) for path in counts]
        features, errors = job.estimate(results, mitigate=mitigate)
    except (json.JSONDecodeError, TypeError, KeyError, AttributeError) as error:
        raise ValueError(f"{files} must be JSON that holds counts or a result: {error}") from None
    print(f"{len(features)} steps of {len(job.names)} features, errors up to {errors.max():.2g}")
    settings = {"experiment": str(folder), "counts": files, "mitigate": int(mitigate)}
    found = as_results(
        job.names, features, errors, job.inputs, protocol=job.report.protocol, **settings
    )
    with writing("Results", out, overwrite) as scratch:
        qr.save_results(found, scratch)
