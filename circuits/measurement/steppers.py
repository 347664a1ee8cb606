"""What `Shots` adds to a method for the rewinding and the online protocol."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from qiskit import QuantumCircuit

from qrecall.circuits.hardware.design.script import step_angles, step_columns, step_parts
from qrecall.circuits.lowering.between import qubit_count
from qrecall.circuits.lowering.blocks import Blocks
from qrecall.circuits.lowering.code import Code
from qrecall.circuits.measurement import jumps
from qrecall.circuits.measurement.history import History
from qrecall.circuits.measurement.operations import READ, Fused, Tape
from qrecall.circuits.simulators.method import CircuitMethod
from qrecall.circuits.synthesis.compact.fitted import target_on_code
from qrecall.circuits.synthesis.step import Piece, Step
from qrecall.circuits.synthesis.trotter import Trotter
from qrecall.reservoirs._support.arrays import Floats
from qrecall.reservoirs.method import Method, Progress, no_progress
from qrecall.reservoirs.model.cycle import Cycle
from qrecall.reservoirs.spaces.state import Start, State, state_at


class Rewinding:
    """A method's stepper, taken back to its start for every step and fed a window of inputs."""

    def __init__(
        self, method: Method, cycles: Sequence[Cycle], start: Start, threads: int, window: int
    ) -> None:
        self._history = History(start, cycles, window)
        self._inner = method.start(cycles, self._history.origin, threads)
        self._rewind, self._window = self._inner.checkpoint(), window

    def advance(self, inputs: Floats, features: Floats | None, progress: Progress) -> None:
        whole = self._history.before(inputs)
        for step in range(0 if features is None else inputs.shape[1]):
            last = whole.shape[1] - inputs.shape[1] + step
            self._restart(whole[:, max(0, last + 1 - self._window) : last])
            self._inner.advance(whole[:, last, None].copy(), features[:, step, None], progress)  # type: ignore[index]
        self._history.add(inputs)

    def _restart(self, inputs: Floats) -> None:
        self._rewind()
        if inputs.size:
            self._inner.advance(inputs.copy(), None, no_progress)

    def checkpoint(self) -> Callable[[], None]:
        return self._history.checkpoint()

    def forgetting(self, inputs: Floats, enough: float) -> Floats:
        return self._inner.forgetting(inputs, enough)

    def state(self, index: int) -> State:
        self._restart(self._history.inputs)
        return self._history.state(index, self._inner.state(index))

    def details(self, index: int) -> Mapping[str, Any]:
        return {**self._inner.details(index), "window": self._window}


class Followed:
    """A few shots of one measured reservoir, each with the state that its outcomes have left."""

    def __init__(
        self, method: Method, cycle: Cycle, start: Start, shots: int, rng: np.random.Generator
    ) -> None:
        self._method = method if isinstance(method, CircuitMethod) else None
        self._rngs, step = rng.spawn(2), self._prepare(cycle)
        self.states = _drawn_states(cycle, step, start, qubit_count(cycle), shots, rng)
        self._first = self.states.copy()

    def _prepare(self, cycle: Cycle) -> Step:
        own, self._cycle = self._method, cycle
        step = own.synthesis.step(cycle) if own else _exact_step(cycle)
        blocks, read = Blocks.of(cycle, step), len(step.code.qubits_of(*cycle.channel.measured))
        noise, parts = own and own.noise(blocks.qubits), step_parts(blocks, cycle, read)
        nodes, columns = (
            [parts["whole", k] for k in range(cycle.nodes)],
            step_columns(blocks, cycle),
        )
        fused = {
            part: Fused(noise(part.circuit) if noise else part.circuit, read, columns)
            for part in dict.fromkeys(nodes)
        }
        self._nodes = [fused[part] for part in nodes]
        operations = [op for node in self._nodes for op in node.operations]
        self._tape = Tape.of(jumps.unravelled(operations), 1, complex)
        self._order = np.reshape([op.value for op in operations if op.kind == READ], (-1, read))
        flips = noise.readout_errors if noise else np.zeros((blocks.qubits, 2))
        self.flips = flips[np.array([node.readers for node in self._nodes])]
        return step

    def restart(self) -> None:
        self.states[:] = self._first

    def shares(self, inputs: Floats) -> Floats:
        """[step · nodes + node, outcome], after feeding these inputs."""
        if (reaching := self._cycle.reaching(inputs)) is not self._cycle:
            self._prepare(reaching)
        angles, steps = step_angles(self._cycle, inputs), len(inputs)
        turns = np.hstack([node.angles(angles) for node in self._nodes]).ravel()
        tape = self._tape._replace(table=np.tile(self._tape.table, (steps, 1)))
        bits = jumps.follow(tape, turns, self.states, self._rngs[0])
        order = np.tile(self._order.argsort(axis=1), (steps, 1))
        bits = np.take_along_axis(bits.reshape(*order.shape, -1), order[..., None], 1)
        flips = np.tile(self.flips, (steps, 1, 1))
        return jumps.shares_of(jumps.misread(bits, flips, self._rngs[1]))


def _exact_step(cycle: Cycle) -> Step:
    if not cycle.has_propagator:
        # Its error is in the scatter alone, and not in the mean.
        return Trotter(tolerance=1e-2).step(cycle)
    code = Code.of(cycle)
    circuit = QuantumCircuit(code.qubits)
    circuit.unitary(target_on_code(code, cycle.unitary()).unitary, circuit.qubits)
    return Step(code, (Piece(circuit, tuple(range(cycle.sites))),), 1, {})


def _drawn_states(
    cycle: Cycle, step: Step, start: Start, qubits: int, shots: int, rng: np.random.Generator
) -> Any:
    """Vectors whose mixture is the start, in the step's working basis."""
    initial, code = state_at(cycle.space, start), step.code
    fed = np.diag(np.eye(1, code.levels**cycle.replace.fed)[0])
    chances, vectors = np.linalg.eigh(code.encode(np.kron(initial.reduced, fed)))
    chosen = vectors.T[rng.choice(len(chances), shots, p=chances.clip(0) / chances.clip(0).sum())]
    states = np.pad(chosen.astype(complex), ((0, 0), (0, 2**qubits - len(chances))))
    entering = Fused(step.joined(step.frame).inverse(), 0, []).operations
    jumps.follow(Tape.of(jumps.unravelled(entering), 1, complex), np.empty(0), states, rng)
    return states
