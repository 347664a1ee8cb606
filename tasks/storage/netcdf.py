"""Any labelled result within netCDF 3, which has ASCII names, 32-bit integers and flat attributes.

What fits is written as it is, for any reader. The rest is renamed or written as text, and one JSON
attribute says how to undo that.
"""

import json
import re
from collections.abc import Hashable, Mapping
from datetime import date, datetime, timedelta
from pathlib import Path, PurePath
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from qrecall.reservoirs._support.arrays import Array

ESCAPES = "qrecall_escapes"
_TYPE_WORDS = "byte char short ushort int uint int64 uint64 float real double bool string"
# SciPy keeps attributes among its own members, and xarray decodes a variable by some.
_TAKEN_ATTRIBUTES = """close data dimensions filename flush fp maskandscale mode shape sync use_mmap
    variables version_byte isrec itemsize typecode add_offset bounds calendar coordinates dtype
    missing_value scale_factor format_version single_array qrecall_escapes"""
_TIME = re.compile("since|^(days|hours|minutes|(milli|micro|nano)?seconds)$")
"""Units that xarray would read as a time."""
_AS_TEXT: dict[type, tuple[str, Any]] = {
    PurePath: ("a path", Path),
    datetime: ("a time", pd.Timestamp),
    date: ("a day", date.fromisoformat),
    timedelta: ("a duration", pd.Timedelta),
}


def escaped(dataset: xr.Dataset) -> xr.Dataset:
    """The dataset as netCDF 3 can hold it."""
    stacked = {
        dim: list(index.names)
        for dim, index in dataset.indexes.items()
        if dim in dataset.dims and index.nlevels > 1
    }
    dataset = dataset.reset_index(list(stacked))
    originals = dict.fromkeys([*dataset.variables, *dataset.dims])
    names = {name: _safe_name(name, k) for k, name in enumerate(originals)}
    variables, notes = {}, {}
    for name, variable in dataset.variables.items():
        values, as_text = _safe_values(np.asarray(variable.values))
        plain, other = _split(variable.attrs)
        variables[names[name]] = [names[dim] for dim in variable.dims], values, plain
        notes[names[name]] = {
            "dtype": np.asarray(variable.values).dtype.str,
            "text": as_text,
            "attrs": other,
        }
    plain, other = _split(dataset.attrs)
    renamed = {safe: name for name, safe in names.items() if safe != name}
    plain[ESCAPES] = _json(
        {"names": renamed, "variables": notes, "attrs": other, "stacked": stacked}
    )
    return xr.Dataset(variables, attrs=plain).set_coords([names[name] for name in dataset.coords])


def restored(dataset: xr.Dataset) -> xr.Dataset:
    """Undoes `escaped`. What has no note stays as it is."""
    escapes = json.loads(dataset.attrs.pop(ESCAPES, "{}"), object_hook=_untagged)
    names, variables = escapes.get("names", {}), {}
    for name, variable in dataset.variables.items():
        values, note = np.asarray(variable.values), escapes.get("variables", {}).get(name, {})
        if note:
            values = _typed(values, np.dtype(note["dtype"]), note["text"])
        attrs = _joined(variable.attrs, note.get("attrs", []))
        variables[names.get(name, name)] = [names.get(d, d) for d in variable.dims], values, attrs
    attrs = _joined(dataset.attrs, escapes.get("attrs", []))
    flat = xr.Dataset(variables, attrs=attrs).set_coords([names.get(c, c) for c in dataset.coords])
    return flat.set_index(escapes.get("stacked", {}))


def _is_safe(name: Hashable) -> bool:
    plain = isinstance(name, str) and re.fullmatch(r"[A-Za-z]\w{0,200}", name, re.ASCII)
    return bool(plain) and name not in _TYPE_WORDS.split()


def _safe_name(name: Any, number: int) -> str:
    return name if _is_safe(name) else f"_{number}_" + re.sub(r"[^A-Za-z0-9]", "_", str(name))[:200]


def _fits(integers: Array) -> bool:
    return bool((integers == integers.astype(np.int32)).all())


def _safe_values(values: Array) -> tuple[Array, bool]:
    """The values to write, and whether they have become text."""
    kind = values.dtype.kind
    if kind in "iu" and _fits(values):
        return values.astype(np.int32), False
    if kind in "bUS" or values.dtype in (np.float32, np.float64):
        return values, False
    if kind != "O":
        return (values.astype(np.int64) if kind == "m" else values).astype(str), True
    if all(isinstance(value, str) for value in values.flat):
        return values, False
    return np.vectorize(_json, [object])(values), True


def _typed(values: Array, dtype: np.dtype, from_text: bool) -> Array:
    if from_text and dtype.kind == "O":
        return np.vectorize(lambda text: json.loads(text, object_hook=_untagged), [object])(values)
    return (values.astype(str) if from_text else values).astype(dtype)


def _split(attrs: Mapping[Any, Any]) -> tuple[dict[str, Any], list[tuple[Any, Any]]]:
    """The attributes that netCDF gives back unchanged, and the others."""
    plain, other = {}, []
    for name, value in attrs.items():
        value = value.item() if isinstance(value, np.generic) else value
        simple = (
            type(value) is float
            or (type(value) is int and abs(value) < 2**31)
            or (
                isinstance(value, str)
                and value.isprintable()
                and (name != "units" or not _TIME.search(value))
            )
        )
        if simple and _is_safe(name) and name not in _TAKEN_ATTRIBUTES.split():
            plain[name] = value
        else:
            other.append((name, value))
    return plain, other


def _joined(plain: Mapping[Any, Any], other: list[Any]) -> dict[Any, Any]:
    return {k: v.item() if isinstance(v, np.generic) else v for k, v in plain.items()} | dict(other)


def _json(value: Any) -> str:
    return json.dumps(value, default=_tagged)


def _tagged(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return {"numpy array": value.tolist(), "dtype": value.dtype.str}
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, complex):
        return {"complex number": [value.real, value.imag]}
    for kind, (tag, _) in _AS_TEXT.items():
        if isinstance(value, kind):
            return {tag: str(value)}
    if isinstance(value, pd.Interval):
        return {"pandas interval": [value.left, value.right, value.closed]}
    raise TypeError(f"results must hold numbers, text, lists or dicts to be saved; got {value!r}")


def _untagged(parts: dict[str, Any]) -> Any:
    if "numpy array" in parts:
        return np.array(parts["numpy array"], parts["dtype"])
    for tag, build in _AS_TEXT.values():
        if tag in parts:
            return build(parts[tag])
    if "pandas interval" in parts:
        return pd.Interval(*parts["pandas interval"])
    return complex(*parts["complex number"]) if "complex number" in parts else parts
