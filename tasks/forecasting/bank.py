"""Several reservoirs side by side, and how a series in its own units becomes their inputs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import special

from qrecall.reservoirs._support import checks
from qrecall.reservoirs._support.arrays import Floats
from qrecall.reservoirs._support.quotas import TooLargeError, require_memory
from qrecall.reservoirs.model.channels import Decay
from qrecall.reservoirs.model.reservoir import Reservoir
from qrecall.tasks.ensembles.ensemble import Ensemble
from qrecall.tasks.ensembles.family import Family

Reservoirs = Reservoir | Family | Sequence[Reservoir] | None
MOST_RESERVOIRS = 20_000
_FEWEST_SMOOTH_ROWS = 200
FEWER_FEATURES = "use fewer rows, fewer columns (PCA reduces them), or fewer or smaller reservoirs"


def default_reservoirs() -> Ensemble:
    # The loss makes every draw forget its start, and two input sites multiply their inputs.
    return Ensemble(
        "qubit", sites=5, size=6, input_sites=2, virtual_nodes=2, between=Decay(loss=0.01)
    )


def smooth_reservoirs(columns: int) -> Ensemble:
    """As many features, from more reservoirs that move less in a step."""
    if columns == 1:
        return Ensemble(
            "ising", 3, 20, dt=1.0, between=Decay(loss=0.1), observables=("hopping", "currents")
        )
    return Ensemble(
        "ising", 4, 18, dt=1.0, between=Decay(loss=0.1), observables="hopping", input_sites=2
    )


def is_smooth(series: Floats) -> bool:
    """Whether every column that moves tends to go on as it just did, like a well-sampled curve."""
    changes = np.diff(series[-10_000:], axis=0)
    changes = changes[:, changes.any(axis=0)]
    if len(changes) < _FEWEST_SMOOTH_ROWS or not changes.size:
        return False
    changes = (changes - changes.mean(axis=0)) / abs(changes).max(axis=0)
    return bool(((changes[1:] * changes[:-1]).sum(axis=0) > 0.7 * (changes**2).sum(axis=0)).all())


@dataclass(frozen=True, eq=False)
class Bank:
    """What training data fixes: the reservoirs, the scale of each column, and who is fed what.

    The first input sites take a column each, and the spare ones take mixtures of the columns.
    A drive's term or a circuit's parameter counts as an input site.
    With `curves`, each site's input passes through a logistic curve of its own. Otherwise all
    sites see nearly the same values of a smooth series, and most features repeat others.
    """

    members: Sequence[Reservoir]
    centre: Floats
    half_range: Floats
    mixtures: Floats
    """[column, spare site]. The magnitudes for one site add up to 1."""
    span: float
    """The share of [0, 1] that the training range takes."""
    curves: Floats | None = None
    """The slope and the offset of each site's logistic curve."""

    @classmethod
    def fitted(
        cls,
        reservoirs: Reservoirs,
        series: Floats,
        span: float,
        slopes: tuple[float, float] | None = None,
    ) -> Bank:
        """`slopes` are the least and the greatest of the curves. Without them there are none."""
        checks.fraction("span", span)
        members, columns = members_of(reservoirs), series.shape[1]
        require_number_inputs(members)
        sites = sum(member.cycle.replace.columns for member in members)
        repeats = -(-columns // sites)
        _require_few(repeats * len(members), f"for {columns:,} columns")
        spare = repeats * sites - columns
        require_memory(16 * columns * sites, f"mixing {columns:,} columns", FEWER_FEATURES)
        mixtures = np.random.default_rng(0).normal(size=(columns, sites))[:, sites - spare :]
        return cls(
            members * repeats,
            *range_of(series),
            mixtures / abs(mixtures).sum(axis=0),
            span,
            _curves(columns, span, spare, slopes) if slopes else None,
        )

    def rescaled(self, series: Floats) -> Bank:
        centre, half_range = range_of(series)
        return replace(self, centre=centre, half_range=half_range)

    @property
    def feature_names(self) -> list[str]:
        return [
            f"r{k}_{name}" for k, each in enumerate(self.members) for name in each.feature_names
        ]

    @property
    def feature_count(self) -> int:
        return sum(member.cycle.feature_count for member in self.members)

    def scaled(self, series: Floats) -> Floats:
        """With the training range as [−1, 1]."""
        return (series - self.centre) / self.half_range

    def inputs(self, series: Floats) -> Floats:
        """[row, input site] in [0, 1], with the members' sites one after another."""
        scaled = self.scaled(series)
        fed = np.hstack([scaled, scaled @ self.mixtures])
        if self.curves is None:
            return self._straight(fed)
        slopes, offsets = self.curves
        return special.expit(slopes * fed + offsets)

    def _straight(self, scaled: Floats) -> Floats:
        """Linear within the training range, and compressed, never cut off, beyond it."""
        within, room = scaled.clip(-1, 1), 1 - self.span
        beyond = self.span * (scaled - within)
        return (0.5 + 0.5 * (self.span * within + room * beyond / (room + abs(beyond)))).clip(0, 1)


def range_of(series: Floats) -> tuple[Floats, Floats]:
    """Each column's centre and half width; 1 for the width of a constant."""
    low, high = series.min(axis=0), series.max(axis=0)
    return (high + low) / 2, np.where(high > low, (high - low) / 2, 1)


def _curves(columns: int, span: float, spare: int, slopes: tuple[float, float]) -> Floats:
    own = np.tile([[special.logit((1 + span) / 2)], [0]], columns)
    # Steps of the golden ratio spread the offsets evenly among sites of any slope.
    offsets = 0.4 + 0.6 * (np.arange(spare) * 0.618034 % 1)
    return np.hstack([own, [np.geomspace(*slopes, spare), offsets]])


def members_of(reservoirs: Reservoirs) -> list[Reservoir]:
    given: Any = default_reservoirs() if reservoirs is None else reservoirs
    several = given if isinstance(given, Family | list | tuple) else [given]
    _require_few(len(several), "in reservoir")
    members = list(several)
    if not members or not all(isinstance(member, Reservoir) for member in members):
        raise TypeError(
            f"reservoir must be a Reservoir, an Ensemble or a list of Reservoirs; got {given!r}"
        )
    return members


def require_number_inputs(members: Sequence[Reservoir]) -> None:
    if not all(member.cycle.replace.takes_numbers for member in members):
        raise ValueError(
            'the rows here are numbers, and Inject("states") takes states: use another input, or '
            "a regressor, classifier or transformer whose reservoirs all take states"
        )


def _require_few(count: int, where: str) -> None:
    if count > MOST_RESERVOIRS:
        raise TooLargeError(
            f"an estimator runs at most {MOST_RESERVOIRS:,} reservoirs; got {count:,} {where}: "
            "use a smaller ensemble, or fewer columns (PCA reduces them)"
        )
