from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from fer3dnet import InputError, Scan, read_scan
from fer3dnet.core.mesh import area_vectors, grid_triangles

ROW, COL = np.mgrid[:20, :30]
GRID = np.dstack([COL - 14.5, ROW - 9.5, 500 + 3 * np.sin(COL / 5) + ROW / 7])
POINTS, TRIANGLES = GRID.reshape(-1, 3), grid_triangles(np.ones(ROW.shape, bool))
MARKS = [np.nan, np.inf, -np.inf, 0, 65535, 9999, -999, -1e9, -999999, 1e38, 1e300]


@pytest.mark.parametrize("share", [0.01, 0.8])
@pytest.mark.parametrize("mark", MARKS)
def test_unseen_points_go_with_their_triangles_and_the_rest_keep_their_order(mark, share):
    unseen = (20 * share > ROW + COL / 30).ravel()
    marked = np.where(unseen[:, None], mark, POINTS)
    mesh = Scan(marked, TRIANGLES)
    for scan in (mesh, Scan(marked), Scan(marked.reshape(GRID.shape)), replace(mesh)):
        assert np.array_equal(scan.vertices, POINTS[~unseen])
    whole = TRIANGLES[~unseen[TRIANGLES].any(1)]
    assert np.array_equal(mesh.vertices[mesh.triangles], POINTS[whole])


@pytest.mark.parametrize("unit", [1, 0.001])
def test_a_sentinel_depth_is_found_after_it_has_been_unprojected(unit):
    far = GRID * np.where(COL < 20, 65535 / GRID[..., 2], 1)[..., None]
    scan = Scan((far * unit).astype(np.float32).reshape(-1, 3))
    assert np.allclose(scan.vertices, GRID[COL >= 20] * unit)


def test_several_marks_may_share_a_scan():
    marks = np.repeat(MARKS[:6] + MARKS[7:], 6).reshape(-1, 3)
    assert np.array_equal(Scan(np.r_[marks, POINTS]).vertices, POINTS)


def test_true_points_are_never_taken_for_marks():
    centred = POINTS - POINTS[315]
    assert len(Scan(centred).vertices) == len(Scan(centred, TRIANGLES).vertices) == 600
    soup = centred[TRIANGLES].reshape(-1, 3)  # As in STL, with the origin in six triangles.
    assert np.array_equal(Scan(soup, np.arange(len(soup)).reshape(-1, 3)).vertices, soup)
    micrometres = np.rint(centred * 5000)
    assert np.array_equal(Scan(micrometres).vertices, micrometres)
    assert len(Scan(np.r_[POINTS, POINTS * [1, 1, 0] + [0, 0, 2000]]).vertices) == 1200


@pytest.mark.parametrize("mark", [np.nan, 0, 1e300])
def test_a_scan_of_marks_alone_is_refused(mark):
    with pytest.raises(InputError, match="no points: all are zero, NaN"):
        Scan(np.full((9, 3), mark))


def test_a_texture_follows_the_triangles_that_stay():
    points = "v 0 0 0\nv 1e300 0 0\nv 1 1 0\nv 0 1 0\nvt 0 0\nvt 1 0\nvt 1 1\nvt 0 1\n"
    Path("m.obj").write_text(f"mtllib m.mtl\n{points}f 1/1 2/2 3/3 4/4\n")
    Path("m.mtl").write_text("newmtl a\nmap_Kd a.png\n")
    Image.new("L", (1, 1)).save("a.png")
    (patch,) = read_scan("m.obj", texture=True).texture
    assert (patch.triangles.tolist(), patch.uv.tolist()) == ([0], [[[0, 1], [1, 0], [0, 0]]])


def test_a_grid_is_joined_to_face_the_camera_without_its_zero_depths():
    grid = GRID.copy()
    grid[5, 5, 2] = 0
    scan = Scan(grid)
    areas = area_vectors(scan.vertices, scan.triangles)[:, 2]
    assert len(scan.vertices) == 599
    assert areas.tolist() == [-0.5] * (2 * 19 * 29 - 4)


@pytest.mark.parametrize("unit", [1e-3, 1, 1e3])
def test_no_triangle_spans_a_cliff_but_a_steep_slope_stays_whole(unit):
    cliff = Scan(unit * GRID * np.where(COL < 13, 1, 1.5)[..., None])
    assert len(cliff.triangles) == 2 * 19 * 28
    assert np.ptp(cliff.vertices[cliff.triangles, 2], axis=1).max() < 2 * unit
    slope = Scan(unit * (GRID + 5 * np.clip(COL - 12, 0, 2)[..., None] * [0, 0, 1]))
    assert len(slope.triangles) == 2 * 19 * 29
