import numpy as np
import pytest
import xarray as xr
from figures import legend_texts
from scipy.optimize import brentq

import qrecall as qr
from qrecall.tasks.potts import phases


def point(patterns, temperature, drive, **options):
    return qr.phase_diagram(patterns, temperature, drive, **options).squeeze()


@pytest.mark.parametrize(
    ("temperature", "drive", "overlap"), [(1.0, 0, 0.9923), (1.0, 0.1, 0.6797), (0.3, 0.3, 0.4708)]
)
def test_reference_retrieval(temperature, drive, overlap):
    assert point(1, temperature, drive).overlap == pytest.approx(overlap, abs=1e-4)


def test_reference_paramagnet_and_cycles():
    assert point(1, 1.5, 1.0).phase == "paramagnet"
    one, two = point(1, 0.8, 4.5), point(2, 0.3, 0.3)
    assert one.phase == "limit cycle"
    assert (one.cycle_minimum, one.cycle_maximum) == pytest.approx((-0.1405, 0.3505), abs=1e-4)
    assert (two.cycle_minimum, two.cycle_maximum) == pytest.approx((0.0577, 0.5141), abs=1e-4)
    assert two.correlation < -0.99


def test_amplitude_and_frequency_are_those_of_a_long_run():
    net, times = qr.PottsNetwork.limit(2, temperature=0.3, drive=0.3), np.linspace(500, 900, 20001)
    found = point(2, 0.3, 0.3)
    for overlap in qr.evolve(net, net.mixture([0.9, 0.1]), times, qr.MeanField()).overlaps.T:
        rising = times[1:][np.diff(np.sign(overlap - overlap.mean())) > 0]
        assert found.frequency == pytest.approx(1 / np.diff(rising).mean(), rel=1e-3)
        assert found.amplitude == pytest.approx(np.ptp(overlap) / 2, abs=1e-4)


def test_a_cycle_and_a_negative_state_coexist():
    assert point(1, 0.4, 1.0).limit_cycle & point(1, 0.4, 1.0).negative
    net = qr.PottsNetwork.limit(1, temperature=0.4, drive=1.0)
    end = qr.evolve(net, net.mixture([-0.4]), 500, qr.MeanField()).overlaps.item()
    assert end == pytest.approx(-0.48, abs=0.005)


def test_spinodal_temperatures():
    found = qr.phase_diagram(1, [1.999, 2.001, 2.185, 2.186], 0).squeeze()
    assert found.paramagnet.values.tolist() == [False, True, True, True]
    assert found.retrieval.values.tolist() == [True, True, True, False]
    two_levels = qr.phase_diagram(1, [0.995, 1.005], 0, levels=2).squeeze()
    assert two_levels.phase.values.tolist() == ["retrieval", "paramagnet"]


def test_free_energies_cross_at_the_critical_temperature():
    def excess(temperature):
        net = qr.PottsNetwork.limit(1, temperature=temperature)
        run = qr.evolve(net, net.patterns[0], 3000, qr.MeanField())
        held = run.populations[0, 0]
        return run.energy[0] + temperature * (held @ np.log(3 * held))

    assert brentq(excess, 2.05, 2.18) == pytest.approx(3 / (2 * np.log(2)), abs=1e-5)


def test_slow_decay_is_not_a_cycle_and_too_short_a_run_is_undecided():
    net = qr.PottsNetwork.limit(1, temperature=0.9, drive=4.5)
    late = qr.evolve(net, net.patterns[0], np.linspace(100, 102, 200), qr.MeanField()).overlaps
    assert np.ptp(late) > 0.01
    assert point(1, 0.9, 4.5).phase == "paramagnet"
    assert point(1, 0.9, 4.5, longest=20).phase == "undecided"


@pytest.mark.parametrize(("patterns", "temperature"), [(3, 1.0), (4, 1.0), (1, 0), (2, 1e-6)])
def test_more_patterns_and_no_heat(patterns, temperature):
    assert point(patterns, temperature, 0, longest=200).overlap > 0.99


def test_a_diagram_is_stored_and_drawn(tmp_path):
    diagram = qr.phase_diagram(1, [1.5, 0.5], [0, 1, 2])
    qr.save_results(diagram, tmp_path / "d.nc")
    stored = qr.load_results(tmp_path / "d.nc")
    assert stored.equals(diagram)
    assert "paramagnet" in legend_texts(qr.plot_phases(stored))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((1, [1, -1], 0), r"temperature\[1\] is -1"),
        ((0, 1, 0), "at least 1"),
        ((7, 1, 0), "up to 729"),
    ],
)
def test_bad_grids_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        qr.phase_diagram(*arguments)


def test_a_fixed_point_with_a_small_basin_is_found():
    found = point(2, 0.3, 1.0)
    assert found.phase == "retrieval + limit cycle"
    net = qr.PottsNetwork.limit(2, temperature=0.3, drive=1.0)
    end = qr.evolve(net, net.mixture([0.15, 0.05]), 1000, qr.MeanField()).overlaps
    assert found.overlap == pytest.approx(end.max(), abs=1e-4)


def test_cold_classical_retrieval_is_decided():
    found = qr.phase_diagram(2, [0, 0.05, 0.1, 0.2, 0.3], 0)
    assert (found.phase == "retrieval").all()
    assert found.overlap.min() > 0.999


def test_a_symmetric_mixture_is_not_retrieval():
    found = point(2, 0.15, 1.0)
    assert (found.phase, found.retrieval) == ("mixture + limit cycle", False)
    net = qr.PottsNetwork.limit(2, temperature=0.15, drive=1.0)
    (end,) = qr.evolve(net, net.mixture([0.2, 0.1]), 3000, qr.MeanField()).overlaps
    assert end[0] == pytest.approx(end[1], abs=1e-4)
    assert end[0] > 0.1
    assert qr.plot_phases(qr.phase_diagram(2, 0.15, 1.0)).axes


def test_attractors_are_followed_from_neighbours_in_any_order(monkeypatch):
    whole = qr.phase_diagram(1, [0.5, 0.6], [0.8, 0.9, 1.0])
    survey = phases.survey

    def blind_but_for_a_corner(network, starts, longest):
        corner = (network.temperature, network.drive) == (0.5, 0.8)
        return survey(network, starts if corner else starts[4:5], longest)

    monkeypatch.setattr(phases, "survey", blind_but_for_a_corner)
    assert not point(1, 0.6, 1.0).limit_cycle
    followed = qr.phase_diagram(1, [0.6, 0.5], [1.0, 0.8, 0.9]).sortby(["temperature", "drive"])
    xr.testing.assert_allclose(followed, whole, atol=1e-4)
