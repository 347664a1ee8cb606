"""A digest of everything that a job is made of.

joblib hashes a value's pickle, so no part of it is skipped, and what has no pickle is an error.
This adds what a pickle only names, which is the user's own code, and takes out what differs between
two runs of one script.
"""

import dataclasses
import dis
import os
import pickle
import sys
from collections.abc import Iterator
from functools import cached_property, lru_cache
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any, ClassVar, NamedTuple

import numpy as np
from joblib.hashing import NumpyHasher

from qrecall.tasks.ensemble import Ensemble
from qrecall.tasks.running.stores.origins import library_of

_STOCK: Any = pickle._Pickler
_PLAIN = type(None), bool, int, float, complex, str, bytes, list, dict, tuple
_CACHED_FUNCTION = type(lru_cache(len))
_DESCRIPTORS = FunctionType, property, staticmethod, classmethod, cached_property


class Fingerprint(NamedTuple):
    values: str
    code: str | None
    """Of the user's own functions, if there are any. It differs between Python versions."""
    libraries: set[str]
    texts: set[str]
    """Every string, since any may name a file or an environment variable."""


def fingerprint(value: Any) -> Fingerprint:
    """Raises TypeError for what cannot be described, such as an open file or a generator."""
    hasher = _Hasher()
    try:
        values = hasher.hash(value)
    except (pickle.PicklingError, TypeError, AttributeError, RecursionError, ValueError) as error:
        within = f", which {hasher.last_function} uses" if hasher.last_function else ""
        raise TypeError(f"a {hasher.last_type.__name__}{within}") from error
    code = _digest(hasher.code) if hasher.code else None
    return Fingerprint(values, code, hasher.libraries, hasher.texts)


def _digest(value: Any) -> str:
    return _Hasher().hash(value)


class _Hasher(NumpyHasher):
    # joblib sorts a dict, but the order of observables or of labels is part of a job.
    _batch_setitems = _STOCK._batch_setitems
    # Importing dill, as Qiskit does, rewrites this table. A digest must not depend on that.
    dispatch: ClassVar = {
        kind: save for kind, save in NumpyHasher.dispatch.items() if "dill" not in save.__module__
    } | {dict: _STOCK.save_dict}

    def __init__(self) -> None:
        super().__init__("sha256")
        self.code, self.libraries, self.texts = list[Any](), set[str](), set[str]()
        self.last_type: type = object
        self.last_function = ""
        self._enclosing: list[int] = []
        self._definitions: dict[int, tuple[int, Any]] = {}

    def memoize(self, value: Any) -> None:
        # Whether two equal tuples are one object is up to the compiler.
        if not isinstance(value, tuple):
            super().memoize(value)

    def save(self, value: Any) -> None:
        self.last_type = kind = type(value)
        if kind is str:
            self.texts.add(value)
        if id(value) in self._enclosing:
            super().save(("\0holds itself", self._enclosing.index(id(value))))
        elif kind in _PLAIN or (parts := self._parts(value)) is None:
            super().save(value)
        else:
            self._enclosing.append(id(value))
            super().save(("\0stands for", parts))
            self._enclosing.pop()

    def _parts(self, value: Any) -> Any:
        """What to hash in a value's place, or None where its pickle is right."""
        if isinstance(value, type | FunctionType | ModuleType):
            return self._definition(value)
        if isinstance(value, set | frozenset):
            return self._unordered(value)
        if isinstance(value, os.PathLike):
            return os.fspath(value)
        if isinstance(value, np.ma.MaskedArray):
            return value.data, np.ma.getmaskarray(value)
        if isinstance(value, MappingProxyType):
            return dict(value)
        if isinstance(value, property):
            return value.fget, value.fset
        if isinstance(value, cached_property):
            return value.func
        if isinstance(value, _CACHED_FUNCTION) and not library_of(value.__module__):
            # What it remembers may come from values or files that have changed since.
            value.cache_clear()
        if isinstance(value, staticmethod | classmethod | _CACHED_FUNCTION):
            return type(value).__name__, value.__wrapped__
        packages = {str(kind.__module__).partition(".")[0] for kind in type(value).__mro__}
        if "numba" in packages and hasattr(value, "py_func"):
            return value.py_func
        if "qrecall" in packages and dataclasses.is_dataclass(value):
            return _model_parts(value)
        if packages & {"qiskit", "qiskit_aer"}:
            from qrecall.circuits.description import defining_parts

            return defining_parts(value)
        return None

    def _unordered(self, items: Any) -> list[str]:
        found = [fingerprint(item) for item in items]
        for each in sorted(found, key=lambda each: (each.values, each.code or "")):
            self.code += [each.code] * bool(each.code)
            self.libraries |= each.libraries
            self.texts |= each.texts
        return sorted(each.values for each in found)

    def _definition(self, value: Any) -> Any:
        """A library's function, class or module by its name, and the user's own by its contents."""
        module = value.__name__ if isinstance(value, ModuleType) else value.__module__
        if isinstance(value, FunctionType):
            # A decorator copies __module__ from what it wraps.
            module = value.__globals__.get("__name__")
        name = getattr(value, "__qualname__", value.__name__)
        if library := library_of(module):
            self.libraries.add(library)
            if not isinstance(value, FunctionType) or _is_exported(value):
                return library, name
        if id(value) in self._definitions:
            return self._definitions[id(value)][0]
        self._definitions[id(value)] = len(self._definitions), value
        if not isinstance(value, FunctionType):
            self.code.append(name)
            return name, getattr(value, "__bases__", ()), _members(value)
        fixed = value.__defaults__, value.__kwdefaults__, vars(value), _captured(value)
        if library:
            return library, value.__code__.co_qualname, fixed
        self.last_function = name
        for code in _nested(value.__code__):
            constants = [each for each in code.co_consts if not isinstance(each, CodeType)]
            self.texts |= fingerprint(constants).texts
            shape = code.co_argcount, code.co_kwonlyargcount, code.co_varnames, code.co_names
            self.code.append((code.co_code, code.co_exceptiontable, shape, constants))
        return name, fixed, sorted(dict(_referred(value)).items())


def _is_exported(function: FunctionType) -> bool:
    """Whether it is a library's own, and not one that the library made from the user's values."""
    found: Any = sys.modules.get(function.__module__)
    for name in function.__qualname__.split("."):
        found = getattr(found, name, None)
    return bool(library_of(function.__module__)) and getattr(found, "__func__", found) is function


def _members(namespace: type | ModuleType) -> list[tuple[str, Any]]:
    """Without Python's own bookkeeping."""
    return sorted(
        (name, member)
        for name, member in vars(namespace).items()
        if isinstance(member, _DESCRIPTORS) or not name.startswith(("__", "_abc_", "@"))
    )


def _captured(function: FunctionType) -> list[Any]:
    return [cell.cell_contents for cell in function.__closure__ or ()]


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _referred(function: FunctionType) -> Iterator[tuple[str, Any]]:
    """The globals that a function reads, and the modules that it imports itself."""
    known = function.__globals__
    for code in _nested(function.__code__):
        steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
        for index, step in enumerate(steps):
            if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
                if step.argval in known:
                    yield step.argval, known[step.argval]
                elif step.argval in ("globals", "eval", "exec"):
                    yield from (item for item in known.items() if not item[0].startswith("_"))
            elif step.opname == "IMPORT_NAME":
                # The two constants before it are the dots of a relative import, and its names.
                level, names = (earlier.argval for earlier in steps[index - 2 : index])
                try:
                    module = __import__(step.argval, known, None, names, level)
                except ImportError:
                    continue
                yield f"import {module.__name__}", module


def _model_parts(model: Any) -> Any:
    """Defaults are left out, so that a later release's new option is no change."""
    fields = {field.name: field for field in dataclasses.fields(model)}
    parts = {}
    for name, field in fields.items():
        value, default = getattr(model, name), field.default
        if field.compare and not (type(value) is type(default) and value == default):
            parts[name] = value
    if isinstance(model, Ensemble):
        parts |= {"options": sorted(model.options.items()), "first": model.indices[0]}
    if not library_of(type(model).__module__):
        cached = {
            name
            for name in dir(type(model))
            if isinstance(getattr(type(model), name, 0), cached_property)
        }
        parts |= {k: v for k, v in vars(model).items() if k not in fields.keys() | cached}
    return type(model), parts
