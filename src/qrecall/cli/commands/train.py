"""`qrecall train`."""

from pathlib import Path
from typing import Annotated, Any

import typer
lazy import numpy as np

import qrecall as qr
from qrecall.cli import options
from qrecall.cli.options import option
from qrecall.cli.output import checked_new, print_table, writing
lazy from qrecall.cli.readers.features import read_record
lazy from qrecall.cli.readers.tables import read_numbers
lazy from qrecall.reservoirs._support import checks
lazy from qrecall.tasks.storage.results import RESULT_SUFFIXES


def train(
    features: Annotated[
        Path, typer.Argument(help="From qrecall decode, or from qrecall export --predict.")
    ],
    targets: Annotated[Path | None, option("Task", "A file with one row for each step.")] = None,
    ahead: Annotated[
        int | None, option("Task", "Or forecast the input this many steps on.", show_default="1")
    ] = None,
    delay: Annotated[int | None, option("Task", "Or recall the input from this far back.")] = None,
    history: Annotated[int, option("Readout", "Steps whose features it reads.")] = 1,
    ridge: Annotated[
        float | None, option("Readout", "Its penalty.", show_default="to suit the shot noise")
    ] = None,
    washout: Annotated[int, option("Readout", "First steps to leave out.")] = 0,
    train: Annotated[
        int | None, option("Readout", "Steps to train on.", show_default="80%")
    ] = None,
    test: Annotated[
        int | None, option("Readout", "Steps to score.", show_default="the rest")
    ] = None,
    out: options.Out = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Train a linear readout on an experiment's features, and score it beside classical models."""

    if out:
        checked_new(out, RESULT_SUFFIXES, overwrite, [features, targets])
    record, task, name = _task(read_record(features), targets, ahead, delay)
    result = qr.score(
        record,
        qr.Task(name, record.inputs, task),
        history=history,
        ridge="auto" if ridge is None else ridge,
        predictions=True,
        washout=max(checks.integer("--washout", washout), delay or 0),
        train=train,
        test=test,
    )
    labels = {"reservoir": "reservoir", "linear": "linear regression", "echo_state": "echo state"}
    rows = [
        [text, *(f"{x:.3g}" for x in result[key].values.ravel())] for key, text in labels.items()
    ]
    print_table(
        f"{name}: squared error over the variance, on {result.test:,} steps after {result.train:,}",
        ["model", *(["error"] if task.ndim == 1 else map(str, range(task.shape[1])))],
        rows,
    )
    if out:
        with writing("Results", out, overwrite) as scratch:
            qr.save_results(result, scratch)


def _task(
    record: Any, targets: Path | None, ahead: int | None, delay: int | None
) -> tuple[Any, Any, str]:
    """The steps that have a target, those targets, and the task's name."""

    steps = len(record.inputs)
    if targets:
        options.refuse_unused("with --targets", ahead=ahead, delay=delay)
        values = np.squeeze(read_numbers(targets))
        if values.shape[:1] != (steps,):
            raise ValueError(
                f"{targets} must have a row for each of the {steps:,} steps; got shape "
                f"{values.shape}"
            )
        return record, values, targets.name
    if delay is not None:
        options.refuse_unused("with --delay", ahead=ahead)
        checks.bounded("--delay", delay, steps - 1, minimum=0)
        return record, np.roll(record.inputs, delay, axis=0), f"The input {delay} back"
    ahead = checks.bounded("--ahead", 1 if ahead is None else ahead, steps - 1)
    errors = None if record.errors is None else record.errors[:-ahead]
    known = qr.Record(
        record.inputs[:-ahead], record.features[:-ahead], errors, protocol=record.protocol
    )
    return known, record.inputs[ahead:], f"The input {ahead} ahead"
