"""Principal curvatures from a cubic fit (Goldfeather and Interrante, 2004), and the shape index."""

import numpy as np
from scipy import sparse

from fer3dnet.core.arrays import Floats, Indices
from fer3dnet.core.jit import inlined, kernel

_TERMS = 7
LEAST_FACING = 0.1  # A normal that turns further from the tangent plane has no usable slope.


def two_rings(triangles: Indices, count: int) -> sparse.csr_array:
    """Return a (count, count) matrix with an entry for any two vertices within two edges."""
    ends = np.repeat(triangles, 3, 1).ravel(), np.tile(triangles, 3).ravel()
    edges = sparse.csr_array((np.ones(len(ends[0]), np.float32), ends), (count, count))
    return edges @ edges


def principal_curvatures(vertices: Floats, normals: Floats, rings: sparse.csr_array) -> Floats:
    """Return the (n, 2) greatest and least curvature at each vertex, in 1 / mm.

    They are the eigenvalues of [[A, B], [B, C]], from the least-squares fit of
    z = A x²/2 + B xy + C y²/2 + D x³ + E x²y + F xy² + G y³ to the heights and normals of the
    vertices within two edges, over the tangent plane (equation 8 of Li et al. 2015).

    A surface that bends away from its normals, as a ball does, has negative curvatures. A vertex
    in no triangle has zeros.
    """
    return _fitted_curvatures(vertices, normals, rings.indptr, rings.indices)


def shape_index(curvatures: Floats) -> Floats:
    """Return 1/2 - arctan((k1 + k2) / (k1 - k2)) / pi of (n, 2) curvatures: Li et al.'s equation 9.

    It is 0 in a cup, 0.5 on a saddle, 0.75 on a ridge and 1 on a cap.
    """
    greatest, least = curvatures.T
    return 0.5 - np.arctan2(greatest + least, greatest - least) / np.pi


@inlined
def tangent_frame(normal: Floats, x: float, y: float, z: float, frame: Floats) -> None:
    """Write the (3, 3) axes whose last is the normal, and whose first leans toward (x, y, z)."""
    along = x * normal[0] + y * normal[1] + z * normal[2]
    x, y, z = x - along * normal[0], y - along * normal[1], z - along * normal[2]
    length = np.sqrt(x * x + y * y + z * z) + 1e-30
    frame[0, 0], frame[0, 1], frame[0, 2] = x / length, y / length, z / length
    for axis in range(3):
        u, v = (axis + 1) % 3, (axis + 2) % 3
        frame[1, axis] = normal[u] * frame[0, v] - normal[v] * frame[0, u]
        frame[2, axis] = normal[axis]


@inlined
def in_frame(frame: Floats, x: float, y: float, z: float) -> tuple[float, float, float]:
    """Return a vector's parts along the rows of a (3, 3) frame."""
    return (
        frame[0, 0] * x + frame[0, 1] * y + frame[0, 2] * z,
        frame[1, 0] * x + frame[1, 1] * y + frame[1, 2] * z,
        frame[2, 0] * x + frame[2, 1] * y + frame[2, 2] * z,
    )


@inlined
def between(points: Floats, start: int, end: int) -> tuple[float, float, float]:
    """Return the vector from one of (n, 3) points to another."""
    return (
        points[end, 0] - points[start, 0],
        points[end, 1] - points[start, 1],
        points[end, 2] - points[start, 2],
    )


@kernel
def _fitted_curvatures(
    vertices: Floats, normals: Floats, starts: Indices, neighbours: Indices
) -> Floats:
    curvatures = np.zeros((len(vertices), 2))
    frame, system = np.empty((3, 3)), np.empty((_TERMS, _TERMS + 1))
    for at in range(len(vertices)):
        upright = abs(normals[at, 0]) > 0.7
        tangent_frame(normals[at], 1.0 - upright, 1.0 * upright, 0.0, frame)
        system[:] = 0
        for other in neighbours[starts[at] : starts[at + 1]]:
            dx, dy, dz = between(vertices, at, other)
            x, y, z = in_frame(frame, dx, dy, dz)
            nx, ny, nz = in_frame(frame, normals[other, 0], normals[other, 1], normals[other, 2])
            if nz < LEAST_FACING:
                continue
            # The cubic terms come first, so that elimination ends at those that are wanted.
            xx, xy, yy = x * x, x * y, y * y
            height = (xx * x, xx * y, x * yy, yy * y, xx / 2, xy, yy / 2, z)
            slope_x = (3 * xx, 2 * xy, yy, 0.0, x, y, 0.0, -nx / nz)
            slope_y = (0.0, xx, 2 * xy, 3 * yy, 0.0, x, y, -ny / nz)
            for i in range(_TERMS):
                h, u, v = height[i], slope_x[i], slope_y[i]
                for j in range(_TERMS + 1):
                    system[i, j] += h * height[j] + u * slope_x[j] + v * slope_y[j]
        _eliminate(system)
        c = system[6, 7]
        b = system[5, 7] - system[5, 6] * c
        a = system[4, 7] - system[4, 6] * c - system[4, 5] * b
        half_gap = np.sqrt(((a - c) / 2) ** 2 + b * b)
        curvatures[at, 0], curvatures[at, 1] = (a + c) / 2 + half_gap, (a + c) / 2 - half_gap
    return curvatures


@inlined
def _eliminate(system: Floats) -> None:
    """Reduce normal equations to a triangle with ones on its diagonal. Unknowable terms give 0."""
    for i in range(_TERMS):
        scale = 1 / system[i, i] if system[i, i] > 1e-9 else 0.0
        for j in range(_TERMS + 1):
            system[i, j] *= scale
        for below in range(i + 1, _TERMS):
            factor = system[below, i]
            for j in range(_TERMS + 1):
                system[below, j] -= factor * system[i, j]
