"""Settings as plain data, to record beside results."""

import dataclasses
import hashlib
import json
import os
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from qrecall.reservoirs.model.operators import Operator
from qrecall.tasks.ensembles.family import Family
lazy from qrecall.circuits.description import describe_qiskit

MOST_LISTED = 2**16


def describe(value: Any, most_listed: int = MOST_LISTED) -> Any:
    """What JSON can hold. A larger array gives its digest, and code or other objects a name."""
    inner = partial(describe, most_listed=most_listed)
    if isinstance(value, np.ndarray | np.generic):
        if value.size > most_listed:
            return f"{value.shape} {hashlib.sha256(value.tobytes()).hexdigest()}"
        return inner(value.tolist())
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, complex):
        return repr(value)
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return {str(key): inner(item) for key, item in value.items()}
    if isinstance(value, range) and value[most_listed:]:
        return repr(value)
    if isinstance(value, list | tuple | range):
        return [inner(item) for item in value]
    if isinstance(value, set | frozenset):
        return sorted(map(inner, value), key=repr)
    if isinstance(value, Operator):
        return repr(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {"type": type(value).__name__, **_changed_fields(value, most_listed)}
    if isinstance(value, partial):
        return inner([value.func, value.args, value.keywords])
    if any(kind.__module__.startswith("qiskit") for kind in type(value).__mro__):
        return inner(describe_qiskit(value))
    return getattr(value, "__qualname__", None) or f"a {type(value).__name__}"


def _changed_fields(instance: Any, most_listed: int) -> dict[str, Any]:
    found = {}
    for field in (field for field in dataclasses.fields(instance) if field.compare):
        value = describe(getattr(instance, field.name, None), most_listed)
        if field.default is dataclasses.MISSING or value != describe(field.default):
            found[field.name] = value
    if isinstance(instance, Family):
        if instance.indices[0]:
            found["first_realization"] = instance.indices[0]
        if own := instance.recorded.get("ensemble_arguments"):
            found["arguments"] = describe(own, most_listed)
    return found


def as_attributes(**settings: Any) -> dict[str, int | float | str]:
    """For a result: numbers and text as they are, anything else as JSON, and None left out."""
    return {name: _flat(describe(value)) for name, value in settings.items() if value is not None}


def _flat(value: Any) -> int | float | str:
    if isinstance(value, bool):
        return int(value)
    return value if isinstance(value, int | float | str) else json.dumps(value)
