"""docs/api/ shows every public name, and each docstring describes all that a user touches."""

import re
import tomllib
from pathlib import Path

import griffe
import numpy as np
import pandas as pd
import pytest

import qrecall as qr

ROOT = Path(__file__).parent.parent
PAGES = [page.read_text(encoding="utf-8") for page in sorted((ROOT / "docs/api").glob("*.md"))]
ENTRIES = {
    name: re.findall(r"\w+", members)
    for page in PAGES
    for name, members in re.findall(r"\n::: qrecall\.(\S+)(?:\s+options:\s+members: (.*))?", page)
}
"""Each name that a page shows, with the members that it shows."""
SHOWN = [*ENTRIES, *(f"{name}.{each}" for name, members in ENTRIES.items() for each in members)]

METHOD_PLUMBING = "footprint start started evolve_network is_noisy uses_channels qubit_count noise"
INTERNAL = {
    "Aer": METHOD_PLUMBING,
    "Classical": METHOD_PLUMBING,
    "Compact": "held",
    "Compiled": f"{METHOD_PLUMBING} memory",
    "Dense": "cost run start",
    "Device": METHOD_PLUMBING,
    "Drive": "cleared",
    "Ensemble": "indices kinds parameters recorded template varied",
    "Exact": METHOD_PLUMBING,
    "Inject": "source",
    "MeanField": METHOD_PLUMBING,
    "Measurement": "chosen",
    "PottsNetwork": "duals energy_of_terms matches site_hamiltonian",
    "Reservoir": "cycle dynamics observable_parts",
    "ReservoirClassifier": "get_params set_params",
    "ReservoirForecaster": "get_params set_params",
    "ReservoirRegressor": "get_params set_params",
    "ReservoirTransformer": "get_params set_params",
    "Shots": METHOD_PLUMBING,
    "State": "carried_to from_matrix space",
    "StaticTransformer": "get_params set_params bank_",
    "Trajectories": f"{METHOD_PLUMBING} cost tallies",
}
"""Members that serve the rest of the package or scikit-learn, and that users do not call."""
INTERNAL_FITTED = "ahead_ bank_ blends_ coarser_ index_ linear_ opening_ reach_ states_"
INTERNAL_FITTED += " usual_changes_"
NOT_BUILT_BY_USERS = {
    *("AssociativeMemory", "Evolution", "Live", "LiveEstimator"),
    *("Operator", "Recall", "Report", "Run", "State"),
}


@pytest.fixture(scope="module")
def package():
    return griffe.load("qrecall", search_paths=[ROOT / "src"], allow_inspection=False)


@pytest.fixture(scope="module")
def sections_of():
    """A docstring's sections by kind, read as the site reads them."""
    plugins = tomllib.loads((ROOT / "zensical.toml").read_text())["project"]["plugins"]
    options = plugins["mkdocstrings"]["handlers"]["python"]["options"]["docstring_options"]

    def sections(item):
        assert item.docstring, f"{item.name} has no docstring"
        return {each.kind.value: each.value for each in item.docstring.parse("google", **options)}

    return sections


def described(sections, kind):
    return [entry.name.lstrip("*") for entry in sections.get(kind, []) if entry.description]


def test_every_public_name_has_one_entry_and_a_row_in_its_pages_table():
    listed = [re.findall(r"\n::: (qrecall\.\S+)", page) for page in PAGES]
    assert listed == [re.findall(r"(?m)^\| \[`\w+`\]\(#(\S+)\)", page) for page in PAGES]
    assert sum(map(len, listed)) == len(ENTRIES)
    assert {name for name in ENTRIES if "." not in name} == set(qr.__all__)


@pytest.mark.parametrize("name", SHOWN)
def test_each_parameter_and_result_is_described(name, package, sections_of):
    item = package[name]
    sections = sections_of(item)
    is_called = not item.is_attribute and item.name not in NOT_BUILT_BY_USERS
    taken = [each.name for each in item.parameters] if is_called else []
    assert described(sections, "parameters") == [n for n in taken if n not in ("self", "cls")]
    if item.is_function and str(item.returns) != "None":
        (result,) = sections["returns"]
        assert result.annotation == item.returns, "a colon in the first line is read as a type"
    if name in qr.__all__:
        assert "examples" in sections


@pytest.mark.parametrize("name", ENTRIES)
def test_each_member_is_described_or_known_to_be_internal(name, package, sections_of):
    if not (item := package[name]).is_class:
        assert not ENTRIES[name]
        return
    sections = sections_of(item)
    attributes = described(sections, "attributes")
    known = {*ENTRIES[name], *attributes, *described(sections, "parameters")}
    members = {key for key in item.all_members if not key.startswith("_")}
    assert members - known <= set(INTERNAL.get(name, "").split())
    assert {key for key in attributes if not key.endswith("_")} <= members


SMALL = qr.Reservoir.random("qubit", 2, seed=1)
TABLE = pd.DataFrame({"u": np.sin(np.arange(40))})


@pytest.mark.parametrize(
    ("kind", "data"),
    [
        (qr.ReservoirClassifier, ([TABLE[:20], TABLE[20:]], [0, 1])),
        (qr.ReservoirForecaster, (TABLE,)),
        (qr.ReservoirRegressor, (TABLE, TABLE.u)),
        (qr.ReservoirTransformer, (TABLE,)),
        (qr.StaticTransformer, (TABLE,)),
    ],
)
def test_fitted_attributes_are_those_described(kind, data, package, sections_of):
    fitted = {key for key in vars(kind(SMALL).fit(*data)) if key.endswith("_")}
    listed = described(sections_of(package[kind.__name__]), "attributes")
    assert fitted - set(INTERNAL_FITTED.split()) == set(listed)


FEW = qr.Ensemble("qubit", 2, size=2)
SHORT = {"washout": 10, "train": 30, "test": 10}
CALLS = {
    "chain_correlations": lambda f: f("qubit", 2, 2),
    "cutoff_error": lambda f: f(FEW.replace(statistics="boson"), [2], washout=2, steps=2),
    "dynamics_within_steps": lambda f: f(SMALL, [0.2]),
    "echo_state_distance": lambda f: f(FEW, [0, 1]),
    "eigentasks": lambda f: f(FEW, weights=True, washout=2, steps=20),
    "free_energy": lambda f: f(1.0),
    "information_capacity": lambda f: f(FEW, 300, 2, products=10),
    "information_spreading": lambda f: f(FEW, washout=2),
    "level_populations": lambda f: f(FEW),
    "level_spacing_ratio": lambda f: f(FEW),
    "memory_capacity": lambda f: f(FEW, degree=[1], method=qr.Shots(10), **SHORT),
    "parity_capacity": lambda f: f(FEW, **SHORT),
    "phase_diagram": lambda f: f(1, 1.0, 0),
    "retrieval_curve": lambda f: f(qr.PottsNetwork([[0, 1, 2]]), [0], trials=1),
    "score": lambda f: f(FEW, qr.narma(2, 50), predictions=True, **SHORT),
    "storage_capacity": lambda f: f(3, 20, [0.1], trials=1),
}


@pytest.mark.parametrize("name", [n for n in qr.__all__ if n not in ("load_results", "sweep")])
def test_an_xarray_result_has_no_part_without_a_description(name, package, sections_of):
    item = package[name]
    assert (name in CALLS) == (item.is_function and str(item.returns).startswith("xr."))
    if name in CALLS:
        result, text = CALLS[name](getattr(qr, name)), sections_of(item)["returns"][0].description
        parts = {*result.dims, *result.coords, *getattr(result, "data_vars", ())}
        assert parts <= set(re.findall(r"`(\w+)`", text))


def test_a_linear_memory_scores_on_powers_as_memory_capacity_says():
    u = np.random.default_rng(0).random(100_000)
    linear = qr.Record(u, u)
    assert qr.memory_capacity(linear, 0, degree=2).item() == pytest.approx(15 / 16, abs=0.003)
    square, cube = qr.memory_capacity(linear, 0, degree=[2, 3], encoding="symmetric").values.ravel()
    assert (square, cube) == pytest.approx((0, 0.84), abs=0.005)
