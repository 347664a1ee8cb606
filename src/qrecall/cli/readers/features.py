"""An experiment's features as a results file, and back."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

import qrecall as qr
from qrecall.reservoirs._support.arrays import Floats


def as_results(
    names: Sequence[str], features: Floats, errors: Any, inputs: Floats | None, **settings: Any
) -> xr.Dataset:
    """Each input column is a coordinate: `input`, or `input0`, `input1` and so on."""
    dimensions = ["step", "feature"]
    spreads = np.full_like(features, np.nan) if errors is None else errors
    results = xr.Dataset(
        {"value": (dimensions, features), "standard_error": (dimensions, spreads)},
        {"step": np.arange(len(features)), "feature": list(names)},
        settings,
    )
    columns = [] if inputs is None else list(inputs.reshape(len(features), -1).T)
    labels = ["input"] if len(columns) == 1 else [f"input{k}" for k in range(len(columns))]
    return results.assign_coords({k: ("step", own) for k, own in zip(labels, columns, strict=True)})


def read_record(path: Path) -> qr.Record:
    if path.suffix.lower() == ".nc":
        results = qr.load_results(path)
        table = results.to_dataframe().reset_index().assign(protocol=results.attrs.get("protocol"))
    else:
        table = pd.read_csv(path)
    inputs = list(table.filter(regex=r"^input\d*$"))
    if not inputs or not {"step", "feature", "value", "standard_error"} <= set(table):
        raise ValueError(
            f"{path} must have the columns step, feature, value, standard_error and input, as "
            f"qrecall decode writes them; got {', '.join(map(str, table.columns[:8]))}"
        )
    wide = table.pivot(index="step", columns="feature", values=["value", "standard_error"])
    if wide["value"].isna().any(axis=None) or (np.diff(wide.index) != 1).any():
        raise ValueError(f"{path} must have every feature at every step; some rows are missing")
    errors, protocol = (
        wide["standard_error"].to_numpy(),
        table.get("protocol", pd.Series([None]))[0],
    )
    return qr.Record(
        table.groupby("step")[inputs].first().to_numpy(),
        wide["value"].to_numpy(),
        None if np.isnan(errors).any() else errors,
        protocol=protocol if isinstance(protocol, str) else None,
    )
