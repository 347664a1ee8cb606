"""What the methods that evolve a circuit share: their options, and a reservoir's blocks."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.providers import BackendV2
from qiskit_aer.noise import NoiseModel
from scipy import sparse

from qrecall.circuits.hardware.devices.calibration import calibration
from qrecall.circuits.hardware.devices.chip import checked_backend
from qrecall.circuits.hardware.devices.noise import Noise, averaged, given_noise
from qrecall.circuits.lowering.between import qubit_count
from qrecall.circuits.lowering.blocks import Blocks
from qrecall.circuits.simulators.reach import Reaching
from qrecall.circuits.simulators.unitaries import unitary_of
from qrecall.circuits.synthesis.step import Step, Synthesis, checked_synthesis
from qrecall.circuits.synthesis.trotter import Trotter
from qrecall.reservoirs._support import checks
from qrecall.reservoirs._support.arrays import Complexes, dagger
from qrecall.reservoirs.method import Stepper
from qrecall.reservoirs.model.cycle import Cycle
from qrecall.reservoirs.spaces.basis import shared
from qrecall.reservoirs.spaces.state import Start, State, state_at

CHUNK_BYTES = 2**24
"""Of the circuit that Aer gets at a time."""


def aer_memory(cycle: Cycle, qubits: int) -> int:
    # Python and Aer each hold the start, the running state, and every unitary and saved state.
    return 16 * 4**qubits * (6 + 4 * cycle.nodes) + 8 * CHUNK_BYTES


@dataclass(frozen=True, repr=False)
class CircuitMethod:
    synthesis: Synthesis = field(default_factory=Trotter)
    backend: BackendV2 | None = None
    _: KW_ONLY
    noise_model: NoiseModel | None = None
    qubits: Sequence[int] | None = None

    def __post_init__(self) -> None:
        checked_synthesis(self.synthesis)
        if self.backend is not None:
            checked_backend(self.backend)
        elif self.qubits is not None:
            raise ValueError(
                f"qubits names a device's qubits, so it needs a backend; got {self.qubits}"
            )
        checks.instance("noise_model", self.noise_model, NoiseModel | None, "an Aer NoiseModel")

    def __repr__(self) -> str:
        values = {option.name: getattr(self, option.name) for option in fields(self)}
        shown = {**values, "backend": self.backend and self.backend.name}
        listed = ", ".join(
            f"{name}={value!r}" for name, value in shown.items() if value is not None
        )
        return f"{type(self).__name__}({listed})"

    @property
    def is_noisy(self) -> bool:
        return self.backend is not None or self.noise_model is not None

    @property
    def uses_channels(self) -> bool:
        """For jumps and inputs' states, in place of the gates and ancillas of an export."""
        return not self.is_noisy

    def qubit_count(self, cycle: Cycle) -> int:
        return qubit_count(cycle, self.uses_channels)

    def start(self, cycles: Sequence[Cycle], start: Start, threads: int) -> Stepper:
        started = partial(self.started, threads=threads)
        is_driven = bool(getattr(cycles[0].motion, "drives", ()))
        return Reaching(started, cycles, start) if is_driven else started(cycles, start)

    def started(self, cycles: Sequence[Cycle], start: Start, threads: int) -> Stepper:
        """With the formula for each cycle's present reach."""
        raise NotImplementedError

    @cached_property
    def _noises(self) -> dict[int, tuple[Any, Noise]]:
        return {}

    def noise(self, qubits: int) -> Noise | None:
        """The noise on this many qubits. Placed once, for every reservoir that the method runs."""
        if not self.is_noisy:
            return None
        # A simulator's noise can be set anew, and a device's calibration refreshed, between runs.
        source = self.backend and (given_noise(self.backend), calibration(self.backend.target))
        if qubits not in self._noises or not _is_same(self._noises[qubits][0], source):
            self._noises[qubits] = (
                source,
                Noise.placed(qubits, self.backend, self.noise_model, self.qubits),
            )
        return self._noises[qubits][1]


class Simulated:
    """A reservoir's blocks with their noise, and the way between its states and the qubits'."""

    def __init__(self, method: CircuitMethod, cycle: Cycle, step: Step | None = None) -> None:
        self.cycle, self._space = cycle, cycle.space
        self.step, noise = (
            step or method.synthesis.step(cycle),
            method.noise(method.qubit_count(cycle)),
        )
        self.code, self.blocks = self.step.code, Blocks.of(cycle, self.step, method.uses_channels)
        stage = cycle.replace
        self.takes_states = method.uses_channels and bool(stage.sites) and not stage.is_rotation
        self.details: dict[str, Any] = {**self.step.details, **(noise.details if noise else {})}
        self.blocks = (self.blocks.map(noise) if noise else self.blocks).map(_unread)
        self._frame = unitary_of(self.step.joined(self.step.frame)) if self.step.frame else None

    @cached_property
    def observables(self) -> sparse.csr_array:
        """Takes a flattened state of the sites' qubits to the features."""
        space = shared(replace(self._space, levels=2**self.code.width))
        return self.code.on_qubits(self.cycle.observables).on_flattened(space)

    def in_site_basis(self, matrices: Complexes) -> Complexes:
        """Without the noise of `leave`."""
        if self._frame is None:
            return matrices
        frame = self._frame_like(matrices)
        return frame @ matrices @ dagger(frame)

    def _frame_like(self, matrices: Complexes) -> Complexes:
        """On any ancillas too."""
        frame: Any = self._frame
        return np.kron(np.eye(matrices.shape[-1] // len(frame)), frame)

    def starting_matrix(self, start: Start) -> Complexes:
        """On the lowest qubits, in the working basis."""
        initial = state_at(self._space, start)
        matrix = initial.encoded
        if matrix is None:
            matrix = self.code.encode(self._space.with_empty_inputs(initial.reduced))
        matrix = without_ancillas(matrix, self.blocks.qubits)
        if self._frame is None:
            return matrix
        frame = self._frame_like(matrix)
        return dagger(frame) @ matrix @ frame

    def state(self, matrix: Complexes) -> State:
        """From a matrix on the sites' qubits and any ancilla, in the working basis."""
        encoded = self.in_site_basis(matrix)
        decoded = self.code.decode(without_ancillas(encoded, self.code.qubits))
        kept = decoded.trace().real
        self.details["leakage"] = max(0.0, float(encoded.trace().real - kept))
        return State.from_matrix(self._space, decoded / kept, encoded)


class SimulatedRun:
    """One reservoir's matrix on its qubits, as a `Run`."""

    simulated: Simulated
    saved: Any

    def go_to(self, start: Start) -> None:
        self.saved = self.simulated.starting_matrix(start)

    def state(self) -> State:
        return self.simulated.state(self.saved)

    def details(self) -> Mapping[str, Any]:
        return self.simulated.details


def _is_same(old: Any, new: Any) -> bool:
    return old is new or (old[0] is new[0] and old[1] == new[1])


def _unread(circuit: QuantumCircuit) -> QuantumCircuit:
    return averaged(circuit) if circuit.num_clbits else circuit


def without_ancillas(matrices: Complexes, qubits: int) -> Complexes:
    """The state of the lowest qubits."""
    size = 2**qubits
    if matrices.shape[-1] <= size:
        return matrices
    split = matrices.reshape(*matrices.shape[:-2], *(matrices.shape[-1] // size, size) * 2)
    return np.einsum("...aiaj->...ij", split)
