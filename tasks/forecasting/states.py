"""Estimators whose rows are quantum states, for reservoirs with `Inject("states")`."""

from typing import Any

import numpy as np

from qrecall.reservoirs._support.arrays import Floats
from qrecall.reservoirs.inputs.replace import Replace
from qrecall.reservoirs.inputs.states import as_array
from qrecall.reservoirs.model.reservoir import Reservoir
from qrecall.tasks.ensembles.family import Family
from qrecall.tasks.forecasting.bank import Bank, Reservoirs, members_of


class StateBank(Bank):
    """Every member gets the whole state, as the row of real numbers that `as_tables` gives."""

    @classmethod
    def of(cls, reservoirs: Reservoirs, span: float) -> StateBank:
        members = members_of(reservoirs)
        kinds = {(each.cycle.replace.takes_numbers, each.cycle.replace.columns) for each in members}
        if len(kinds) > 1:
            raise ValueError(
                "if one reservoir takes states, all must take states of that dimension: fit an "
                "estimator for each kind"
            )
        ((_, columns),) = kinds
        return cls(members, np.zeros(columns), np.ones(columns), np.empty((columns, 0)), span)

    def scaled(self, series: Floats) -> Floats:
        """A readout may know of a state only what the reservoirs have measured."""
        return np.zeros_like(series)

    def inputs(self, series: Floats) -> Floats:
        return np.tile(series, len(self.members))


def state_input(reservoirs: Any) -> Replace | None:
    """The first reservoir's opening stage, if that takes states."""
    if isinstance(reservoirs, list | tuple) and reservoirs:
        reservoirs = reservoirs[0]
    first = reservoirs.template if isinstance(reservoirs, Family) else reservoirs
    takes_states = isinstance(first, Reservoir) and not first.cycle.replace.takes_numbers
    return first.cycle.replace if takes_states else None


def as_tables(reservoirs: Any, X: Any) -> Any:
    """A series of states as a table, and several as a list of tables. Numbers stay as they are."""
    if (opening := state_input(reservoirs)) is None:
        return X
    side = opening.levels**opening.sites
    items = X if isinstance(X, list | tuple) else np.atleast_1d(X)
    shape = _shape(items)[1:]
    if len(shape) < 2 or shape in ((side, 1), (side, side)):
        return opening.checked(X)
    return list(map(opening.checked, items))


def _shape(nested: Any) -> tuple[int, ...]:
    """By its first items, since series may differ in length."""
    if isinstance(nested, list | tuple) and nested:
        return len(nested), *_shape(nested[0])
    return np.asarray(as_array(nested)).shape
