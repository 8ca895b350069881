"""Putting a head in correspondence with the embedded face, and carrying shifts from one to it."""

import numpy as np
from scipy import sparse
from scipy.interpolate import RBFInterpolator
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from fer3dnet.core.arrays import Floats, Indices, Mask
from fer3dnet.core.mesh import area_vectors
from fer3dnet.headmodel.face import face_model

# Counts as this far apart what an opening jaw moves and what it does not, such as the two lips.
JAW_MM = 6
LOWER_LIP = 57
# Landmarks that all models put at the same features: the chin, nose, eyelids and lips.
_SHARED = np.r_[8, 30, 33, 36:48, 48, 51, 54, 57, 62, 66]


def match_face(
    neutral: Floats, skin: Indices, marks: Floats, jaw_drop: Floats
) -> tuple[Indices, Floats]:
    """Find each vertex of the embedded face on a head's skin, by ever closer spline warps.

    Args:
        neutral: (n, 3) mm, a head with about the face's pose and size.
        skin: (m, 3) its outer triangles.
        marks: (68, 3) mm, its landmarks.
        jaw_drop: (n,) how far an opening jaw lowers each vertex, where the lower lip has 1.

    Returns:
        The (p, 3) vertices between which each lies, and its (p, 3) barycentric weights.
    """
    face = face_model()
    corners, weights = _dense_samples(neutral, skin)
    points = np.einsum("pc,pck->pk", weights, np.c_[neutral, JAW_MM * jaw_drop][corners])
    tree = KDTree(points)

    own_drop = (face.neutral - face.with_jaw_open(1))[:, 1]
    own_drop *= JAW_MM / own_drop[face.landmarks[LOWER_LIP]]
    samples, start = face.spread(900), face.neutral[face.landmarks[_SHARED]]
    places, shifts, smoothing = start, marks[_SHARED] - start, np.full(len(_SHARED), 2.0)
    for stiffness in (300, 300, 100, 100, 30, 30, 10, 10, 3, 3):
        warp = RBFInterpolator(places, shifts, smoothing=smoothing, kernel="linear", degree=1)
        nearest = tree.query(np.c_[face.neutral + warp(face.neutral), own_drop])[1]
        places = np.r_[start, face.neutral[samples]]
        shifts = np.r_[marks[_SHARED], points[nearest[samples], :3]] - places
        smoothing = np.r_[smoothing[: len(_SHARED)], np.full(len(samples), stiffness)]
    return corners[nearest], weights[nearest]


def carrier(face: Floats, head: Floats) -> sparse.csr_array:
    """Return the (n, p) matrix that spreads shifts of a face over a head, fading with distance.

    Args:
        face: (p, d) mm, points on the head's skin.
        head: (n, d) mm, all its vertices.
    """
    distances, nearest = KDTree(face).query(head, 16)
    weights = 1 / (1 + distances**2)
    weights *= np.exp(-((distances[:, :1] / 45) ** 2)) / weights.sum(1, keepdims=True)
    starts = np.arange(0, nearest.size + 1, nearest.shape[1])
    entries = weights.astype(np.float32).ravel(), nearest.ravel(), starts
    return sparse.csr_array(entries, (len(head), len(face)))


def joined_to(vertex: int, triangles: Indices, count: int) -> Mask:
    """Say which of a mesh's (count,) vertices can be reached from one along its edges."""
    ends = triangles[:, :2].ravel(), triangles[:, 1:].ravel()
    edges = sparse.coo_array((np.ones(len(ends[0])), ends), (count, count))
    part = connected_components(edges, directed=False)[1]
    return part == part[vertex]


def _dense_samples(vertices: Floats, triangles: Indices) -> tuple[Indices, Floats]:
    """Return the corners and barycentric weights of points about 0.4 mm apart."""
    areas = np.linalg.norm(area_vectors(vertices, triangles), axis=1)
    corners = np.repeat(triangles, np.ceil(6 * areas).astype(int), axis=0)
    return corners, np.random.default_rng(0).dirichlet(np.ones(3), len(corners))
