from dataclasses import replace

import numpy as np
import pytest
from scipy.ndimage import map_coordinates

from fer3dnet import Scan, read_scan
from fer3dnet.align.landmark_net import load_landmark_net
from fer3dnet.align.register import register
from fer3dnet.align.surface import GRID_X, GRID_Y, TIP_COL, TIP_ROW, Surface
from fer3dnet.encoders.mapper import BOTTOM_MM, GEOMETRY, TOP_MM, Mapper
from fer3dnet.headmodel.face import face_model
from fer3dnet.headmodel.template import build_template
from fer3dnet.raster.hits import draw_hits
from fer3dnet.raster.zbuffer import draw_depth, filled
from fer3dnet.training.rescan import rescanned
from tests.faces import scanned


@pytest.fixture(scope="module")
def mapper():
    return Mapper(build_template(4000), 48, symmetric=True, texture=False)


def test_hits_give_the_depth_that_the_z_buffer_does():
    rng = np.random.default_rng(0)
    pixels, triangles = rng.uniform(-5, 35, (60, 3)).astype("f4"), rng.integers(60, size=(20, 3))
    hits, weights = draw_hits(pixels, triangles, 30, 25)
    depth = np.where(hits < 0, np.nan, (pixels[triangles[hits], 2] * weights).sum(2))
    assert depth == pytest.approx(draw_depth(pixels, triangles, 30, 25), abs=1e-3, nan_ok=True)


def slow_maps(mapper, surface):
    """Both halves of the seven maps before they are pooled, and how well each place was seen."""
    template, (hits, weights) = mapper.template, mapper._hits
    points, resting = (
        (weights[..., None] * vertices[template.triangles[hits]]).sum(2)
        for vertices in (template.carry(surface.fitted), template.vertices)
    )
    depth, flat = filled(surface.depth), points.reshape(-1, 3)
    rise, run = np.gradient(depth)
    across, up = -np.array([run, rise]) / np.sqrt(1 + run**2 + rise**2)
    curvature = np.tanh(10 * (np.gradient(across, axis=1) + np.gradient(up, axis=0)))
    at = points[..., 1] + TIP_ROW, points[..., 0] + TIP_COL
    z, *detail = (map_coordinates(image, at, order=1) for image in (depth, across, up, curvature))
    shifts = np.dstack([points[..., :2], z]) - resting
    steps = -np.gradient(points[..., 1], axis=0) * len(points) / (TOP_MM - BOTTOM_MM)
    seen = (2 * surface.seen_at(flat).reshape(*z.shape, 1) - 1).clip(0) ** 2 + 0.01
    return np.dstack([shifts, *detail, np.sqrt(steps.clip(0, 12)) - 1]), seen


def pooled(fine, shown):
    rows, cols = shown.shape
    return np.moveaxis(fine.reshape(rows, 2, cols, 2, -1).mean((1, 3)), 2, 0) * shown


@pytest.mark.parametrize("degrees", [0, 50])
def test_the_maps_equal_their_slow_twin(mapper, degrees):
    surface = register(scanned("surprise", degrees=(0, degrees, 0)))
    fine, seen = slow_maps(mapper, surface)
    other, other_seen = fine[:, ::-1] * [-1, 1, 1, -1, 1, 1, 1], seen[:, ::-1]
    mean = (seen * fine + other_seen * other) / (seen + other_seen)
    assert mapper(surface) == pytest.approx(pooled(mean[:, 48:], mapper.shown), abs=2e-3)

    whole = replace(mapper, symmetric=False)
    both_seen = pooled(np.minimum(seen, other_seen), whole.shown)[0] > 1.009
    assert both_seen.sum() > 100
    own = pooled(fine, whole.shown)[:, both_seen]
    assert whole(surface)[:, both_seen] == pytest.approx(own, abs=0.02)


def test_the_maps_of_a_stretched_template_on_a_ball(mapper):
    ball = np.sqrt(200**2 - GRID_X**2 - GRID_Y**2) - 200
    surface = Surface(ball, np.isfinite(ball), np.eye(4), face_model().neutral, 0, 0, 0, 1)
    plain, taller = (
        dict(
            zip(
                GEOMETRY,
                mapper(replace(surface, fitted=surface.fitted * np.float32([1, scale, 1]))),
                strict=True,
            )
        )
        for scale in (1, 1.21)
    )
    x, y = mapper.places[10, 12]  # On the brow, which an open jaw does not move.
    at = {name: values[10, 12] for name, values in plain.items()}
    assert [at["x shift"], at["y shift"], at["stretch"]] == pytest.approx([0, 0, 0], abs=0.01)
    assert [at["normal x"], at["normal y"]] == pytest.approx([x / 200, y / 200], abs=1e-3)
    assert at["curvature"] == pytest.approx(np.tanh(10 * 2 / 200), abs=2e-3)
    assert [taller[name][10, 12] for name in ("y shift", "stretch")] == pytest.approx(
        [0.21 * y, 0.1], abs=0.02
    )
    assert not plain["normal x"][~mapper.shown].any()
    assert mapper.shown[4:40, :12].all()


def test_a_mirror_image_has_nearly_the_same_maps(sets, mapper):
    scan = read_scan(sets.mesh)
    neutral = read_scan(next(sets.mesh.parent.glob("*NE00*.wrl")))
    scans = scan, Scan(scan.vertices * [-1, 1, 1], scan.triangles), neutral
    own, mirrored, other = (mapper(register(each)) for each in scans)
    assert (np.abs(own - mirrored).mean((1, 2)) < 0.15 * np.abs(own - other).mean((1, 2))).all()


def test_the_maps_ignore_the_side_that_was_not_seen(mapper):
    surface = register(scanned("happiness"))
    spoilt = np.where(GRID_X > 12, surface.depth + 3 * np.sin(GRID_Y / 2), surface.depth)
    one_sided = replace(surface, seen=GRID_X < 12)
    changes = [
        np.abs(mapper(replace(each, depth=spoilt)) - mapper(each)).mean()
        for each in (one_sided, surface)
    ]
    assert changes[0] < 0.05 * changes[1]


def test_a_turned_face_has_nearly_the_maps_of_a_frontal_one(mapper):
    scans = scanned("happiness"), scanned("happiness", degrees=(0, 50, 0)), scanned("anger")
    own, turned, other = (mapper(register(each)) for each in scans)
    assert np.abs(own - turned)[3:].mean() < 0.5 * np.abs(own - other)[3:].mean()


def test_a_rescan_has_faults_but_is_the_same_face(sets):
    surface = register(read_scan(sets.mesh))
    again = [
        rescanned(surface, load_landmark_net(), np.random.default_rng(seed)) for seed in range(4)
    ]
    inner = np.hypot(GRID_X, GRID_Y) < 60
    assert min(each.seen[inner].mean() for each in again) < surface.seen[inner].mean() - 0.01
    for each in again:
        assert 0.02 < np.median(np.abs(each.depth - surface.depth)[inner]) < 2
