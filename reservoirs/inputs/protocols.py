"""What an input must offer: two amplitudes, or a whole state."""

from typing import Protocol, runtime_checkable

from numpy.typing import ArrayLike

from qrecall.reservoirs._support.arrays import Floats


@runtime_checkable
class Amplitudes(Protocol):
    """An input site becomes a|0⟩ + b|e⟩ with real a and b, which is one rotation in a circuit."""

    def amplitudes(self, u: Floats) -> tuple[Floats, Floats]:
        """a and b, for an array of inputs."""


@runtime_checkable
class States(Protocol):
    """An input site takes any state."""

    def state(self, u: float, levels: int, excitation: int) -> ArrayLike:
        """A vector or a density matrix on a site with this many levels."""


Input = Amplitudes | States
