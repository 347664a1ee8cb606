"""`qrecall forecast`."""

from pathlib import Path
from typing import Annotated

import typer

import qrecall as qr
from qrecall.cli import options
from qrecall.cli.options import flag, option
from qrecall.cli.output import Outputs, checked_new, print_table, progress_bar, unused_path, writing
lazy from qrecall.cli.readers.series import read_series
lazy from qrecall.reservoirs._support import checks
lazy from qrecall.tasks.storage.results import write_csv


def forecast(
    file: Annotated[Path, typer.Argument(help="CSV, TSV, plain text or xlsx.", dir_okay=False)],
    column: Annotated[str | None, option("File", "The series to forecast.")] = None,
    dates: Annotated[
        list[str] | None, option("File", "Times, as in Year,Month; or none.", metavar="NAMES")
    ] = None,
    where: Annotated[
        list[str] | None, option("File", "Only these rows; repeatable.", metavar="NAME=VALUE")
    ] = None,
    missing: Annotated[
        list[str] | None, option("File", "Marks a gap, or none; repeatable.", metavar="MARK")
    ] = None,
    decimal: Annotated[str | None, option("File", "The decimal mark, where it is unclear.")] = None,
    day_first: Annotated[
        bool | None, flag("File", "How to read 01/02/2024.", "--day-first/--month-first")
    ] = None,
    horizon: Annotated[int, option("Model", "Steps ahead.")] = 10,
    season: Annotated[
        int | None, option("Model", "Period in steps.", show_default="from the dates")
    ] = None,
    level: Annotated[float, option("Model", "Coverage of the intervals.")] = 0.9,
    seed: options.Seed = 0,
    plot: options.Plot = None,
    out: Annotated[Path | None, option("Output", "The forecast, as .csv.")] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Forecast a column of a table, and compare its models in a backtest."""

    if decimal not in (None, ".", ","):
        raise ValueError(f"--decimal must be . or ,; got {decimal!r}")
    checks.fraction("--level", level)
    out = checked_new(out or unused_path("forecast", ".csv"), (".csv",), overwrite, [file])
    plot = plot or (out.with_suffix(".png") if overwrite else None)
    outputs = Outputs(str(out.with_suffix("")), plot, None, overwrite, [file])
    series = read_series(
        file,
        column,
        dates=dates or (),
        where=where or (),
        missing=missing or (),
        decimal=decimal,
        day_first=day_first,
    )
    model = qr.ReservoirForecaster(horizon=horizon, season=season, seed=seed)
    with progress_bar("Fitting", 1) as advance:
        ahead = model.fit(series, progress=advance).forecast(level)
    print(
        f"{series.count():,} values of {series.name}, from {series.index[0]} to {series.index[-1]}"
    )
    for note in series.attrs["notes"]:
        print(note)
    if model.gaps_:
        print(
            f"{model.gaps_:,} missing, first at {series.isna().idxmax()}: bridged, and not scored"
        )
    errors, shares = model.backtest_.iloc[:, 0].sort_values(kind="stable"), model.shares_.iloc[:, 0]
    used = shares[shares > 0].sort_values(ascending=False).map("{:.0%}".format)
    print_table(
        f"Backtest on the last fifth, 1 to {horizon} steps ahead, with a season of {model.season_}",
        ("model", "RMS error"),
        ((name, f"{error:.4g}") for name, error in errors.items()),
    )
    print("Used: " + ", ".join(f"{name} {share}" for name, share in used.items()))
    with writing("Forecast", out, overwrite) as scratch:
        write_csv(ahead.reset_index(names="time" if ahead.index.name in ahead else None), scratch)
    with outputs.figure((8, 4)) as figure:
        qr.plot_forecast(series, ahead, figure.subplots())
