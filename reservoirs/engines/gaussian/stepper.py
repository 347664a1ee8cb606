"""Runs a batch's two-point matrices through the stages, in the basis of the sites."""

import copy
import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from typing import Any, Self

import numpy as np

from qrecall.reservoirs._kernels.two_point import evaluate
from qrecall.reservoirs._support.arrays import Array, Floats
from qrecall.reservoirs._support.parallel import heed_stop
from qrecall.reservoirs._support.resources import single_threaded_blas
from qrecall.reservoirs.engines.forgetting import stretches
from qrecall.reservoirs.engines.gaussian.closure import SiteMoments, site_moments
from qrecall.reservoirs.engines.gaussian.equations import equations_of
from qrecall.reservoirs.engines.gaussian.flows import DephasingFlow, GaussianFlow, Moments
from qrecall.reservoirs.engines.gaussian.wick import program_of
from qrecall.reservoirs.method import Progress, no_progress
from qrecall.reservoirs.model.channels import Channel
from qrecall.reservoirs.model.cycle import Cycle
from qrecall.reservoirs.spaces import quadratures
from qrecall.reservoirs.spaces.two_point import TwoPointState

LARGEST_MOMENT = 1e15
"""Past it, the vacuum's own fluctuations are lost in rounding."""
_CACHED_ENTRIES = 2**16
_ENTRIES_A_CHUNK = 2**18
_OTHER_ENTRIES = 32
"""What a reading keeps beside its moments, roughly."""
_NEVER_THREADED = 32
"""The side of matrices that are too small for BLAS to start its threads."""

Advance = Callable[[int, int, Floats], None]
"""From one reading of a chunk to before another. It records each in a history that has room."""


class TwoPointStepper:
    """All but the motion. The moments are replaced and never changed, so they can be shared."""

    def __init__(self, cycles: Sequence[Cycle], is_gaussian: bool, as_normal: bool) -> None:
        self._cycles, self._cycle, self._is_gaussian = cycles, cycles[0], is_gaussian
        self._statistics, self._as_normal = self._cycle.statistics, as_normal
        self._width = 1 if as_normal else 2
        self._side = side = self._width * self._cycle.sites
        self._entries = side * (side + (self._statistics == "boson"))
        self._program = program_of(self._cycle.observables, self._statistics, side, as_normal)
        self._slots = np.empty(1 + len(self._program.used) + len(self._program.ends))
        self._has_sources = True
        self._moments: Any = None

    def place(self, mean: Floats, covariance: Floats) -> Self:
        """Puts every reservoir at these moments."""
        raise NotImplementedError

    def moments(self, index: int) -> tuple[Floats, Floats]:
        """One reservoir's mean and covariance."""
        raise NotImplementedError

    def _chunk(self, inputs: Floats) -> Advance:
        raise NotImplementedError

    def _seen(self, history: Floats) -> Floats:
        """The entries that the program reads, a row for each of the history's."""
        return history

    def _injected(self, inputs: Floats) -> SiteMoments:
        """As [reservoir, step, fed site]."""
        if not self._has_sources:
            return SiteMoments(*np.zeros((3, *inputs.shape)))
        found = site_moments(self._cycle.replace, self._statistics, inputs.ravel())
        return SiteMoments(*(each.reshape(inputs.shape) for each in found))

    def advance(self, inputs: Floats, features: Floats | None, progress: Progress) -> None:
        size = self._entries + getattr(self._cycle.replace, "levels", 0) + _OTHER_ENTRIES
        steps = max(1, _ENTRIES_A_CHUNK // (len(inputs) * size * self._cycle.nodes))
        before, is_large = self._moments, self._side > _NEVER_THREADED
        try:
            with single_threaded_blas() if is_large else nullcontext():
                for first in range(0, inputs.shape[1], steps):
                    chunk = inputs[:, first : first + steps]
                    self._feed(
                        chunk, None if features is None else features[:, first : first + steps]
                    )
                    progress(len(chunk) * chunk.shape[1])
        except BaseException:
            self._moments = before
            raise

    def _feed(self, inputs: Floats, features: Floats | None) -> None:
        count, readings = len(inputs), inputs.shape[1] * self._cycle.nodes
        advance, names = self._chunk(inputs), len(self._cycle.observables.names)
        room = max(1, _CACHED_ENTRIES // (count * self._entries))
        if features is None:
            for first in range(0, readings, 8 * room):
                heed_stop()
                advance(first, min(readings, first + 8 * room), np.empty((count, 0, self._entries)))
            return
        is_direct = count == 1 and features.flags.c_contiguous
        found = (features if is_direct else np.empty(features.shape)).reshape(count, -1, names)
        for first in range(0, readings, room):
            heed_stop()
            history = np.empty((count, min(room, readings - first), self._entries))
            advance(first, first + history.shape[1], history)
            seen, own = self._seen(history), found[:, first : first + room]
            out = own if own.flags.c_contiguous else np.empty(own.shape)
            rows = count * history.shape[1]
            flat = seen.reshape(rows, -1)
            evaluate(flat, tuple(self._program), self._slots, out.reshape(rows, names))
            if out is not own:
                own[...] = out
        if self._statistics == "boson" and not np.isfinite(found).all():
            raise ValueError("a feature must fit in double precision: read lower powers")
        if not is_direct:
            features[...] = found.reshape(features.shape)

    def checkpoint(self) -> Callable[[], None]:
        saved = self._moments
        return lambda: setattr(self, "_moments", saved)

    def forgetting(self, inputs: Floats, enough: float) -> Floats:
        """The two starts' difference in G and F, which obeys the equations without sources."""
        cycle, run = self._cycle, copy.copy(self)
        full = quadratures.covariance_of(self._statistics, np.eye(cycle.sites))
        run._has_sources = False
        run.place(np.zeros(len(full)), full)
        kept = slice(2 * cycle.space.fed, None)
        coming = stretches(inputs)
        while True:
            gaps = [run.moments(index)[1][kept, kept] for index in range(len(inputs))]
            distances = np.linalg.norm(gaps, axis=(1, 2)) / math.sqrt(8)
            if distances.max() < enough or (stretch := next(coming, None)) is None:
                return distances
            run.advance(stretch, None, no_progress)

    def state(self, index: int) -> TwoPointState:
        return TwoPointState(self._cycle.space, *self.moments(index), self._is_gaussian)

    def details(self, index: int) -> Mapping[str, Any]:
        return {**self._cycles[index].motion.details, "engine": "Gaussian"}


class SiteStepper(TwoPointStepper):
    """Takes every cycle whose moments close."""

    def __init__(self, cycles: Sequence[Cycle], is_gaussian: bool, as_normal: bool) -> None:
        super().__init__(cycles, is_gaussian, as_normal)
        cycle, equations = cycles[0], equations_of(cycles, as_normal)
        motion: Any = cycle.motion
        kind = GaussianFlow if equations.feedback is None else DephasingFlow
        with np.errstate(over="ignore", invalid="ignore"), single_threaded_blas():
            self._flow = kind(equations, motion.dt / motion.nodes, self._side)
        emptied = np.isin(
            range(cycle.sites), getattr(cycle.replace, "cleared", range(cycle.space.fed))
        )
        self._kept = np.repeat(~emptied, self._width).astype(float)
        self._kept_pairs = np.outer(self._kept, self._kept)
        within = self._decoherence(cycle.channel.measuring)
        self._channels = [within] * (cycle.nodes - 1) + [self._decoherence(cycle.channel)]

    def place(self, mean: Floats, covariance: Floats) -> Self:
        matrix = quadratures.normal_of("fermion", covariance) if self._as_normal else covariance
        mean, count = mean[: self._entries - self._side**2], len(self._cycles)
        self._moments = np.tile(matrix, (count, 1, 1)), np.tile(mean, (count, 1))
        return self

    def moments(self, index: int) -> tuple[Floats, Floats]:
        matrix, mean = (each[index].copy() for each in self._moments)
        covariance = quadratures.covariance_of("fermion", matrix) if self._as_normal else matrix
        return mean if len(mean) else np.zeros(len(covariance)), covariance

    def _decoherence(self, channel: Channel) -> Callable[[Moments], Moments] | None:
        """A site's ⟨a⟩ shrinks by one factor, its ⟨a a⟩ by another, and ⟨a† a⟩ by loss alone."""
        if not channel:
            return None
        survival, side, width = channel.survival, self._side, self._width
        single = np.full(self._cycle.sites, math.exp(-channel.dephasing / 2))
        single[list(channel.measured)] *= math.sqrt(1 - channel.strength**2)
        if np.all(single == 1):
            return lambda moments: (survival * moments[0], math.sqrt(survival) * moments[1])
        on_site = np.kron(np.eye(len(single)), np.ones((width, width))) > 0
        factors = math.sqrt(survival) * np.repeat(single, width)
        pairs, q, p = np.outer(factors, factors), np.arange(0, side, 2), np.arange(1, side, 2)
        if self._statistics == "fermion":
            pairs[on_site] = survival
            return lambda moments: (pairs * moments[0], moments[1])
        # A boson is only measured projectively, so both channels leave ⟨a a⟩ the fourth power.
        double, off_site = survival * single**4, np.where(on_site, 0, pairs)

        def apply(moments: Moments) -> Moments:
            matrix, mean = moments
            whole = matrix + mean[:, :, None] * mean[:, None]
            qq, pp, qp = whole[:, q, q], whole[:, p, p], whole[:, q, p]
            matrix, mean = off_site * matrix, factors * mean
            energy, gap = survival * (qq + pp) / 2, double * (qq - pp) / 2
            matrix[:, q, q] = energy + gap - mean[:, q] ** 2
            matrix[:, p, p] = energy - gap - mean[:, p] ** 2
            matrix[:, q, p] = matrix[:, p, q] = double * qp - mean[:, q] * mean[:, p]
            return matrix, mean

        return apply

    def _fed(self, inputs: Floats) -> tuple[Array, Floats]:
        """The matrix and the mean of the fed sites, by reservoir and step."""
        amplitude, *central = self._injected(inputs)
        normal, anomalous = (each[..., None] * np.eye(inputs.shape[2]) for each in central)
        if self._as_normal:
            return normal, amplitude
        covariance = quadratures.covariance_of(self._statistics, normal, anomalous)
        return covariance, quadratures.mean_of(amplitude)

    def _chunk(self, inputs: Floats) -> Advance:
        nodes, square, fed = (
            self._cycle.nodes,
            self._side**2,
            self._width * self._cycle.replace.sites,
        )
        bosons = self._statistics == "boson"
        fed_matrices, fed_means = self._fed(inputs) if fed else (inputs, inputs)
        with np.errstate(over="ignore", invalid="ignore"):
            move = self._flow.for_inputs(inputs, self._has_sources)

        @np.errstate(over="ignore", invalid="ignore")
        def advance(first: int, end: int, history: Floats) -> None:
            moments = self._moments
            matrices = history[..., :square].reshape(*history.shape[:2], *moments[0].shape[1:])
            for reading in range(first, end):
                step, node = divmod(reading, nodes)
                if node == 0:
                    matrix, mean = moments
                    moments = matrix * self._kept_pairs, mean * self._kept if bosons else mean
                    if fed:
                        moments[0][:, :fed, :fed] = fed_matrices[:, step]
                    if fed and bosons:
                        moments[1][:, :fed] = fed_means[:, step]
                matrix, mean = moments = move(moments, step)
                if history.size:
                    matrices[:, reading - first] = (
                        matrix.real + matrix.imag if self._as_normal else matrix
                    )
                    history[:, reading - first, square:] = mean
                if channel := self._channels[node]:
                    moments = channel(moments)
            if bosons:
                _require_bounded(matrices, matrix)
            self._moments = moments

        return advance


def _require_bounded(*covariances: Floats) -> None:
    if not all(np.all(np.diagonal(each, 0, -2, -1) <= LARGEST_MOMENT) for each in covariances):
        raise ValueError(
            f"the reservoir is unstable: it has amplified a variance past {LARGEST_MOMENT:g}, "
            "where rounding hides the vacuum's: use less pairing or gain, more loss, or pass levels"
        )
