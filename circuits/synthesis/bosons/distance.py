"""How far the cut splitters take the features from the uncut model's: RMS, over random inputs."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from qrecall.circuits.synthesis.bosons.splitter import splitter_matrix
from qrecall.reservoirs._support.arrays import Array, Complexes, Floats, dagger
from qrecall.reservoirs._support.parallel import heed_stop
from qrecall.reservoirs.exact import Exact
from qrecall.reservoirs.formulas import free
from qrecall.reservoirs.formulas.block_product import LocalGate, block_product
from qrecall.reservoirs.formulas.mesh import Blocks, Turn, product, turns
from qrecall.reservoirs.method import no_progress
from qrecall.reservoirs.model.cycle import Cycle
from qrecall.reservoirs.model.dynamics.gates import Gates
from qrecall.reservoirs.model.dynamics.hamiltonian import Evolve
from qrecall.reservoirs.spaces.basis import NUMBER, Basis

_WASHOUT, _STEPS = 200, 100


class Distance(NamedTuple):
    error: float
    spread: float
    """How much the uncut model's features vary in time, RMS."""

    @classmethod
    def of(cls, cut: Floats, uncut: Floats) -> Distance:
        return cls(np.sqrt(np.mean((cut - uncut) ** 2)).item(), uncut.var(axis=0).mean() ** 0.5)


def can_be_measured(sites: int, levels: int) -> bool:
    """In a few seconds: five sites of four levels, or four of eight."""
    return levels**sites <= 4096 and levels ** (sites - 1) <= 625


def _inputs(cycle: Cycle) -> Floats:
    return np.random.default_rng(0).random((_WASHOUT + _STEPS, cycle.replace.sites))


def measured(uncut: Cycle, held: Cycle, factors: free.Factors) -> Distance:
    """By running both. Any channel acts in the sites' basis, and all loss after the readings."""
    motion: Any = uncut.motion
    survival = uncut.channel.survival * factors.survivals[0] ** uncut.nodes

    def blocks(space: Basis) -> list[Complexes]:
        step, frame = (_gates(each, space) for each in (factors.before, factors.frame))
        pairs = ([block_product(space, s, g, 1) for g in (step, frame)] for s in space.blocks)
        return [change @ once @ dagger(change) for once, change in pairs]

    def features(cycle: Cycle, unitary: Evolve | Gates) -> Floats:
        cycle = cycle.swapped(cycle.motion, unitary)
        cycle = cycle.swapped(cycle.channel, replace(cycle.channel, survival=survival))
        stepper, inputs = Exact().start([cycle], np.zeros(cycle.sites, int), 1), _inputs(cycle)
        found = np.empty((1, _STEPS, cycle.feature_count))
        stepper.advance(inputs[None, :_WASHOUT], None, no_progress)
        stepper.advance(inputs[None, _WASHOUT:], found, no_progress)
        return found[0] * factors.survivals[0]

    return Distance.of(
        features(held, Gates(held.sites, None, blocks, NUMBER)),
        features(uncut, Evolve(motion.hamiltonian, motion.dt, motion.nodes)),
    )


def _gates(blocks: Blocks, space: Basis) -> list[LocalGate]:
    gates, held = [], np.arange(space.levels)
    for mode, phase, angle in turns(blocks, space.sites):
        gates.append(LocalGate(np.diag(np.exp(1j * phase * held)), (mode,)))
        if angle:
            gates.append(LocalGate(splitter_matrix(space.levels, angle), (mode, mode + 1)))
    return gates


class _Linear(NamedTuple):
    """⟨a⟩ → X ⟨a⟩, and G → X G X† + Y for G_ij = ⟨a_j† a_i⟩."""

    x: Array
    y: Array


def estimated(uncut: Cycle, levels: int, factors: free.Factors) -> Distance:
    """For Re⟨a_i† a_j⟩, at sizes that cannot be run.

    Each cut splitter is replaced by its linear response on two thermal modes, which are as full as
    they are in the uncut model. That response turns the modes, and forgets a little.
    """
    one, kept = np.eye(uncut.sites), np.sqrt(factors.survivals)[:, None]
    before, after, frame = (product(b, one) for b in (factors.before, factors.after, factors.frame))
    exact = _correlations(uncut, _Linear(after @ (kept * before), 0j * one), factors.pinned)
    mean = exact.mean(axis=0)
    first, last, leave = (
        _response(turns(each, uncut.sites), levels, mean)
        for each in (factors.before, factors.after, factors.frame)
    )
    later = last.x * kept.T
    motion = _Linear(later @ first.x, later @ first.y @ dagger(later) + last.y)
    cut = _correlations(uncut, motion, factors.pinned)
    upper = (slice(None), *np.triu_indices(uncut.sites))
    return Distance.of(
        *(
            (x @ each @ dagger(x) + y)[upper].real
            for each, (x, y) in ((cut, leave), (exact, (frame, 0)))
        )
    )


def _correlations(cycle: Cycle, motion: _Linear, pinned: list[int]) -> Complexes:
    """G in the working basis, at each step's last reading after the washout."""
    sites, fed, channel = cycle.sites, cycle.replace.sites, cycle.channel
    states = cycle.replace.site_states(_inputs(cycle).ravel())
    held = np.arange(states.shape[-1])
    means = (states.diagonal(-1, 1, 2) @ held[1:] ** 0.5).reshape(-1, fed)
    numbers = (states.diagonal(0, 1, 2) @ held).reshape(-1, fed)
    kept = np.full(sites, np.exp(-channel.dephasing / 2))
    kept[[pinned.index(site) for site in channel.measured]] = 0
    coherent = np.where(np.eye(sites), 1, np.outer(kept, kept)) * channel.survival
    x, y = motion
    mean, g, found = np.zeros(sites, complex), np.zeros((sites, sites), complex), list[Complexes]()
    for own, number in zip(means, numbers, strict=True):
        heed_stop()
        mean[:fed] = own
        g[:fed], g[:, :fed] = np.outer(own, mean.conj()), np.outer(mean, own.conj())
        g[range(fed), range(fed)] = number
        for _ in range(cycle.nodes):
            mean, g = x @ mean, x @ g @ dagger(x) + y
        found = [*found[1 - _STEPS :], g]
        mean, g = mean * kept * channel.survival**0.5, g * coherent
    return np.array(found)


def _response(gates: Iterable[Turn], levels: int, mean: Complexes) -> _Linear:
    """Of these gates in turn, on a state whose G is about `mean`."""
    x, y, mean = np.eye(len(mean), dtype=complex), np.zeros_like(mean), mean.copy()
    lower, one = np.diag(np.sqrt(np.arange(1, levels)), 1), np.eye(levels)
    ladders = np.array([np.kron(one, lower), np.kron(lower, one)])
    totals = np.add.outer(range(levels), range(levels)).ravel()
    for mode, phase, angle in gates:
        heed_stop()
        rows = slice(mode, mode + 1 + bool(angle))
        exact = cut = np.diag([np.exp(1j * phase), 1][: 1 + bool(angle)])
        if angle:
            filling = max(mean[rows, rows].trace().real / 2, 1e-9)
            weighted = ladders * (filling / (1 + filling)) ** totals
            matrix, cos, sin = splitter_matrix(levels, angle), np.cos(angle), np.sin(angle)
            overlaps = np.tensordot(matrix.T @ ladders @ matrix, weighted, ((1, 2), (1, 2)))
            cut = overlaps / np.vdot(ladders[0], weighted[0]) @ cut
            exact = np.array([[cos, -sin], [sin, cos]]) @ exact
        x[rows] = cut @ x[rows]
        for g, turn in (y, cut), (mean, exact):
            g[rows] = turn @ g[rows]
            g[:, rows] = g[:, rows] @ dagger(turn)
        if angle:
            y[rows, rows] += filling * (np.eye(2) - cut @ dagger(cut))
    return _Linear(x, y)
