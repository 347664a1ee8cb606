"""The stage that feeds a step's inputs."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from qrecall.reservoirs._support import checks
from qrecall.reservoirs._support.arrays import Complexes, Floats
from qrecall.reservoirs.inputs.inject import Inject
from qrecall.reservoirs.inputs.protocols import Amplitudes, Input

_TRIED = np.linspace(0, 1, 7)


@dataclass(frozen=True)
class Replace:
    """Discards the first `sites` sites, and gives each the state of its own input."""

    input: Input
    sites: int
    excitation: int
    levels: int
    """Of the states that it makes: the site's, or up to the excitation where there is no cutoff."""

    def check_input(self) -> None:
        """Try an input of the user's own on a few values."""
        if type(self.input) is not Inject:
            checks.instance("input", self.input, Input, "Inject(), or have amplitudes or state")
            if self.is_rotation:
                checks.real_array("the input's amplitudes", self.amplitudes(_TRIED))
            for u in _TRIED:
                self.site_state(u)

    @cached_property
    def is_rotation(self) -> bool:
        """Whether the input has `amplitudes`. One that also has a `state` means that."""
        return hasattr(self.input, "amplitudes") and not hasattr(self.input, "state")

    def amplitudes(self, inputs: Floats) -> tuple[Floats, Floats]:
        source: Amplitudes = self.input  # type: ignore[assignment]
        return source.amplitudes(inputs)

    def site_state(self, u: float) -> Complexes:
        """The density matrix that one input gives its site."""
        name = f"the input's state at {u:g}"
        if self.is_rotation:
            given = np.zeros(self.levels)
            given[[0, self.excitation]] = np.ravel(self.amplitudes(np.array([u])))
        else:
            state = self.input.state(u, self.levels, self.excitation)  # type: ignore[union-attr]
            given = checks.finite_array(name, state)
        if given.shape not in ((self.levels,), (self.levels,) * 2):
            raise ValueError(f"{name} must be on {self.levels} levels; got shape {given.shape}")
        return checks.density_matrix(name, given)

    def checked(self, inputs: ArrayLike) -> Floats:
        """As [step, input site]."""
        return checked_inputs(inputs, self.sites)


def checked_inputs(inputs: ArrayLike, sites: int) -> Floats:
    """As [step, input site]. A single series goes to every input site."""
    values = checks.real_array("inputs", inputs)
    if values.shape[1:] not in ((), (1,), (sites,)) or not values.ndim or not values.size:
        columns = f", or have a column for each of the {sites} input sites" * (sites > 1)
        raise ValueError(
            f"inputs must be one series that is not empty{columns}; got shape {values.shape}"
        )
    advice = ": rescale them, for example with (x - x.min()) / (x.max() - x.min())"
    checks.every("inputs", values, (values >= 0) & (values <= 1), "lie in [0, 1]", advice)
    by_site = np.empty((len(values), sites))
    by_site[:] = values.reshape(len(values), -1)
    return by_site
