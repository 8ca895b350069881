"""A scan as a clean depth image."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.spatial import Delaunay

from fer3dnet.core.arrays import Floats, Indices
from fer3dnet.core.jit import inlined, kernel
from fer3dnet.render.raster import draw_depth, filled
from fer3dnet.render.renderer import Renderer
from fer3dnet.scans.mesh import grid_triangles, transformed

# The grid has one cell a millimetre, and the nose tip at this column and row.
COLS, ROWS, TIP_COL, TIP_ROW = 193, 225, 96, 120
GRID_Y, GRID_X = (np.mgrid[:ROWS, :COLS] - [[[TIP_ROW]], [[TIP_COL]]]).astype(np.float32)
NEAREST_MM, FARTHEST_MM = 35, -125
SMOOTHING_MM = 0.9
SPIKE_MM = 1.5


@dataclass(frozen=True, eq=False)
class Surface:
    """A posed face with its nose tip at the origin.

    Attributes:
        depth: (ROWS, COLS) z in mm, with row 0 at the bottom and NaN where nothing was scanned.
        placement: (4, 4) similarity from this frame to the scan's own.
        quality: From 0 to 1, how closely and how completely the scan covers a face.
    """

    depth: Floats
    placement: Floats
    quality: float

    def mesh(self) -> tuple[Floats, Indices]:
        """Return the grid's vertices in mm, NaN in its holes, and triangles over all of it."""
        vertices, triangles = _grid()
        return np.column_stack([vertices, self.depth.ravel()]), triangles


def render_surfaces(surfaces: Sequence[Surface], renderer: Renderer) -> Floats:
    """Return the (n, 3, size, size) images of posed scans."""
    return renderer.batch(len(surfaces), lambda number: surfaces[number].mesh())


@cache
def _grid() -> tuple[Floats, Indices]:
    points = np.c_[GRID_X.ravel(), GRID_Y.ravel()]
    return points, grid_triangles(np.ones((ROWS, COLS), bool)).astype(np.int32)


def draw_surface(vertices: Floats, triangles: Indices, placement: Floats) -> Floats:
    """Draw a mesh on the grid that the (4, 4) `placement` lays on it."""
    return draw_depth(grid_pixels(vertices, placement), triangles, ROWS, COLS)


def grid_pixels(vertices: Floats, placement: Floats) -> Floats:
    """Return the (n, 3) column, row and z on that grid; NaN for what is far from the face."""
    return _to_pixels(np.asarray(vertices, np.float64), np.linalg.inv(placement))


def clean_depth(vertices: Floats, triangles: Indices, placement: Floats) -> Floats:
    """Draw a mesh without its spikes and sensor noise. Its holes stay holes."""
    depth = draw_surface(vertices, triangles, placement)
    smooth = gaussian_filter(filled(_without_spikes(depth)), SMOOTHING_MM, mode="nearest")
    smooth[np.isnan(depth)] = np.nan
    return smooth


def seen_triangles(vertices: Floats, triangles: Indices, placement: Floats) -> Indices:
    """Join a cloud's points again as they are seen from the front, given a rough mesh of them.

    Triangles found without a point of view bridge lip lines, and spread spikes into mounds.
    """
    points = transformed(vertices, np.linalg.inv(placement))
    behind = sample(filled(clean_depth(vertices, triangles, placement)), points) - points[:, 2]
    used = np.flatnonzero((behind < 25) & (np.bincount(triangles.ravel(), None, len(points)) > 0))
    found = used[Delaunay(points[used, :2]).simplices]
    longest = np.linalg.norm((points[found] - points[np.roll(found, 1, 1)])[..., :2], axis=2).max(1)
    return found[longest < max(5, 4 * np.median(longest))].astype(np.int32)


@kernel
def _to_pixels(vertices: Floats, matrix: Floats) -> Floats:
    pixels = np.empty((len(vertices), 3), np.float32)
    for at in range(len(vertices)):
        x, y, z = vertices[at, 0], vertices[at, 1], vertices[at, 2]
        depth = matrix[2, 0] * x + matrix[2, 1] * y + matrix[2, 2] * z + matrix[2, 3]
        # What floats far before or behind the face is dropped, so that it hides nothing.
        lost = 0.0 if FARTHEST_MM < depth < NEAREST_MM else np.nan
        col = matrix[0, 0] * x + matrix[0, 1] * y + matrix[0, 2] * z + matrix[0, 3] + TIP_COL
        row = matrix[1, 0] * x + matrix[1, 1] * y + matrix[1, 2] * z + matrix[1, 3] + TIP_ROW
        pixels[at, 0], pixels[at, 1], pixels[at, 2] = col + lost, row + lost, depth
    return pixels


@kernel
def _without_spikes(depth: Floats) -> Floats:
    """Blank each cell that stands clear of most cells within 3 mm, in front or behind."""
    rows, cols = depth.shape
    padded = np.full((rows + 6, cols + 6), np.nan, np.float32)
    padded[3:-3, 3:-3] = depth
    result, gap = depth.copy(), np.float32(SPIKE_MM)
    for row in range(rows):
        line = depth[row]
        known, above = np.zeros(cols, np.float32), np.zeros(cols, np.float32)
        below = np.zeros(cols, np.float32)
        for up in range(7):
            for right in range(7):
                others = padded[row + up, right : right + cols]
                for col in range(cols):
                    step = others[col] - line[col]
                    known[col] += np.float32(step == step)
                    above[col] += np.float32(step > 2 * gap)  # Lip lines are real grooves.
                    below[col] += np.float32(step < -gap)
        for col in range(cols):
            if max(above[col], below[col]) > 0.7 * known[col]:
                result[row, col] = np.nan
    return result


@inlined
def depth_at(depth: Floats, col: float, row: float) -> float:
    """Interpolate a depth image; NaN beside a hole or outside."""
    if not (0 <= col < depth.shape[1] - 1 and 0 <= row < depth.shape[0] - 1):
        return np.nan
    j, i = int(col), int(row)
    lower = depth[i, j] + (col - j) * (depth[i, j + 1] - depth[i, j])
    upper = depth[i + 1, j] + (col - j) * (depth[i + 1, j + 1] - depth[i + 1, j])
    return lower + (row - i) * (upper - lower)


@kernel
def sample(image: Floats, points: Floats) -> Floats:
    """Interpolate a (ROWS, COLS) image at the x and y of points in mm."""
    values = np.empty(len(points), np.float32)
    for at in range(len(points)):
        col, row = np.float64(points[at, 0]) + TIP_COL, np.float64(points[at, 1]) + TIP_ROW
        values[at] = depth_at(image, col, row)
    return values
