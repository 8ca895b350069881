"""Triangles for the part of a point cloud that shows a posed face."""

import numpy as np
from scipy.ndimage import distance_transform_edt

from fer3dnet.align.surface import COLS, FARTHEST_MM, NEAREST_MM, ROWS, apart, to_grid
from fer3dnet.core.arrays import Floats, Indices
from fer3dnet.core.jit import kernel
from fer3dnet.raster.project import in_view
from fer3dnet.raster.splat import splat_depth

_THICKNESS_MM = 20  # Farther than this behind a cloud's front, a point is on another surface.
_COARSE_MM = 3  # The cells in which that front is found, so that few of them are empty.


def frontal_triangles(points: Floats, placement: Floats) -> Indices:
    """Join the points of a cloud that are seen from the front, at most one in each cell.

    Each cell of the grid goes to its nearest point, and three points are joined where their cells
    meet. That is Delaunay's triangulation to within a cell, in a fraction of Qhull's time.
    """
    pixels, used = in_view(points, to_grid(placement), FARTHEST_MM, NEAREST_MM, ROWS, COLS)
    coarse = pixels / np.array([_COARSE_MM, _COARSE_MM, 1], np.float32)
    front = splat_depth(coarse, ROWS // _COARSE_MM + 1, COLS // _COARSE_MM + 1, _THICKNESS_MM)
    owners = _owners(pixels, front)
    if (owners < 0).all():
        return np.empty((0, 3), np.int32)
    rows, cols = distance_transform_edt(owners < 0, return_distances=False, return_indices=True)
    triangles, longest = _meetings(owners.take(rows * COLS + cols), pixels)
    most_mm = max(5, 3 * np.median(longest)) if len(longest) else 0  # Longer ones span a hole.
    return used.take(triangles.compress(longest < most_mm, axis=0))


@kernel
def _owners(pixels: Floats, front: Floats) -> Indices:
    """Return the (ROWS, COLS) number of the frontal point in each cell, or -1.

    Of several it takes the nearest to the cell's centre, so that their order makes no difference.
    """
    owners, nearest = np.full((ROWS, COLS), -1, np.int32), np.full((ROWS, COLS), np.inf)
    for at in range(len(pixels)):
        x, y, z = pixels[at, 0], pixels[at, 1], pixels[at, 2]
        if z > front[int(y / _COARSE_MM + 0.5), int(x / _COARSE_MM + 0.5)] - _THICKNESS_MM:
            row, col = min(int(y + 0.5), ROWS - 1), min(int(x + 0.5), COLS - 1)
            squared = (x - col) ** 2 + (y - row) ** 2
            if squared < nearest[row, col]:
                owners[row, col], nearest[row, col] = at, squared
    return owners


@kernel
def _meetings(owners: Indices, pixels: Floats) -> tuple[Indices, Floats]:
    """Return the (m, 3) owners that share a half of 2 x 2 cells, and their (m,) longest sides."""
    triangles, longest = np.empty((2 * owners.size, 3), np.int32), np.empty(2 * owners.size)
    count = 0
    for row in range(ROWS - 1):
        for col in range(COLS - 1):
            a, b = owners[row, col], owners[row, col + 1]
            c, d = owners[row + 1, col + 1], owners[row + 1, col]
            if apart(pixels, a, c) > apart(pixels, b, d):  # Splits along the shorter diagonal.
                a, b, c, d = b, c, d, a
            for third in (b, d):
                if a != c and third != a and third != c:
                    triangles[count, 0], triangles[count, 1], triangles[count, 2] = a, third, c
                    sides = apart(pixels, a, c), apart(pixels, a, third), apart(pixels, c, third)
                    longest[count] = np.sqrt(max(sides))
                    count += 1
    return triangles[:count], longest[:count]
