"""The face of the embedded head, as one sheet that spans the mouth and the eyes."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from fer3dnet.core.arrays import Floats, Indices, Mask
from fer3dnet.core.mesh import farthest_points, vertex_normals
from fer3dnet.headmodel.model import EMBEDDED, HeadModel, load_head_model
from fer3dnet.headmodel.similarity import similarity


@dataclass(frozen=True, eq=False)
class FaceModel(HeadModel):
    """A head model cut down to the face, with its nose tip at the origin.

    Attributes:
        rims: The mouth and each eye, as (2, n) upper and lower vertices that face each other.
        in_head: (n,) the number of each vertex in the whole head.
    """

    rims: tuple[Indices, ...]
    in_head: Indices

    @cached_property
    def mouth_triangles(self) -> Indices:
        """The (m, 3) triangles that span the mouth."""
        return self.triangles[np.isin(self.triangles, self.rims[0]).all(1)]

    @cached_property
    def skin_triangles(self) -> Indices:
        """The (m, 3) triangles that span neither the mouth nor an eye."""
        return self.triangles[~self.spans_opening()]

    def spans_opening(self) -> Mask:
        """Say which (m,) triangles cover the mouth or an eye, where there is no skin."""
        return np.isin(self.triangles, np.concatenate(self.rims, axis=None)).sum(1) == 3

    def with_jaw_open(self, weight: float) -> Floats:
        """Return the (n, 3) mean face in mm, with its lips apart."""
        return self.neutral + weight * self.expression[self.expression_names.index("jawOpen")]

    def skin_normals(self) -> Floats:
        """Return the (n, 3) unit normals of the neutral skin."""
        return vertex_normals(self.neutral, self.skin_triangles)

    def spread(self, count: int) -> Indices:
        """Pick vertices evenly from the skin that a frontal scanner sees; any prefix is even."""
        seen = np.flatnonzero(self.skin_normals()[:, 2] > 0.3)
        tip = self.neutral[seen, 2].argmax(keepdims=True)
        return seen[farthest_points(self.neutral[seen], count, tip)]


@cache
def face_model() -> FaceModel:
    """Return the face of the embedded head model."""
    head = load_head_model()
    with np.load(EMBEDDED) as arrays:
        triangles, rims = arrays["face_triangles"], [arrays["mouth_rims"], *arrays["eye_rims"]]
    used = np.unique(triangles)
    return FaceModel(
        head.neutral[used],
        np.searchsorted(used, triangles).astype(np.int32),
        head.identity[:, used],
        head.expression[:, used],
        head.expression_names,
        np.searchsorted(used, head.landmarks),
        tuple(np.searchsorted(used, rim) for rim in rims),
        used,
    )


def standard_pose(vertices: Floats) -> Floats:
    """Return the (4, 4) similarity from the mean face to another, given as (n, 3) vertices."""
    chosen, weights = _steady_points()
    return similarity(face_model().neutral[chosen], vertices[chosen], weights)


@cache
def _steady_points() -> tuple[Indices, Floats]:
    """Return evenly spread vertices, with weights that are lower where expressions move them."""
    face = face_model()
    chosen = face.spread(700)
    moved_mm = np.linalg.norm(face.expression[:, chosen], axis=(0, 2))
    return chosen, 1 / (1.5**2 + (0.2 * moved_mm) ** 2)


def rigid_motions(points: Floats) -> Floats:
    """Return the (7, n, 3) velocities of points under unit turns, shifts and growth."""
    axes = np.broadcast_to(np.eye(3)[:, None], (3, *points.shape))
    return np.r_[np.cross(axes, points), axes, points[None]]
