"""A refusal's advice, taken literally, leads to the right values."""

import re

import numpy as np
import pytest
from devices import line
from kinds import X0
from numpy.testing import assert_allclose
from qiskit_aer.primitives import SamplerV2

import qrecall as qr

INPUTS = [0.2, 0.9]
DEVICE = line(6, noise_info=False)
FERMIONS = qr.Reservoir.random("fermion", 2, seed=1, dt=1.0)
BOSONS = qr.Reservoir.random("boson", 2, seed=1, dt=0.3)


def refusal(use, *arguments, **options):
    with pytest.raises((ValueError, TypeError)) as caught:
        use(*arguments, **options)
    return str(caught.value)


def features(model, method=None):
    return qr.simulate(model, INPUTS, method).features


def suggested_levels(text):
    return int(re.search(r"for example levels=(\d+)", text)[1])


@pytest.mark.parametrize(
    "options", [{}, {"input": qr.Inject("coherent", scale=0.3)}, {"input": qr.Inject("mixed")}]
)
def test_free_bosons_are_sent_to_beam_splitters(options):
    model = BOSONS.replace(**options)
    assert "the synthesis Compact()" in refusal(qr.to_circuit, model, INPUTS, qr.Trotter())
    assert "Compiled(Compact())" in refusal(features, model, qr.Shots(10**8))
    found = features(model, qr.Shots(10**8, qr.Compiled(qr.Compact())))
    assert_allclose(found, features(model), atol=1e-3)


@pytest.mark.parametrize("method", [qr.Shots(10**8), qr.Compiled(qr.Compact(levels=4))])
@pytest.mark.parametrize(
    "options",
    [{"input": qr.Drive([X0])}, {"input": qr.Inject("coherent", scale=1.5), "dephasing": 0.1}],
)
def test_other_bosons_are_told_levels_that_hold_their_inputs(options, method):
    model = qr.Reservoir("boson", [[0.5]], 0.3, **options)
    text = refusal(features, model, method)
    assert not re.search(r"Exact|Compact\(", text)
    cut = model.replace(levels=suggested_levels(text))
    for taken in qr.Shots(10**8), qr.Compiled(qr.Compact(tolerance=1e-3)):
        assert_allclose(features(cut, taken), features(model), atol=0.01)


def test_trajectories_say_whether_exact_has_room():
    small, large = (qr.Reservoir.random("fermion", n, seed=1, interaction=1.0) for n in (2, 40))
    assert refusal(features, small, qr.Trajectories()).endswith("use Exact")
    assert refusal(features, large, qr.Trajectories()).endswith("use Exact, with fewer sites")
    assert np.isfinite(features(small, qr.Exact())).all()


def test_noisy_trajectories_with_ancillas_have_two_ways_out():
    lossy = FERMIONS.replace(loss=0.2)
    text = refusal(features, lossy, qr.Trajectories(backend=DEVICE))
    assert re.search(r"leave out the noise.*Compiled\(Compact\(\), backend\)", text)
    for method in qr.Trajectories(2000), qr.Compiled(qr.Compact(), DEVICE):
        assert_allclose(features(lossy, method), features(lossy), atol=0.03)


@pytest.mark.parametrize(
    "options", [{"statistics": "qubit"}, {"loss": 0.2}, {"observables": "x"}], ids=str
)
def test_a_simulator_that_cannot_predict_is_left_out(options):
    model = FERMIONS.replace(**options)
    job = qr.Experiment(model, INPUTS, DEVICE, window=None)
    text = refusal(job.predict, simulator=qr.Trajectories())
    assert text.endswith("leave simulator out")
    assert "Exact" not in text
    assert_allclose(job.predict(average=True).features, features(model), atol=1e-6)


def test_a_loaded_experiment_is_built_again_and_still_reads_its_results(tmp_path):
    def built():
        return qr.Experiment(FERMIONS, INPUTS, DEVICE, window=None)

    built().save(tmp_path / "job")
    loaded = qr.Experiment.load(tmp_path / "job")
    assert "the arguments that Experiment was given" in refusal(loaded.predict)
    assert [c.name for c in built().circuits()] == [c.name for c in loaded.circuits()]
    assert_allclose(built().predict(average=True).features, features(FERMIONS), atol=1e-9)


@pytest.mark.parametrize("method", [qr.Exact(), qr.Trajectories(32)])
def test_gates_start_from_a_state_by_feeding_its_inputs(method):
    state = qr.simulate(FERMIONS, INPUTS[:1], method).state
    for text in (
        refusal(qr.to_circuit, FERMIONS, INPUTS[1:], initial=state),
        refusal(qr.Experiment, FERMIONS, INPUTS[1:], DEVICE, initial=state),
    ):
        assert "put that run's inputs before these" in text
    job = qr.Experiment(FERMIONS, INPUTS, DEVICE, window=None)
    assert_allclose(job.predict(average=True).features[1], features(FERMIONS)[1], atol=1e-9)


@pytest.mark.parametrize("measured", [FERMIONS, qr.Reservoir("qubit", [[1.0]]), BOSONS])
def test_a_stream_gets_the_measurement_that_it_is_told_to(measured):
    advice = {"measurement": qr.Measurement(), "observables": ["occupations", "correlations"]}
    text = refusal(qr.Experiment, measured, INPUTS, DEVICE, protocol="online")
    assert 'measurement=Measurement(), observables=["occupations", "correlations"]' in text
    model = measured.replace(**advice)
    job = qr.Experiment(model, INPUTS, DEVICE, protocol="online")
    assert_allclose(job.predict(average=True).features, features(model), atol=1e-6)


def test_a_large_network_is_offered_only_what_has_room():
    alike, mixed = (qr.PottsNetwork.random(p, n, seed=0, drive=0.5) for p, n in [(1, 9), (3, 50)])
    for network in alike, mixed:
        rates, state = (
            refusal(use, qr.PottsNetwork(network.patterns, 0, 0.5))
            for use in (qr.relaxation_rates, qr.stationary_state)
        )
        assert ("symmetric=True" in rates) == ("temperature above 0" in state) == (network is alike)
        assert "MeanField()" in state
        assert qr.evolve(network, network.patterns[0], [0.01], qr.MeanField()).overlaps[0, 0] > 0.99


@pytest.mark.parametrize("use", [qr.stationary_state, qr.relaxation_rates, qr.lindblad_operators])
def test_a_function_with_no_method_sends_the_limit_to_a_finite_network(use):
    text = refusal(use, qr.PottsNetwork.limit(1))
    assert re.match(f"{use.__name__} takes a finite network.*PottsNetwork.random", text)
    use(qr.PottsNetwork.random(1, 2, seed=0, temperature=0.8))


@pytest.mark.parametrize("forth", [True, False])
@pytest.mark.parametrize("on_device", [True, False])
def test_an_estimator_whose_method_changes_is_told_how_to_go_on(on_device, forth, tmp_path):
    sampler = SamplerV2(seed=0, options={"backend_options": {"method": "density_matrix"}})
    device = qr.Device(DEVICE, sampler, 100, shots=2000, window=None, store=tmp_path)
    other = device if on_device else qr.Trajectories(2000)
    first, second = (None, other) if forth else (other, None)
    model = qr.ReservoirTransformer(FERMIONS, method=first, warmup=1).fit([[0], [1]])
    later = [[0.7], [0.2]]
    assert "continues=False or fit" in refusal(model.set_params(method=second).transform, later)
    exact = qr.ReservoirTransformer(FERMIONS, warmup=1, continues=False).fit([[0], [1]])
    found = model.set_params(continues=False).transform(later)
    assert_allclose(found, exact.transform(later), atol=0.05)
