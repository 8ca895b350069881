import numpy as np
import pytest
import torch

from fer3dnet.core.blending import Blender, smooth_fields, weighted_sums
from fer3dnet.core.draws import Draws
from fer3dnet.core.hardware import CPU
from fer3dnet.synthesis import WideMixing
from fer3dnet.synthesis.trios import count_trios, random_trios
from fer3dnet.synthesis.wide import TERMS
from tests.mixing import fitted, mixed, training_faces

PLACES = np.array([[10.0, 0], [-10, 0], [10, 1], [10, 70]])
PLAIN = {
    "identity": 1,
    "own_acting": 1,
    "any_acting": 0,
    "weakest_mm": 99,
    "strongest": 1,
    "regional": 0,
}


def people(emotions, acting=0, **changes):
    """Forty people, each an identity plus an offset for each emotion, which they act their way."""
    rng, acted = np.random.default_rng(0), (np.array(emotions) != "neutral")[:, None, None]
    identities = rng.normal(size=(40, 1, 2, 4))
    offsets = rng.normal(0, 5, (len(emotions), 2, 4)) * acted
    values = identities + offsets + rng.normal(0, acting, (40, *offsets.shape)) * acted
    subjects = [f"{person:02d}" for person in range(40) for _ in emotions]
    real = training_faces(values.reshape(-1, 2, 4), emotions * 40, subjects, places=PLACES)
    return fitted(WideMixing(**PLAIN | changes), real), identities[:, 0], offsets


@pytest.mark.parametrize("emotions", [("neutral", "fear"), ("surprise", "anger", "fear")])
def test_new_faces_have_the_mean_and_the_spread_of_real_ones(emotions):
    wide, identities, offsets = people(emotions, regional=0.3)
    new = mixed(wide, 12_000)
    for label, emotion in enumerate(wide.faces.classes):
        own = new.input[new.label == label]
        mean = identities.mean(0) + offsets[emotions.index(emotion)]
        assert own.mean(0) == pytest.approx(mean, abs=0.07)
        assert own.std(0) == pytest.approx(identities.std(0), rel=0.08)


def test_expressions_range_from_a_size_in_mm_to_a_factor_and_neutral_stays():
    wide, identities, offsets = people(("neutral", "fear"), identity=0, weakest_mm=2, strongest=1.4)
    new = mixed(wide, 800)
    moved, real = (
        np.sqrt((o**2).sum(-2).mean(-1)) for o in (new.input - identities.mean(0), offsets[1])
    )
    assert moved[new.label == 0] == pytest.approx(0, abs=1e-4)
    assert np.quantile(moved[new.label == 1], [0, 1]) == pytest.approx([2, 1.4 * real], rel=0.05)


def test_neutral_faces_take_nothing_from_how_their_people_act():
    wide, identities, _ = people(("neutral", "fear"), acting=5, own_acting=0, any_acting=1)
    new = mixed(wide, 8000)
    assert new.input[new.label == 0].std(0) == pytest.approx(identities.std(0), rel=0.08)
    assert new.input[new.label == 1].std(0).mean() > 2 * identities.std()


def test_a_stretch_depends_on_its_seed_and_place_alone():
    wide = people(("neutral", "fear"))[0]
    first, later, other, again = (mixed(wide, 4, *at).input for at in [(), (4,), (0, 1), ()])
    assert np.array_equal(first, again)
    assert not np.allclose(first, later)
    assert not np.allclose(first, other)


def test_regional_blends_keep_near_places_together_and_free_far_ones():
    real = people(("neutral", "fear"))[0].faces
    blender, random = Blender(real, 0.5, 6), Draws(0, np.arange(8000), CPU)
    blends = blender.summed(torch.full((1, 1, 4), 2.0), [blender.draw(1, random)], random).numpy()
    assert blends.std() == pytest.approx(2, rel=0.08)
    assert np.corrcoef(blends[:, 0].T)[0] == pytest.approx([1, 1, 1, 0.5], abs=0.1)
    assert torch.equal(*smooth_fields(real, 12, 0).T[:2])


def test_a_mixed_face_follows_the_formula():
    changes = {"identity": 0.8, "own_acting": 0.5, "any_acting": 0.7, "strongest": 1.4}
    wide = people(("neutral", "anger", "fear"), acting=2, regional=0.3, **changes)[0]
    faces = wide.faces.values.view(40, 3, 2, 4)  # By person and class.
    means = faces.mean(0)
    acting = faces - means - (faces - means).mean(1, keepdim=True)
    fields = smooth_fields(wide.faces, 12, 0)

    def blend(variations, rows, normals, field):
        local, *whole = (a * variations[row] for row, a in zip(rows[0], normals[0], strict=True))
        return (0.7 / TERMS) ** 0.5 * sum(whole) + 0.3**0.5 * field * local

    for n, found in enumerate(mixed(wide, 12).input):
        random, label = Draws(0, np.array([n]), CPU), n % 3
        person = int(wide.faces.choose(torch.tensor([label]), random)) // 3
        strength = float(random.uniform(1, low=1, high=1.4))
        acts, looks = [(random.integers(k, TERMS + 1), random.normal(TERMS + 1)) for k in (120, 40)]
        field = fields[random.integers(len(fields))]
        slow = means[0] + strength * (means[label] - means[0] + 0.5 * acting[person, label])
        slow += 0.7 * min(strength, 1) * bool(label) * blend(acting.flatten(0, 1), *acts, field)
        slow += 0.8 * blend(faces[:, 0] - means[0], *looks, field)
        assert found == pytest.approx(slow.numpy(), abs=1e-4)


def test_weighted_sums_are_those_of_a_loop():
    torch.manual_seed(0)
    table, rows, weights = torch.randn(9, 2, 4), torch.randint(9, (5, 3)), torch.randn(5, 3)
    slow = [sum(weights[n, k] * table[rows[n, k]] for k in range(3)) for n in range(5)]
    torch.testing.assert_close(weighted_sums(table, rows, weights), torch.stack(slow))


def test_random_trios_are_distinct_and_never_repeat_a_person():
    subjects = np.array([0, 0, 1, 2, 2, 3])
    trios = random_trios(subjects, count_trios(subjects))
    assert len({*map(tuple, trios)}) == 12
    assert all(len({*people}) == 3 for people in subjects[trios])
