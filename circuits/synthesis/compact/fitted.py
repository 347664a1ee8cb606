"""A small reservoir's whole evolution as one fitted brickwork."""

import numpy as np

from qrecall.circuits.lowering.code import Code
from qrecall.circuits.synthesis.compact.brickwork import EXACT, Target, shortest_fit
from qrecall.circuits.synthesis.step import Piece, Step
from qrecall.reservoirs._support.arrays import Complexes, Integers, dagger
from qrecall.reservoirs.model.cycle import Cycle
from qrecall.reservoirs.spaces.basis import NOTHING

ROUNDING = 100 * EXACT


def target_on_code(code: Code, unitary: Complexes, fixed: int | None = None) -> Target:
    whole = np.eye(2**code.qubits, dtype=complex)
    whole[np.ix_(code.code_words, code.code_words)] = unitary
    return Target(whole, code.code_words, fixed)


def target_of(cycle: Cycle) -> Target:
    code = Code.of(cycle)
    segment = cycle.unitary()
    # Another basis would mix in unused code words.
    free = code.is_full and cycle.pinned_sites < cycle.sites
    return target_on_code(code, segment, code.width * cycle.pinned_sites if free else None)


def fitted_step(cycle: Cycle, target: Target, tolerance: float) -> Step | None:
    code, nodes = Code.of(cycle), cycle.nodes
    # An inexact fit would leak into unused code words, where nothing controls it.
    fit = shortest_fit(target, tolerance / nodes if code.is_full else min(tolerance, ROUNDING))
    if fit is None:
        return None
    sites = tuple(range(cycle.sites))
    rest = tuple(range(cycle.pinned_sites, cycle.sites))
    built, prepare = fit.prefixes()[-1], None
    frame: tuple[Piece, ...] = ()
    if target.fixed is not None:
        undo = shortest_fit(Target(fit.frame[:: 2**target.fixed, :: 2**target.fixed]), ROUNDING)
        if undo is None:
            return None
        change = undo.prefixes()[-1]
        whole = np.kron(change, np.eye(2**target.fixed))
        built, frame = whole @ built @ dagger(whole), (Piece(undo.circuit(), rest),)

        def prepare(occupations: Integers) -> tuple[Piece, ...]:
            index = int(occupations[list(rest)] @ code.levels ** np.arange(len(rest)))
            state = shortest_fit(
                Target(np.roll(dagger(change), -index, 1), np.array([0])), ROUNDING
            )
            if state is None:
                raise RuntimeError(f"no circuit was found that prepares {occupations.tolist()}")
            return (Piece(state.circuit(), rest),)

    details = {"construction": "fitted", "error": target.error_of(built, nodes)}
    return Step(code, (Piece(fit.circuit(), sites),), 1, details, frame, NOTHING, prepare)
