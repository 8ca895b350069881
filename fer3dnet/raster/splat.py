"""Depth images of point clouds, which need no triangles."""

import numpy as np

from fer3dnet.core.arrays import Floats
from fer3dnet.core.jit import kernel


@kernel
def splat_depth(pixels: Floats, rows: int, cols: int, thickness: float) -> Floats:
    """Draw (n, 3) float32 columns, rows and z as a surface, with gaps of a few cells closed.

    A cell is the mean of its points that lie within `thickness` of the foremost.
    """
    cells, front = np.full(len(pixels), -1), np.full(rows * cols, -np.inf, np.float32)
    for at in range(len(pixels)):
        col, row = pixels[at, 0] + 0.5, pixels[at, 1] + 0.5
        if 0 <= col < cols and 0 <= row < rows:
            cells[at] = cell = int(row) * cols + int(col)
            front[cell] = max(front[cell], pixels[at, 2])
    total, count = np.zeros(rows * cols, np.float32), np.zeros(rows * cols, np.float32)
    for at in range(len(pixels)):
        if cells[at] >= 0 and pixels[at, 2] > front[cells[at]] - thickness:
            total[cells[at]] += pixels[at, 2]
            count[cells[at]] += 1
    depth = (total / count).reshape(rows, cols)
    for reach in (1, 1, 2):
        depth = _closed(depth, reach, thickness)
    return depth


@kernel
def _closed(depth: Floats, reach: int, thickness: float) -> Floats:
    """Interpolate each cell that is empty, or shows what lies behind, between two neighbours."""
    result = depth.copy()
    for row in range(reach, depth.shape[0] - reach):
        for col in range(reach, depth.shape[1] - reach):
            for up, right in ((0, reach), (reach, 0), (reach, reach), (reach, -reach)):
                one, other = depth[row + up, col + right], depth[row - up, col - right]
                is_gap = not depth[row, col] > min(one, other) - thickness
                if is_gap and abs(one - other) < reach * thickness:
                    result[row, col] = (one + other) / 2
                    break
    return result
