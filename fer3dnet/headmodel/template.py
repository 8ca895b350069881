"""The mesh onto which every training scan is registered."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from fer3dnet.core.arrays import Floats, Indices, Mask
from fer3dnet.core.errors import InputError
from fer3dnet.core.mesh import area_vectors, farthest_points, vertex_normals
from fer3dnet.core.prebuilt import prebuilt
from fer3dnet.headmodel.face import FaceModel, face_model

RIM_WIDTH_MM = 3


@dataclass(frozen=True, eq=False)
class Template:
    """An evenly sampled face. Its first 68 vertices are the iBUG landmarks.

    Attributes:
        vertices: (P, 3) mm, the mean neutral face.
        triangles: (m, 3) indices.
        corners: (P, 3) vertices of the face model between which each vertex lies.
        weights: (P, 3) barycentric weights on those corners.
        opening: (P,) true inside the mouth and the eyes.
        rim: (P,) true inside the openings and on the lip and eyelid rims round them.
    """

    vertices: Floats
    triangles: Indices
    corners: Indices
    weights: Floats
    opening: Mask
    rim: Mask

    @cached_property
    def normals(self) -> Floats:
        """The (P, 3) unit normals of the mean face."""
        return vertex_normals(self.vertices, self.triangles)

    def carry(self, values: Floats) -> Floats:
        """Interpolate (n, k) values from the face model's vertices to the template's (P, k)."""
        return np.einsum("pc,pck->pk", self.weights, values[self.corners])

    def with_jaw_open(self, weight: float) -> Floats:
        """Return the (P, 3) mean face in mm, with its lips apart."""
        return self.carry(face_model().with_jaw_open(weight))


@cache
def build_template(count: int) -> Template:
    """Sample the embedded face at `count` vertices."""
    if not 1000 <= count <= 60_000:
        raise InputError(f"the template can have from 1,000 to 60,000 vertices, not {count:,}")
    return prebuilt(f"template-of-{count}-vertices", Template, lambda: _sampled(count))


def _sampled(count: int) -> Template:
    from scipy.spatial import KDTree  # Slow to import, and only a first run needs it.

    face = face_model()
    # Sampled with the lips apart, so that vertices are left over to line an open mouth.
    parted = face.with_jaw_open(0.25)
    areas = np.linalg.norm(area_vectors(parted, face.triangles), axis=1).astype(np.float64)
    spacing = np.sqrt(areas.sum() / count)

    rng = np.random.default_rng(0)
    drawn = np.searchsorted(areas.cumsum(), np.linspace(0, areas.sum(), 8 * count, endpoint=False))
    fixed = _outline(face, parted, spacing)
    corners = np.r_[np.repeat(fixed[:, None], 3, 1), face.triangles[drawn]]
    weights = rng.dirichlet(np.ones(3), len(corners)).astype(np.float32)
    opening = np.r_[np.zeros(len(fixed), bool), face.spans_opening()[drawn]]

    candidates = np.einsum("pc,pck->pk", weights, parted[corners])
    chosen = farthest_points(candidates, count, np.arange(len(fixed)))
    # Neighbours in space become neighbours in memory, which renders faster.
    x, y, _ = candidates[chosen[68:]].T
    chosen[68:] = chosen[68:][np.lexsort((x, y // (2 * spacing)))]
    points, corners, weights = candidates[chosen], corners[chosen], weights[chosen]

    to_rim = KDTree(parted[np.concatenate(face.rims, axis=None)]).query(points)[0]
    vertices = np.einsum("pc,pck->pk", weights, face.neutral[corners])
    rim = opening[chosen] | (to_rim < RIM_WIDTH_MM)
    return Template(vertices, _triangulate(points, spacing), corners, weights, opening[chosen], rim)


def _outline(face: FaceModel, points: Floats, spacing: float) -> Indices:
    """Return the landmarks, then rim vertices close enough for edges to follow the rims."""
    kept = list(face.landmarks)
    for vertex in np.concatenate(face.rims, axis=None):
        if np.linalg.norm(points[kept] - points[vertex], axis=1).min() > 0.7 * spacing:
            kept.append(vertex)
    return np.array(kept)


def _triangulate(points: Floats, spacing: float) -> Indices:
    from scipy.spatial import Delaunay

    # Unrolled a little, so that the steep cheeks get well-shaped triangles.
    x, y, z = points.T
    flat = np.c_[x, y] * (1 + (np.hypot(x, y) / 70) ** 4 * np.clip(-z - 30, 0, None) / 300)[:, None]
    triangles = Delaunay(flat).simplices
    sides = np.linalg.norm(points[triangles] - points[np.roll(triangles, 1, 1)], axis=2)
    at_border = np.hypot(x, y)[triangles].min(1) > 55
    triangles = triangles[~at_border | (sides.max(1) < 4 * spacing)]
    return triangles[triangles.max(1).argsort(kind="stable")].astype(np.int32)
