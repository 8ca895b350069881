"""The face of the embedded head, as one sheet that spans the mouth and the eyes."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from fer3dnet.core.arrays import Floats, Indices, Mask
from fer3dnet.core.cache import digest
from fer3dnet.core.threads import one_blas_thread
from fer3dnet.headmodel.model import EMBEDDED, HeadModel, load_head_model
from fer3dnet.scans.mesh import farthest_points, vertex_normals


@dataclass(frozen=True, eq=False)
class FaceModel(HeadModel):
    """A head model cut down to the face, with its nose tip at the origin.

    Attributes:
        rims: The mouth and each eye, as (2, n) upper and lower vertices that face each other.
    """

    rims: tuple[Indices, ...]

    def spans_opening(self) -> Mask:
        """Say which (m,) triangles cover the mouth or an eye, where there is no skin."""
        return np.isin(self.triangles, np.concatenate(self.rims, axis=None)).sum(1) == 3

    def with_jaw_open(self, weight: float) -> Floats:
        """Return the (n, 3) mean face in mm, with its lips apart."""
        return self.neutral + weight * self.expression[self.expression_names.index("jawOpen")]

    def skin_normals(self) -> Floats:
        """Return the (n, 3) unit normals of the neutral skin."""
        return vertex_normals(self.neutral, self.triangles[~self.spans_opening()])

    def spread(self, count: int) -> Indices:
        """Pick vertices evenly from the skin that a frontal scanner sees; any prefix is even."""
        seen = np.flatnonzero(self.skin_normals()[:, 2] > 0.3)
        tip = self.neutral[seen, 2].argmax(keepdims=True)
        return seen[farthest_points(self.neutral[seen], count, tip)]


@dataclass(frozen=True, eq=False)
class Anchors:
    """Points of the mean face. A scan's pose is the one in which it fits them best.

    Attributes:
        points: (n, 3) mm, with the nose tip at the origin. Any prefix covers the face.
        normals: (n, 3) unit vectors.
        tolerance: (n,) mm by which the skin there usually stands off the mean face.
        modes: (k, n, 3) mm, one standard deviation of each main way in which faces differ.
    """

    points: Floats
    normals: Floats
    tolerance: Floats
    modes: Floats

    def rigid(self, count: int) -> "Anchors":
        """Return the first `count` points, without the modes."""
        parts = self.points[:count], self.normals[:count], self.tolerance[:count]
        return Anchors(*parts, self.modes[:0, :count])

    def digest(self) -> str:
        """Hash the anchors for cache keys, whatever signs and last digits LAPACK gave the modes."""
        return digest(self.points, np.linalg.norm(self.modes, axis=(1, 2)).round().tolist())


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
    )


@cache
@one_blas_thread()
def embedded_anchors() -> Anchors:
    """Return anchors that count for less where expressions move the skin."""
    face = face_model()
    chosen = face.spread(700)
    points, normals = face.neutral[chosen], face.skin_normals()[chosen]
    moved = np.linalg.norm(face.expression[:, chosen], axis=(0, 2))
    tolerance = np.hypot(1.5, 0.2 * moved)

    stretches = 0.05 * points * np.eye(3)[:, None]
    ways = np.r_[face.identity[:, chosen], 0.2 * face.expression[:, chosen], stretches]
    # No mode may turn or shift the face as a whole: that is the pose's part.
    rigid, scaled = (motion / tolerance[:, None] for motion in (rigid_motions(points), ways))
    overlap = np.linalg.lstsq(rigid.reshape(7, -1).T, scaled.reshape(len(ways), -1).T)[0]
    ways -= np.tensordot(overlap.T, rigid_motions(points), 1)
    main = np.linalg.svd((ways * normals).sum(2) / tolerance, full_matrices=False)[0][:, :16]
    return Anchors(points, normals, tolerance, np.tensordot(main.T, ways, 1))


def rigid_motions(points: Floats) -> Floats:
    """Return the (7, n, 3) velocities of points under unit turns, shifts and growth."""
    axes = np.broadcast_to(np.eye(3)[:, None], (3, *points.shape))
    return np.r_[np.cross(axes, points), axes, points[None]]
