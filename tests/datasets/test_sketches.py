import numpy as np

from fer3dnet import Scan
from fer3dnet.datasets.copies import recognised, sketches
from fer3dnet.headmodel.model import load_head_model


def sketched(clouds):
    return [each for points in clouds for each in sketches(Scan(points))]


def test_heads_on_one_mesh_are_told_apart_and_their_rounded_copies_are_not():
    model, rng = load_head_model(), np.random.default_rng(0)
    some = rng.permutation(len(model.neutral))[:468]
    weights = rng.normal(0, 0.1, (2000, len(model.identity)))
    heads = model.neutral[some] + np.tensordot(weights, model.identity[:, some], 1)
    known, rounded = sketched(heads[:1000]), sketched(heads.round(3))
    assert recognised(rounded, known) == {*rounded[:1000]}


def test_depth_frames_of_one_room_are_told_apart_by_their_faces():
    y, x = np.mgrid[-240:240, -320:320] / 525
    bulge = np.sqrt(np.maximum(0, 1 - (x / 0.075) ** 2 - (y / 0.1) ** 2))
    depths = (np.where(bulge, 1000 - mm * bulge, 3000) for mm in (60, 61))
    one, other = (sketched([np.dstack([x * z, y * z, z]).reshape(-1, 3)]) for z in depths)
    assert not recognised(one, other)


def test_a_copy_is_known_though_rounding_has_merged_close_vertices():
    points = np.random.default_rng(0).normal(0, 40, (1000, 3))
    points = np.r_[points, points[:50] + 1e-5]
    assert recognised(sketched([points.round(3)]), sketched([points]))


def test_a_sketch_means_what_it_did_in_format_5():
    points = 50 * np.sin(np.arange(300.0) ** 2).reshape(-1, 3)
    stored = "sketch 100 9402 2282 6208 1210 444 2044 -7972 -2384 -102 1203 -1398 -1233"
    assert recognised(sketched([points]), [stored])


def test_a_single_point_has_no_sketch():
    assert not sketched([np.ones((5, 3))])
