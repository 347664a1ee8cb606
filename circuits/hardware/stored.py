"""An experiment on disk: its plan as JSON, and its circuits as QPY."""

import io
import re
import struct
from pathlib import Path
from typing import Any

import numpy as np
from qiskit import QiskitError, QuantumCircuit, qpy
from scipy import sparse

from qrecall.circuits.hardware.plan import Plan, Pub, Report
from qrecall.circuits.measurement.settings import Measuring, Setting
from qrecall.reservoirs._support.files import read_json, write_json

FORMAT_VERSION = 1


def write_plan(plan: Plan, path: Path) -> None:
    settings = []
    for qubits, bases, supports, weights in plan.measuring.settings:
        entries = weights.tocoo()
        settings.append(
            {
                "qubits": qubits,
                "bases": bases,
                "terms": [np.flatnonzero(support) for support in supports],
                "weights": {"term": entries.row, "feature": entries.col, "value": entries.data},
            }
        )
    stored = {
        **{name: value for name, value in vars(plan).items() if name != "measuring"},
        "readout": {"constants": plan.measuring.constants, "settings": settings},
        "pubs": [pub._asdict() for pub in plan.pubs],
        "report": plan.report._asdict(),
    }
    write_json(path, FORMAT_VERSION, stored, overwrite=False, default=lambda array: array.tolist())


def read_plan(path: Path) -> Plan:
    return read_json(path, FORMAT_VERSION, _plan)


def read_circuits(path: Path, plan: Plan) -> bytes:
    """The file's bytes, if its circuits are the plan's. QPY holds their names as plain text."""
    contents = path.read_bytes()
    found = {name.decode() for name in re.findall(rb"m\d+_" + plan.key.encode(), contents)}
    if found != set(map(plan.register, range(len(plan.pubs)))):
        raise ValueError(
            f"{path} does not hold the circuits of experiment {plan.key}: it is another "
            "experiment's, or is damaged"
        )
    return contents


def parsed_circuits(contents: bytes, path: Path) -> list[QuantumCircuit]:
    try:
        return list(qpy.load(io.BytesIO(contents)))
    except (QiskitError, struct.error, EOFError) as error:
        raise ValueError(
            f"{path} is damaged, or needs a newer Qiskit; results can still be decoded: {error}"
        ) from error


def _plan(stored: dict[str, Any]) -> Plan:
    constants = np.array(stored["readout"]["constants"])
    settings = [_setting(each, len(constants)) for each in stored["readout"]["settings"]]
    return Plan(
        **{name: stored[name] for name in ("key", "steps", "strength", "read_by", "shots", "jobs")},
        names=tuple(stored["names"]),
        measuring=Measuring(constants, settings),
        flips=np.array(stored["flips"]),
        pubs=list(map(_pub, stored["pubs"])),
        report=Report(**stored["report"]),
    )


def _pub(stored: dict[str, Any]) -> Pub:
    pub = Pub(**stored)
    return pub._replace(times=np.array(pub.times, int), angles=np.array(pub.angles))


def _setting(stored: dict[str, Any], features: int) -> Setting:
    places, entries = np.arange(len(stored["qubits"])), stored["weights"]
    supports = np.array([np.isin(places, term) for term in stored["terms"]])
    weights = sparse.csr_array(
        (entries["value"], (entries["term"], entries["feature"])), (len(supports), features)
    )
    return Setting(tuple(stored["qubits"]), stored["bases"], supports, weights)
