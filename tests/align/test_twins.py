"""Registration's fast parts, each beside a slow and obvious twin."""

import numpy as np
import pytest
import torch
from scipy import ndimage
from scipy.spatial import Delaunay
from torch import nn

from fer3dnet.align import fit
from fer3dnet.align.cloud import frontal_triangles
from fer3dnet.align.layers import Layer, packed
from fer3dnet.align.prior import shape_prior
from fer3dnet.align.surface import draw_surface
from fer3dnet.core.mesh import grid_triangles
from fer3dnet.raster.filters import blurred, dilated
from fer3dnet.raster.project import in_view, projected
from fer3dnet.scans.grid import organised_triangles
from fer3dnet.scans.vrml import parse_vrml


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("shape", [(30, 41), (2, 3)])
def test_the_filters_agree_with_scipys(rng, shape):
    image = rng.normal(size=shape).astype("f4")
    for width in (0, 0.1, 0.9, 3):
        slow = ndimage.gaussian_filter(image, width, mode="nearest", truncate=3)
        assert blurred(image, width) == pytest.approx(slow, abs=1e-6)
    image[image < 0] = -np.inf
    assert np.array_equal(dilated(image, 5), ndimage.maximum_filter(image, 5))


def test_a_folded_layer_follows_training_and_loading():
    torch.manual_seed(0)
    layer, other, features = Layer(3, 4, 2), Layer(3, 4, 2).eval(), torch.randn(2, 3, 8, 8) + 1
    names = set(layer.state_dict())
    for _ in range(2):
        layer.train()(features).square().sum().backward()
        torch.optim.SGD(layer.parameters(), 0.01).step()
        other.load_state_dict(layer.eval().state_dict())
        slow = nn.Sequential(*layer)(features)
        torch.testing.assert_close(layer(features), slow)
        torch.testing.assert_close(other(features), slow)
    assert set(layer.state_dict()) == names


def test_packing_is_torchs_pixel_unshuffle():
    images = torch.arange(2 * 3 * 4 * 6.0).reshape(2, 3, 4, 6)
    assert torch.equal(packed(list(images.unbind(1))), nn.PixelUnshuffle(2)(images))


def test_the_points_in_view_are_those_that_project_onto_the_image(rng):
    points, matrix = rng.normal(0, 9, (500, 3)), rng.normal(size=(4, 4))
    pixels = projected(points, matrix, -5.0, 8.0)
    inside = ((pixels[:, :2].round() >= 0) & (pixels[:, :2].round() < [12, 7])).all(1)
    found, numbers = in_view(points, matrix, -5.0, 8.0, 7, 12)
    assert numbers.tolist() == np.flatnonzero(inside).tolist() != []
    assert found == pytest.approx(pixels[inside])


def test_a_smooth_grid_with_holes_is_joined_like_any_other_grid(rng):
    seen, grid = rng.random((19, 21)) < 0.8, np.dstack([*np.mgrid[:19, :21], np.ones((19, 21))])
    slow = np.flatnonzero(seen)[grid_triangles(seen)[:, ::-1]]
    assert np.array_equal(organised_triangles(grid, seen), slow)


@pytest.mark.parametrize("comment", ["", "# ] point [ 7 7 7\n"])
def test_skipping_a_textures_lists_leaves_the_mesh_as_it_is(comment):
    text = f"""#VRML V2.0 utf8
    Shape {{ geometry IndexedFaceSet {{
        texCoord TextureCoordinate {{ point [ 0 0, {comment} 1 0, 0 1 ] }}
        texCoordIndex [ 0 {comment} 1 2 -1 ]
        coord Coordinate {{ point [ 1 1 1, 2 1 1, 1 2 1 ] }} coordIndex [ 2 0 1 -1 ]
    }} }}""".encode()
    fast, slow = (parse_vrml(text, texture) for texture in (False, True))
    assert np.array_equal(fast.vertices, slow.vertices)
    assert fast.triangles.tolist() == slow.triangles.tolist() == [[2, 0, 1]]


@pytest.mark.parametrize("step_mm", [0.7, 1.5, 4])
def test_a_cloud_gives_the_surface_that_delaunays_triangles_give(rng, step_mm):
    flat = np.mgrid[-40:40:step_mm, -40:40:step_mm].reshape(2, -1).T
    x, y = (flat + rng.uniform(-0.3, 0.3, flat.shape) * step_mm).T
    points, pose = np.c_[x, y, 8 * np.sin(x / 12) * np.cos(y / 15)], np.eye(4)
    fast, slow = (
        draw_surface(points, triangles, pose)[90:150, 66:126]
        for triangles in (frontal_triangles(points, pose), Delaunay(points[:, :2]).simplices)
    )
    assert np.abs(fast - slow).max() < 0.05 + 0.02 * step_mm**2  # The other diagonal of a square.
    assert np.abs(fast - slow).mean() < 0.02


def test_the_priors_shifts_are_the_sum_of_its_modes(rng):
    prior, vertices = shape_prior(), np.arange(0, 6000, 50)
    modes = prior.modes_at(vertices)
    weights = rng.normal(size=modes.shape[2]).astype("f4")
    assert prior.shifts(weights)[vertices] == pytest.approx(modes @ weights, abs=1e-3)


def test_the_closest_cell_is_the_closest_of_all_within_reach(rng):
    depth = rng.normal(0, 3, (30, 30)).astype("f4")
    depth[rng.random(depth.shape) < 0.2] = np.nan
    rows, cols = np.mgrid[:30, :30]
    for x, y, z in rng.uniform([6, 6, -6], [23, 23, 6], (300, 3)):
        distances = np.linalg.norm([cols - x, rows - y, depth - z], axis=0)
        distances[np.maximum(abs(cols - round(x)), abs(rows - round(y))) > 5] = np.nan
        assert fit._closest_cell(depth, x, y, z) == divmod(np.nanargmin(distances), 30)
