import numpy as np
import pytest
from scipy import sparse
from scipy.ndimage import center_of_mass
from scipy.sparse.linalg import spsolve

from fer3dnet import InputError, Renderer
from fer3dnet.headmodel.template import build_template
from fer3dnet.raster.gridfit import gridfit
from fer3dnet.raster.portrait import painted, portrait
from fer3dnet.raster.zbuffer import draw_depth, filled
from tests.helpers import height_field

RADIUS = 70


def sphere(x, y):
    return np.sqrt(RADIUS**2 - x * x - y * y) - RADIUS


def pixel_centres(renderer):
    centres = ((np.arange(renderer.size) + 0.5) / renderer.size - 0.5) * renderer.field_mm
    return np.meshgrid(centres, -centres)


@pytest.mark.parametrize("surface", ["zbuffer", "gridfit"])
@pytest.mark.parametrize("angles", ["polar", "seamless"])
def test_a_sphere_renders_to_its_known_depth_and_angles(angles, surface):
    renderer = Renderer(size=96, angles=angles, scaling="fixed", surface=surface)
    vertices, triangles = height_field(sphere)
    image = renderer(vertices[None], triangles)[0]
    nx, ny = np.divide(pixel_centres(renderer), RADIUS)
    inside = (np.hypot(nx, ny) < 0.7) & (np.hypot(nx, ny) > 0.15) & (np.abs(ny) > 0.06)
    nx, ny = nx[inside], ny[inside]
    nz = np.sqrt(1 - nx**2 - ny**2)
    expected = {
        "polar": [np.abs(np.arctan2(ny, nx)) / np.pi, np.arcsin(nz) / (np.pi / 2)],
        "seamless": [np.arctan2(nx, nz) / np.pi + 0.5, np.arcsin(ny) / np.pi + 0.5],
    }[angles]
    assert np.allclose(image[0, inside], 1 + RADIUS * (nz - 1) / 60, atol=5e-4)
    assert np.allclose(image[1:, inside], expected, atol=4e-3)


def test_minmax_fills_the_range_of_each_channel_and_leaves_the_corners_black():
    template = build_template(1200)
    images = Renderer(size=224)(np.stack([template.vertices] * 3), template.triangles)
    assert images.shape == (3, 3, 224, 224)
    assert images.dtype == np.float32
    assert np.allclose(images.max((2, 3)), 1)
    assert not images[..., :10, :10].any()
    assert np.abs(np.subtract(np.unravel_index(images[0, 0].argmax(), (224, 224)), 111.5)).max() < 3


def test_winding_clouds_and_holes_change_little():
    renderer, template = (
        Renderer(size=64, angles="seamless", scaling="fixed"),
        build_template(15_000),
    )
    vertices, triangles = template.vertices[None], template.triangles
    image = renderer(vertices, triangles)
    assert np.allclose(renderer(vertices, triangles[:, ::-1]), image, atol=1e-3)
    assert np.abs(renderer(vertices[:, ::-1]) - image).mean() < 1e-3
    on_cheek = np.linalg.norm(template.vertices[:, :2] - [35, 0], axis=1) < 6
    holed = renderer(vertices, triangles[~on_cheek[triangles].any(1)])
    assert 0 < np.abs(holed - image)[0, 0].max() < 3 / 60


def test_a_batch_equals_its_items_one_by_one():
    template, renderer = build_template(1200), Renderer(size=32)
    batch = template.vertices * np.linspace(0.9, 1.1, 5)[:, None, None]
    singly = [renderer(face[None], template.triangles)[0] for face in batch]
    assert np.array_equal(renderer(batch, template.triangles), singly)


def test_the_rasteriser_equals_a_test_of_every_pixel_against_every_triangle():
    rng = np.random.default_rng(0)
    pixels = rng.uniform(-5, 25, (40, 3)).astype(np.float32)
    triangles = np.array([rng.choice(40, 3, replace=False) for _ in range(15)], np.int32)
    expected = np.full((18, 20), np.nan)
    for corners in pixels[triangles]:
        for row, col in np.ndindex(expected.shape):
            weights = np.linalg.solve([*corners.T[:2], np.ones(3)], [col, row, 1])
            if weights.min() >= 0:
                expected[row, col] = np.fmax(expected[row, col], weights @ corners[:, 2])
    assert np.allclose(draw_depth(pixels, triangles, 18, 20), expected, atol=1e-3, equal_nan=True)


def test_filling_keeps_what_is_known_and_stays_within_its_range():
    rng = np.random.default_rng(0)
    depth = np.where(rng.random((37, 50)) < 0.1, rng.uniform(-9, -3, (37, 50)), np.nan).astype("f4")
    whole = filled(depth)
    assert np.array_equal(whole[np.isfinite(depth)], depth[np.isfinite(depth)])
    assert -9 <= whole.min() <= whole.max() <= -3


@pytest.mark.parametrize("smoothness", [0.5, 3])
def test_gridfit_equals_a_direct_least_squares_solve(smoothness):
    rng, size = np.random.default_rng(0), 20
    points = rng.uniform(0, size - 1, (400, 2))
    values = 5 * np.sin(points / 3) + rng.normal(0, 0.3, (400, 2))
    # A node's weight in triangles cut along the rising diagonal is a six-sided tent.
    y, x = points.T[::-1, :, None] - np.mgrid[:size, :size].reshape(2, 1, -1)
    fit = sparse.csr_array(np.maximum(1 - np.abs([x, y, x - y]).max(0), 0))
    second, same = sparse.csr_array(np.diff(np.eye(size), 2, axis=0)), sparse.eye_array(size)
    bend = sparse.vstack([sparse.kron(second, same), sparse.kron(same, second)])
    bend *= smoothness * fit.sum(0).max() / abs(bend).sum(0).max()
    expected = spsolve((fit.T @ fit + bend.T @ bend).tocsc(), fit.T @ values)
    assert (
        np.abs(gridfit(points, values, size, smoothness).reshape(2, -1) - expected.T).max() < 0.02
    )


@pytest.mark.parametrize(("shape", "triangles"), [((5, 3), [[0, 1, 2]]), ((1, 5, 3), [[0, 1, 5]])])
def test_wrong_shapes_and_indices_are_refused(shape, triangles):
    with pytest.raises(InputError):
        Renderer()(np.zeros(shape), np.array(triangles))


def test_a_used_renderer_compares_by_its_settings_and_copies_draw_at_their_own_size():
    vertices, triangles = height_field(lambda x, y: -(x**2 + y**2) / 200, step=5)
    used, twin = Renderer(size=16), Renderer(size=16)
    for renderer in (used, twin):
        renderer(vertices[None], triangles)
    assert used == twin != Renderer(size=24)
    for change in ({"size": 24}, {"mask_mm": None}, {"scaling": "fixed"}):
        copy, fresh = used.model_copy(update=change), Renderer(**{"size": 16, **change})
        assert np.array_equal(copy(vertices[None], triangles), fresh(vertices[None], triangles))


def test_a_value_is_painted_where_the_portrait_shows_its_vertex():
    vertices, triangles = height_field(lambda x, y: 0 * x, step=2)
    heat = np.exp(-np.square(vertices[:, :2] - (30, 20)).sum(1) / 18)
    vertices[:, 2] = 10 * heat
    bump = np.abs(portrait(vertices, triangles) - portrait(vertices * (1, 1, 0), triangles)) > 0.01
    centre = center_of_mass(painted(vertices, triangles, heat))
    assert centre == pytest.approx(center_of_mass(bump), abs=1)
