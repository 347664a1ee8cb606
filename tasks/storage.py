"""Labelled results in files: netCDF, which keeps everything, and CSV for spreadsheets."""

import os
import tempfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import xarray as xr

import qrecall

FORMAT_VERSION = 1
RESULT_SUFFIXES = (".nc", ".csv")

Results = xr.DataArray | xr.Dataset
PathLike = str | os.PathLike[str]


def checked_output(path: PathLike, suffixes: Collection[str], overwrite: bool) -> Path:
    """A path that can be written without loss. Call it before the work, too."""
    path = Path(path)
    if path.suffix.lower() not in suffixes:
        raise ValueError(f"the file's name must end in one of {', '.join(suffixes)}; got {path}")
    if not path.parent.is_dir():
        raise FileNotFoundError(f"the folder of {path} does not exist: create it first")
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder: name a file")
    if path.exists() and not overwrite:
        raise FileExistsError(f"{path} exists: choose another name, or ask to overwrite it")
    if not os.access(path.parent, os.W_OK):
        raise PermissionError(f"the folder of {path} is not writable: choose another")
    return path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch path that becomes `path` once it is whole, so that a failure loses nothing."""
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".partial-") as folder:
        scratch = Path(folder, path.name)
        yield scratch
        scratch.replace(path)


def check_version(found: object, known: int, path: PathLike) -> None:
    if found is None:
        raise ValueError(f"{path} has no qrecall format version: it is not a file of this kind")
    if found != known:
        raise ValueError(
            f"{path} has format version {found}, and this release reads version {known}: "
            "upgrade qrecall"
        )


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """With an apostrophe before any text that a spreadsheet would run as a formula."""

    def as_text(cell: object) -> object:
        risky = isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r"))
        return f"'{cell}" if risky else cell

    safe = table.copy()
    for name in table.select_dtypes(exclude=["number", "datetime", "datetimetz"]):
        safe[name] = table[name].map(as_text)
    with replacing(path) as scratch:
        safe.rename(columns=as_text).to_csv(scratch, index=False)


def side_by_side(results: Mapping[str, xr.DataArray], dimension: str) -> xr.DataArray:
    """Results along a new dimension. Settings in which they differ become its coordinates."""
    parts = list(results.values())
    joined = xr.concat(
        parts,
        pd.Index(list(results), name=dimension, dtype=object),
        coords="different",
        compat="equals",
        join="exact",
        combine_attrs="drop_conflicts",
    )
    for name in (name for name in parts[0].attrs if name not in joined.attrs):
        values = [part.attrs[name] for part in parts]
        mixed = len(set(map(type, values))) > 1
        joined.coords[name] = dimension, list(map(str, values)) if mixed else values
    return joined


def save_results(results: Results, path: PathLike, *, overwrite: bool = False) -> None:
    """Write results and their settings to a .nc file, or as one row a value to a .csv file."""
    if not isinstance(results, Results):
        raise TypeError(f"results must be a DataArray or a Dataset; got {type(results).__name__}")
    path = checked_output(path, RESULT_SUFFIXES, overwrite)
    stamp = {"format_version": FORMAT_VERSION, "qrecall_version": qrecall.__version__}
    if isinstance(results, xr.DataArray):
        dataset = results.to_dataset(name=results.name or "value").assign_attrs(single_array=1)
    else:
        dataset = results
    if path.suffix.lower() == ".nc":
        with replacing(path) as scratch:
            dataset.assign_attrs(stamp).to_netcdf(scratch, engine="scipy")
        return
    table = (dataset if dataset.dims else dataset.expand_dims("row")).to_dataframe().reset_index()
    settings = {name: value for name, value in results.attrs.items() if name not in table}
    write_csv(table.assign(**{**settings, **stamp}), path)


def load_results(path: PathLike) -> Results:
    """Read a .nc file that `save_results` wrote, in this release or an earlier one."""
    if Path(path).suffix.lower() != ".nc":
        raise ValueError(f"path must end in .nc; got {path}: read a CSV table with pandas.read_csv")
    try:
        dataset = xr.load_dataset(path, engine="scipy")
    except (TypeError, ValueError, IndexError) as error:
        raise ValueError(f"{path} is not a whole netCDF file from save_results") from error
    check_version(dataset.attrs.pop("format_version", None), FORMAT_VERSION, path)
    if dataset.attrs.pop("single_array", False):
        (array,) = dataset.data_vars.values()
        return array.assign_attrs(dataset.attrs)
    return dataset
