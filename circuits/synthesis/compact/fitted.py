"""A small reservoir's whole evolution as one fitted brickwork."""

import numpy as np

from qrecall.circuits.lowering.encoding import Encoding
from qrecall.circuits.synthesis.compact.brickwork import EXACT, Target, shortest_fit
from qrecall.circuits.synthesis.step import Piece, Step
from qrecall.reservoirs._support.arrays import Complexes, Integers, dagger
from qrecall.reservoirs.model.hamiltonian import segment_unitary
from qrecall.reservoirs.model.reservoir import Reservoir

ROUNDING = 100 * EXACT


def target_on_code(encoding: Encoding, unitary: Complexes, fixed: int | None = None) -> Target:
    whole = np.eye(2**encoding.qubits, dtype=complex)
    whole[np.ix_(encoding.code_words, encoding.code_words)] = unitary
    return Target(whole, encoding.code_words, fixed)


def target_of(reservoir: Reservoir) -> Target:
    encoding = Encoding.of(reservoir)
    segment = segment_unitary(reservoir)
    # Another basis would mix in unused code words, and a channel acts on the sites themselves.
    free = encoding.is_full and not reservoir.channel and reservoir.sites > reservoir.input_sites
    return target_on_code(
        encoding, segment, encoding.width * reservoir.input_sites if free else None
    )


def fitted_step(reservoir: Reservoir, target: Target, tolerance: float) -> Step | None:
    encoding, nodes = Encoding.of(reservoir), reservoir.virtual_nodes
    # An inexact fit would leak into unused code words, where nothing controls it.
    fit = shortest_fit(target, tolerance / nodes if encoding.is_full else min(tolerance, ROUNDING))
    if fit is None:
        return None
    sites = tuple(range(reservoir.sites))
    rest = tuple(range(reservoir.input_sites, reservoir.sites))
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
            index = int(occupations[list(rest)] @ encoding.levels ** np.arange(len(rest)))
            state = shortest_fit(
                Target(np.roll(dagger(change), -index, 1), np.array([0])), ROUNDING
            )
            if state is None:
                raise RuntimeError(f"no circuit was found that prepares {occupations.tolist()}")
            return (Piece(state.circuit(), rest),)

    details = {"construction": "fitted", "error": target.error_of(built, nodes)}
    return Step(encoding, (Piece(fit.circuit(), sites),), 1, details, frame, False, prepare)
