"""meshHOG and meshHOS: section 4 of Li et al. (2015).

Nine circles lie on a landmark's tangent plane, turned to the surface's dominant gradient there. In
each, meshHOG sums the magnitudes of the gradient (nx / nz, ny / nz) by their orientation, and
meshHOS sums Gaussian weights by shape index. Each histogram is scaled to unit length (their
equations 7 and 10 to 12).
"""

import numpy as np
from scipy import sparse
from scipy.ndimage import gaussian_filter1d
from scipy.sparse.csgraph import dijkstra

from fer3dnet.baseline.curvature import (
    LEAST_FACING,
    between,
    in_frame,
    principal_curvatures,
    shape_index,
    tangent_frame,
    two_rings,
)
from fer3dnet.baseline.pooling import BINS, orientation_bin, ring, unit_length
from fer3dnet.core.arrays import Floats, Indices
from fer3dnet.core.jit import kernel
from fer3dnet.core.mesh import vertex_normals

# Li et al.'s: the neighbourhood's radius, each circle's, and that of the ring of eight circles.
GEODESIC_MM, CIRCLE_MM, RING_MM = 22.5, 10.0, 15.0
CENTRES = np.r_[[[0.0, 0.0]], ring(8, RING_MM)]
# The 360 bins are theirs. They leave open what a peak is; the share is SIFT's (Lowe 2004).
DIRECTIONS, SMOOTHING_DEGREES, PEAK_SHARE = 360, 10, 0.8


def mesh_histograms(
    vertices: Floats, triangles: Indices, landmarks: Indices
) -> tuple[Floats, Floats]:
    """Describe the surface round some vertices of a mesh in mm, wound to face outward.

    Returns:
        The (n, 9, 8) meshHOG and meshHOS. A landmark with several canonical orientations gets
        the mean of their descriptors.
    """
    vertices = np.asarray(vertices, np.float64)
    normals, rings = vertex_normals(vertices, triangles), two_rings(triangles, len(vertices))
    shapes = shape_index(principal_curvatures(vertices, normals, rings))
    # Paths may cut across two triangles, which brings them near to the true geodesics.
    lengths = _edge_lengths(vertices, rings.indptr, rings.indices)
    graph = sparse.csr_array((lengths, rings.indices, rings.indptr), rings.shape)
    distances = dijkstra(graph, indices=landmarks, limit=GEODESIC_MM)
    owners, members = np.nonzero(distances <= GEODESIC_MM)
    starts = np.searchsorted(owners, np.arange(len(landmarks) + 1))

    local, votes = _neighbourhoods(vertices, normals, landmarks, starts, members, distances)
    votes = gaussian_filter1d(votes, SMOOTHING_DEGREES, mode="wrap")
    peaks = (votes >= np.roll(votes, 1, 1)) & (votes >= np.roll(votes, -1, 1))
    peaks &= votes > PEAK_SHARE * votes.max(1, keepdims=True)
    peaks[~peaks.any(1), 0] = True  # A plane has no direction of its own.
    marks, directions = np.nonzero(peaks)
    angles = 2 * np.pi * directions / DIRECTIONS
    classes = np.minimum(shapes[members] * BINS, BINS - 1).astype(np.int64)
    each = unit_length(_pool(local, classes, starts, marks, angles))
    firsts = np.searchsorted(marks, np.arange(len(landmarks)))
    gradients, indices = unit_length(np.add.reduceat(each, firsts)).swapaxes(0, 1)
    return gradients, indices


@kernel
def _edge_lengths(vertices: Floats, starts: Indices, neighbours: Indices) -> Floats:
    lengths = np.empty(len(neighbours))
    for at in range(len(vertices)):
        for edge in range(starts[at], starts[at + 1]):
            x, y, z = between(vertices, at, neighbours[edge])
            lengths[edge] = np.sqrt(x * x + y * y + z * z)
    return lengths


@kernel
def _neighbourhoods(
    vertices: Floats,
    normals: Floats,
    landmarks: Indices,
    starts: Indices,
    members: Indices,
    distances: Floats,
) -> tuple[Floats, Floats]:
    """Return each member's x, y and two slopes on its landmark's tangent plane, and their votes."""
    local, votes = np.empty((len(members), 4)), np.zeros((len(landmarks), DIRECTIONS))
    frame = np.empty((3, 3))
    for mark, centre in enumerate(landmarks):
        # Li et al.'s first axis is random. One that the mesh sets turns with it, to the degree.
        x, y, z = between(vertices, centre, members[starts[mark]])
        if members[starts[mark]] == centre:
            x, y, z = between(vertices, centre, members[starts[mark + 1] - 1])
        tangent_frame(normals[centre], x, y, z, frame)
        for at in range(starts[mark], starts[mark + 1]):
            other = members[at]
            x, y, z = between(vertices, centre, other)
            local[at, 0], local[at, 1], _ = in_frame(frame, x, y, z)
            x, y, z = in_frame(frame, normals[other, 0], normals[other, 1], normals[other, 2])
            x, y = x / max(z, LEAST_FACING), y / max(z, LEAST_FACING)
            local[at, 2], local[at, 3] = x, y
            direction = round(np.arctan2(y, x) / (2 * np.pi) * DIRECTIONS) % DIRECTIONS
            weight = np.exp(-2 * (distances[mark, other] / GEODESIC_MM) ** 2)
            votes[mark, direction] += np.sqrt(x * x + y * y) * weight
    return local, votes


@kernel
def _pool(
    local: Floats, classes: Indices, starts: Indices, marks: Indices, angles: Floats
) -> Floats:
    """Return the (orientations, 2, 9, 8) histograms of gradient and of shape index."""
    histograms = np.zeros((len(marks), 2, len(CENTRES), BINS))
    for turn, mark in enumerate(marks):
        cos, sin = np.cos(angles[turn]), np.sin(angles[turn])
        for at in range(starts[mark], starts[mark + 1]):
            x, y, slope_x, slope_y = local[at, 0], local[at, 1], local[at, 2], local[at, 3]
            x, y = cos * x + sin * y, cos * y - sin * x
            slot = orientation_bin(cos * slope_x + sin * slope_y, cos * slope_y - sin * slope_x)
            magnitude = np.sqrt(slope_x * slope_x + slope_y * slope_y)
            for circle in range(len(CENTRES)):
                far = ((x - CENTRES[circle, 0]) ** 2 + (y - CENTRES[circle, 1]) ** 2) / CIRCLE_MM**2
                if far <= 1:
                    histograms[turn, 0, circle, slot] += magnitude
                    histograms[turn, 1, circle, classes[at]] += np.exp(-far / 2)
    return histograms
