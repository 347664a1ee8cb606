import doctest
import importlib
import inspect
import pkgutil
import re
import tomllib
from pathlib import Path

import numpy as np
import pytest

import qrecall

ROOT = Path(__file__).parent.parent
PACKAGES = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
MODULES = [
    module.name
    for package in PACKAGES
    for module in pkgutil.iter_modules(importlib.import_module(package).__path__, package + ".")
]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


@pytest.mark.parametrize("name", MODULES)
def test_docstring_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert doctest.testmod(importlib.import_module(name)).failed == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
@pytest.mark.slow
def test_manual_examples_run_and_links_resolve(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, names = page.read_text(encoding="utf-8"), {}
    for block in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(block, names)
    links = re.findall(r"\]\((?!https?:)([^)#]+)", text)
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_every_package_is_listed_for_the_wheel():
    folders = {
        ".".join(("qrecall", *path.parent.relative_to(base).parts))
        for base, top in [(ROOT, name) for name in ("reservoirs", "circuits", "tasks")]
        + [(ROOT / "src/qrecall", "cli")]
        for path in (base / top).rglob("__init__.py")
    }
    assert folders | {"qrecall"} == set(PACKAGES)


def examples_of(name):
    """The docstrings of a public name and of its own members, less their imports from qrecall."""
    item = getattr(qrecall, name)
    members = [
        getattr(member, "fget", member)
        for key, member in inspect.getmembers(item)
        if not key.startswith("_")
    ]
    own = [each for each in members if getattr(each, "__module__", "").startswith("qrecall")]
    text = "\n\n".join(inspect.getdoc(each) or "" for each in [item, *own])
    return re.sub(r" *>>> from qrecall import .*\n", "", text)


@pytest.mark.parametrize("name", qrecall.__all__)
def test_the_reference_needs_only_public_names(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"np": np, **{name: getattr(qrecall, name) for name in qrecall.__all__}}
    test = doctest.DocTestParser().get_doctest(examples_of(name), names, name, None, 0)
    assert doctest.DocTestRunner().run(test).failed == 0
