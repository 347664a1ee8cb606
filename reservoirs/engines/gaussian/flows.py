"""Solutions of the moments' `Equations`, from one reading to the next."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from qrecall.reservoirs._support.arrays import (
    Array,
    Floats,
    dagger,
    propagator,
    to_hermitian,
    to_real,
)
from qrecall.reservoirs._support.parallel import heed_stop
from qrecall.reservoirs.engines import series
from qrecall.reservoirs.engines.gaussian.equations import Equations
from qrecall.reservoirs.model.dynamics.flow import require_terms

MOST_TABULATED = 2500
"""Entries of the two-point matrix, up to which a dephasing step can become one matrix."""
_REACH, _TERMS = 0.25, 14
"""A norm times a time, and the terms of a Taylor series that cover twice that to rounding."""
_LONGEST_DECAY, _TOLERANCE = 30.0, 1e-15
PYTHON_WORK = 5 * 10**4
"""What a call into NumPy costs, in multiply-adds."""

Moments = tuple[Array, Floats]
"""A batch's covariances, or normal matrices, and its means. Fermions' means have no entries."""
Move = Callable[[Moments, int], Moments]
"""To the next reading, within the step of this number."""


def _norms(matrices: Array) -> Floats:
    sizes = abs(matrices)
    return np.maximum(sizes.sum(axis=-1).max(axis=-1), sizes.sum(axis=-2).max(axis=-1))


def integrated(drift: Array, source: Array | None, time: float, side: int) -> tuple[Array, Array]:
    """X = exp(At) and Y = ∫ exp(As) D exp(As)† ds, by doubling a short time.

    Past `side`, A's rows are zero, so its columns there do not slow the series.
    """
    halvings = np.frexp(time * _norms(drift[..., :side, :side]) / _REACH)[1].clip(0)
    short = (time / 2.0**halvings)[..., None, None]
    small, one = short * drift, np.eye(drift.shape[-1])
    # X − 1 keeps the digits that X would lose.
    change, noise = np.zeros_like(small), np.zeros_like(small[..., :side, :side])
    own = small[..., :side, :side]
    for order in range(_TERMS, 0, -1):
        heed_stop()
        change = (small + small @ change) / order
        if source is not None:
            noise = (short * source + own @ noise + noise @ dagger(own)) / order
    for done in range(halvings.max()):
        heed_stop()
        left = halvings > done
        step = change[left]
        if source is not None:
            whole = (step + one)[:, :side, :side]
            noise[left] += whole @ noise[left] @ dagger(whole)
        change[left] = 2 * step + step @ step
    return change + one, noise


def _solved(drift: Array, source: Array, time: float, side: int) -> tuple[Array, Array]:
    """`integrated`, which keeps a unitary X unitary however long the time."""
    if source.any() or (drift + dagger(drift)).any():
        return integrated(drift, source if source.any() else None, time, side)
    unitary = propagator(1j * drift, time)
    return unitary if np.iscomplexobj(drift) else np.ascontiguousarray(unitary.real), 0 * source


def _weights(inputs: Floats, terms: int) -> Floats:
    """Of the equations' terms, as [reservoir, step, term]."""
    return np.concatenate([np.ones((*inputs.shape[:2], 1)), inputs[..., : terms - 1]], axis=2)


def _combined(weights: Floats, terms: Array) -> Array:
    flat = weights @ terms.reshape(*terms.shape[:2], -1)
    return flat.reshape(*weights.shape[:2], *terms.shape[2:])


class GaussianFlow:
    """C → X C X† + Y, and the mean → X mean + d. Linear drives change only d."""

    def __init__(self, equations: Equations, time: float, side: int) -> None:
        self._time, self._side = time, side
        self._drift, self._source = equations.drift, equations.source[..., :side, :side]
        self._has_mean, self._terms = self._drift.shape[-1] > side, self._drift.shape[1]
        self._fixed = None
        if not self._drift[:, 1:, :side, :side].any():
            # Each term's force is a column of its own, so one exponential serves every input.
            forces = (
                self._drift[:, :, :side, side:].swapaxes(1, 2).reshape(len(self._drift), side, -1)
            )
            forces = forces if forces.any() else forces[..., :0]
            wide = np.concatenate([self._drift[:, 0, :side, :side], forces], axis=2)
            wide = np.pad(wide, ((0, 0), (0, forces.shape[2]), (0, 0)))
            self._fixed = self._parts(*_solved(wide, self._source[:, 0], time, side))

    def _parts(self, whole: Array, noise: Array) -> tuple[Array, Array, Array, Array]:
        own = np.ascontiguousarray(whole[..., : self._side, : self._side])
        return own, np.ascontiguousarray(dagger(own)), noise, whole[..., : self._side, self._side :]

    def for_inputs(self, inputs: Floats, has_sources: bool) -> Move:
        if self._fixed is None:
            weights = _weights(inputs, self._terms)
            driven = (_combined(weights, each) for each in (self._drift, self._source))
            *parts, forces = self._parts(*_solved(*driven, self._time, self._side))  # type: ignore[call-arg,arg-type]
            shifts = forces.sum(axis=-1) if self._has_mean else None
        else:
            *parts, forces = self._fixed
            shifts = _weights(inputs, self._terms) @ forces.mT if forces.size else None
        is_noisy = has_sources and parts[2].any()

        def move(moments: Moments, step: int) -> Moments:
            left, right, noise = parts if self._fixed else (each[:, step] for each in parts)
            matrix, mean = left @ moments[0] @ right, moments[1]
            if is_noisy:
                matrix += noise
            if self._has_mean and has_sources:
                mean = (left @ mean[..., None])[..., 0]
                if shifts is not None:
                    mean += shifts[:, step]
            return matrix, mean

        return move


class DephasingFlow:
    """With quadratic jumps, which couple all entries of M."""

    def __init__(self, equations: Equations, time: float, side: int) -> None:
        self._equations, self._time, self._side = equations, time, side
        count, self._terms, self._width, _ = equations.drift.shape
        # Only the fermions' real covariance is not Hermitian: it is antisymmetric.
        self._mirror = 1 if np.iscomplexobj(equations.drift) or self._width > side else -1
        self._is_complex = np.iscomplexobj(equations.drift)
        self._table: Floats | None = None
        self._spent, self._table_work = 0.0, math.inf
        if self._terms == 1 and self._width**2 <= MOST_TABULATED:
            self._table_work = count * 25 * self._width**6

    def for_inputs(self, inputs: Floats, has_sources: bool) -> Move:
        weights, side = _weights(inputs, self._terms), self._side

        def move(moments: Moments, step: int) -> Moments:
            matrix, mean = moments
            if self._width > side:
                longer = np.concatenate([mean, np.full((len(mean), 1), float(has_sources))], axis=1)
                matrix = longer[:, :, None] * longer[:, None]
                matrix[:, :side, :side] += moments[0]
            # The table is bought once it would have paid for itself.
            if self._table is None and self._spent >= self._table_work:
                self._table = self._tabulated()
            if self._table is None:
                matrix = self._summed(matrix, weights[:, step : step + 1], has_sources)
            else:
                matrix = self._looked_up(self._table, matrix, has_sources)
            if self._width > side:
                mean = matrix[:, :side, side]
                matrix = matrix[:, :side, :side] - mean[:, :, None] * mean[:, None]
            return matrix, mean

        return move

    def _summed(self, matrix: Array, weights: Floats, has_sources: bool) -> Array:
        drift, source = (_combined(weights, each)[:, 0] for each in self._equations[:2])
        own = drift[:, : self._side, : self._side]
        spread = np.ptp(np.linalg.eigvalsh(0.5j * (own - dagger(own))), axis=1).max()
        sizes = 0.6 * _norms(own + dagger(own)).max(), spread
        ellipse = series.Ellipse(*(series.rounded_up(max(x, 1e-9 / self._time)) for x in sizes))

        def advance(parts: int) -> bool:
            nonlocal matrix
            require_terms(2 * ellipse.radius * self._time + parts)
            if not np.isfinite(size := np.linalg.norm(matrix)):
                return True  # No shorter time mends an overflow, which the stepper reports.
            time = self._time / parts
            # A force or a source can make the terms far larger than the first.
            size += has_sources * (1 + time * abs(drift[..., self._side :]).max(initial=0)) ** 2
            total = self._series(matrix, (drift, has_sources * source), ellipse, time, size or 1.0)
            matrix = matrix if total is None else total
            return total is not None

        series.in_parts(ellipse.parts(self._time, _LONGEST_DECAY), advance)
        return matrix

    def _series(
        self,
        matrix: Array,
        rates: tuple[Array, Array],
        ellipse: series.Ellipse,
        time: float,
        size: float,
    ) -> Array | None:
        """None if the time must be shorter. The source's factor 1 goes through the series too."""
        (drift, source), terms = rates, series.terms_of(ellipse, time)
        feedback: Any = self._equations.feedback
        total, mirror = terms.weights[0] * matrix, self._mirror
        matrices, ones = [matrix, 0 * matrix], [1.0, 0.0]

        def add(first: int, last: int) -> tuple[float, float]:
            nonlocal total
            largest = 0.0
            for order in range(first, last):
                (term, before), (one, earlier) = matrices, ones
                half = drift @ term + (one * source + ellipse.across * term) / 2
                half += (feedback @ term.reshape(len(term), -1).T).T.reshape(term.shape) / 2
                new = (half + mirror * dagger(half)) / ellipse.radius + terms.keeps[order] * before
                ones[:] = ellipse.across / ellipse.radius * one + terms.keeps[order] * earlier, one
                matrices[:], norm = (new, term), float(np.linalg.norm(new)) / size
                total += terms.weights[order] * new
                largest = max(abs(terms.weights[order]) * norm, largest)
            return max(norm, abs(ones[0]), abs(ones[1])), largest

        product = (4 if self._is_complex else 1) * matrix.size * self._width
        count = series.summed(terms, add, _TOLERANCE, max(1, series.WORK_A_CALL // product // 8))
        self._spent += (count or 0) * (product + 100 * matrix.size + 10 * PYTHON_WORK)
        return total if count else None

    def _tabulated(self) -> Floats:
        """The step, on M flattened and followed by a 1. A Hermitian M goes as Re M + Im M."""
        drifts, sources, feedback = self._equations
        size, one = self._width**2, np.eye(self._width)
        swapped = np.arange(size).reshape(one.shape).T.ravel()
        tables = np.zeros((len(drifts), size + 1, size + 1))
        for table, drift, source in zip(tables, drifts[:, 0], sources[:, 0], strict=True):
            generator = np.kron(drift, one) + np.kron(one, drift.conj()) + feedback
            table[:size, :size] = generator.real + generator.imag[:, swapped]
            table[:size, size] = to_real(source).ravel()
            table[...] = integrated(table[None], None, self._time, size)[0][0]
        return tables[:, :size]

    def _looked_up(self, table: Floats, matrix: Array, has_sources: bool) -> Array:
        flat = np.full((len(matrix), table.shape[2], 1), float(has_sources))
        flat[:, :-1, 0] = (to_real(matrix) if self._is_complex else matrix).reshape(len(flat), -1)
        moved = (table @ flat).reshape(matrix.shape)
        return to_hermitian(moved) if self._is_complex else moved
