"""Each stage's definition in plain NumPy: the fast engine's readable twin, and its fallback."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse.linalg import expm_multiply

from qrecall.reservoirs._support.arrays import Array, Complexes, Floats, dagger, locally, propagator
from qrecall.reservoirs._support.quotas import TooLargeError, require_memory
from qrecall.reservoirs.engines.choice import Cost, moments_series_work
from qrecall.reservoirs.engines.runs import Runs
from qrecall.reservoirs.inputs.drive import Reset
from qrecall.reservoirs.inputs.replace import Replace
from qrecall.reservoirs.method import Progress
from qrecall.reservoirs.model.channels import Channel, emptying
from qrecall.reservoirs.model.cycle import Cycle, Read
from qrecall.reservoirs.model.dynamics.flow import Flow
from qrecall.reservoirs.model.dynamics.gates import Gates
from qrecall.reservoirs.model.dynamics.hamiltonian import Evolve
from qrecall.reservoirs.model.dynamics.instructions import Instructions, Process, Turn, turn_matrix
from qrecall.reservoirs.spaces.state import Start, State, state_at

MOST_STATES = 2**12
_PYTHON_WORK = 10**6
"""What a stage's calls cost, in multiply-adds."""
_METHODS = {
    Replace: "replace",
    Reset: "reset",
    Evolve: "move",
    Gates: "move",
    Flow: "flow",
    Instructions: "instruct",
    Read: "read",
    Channel: "decohere",
}
"""By name, so that a subclass's own method counts."""


class DenseRun:
    """One reservoir's whole matrix ρ. `step` takes it through the stages."""

    def __init__(self, cycle: Cycle, start: Start) -> None:
        self.cycle, self.space = cycle, cycle.space
        self.rho = self.space.with_empty_inputs(state_at(self.space, start).reduced)

    @cached_property
    def unitary(self) -> Complexes:
        return self.cycle.unitary()

    def step(self, inputs: Floats) -> Floats:
        """The features, for one step's row of inputs."""
        stages = self.cycle.stages
        readings = (getattr(self, _METHODS[type(stage)])(stage, inputs) for stage in stages)
        return np.concatenate([values for values in readings if values is not None])

    def replace(self, stage: Replace, inputs: Floats) -> None:
        """ρ → (the inputs' states) ⊗ Tr_fed ρ."""
        fed = stage.fed_matrices(self.space, inputs[None])[0]
        self.rho = self.space.joined(fed, self.space.forget(self.rho))

    def reset(self, stage: Reset, inputs: Floats) -> None:
        self.rho = emptying(self.space, stage.cleared).apply(self.rho)

    def move(self, stage: Evolve | Gates, inputs: Floats) -> None:
        """ρ → U ρ U†."""
        self.rho = self.unitary @ self.rho @ dagger(self.unitary)

    def flow(self, stage: Flow, inputs: Floats) -> None:
        """ρ → exp(t 𝓛) ρ, or without jumps U ρ U† for this input's U."""
        if stage.dissipation:
            generator = stage.time * stage.generator(self.space, inputs)
            self.rho = expm_multiply(generator, self.rho.ravel()).reshape(self.rho.shape)
        else:
            unitary = propagator(stage.energy(self.space, inputs).toarray(), stage.time)
            self.rho = unitary @ self.rho @ dagger(unitary)

    def instruct(self, stage: Instructions, inputs: Floats) -> None:
        """Each gate and channel in turn. A gate G is the channel G ⊗ G*."""
        listing, angles = stage.listing, stage.listing.angles(inputs)
        for each in listing.operations * listing.repetitions:
            if isinstance(each, Process):
                qubits, channel = each
            else:
                is_turn = isinstance(each, Turn)
                gate = turn_matrix(*angles[each[1]]) if is_turn else np.eye(4)[[0, 3, 2, 1]]
                qubits, channel = each[:1] if is_turn else each, np.kron(gate, gate.conj())
            self.rho = locally(channel, qubits, 2, self.rho)

    def read(self, stage: Read, inputs: Floats) -> Array:
        """Tr(O ρ) for each observable."""
        owner, row, column, value = stage.observables.entries(self.space)
        return np.bincount(
            owner, (value * self.rho[column, row]).real, len(stage.observables.names)
        )

    def decohere(self, stage: Channel, inputs: Floats) -> None:
        self.rho = stage.apply(self.space, self.rho) if stage else self.rho


class Dense:
    """An engine in plain NumPy, for checking the fast ones. Use it as `Exact(engines=[Dense()])`.

    It evolves the whole density matrix of any reservoir of up to 4,096 states, at the speed of a
    plain script. To change how it steps, subclass it and set `run` to a subclass of `Dense.run`.

    Examples:
        >>> from qrecall import Exact, Reservoir, simulate
        >>> qubits = Reservoir.random("qubit", seed=1)
        >>> plain = simulate(qubits, [0.2, 0.9], Exact(engines=[Dense()]))
        >>> np.allclose(plain.features, simulate(qubits, [0.2, 0.9]).features)
        True
    """

    run = DenseRun

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"

    def cost(self, cycle: Cycle) -> Cost:
        cycle.require_matrices("the dense engine")
        cycle.require_series()
        size = cycle.space.size
        if size > MOST_STATES:
            raise TooLargeError(
                f"the dense engine takes at most {MOST_STATES:,} states; got {cycle.space}: use "
                "fewer sites or levels"
            )
        require_memory(memory := 160 * size**2, f"Exact on {cycle.space}", "use fewer sites")
        work = 8 * cycle.nodes * size**3 + moments_series_work(cycle)
        return Cost(work + _PYTHON_WORK * len(cycle.stages), memory)

    def start(self, cycles: Sequence[Cycle], start: Start, threads: int) -> Runs:
        return Runs(
            [_Steps(self.run(cycle, start), type(self).__name__) for cycle in cycles],
            cycles[0].sites,
        )


@dataclass
class _Steps:
    run: DenseRun
    engine: str

    @property
    def saved(self) -> Complexes:
        return self.run.rho

    @saved.setter
    def saved(self, rho: Complexes) -> None:
        self.run.rho = rho

    def go_to(self, start: Start) -> None:
        self.saved = self.run.space.with_empty_inputs(state_at(self.run.space, start).reduced)

    def advance(self, inputs: Floats, features: Floats | None, progress: Progress) -> None:
        self.run.cycle.require_series(inputs)
        for step, row in enumerate(inputs):
            found = self.run.step(row)
            if features is not None:
                features[step] = found
            progress(1)

    def state(self) -> State:
        return State.from_matrix(self.run.space, self.saved)

    def details(self) -> Mapping[str, Any]:
        return {**self.run.cycle.motion.details, "engine": self.engine}
