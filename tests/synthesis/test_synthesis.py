import tracemalloc
from collections import Counter
from itertools import combinations, permutations

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import xlogy

from fer3dnet import InputError, bending_energies
from fer3dnet.align.correspondence import template_mesh
from fer3dnet.align.landmark_net import load_landmark_net
from fer3dnet.core.cache import Cache
from fer3dnet.datasets.records import Record
from fer3dnet.datasets.registrar import Registrar
from fer3dnet.headmodel.template import build_template
from fer3dnet.synthesis import TrioMeans
from fer3dnet.synthesis.trios import count_trios, top_trios
from tests.mixing import fitted, mixed, training_faces


def printed_energies(faces):
    rows = []
    for source in faces.astype(np.float64):
        distances, affine = cdist(source, source), np.c_[np.ones(len(source)), source]
        system = np.block([[xlogy(distances**2, distances), affine], [affine.T, np.zeros((4, 4))]])
        bending = np.linalg.inv(system)[:-4, :-4]
        rows.append([np.trace(target.T @ bending @ target) for target in faces])
    return np.array(rows)


@pytest.fixture(scope="module")
def faces(sets):
    paths = sorted(sets.studio.rglob("*HA03*.wrl"))
    records = [Record(path, "", "happiness", 3, path.with_suffix(".bnd")) for path in paths]
    surfaces = map(Registrar(load_landmark_net(), Cache(), "guide"), records)
    return np.array([template_mesh(surface, build_template(2500)) for surface in surfaces])


@pytest.mark.parametrize("method", ["sparse", "dense"])
def test_energies_equal_the_printed_formula_on_small_inputs(method):
    rng = np.random.default_rng(0)
    points = rng.normal(0, 30, (60, 3)) + rng.normal(size=(4, 60, 3))
    assert np.allclose(bending_energies(points, method), printed_energies(points), 1e-6, 1e-8)


def test_the_sparse_factor_is_close_on_faces_and_exact_with_every_neighbour(faces):
    exact = printed_energies(faces[:2])
    assert np.allclose(bending_energies(faces[:2], "dense"), exact, 1e-5, 1e-5)
    assert np.allclose(bending_energies(faces[:2]), exact, 0.015, 1e-5)
    fewer = faces[:3, :1400]
    assert np.allclose(
        bending_energies(fewer, neighbours=1400), printed_energies(fewer), 1e-3, 1e-5
    )


@pytest.mark.parametrize("method", ["sparse", "dense"])
def test_affine_maps_cost_nothing(faces, method):
    mapped = faces[0] @ (np.eye(3) + np.random.default_rng(0).normal(0, 0.1, (3, 3))) + 40
    energies = bending_energies(np.array([faces[0], mapped, faces[1]]), method)
    assert energies[:2, :2].max() < 1e-6 * energies[0, 2]


def test_repeated_vertices_change_nothing(faces):
    some = faces[:2, :300]
    repeated = np.concatenate([some, some[:, :20]], axis=1)
    assert np.allclose(bending_energies(repeated), bending_energies(some), 1e-4)


@pytest.mark.parametrize(
    "points", [np.ones((2, 9, 3)), np.ones((9, 3)), np.full((2, 9, 3), np.nan)]
)
def test_degenerate_input_is_refused(points):
    with pytest.raises(InputError):
        bending_energies(points)


@pytest.mark.parametrize("seed", range(6))
def test_trio_selection_equals_brute_force(seed):
    rng = np.random.default_rng(seed)
    energies, subjects = rng.integers(0, 4 + 200 * seed, (14, 14)) * 6.0, rng.integers(0, 8, 14)
    valid = [trio for trio in combinations(range(14), 3) if len(set(subjects[list(trio)])) == 3]
    difference = {t: sum(energies[pair] for pair in permutations(t, 2)) / 6 for t in valid}
    assert count_trios(subjects) == len(valid)
    for count in (1, 20, 1000):
        expected = sorted(valid, key=lambda trio: -difference[trio])[:count]
        trios, found = top_trios(energies, subjects, count)
        assert list(map(tuple, trios.tolist())) == expected
        assert found.tolist() == [difference[trio] for trio in expected]


def test_selection_does_not_hold_every_candidate():
    tracemalloc.start()
    top_trios(np.random.default_rng(0).random((300, 300)), np.arange(300), 1000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * count_trios(np.arange(300)) / 4


@pytest.fixture(scope="module")
def synthetic(faces):
    labels, levels = ["fear"] * 8 + ["neutral"] * 5 + ["fear"] * 2, [2] * 8 + [None] * 5 + [3] * 2
    meshes = faces[np.arange(15) % 8, :600]
    real = training_faces(meshes.mT, labels, "abcdefgh" + "abcde" + "ab", levels, meshes=meshes)
    return fitted(TrioMeans(share=0.5, cap=15), real)


def test_groups_keep_their_share_up_to_the_cap_and_need_three_subjects(synthetic):
    assert [synthetic.facts(number)["level"] for number in range(20)] == [None] * 5 + [2] * 15
    assert np.bincount(synthetic.labels).tolist() == [5, 15]
    batch = mixed(synthetic, 4)
    assert np.allclose(batch.input, synthetic.faces.values[batch.sources].mean(1), atol=1e-4)


def test_unequal_groups_are_drawn_equally_and_any_stretch_can_be_had(synthetic):
    stream, trios = mixed(synthetic, 30).sources, synthetic.trios.tolist()
    drawn = Counter(map(trios.index, stream.tolist()))
    assert drawn == {trio: 3 if trio < 5 else 1 for trio in range(20)}
    assert np.array_equal(mixed(synthetic, 9, first=11).sources, stream[11:20])
    assert not np.array_equal(mixed(synthetic, 30, seed=1).sources, stream)


def test_dividing_trios_loses_and_repeats_none(synthetic):
    one, other = synthetic.divided(0.8, seed=0)
    assert np.bincount(one.labels).tolist() == [4, 12]
    assert sorted(one.trios.tolist() + other.trios.tolist()) == sorted(synthetic.trios.tolist())
