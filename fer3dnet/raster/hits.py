"""Which point of a mesh each pixel shows, so that any value on the mesh can be drawn."""

import numpy as np

from fer3dnet.core.arrays import Floats, Indices
from fer3dnet.core.jit import kernel
from fer3dnet.raster.zbuffer import triangle_box, triangle_depth


@kernel
def draw_hits(pixels: Floats, triangles: Indices, rows: int, cols: int) -> tuple[Indices, Floats]:
    """Find the foremost triangle at each pixel; `pixels` is (n, 3) float32 column, row and z.

    Returns:
        The (rows, cols) triangle, or -1, and the (rows, cols, 3) weights of its corners.
    """
    depth = np.full((rows, cols), -np.inf, np.float32)
    hits, weights = np.full((rows, cols), -1), np.zeros((rows, cols, 3), np.float32)
    for number in range(len(triangles)):
        first, second, third = triangles[number]
        a, b, c = pixels[first], pixels[second], pixels[third]
        left, low, width, height, slopes = triangle_box(
            (a[0], a[1]), (b[0], b[1]), (c[0], c[1]), rows, cols
        )
        ux, uy, vx, vy, u0, v0 = slopes
        for y in range(int(height)):
            for x in range(int(width)):
                row, col = int(low) + y, int(left) + x
                z = triangle_depth(slopes, (a[2], b[2], c[2]), x, y)
                if z > depth[row, col]:
                    u, v = u0 + ux * x + uy * y, v0 + vx * x + vy * y
                    depth[row, col], hits[row, col] = z, number
                    weights[row, col] = 1 - u - v, u, v
    return hits, weights
