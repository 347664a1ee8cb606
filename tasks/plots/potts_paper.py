"""The drawings for the Potts paper's figures."""

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from qrecall.tasks.plots.layout import LEGEND, PALETTE, add_legend, share_legend
from qrecall.tasks.plots.phases import plot_phases

_BRANCHES = {
    "retrieval": ("retrieval", "#0072B2"),
    "negative": ("negative overlap", "#999999"),
    "paramagnet": ("paramagnet", "#000000"),
    "unstable": ("barrier", "#D55E00"),
}


def draw_transition(values: xr.Dataset, figure: Figure) -> None:
    """A branch is solid where it is stable, and dashed where it is not."""
    figure.set_size_inches(13, 4.4)
    whole, near, wells = figure.subplots(1, 3)
    heat = values.temperature
    for branch, (name, color) in _BRANCHES.items():
        parts = {("unstable", "--") if branch == "unstable" else ("stable", "-"): heat >= 0}
        if branch == "paramagnet":
            parts = {("stable", "-"): heat >= values.T_m, ("unstable", "--"): heat <= values.T_m}
        for (kind, style), where in parts.items():
            one = values.sel(branch=branch).where(where)
            whole.plot(heat, one.branch_overlap, style, color=color, label=f"{name}, {kind}")
            near.plot(heat, one.branch_free_energy, style, color=color)
    share_legend(figure)
    whole.set(title="stationary overlaps", xlabel="temperature T", ylabel="overlap")
    near.set(title="their free energies", xlabel="temperature T", ylabel="free energy of a site")
    near.set(xlim=(1.96, 2.22), ylim=(-0.04, 0.012))
    for name, color in zip(("T_m", "T_c", "T_M"), ("#009E73", "#CC79A7", "#E69F00"), strict=True):
        at = values.attrs[name]
        near.axvline(at, color=color, linestyle=":")
        near.text(at, -0.039, f" ${name}$ = {at:.3f}", rotation=90, ha="right", va="bottom")
        well = values.free_energy.sel(temperature=at, method="nearest")
        wells.plot(values.overlap, well, color=color, label=f"at ${name}$")
    wells.set(title="the wells", xlabel="overlap", ylabel="free energy of a site")
    wells.set(xlim=(-0.25, 0.9), ylim=(-0.07, 0.03))
    wells.legend(loc="lower left", **LEGEND)


def draw_phases(values: xr.Dataset, figure: Figure) -> None:
    figure.set_size_inches(10, 8.4)
    plot_phases(values, figure)


def draw_oscillations(values: xr.DataArray, figure: Figure) -> None:
    figure.set_size_inches(9, 7)
    axes = figure.subplots(values.sizes["case"], sharex=True, sharey=True)
    for ax, case in zip(axes, values, strict=True):
        for overlap, color in zip(case.dropna("pattern").T, PALETTE, strict=False):
            ax.plot(case.time, overlap, color=color, label=f"pattern {overlap.pattern.item()}")
        title = f"{case.case.item()}: T = {case.temperature.item()}, λ = {case.drive.item()}"
        ax.set(title=title, xlabel="time (1/γ)", ylabel="overlap")
        ax.ticklabel_format(useOffset=False)
        ax.label_outer()
    share_legend(figure)


def draw_lifetimes(values: xr.Dataset, figure: Figure) -> None:
    figure.set_size_inches(11, 7)
    axes = figure.subplot_mosaic([["run", "run"], ["lifetime", "gap"]])
    axes["run"].plot(values.time, values.mean_field_overlap, "k-", lw=0.8, label="mean field")
    for overlap, color in zip(values.overlap, PALETTE, strict=False):
        axes["run"].plot(values.time, overlap, color=color, label=f"N = {overlap.run_sites.item()}")
    title = f"from the stored pattern, at T = {values.temperature[0].item()}, λ = {values.drive}"
    axes["run"].set(title=title, xlabel="time (1/γ)", ylabel="overlap")
    add_legend(axes["run"], beside=True)
    for regime, color in zip(values.regime.values, ("#D55E00", "#555555"), strict=True):
        one = values.sel(regime=regime)
        label = f"{regime}, T = {one.temperature.item()}"
        for name in ("lifetime", "gap"):
            limit = one[f"mean_field_{name}"].item()
            axes[name].plot(one.sites, one[name], "o-", color=color, label=label)
            shown = f"its mean field: {limit:.3g}".replace("inf", "∞")
            # A limit that is infinite has a label and no line.
            style = ":" if np.isfinite(limit) else ""
            level = np.full(len(one.sites), limit)
            axes[name].plot(one.sites, level, linestyle=style, color=color, label=shown)
    axes["lifetime"].set(ylabel="lifetime of the oscillation (1/γ)")
    axes["lifetime"].set_ylim(0, 1.05 * axes["lifetime"].get_ylim()[1])
    axes["gap"].set(ylabel="gap: the slowest decay rate (γ)")
    for name in ("lifetime", "gap"):
        axes[name].set(xlabel="sites N", xticks=values.sites.values)
        axes[name].legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, **LEGEND)
