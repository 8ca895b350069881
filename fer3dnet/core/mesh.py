"""Making and measuring triangles."""

from typing import Any

import numpy as np

from fer3dnet.core.arrays import Floats, Indices, Mask, plain_array
from fer3dnet.core.errors import InputError
from fer3dnet.core.jit import inlined, kernel


def checked_triangles(triangles: Indices, vertex_count: int) -> Indices:
    """Return (m, 3) int32 indices that are safe for compiled code, which checks no bounds."""
    triangles = np.asarray(triangles)
    if triangles.ndim != 2 or triangles.shape[1] != 3:
        raise InputError(f"triangles must have shape (m, 3), not {triangles.shape}")
    if triangles.size and not 0 <= triangles.min() <= triangles.max() < vertex_count:
        raise InputError(f"a triangle refers to a vertex outside the {vertex_count:,} that exist")
    return plain_array(triangles, np.int32)


@inlined
def corners_of(triangles: Indices, at: int) -> tuple[Any, Any, Any]:
    """Return a triangle's corners as unsigned numbers, which index without a test of their sign."""
    return np.uint32(triangles[at, 0]), np.uint32(triangles[at, 1]), np.uint32(triangles[at, 2])


@kernel
def fan_triangles(corners: Indices) -> Indices:
    """Split polygons, each ended by -1, into (m, 3) fans from their first corners."""
    triangles = np.empty((len(corners), 3), np.int64)
    count = first = 0
    for at in range(len(corners)):
        if corners[at] == -1:
            first = at + 1
        elif at >= first + 2:
            triangles[count, 0] = corners[first]
            triangles[count, 1] = corners[at - 1]
            triangles[count, 2] = corners[at]
            count += 1
    return triangles[:count]


@kernel
def grid_polygons(valid: Mask) -> Indices:
    """Join the valid points of a (rows, cols) grid, row 0 at the bottom, into polygons.

    Returns:
        Corners, anticlockwise and ended by -1, that count the valid points row by row.
    """
    rows, cols = valid.shape
    number = (np.cumsum(valid.ravel()) - 1).reshape(rows, cols)
    corners = np.empty(5 * valid.size, np.int64)
    count = 0
    for row in range(rows - 1):
        for col in range(cols - 1):
            start = count
            for i, j in ((row, col), (row, col + 1), (row + 1, col + 1), (row + 1, col)):
                if valid[i, j]:
                    corners[count] = number[i, j]
                    count += 1
            corners[count] = -1
            count = count + 1 if count - start >= 3 else start
    return corners[:count]


def grid_triangles(valid: Mask) -> Indices:
    """Return (m, 3) triangles over the valid points of a grid, counted row by row."""
    return fan_triangles(grid_polygons(np.ascontiguousarray(valid)))


@kernel
def triangles_among(triangles: Indices, kept: Mask) -> tuple[Indices, Indices]:
    """Drop the vertices that are not `kept`, with their triangles, and number the rest anew.

    Returns:
        The (k, 3) triangles that are left, and the (m,) new number of each old one, or -1.
    """
    vertex_numbers, count = np.empty(len(kept), np.int32), 0
    for at in range(len(kept)):
        vertex_numbers[at] = count if kept[at] else -1
        count += kept[at]
    left, numbers, count = np.empty_like(triangles), np.empty(len(triangles), np.int32), 0
    for at in range(len(triangles)):
        a, b, c = corners_of(triangles, at)
        first, second, third = vertex_numbers[a], vertex_numbers[b], vertex_numbers[c]
        left[count, 0], left[count, 1], left[count, 2] = first, second, third
        is_whole = min(first, second, third) >= 0
        numbers[at] = count if is_whole else -1
        count += is_whole
    return left[:count], numbers


def transformed(points: Floats, matrix: Floats) -> Floats:
    """Apply a (4, 4) affine matrix to (n, 3) points."""
    return points @ matrix[:3, :3].T + matrix[:3, 3]


@kernel
def area_vectors(vertices: Floats, triangles: Indices) -> Floats:
    """Return each triangle's (m, 3) normal, as long as its area."""
    vectors = np.empty((len(triangles), 3), vertices.dtype)
    for number in range(len(triangles)):
        a, b, c = corners_of(triangles, number)
        for axis, u, v in ((0, 1, 2), (1, 2, 0), (2, 0, 1)):
            part = (vertices[b, u] - vertices[a, u]) * (vertices[c, v] - vertices[a, v])
            part -= (vertices[b, v] - vertices[a, v]) * (vertices[c, u] - vertices[a, u])
            vectors[number, axis] = part / 2
    return vectors


@kernel
def facing_forward(vertices: Floats, triangles: Indices) -> Indices:
    """Wind each triangle to face +z, dropping those that have a NaN corner."""
    wound, count = np.empty_like(triangles), 0
    for number in range(len(triangles)):
        a, b, c = triangles[number, 0], triangles[number, 1], triangles[number, 2]
        area = (vertices[b, 0] - vertices[a, 0]) * (vertices[c, 1] - vertices[a, 1])
        area -= (vertices[b, 1] - vertices[a, 1]) * (vertices[c, 0] - vertices[a, 0])
        if not np.isnan(area + vertices[a, 2] + vertices[b, 2] + vertices[c, 2]):
            wound[count] = (a, b, c) if area >= 0 else (a, c, b)
            count += 1
    return wound[:count]


@kernel
def vertex_normals(vertices: Floats, triangles: Indices) -> Floats:
    """Return (n, 3) unit normals, weighted by area; zero at a vertex in no triangle."""
    normals, vectors = np.zeros_like(vertices), area_vectors(vertices, triangles)
    for number in range(len(triangles)):
        for corner in range(3):
            for axis in range(3):
                normals[triangles[number, corner], axis] += vectors[number, axis]
    for row in normals:
        length = np.sqrt(row[0] ** 2 + row[1] ** 2 + row[2] ** 2) + 1e-30
        for axis in range(3):
            row[axis] /= length
    return normals


@kernel
def farthest_points(points: Floats, count: int, seeds: Indices) -> Indices:
    """Extend `seeds` to `count` indices, each the farthest of the (n, 3) points from the rest."""
    x, y, z = points[:, 0].copy(), points[:, 1].copy(), points[:, 2].copy()
    nearest = np.full(len(points), np.inf, np.float32)
    # Positive floats order as their bits do, and integer maxima vectorise.
    bits = nearest.view(np.int32)
    order = np.empty(count, np.int64)
    farthest = 0
    for rank in range(count):
        chosen = order[rank] = seeds[rank] if rank < len(seeds) else farthest
        px, py, pz = x[chosen], y[chosen], z[chosen]
        nearest[chosen] = -1
        for at in range(len(points)):
            squared = np.float32((x[at] - px) ** 2 + (y[at] - py) ** 2 + (z[at] - pz) ** 2)
            nearest[at] = squared if squared < nearest[at] else nearest[at]
        best = 0
        for at in range(len(points)):
            best = max(best, (int(bits[at]) << 32) | at)
        farthest = best & 0xFFFFFFFF
    return order
