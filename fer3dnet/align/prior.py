"""The ways in which the face model may deform to fit a scan."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from fer3dnet.core.arrays import Floats, Indices
from fer3dnet.core.mesh import area_vectors
from fer3dnet.core.prebuilt import prebuilt
from fer3dnet.core.threads import one_blas_thread
from fer3dnet.headmodel.face import FaceModel, face_model, rigid_motions
from fer3dnet.headmodel.gnm import load_gnm

# More samples or modes take longer, and fit no better.
SAMPLES, COARSE_MODES, SMOOTH_FIELDS, SMOOTH_MODES = 1300, 110, 130, 210
# Standard deviations of the weights. GNM's motion is the freest, being learnt from real skin.
EXPRESSION_STD, ONE_SIDED_STD, GNM_MOTION_STD, GNM_IDENTITY_STD = 0.3, 0.07, 1.8, 0.7
# Of the smooth fields together along x, y and z, and the share of it that is left to lopsided ones.
SMOOTH_MM, LOPSIDED = (2.5, 2.5, 3.0), 0.25
SMOOTH_LENGTH_MM = 16


@dataclass(frozen=True, eq=False)
class ShapePrior:
    """Linear modes of unit variance, coarse ones first, so that any prefix is a stiffer model.

    Attributes:
        coarse: (n, 3, c) mm at each vertex of the face model: pose, identity and expression.
        fields: (n, f) smooth fields. Each of the other s modes is one of them along one axis.
        mixtures: (f, 3, s) mm of each field along each axis in those modes.
        samples: (SAMPLES,) vertices that are matched to the scan.
        normals: (SAMPLES, 3) of the mean face there.
    """

    coarse: Floats
    fields: Floats
    mixtures: Floats
    samples: Indices
    normals: Floats

    def modes_at(self, vertices: Indices) -> Floats:
        """Return the (len(vertices), 3, c + s) mm by which each mode moves some vertices."""
        smooth = np.tensordot(self.fields[vertices], self.mixtures, 1)
        return np.concatenate([self.coarse[vertices], smooth], axis=2)

    def shifts(self, weights: Floats) -> Floats:
        """Return the (n, 3) mm by which the modes, with (c + s,) weights, move all vertices."""
        count = self.coarse.shape[2]
        coarse = (self.coarse.reshape(-1, count) @ weights[:count]).reshape(-1, 3)
        return coarse + np.matvec(self.fields, (self.mixtures @ weights[count:]).T.copy()).T


@cache
def shape_prior() -> ShapePrior:
    """Return the prior of the embedded face."""
    return prebuilt("shape-prior", ShapePrior, _built)


@one_blas_thread()
def _built() -> ShapePrior:
    face = face_model()
    samples = face.spread(SAMPLES)
    pose = rigid_motions(face.neutral) * np.reshape([0.07] * 3 + [4] * 3 + [0.06], (7, 1, 1))
    coarse = np.r_[pose, _principal(_known_variation(face), samples, COARSE_MODES)]
    modes = coarse.transpose(1, 2, 0), *_smooth_modes(face)
    coarse, fields, mixtures = (np.ascontiguousarray(each, np.float32) for each in modes)
    return ShapePrior(coarse, fields, mixtures, samples, face.skin_normals()[samples])


def _known_variation(face: FaceModel) -> Floats:
    """Return (k, n, 3) mm, one standard deviation of each identity and expression of both heads."""
    actions, gnm = np.array(face.actions()), load_gnm()
    both_sides = np.array([face.expression[actions == name].sum(0) for name in np.unique(actions)])
    one_side = face.expression[(actions == actions[:, None]).sum(1) == 2]
    # The second moments of GNM's expressions, in which both eyes mostly move together.
    samples = np.concatenate(list(gnm.samples.values()))
    _, stds, axes = np.linalg.svd(samples / np.sqrt(len(samples)), full_matrices=False)
    motion = np.tensordot(stds[:, None] * axes, gnm.on_face(gnm.expression), 1)
    people = np.r_[gnm.on_face(gnm.identity), [gnm.on_face(gnm.neutral) - face.neutral]]
    return np.r_[
        face.identity,
        GNM_IDENTITY_STD * people,
        EXPRESSION_STD * both_sides,
        ONE_SIDED_STD * one_side,
        GNM_MOTION_STD * motion,
    ]


def _principal(modes: Floats, samples: Indices, count: int) -> Floats:
    """Return the `count` mixtures of (k, n, 3) modes that move the samples and the rims most."""
    watched = modes[:, np.r_[samples, np.concatenate(face_model().rims, axis=None)]].reshape(
        len(modes), -1
    )
    mixtures = np.linalg.eigh(watched @ watched.T)[1][:, : -count - 1 : -1]
    return np.tensordot(mixtures.T, modes, 1)


def _smooth_modes(face: FaceModel) -> tuple[Floats, Floats]:
    """Return the prior's `fields` and `mixtures`, with the widest modes first.

    Those that make a face lopsided are held back, so that an unseen side follows the seen one.
    """
    from scipy.spatial import KDTree  # Slow to import, and only a first run needs it.

    fields = smooth_fields(face)
    mirror = KDTree(face.neutral).query(face.neutral * [-1, 1, 1])[1]
    evenness = (fields * fields[mirror]).sum(0) / np.square(fields).sum(0)
    symmetry = (1 + np.outer(evenness, [-1, 1, 1])) / 2
    stds = np.array(SMOOTH_MM) * (LOPSIDED + (1 - LOPSIDED) * symmetry)
    sizes = stds * np.linalg.norm(fields, axis=0)[:, None]
    field, axis = np.unravel_index(np.argsort(-sizes, axis=None)[:SMOOTH_MODES], sizes.shape)
    mixtures = np.zeros((*sizes.shape, SMOOTH_MODES))
    mixtures[field, axis, np.arange(SMOOTH_MODES)] = stds[field, axis]
    used = np.unique(field)
    return fields[:, used], mixtures[used]


def smooth_fields(face: FaceModel) -> Floats:
    """Return the skin's (n, SMOOTH_FIELDS) slowest vibrations, scaled to a total variance of 1.

    They run through the skin and not across the openings, so lips and eyelids move apart freely.
    """
    from scipy import sparse
    from scipy.sparse.linalg import eigsh

    points, count = face.neutral.astype(np.float64), len(face.neutral)
    triangles = face.skin_triangles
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
    amplitudes = 1 / (rates[order] + SMOOTH_LENGTH_MM**-2)
    fields = fields[:, order] * np.sign(start @ fields[:, order])
    return fields * amplitudes * np.sqrt(mass.sum()) / np.linalg.norm(amplitudes)
