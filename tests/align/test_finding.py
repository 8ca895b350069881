"""Finding the one face in a scan, and refusing what holds none or two."""

import re

import numpy as np
import pytest
import trimesh

from fer3dnet import InputError, Scan, find_landmarks, read_scan, register_scan
from fer3dnet.align import search
from fer3dnet.align.pieces import pieces_of
from fer3dnet.core.mesh import transformed
from fer3dnet.headmodel.gnm import load_gnm
from fer3dnet.headmodel.similarity import difference, placement, similarity
from fer3dnet.raster.splat import splat_depth
from fer3dnet.simulate.clutter import hand, joined, shoulders
from tests.faces import bare, miss_mm, scanned, turned, without
from tests.helpers import height_field


@pytest.fixture(scope="module")
def scan():
    return scanned("happiness")


@pytest.fixture(scope="module")
def found(scan):
    return find_landmarks(scan)


@pytest.mark.parametrize("seed", range(5))
def test_a_similarity_is_recovered_from_points_and_ignores_those_without_weight(seed):
    rng = np.random.default_rng(seed)
    pose = placement(
        turned("xyz", rng.uniform(-180, 180, 3)), rng.normal(0, 99, 3), rng.lognormal()
    )
    source = rng.normal(size=(9, 3))
    target = np.r_[transformed(source[:8], pose), [[1e3, 0, 0]]]
    assert similarity(source, target, np.r_[rng.uniform(1, 2, 8), 0]) == pytest.approx(pose)
    assert difference(pose, pose @ placement(turned("y", 20), 5, np.e)) == pytest.approx((20, 1))
    assert np.linalg.det(similarity(source, -source)) > 0


def test_a_sparse_cloud_is_drawn_closed_and_hides_what_lies_behind_it():
    y, x = np.mgrid[0:21:2, 0:21:2].reshape(2, -1)
    behind = np.c_[np.mgrid[:21, :21].reshape(2, -1).T, np.full(441, -90)]
    depth = splat_depth(np.r_[np.c_[x, y, x / 2], behind].astype("f4"), 21, 21, 20.0)
    assert depth[2:-2, 2:-2] == pytest.approx(np.tile(np.arange(2, 19) / 2, (17, 1)))


def test_pieces_are_told_apart_however_far_the_outliers_lie():
    rng = np.random.default_rng(0)
    boxes = rng.random((6000, 3)) * [1, 1, 0], rng.random((3000, 3)) * [0.5, 0.5, 0] + 3
    pieces = pieces_of(np.r_[*boxes, rng.normal(size=(90, 3)) * np.geomspace(50, 1e7, 90)[:, None]])
    assert [piece.count for piece in pieces] == pytest.approx([6000, 3000], rel=0.02)
    assert pieces[1].sample.mean(0) == pytest.approx([3.25, 3.25, 3], abs=0.02)


@pytest.mark.parametrize("unit", [1000, 25.4, 1.3, 7.77, 1e-3])
def test_the_unit_makes_no_difference(scan, found, unit):
    assert find_landmarks(Scan(scan.vertices / unit, scan.triangles)) * unit == pytest.approx(
        found, abs=0.01
    )


@pytest.mark.parametrize(
    "degrees", [(90, 0, 0), (180, 0, 0), (0, 0, 90), (170, 25, 40), (45, 135, 45)]
)
def test_a_face_is_found_in_any_orientation_and_place(scan, found, degrees):
    turn = turned("xyz", degrees)
    moved = find_landmarks(Scan(scan.vertices @ turn + 1500, scan.triangles[:, ::-1]))
    assert miss_mm((moved - 1500) @ turn.T, found) < 0.4


def test_a_shuffled_cloud_with_spikes_and_far_outliers_gives_the_same_face(scan, found):
    rng = np.random.default_rng(0)
    spiky = scan.vertices + np.outer(rng.random(len(scan.vertices)) < 0.003, [0, 0, 25])
    cloud = rng.permutation(np.r_[spiky, rng.normal(0, 1e5, (300, 3))])
    assert miss_mm(find_landmarks(cloud), found) < 0.6


def room(scan, wall_mm):
    """A depth camera's points, in metres: the face off centre, a body and a wall behind them."""
    y, x = np.mgrid[-0.4:0.4:150j, -0.55:0.55:200j].reshape(2, -1) * (wall_mm + 600)
    body = trimesh.Trimesh(*shoulders(np.random.default_rng(0))).subdivide().subdivide().vertices
    points = np.r_[scan.vertices, body[body[:, 2] > -130], np.c_[x + 200, y, 0 * x - wall_mm]]
    return (points - [200, 0, 600]) * [1, -1, -1] / 1000


@pytest.mark.parametrize("wall_mm", [150, 5000])
def test_a_face_is_found_in_a_whole_frame(scan, found, wall_mm):
    marks = find_landmarks(room(scan, wall_mm)) * [1000, -1000, -1000] + [200, 0, 600]
    assert miss_mm(marks, found) < 0.6


def test_two_faces_are_refused_with_their_positions(scan):
    other = scanned("neutral", seed=1, degrees=(0, 35, 0))
    shift = np.array([230, 40, -60])
    both = Scan(
        *joined([(scan.vertices, scan.triangles), (other.vertices + shift, other.triangles)])
    )
    with pytest.raises(InputError, match="two faces") as refusal:
        register_scan(both)
    tips = sorted(
        list(map(float, tip.split(","))) for tip in re.findall(r"\((.*?)\)", str(refusal.value))
    )
    assert np.abs(tips - np.array([scan.landmarks[30], other.landmarks[30] + shift])).max() < 5


def test_a_second_face_that_stands_out_of_a_wall_is_found(scan):
    y, x = np.mgrid[-400:400:4.0, -500:500:4.0].reshape(2, -1)
    wall = np.c_[x, y, 0 * x + scan.vertices[:, 2].min()]
    nearer = scan.vertices + np.array([250, 0, 400])
    with pytest.raises(InputError, match="two faces"):
        register_scan(np.r_[wall, scan.vertices, nearer])


def part_of_head(is_kept):
    gnm = load_gnm()
    return np.where(is_kept(*gnm.neutral.T)[:, None], gnm.neutral, np.nan), gnm.triangles


def egg_with_a_nose(x, y):
    return 90 * np.sqrt(1 - (x / 75) ** 2 - (y / 105) ** 2) + 24 * np.exp(
        -((x / 12) ** 2) - (y / 20) ** 2
    )


def solid(mesh):
    return mesh.vertices * 150, mesh.faces


NOT_FACES = {
    "cube": lambda: solid(trimesh.creation.box()),
    "fine cube": lambda: solid(trimesh.creation.box().subdivide_to_size(0.1)),
    "ball": lambda: solid(trimesh.creation.icosphere(3, 0.6)),
    "egg with a nose": lambda: height_field(egg_with_a_nose, 105, 3),
    "back of a head": lambda: part_of_head(lambda x, y, z: (z < -110) & (y > -90)),
    "ear": lambda: part_of_head(lambda x, y, z: (x > 60) & (np.hypot(y - 15, z + 115) < 45)),
    "hand": lambda: hand(np.random.default_rng(2)),
    "plane": lambda: height_field(lambda x, y: 0 * x, step=3),
    "hills": lambda: height_field(lambda x, y: 15 * np.sin(x / 14) * np.cos(y / 19), 100, 3),
    "noise": lambda: (np.random.default_rng(0).normal(0, 50, (2000, 3)),),
    "one place": lambda: (np.ones((500, 3)),),
    "line": lambda: (np.outer(np.arange(500), [1, 1, 0]),),
}


@pytest.mark.parametrize("name", NOT_FACES)
def test_what_is_not_a_face_is_refused(name, monkeypatch):
    monkeypatch.setattr(search, "MOST_CELLS", 600_000)  # Enough for each at the size of a head.
    with pytest.raises(InputError, match="not a face|no face|no points"):
        register_scan(Scan(*NOT_FACES[name]()))


def test_one_side_is_enough_but_neither_is_not(scan):
    x, y, _ = (scan.vertices - scan.landmarks[30]).T
    assert miss_mm(find_landmarks(without(scan, x > 12)), scan.landmarks) < 3
    with pytest.raises(InputError, match="too incomplete: neither side shows the mouth"):
        register_scan(without(scan, (np.abs(x) < 42) & (np.abs(y + 34) < 20)))


def test_landmarks_of_another_scan_do_not_mislead_the_search(scan, found):
    wrong = Scan(scan.vertices, scan.triangles, scan.landmarks + [40, -25, 60])
    assert miss_mm(register_scan(wrong).landmarks, register_scan(bare(scan)).landmarks) < 0.4


# The size of a millimetre in each file's unit, and the direction that is up in it.
REAL = {
    "menpo_james/james.obj": (1, [0, 1, 0]),
    "meshmonk/DemoFace_10K.obj": (1, [0, 1, 0]),
    "lee_perry_smith/LeePerrySmith.glb": (1 / 53, [0, 1, 0]),
    "hrtf_head/head.ply": (1, [0, 0, 1]),
    "pcl_person/person.pcd": (1e-3, [0, -1, 0]),
}


@pytest.mark.parametrize("name", REAL)
def test_real_heads_are_found_upright_and_at_their_size(real_data, name):
    (unit, up), transform = REAL[name], register_scan(read_scan(real_data / name)).transform
    assert 0.85 < unit * np.linalg.norm(transform[1, :3]) < 1.15
    assert transform[1, :3] @ up > 0.85 * np.linalg.norm(transform[1, :3])


def test_the_frames_of_a_real_depth_camera_agree_on_a_mannequins_face(real_data):
    faces = [register_scan(path) for path in sorted(real_data.glob("mannequin/*.ply"))[2:]]
    marks = [transformed(face.landmarks, face.transform) for face in faces]
    assert len(marks) == 6
    assert max(miss_mm(each, np.mean(marks, 0)) for each in marks) < 3
