import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from scipy.spatial.transform import Rotation

from benchmarks import literal
from fer3dnet import read_scan
from fer3dnet.align.register import register
from fer3dnet.baseline.curvature import principal_curvatures, shape_index, two_rings
from fer3dnet.baseline.descriptors import Describer, Face
from fer3dnet.baseline.fusion import LENGTHS
from fer3dnet.baseline.hsog import hsog
from fer3dnet.baseline.mesh_histograms import mesh_histograms
from fer3dnet.baseline.photograph import frontal_photograph
from fer3dnet.baseline.sift import sift
from fer3dnet.core.mesh import vertex_normals
from tests.helpers import height_field


def curvatures(vertices, triangles):
    vertices = vertices.astype(float)
    rings = two_rings(triangles, len(vertices))
    return principal_curvatures(vertices, vertex_normals(vertices, triangles), rings)


def bumpy(seed):
    rng = np.random.default_rng(seed)
    vertices, triangles = height_field(
        lambda x, y: 150 * gaussian_filter(rng.normal(size=x.shape), 5), 34, 2
    )
    return vertices + rng.normal(0, 0.2, vertices.shape), triangles


@pytest.mark.parametrize(
    ("height", "expected", "index"),
    [
        (lambda x, y: np.sqrt(400 - x * x - y * y), (-1 / 20, -1 / 20), 1),
        (lambda x, y: -np.sqrt(400 - x * x - y * y), (1 / 20, 1 / 20), 0),
        (lambda x, y: np.sqrt(400 - (0.6 * x + 0.8 * y) ** 2), (0, -1 / 20), 0.75),
        (lambda x, y: np.log(np.cos(y / 20) / np.cos(x / 20)) * 20, None, 0.5),  # Scherk's saddle.
    ],
)
def test_curvature_and_shape_index_of_known_shapes(height, expected, index):
    vertices, triangles = height_field(height, 12, 0.5)
    inner = np.abs(vertices[:, :2]).max(1) < 9
    found = curvatures(vertices, triangles)
    assert shape_index(found[inner]) == pytest.approx(index, abs=0.01)
    if expected:
        assert np.abs(found[inner] - expected).max() < 1e-3
    else:
        middle = np.linalg.norm(vertices, axis=1).argmin()
        assert found[middle] == pytest.approx([1 / 20, -1 / 20], abs=1e-3)


def test_a_plane_and_a_lone_vertex_have_no_curvature_and_finite_descriptors():
    vertices, triangles = height_field(lambda x, y: 0 * x, 10, 2)
    vertices = np.r_[vertices, [[0, 0, 50]]]
    assert not curvatures(vertices, triangles).any()
    assert np.isfinite(mesh_histograms(vertices, triangles, np.array([44, 100]))).all()


def test_curvature_agrees_with_its_literal_version():
    assert curvatures(*bumpy(0)) == pytest.approx(literal.curvatures(*bumpy(0)), abs=1e-7)


def test_the_mesh_descriptors_agree_with_their_literal_version():
    landmarks = np.array([0, 300, 577, 800])
    expected = literal.mesh_histograms(*bumpy(1), landmarks)
    assert np.array(mesh_histograms(*bumpy(1), landmarks)) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_the_mesh_descriptors_do_not_change_under_rigid_motion(seed):
    (vertices, triangles), landmarks = bumpy(seed), np.arange(100, 1100, 97)
    moved = Rotation.random(random_state=seed).apply(vertices) + [300, -40, 7]
    before, after = (np.array(mesh_histograms(v, triangles, landmarks)) for v in (vertices, moved))
    assert after == pytest.approx(before, abs=1e-6)
    assert np.abs(before[:, 0] - before[:, 1]).max() > 0.3


def test_hsog_agrees_with_its_literal_version_even_at_the_border():
    rng = np.random.default_rng(0)
    image = (128 + 300 * gaussian_filter(rng.normal(size=(70, 60)), 1.5)).clip(0, 255).astype("u1")
    pixels = np.array([[30.2, 30.7], [12, 55], [0, 3], [59, 69]])
    gaps = np.abs(hsog(image, pixels) - literal.hsog(image, pixels))
    assert gaps[:2].max() < 1e-4
    assert gaps.mean() < 1e-4


def test_sift_sees_a_patch_of_sixteen_pixels():
    def strength(distance):
        image = np.zeros((64, 64), np.uint8)
        image[:, 32 + distance :] = 255
        return np.linalg.norm(sift(image, np.array([[32.0, 32.0]])))

    assert (strength(7), strength(18)) == (pytest.approx(1, abs=0.05), 0)


def test_a_face_has_the_papers_four_vectors_or_without_texture_two(sets):
    scan = read_scan(sets.mesh, texture=True)
    surface, describer = register(scan), Describer(None)
    found = describer(Face(surface, frontal_photograph(scan, surface)))
    assert found.pop("landmarks").shape == (49, 2)
    assert {name: len(vector) for name, vector in found.items()} == LENGTHS
    assert [np.linalg.norm(v.astype(float)) for v in found.values()] == pytest.approx([1] * 4, 1e-3)
    assert set(describer(Face(surface, None))) == {"landmarks", "meshhog", "meshhos"}
