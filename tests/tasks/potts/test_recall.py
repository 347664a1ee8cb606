import numpy as np
import pytest
from numpy.testing import assert_array_equal

import qrecall as qr

IMAGES = list(qr.sample_images().values())


def damaged(image, seed):
    rng = np.random.default_rng(seed)
    cue = np.where(rng.random(image.shape) < 0.3, rng.random(image.shape), image)
    cue[14:] = np.nan
    return cue


@pytest.mark.parametrize("options", [{}, {"method": qr.MeanField()}, {"drive": 0.1}])
def test_images_return_from_noise_and_a_missing_part(options):
    memory = qr.AssociativeMemory.from_images(IMAGES)
    for index, image in enumerate(IMAGES):
        recall = memory.recall(damaged(image, index), **options)
        assert recall.index == index
        assert_array_equal(recall.pattern, 2 * image)


def test_the_hebb_rule_loses_images_that_share_a_ground():
    memory = qr.AssociativeMemory.from_images(IMAGES, rule="hebb")
    assert None in [memory.recall(image).index for image in IMAGES]


def test_levels_stay_levels_beside_nan():
    memory = qr.AssociativeMemory.from_images([[[0, 1, 2]], [[2, 1, 0]]])
    assert memory.encode([[np.nan, 1, 2]]).tolist() == [None, 1, 2]
    assert memory.encode([[np.nan, 1, 0]]).tolist() == [None, 1, 0]
    memory = qr.AssociativeMemory.from_images([[[0, 0.5, 1]], [[1, 0.5, 0]]])
    assert memory.encode([[np.nan, 1.0, 0.5]]).tolist() == [None, 2, 1]


def test_strings_return_from_typos_and_gaps():
    words = ["reservoir", "resonator", "fermionic", "potential"]
    memory = qr.AssociativeMemory.from_strings(words)
    cues = ["res?rv0ir", "resonatar", "ferm?????", "?otentiel"]
    assert [memory.recall(cue).pattern for cue in cues] == words
    (ax,) = qr.plot_recall(memory, memory.recall(cues[0])).axes
    assert "".join(text.get_text() for text in ax.texts) == "res?rv?ir" + 2 * "reservoir"


@pytest.mark.parametrize("method", [qr.Exact(), qr.Aer(), qr.Trajectories()], ids=repr)
def test_small_memories_recall_on_the_quantum_methods(method):
    memory = qr.AssociativeMemory.from_strings(["abca", "cabb"])
    assert memory.recall("ab?a", method, drive=0.05, time=1).pattern == "abca"


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: qr.AssociativeMemory.from_strings(["ab", "abc"]), "one length.*pad"),
        (lambda: qr.AssociativeMemory.from_strings(["ab", "ba"]).recall("a"), "shape"),
        (lambda: qr.AssociativeMemory.from_strings(["ab", "ba"]).recall("??"), "one known"),
        (lambda: qr.AssociativeMemory.from_images([[[0, 255]]]), "divide 8-bit"),
        (lambda: qr.AssociativeMemory.from_images([[[0, 1], [1]]]), "equal length"),
        (lambda: qr.AssociativeMemory.from_images([[[0, 1]], [[1]]]), "one shape"),
        (lambda: qr.retrieval_curve(qr.PottsNetwork([[0, 1]]), [1.5]), r"\[0, 1\]"),
        (lambda: qr.storage_capacity(sites=10, load=[0.01]), "at least one pattern"),
        (lambda: qr.storage_capacity(sites=10**6), "GB of memory"),
    ],
)
def test_bad_input_is_refused(build, message):
    with pytest.raises(ValueError, match=message):
        build()


def test_retrieval_fails_where_the_cue_says_nothing():
    curve = qr.retrieval_curve(qr.PottsNetwork.random(20, 400, seed=0), [0.4, 2 / 3], trials=10)
    assert curve.median("realization")[0] == 1
    assert curve.median("realization")[1] < 0.3


@pytest.mark.parametrize(("levels", "published"), [(2, 0.138), (3, 0.414)])
def test_storage_capacity_is_just_above_the_infinite_networks(levels, published):
    result = qr.storage_capacity(levels, sites=800, trials=8)
    assert published < result.capacity < 1.35 * published
    assert qr.plot_retrieval(result).get_xlabel() == "load (patterns a site)"
