from dataclasses import replace

import numpy as np
import potts_oracles as oracles
import pytest
from figures import legend_texts
from numpy.testing import assert_allclose
from scipy.integrate import solve_ivp

import qrecall as qr
from qrecall.reservoirs.potts.settling.outcome import settle

IMAGES = list(qr.sample_images().values())


def capacity(load=(0.2, 0.4, 0.7, 1.5), **options):
    return qr.storage_capacity(3, 150, load, trials=4, **options)


@pytest.mark.parametrize("temperature", [0, 0.3])
def test_a_faint_drive_brings_no_gain(temperature):
    still, driven = (capacity(temperature=temperature, drive=drive) for drive in (0, 1e-6))
    assert 0.4 < still.capacity < 0.7
    assert driven.overlap.sel(load=1.5).max() < 0.5
    assert driven.capacity <= still.capacity
    assert not temperature or driven.capacity == pytest.approx(still.capacity.item(), rel=0.2)


def test_without_heat_any_drive_ends_in_dark_states():
    # Once its wrong levels differ, a site rests in (|best⟩ − |second⟩)/√2, which no jump leaves.
    net = qr.PottsNetwork.random(6, 40, seed=0, drive=0.05)
    late = qr.evolve(net, net.patterns[0], np.linspace(1500, 2000, 50), qr.MeanField(1e-5))
    outcome = settle(replace(net, drive=1e-6), net.patterns[0])
    for populations in (late.populations.mean(axis=0), outcome.populations.mean(axis=0)):
        assert np.median(populations.max(axis=1)) == pytest.approx(0.5, abs=0.05)


def test_capacity_does_not_depend_on_the_time_allowed():
    found = [capacity(temperature=0.3, time=time).capacity.item() for time in (100, 10_000)]
    assert found[0] == found[1]


def test_frozen_rates_do_not_pass_for_memory():
    frozen = capacity((1.0, 1.5, 4.0), method=qr.Classical(1, descent=False))
    assert frozen.overlap.sel(load=1.5).min() > 0.8
    assert (frozen.behaviour.sel(load=1.5) == "unsettled").all()
    assert np.isnan(frozen.capacity)


def test_capacity_is_judged_against_the_overlap_at_zero_load():
    given, chosen = (capacity(load, temperature=1.0, drive=0.1) for load in ([0.4], None))
    assert given.zero_load_overlap == pytest.approx(0.6797, abs=1e-3)
    assert 0 < given.capacity < 0.4
    assert chosen.capacity == pytest.approx(given.capacity.item(), rel=0.4)
    assert capacity([0.1], temperature=2.5).capacity == 0


def test_the_result_is_stored_whole(tmp_path):
    qr.save_results(result := capacity([0.1, 1.5]), tmp_path / "c.nc")
    assert qr.load_results(tmp_path / "c.nc").equals(result)
    qr.save_results(result.overlap, tmp_path / "c.csv")
    assert "settled" in (tmp_path / "c.csv").read_text()


@pytest.mark.parametrize(
    ("levels", "temperature", "drive"), [(2, 0.5, 0.1), (3, 1, 0), (4, 2, 0.05)]
)
def test_a_settled_state_is_where_the_equations_end(levels, temperature, drive):
    net = qr.PottsNetwork.limit(2, levels=levels, temperature=temperature, drive=drive)
    cue = net.mixture([0.7, 0.1])
    path = solve_ivp(oracles.mean_field_equations(net), (0, 300), cue.ravel() + 0j, rtol=1e-7).y
    outcome = settle(net, cue)
    assert outcome.behaviour == "settled"
    expected = np.einsum("iaa->ia", path[:, -1].reshape(cue.shape)).real
    assert_allclose(outcome.populations[0], expected, atol=1e-3)


def test_warm_retrieval_agrees_with_monte_carlo():
    net = qr.PottsNetwork.random(10, 500, seed=0, temperature=1.5)
    settled = qr.retrieval_curve(net, [0.2], trials=2)
    sampled = qr.retrieval_curve(net, [0.2], trials=2, time=100, method=qr.Classical(4))
    assert (sampled.behaviour == "settled").all()
    assert 0.8 < settled.max() < 0.97
    assert_allclose(settled, sampled, atol=0.02)


@pytest.mark.parametrize(
    ("patterns", "temperature", "drive", "longest", "behaviour"),
    [
        (1, 0.6, 1.0, None, "oscillating"),
        (2, 0.3, 0.3, None, "oscillating"),
        (1, 0.9, 4.5, None, "settled"),
        (1, 0.9, 4.5, 30, "unsettled"),
    ],
)
def test_a_cycle_is_told_from_a_slow_decay(patterns, temperature, drive, longest, behaviour):
    net = qr.PottsNetwork.limit(patterns, temperature=temperature, drive=drive)
    assert settle(net, net.mixture([0.9, 0.1][:patterns]), longest).behaviour == behaviour


@pytest.mark.parametrize("method", [None, qr.MeanField()])
def test_recall_does_not_read_one_instant_of_an_oscillation(method):
    memory = qr.AssociativeMemory.from_images(IMAGES)
    for time in (29.75, 30, 30.25):
        recall = memory.recall(IMAGES[0], method, drive=2, time=time)
        assert (recall.index, recall.behaviour) == (None, "unsettled")


def test_recall_says_what_became_of_the_cue():
    memory = qr.AssociativeMemory.from_strings(["abcabc", "cabbca"])
    held, hot = (memory.recall("abcab?", drive=0.05, temperature=t) for t in (0.8, 9))
    assert (held.pattern, held.index, held.behaviour) == ("abcabc", 0, "settled")
    assert (hot.pattern, hot.index, hot.behaviour) == ("??????", None, "settled")
    assert_allclose(hot.overlaps, 0)
    assert "unknown or undecided" in legend_texts(qr.plot_recall(memory, hot))
    cycling = qr.AssociativeMemory.from_strings(["abc" * 20]).recall(
        "abc" * 20, drive=1, temperature=0.5
    )
    assert (cycling.index, cycling.behaviour) == (None, "oscillating")


def test_free_energy_has_the_published_temperatures():
    found = qr.free_energy([0, 1.0, 2.1, 2.5])
    assert (found.T_m, found.T_c) == pytest.approx((2, 3 / (2 * np.log(2))), abs=1e-8)
    assert pytest.approx(2.1853, abs=1e-4) == found.T_M
    assert found.branch_overlap.notnull().sum("branch").values.tolist() == [3, 3, 3, 1]
    assert found.branch_overlap[0].values[[0, 3]] == pytest.approx([1, -0.5])
    two = qr.free_energy([0.5, 1.5], levels=2)
    assert (two.T_m, two.T_c, two.T_M) == (1, 1, 1)
    assert two.branch_overlap[0, 0] == pytest.approx(np.tanh(two.branch_overlap[0, 0].item() / 0.5))


@pytest.mark.parametrize("levels", [3, 4])
def test_the_unstable_branch_parts_the_two_basins(levels):
    limits = qr.free_energy(1, levels=levels)
    # Wu's critical point of the mean-field Potts model.
    assert limits.T_c == pytest.approx(levels * (levels - 2) / (2 * np.log(levels - 1)))
    found = qr.free_energy((limits.T_m + limits.T_c) / 2, levels=levels).squeeze("temperature")
    net = qr.PottsNetwork.limit(1, levels=levels, temperature=found.temperature.item())
    top, barrier = found.branch_overlap.values[:2]
    below, above = (
        qr.evolve(net, net.mixture([barrier + step]), 5000, qr.MeanField())
        for step in (-1e-3, 1e-3)
    )
    assert (below.overlaps.item(), above.overlaps.item()) == pytest.approx((0, top), abs=1e-5)
    held = above.populations[0, 0]
    expected = above.energy[0] + net.temperature * held @ np.log(levels * held)
    assert found.branch_free_energy[0] == pytest.approx(expected, abs=1e-6)


def test_too_many_levels_to_relax_are_read_but_not_called_settled(monkeypatch):
    monkeypatch.setattr("qrecall.reservoirs.potts.settling.outcome.MOST_DRIVEN_LEVELS", 2)
    memory = qr.AssociativeMemory.from_strings(["abcabc"])
    for method in (None, qr.MeanField()):
        recall = memory.recall("abcabc", method, drive=0.01)
        assert (recall.index, recall.behaviour) == (0, "unsettled")
