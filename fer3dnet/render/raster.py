"""Depth images: drawing them, and filling their holes.

A depth image is (rows, cols) float32 z in mm, with row 0 at the bottom and NaN in its holes.
"""

import numpy as np

from fer3dnet.core.arrays import Floats, Indices, Mask
from fer3dnet.core.jit import kernel

_ONE = np.float32(1)
_EDGE = np.float32(-1e-4)  # Lets a pixel on a shared edge into both triangles, despite rounding.


@kernel
def draw_depth(pixels: Floats, triangles: Indices, rows: int, cols: int) -> Floats:
    """Z-buffer triangles of either winding; `pixels` is (n, 3) float32 column, row and z."""
    depth = np.full((rows, cols), -np.inf, np.float32)
    last_col, last_row, zero = np.float32(cols - 1), np.float32(rows - 1), np.float32(0)
    for number in range(len(triangles)):
        a = np.uint32(triangles[number, 0])
        b = np.uint32(triangles[number, 1])
        c = np.uint32(triangles[number, 2])
        ax, bx, cx = pixels[a, 0], pixels[b, 0], pixels[c, 0]
        ay, by, cy = pixels[a, 1], pixels[b, 1], pixels[c, 1]
        left, right = max(np.ceil(min(ax, bx, cx)), zero), min(np.floor(max(ax, bx, cx)), last_col)
        low, high = max(np.ceil(min(ay, by, cy)), zero), min(np.floor(max(ay, by, cy)), last_row)
        area = (bx - ax) * (cy - ay) - (cx - ax) * (by - ay)
        if not ((left <= right) & (low <= high) & (abs(area) > 0)):
            continue
        ux, uy, vx, vy = (cy - ay) / area, (ax - cx) / area, (ay - by) / area, (bx - ax) / area
        az = pixels[a, 2]
        bz, cz = pixels[b, 2] - az, pixels[c, 2] - az
        # One flat loop, with no branch inside: triangles are a few pixels each.
        x, y = left, low
        for _ in range(int((right - left + 1) * (high - low + 1))):
            u, v = ux * (x - ax) + uy * (y - ay), vx * (x - ax) + vy * (y - ay)
            z = az + u * bz + v * cz
            row, col = np.uint32(y), np.uint32(x)
            inside = min(u, v, _ONE - u - v) >= _EDGE
            depth[row, col] = max(depth[row, col], z if inside else np.float32(-np.inf))
            wraps = x >= right
            x, y = (left if wraps else x + _ONE), (y + _ONE if wraps else y)
    flat = depth.ravel()
    for at in range(len(flat)):
        flat[at] = flat[at] if flat[at] > -np.inf else np.float32(np.nan)
    return depth


@kernel
def fill_holes(depth: Floats, wanted: Mask) -> None:
    """Fill the holes that are `wanted`, in place, from ever coarser averages of what is known."""
    levels = [depth]
    while max(levels[-1].shape) > 1:
        levels.append(_halve(levels[-1]))
    for level in range(len(levels) - 2, -1, -1):
        fine, coarse = levels[level], levels[level + 1]
        last_row, last_col = coarse.shape[0] - 1, coarse.shape[1] - 1
        for row in range(fine.shape[0]):
            near, far = row // 2, min(max(row // 2 + 2 * (row % 2) - 1, 0), last_row)
            for col in range(fine.shape[1]):
                if np.isnan(fine[row, col]) and (level > 0 or wanted[row, col]):
                    here, beside = col // 2, min(max(col // 2 + 2 * (col % 2) - 1, 0), last_col)
                    sides = coarse[near, beside] + coarse[far, here]
                    fine[row, col] = (9 * coarse[near, here] + 3 * sides + coarse[far, beside]) / 16


@kernel
def _halve(depth: Floats) -> Floats:
    rows, cols = depth.shape
    coarse = np.empty(((rows + 1) // 2, (cols + 1) // 2), np.float32)
    total, known = np.zeros(cols + 1, np.float32), np.zeros(cols + 1, np.float32)
    for row in range(len(coarse)):
        lower, upper = depth[2 * row], depth[min(2 * row + 1, rows - 1)]
        for col in range(cols):
            a, b = lower[col], upper[col]
            total[col] = (a if a == a else np.float32(0)) + (b if b == b else np.float32(0))
            known[col] = np.float32(a == a) + np.float32(b == b)
        for col in range(coarse.shape[1]):
            pair = total[2 * col] + total[2 * col + 1]
            coarse[row, col] = pair / (known[2 * col] + known[2 * col + 1])
    return coarse


def filled(depth: Floats) -> Floats:
    """Return a copy without holes."""
    depth = depth.copy()
    fill_holes(depth, np.ones(depth.shape, bool))
    return depth
