"""Labelled results in files: netCDF, which keeps everything, and CSV for spreadsheets."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd
import xarray as xr

from qrecall.reservoirs import checks
from qrecall.reservoirs.files import PathLike, check_version, checked_output, replacing, stamp

FORMAT_VERSION = 1
RESULT_SUFFIXES = (".nc", ".csv")

Results = xr.DataArray | xr.Dataset


def write_csv(table: pd.DataFrame, path: Path, overwrite: bool = False) -> None:
    """With an apostrophe before any text that a spreadsheet would run as a formula."""

    def as_text(cell: object) -> object:
        risky = isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r"))
        return f"'{cell}" if risky else cell

    safe = table.copy()
    for name in table.select_dtypes(exclude=["number", "datetime", "datetimetz"]):
        safe[name] = table[name].map({cell: as_text(cell) for cell in table[name].unique()})
    with replacing(path, overwrite) as scratch:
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
    """Write results and their settings to a .nc file, or as one row a value to a .csv file.

    >>> from qrecall import Reservoir, memory_capacity
    >>> save_results(memory_capacity(Reservoir.random("qubit", seed=1)), "capacity.nc")
    >>> load_results("capacity.nc").statistics
    'qubit'
    """
    checks.instance("results", results, Results, "a DataArray or a Dataset")
    path = checked_output(path, RESULT_SUFFIXES, overwrite)
    if isinstance(results, xr.DataArray):
        dataset = results.to_dataset(name=results.name or "value").assign_attrs(single_array=1)
    else:
        dataset = results
    if path.suffix.lower() == ".nc":
        with replacing(path, overwrite) as scratch:
            dataset.assign_attrs(stamp(FORMAT_VERSION)).to_netcdf(scratch, engine="scipy")
        return
    table = (dataset if dataset.dims else dataset.expand_dims("row")).to_dataframe().reset_index()
    settings = {name: value for name, value in results.attrs.items() if name not in table}
    write_csv(table.assign(**{**settings, **stamp(FORMAT_VERSION)}), path, overwrite)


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
