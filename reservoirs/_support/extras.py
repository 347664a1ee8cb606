"""Optional dependencies."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import requires


@contextmanager
def needing_extra(extra: str, purpose: str) -> Iterator[None]:
    """Around the imports of an extra, so that a missing one says how to install it."""
    try:
        yield
    except ModuleNotFoundError as error:
        # By their own names, which works wherever qrecall itself came from.
        listed = (line.partition(";") for line in requires("qrecall") or ())
        packages = " ".join(f'"{name}"' for name, _, marker in listed if f'"{extra}"' in marker)
        raise ModuleNotFoundError(
            f"{purpose} needs qrecall's {extra} extra: run pip install {packages}"
        ) from error
