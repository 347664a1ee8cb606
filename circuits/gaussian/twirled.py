"""A reservoir's `Compact` circuit under twirled noise, as the course of its trajectories."""

from dataclasses import dataclass, field

from qrecall.circuits.gaussian.following import follow
from qrecall.circuits.hardware.design.script import step_angles
from qrecall.circuits.lowering.between import qubit_count
from qrecall.circuits.lowering.blocks import Blocks
from qrecall.circuits.simulators.method import CircuitMethod
from qrecall.circuits.synthesis.compact.choice import Compact
from qrecall.circuits.synthesis.step import Synthesis
from qrecall.reservoirs._support.arrays import Floats
from qrecall.reservoirs.engines.trajectories.course import Course
from qrecall.reservoirs.engines.trajectories.program import Writer, joined
from qrecall.reservoirs.model.cycle import Cycle


def why_not_followed(cycle: Cycle, qubits: int) -> str | None:
    if qubits <= cycle.sites:
        return None
    return (
        "Trajectories follows a device's noise where the circuit has no spare qubits, so with "
        "resets, and no loss, dephasing, weak measurement or mixed input states; got "
        f"{qubits} qubits for {cycle.sites} sites"
    )


@dataclass(frozen=True, repr=False)
class Twirled(CircuitMethod):
    synthesis: Synthesis = field(default_factory=Compact)

    def require(self, cycle: Cycle) -> None:
        if reason := why_not_followed(cycle, qubit_count(cycle)):
            raise ValueError(
                f"{reason}: leave out the noise, or on few sites use Compiled(Compact(), backend)"
            )
        self.noise(cycle.sites)

    def course(self, cycle: Cycle) -> Course:
        ideal, noise = Blocks.of(cycle, self.synthesis.step(cycle)), self.noise(cycle.sites)
        assert noise is not None
        blocks, feeding, reading = ideal.map(noise), Writer(), Writer()
        inject = follow(blocks.inject, list(blocks.inject.parameters))
        evolve, within, between, leave, frame = (
            follow(each).before
            for each in (blocks.evolve, blocks.within, blocks.between, blocks.leave, ideal.leave)
        )
        feeding.replace(range(inject.feeding.sites))
        reading.read()
        node = [evolve, reading.program()]
        step = [
            feeding.program(),
            inject.before,
            *[*node, within] * (cycle.nodes - 1),
            *node,
            between,
        ]

        def blochs(inputs: Floats) -> Floats:
            return inject.feeding.blochs(step_angles(cycle, inputs))

        return Course(joined(step), leave, frame, blochs, {"error": 0.0, **noise.details})
