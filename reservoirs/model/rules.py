"""Checks of a reservoir's optional parts, and of which of them go together."""

from typing import Any

import numpy as np

from qrecall.reservoirs._support import checks
from qrecall.reservoirs._support.arrays import Array, frozen
from qrecall.reservoirs.inputs.drive import Drive
from qrecall.reservoirs.inputs.inject import Inject
from qrecall.reservoirs.model.channels import Decay, Measurement
from qrecall.reservoirs.model.dissipation import checked_jumps, checked_rates
from qrecall.reservoirs.model.dynamics.gates import Gates
from qrecall.reservoirs.model.dynamics.hamiltonian import Hamiltonian
from qrecall.reservoirs.model.dynamics.instructions import Instructions
from qrecall.reservoirs.model.dynamics.paulis import PauliSum
from qrecall.reservoirs.model.dynamics.polynomial import Polynomial
from qrecall.reservoirs.model.observables import checked_operator, require_qubits
lazy from qrecall.reservoirs.model.reservoir import Reservoir


def checked_terms(reservoir: Reservoir) -> dict[str, Any]:
    """`interaction`, `kerr` and `pairing`."""
    pairs = checks.real_array("interaction", reservoir.interaction)
    kerr, checked = checks.real_array("kerr", reservoir.kerr), dict[str, Any]()
    if pairs.ndim:
        pairs = checks.hermitian("interaction", pairs)
        off_diagonal = np.diag(pairs.diagonal()) == 0
        checks.every("interaction", pairs, off_diagonal, "have a zero diagonal", ": use kerr")
    for name, array, dimensions in (("interaction", pairs, 2), ("kerr", kerr, 1)):
        if array.shape not in ((), shape := (reservoir.sites,) * dimensions):
            raise ValueError(f"{name} must be a number or have shape {shape}; got {array.shape}")
        checked[name] = frozen(array) if array.ndim else array.item()
    if kerr.any() and reservoir.statistics != "boson":
        raise ValueError(
            f"kerr needs two particles on a site, so bosons; got {reservoir.statistics}s"
        )
    if (pairs.any() or kerr.any()) and reservoir.site_levels is None:
        raise ValueError("the moments of interacting bosons do not close: pass levels")
    if reservoir.pairing is not None:
        checked["pairing"] = frozen(_checked_pairing(reservoir))
    return checked


def _checked_pairing(reservoir: Reservoir) -> Array:
    given, statistics = checks.finite_array("pairing", reservoir.pairing), reservoir.statistics
    if given.shape != (shape := (reservoir.sites,) * 2):
        raise ValueError(f"pairing must have shape {shape}; got {given.shape}")
    mirrored = -given.T if statistics == "fermion" else given.T
    close = abs(given - mirrored) <= checks.HERMITIAN_TOLERANCE * abs(given).max()
    rule = f"be {'anti' * (statistics == 'fermion')}symmetric for {statistics}s"
    checks.every("pairing", given, close, rule)
    if statistics == "qubit":
        rule = "have a zero diagonal, since a qubit holds one particle"
        checks.every("pairing", given, np.diag(given.diagonal()) == 0, rule)
    return (given + mirrored) / 2


def checked_dissipation(reservoir: Reservoir) -> dict[str, Any]:
    checks.instance("between", reservoir.between, Decay | None, "a Decay")
    shape = reservoir.statistics, reservoir.sites, reservoir.site_levels
    return {
        "loss": checked_rates("loss", reservoir.loss, reservoir.sites),
        "dephasing": checked_rates("dephasing", reservoir.dephasing, reservoir.sites),
        "jumps": checked_jumps(reservoir.jumps, *shape),
    }


def drives_of(reservoir: Reservoir) -> tuple[Hamiltonian, ...]:
    """A Drive's terms on these sites."""
    shape, drives = (reservoir.statistics, reservoir.sites, reservoir.site_levels), []
    for index, term in enumerate(getattr(reservoir.input, "terms", ())):
        name = f"the drive's terms[{index}]"
        if isinstance(term, PauliSum):
            require_qubits(name, term.sites, *shape[:2])
        else:
            term = Polynomial(*shape, checked_operator(name, term, *shape))
            term.require_hermitian(name)
        drives.append(term)
    return tuple(drives)


def check_combination(reservoir: Reservoir) -> None:
    if reservoir.hamiltonian != "hopping" and (
        reservoir.statistics != "qubit"
        or np.any(reservoir.interaction)
        or reservoir.pairing is not None
        or (reservoir.couplings is not None and np.iscomplexobj(reservoir.couplings))
    ):
        raise ValueError(
            "a Hamiltonian other than hopping takes qubits, real couplings, and no interaction or "
            "pairing"
        )
    if reservoir.measurement is not None:
        _check_measurement(reservoir, reservoir.measurement)
    is_circuit = isinstance(reservoir.hamiltonian, Gates | Instructions)
    if is_circuit and (np.any(reservoir.loss) or np.any(reservoir.dephasing) or reservoir.jumps):
        raise ValueError(
            "a circuit takes no time in which loss, dephasing or jumps could act: pass "
            "between=Decay(...), or put the channels in the circuit"
        )
    _check_input(reservoir, is_circuit)


def _check_input(reservoir: Reservoir, is_circuit: bool) -> None:
    given, parameters = reservoir.input, getattr(reservoir.hamiltonian, "columns", 0)
    if parameters and not (given == Inject() or (isinstance(given, Drive) and not given.terms)):
        raise ValueError(
            f"a circuit's parameters are its inputs, so input can only be Drive(reset=...); got "
            f"{given!r}"
        )
    if isinstance(given, Drive) and not parameters:
        if is_circuit:
            raise ValueError("a circuit is driven through its parameters; this one has none")
        if not given.terms:
            raise ValueError("a Drive of a Hamiltonian must have at least one term; got none")
    if (parameters or isinstance(given, Drive)) and (
        (reservoir.input_sites, reservoir.excitation) != (1, 1)
    ):
        raise ValueError(
            "a driven reservoir replaces no site, so it takes no input_sites or excitation; got "
            f"{reservoir.input_sites} and {reservoir.excitation}"
        )


def _check_measurement(reservoir: Reservoir, measurement: Measurement) -> None:
    checks.instance("measurement", measurement, Measurement, "a Measurement")
    if (last := measurement.chosen(reservoir.sites)[-1]) >= reservoir.sites:
        raise ValueError(
            f"measurement must be on sites 0 to {reservoir.sites - 1}; got site {last}"
        )
    if measurement.basis != "z" and reservoir.statistics != "qubit":
        raise ValueError(
            f"a measurement in {measurement.basis} needs qubits; got {reservoir.statistics}s"
        )
    if reservoir.site_levels is None and measurement.strength < 1:
        raise ValueError("a weak measurement acts on a site's qubits, so it needs levels")
