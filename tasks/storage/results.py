"""Labelled results in files: netCDF, which keeps everything, and CSV for spreadsheets."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from qrecall.reservoirs._support import checks
from qrecall.reservoirs._support.files import (
    PathLike,
    check_version,
    checked_output,
    replacing,
    stamp,
)
from qrecall.tasks.storage import netcdf, rates
from qrecall.tasks.storage.description import as_attributes

FORMAT_VERSION = 3
RESULT_SUFFIXES = (".nc", ".csv")
_LONGEST_REPEATED = 1000
"""Characters. A longer setting, such as a large matrix, stands in a table's first row alone."""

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


def with_sampling_costs(parts: list[Any]) -> list[Any]:
    """Where some have the coordinate `sampling_cost`, zeros in the others, to join them."""
    if not any("sampling_cost" in part.coords for part in parts):
        return parts
    return [
        part.assign_coords(sampling_cost=xr.zeros_like(part.step_error).variable)
        if "step_error" in part.coords and "sampling_cost" not in part.coords
        else part
        for part in parts
    ]


def side_by_side(results: Mapping[str, xr.DataArray], dimension: str) -> xr.DataArray:
    """Results along a new dimension. Settings in which they differ become its coordinates."""
    parts = with_sampling_costs(list(results.values()))
    joined = xr.concat(
        parts,
        pd.Index(list(results), name=dimension, dtype=object),
        coords="different",
        compat="equals",
        join="exact",
        combine_attrs="drop_conflicts",
    )
    for name in dict.fromkeys(name for part in parts for name in part.attrs):
        if name in joined.attrs and all(name in part.attrs for part in parts):
            continue
        values = [part.attrs.get(name, "") for part in parts]
        joined.attrs.pop(name, None)
        mixed = len(set(map(type, values))) > 1
        joined.coords[name] = dimension, list(map(str, values)) if mixed else values
    return joined


def save_results(results: Results, path: PathLike, *, overwrite: bool = False) -> None:
    """Write a task's results to a file, with the settings that made them.

    Args:
        results: An xarray `DataArray` or `Dataset`, as the tasks return.
        path: The file's name. One that ends in .nc is netCDF, which keeps everything and which
            `load_results` reads. One that ends in .csv is a table for spreadsheets, with a row for
            each value and a column for each setting.
        overwrite: Whether a file that already has this name may be replaced.

    Raises:
        FileExistsError: If the file exists and `overwrite` is False.

    Examples:
        >>> from qrecall import Reservoir, memory_capacity
        >>> save_results(memory_capacity(Reservoir.random("qubit", seed=1)), "capacity.nc")
        >>> load_results("capacity.nc").statistics
        'qubit'
    """
    checks.instance("results", results, Results, "a DataArray or a Dataset")
    path = checked_output(path, RESULT_SUFFIXES, overwrite)
    dataset, layout = results, dict[str, Any]()
    if isinstance(dataset, xr.DataArray):
        name = dataset.name or "value"
        while name in dataset.coords or name in dataset.dims:
            name = f"{name}_"
        layout = {"single_array": json.dumps(dataset.name)}
        dataset = dataset.to_dataset(name=name)
    if path.suffix.lower() == ".csv":
        write_csv(_rows(dataset, results.attrs), path, overwrite)
        return
    stored = netcdf.escaped(dataset).assign_attrs(layout | stamp(FORMAT_VERSION))
    with replacing(path, overwrite) as scratch:
        stored.to_netcdf(scratch, engine="scipy")


def _rows(dataset: xr.Dataset, settings: Mapping[Any, Any]) -> pd.DataFrame:
    table = (dataset if dataset.dims else dataset.expand_dims("row")).to_dataframe().reset_index()
    columns = as_attributes(**{str(k): v for k, v in settings.items() if k not in table})
    for name, value in (columns | stamp(FORMAT_VERSION)).items():
        once = isinstance(value, str) and len(value) > _LONGEST_REPEATED
        table[name] = pd.Series({0: value}) if once else value
    return table


def load_results(path: PathLike) -> Results:
    """Read a netCDF file that `save_results` wrote, in this release or an earlier one.

    Args:
        path: The file's name, which ends in .nc. Read a .csv file with `pandas.read_csv`.

    Returns:
        The `DataArray` or `Dataset` that was saved, with its coordinates and attributes.

    Raises:
        ValueError: If the file is damaged, or is in the format of a later release.

    Examples:
        >>> from qrecall import free_energy
        >>> save_results(free_energy([1.0, 2.1]), "energy.nc")
        >>> load_results("energy.nc").temperature.values.tolist()
        [1.0, 2.1]
    """
    if Path(path).suffix.lower() != ".nc":
        raise ValueError(f"path must end in .nc; got {path}: read a CSV table with pandas.read_csv")
    try:
        stored = xr.load_dataset(path, engine="scipy")
    except (TypeError, ValueError, IndexError) as error:
        raise ValueError(f"{path} is not a whole netCDF file from save_results") from error
    version, single = (stored.attrs.pop(key, None) for key in ("format_version", "single_array"))
    check_version(version, FORMAT_VERSION, path)
    dataset = netcdf.restored(stored)
    if version < 3:
        dataset.attrs = rates.in_attributes(dataset.attrs)
    if single is None:
        return dataset
    (array,) = dataset.data_vars.values()
    array.name = array.name if version == 1 else json.loads(single)
    own = rates.in_attributes(array.attrs) if version < 3 else array.attrs
    array.attrs = own | dataset.attrs
    return array
