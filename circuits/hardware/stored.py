"""An experiment's plan as JSON."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from qrecall.circuits.hardware.plan import Plan, Pub, Report
from qrecall.circuits.hardware.settings import Readout, Setting
from qrecall.reservoirs.files import check_version, stamp

FORMAT_VERSION = 1


def write_plan(plan: Plan, path: Path) -> None:
    settings = []
    for qubits, bases, supports, weights in plan.readout.settings:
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
        **stamp(FORMAT_VERSION),
        **vars(plan),
        "readout": {"constants": plan.readout.constants, "settings": settings},
        "pubs": [pub._asdict() for pub in plan.pubs],
        "report": plan.report._asdict(),
    }
    path.write_text(json.dumps(stored, default=lambda array: array.tolist()), encoding="utf-8")


def read_plan(path: Path) -> Plan:
    try:
        stored = json.loads(path.read_text(encoding="utf-8"))
        check_version(stored.get("format_version"), FORMAT_VERSION, path)
        constants = np.array(stored["readout"]["constants"])
        settings = [_setting(each, len(constants)) for each in stored["readout"]["settings"]]
        return Plan(
            **{
                name: stored[name]
                for name in ("key", "steps", "strength", "read_by", "shots", "jobs")
            },
            names=tuple(stored["names"]),
            readout=Readout(constants, settings),
            flips=np.array(stored["flips"]),
            pubs=[
                Pub(
                    **{
                        **pub,
                        "times": np.array(pub["times"], int),
                        "angles": np.array(pub["angles"]),
                    }
                )
                for pub in stored["pubs"]
            ],
            report=Report(**stored["report"]),
        )
    except (json.JSONDecodeError, AttributeError, KeyError, TypeError) as error:
        raise ValueError(f"{path} is damaged: {error!r}") from error


def _setting(stored: dict[str, Any], features: int) -> Setting:
    places, entries = np.arange(len(stored["qubits"])), stored["weights"]
    supports = np.array([np.isin(places, term) for term in stored["terms"]])
    weights = sparse.csr_array(
        (entries["value"], (entries["term"], entries["feature"])), (len(supports), features)
    )
    return Setting(tuple(stored["qubits"]), stored["bases"], supports, weights)
