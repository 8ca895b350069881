"""Triangles for a bare point cloud."""

import numpy as np
from scipy.spatial import KDTree

from fer3dnet.core.arrays import Floats, Indices
from fer3dnet.core.jit import kernel

NEIGHBOURS = 20
MAX_POINTS = 200_000


def cloud_triangles(points: Floats) -> Indices:
    """Join each of the (n, 3) points to its Delaunay neighbours in its own tangent plane.

    The (m, 3) triangles may overlap and have either winding, which a z-buffer does not mind.
    They do not depend on the points' order, or on any point of view.
    """
    used = _thinned(points)
    if len(used) < 3:
        return np.empty((0, 3), np.int32)
    points = points[used] - points[used].mean(0)
    near = np.asarray(KDTree(points).query(points, min(NEIGHBOURS, len(used)))[1])
    offsets = (points[near] - points[:, None]).astype(np.float32)
    centred = offsets - offsets.mean(1, keepdims=True)
    tangents = np.linalg.eigh(centred.transpose(0, 2, 1) @ centred)[1][:, :, 1:]
    triangles = np.sort(_fans(offsets @ tangents, near), axis=1)
    # Most triangles are found from all three corners.
    keys = np.ravel_multi_index(tuple(triangles.T), (len(used),) * 3)
    return used[triangles[np.unique(keys, return_index=True)[1]]].astype(np.int32)


def _thinned(points: Floats) -> Indices:
    """Drop repeated points, and keep one a voxel where there are more than a face needs."""
    low, extent = points.min(0), np.ptp(points, axis=0).max() or 1
    cells = 2**20
    while True:
        voxels = ((points - low) * (cells / extent)).astype(np.int64)
        keys = np.ravel_multi_index(tuple(voxels.T), (cells + 1,) * 3)
        used = np.unique(keys, return_index=True)[1]
        if len(used) <= MAX_POINTS:
            return used
        cells = min(1024, int(cells * 0.95 * np.sqrt(MAX_POINTS / len(used))))


@kernel
def _fans(flat: Floats, near: Indices) -> Indices:
    """Find the triangles round each point whose circumcircles hold none of its neighbours."""
    count, width = near.shape
    triangles = np.empty((count * width, 3), np.int64)
    found = 0
    for point in range(count):
        for first in range(1, width):
            ax, ay = flat[point, first, 0], flat[point, first, 1]
            # Circles through the point and `first` have their centres on one line; the
            # neighbours on each side bound how far along it an empty circle's centre may lie.
            ahead, behind, third = np.inf, -np.inf, 0
            for other in range(1, width):
                bx, by = flat[point, other, 0], flat[point, other, 1]
                side, power = ax * by - ay * bx, bx * (bx - ax) + by * (by - ay)
                if other == first:
                    continue
                if side > 0 and power / side < ahead:
                    ahead, third = power / side, other
                elif side < 0:
                    behind = max(behind, power / side)
            if third and behind <= ahead + 1e-3 and abs(ahead) < 8:  # Slivers line the border.
                triangles[found] = point, near[point, first], near[point, third]
                found += 1
    return triangles[:found]
