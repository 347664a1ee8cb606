"""The state that fermion trajectories end in."""

from typing import NoReturn

from qrecall.reservoirs._support.arrays import Floats, Integers
from qrecall.reservoirs.spaces.basis import Basis
from qrecall.reservoirs.spaces.state import WITHOUT_THAT_STATE, State


class SampledState(State):
    """Each trajectory's covariance matrix, and where its random numbers stand."""

    covariances: Floats
    keys: Integers
    frame: tuple[Integers, Floats]
    """The program that takes the matrices from their working basis to the sites'."""

    def __init__(
        self, space: Basis, covariances: Floats, keys: Integers, frame: tuple[Integers, Floats]
    ) -> None:
        vars(self).update(space=space, covariances=covariances, keys=keys, frame=frame)

    def density_matrix(self) -> NoReturn:
        """Raises, since there is none."""
        raise ValueError(
            "a run of Trajectories ends in samples, not a density matrix, so only Trajectories "
            "carries on from its state: for the matrix, use Exact; to change the method, "
            + WITHOUT_THAT_STATE
        )

    @property
    def reduced(self) -> NoReturn:
        self.density_matrix()
