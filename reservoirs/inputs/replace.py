"""The stage that feeds a step's inputs as states of the first sites."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from qrecall.reservoirs._support import checks
from qrecall.reservoirs._support.arrays import Array, Complexes, Floats
from qrecall.reservoirs.inputs import kinds, states
from qrecall.reservoirs.inputs.inject import Inject
from qrecall.reservoirs.inputs.protocols import Input
from qrecall.reservoirs.spaces.basis import Basis

_TRIED = np.linspace(0, 1, 7)
MOST_WEIGHT_CUT = 0.01
MOST_LIGHT_LEVELS = 2**10
"""That stand in for no cutoff, where an engine needs a coherent or squeezed state's matrix."""


@dataclass(frozen=True)
class Replace:
    """Discards the first `sites` sites, and gives each the state of its own input."""

    input: Input
    sites: int
    excitation: int
    levels: int
    """Of the states that it makes: the site's, or up to the excitation where there is no cutoff."""
    is_cut: bool = True

    @cached_property
    def source(self) -> Any:
        """`input`, with a name resolved."""
        return self.input.source if type(self.input) is Inject else self.input

    @cached_property
    def is_rotation(self) -> bool:
        """Whether the input has `amplitudes`. One that also has a `state` means that."""
        return hasattr(self.source, "amplitudes") and not hasattr(self.source, "state")

    @cached_property
    def takes_numbers(self) -> bool:
        """In [0, 1]. The other kind of input is a whole state."""
        return not isinstance(self.source, kinds.Given)

    @property
    def columns(self) -> int:
        """The real numbers of one step's input."""
        return self.sites if self.takes_numbers else self.levels ** (2 * self.sites)

    @property
    def fed(self) -> int:
        """The first sites, of which nothing carries over."""
        return self.sites

    def check_input(self, statistics: str) -> None:
        """Refuse a kind that these sites cannot hold, and try the user's own on a few values."""
        if isinstance(self.source, kinds.Light):
            self._check_light(statistics)
        elif not self.takes_numbers:
            if not self.is_cut:
                raise ValueError('Inject("states") needs to know their dimension: pass levels')
        elif not isinstance(self.source, kinds.Amplitude | kinds.Angle | kinds.Mixed):
            wanted = "an Inject or a Drive, or have amplitudes or state"
            checks.instance("input", self.source, Input, wanted)
            if self.is_rotation:
                checks.real_array("the input's amplitudes", self.amplitudes(_TRIED))
            self.site_states(_TRIED)

    def _check_light(self, statistics: str) -> None:
        if statistics != "boson":
            raise ValueError(f"{self.input!r} needs bosons; got {statistics}s")
        if self.is_cut and (cut := self.source.weight_past(self.levels)) > MOST_WEIGHT_CUT:
            raise ValueError(
                f"levels must hold all but {MOST_WEIGHT_CUT:.0%} of {self.input!r}; "
                f"levels={self.levels} drops {cut:.1%}: pass more levels, None, or a smaller scale"
            )

    @cached_property
    def state_levels(self) -> int | None:
        """The side of `site_states`, or None where no matrix of a fair size holds them."""
        if self.is_cut or not isinstance(self.source, kinds.Light):
            return self.levels
        # The tails fall exponentially, so twice the levels drop the square of this weight.
        sizes = (2**k for k in range(3, MOST_LIGHT_LEVELS.bit_length() - 1))
        return next((2 * size for size in sizes if self.source.weight_past(size) < 1e-12), None)

    def amplitudes(self, inputs: Floats) -> tuple[Floats, Floats]:
        return self.source.amplitudes(inputs)

    def raw_states(self, u: Floats) -> Array:
        """What a series of inputs makes of one site: vectors [input, level], or matrices."""
        if hasattr(self.source, "states"):
            return self.source.states(u, self.state_levels, self.excitation)
        if self.is_rotation:
            given = np.zeros((len(u), self.levels))
            given[:, 0], given[:, self.excitation] = self.amplitudes(u)
        else:
            own = [self._own_state(value) for value in u.tolist()]
            if len({state.shape for state in own}) > 1:
                own = [states.density_matrices(state[None])[0] for state in own]
                side = max(map(len, own))
                own = [np.pad(state, (0, side - len(state))) for state in own]
            given = np.array(own)
        if (bad := states.first_unphysical(given)) is not None:
            checks.density_matrix(f"the input's state at {u[bad]:g}", given[bad])
        return given

    def _own_state(self, u: float) -> Array:
        name = f"the input's state at {u:g}"
        made = self.source.state(u, self.levels, self.excitation)
        given = checks.finite_array(name, states.as_array(made))
        given = given[:, 0] if given.shape[1:] == (1,) else given
        side = self.levels if self.is_cut or not given.ndim else len(given)
        if given.shape not in ((side,), (side, side)):
            raise ValueError(f"{name} must be on {side} levels; got shape {given.shape}")
        return given

    def site_states(self, u: Floats) -> Complexes:
        """The density matrices that a series of inputs gives one site."""
        return states.normalized(self.raw_states(u))

    def fed_matrices(self, space: Basis, inputs: Floats) -> Complexes:
        """For inputs [step, column], the fed sites' matrix [step, level, level] in this space."""
        if not self.takes_numbers:
            return states.from_columns(inputs)
        joint = np.ones((len(inputs), 1, 1), complex)
        for u in inputs.T:
            site = space.site_matrix(self.site_states(u))
            joint = site[:, :, None, :, None] * joint[:, None, :, None, :]
            joint = joint.reshape(len(inputs), *[len(site[0]) * joint.shape[2]] * 2)
        return joint

    def checked(self, inputs: ArrayLike) -> Floats:
        """As [step, column]."""
        if self.takes_numbers:
            return checked_inputs(inputs, self.sites)
        return states.as_columns(inputs, self.levels**self.sites)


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
