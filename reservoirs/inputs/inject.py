"""Inputs that replace a site with a state."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

from numpy.typing import ArrayLike

from qrecall.reservoirs._support import checks
from qrecall.reservoirs._support.arrays import Floats
from qrecall.reservoirs.inputs import kinds

Kind = Literal["amplitude", "angle", "mixed", "states", "coherent", "squeezed"]
_PLAIN = {
    "amplitude": kinds.Amplitude,
    "angle": kinds.Angle,
    "mixed": kinds.Mixed,
    "states": kinds.Given,
}
_LIGHT = {"coherent": kinds.Coherent, "squeezed": kinds.Squeezed}
_LARGEST_SCALE = {"coherent": 1e6, "squeezed": 10.0}


@dataclass(frozen=True)
class Inject:
    """An input that discards each input site's state, and prepares one that depends on u in [0, 1].

    Pass it to a `Reservoir` as `input`. `Inject()` is the default there.

    Args:
        kind: Which state is prepared. Here |e⟩ is the level of the reservoir's `excitation`.

            - "amplitude" is √u|0⟩ + √(1−u)|e⟩.
            - "angle" is cos(πu/2)|0⟩ + sin(πu/2)|e⟩.
            - "mixed" is |0⟩ with the probability u, and otherwise |e⟩.
            - "coherent" and "squeezed" are those states of a boson site.
            - A function of u returns your own state vector or density matrix of one site.
            - With "states", each input is itself a vector or density matrix of all input sites.
        scale: The largest amplitude α of a coherent state, or the largest squeezing ξ of a squeezed
            one. The other kinds take none.
        varies: What u sets in a coherent or squeezed state. With "magnitude", α or ξ is scale · u,
            and with "phase" it is scale · exp(2πi u).

    Examples:
        >>> import numpy as np
        >>> np.round(Inject().amplitudes(np.array(0.36)), 2).tolist()
        [0.6, 0.8]
    """

    kind: Kind | Callable[[float], ArrayLike] = "amplitude"
    _: KW_ONLY
    scale: float = 1.0
    varies: Literal["magnitude", "phase"] = "magnitude"

    def __post_init__(self) -> None:
        if not callable(self.kind):
            checks.choice("kind, unless it is a function,", self.kind, _PLAIN | _LIGHT)
        checks.choice("varies", self.varies, ("magnitude", "phase"))
        vars(self).update(scale=checks.positive("scale", self.scale))
        most = None if callable(self.kind) else _LARGEST_SCALE.get(self.kind)
        if most is None and (self.scale, self.varies) != (1, "magnitude"):
            raise ValueError(
                f'scale and varies are for "coherent" and "squeezed" states; got {self.kind!r}'
            )
        if most is not None and self.scale > most:
            raise ValueError(
                f"scale must be at most {most:g} for a {self.kind} state; got {self.scale:g}"
            )

    def __repr__(self) -> str:
        # A function by its name, since a sweep's labels must not hold an address.
        shown = [getattr(self.kind, "__name__", repr(self.kind))] * (self.kind != "amplitude")
        shown += [f"scale={self.scale!r}"] * (self.scale != 1)
        shown += [f"varies={self.varies!r}"] * (self.varies != "magnitude")
        return f"Inject({', '.join(shown)})"

    @property
    def source(self) -> Any:
        """What makes its states."""
        if callable(self.kind):
            return kinds.Own(self.kind)
        if self.kind in _LIGHT:
            return _LIGHT[self.kind](self.scale, self.varies)
        return _PLAIN[self.kind]()

    def amplitudes(self, u: Floats) -> tuple[Floats, Floats]:
        """Compute the amplitudes of the states that some inputs are given.

        Args:
            u: An array of inputs in [0, 1].

        Returns:
            The amplitudes of |0⟩ and those of |e⟩, as two arrays of the shape of `u`.

        Raises:
            ValueError: If the kind is neither "amplitude" nor "angle".
        """
        if not hasattr(source := self.source, "amplitudes"):
            raise ValueError(f'only "amplitude" and "angle" have amplitudes; got {self.kind!r}')
        return source.amplitudes(u)
