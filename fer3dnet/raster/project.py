"""From points to the pixels of a depth image."""

import numpy as np

from fer3dnet.core.arrays import Floats, Indices
from fer3dnet.core.jit import inlined, kernel


@kernel
def projected(points: Floats, matrix: Floats, farthest: float, nearest: float) -> Floats:
    """Apply a (4, 4) matrix that gives column, row and z. Outside a range of z, give NaN."""
    pixels = np.empty((len(points), 3), np.float32)
    for at in range(len(points)):
        depth = _along(matrix, 2, points, at)
        lost = 0.0 if farthest < depth < nearest else np.nan
        col, row = _along(matrix, 0, points, at), _along(matrix, 1, points, at)
        pixels[at, 0], pixels[at, 1], pixels[at, 2] = col + lost, row + lost, depth
    return pixels


@kernel
def in_view(
    points: Floats, matrix: Floats, farthest: float, nearest: float, rows: int, cols: int
) -> tuple[Floats, Indices]:
    """Project only the points that fall on an image, which in a whole room are few.

    Returns:
        Their (k, 3) column, row and z, and their (k,) numbers.
    """
    pixels, numbers = np.empty((len(points), 3), np.float32), np.empty(len(points), np.int32)
    count = 0
    for at in range(len(points)):
        depth = _along(matrix, 2, points, at)
        if farthest < depth < nearest:
            col, row = _along(matrix, 0, points, at), _along(matrix, 1, points, at)
            if -0.5 <= col < cols - 0.5 and -0.5 <= row < rows - 0.5:
                pixels[count, 0], pixels[count, 1], pixels[count, 2] = col, row, depth
                numbers[count] = at
                count += 1
    return pixels[:count], numbers[:count]


@inlined
def _along(matrix: Floats, axis: int, points: Floats, at: int) -> float:
    x, y, z = points[at, 0], points[at, 1], points[at, 2]
    return matrix[axis, 0] * x + matrix[axis, 1] * y + matrix[axis, 2] * z + matrix[axis, 3]
