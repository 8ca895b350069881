"""From points to the pixels of a depth image."""

import numpy as np

from fer3dnet.core.arrays import Floats
from fer3dnet.core.jit import kernel


@kernel
def projected(points: Floats, matrix: Floats, farthest: float, nearest: float) -> Floats:
    """Apply a (4, 4) matrix that gives column, row and z. Outside a range of z, give NaN."""
    pixels = np.empty((len(points), 3), np.float32)
    for at in range(len(points)):
        x, y, z = points[at, 0], points[at, 1], points[at, 2]
        depth = matrix[2, 0] * x + matrix[2, 1] * y + matrix[2, 2] * z + matrix[2, 3]
        lost = 0.0 if farthest < depth < nearest else np.nan
        col = matrix[0, 0] * x + matrix[0, 1] * y + matrix[0, 2] * z + matrix[0, 3]
        row = matrix[1, 0] * x + matrix[1, 1] * y + matrix[1, 2] * z + matrix[1, 3]
        pixels[at, 0], pixels[at, 1], pixels[at, 2] = col + lost, row + lost, depth
    return pixels
