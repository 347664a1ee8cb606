"""A digest of everything that a job is made of.

joblib hashes a value's pickle, so no part of it is skipped, and what has no pickle is an error.
This adds what a pickle only names, which is the user's own code, and takes out what differs between
two runs of one script.
"""

import dataclasses
import dis
import io
import os
import pickle
import random
import re
import sys
import threading
import weakref
from collections.abc import Callable, Iterator
from functools import cached_property, lru_cache
from types import CodeType, FunctionType, LazyImportType, MappingProxyType, ModuleType
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd
from joblib.hashing import NumpyHasher

from qrecall.tasks.ensembles import subclasses
from qrecall.tasks.ensembles.family import Family
from qrecall.tasks.running.stores.origins import library_of
from qrecall.tasks.running.stores.reads import file_digest
lazy from qrecall.circuits.description import defining_parts

_STOCK: Any = pickle._Pickler
_PLAIN = type(None), bool, int, float, complex, str, bytes, list, dict, tuple
_CACHED_FUNCTION = type(lru_cache(len))
_DESCRIPTORS = FunctionType, property, staticmethod, classmethod, cached_property
_SHOWING = {"tqdm", "rich", "matplotlib", "IPython", "ipywidgets"}
"""Libraries whose objects take a task's output, and change as they do."""
_GLOBAL_GENERATORS: Any = np.random.random.__self__, random.random.__self__  # type: ignore[attr-defined]
_LOCKS = type(threading.Lock()), type(threading.RLock())
_STAND_INS: list[tuple[Any, Callable[[Any], Any]]] = [
    (os.PathLike, os.fspath),
    (np.ma.MaskedArray, lambda array: (array.data, np.ma.getmaskarray(array), array.fill_value)),
    # Their pickles hold caches that a lookup fills.
    (pd.Index, lambda index: (index.to_numpy(), str(index.dtype), index.names)),
    (pd.Series, lambda series: (series.to_numpy(), str(series.dtype), series.index, series.name)),
    (pd.DataFrame, lambda table: (list(table.items()), table.index)),
    (MappingProxyType, dict),
    (property, lambda attribute: (attribute.fget, attribute.fset)),
    (cached_property, lambda attribute: attribute.func),
    ((staticmethod, classmethod, _CACHED_FUNCTION), lambda f: (type(f).__name__, f.__wrapped__)),
    ((io.StringIO, io.BytesIO), lambda stream: stream.getvalue()),
    (io.IOBase, lambda stream: ("a stream", _contents(stream))),
    ((*_LOCKS, weakref.WeakKeyDictionary), lambda value: type(value).__name__),
]


class Fingerprint(NamedTuple):
    values: str
    code: str | None
    """Of the user's own functions, if there are any. It differs between Python versions."""
    libraries: set[str]
    words: set[str]
    """The text that it holds, and the names and keywords in the user's own code."""


def fingerprint(value: Any) -> Fingerprint:
    """Raises TypeError for what cannot be described, such as a generator."""
    hasher = _Hasher()
    try:
        hasher.save(value)
        hasher.save_modules()
    except (pickle.PicklingError, TypeError, AttributeError, RecursionError, ValueError) as error:
        within = f", which {hasher.functions[-1]} uses," if hasher.functions else ""
        raise TypeError(f"a {hasher.last_type.__name__}{within}") from error
    code = _digest(hasher.code) if hasher.code else None
    keywords = set(re.findall(r"\w+", repr(hasher.code)))
    return Fingerprint(hasher.hash(None), code, hasher.libraries, hasher.names | keywords)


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
        self.code, self.libraries = list[Any](), set[str]()
        self.last_type: type = object
        self.functions: list[str] = []
        """The user's own that are being described, the innermost last."""
        self._enclosing: list[int] = []
        self._definitions: dict[int, tuple[int, Any]] = {}
        self._modules, self.names = list[ModuleType](), set[str]()

    def memoize(self, value: Any) -> None:
        # Whether two equal tuples are one object is up to the compiler.
        if not isinstance(value, tuple):
            super().memoize(value)

    def save(self, value: Any) -> None:
        # Whether a lazy import has been used yet is no part of a job.
        if isinstance(value, LazyImportType):
            value = value.resolve()
        self.last_type = kind = type(value)
        if kind is str:
            self.names.add(value)
        if id(value) in self._enclosing:
            super().save(("\0holds itself", self._enclosing.index(id(value))))
        elif kind in _PLAIN or (parts := self._parts(value)) is None:
            super().save(value)
        else:
            own = isinstance(value, FunctionType) and not library_of(
                value.__globals__.get("__name__")
            )
            self._enclosing.append(id(value))
            self.functions += [value.__qualname__] if own else []
            super().save(("\0stands for", parts))
            del self.functions[len(self.functions) - own :]
            self._enclosing.pop()

    def save_modules(self) -> None:
        """Of the user's own modules, what any code or text so far has named."""
        done = set[tuple[int, str]]()
        while waiting := [
            (place, name)
            for place, module in enumerate(self._modules)
            for name in sorted(self.names & vars(module).keys())
            if (place, name) not in done and not name.startswith("__")
        ]:
            done.update(waiting)
            self.save([(name, vars(self._modules[place])[name]) for place, name in waiting])

    def _parts(self, value: Any) -> Any:
        """What to hash in a value's place, or None where its pickle is right."""
        if isinstance(value, type | FunctionType | ModuleType):
            return self._definition(value)
        if isinstance(value, set | frozenset):
            return sorted(
                value,
                key=lambda item: fingerprint(item)[:2] if callable(item) else (_digest(item),),
            )
        for kinds, parts in _STAND_INS:
            if isinstance(value, kinds):
                return parts(value)
        packages = {str(kind.__module__).partition(".")[0] for kind in type(value).__mro__}
        if packages & _SHOWING or any(value is generator for generator in _GLOBAL_GENERATORS):
            return type(value).__name__
        if "numba" in packages and hasattr(value, "py_func"):
            return value.py_func
        if "qrecall" in packages and dataclasses.is_dataclass(value):
            return _model_parts(value)
        if packages & {"qiskit", "qiskit_aer"}:
            return defining_parts(value)
        return None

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
        if isinstance(value, ModuleType):
            self._modules.append(value)
        if not isinstance(value, FunctionType):
            self.code.append(name)
            return (name, value.__bases__, _members(value)) if isinstance(value, type) else name
        fixed = value.__defaults__, value.__kwdefaults__, vars(value), _captured(value)
        if library:
            return library, value.__code__.co_qualname, fixed
        for code in _nested(value.__code__):
            constants = [each for each in code.co_consts if not isinstance(each, CodeType)]
            self.names |= {*code.co_names, *(each for each in constants if isinstance(each, str))}
            shape = code.co_argcount, code.co_kwonlyargcount, code.co_varnames, code.co_names
            self.code.append((code.co_code, code.co_exceptiontable, shape, constants))
        return name, fixed, sorted(dict(_referred(value)).items())


def _contents(stream: Any) -> Any:
    """Of one that is read from. What is only written to cannot change a result."""
    return not stream.closed and stream.readable() and file_digest(str(getattr(stream, "name", "")))


def _is_exported(function: FunctionType) -> bool:
    """Whether it is a library's own, and not one that the library made from the user's values."""
    found: Any = sys.modules.get(function.__module__)
    for name in function.__qualname__.split("."):
        found = getattr(found, name, None)
    return bool(library_of(function.__module__)) and getattr(found, "__func__", found) is function


def _members(namespace: type) -> list[tuple[str, Any]]:
    """Without Python's own bookkeeping."""
    return sorted(
        (name, member)
        for name, member in vars(namespace).items()
        if (isinstance(member, _DESCRIPTORS) or not name.startswith(("__", "_abc_", "@")))
        and not name.startswith("__annotate")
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
    parts = {}
    for field in dataclasses.fields(model):
        value, default = getattr(model, field.name), field.default
        if field.compare and not (type(value) is type(default) and value == default):
            parts[field.name] = value
    if isinstance(model, Family):
        parts["numbers"] = model.indices.start, model.indices.stop
    if not library_of(type(model).__module__):
        parts |= subclasses.attributes(model)
    return type(model), parts
