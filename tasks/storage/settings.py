"""What a result records of its model and method: enough to build both again."""

from collections.abc import Mapping
from typing import Any

import qrecall
from qrecall.reservoirs.model.paulis import FixedStep
from qrecall.reservoirs.model.reservoir import Reservoir
from qrecall.reservoirs.potts.network import PottsNetwork
from qrecall.tasks.ensemble import Ensemble
from qrecall.tasks.storage.description import as_attributes, describe

_RARE = "input_sites", "interaction", "kerr", "loss", "dephasing", "measurement", "hamiltonian"


def reservoir_settings(model: Reservoir | Ensemble) -> dict[str, Any]:
    reservoir = model.template if isinstance(model, Ensemble) else model
    parts = reservoir.observable_parts
    own = {k: v for part in parts if isinstance(part, Mapping) for k, v in part.items()}
    settings: dict[str, Any] = {
        "statistics": reservoir.statistics,
        "sites": reservoir.sites,
        "dt": reservoir.dt,
        "excitation": reservoir.excitation,
        "levels": reservoir.site_levels or "uncut",
        "observables": ", ".join(p if isinstance(p, str) else ", ".join(p) for p in parts),
        "own_observables": own or None,
        "virtual_nodes": reservoir.virtual_nodes,
    }
    for name in _RARE:
        if describe(value := getattr(reservoir, name)) != getattr(Reservoir, name):
            settings[name] = value.circuit if isinstance(value, FixedStep) else value
    if not isinstance(model, Ensemble):
        return as_attributes(**settings, couplings=model.couplings.tolist())
    return as_attributes(
        **settings,
        ensemble=None if type(model) is Ensemble else type(model).__qualname__,
        # As text, since a seed may have more digits than a spreadsheet keeps.
        ensemble_seed=str(model.seed),
        topology=model.topology,
        phases=model.phases,
        field=reservoir.couplings[0, 0] if model.statistics == "ising" else None,
    )


def network_settings(network: PottsNetwork) -> dict[str, Any]:
    names = "sites", "levels", "temperature", "drive", "rate", "rule", "infinite", "patterns"
    return as_attributes(**{name: getattr(network, name) for name in names})


def method_settings(method: Any) -> dict[str, Any]:
    """With the noise, of which a method's repr gives only the name."""
    inner = getattr(method, "method", method)
    noise = {name: getattr(inner, name, None) for name in ("backend", "noise_model")}
    return as_attributes(method=repr(method), **noise, qrecall_version=qrecall.__version__)
