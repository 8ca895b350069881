"""The ways in which the face model may deform to fit a scan."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import eigsh

from fer3dnet.core.arrays import Floats, Indices
from fer3dnet.core.threads import one_blas_thread
from fer3dnet.headmodel.face import FaceModel, face_model, rigid_motions
from fer3dnet.scans.mesh import area_vectors

SAMPLES = 1800
SMOOTH_FIELDS = 100
# Standard deviations: of each expression weight, and of the smooth fields together in mm.
EXPRESSION_SPREAD, ONE_SIDED_SPREAD, SMOOTH_MM = 0.4, 0.1, 2.5
SMOOTH_LENGTH_MM = 16


@dataclass(frozen=True, eq=False)
class ShapePrior:
    """Linear modes of unit variance, coarse ones first, so that any prefix is a stiffer model.

    Attributes:
        modes: (n, 3, k) mm at each vertex of the face model.
        coarse: How many modes are pose, identity and expression. The rest are smooth fields.
        samples: (SAMPLES,) vertices that are matched to the scan.
        normals: (SAMPLES, 3) of the mean face there.
    """

    modes: Floats
    coarse: int
    samples: Indices
    normals: Floats


@cache
@one_blas_thread()
def shape_prior() -> ShapePrior:
    """Build the prior of the embedded face."""
    face = face_model()
    pose = rigid_motions(face.neutral) * np.reshape([0.05] * 3 + [4] * 3 + [0.05], (7, 1, 1))
    actions = np.array(face.actions())
    both_sides = [face.expression[actions == name].sum(0) for name in np.unique(actions)]
    one_side = face.expression[(actions == actions[:, None]).sum(1) == 2]
    coarse = np.r_[
        pose, face.identity, EXPRESSION_SPREAD * np.array(both_sides), ONE_SIDED_SPREAD * one_side
    ]
    smooth = np.einsum("nk,ab->kanb", smooth_fields(face), SMOOTH_MM * np.eye(3))
    modes = np.r_[coarse, smooth.reshape(-1, *face.neutral.shape)].transpose(1, 2, 0)
    samples = face.spread(SAMPLES)
    return ShapePrior(
        np.ascontiguousarray(modes, np.float32), len(coarse), samples, face.skin_normals()[samples]
    )


def smooth_fields(face: FaceModel) -> Floats:
    """Return the skin's (n, SMOOTH_FIELDS) slowest vibrations, scaled to a total variance of 1.

    They run through the skin and not across the openings, so lips and eyelids move apart freely.
    """
    points, count = face.neutral.astype(np.float64), len(face.neutral)
    triangles = face.triangles[~face.spans_opening()]
    areas = np.linalg.norm(area_vectors(points, triangles), axis=1)
    opposite = points[np.roll(triangles, 1, 1)] - points[np.roll(triangles, -1, 1)]
    # Slivers are floored, lest they act as rigid rods.
    local = opposite @ opposite.transpose(0, 2, 1) / (4 * np.maximum(areas, 0.05)[:, None, None])
    rows, cols = np.repeat(triangles, 3, 1).ravel(), np.tile(triangles, 3).ravel()
    laplacian = sparse.csc_array((local.ravel(), (rows, cols)), (count, count))
    mass = np.bincount(triangles.ravel(), np.repeat(areas / 3, 3), count) + 1e-6
    start = np.random.default_rng(0).normal(size=count)
    rates, fields = eigsh(laplacian, SMOOTH_FIELDS, sparse.diags_array(mass), -1e-4, v0=start)
    order = rates.argsort()
    spread = 1 / (rates[order] + SMOOTH_LENGTH_MM**-2)
    fields = fields[:, order] * np.sign(start @ fields[:, order])
    return fields * spread * np.sqrt(mass.sum()) / np.linalg.norm(spread)
