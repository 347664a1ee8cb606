"""Whether code is the user's own, which can be edited, or a library's, which has a version."""

import site
import sys
import sysconfig
from functools import cache
from importlib import metadata
from pathlib import Path

import qrecall


@cache
def _library_folders() -> list[Path]:
    standard = (sysconfig.get_path(name) for name in ("stdlib", "platstdlib"))
    installed = *site.getsitepackages(), site.getusersitepackages()
    return [Path(folder).resolve() for folder in (*standard, *installed)]


def is_library_file(path: str) -> bool:
    return any(map(Path(path).resolve().is_relative_to, _library_folders()))


def library_of(module: str | None) -> str | None:
    """The package that a module belongs to, or None for the user's own."""
    package = (module or "").partition(".")[0]
    if package == "__main__" or (found := sys.modules.get(package)) is None:
        return None
    if package == qrecall.__name__ or package in sys.builtin_module_names:
        return package
    place = getattr(found, "__file__", None) or next(iter(getattr(found, "__path__", ())), None)
    return package if place and _is_installed(place) else None


_is_installed = cache(is_library_file)


def version_of(package: str) -> str | None:
    """None for Python's own modules."""
    if package in sys.stdlib_module_names:
        return None
    if isinstance(version := vars(sys.modules[package]).get("__version__"), str):
        return version
    return " ".join(map(metadata.version, _distributions().get(package, ())))


_distributions = cache(metadata.packages_distributions)
