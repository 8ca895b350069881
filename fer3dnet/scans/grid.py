"""Triangles for organised points, which have one point for each pixel of a camera."""

import numpy as np

from fer3dnet.core.arrays import Floats, Indices, Mask, plain_array
from fer3dnet.core.errors import InputError
from fer3dnet.core.jit import inlined, kernel

MAX_PIXELS = 4096**2
CLIFF = 8  # Times the local spacing of pixels, so a surface may slope by about 83 degrees.
_BLOCK = 8  # The side of the squares of pixels in which that spacing is measured.

Pixel = tuple[int, int]  # Row and column.


def check_pixels(rows: int, cols: int) -> None:
    """Refuse a grid larger than any depth camera's."""
    if rows * cols > MAX_PIXELS:
        raise InputError(f"it has over {MAX_PIXELS:,} pixels")


def organised_triangles(grid: Floats, seen: Mask) -> Indices:
    """Join neighbouring pixels, except across a cliff.

    Args:
        grid: (rows, cols, 3) points, laid out as the camera saw them, with row 0 at the top.
        seen: (rows, cols), false for the pixels to leave out.

    Returns:
        (m, 3) triangles that face the camera, and count all pixels row by row.
    """
    grid, seen = plain_array(grid, np.float64), plain_array(seen, np.bool_)
    ordered = _squared_steps(grid, seen)
    ordered.sort()  # NaN comes last.
    middle = (np.count_nonzero(ordered == ordered, axis=2, keepdims=True) - 1) // 2
    medians = np.take_along_axis(ordered, middle, 2)[..., 0]
    return _joined(grid, seen, CLIFF**2 * medians)


@kernel
def _squared_steps(grid: Floats, seen: Mask) -> Floats:
    """Return, block by block, the squared distances between neighbours; NaN if one is unseen."""
    rows, cols = seen.shape
    steps = np.full((-(-rows // _BLOCK), -(-cols // _BLOCK), 2 * _BLOCK**2), np.nan, np.float32)
    for row in range(rows):
        for col in range(cols):
            at = 2 * (row % _BLOCK * _BLOCK + col % _BLOCK)
            for axis, i, j in ((0, row - 1, col), (1, row, col - 1)):
                if i >= 0 and j >= 0 and seen[row, col] and seen[i, j]:
                    squared = _squared_distance(grid, (row, col), (i, j))
                    steps[row // _BLOCK, col // _BLOCK, at + axis] = squared
    return steps


@kernel
def _joined(grid: Floats, seen: Mask, limits: Floats) -> Indices:
    """Split each square of pixels, keeping the triangles within their blocks' squared `limits`."""
    rows, cols = seen.shape
    triangles, count = np.empty((2 * seen.size, 3), np.int32), 0
    for row in range(rows - 1):
        for col in range(cols - 1):
            a, b, c, d = (row, col), (row, col + 1), (row + 1, col + 1), (row + 1, col)
            if not seen[a]:  # The other diagonal may still give one triangle.
                a, b, c, d = b, c, d, a
            elif not seen[c]:
                c, d = d, c
            if not (seen[a] and seen[c] and _is_short(grid, limits, a, c)):
                continue
            if seen[b] and _is_short(grid, limits, a, b) and _is_short(grid, limits, b, c):
                count = _appended(triangles, count, cols, c, b, a)
            if seen[d] and _is_short(grid, limits, a, d) and _is_short(grid, limits, d, c):
                count = _appended(triangles, count, cols, d, c, a)
    return triangles[:count]


@inlined
def _appended(triangles: Indices, count: int, cols: int, a: Pixel, b: Pixel, c: Pixel) -> int:
    triangles[count, 0] = a[0] * cols + a[1]
    triangles[count, 1] = b[0] * cols + b[1]
    triangles[count, 2] = c[0] * cols + c[1]
    return count + 1


@inlined
def _is_short(grid: Floats, limits: Floats, a: Pixel, b: Pixel) -> bool:
    squared = _squared_distance(grid, a, b)
    first, second = limits[a[0] // _BLOCK, a[1] // _BLOCK], limits[b[0] // _BLOCK, b[1] // _BLOCK]
    return not ((squared > first) | (squared > second))


@inlined
def _squared_distance(grid: Floats, a: Pixel, b: Pixel) -> float:
    return (
        (grid[a[0], a[1], 0] - grid[b[0], b[1], 0]) ** 2
        + (grid[a[0], a[1], 1] - grid[b[0], b[1], 1]) ** 2
        + (grid[a[0], a[1], 2] - grid[b[0], b[1], 2]) ** 2
    )
