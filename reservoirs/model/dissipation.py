"""The jump operators that act during the evolution."""

import reprlib
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from qrecall.reservoirs._support import checks
from qrecall.reservoirs._support.arrays import Array, frozen
from qrecall.reservoirs.model.dynamics.polynomial import entries_of
from qrecall.reservoirs.model.observables import checked_operator
from qrecall.reservoirs.model.operators import Operator, lowering, number
from qrecall.reservoirs.spaces.basis import Basis
from qrecall.reservoirs.spaces.entries import sandwiching
from qrecall.reservoirs.spaces.moments import MomentSpace

Jumps = tuple[tuple[Operator, float], ...]


@dataclass(frozen=True)
class Dissipation:
    """The rates of a and of n on each site, and any other operators with theirs."""

    loss: tuple[float, ...]
    dephasing: tuple[float, ...]
    jumps: Jumps

    @classmethod
    def of(cls, sites: int, loss: Any, dephasing: Any, jumps: Jumps) -> Dissipation:
        rates = (
            (each,) * sites if isinstance(each, float) else tuple(each.tolist())
            for each in (loss, dephasing)
        )
        return cls(*rates, tuple(jump for jump in jumps if jump[1] and jump[0].terms))  # type: ignore[call-arg,arg-type]

    def __bool__(self) -> bool:
        return any(self.loss) or any(self.dephasing) or bool(self.jumps)

    @property
    def operators(self) -> Jumps:
        """All of them, each with its rate."""
        named = (
            (make(site), rate)
            for make, rates in ((lowering, self.loss), (number, self.dephasing))
            for site, rate in enumerate(rates)
            if rate
        )
        return (*named, *self.jumps)

    def on(self, space: Basis) -> tuple[sparse.csr_array, sparse.csr_array]:
        """−½ Σ γ L†L, and ρ → Σ γ L ρ L† as a matrix on ρ flattened row by row."""
        jumps = [entries_of(rate**0.5 * operator, space) for operator, rate in self.operators]
        rows = [k * space.size + rows for k, (rows, _, _) in enumerate(jumps)]
        _, columns, values = map(np.concatenate, zip(*jumps, strict=True))
        shape = len(jumps) * space.size, space.size
        stacked = sparse.csr_array((values, (np.concatenate(rows), columns)), shape)
        # A lost particle's moments go nowhere: a normal-ordered product only decays.
        lost = np.count_nonzero(self.loss) * isinstance(space, MomentSpace)
        return (-stacked.conj().T @ stacked / 2).tocsr(), sandwiching(jumps[lost:], space.size)


def checked_rates(name: str, value: Any, sites: int) -> float | Array:
    """A number, or one for each site."""
    if isinstance(value, int | float | str) or value is None:
        return checks.real(name, value, 0)
    rates = checks.real_array(name, value)
    if rates.shape not in ((), (sites,)):
        raise ValueError(
            f"{name} must be a number, or one for each of {sites} sites; got shape {rates.shape}"
        )
    checks.every(name, rates, rates >= 0, "be at least 0")
    return frozen(np.array(rates)) if rates.ndim else rates.item()


def checked_jumps(jumps: Any, statistics: str, sites: int, levels: int | None) -> Jumps:
    checks.instance("jumps", jumps, list | tuple, "a list of (operator, rate) pairs")
    checked = []
    for index, jump in enumerate(jumps):
        if not isinstance(jump, list | tuple) or len(jump) != 2:
            raise TypeError(
                f"jumps[{index}] must be an (operator, rate) pair; got {reprlib.repr(jump)}"
            )
        operator = checked_operator(f"jumps[{index}]", jump[0], statistics, sites, levels)
        checked.append((operator, checks.real(f"the rate of jumps[{index}]", jump[1], 0)))
    return tuple(checked)
