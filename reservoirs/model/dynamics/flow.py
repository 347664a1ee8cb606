"""Evolution under the Lindblad equation, with a Hamiltonian that the inputs may drive.

dρ/dt = −i[H + Σ_k u_k H_k, ρ] + Σ_j γ_j (L_j ρ L_j† − ½ {L_j† L_j, ρ})
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from scipy import linalg, sparse

from qrecall.reservoirs._support import checks
from qrecall.reservoirs._support.arrays import Array, Floats
from qrecall.reservoirs._support.quotas import TooLargeError
from qrecall.reservoirs.model.dissipation import Dissipation
from qrecall.reservoirs.model.dynamics.hamiltonian import LARGEST_PHASE, Hamiltonian, Propagators
from qrecall.reservoirs.spaces.basis import NOTHING, Basis

MOST_SERIES_TERMS = 10**7


def require_terms(count: float) -> None:
    if not count <= MOST_SERIES_TERMS:
        raise TooLargeError(
            f"dt times the sum of the energies and rates must be at most {MOST_SERIES_TERMS:g} "
            f"here; got {count:.3g}: pass a shorter dt, lower rates or smaller inputs"
        )


@dataclass(frozen=True, eq=False)
class Flow:
    """The motion over dt / nodes, where it is not one fixed unitary."""

    hamiltonian: Hamiltonian
    drives: tuple[Hamiltonian, ...]
    dissipation: Dissipation
    dt: float
    nodes: int
    reach: float = 1.0
    """The largest input for which a product formula's tolerance is to hold."""

    one_body: ClassVar[None] = None

    @property
    def time(self) -> float:
        return self.dt / self.nodes

    @property
    def only_shrinks_moments(self) -> bool:
        """Free bosons without a cutoff, under loss alone. Their moments go to K M K†."""
        uncut = getattr(self.hamiltonian, "levels", 2) is None
        free = uncut and self.hamiltonian.one_body is not None and not self.drives
        return free and not (any(self.dissipation.dephasing) or self.dissipation.jumps)

    @property
    def conserves(self) -> int:
        return self.hamiltonian.conserves if self.only_shrinks_moments else NOTHING

    @property
    def largest_phase(self) -> float:
        driven = self.reach * sum(drive.largest_energy for drive in self.drives)
        return self.dt * (self.hamiltonian.largest_energy + driven)

    @property
    def signature(self) -> Array:
        return self.hamiltonian.signature

    @property
    def details(self) -> Mapping[str, Any]:
        return {"error": 0.0}

    @property
    def kind(self) -> Hashable:
        # The choice of an engine also rests on whether H is free, and on what the drives are.
        own = type(self.hamiltonian), self.conserves, self.hamiltonian.one_body is None
        drives = tuple(drive.recorded for drive in self.drives)
        return Flow, *own, drives, self.dissipation, self.dt, self.nodes

    @cached_property
    def phases(self) -> Floats:
        """The most that a unit of each column turns the state in a step."""
        return self.dt * np.array([drive.largest_energy for drive in self.drives])

    def require_angles(self, inputs: Floats) -> None:
        rule = f"turn the state by at most {LARGEST_PHASE:g} radians a step"
        checks.every(
            "inputs", inputs, abs(inputs) * self.phases <= LARGEST_PHASE, rule, ": rescale them"
        )

    def require_series(self, levels: int, inputs: Floats | None = None) -> None:
        """Refuses a step whose series would take too long. It has about a term for each radian."""
        jumps = self.dissipation.operators
        rates = sum(rate * max(1, levels - 1) ** len(jump.terms[0][0]) for jump, rate in jumps)
        count = self.dt * (self.hamiltonian.largest_energy + rates)
        if inputs is not None and self.drives:
            count += (abs(inputs) @ self.phases).max(initial=0)
        require_terms(count)

    def energy(self, space: Basis, inputs: Floats) -> sparse.csr_array:
        """H for one step's inputs."""
        driven = (u * drive.matrix(space) for u, drive in zip(inputs, self.drives, strict=False))
        return sum(driven, self.hamiltonian.matrix(space))

    def generator(self, space: Basis, inputs: Floats) -> sparse.csr_array:
        """The right-hand side, as a matrix on ρ flattened row by row."""
        drift, fed_back = self.dissipation.on(space)
        left, one = drift - 1j * self.energy(space, inputs), sparse.eye_array(space.size)
        return (sparse.kron(left, one) + sparse.kron(one, left.conj()) + fed_back).tocsr()

    def propagators(self, batch: Sequence[Any], space: Basis, readings: int) -> Propagators:
        """K = exp(−iHt − ½ Σ γ_i n_i t), where it `only_shrinks_moments`."""
        rates, blocks = space.occupations @ np.array(self.dissipation.loss) / 2, []
        energies = self.hamiltonian.blocks([each.hamiltonian for each in batch], space)
        for states, block in zip(space.blocks, energies, strict=True):
            powers = [linalg.expm(self.time * (-1j * block - np.diag(rates[states])))]
            while len(powers) < readings:
                powers.append(powers[0] @ powers[-1])
            blocks.append(np.stack(powers, axis=1))
        return Propagators(blocks)
