"""What every command shows and writes: errors, progress, tables, figures and result files."""

import io
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial, wraps
from pathlib import Path
from typing import Any

import typer
lazy from matplotlib.figure import Figure
lazy from rich import box, markup, progress
lazy from rich.console import Console
lazy from rich.table import Column, Table

from qrecall.cli.advice import in_options
from qrecall.reservoirs._support.files import NameTakenError, checked_output, numbered, replacing
lazy from qrecall.reservoirs.method import Progress
lazy from qrecall.tasks.storage.results import RESULT_SUFFIXES, Results, save_results

FIGURE_SUFFIXES = (".png", ".pdf", ".svg")
_displaced: list[NameTakenError] = []
"""The command finishes its other files first, and then fails if the user had named one of these."""


def reporting_errors(command: Callable[..., None]) -> Callable[..., None]:
    """Bad input ends in its message and status 2, not in a traceback."""

    @wraps(command)
    def run(*args: Any, **options: Any) -> None:
        _displaced.clear()
        for stream in (sys.stdout, sys.stderr):
            # A Windows pipe cannot hold every character, and a label is no reason to fail.
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(errors="backslashreplace")
        try:
            command(*args, **options)
            for taken in _displaced:
                if taken.wanted in options.values():
                    raise taken
        except (ValueError, OSError, ModuleNotFoundError) as error:
            typer.echo(f"Error: {in_options(str(error))}", err=True)
            raise typer.Exit(2) from None

    return run


@contextmanager
def progress_bar(label: str, total: int | None) -> Iterator[Progress]:

    console = Console(stderr=True)
    columns = (*progress.Progress.get_default_columns(), progress.TimeElapsedColumn())
    with progress.Progress(*columns, console=console) as bar:
        yield partial(bar.advance, bar.add_task(markup.escape(label), total=total))


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:

    columns = (Column(name, justify="right", overflow="fold") for name in header)
    table = Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for row in rows:
        table.add_row(*map(str, row))
    typer.echo(title)
    Console(markup=False, emoji=False, highlight=False).print(table)


def unused_path(stem: str, suffix: str) -> Path:
    """A name in the current folder that replaces nothing."""
    return next(path for path in numbered(Path(stem + suffix)) if not os.path.lexists(path))


def checked_new(
    path: Path, suffixes: Sequence[str], overwrite: bool, inputs: Sequence[Path | None] = ()
) -> Path:
    for source in inputs if path.exists() else ():
        if source and os.path.exists(source) and path.samefile(source):
            raise ValueError(f"{source} is an input, and is never overwritten: name a new file")
    try:
        return checked_output(path, suffixes, overwrite)
    except FileExistsError as error:
        raise FileExistsError(f"{error} with --overwrite") from None


@contextmanager
def writing(label: str, path: Path, overwrite: bool) -> Iterator[Path]:
    """A scratch path that becomes `path`, or the next free name if that was taken meanwhile."""
    try:
        with replacing(path, overwrite) as scratch:
            yield scratch
    except NameTakenError as error:
        _displaced.append(error)
        path = error.kept
    typer.echo(f"{label}: {path}")


class Outputs:
    """A command's files, checked before its work starts."""

    def __init__(
        self,
        stem: str,
        plot: Path | None,
        out: Path | None,
        overwrite: bool,
        inputs: Sequence[Path | None] = (),
    ) -> None:

        self.plot = checked_new(
            plot or unused_path(stem, ".png"), FIGURE_SUFFIXES, overwrite, inputs
        )
        self.out = checked_new(out, RESULT_SUFFIXES, overwrite, inputs) if out else None
        self._overwrite, self._overwrite_plot = overwrite, overwrite and plot is not None

    @contextmanager
    def figure(self, size: tuple[float, float] = (6.4, 4.2)) -> Iterator[Figure]:

        figure = Figure(size, layout="constrained")
        yield figure
        with writing("Plot", self.plot, self._overwrite_plot) as scratch:
            figure.savefig(scratch, dpi=150)

    def save(self, results: Results) -> None:

        if self.out:
            with writing("Results", self.out, self._overwrite) as scratch:
                save_results(results, scratch)
