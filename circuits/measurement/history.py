"""What a run that goes back to its start must remember: its inputs."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, NoReturn

import numpy as np

from qrecall.reservoirs._support.arrays import Array, Floats
from qrecall.reservoirs.model.cycle import Cycle
from qrecall.reservoirs.spaces.basis import Basis
from qrecall.reservoirs.spaces.state import WITHOUT_THAT_STATE, Start, State


class Dynamics(NamedTuple):
    """What a step does with its input, whatever is then read."""

    kind: Any
    numbers: Array

    @classmethod
    def of(cls, cycle: Cycle) -> Dynamics:
        opening, motion = cycle.replace, cycle.motion
        own: Any = getattr(motion, "hamiltonian", motion)
        if circuit := getattr(own, "circuit", None):
            # As text, since a circuit that is built again has other parameters of the same names.
            recorded = [
                (g.name, [circuit.find_bit(q).index for q in g.qubits], *map(str, g.params))
                for g in circuit.data
            ]
        else:
            recorded = own.recorded
        numbers: list[Any] = [motion.signature.ravel(), [motion.largest_phase]]
        if opening.sites and opening.takes_numbers:
            numbers.append(opening.site_states(np.array([0.3, 0.8])).ravel())
        shape = opening.columns, getattr(opening, "cleared", ()), cycle.nodes
        return cls((shape, cycle.channel, motion.kind, recorded), np.concatenate(numbers))

    def matches(self, other: Dynamics) -> bool:
        alike = self.kind == other.kind and self.numbers.shape == other.numbers.shape
        return alike and np.allclose(self.numbers, other.numbers, rtol=1e-12, atol=1e-12)


class Fed(State):
    """Where such a run is. As `initial`, it carries on as if the run had not stopped."""

    origin: Start
    inputs: Floats
    """[step, column]: those that later steps will feed again."""
    last: State | None
    """The state at the end of the newest run, where that is known."""
    dynamics: Dynamics | None = None
    """What the inputs went through. A saved estimator needs none, since it keeps its reservoirs."""
    is_cut: bool = False
    """Whether earlier inputs were dropped."""

    def __init__(
        self, space: Basis, origin: Start, inputs: Floats, last: State | None, **run: Any
    ) -> None:
        known = vars(last) if last else {"encoded": None, "_whole": _unknown}
        vars(self).update(known, space=space, origin=origin, inputs=inputs, last=last, **run)

    def __getattr__(self, name: str) -> Any:
        return _unknown() if name == "reduced" else object.__getattribute__(self, name)


def _unknown() -> NoReturn:
    raise ValueError(
        "a device's state cannot be read, and serves only as a device's initial: to look at a "
        f"state, simulate it with Exact; to change the method, {WITHOUT_THAT_STATE}"
    )


class History:
    """The newest inputs of a batch, as [reservoir, step, column]."""

    def __init__(self, start: Start, cycles: Sequence[Cycle], window: int | None) -> None:
        earlier, self._is_cut = np.empty((0, cycles[0].replace.columns)), False
        self._cycles, self.origin, self.window = cycles, start, window
        if isinstance(start, Fed):
            _require_same_run(start, cycles, window)
            earlier, self._is_cut, self.origin = start.inputs, start.is_cut, start.origin
        self.inputs = np.broadcast_to(earlier, (len(cycles), *earlier.shape))

    def before(self, inputs: Floats) -> Floats:
        """These inputs, after the earlier ones that their runs need."""
        first = max(0, self.inputs.shape[1] - self.window + 1) if self.window else 0
        return np.concatenate([self.inputs[:, first:], inputs], axis=1)

    def add(self, inputs: Floats) -> None:
        steps = self.inputs.shape[1] + inputs.shape[1]
        self.inputs = self.before(inputs)[:, -(self.window or 0) :]
        self._is_cut |= self.inputs.shape[1] < steps

    def checkpoint(self) -> Callable[[], None]:
        saved = {"inputs": self.inputs, "_is_cut": self._is_cut}
        return lambda: vars(self).update(saved)

    def state(self, index: int, last: State | None) -> Fed:
        cycle = self._cycles[index]
        run = {"dynamics": Dynamics.of(cycle), "is_cut": self._is_cut}
        return Fed(cycle.space, self.origin, self.inputs[index], last, **run)


def _require_same_run(start: Fed, cycles: Sequence[Cycle], window: int | None) -> None:
    if start.dynamics and not all(start.dynamics.matches(Dynamics.of(each)) for each in cycles):
        raise ValueError(
            "initial must come from a reservoir with the same input and dynamics, since this "
            "method feeds its inputs again; got another's: start the changed reservoir without it"
        )
    kept = len(start.inputs)
    if start.is_cut and (window is None or window > kept + 1):
        raise ValueError(
            f"window must be at most {kept + 1} to carry on from a run that kept its last {kept} "
            f"input(s); got window={window}: feed all the inputs again with this window, or for an "
            "estimator fit again"
        )
