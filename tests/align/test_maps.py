from dataclasses import replace

import numpy as np
import pytest

from fer3dnet import Scan, read_scan
from fer3dnet.align.landmark_net import load_landmark_net
from fer3dnet.align.maps import CHANNELS, Mapper, MapSettings
from fer3dnet.align.pose import align_scan
from fer3dnet.align.register import register
from fer3dnet.align.rescan import rescanned
from fer3dnet.align.surface import GRID_X, GRID_Y, Surface
from fer3dnet.headmodel.template import build_template
from fer3dnet.render.hits import draw_hits
from fer3dnet.render.raster import draw_depth


@pytest.fixture(scope="module")
def mapper():
    settings = MapSettings(size=48, rescans=0, noise=0)
    return Mapper(settings, build_template(4000), load_landmark_net())


def test_hits_give_the_depth_that_the_z_buffer_does():
    rng = np.random.default_rng(0)
    pixels, triangles = rng.uniform(-5, 35, (60, 3)).astype("f4"), rng.integers(60, size=(20, 3))
    hits, weights = draw_hits(pixels, triangles, 30, 25)
    depth = np.where(hits < 0, np.nan, (pixels[triangles[hits], 2] * weights).sum(2))
    assert depth == pytest.approx(draw_depth(pixels, triangles, 30, 25), abs=1e-3, nan_ok=True)


def test_the_maps_of_a_stretched_template_on_a_ball(mapper):
    ball = np.sqrt(200**2 - GRID_X**2 - GRID_Y**2) - 200
    surface, vertices = Surface(ball, np.eye(4), 1), mapper.template.vertices
    plain, taller = (
        dict(zip(CHANNELS, mapper.draw(surface, vertices * [1, scale, 1]), strict=True))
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
    own, mirrored, other = (mapper(align_scan(each)) for each in scans)
    assert (np.abs(own - mirrored).mean((1, 2)) < 0.15 * np.abs(own - other).mean((1, 2))).all()


def test_a_rescan_has_faults_but_is_the_same_face(sets, mapper):
    surface = align_scan(read_scan(sets.mesh))
    marks = register(surface, mapper.template).vertices[:68]
    again = rescanned(replace(surface), marks, np.random.default_rng(1))
    inner = np.hypot(GRID_X, GRID_Y) < 60
    assert np.isnan(again.depth[inner]).sum() > np.isnan(surface.depth[inner]).sum()
    assert 0.05 < np.nanmedian(np.abs(again.depth - surface.depth)[inner]) < 2
