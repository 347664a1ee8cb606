"""A user's subclass of `Ensemble`, built again from the arguments that its `_call` holds."""

import inspect
from contextlib import suppress
from dataclasses import fields
from functools import cached_property
from typing import Any

from qrecall.tasks.storage.description import describe

_BOOKKEEPING = {"_call", "_drawn", "_indices", "_others"}


def _bound(ensemble: Any) -> inspect.BoundArguments:
    positional, named = vars(ensemble)["_call"]
    return inspect.signature(ensemble.__init__).bind(*positional, **named)


def arguments(ensemble: Any) -> dict[str, Any]:
    """Those that its constructor names."""
    bound = _bound(ensemble)
    bound.apply_defaults()
    parameters = bound.signature.parameters.values()
    named = (p.name for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD))
    return {name: bound.arguments[name] for name in named}


def attributes(ensemble: Any) -> dict[str, Any]:
    """Those that the subclass or its user has added."""
    known = _BOOKKEEPING | {field.name for field in fields(ensemble)}
    return {
        name: value
        for name, value in vars(ensemble).items()
        if name not in known and not isinstance(getattr(type(ensemble), name, 0), cached_property)
    }


def rebuilt(ensemble: Any, named: dict[str, Any], others: dict[str, Any]) -> Any:
    """With these of its `arguments` changed, and with the `others` too if it passes them on."""
    kind, bound = type(ensemble), _bound(ensemble)
    edited = attributes(ensemble)
    if edited:
        # Its constructor derives some anew. Those that were set since then stay.
        built = attributes(kind(*bound.args, **bound.kwargs))
        edited = {
            k: v for k, v in edited.items() if k not in built or describe(v) != describe(built[k])
        }
    bound.apply_defaults()
    bound.arguments.update(named)
    changed = None
    with suppress(TypeError):
        changed = kind(*bound.args, **bound.kwargs | others)
    if changed is None:
        changed = kind(*bound.args, **bound.kwargs)
    vars(changed).update(edited)
    return changed
