"""Depth images: drawing them, and filling their holes.

A depth image is (rows, cols) float32 z in mm, with NaN in its holes.
"""

from typing import Any

import numpy as np

from fer3dnet.core.arrays import Floats, Indices, Mask
from fer3dnet.core.jit import inlined, kernel

_ZERO, _ONE, _NOTHING = np.array([0, 1, -np.inf], np.float32)
_EDGE = np.float32(-1e-4)  # Lets a pixel on a shared edge into both triangles, despite rounding.
_CHUNK = 256

# How two barycentric weights change along x and y, and their values at the box's first pixel.
Weights = tuple[float, float, float, float, float, float]


@inlined
def _whole(value: float | np.float32, limit: np.float32) -> Any:
    """Round down and clip to [0, limit], in a way that compiles for the CPU and the GPU alike."""
    return np.float32(np.int32((value if value < limit else limit) if value > 0 else _ZERO))


@inlined
def triangle_box(
    a: tuple[float, float], b: tuple[float, float], c: tuple[float, float], rows: int, cols: int
) -> tuple[float, float, float, float, Weights]:
    """Return the first column and row, width and height of the pixels round a triangle.

    The height is 0 if there are none, or if a corner is NaN.
    """
    (ax, ay), (bx, by), (cx, cy) = a, b, c
    right, top = np.float32(cols), np.float32(rows)
    left = right - _whole(right - min(ax, bx, cx), right)
    low = top - _whole(top - min(ay, by, cy), top)
    width = _whole(max(ax, bx, cx) + _ONE, right) - left
    height = _whole(max(ay, by, cy) + _ONE, top) - low
    area = (bx - ax) * (cy - ay) - (cx - ax) * (by - ay)
    ux, uy, vx, vy = (cy - ay) / area, (ax - cx) / area, (ay - by) / area, (bx - ax) / area
    x, y = left - ax, low - ay
    height = height if (width > 0) & (height > 0) & (abs(area) > 0) else _ZERO
    return left, low, width, height, (ux, uy, vx, vy, ux * x + uy * y, vx * x + vy * y)


@inlined
def triangle_depth(weights: Weights, z: tuple[float, float, float], x: float, y: float) -> float:
    """Return a triangle's depth at a pixel of its box, or -inf if that lies outside it."""
    ux, uy, vx, vy, u, v = weights
    u, v = u + ux * x + uy * y, v + vx * x + vy * y
    depth = z[0] + u * (z[1] - z[0]) + v * (z[2] - z[0])
    return depth if min(u, v, _ONE - u - v) >= _EDGE else _NOTHING


@kernel
def draw_depth(pixels: Floats, triangles: Indices, rows: int, cols: int) -> Floats:
    """Z-buffer triangles of either winding; `pixels` is (n, 3) float32 column, row and z."""
    depth = np.full(rows * cols, _NOTHING)
    c, s = np.empty((9, _CHUNK), np.float32), np.empty((10, _CHUNK), np.float32)
    # Triangles are a few pixels each, so setting them up costs most; in chunks, that vectorises.
    for first in range(0, len(triangles), _CHUNK):
        chunk = triangles[first : first + _CHUNK]
        for i in range(len(chunk)):
            for corner in range(3):
                for axis in range(3):
                    c[3 * axis + corner, i] = pixels[np.uint32(chunk[i, corner]), axis]
        for i in range(len(chunk)):
            box = triangle_box(
                (c[0, i], c[3, i]), (c[1, i], c[4, i]), (c[2, i], c[5, i]), rows, cols
            )
            s[0, i], s[1, i], s[2, i], s[3, i], weights = box
            s[4, i], s[5, i], s[6, i], s[7, i], s[8, i], s[9, i] = weights
        for i in range(len(chunk)):
            left, low, width, height = s[0, i], s[1, i], s[2, i], s[3, i]
            weights = s[4, i], s[5, i], s[6, i], s[7, i], s[8, i], s[9, i]
            z, x, y = (c[6, i], c[7, i], c[8, i]), _ZERO, _ZERO
            for _ in range(int(width * height) if height > 0 else 0):  # One loop, and no branch.
                at = np.uint64(np.uint32(low + y) * cols + np.uint32(left + x))
                depth[at] = max(depth[at], triangle_depth(weights, z, x, y))
                wraps = x + _ONE >= width
                x, y = (_ZERO if wraps else x + _ONE), (y + _ONE if wraps else y)
    for pixel in range(len(depth)):
        depth[pixel] = depth[pixel] if depth[pixel] > _NOTHING else np.float32(np.nan)
    return depth.reshape(rows, cols)


@inlined
def halved(fine: Floats, row: int, col: int) -> float:
    """Return the mean of what is known of the 2 x 2 cells under a coarse one; NaN if nothing is."""
    total, known = _ZERO, _ZERO
    for i in (2 * row, min(2 * row + 1, fine.shape[0] - 1)):
        for j in (2 * col, min(2 * col + 1, fine.shape[1] - 1)):
            z = fine[np.uint64(i), np.uint64(j)]
            total, known = total + (z if z == z else _ZERO), known + (_ONE if z == z else _ZERO)
    return total / known


@inlined
def enlarged(coarse: Floats, row: int, col: int) -> float:
    """Interpolate a coarse image at a cell of one twice as fine."""
    near, far = row // 2, min(max(row // 2 + 2 * (row % 2) - 1, 0), coarse.shape[0] - 1)
    here, beside = col // 2, min(max(col // 2 + 2 * (col % 2) - 1, 0), coarse.shape[1] - 1)
    sides = coarse[near, beside] + coarse[far, here]
    return (9 * coarse[near, here] + 3 * sides + coarse[far, beside]) / 16


@kernel
def fill_holes(depth: Floats, wanted: Mask) -> None:
    """Fill the holes that are `wanted`, in place, from ever coarser averages of what is known."""
    levels = [depth]
    while max(levels[-1].shape) > 1:
        fine = levels[-1]
        coarse = np.empty(((fine.shape[0] + 1) // 2, (fine.shape[1] + 1) // 2), np.float32)
        for row in range(coarse.shape[0]):
            for col in range(coarse.shape[1]):
                coarse[row, col] = halved(fine, row, col)
        levels.append(coarse)
    for level in range(len(levels) - 2, -1, -1):
        fine, coarse = levels[level], levels[level + 1]
        for row in range(fine.shape[0]):
            for col in range(fine.shape[1]):
                if np.isnan(fine[row, col]) and (level > 0 or wanted[row, col]):
                    fine[row, col] = enlarged(coarse, row, col)


def filled(depth: Floats) -> Floats:
    """Return a copy without holes."""
    depth = depth.copy()
    fill_holes(depth, np.ones(depth.shape, bool))
    return depth
