"""Triangles for organised points, which have one point for each pixel of a camera."""

import numpy as np

from fer3dnet.core.arrays import Floats, Indices, Mask
from fer3dnet.core.errors import InputError
from fer3dnet.core.jit import inlined, kernel
from fer3dnet.core.mesh import grid_triangles

MAX_PIXELS = 4096**2
CLIFF = 8  # Times the local spacing of pixels, so a surface may slope by about 83 degrees.
_BLOCK = 8  # The side of the squares of pixels in which that spacing is measured.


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
    if min(seen.shape) < 2:
        return np.empty((0, 3), np.int64)
    triangles = np.flatnonzero(seen)[grid_triangles(seen)[:, ::-1]]
    longest = CLIFF * _spacing(np.where(seen[..., None], grid, np.nan))
    return triangles[_are_short(grid.reshape(-1, 3), triangles, longest.ravel())]


def _spacing(grid: Floats) -> Floats:
    """Return the (rows, cols) median distance between neighbours in each pixel's block."""
    rows, cols, _ = grid.shape
    down, across = -(-rows // _BLOCK), -(-cols // _BLOCK)
    squares = np.full((2, down * _BLOCK, across * _BLOCK), np.nan, np.float32)
    for axis, lengths in enumerate((squares[0, 1:rows, :cols], squares[1, :rows, 1:cols])):
        steps = np.diff(grid, axis=axis)
        lengths[:] = np.einsum("rcd,rcd->rc", steps, steps)
    blocks = squares.reshape(2, down, _BLOCK, across, _BLOCK).transpose(1, 3, 0, 2, 4)
    ordered = np.sort(blocks.reshape(down, across, -1))  # NaN comes last.
    middle = (np.isfinite(ordered).sum(2, keepdims=True) - 1) // 2
    medians = np.sqrt(np.take_along_axis(ordered, middle, 2)[..., 0])
    return medians[np.ix_(np.arange(rows) // _BLOCK, np.arange(cols) // _BLOCK)]


@inlined
def _squared_distance(points: Floats, a: int, b: int) -> float:
    return (
        (points[a, 0] - points[b, 0]) ** 2
        + (points[a, 1] - points[b, 1]) ** 2
        + (points[a, 2] - points[b, 2]) ** 2
    )


@kernel
def _are_short(points: Floats, triangles: Indices, longest: Floats) -> Mask:
    """Say which triangles have no edge longer than `longest` allows at its ends."""
    short = np.ones(len(triangles), np.bool_)
    for number in range(len(triangles)):
        for corner in range(3):
            a, b = triangles[number, corner], triangles[number, corner - 1]
            if _squared_distance(points, a, b) > np.fmin(longest[a], longest[b]) ** 2:
                short[number] = False
    return short
