"""The stored forms of reservoirs, ensembles, methods and states, and the way from older ones."""

from functools import partial
from typing import Any

import qrecall
from qrecall.circuits.measurement.history import Fed
from qrecall.reservoirs._support import checks
from qrecall.reservoirs.engines.dense import Dense
from qrecall.reservoirs.engines.trajectories.state import SampledState
from qrecall.reservoirs.exact import Exact
from qrecall.reservoirs.inputs.drive import Drive
from qrecall.reservoirs.inputs.inject import Inject
from qrecall.reservoirs.model.channels import Decay, Measurement
from qrecall.reservoirs.model.dynamics.gates import Gates
from qrecall.reservoirs.model.dynamics.instructions import Instructions
from qrecall.reservoirs.model.dynamics.paulis import PauliString, PauliSum
from qrecall.reservoirs.model.operators import Factor, Operator
from qrecall.reservoirs.model.reservoir import Reservoir
from qrecall.reservoirs.spaces.cut import CutState
from qrecall.reservoirs.spaces.fock import FockSpace
from qrecall.reservoirs.spaces.moments import MomentSpace
from qrecall.reservoirs.spaces.state import State
from qrecall.reservoirs.spaces.two_point import TwoPointState
from qrecall.tasks.ensembles.ensemble import Ensemble
from qrecall.tasks.ensembles.family import Family
from qrecall.tasks.ensembles.listed import Listed
from qrecall.tasks.storage import rates
from qrecall.tasks.storage.schema import Form, Migration, Parts, renamed
lazy from qrecall.circuits.custom import gates_from, instructions_of, listed_gates
lazy from qrecall.circuits.transcript import from_transcript, transcript

MOST_LISTED = 10**5
_SPACE = "statistics sites levels fed"
_NOISE = "synthesis backend noise_model qubits"


def _ensemble(first: int, options: Parts, **own: Any) -> Ensemble:
    ensemble = Ensemble(**own, **options)
    return ensemble._part(range(first, first + ensemble.size)) if first else ensemble


def _ensemble_parts(ensemble: Ensemble) -> Parts:
    # As a reservoir holds them, since they may have been given as tables or as Qiskit's operators.
    options = {name: getattr(ensemble.template, name) for name in ensemble.options}
    return {**ensemble.parameters, "options": options, "first": ensemble.indices.start}


def _listed(members: list[Reservoir], seed: int, first: int) -> Listed:
    return Listed(tuple(members), seed, first)


def _listed_parts(family: Family) -> Parts:
    checks.bounded("the size of an ensemble of your own, to be saved,", len(family), MOST_LISTED)
    # A task draws each member's inputs from the seed and the member's number.
    return {"members": list(family), "seed": family.seed, "first": family.indices.start}


def _no_whole_state() -> Any:
    raise ValueError("a loaded model keeps only the reduced state")


def _gates(**parts: Any) -> Gates:

    return gates_from(**parts)


def _gate_parts(gates: Gates) -> Parts:

    return {"sites": gates.sites, "gates": listed_gates(gates.circuit)}


def _instructions(sites: int, columns: int, cleared: list[int], operations: list[Any]) -> Any:

    resets = [["reset", [], [site]] for site in cleared]
    return instructions_of(from_transcript(sites, columns, resets + operations))


def _instruction_parts(step: Instructions) -> Parts:

    shape = {"sites": step.sites, "columns": step.columns, "cleared": list(step.cleared)}
    return shape | {"operations": transcript(step.circuit)}


def _public(name: str, /, **parts: Any) -> Any:
    return getattr(qrecall, name)(**parts)


# By their public names, so that Qiskit loads only for a file that needs it.
_WITH_CIRCUITS = {
    kind: Form(name, (), fields, partial(_public, kind))
    for kind, name, fields in [
        ("Aer", "aer", _NOISE + " fuse"),
        ("Compiled", "compiled", _NOISE),
        ("Shots", "shots", "shots method seed protocol window"),
        ("Trajectories", "trajectories", "samples seed backend noise_model qubits"),
        ("Trotter", "trotter", "order steps tolerance"),
        ("Compact", "compact", "tolerance levels"),
    ]
}
_LISTED = Form("listed", Listed, "members seed first", _listed, _listed_parts)
FORMS = (
    Form(
        "reservoir",
        Reservoir,
        "statistics couplings dt excitation levels observables virtual_nodes input_sites "
        "interaction kerr loss dephasing measurement hamiltonian input pairing jumps between",
    ),
    Form(
        "ensemble",
        Ensemble,
        "statistics sites size seed topology phases field options first",
        _ensemble,
        _ensemble_parts,
    ),
    Form("inject", Inject, "kind scale varies"),
    Form("drive", Drive, "terms reset"),
    Form("decay", Decay, "loss dephasing"),
    Form("measurement", Measurement, "sites strength basis"),
    Form("operator", Operator, "terms"),
    Form("factor", Factor, "site kind level"),
    Form("pauli sum", PauliSum, "sites strings"),
    Form("pauli string", PauliString, "letters sites weight"),
    Form("gates", Gates, "sites gates", _gates, _gate_parts),
    Form(
        "instructions",
        Instructions,
        "sites columns cleared operations",
        _instructions,
        _instruction_parts,
    ),
    Form("state", State, "space reduced encoded", partial(State, _whole=_no_whole_state)),
    Form("fed state", Fed, "space origin inputs last"),
    Form("two-point state", TwoPointState, "space mean covariance is_gaussian"),
    Form("cut state", CutState, "space cut"),
    Form("sampled state", SampledState, "space covariances keys frame"),
    Form("density matrices", FockSpace, _SPACE),
    Form("moments", MomentSpace, _SPACE),
    Form("exact", Exact, "tolerance engines"),
    Form("dense", Dense, ""),
    *_WITH_CIRCUITS.values(),
    _LISTED,
)


def standing_in(value: Any) -> Form:
    name = type(value).__name__
    if name in _WITH_CIRCUITS and type(value) is getattr(qrecall, name):
        return _WITH_CIRCUITS[name]
    if isinstance(value, Family):
        # Your own way to draw is code, which a file never holds. Its realizations stand for it.
        return _LISTED
    raise ValueError(
        f"a {name} cannot be saved without pickle. Models with a usual linear readout, and without "
        "a backend, a noise model, or a function or class of your own, can: for others use "
        "joblib.dump"
    )


def _reservoir_1(parts: Parts) -> tuple[str, Parts]:
    # It held the defaults that were resolved, and zero couplings beside a sum of Pauli strings.
    usual = ("hopping",) if parts["hamiltonian"] == "hopping" else ("occupations", "correlations")
    if parts["statistics"] != "boson":
        parts["levels"] = None
    if parts["observables"] == usual:
        parts["observables"] = ()
    if isinstance(strings := parts["hamiltonian"], tuple):
        parts |= {"hamiltonian": PauliSum(len(parts["couplings"]), strings), "couplings": None}
    return "reservoir", parts


def _space_1(name: str, parts: Parts) -> tuple[str, Parts]:
    del parts["conserved"]
    return name, {"fed": parts.pop("input_sites"), **parts}


FROM_VERSION_1: dict[str, Migration] = {
    "Reservoir": _reservoir_1,
    "Ensemble": renamed("ensemble", first=0),
    "FockSpace": partial(_space_1, "density matrices"),
    "MomentSpace": partial(_space_1, "moments"),
    "PauliString": renamed("pauli string"),
    **{
        name: renamed(name.lower())
        for name in ("Measurement", "Operator", "Factor", "Exact", *_WITH_CIRCUITS)
    },
}
FROM_VERSION_2: dict[str, Migration] = {
    "reservoir": lambda parts: ("reservoir", rates.moved(parts, Decay)),
    "ensemble": lambda parts: (
        "ensemble",
        parts | {"options": rates.moved(parts["options"], Decay)},
    ),
}
