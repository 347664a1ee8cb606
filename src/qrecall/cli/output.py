"""What every command shows and writes: errors, progress, tables, figures and result files."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial, wraps
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from qrecall.reservoirs.method import Progress
    from qrecall.tasks.storage import Results

FIGURE_SUFFIXES = (".png", ".pdf", ".svg")


def reporting_errors(command: Callable[..., None]) -> Callable[..., None]:
    """Bad input ends in its message and status 2, not in a traceback."""

    @wraps(command)
    def run(*args: Any, **options: Any) -> None:
        try:
            command(*args, **options)
        except (ValueError, OSError, ModuleNotFoundError) as error:
            typer.echo(f"Error: {error}", err=True)
            raise typer.Exit(2) from None

    return run


@contextmanager
def progress_bar(label: str, total: int | None) -> Iterator[Progress]:
    from rich import markup, progress
    from rich.console import Console

    console = Console(stderr=True)
    columns = (*progress.Progress.get_default_columns(), progress.TimeElapsedColumn())
    with progress.Progress(*columns, console=console) as bar:
        yield partial(bar.advance, bar.add_task(markup.escape(label), total=total))


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    columns = (Column(name, justify="right", overflow="fold") for name in header)
    table = Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for row in rows:
        table.add_row(*map(str, row))
    typer.echo(title)
    Console(markup=False, emoji=False, highlight=False).print(table)


def unused_path(stem: str, suffix: str) -> Path:
    """A name in the current folder that replaces nothing."""
    names = (f"{stem}-{n}{suffix}" if n > 1 else stem + suffix for n in count(1))
    return next(path for path in map(Path, names) if not path.exists())


def checked_new(
    path: Path, suffixes: Sequence[str], overwrite: bool, inputs: Sequence[Path | None] = ()
) -> Path:
    from qrecall.reservoirs.files import checked_output

    for source in inputs if path.exists() else ():
        if source and os.path.exists(source) and path.samefile(source):
            raise ValueError(f"{source} is an input, and is never overwritten: name a new file")
    try:
        return checked_output(path, suffixes, overwrite)
    except FileExistsError as error:
        raise FileExistsError(f"{error} with --overwrite") from None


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
        from qrecall.tasks.storage import RESULT_SUFFIXES

        self.plot = checked_new(
            plot or unused_path(stem, ".png"), FIGURE_SUFFIXES, overwrite, inputs
        )
        self.out = checked_new(out, RESULT_SUFFIXES, overwrite, inputs) if out else None

    @contextmanager
    def figure(self, size: tuple[float, float] = (6.4, 4.2)) -> Iterator[Figure]:
        from matplotlib.figure import Figure

        from qrecall.reservoirs.files import replacing

        figure = Figure(size, layout="constrained")
        yield figure
        with replacing(self.plot) as scratch:
            figure.savefig(scratch, dpi=150)
        typer.echo(f"Plot: {self.plot}")

    def save(self, results: Results) -> None:
        from qrecall.tasks.storage import save_results

        if self.out:
            save_results(results, self.out, overwrite=True)
            typer.echo(f"Results: {self.out}")
