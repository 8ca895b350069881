import numpy as np
import pytest

from fer3dnet.synthesis.blending import Blender, smooth_fields
from fer3dnet.synthesis.trios import count_trios, random_trios
from fer3dnet.synthesis.wide import WideSet, WideSettings

PLACES = np.array([[10.0, 0], [-10, 0], [10, 1], [10, 70]])
SPREADS = {
    "identity": 1,
    "own_acting": 1,
    "any_acting": 0,
    "weakest_mm": 99,
    "strongest": 1,
    "regional": 0,
}


def people(emotions, **changes):
    """Forty people, each an identity plus the same offset for each emotion."""
    rng = np.random.default_rng(0)
    identities = rng.normal(size=(40, 1, 4, 2))
    offsets = (
        rng.normal(0, 5, (len(emotions), 4, 2)) * (np.array(emotions) != "neutral")[:, None, None]
    )
    faces = (identities + offsets).reshape(-1, 4, 2).astype(np.float32)
    subjects = tuple(np.repeat(np.arange(40), len(emotions)).astype(str))
    settings = WideSettings(vertices=1000, **SPREADS | changes)
    return WideSet(faces, PLACES, subjects, emotions * 40, settings), identities[:, 0], offsets


@pytest.mark.parametrize("emotions", [("neutral", "fear"), ("surprise", "anger", "fear")])
def test_new_faces_have_the_mean_and_the_spread_of_real_ones(emotions):
    wide, identities, offsets = people(emotions, regional=0.3)
    faces, labels = wide.mixed(0, 0, 12_000)
    assert np.ptp(np.bincount(labels)) == 0
    for label, emotion in enumerate(wide.classes):
        own, mean = faces[labels == label], identities.mean(0) + offsets[emotions.index(emotion)]
        assert own.mean(0) == pytest.approx(mean, abs=0.07)
        assert own.std(0) == pytest.approx(identities.std(0), rel=0.08)


def test_expressions_range_from_a_size_in_mm_to_a_factor_and_neutral_stays():
    wide, identities, offsets = people(("neutral", "fear"), identity=0, weakest_mm=2, strongest=1.4)
    faces, labels = wide.mixed(0, 0, 800)
    moved, real = (
        np.sqrt((o**2).sum(-1).mean(-1)) for o in (faces - identities.mean(0), offsets[1])
    )
    assert moved[labels == 0] == pytest.approx(0, abs=1e-4)
    assert np.quantile(moved[labels == 1], [0, 1]) == pytest.approx([2, 1.4 * real], rel=0.05)


def test_neutral_faces_take_nothing_from_how_their_people_act():
    wide, identities, _ = people(("neutral", "fear"), own_acting=0, any_acting=1)
    wide.faces[1::2] += np.random.default_rng(1).normal(0, 5, (40, 4, 2))
    faces, labels = wide.mixed(0, 0, 8000)
    assert faces[labels == 0].std(0) == pytest.approx(identities.std(0), rel=0.08)
    assert faces[labels == 1].std(0).mean() > 2 * identities.std()


def test_a_stretch_depends_on_its_seed_and_place_alone():
    wide = people(("neutral", "fear"))[0]
    first, later, other, again = (wide.mixed(*at, 4)[0] for at in [(0, 0), (0, 4), (1, 0), (0, 0)])
    assert np.array_equal(first, again)
    assert not np.allclose(first, later)
    assert not np.allclose(first, other)


def test_regional_blends_keep_near_places_together_and_free_far_ones():
    faces = np.zeros((8000, 4, 1), np.float32)
    Blender(PLACES, 1, 12, 0.5).add(faces, np.ones((1, 4, 1), "f4"), 2, 6, np.random.default_rng(0))
    assert faces.std() == pytest.approx(2, rel=0.08)
    assert np.corrcoef(faces[..., 0].T)[0] == pytest.approx([1, 1, 1, 0.5], abs=0.1)
    assert np.array_equal(*smooth_fields(PLACES, 12, 0).T[:2])


def test_random_trios_are_distinct_and_never_repeat_a_person():
    subjects = np.array([0, 0, 1, 2, 2, 3])
    trios = random_trios(subjects, count_trios(subjects))
    assert len({*map(tuple, trios)}) == 12
    assert all(len({*people}) == 3 for people in subjects[trios])
