"""The Potts network: the Lindblad equation, and the phase diagram."""

import numpy as np
import potts_oracles
import qutip
from scipy.integrate import solve_ivp
from timing import duration, ratio_header, ratio_row, timed

import qrecall as qr
from qrecall.reservoirs._support.arrays import to_hermitian
from qrecall.tasks.potts.survey import starts_of


def for_qutip(net):
    """H, the jumps, the first pattern as a state, and the overlaps."""
    start = qutip.basis(3**net.sites, int(net.patterns[0] @ 3 ** np.arange(net.sites)))
    readouts = [qutip.qdiags(column).to("csr") for column in potts_oracles.overlaps(net).T]
    return *potts_oracles.qutip_operators(net), start.proj().to("dense"), readouts


def lindblad(sites, drive):
    net = qr.PottsNetwork.random(2, sites, seed=sites, temperature=0.8, drive=drive)
    cue, times = net.patterns[0], np.linspace(0, 5, 21)
    truth = qr.evolve(net, cue, times, qr.Exact(1e-13)).overlaps
    hamiltonian, jumps, start, readouts = for_qutip(net)

    def mesolve(matrix_form):
        options = {"matrix_form": matrix_form, "nsteps": 10**6}
        result = qutip.mesolve(hamiltonian, start, times, jumps, e_ops=readouts, options=options)
        return np.real(result.expect).T

    forms = {"superoperator": False, "matrix": True}
    (theirs, found), form = min(
        ((timed(lambda flag=flag: mesolve(flag), 1), form) for form, flag in forms.items()),
        key=lambda entry: entry[0][0],
    )
    # qrecall is asked for the accuracy that QuTiP's defaults reach, and must not miss it.
    error = abs(found - truth).max()
    ours, run = timed(lambda: qr.evolve(net, cue, times, qr.Exact(error), workers=1))
    assert abs(run.overlaps - truth).max() <= error
    work = f"`Exact`, {sites} qutrits, λ = {drive}, to t = 5"
    ratio_row(work, f"QuTiP `mesolve`, {form} form", theirs, ours, error, 1e-5)


def widest_swing(net):
    """Integrate each start until its overlaps' range stops changing."""
    slope, swings = potts_oracles.mean_field_equations(net), []
    for start in starts_of(net):
        state, before = to_hermitian(start).ravel(), np.inf
        for _ in range(200):
            path = solve_ivp(
                slope, (0, 25), state, t_eval=np.linspace(0, 25, 2500), rtol=1e-6, atol=1e-9
            ).y
            state, held = path[:, -1], path.reshape(-1, 9, 2500)[:, ::4].real
            overlaps = np.einsum("cat,cap->pt", held, net.matches) / (2 * net.sites)
            extremes = np.array([overlaps.min(axis=1), overlaps.max(axis=1)])
            if abs(extremes - before).max() < 1e-4 * min(1, 10 * abs(extremes).max() + 0.01):
                break
            before = extremes
        swings.append(np.ptp(overlaps, axis=1).max() / 2)
    return max(swings)


def phases(patterns):
    rng = np.random.default_rng(patterns)
    temperatures = np.linspace(0.25, 2.25, 5) + rng.uniform(-0.05, 0.05, 5)
    drives = rng.uniform(0, 5, 3)
    ours, diagram = timed(lambda: qr.phase_diagram(patterns, temperatures, drives, workers=1))
    theirs, swings = timed(
        lambda: [
            [widest_swing(qr.PottsNetwork.limit(patterns, temperature=t, drive=d)) for d in drives]
            for t in temperatures
        ],
        1,
    )
    difference = abs(diagram.amplitude.fillna(0).values - swings).max()
    work = f"phase diagram, {patterns} pattern(s), 15 points"
    ratio_row(work, "SciPy `solve_ivp`", theirs, ours, difference, 5e-3)


def main():
    ratio_header()
    for sites, drive in ((5, 0.5), (6, 0.5), (5, 2.0)):
        lindblad(sites, drive)
    for patterns in (1, 2):
        phases(patterns)
    grid = np.linspace(0.05, 2.5, 64), np.linspace(0, 5, 64)
    seconds, _ = timed(lambda: qr.phase_diagram(2, *grid), 1)
    print(f"\n64 x 64 points with two patterns, on all cores: {duration(seconds)}")
