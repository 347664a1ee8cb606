"""The figures of Llodrà et al., each as a computation and a drawing."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure

from qrecall.circuits.gaussian.method import Trajectories
from qrecall.reservoirs._support.files import PathLike
from qrecall.reservoirs.exact import Exact
from qrecall.reservoirs.method import Progress, no_progress
from qrecall.reservoirs.model.reservoir import Reservoir
from qrecall.tasks.capacities.information import information_capacity
from qrecall.tasks.capacities.memory import memory_capacity
from qrecall.tasks.ensembles.ensemble import Ensemble
from qrecall.tasks.plots import reservoir_paper as drawings
from qrecall.tasks.running.sweep import sweep
from qrecall.tasks.storage.results import side_by_side
from qrecall.tasks.studies import dynamics as studies
from qrecall.tasks.studies.cutoffs import level_populations

_TWO_LEVEL = "qubit", "fermion"
_BOSONS = "boson, e=1", "boson, e=2"
LARGE_SIZES = 4, 8, 16, 32, 50
_CUTOFFS = {1: 5, 2: 6, 3: 8}


@dataclass(frozen=True)
class Scale:
    """How much to compute, and where."""

    full: bool = False
    """The paper's sample sizes."""
    uncut: bool = False
    """Bosons without a cutoff, in place of the paper's."""
    seed: int = 0
    store: PathLike | None = None
    client: Any = None
    workers: int | None = None
    progress: Progress = no_progress

    def kinds(self, *labels: str, size: int = 1000) -> dict[str, dict[str, Any]]:
        kinds: dict[str, dict[str, Any]] = {}
        for label in labels:
            kinds[label] = {"statistics": label.split(",")[0], "size": size}
            few = min(size, 300)
            if label.startswith("boson"):
                e = int(label[-1])
                kinds[label] |= {"excitation": e, "levels": None if self.uncut else _CUTOFFS[e]}
                few = few if self.uncut else min(size, 24 // e)
            kinds[label]["size"] = size if self.full else few
        return kinds

    def sweep(self, task: Callable[..., Any], over: dict[str, Any], **options: Any) -> Any:
        where = {name: getattr(self, name) for name in ("store", "client", "workers", "progress")}
        return sweep(task, Ensemble("qubit", seed=self.seed), over, **where, **options)

    def memory(self, *labels: str, over: dict[str, Any] | None = None, **options: Any) -> Any:
        grid = {"reservoir": self.kinds(*labels), **(over or {})}
        return self.sweep(memory_capacity, grid, check_start=False, **options)


class PaperFigure(NamedTuple):
    title: str
    compute: Callable[[Scale], Any]
    draw: Callable[[Any, Figure], object]


def _populations(scale: Scale) -> Any:
    if scale.uncut:
        raise ValueError("figure 1 shows level populations, which need a cutoff: leave out --uncut")
    kinds = scale.kinds(*_BOSONS, "boson, e=3", size=100)
    kinds["boson, e=3"]["size"] = 100 if scale.full else 2
    return scale.sweep(level_populations, {"reservoir": kinds})


def _virtual_nodes(scale: Scale) -> Any:
    lengths = {
        n: {"virtual_nodes": n, "train": 2000, "test": 500} if n > 2 else {"virtual_nodes": n}
        for n in (1, 2, 3, 4)
    }
    kinds = scale.kinds(*_TWO_LEVEL, *_BOSONS)
    for label in () if scale.full or scale.uncut else _BOSONS:
        kinds[label]["size"] //= 2
    return scale.sweep(
        memory_capacity, {"reservoir": kinds, "virtual_nodes": lengths}, check_start=False
    )


def _large(scale: Scale) -> Any:
    """Figure 4 to 50 sites, with longer delays too. Large fermion reservoirs are sampled."""
    samples, found = 2048 if scale.full else 256, {}
    for label, kind in replace(scale, uncut=True).kinds("fermion", _BOSONS[0], size=20).items():
        sizes = {}
        for sites in LARGE_SIZES:
            is_sampled = label == "fermion" and sites > 8
            # Five steps or more for each of the N(N + 1)/2 features.
            sizes[sites] = {
                "sites": sites,
                "train": max(1200, 5 * sites * (sites + 1) // 2),
                "method": Trajectories(samples, scale.seed) if is_sampled else Exact(),
            }
        own = replace(
            scale,
            store=scale.store and Path(scale.store, kind["statistics"]),
            progress=lambda share: scale.progress(share / 2),
        )
        kind["size"] = kind["size"] if scale.full else 3
        grid = {"reservoir": {label: kind}, "sites": sizes}
        options = {"delays": [4, 16, 64], "washout": 2000, "test": 1000, "check_start": False}
        found[label] = own.sweep(memory_capacity, grid, **options).isel(reservoir=0, drop=True)
    return side_by_side(found, "reservoir")


def _within_steps(scale: Scale) -> Any:
    fermions = Reservoir.random("fermion", seed=scale.seed, observables=["cross_hopping", "x"])
    inputs, points = np.random.default_rng(scale.seed).random(110), 80
    # Enough points to follow the fastest oscillation, over the last four steps.
    return studies.dynamics_within_steps(fermions, inputs, points).isel(
        time=slice(-4 * points, None)
    )


def _chain(scale: Scale) -> Any:
    kinds: Any = _TWO_LEVEL
    return side_by_side(
        {kind: studies.chain_correlations(kind, seed=scale.seed) for kind in kinds}, "reservoir"
    )


def _information(scale: Scale) -> Any:
    kinds = scale.kinds(*_TWO_LEVEL, _BOSONS[0], size=10)
    for kind in () if scale.full else kinds.values():
        kind["size"] = 2 if kind.get("levels") else 10
    return scale.sweep(
        information_capacity, {"reservoir": kinds}, steps=10**6 if scale.full else 10**5
    )


_OBSERVABLES = "occupations", "cross_hopping", "correlations", "x", "p", "x_squared", "p_squared"

FIGURES = {
    "1": PaperFigure(
        "Level populations on four boson sites",
        _populations,
        drawings.draw_populations,
    ),
    "2": PaperFigure(
        "Forgetting the start",
        lambda scale: scale.sweep(
            studies.echo_state_distance,
            {"reservoir": scale.kinds(*_TWO_LEVEL, _BOSONS[0])},
            steps=range(0, 501, 20),
        ),
        drawings.draw_convergence,
    ),
    "3": PaperFigure(
        "Linear memory",
        lambda scale: scale.memory(*_TWO_LEVEL, *_BOSONS),
        drawings.draw_memory,
    ),
    "4": PaperFigure(
        "Memory at delay 4 against size",
        lambda scale: scale.memory(*_TWO_LEVEL, over={"sites": range(3, 7)}, delays=4),
        drawings.draw_sizes,
    ),
    "4L": PaperFigure(
        "Memory against size, to 50 sites",
        _large,
        drawings.draw_large_sizes,
    ),
    "5": PaperFigure(
        "Memory against virtual nodes",
        _virtual_nodes,
        drawings.draw_memory_by_reservoir,
    ),
    "6": PaperFigure(
        "Memory at delay 1 against the observables",
        lambda scale: scale.memory(
            "fermion", _BOSONS[0], over={"observables": _OBSERVABLES}, delays=1
        ),
        drawings.draw_observables,
    ),
    "7": PaperFigure(
        "Memory of powers of u in [0, 1], much of it linear",
        lambda scale: scale.memory(*_TWO_LEVEL, *_BOSONS, degree=range(2, 6)),
        drawings.draw_memory_by_reservoir,
    ),
    "8": PaperFigure(
        "Correlations along a chain of five",
        _chain,
        drawings.draw_chain,
    ),
    "9": PaperFigure(
        "How far the inputs have spread, at one instant",
        lambda scale: scale.sweep(
            studies.information_spreading, {"reservoir": scale.kinds(*_TWO_LEVEL)}
        ),
        drawings.draw_spreading,
    ),
    "A1": PaperFigure("Fermions within steps", _within_steps, drawings.draw_within_steps),
    "B1": PaperFigure(
        "Information processing capacity",
        _information,
        drawings.draw_information,
    ),
    "B2": PaperFigure(
        "Fermions' memory of powers of the input",
        lambda scale: scale.memory(
            "fermion", over={"encoding": ["unit", "symmetric"]}, degree=range(2, 6)
        ),
        drawings.draw_powers,
    ),
}
