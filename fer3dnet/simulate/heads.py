"""Heads far more varied than either embedded model's, for teaching registration."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import sparse

from fer3dnet.core.arrays import Floats, Indices, Mask
from fer3dnet.core.emotions import EMOTIONS
from fer3dnet.core.mesh import transformed
from fer3dnet.headmodel.face import face_model, standard_pose
from fer3dnet.headmodel.gnm import load_gnm
from fer3dnet.headmodel.model import NOSE_TIP, load_head_model
from fer3dnet.simulate.acting import Actor, draw_manner
from fer3dnet.simulate.matching import carrier, joined_to

GNM_SHARE = 0.6
# Open mouths are the hardest, and are drawn as often as the other kinds together.
_OPEN_MOUTHS = ("surprise", "stretch_face", "smile_wide", "happy", "snarl", "platysma")


@dataclass(frozen=True, eq=False)
class Head:
    """A mesh of a head in the standard pose.

    Attributes:
        vertices: (n, 3) mm.
        triangles: (m, 3) indices.
        face: (p, 3) mm, where each vertex of the face model lies on it.
    """

    vertices: Floats
    triangles: Indices
    face: Floats


def random_head(rng: np.random.Generator) -> Head:
    """Draw a head from either model, with the other's identities and smooth warps on top."""
    is_gnm, gnm, model = rng.random() < GNM_SHARE, load_gnm(), load_head_model()
    vertices = _gnm_head(rng) if is_gnm else _acted_head(rng)
    vertices += warp(vertices, rng) * rng.uniform(0.2, [1.3, 1.6, 2.6]).astype(np.float32)
    vertices *= rng.lognormal(0, [0.028, 0.028, 0.08]).astype(np.float32)
    vertices[:, 2] += rng.normal(0, 0.04) * vertices[:, 1]  # Faces lean more or less.
    face = gnm.on_face(vertices) if is_gnm else vertices[face_model().in_head]
    pose = np.linalg.inv(standard_pose(face))
    pose[:3, 3] -= transformed(face[face_model().landmarks[NOSE_TIP]], pose)
    pose = pose.astype(np.float32)
    triangles = (gnm if is_gnm else model).triangles
    return Head(transformed(vertices, pose), triangles, transformed(face, pose))


def _gnm_head(rng: np.random.Generator) -> Floats:
    gnm, face = load_gnm(), face_model()

    def expression() -> Floats:
        kind = rng.choice(_OPEN_MOUTHS if rng.random() < 0.5 else list(gnm.samples))
        return rng.choice(gnm.samples[kind]) * rng.uniform(0.1, 1.25)

    weights = np.where(gnm.regions < 2, expression(), expression()) * (rng.random() > 0.12)
    weights += (gnm.regions == 2) * rng.normal(0, rng.uniform(0, 0.45), len(weights))
    both_eyes = np.tile(rng.normal(0, rng.uniform(0.1, 0.9), (gnm.regions == 0).sum()), 2)
    weights[gnm.regions < 2] += both_eyes
    if rng.random() < 0.1:
        closed = rng.choice(gnm.samples["wink_left"])[gnm.regions == 0]
        weights[gnm.regions < 2] = np.tile(0.8 * closed, 2)

    identity = _blend(face.identity, rng.normal(0, rng.uniform(0.3, 0.95), len(face.identity)))
    identity += rng.uniform(-0.3, 0.5) * (face.neutral - gnm.on_face(gnm.neutral))
    own = _blend(gnm.identity, rng.normal(0, 0.6, len(gnm.identity)))
    return gnm.neutral + own + _carrier(True) @ identity + _blend(gnm.expression, weights)


def _acted_head(rng: np.random.Generator) -> Floats:
    model, gnm = load_head_model(), load_gnm()
    head = Actor(model, rng, draw_manner(rng)).face(rng.choice(EMOTIONS), rng.uniform(0.1, 1.25))
    for shape in rng.choice(len(model.expression), 3):
        if model.expression_names[shape] != "mouthClose":  # It only undoes an open jaw.
            head += rng.uniform(0, 0.5) * model.expression[shape]
    if rng.random() < 0.1:
        head += rng.uniform(0.3, 1) * model.expression[np.array(model.actions()) == "eyeBlink"].sum(
            0
        )
    if rng.random() < 0.12:
        head += rng.uniform(0.2, 0.7) * model.expression[model.expression_names.index("jawOpen")]
    head[_teeth_and_tongue()] += rng.uniform([0, -3, -1], [0, 3, 7])
    person = gnm.neutral + _blend(gnm.identity, rng.normal(0, 0.6, len(gnm.identity)))
    return head + _carrier(False) @ (
        rng.uniform(0, 0.9) * (gnm.on_face(person) - face_model().neutral)
    )


def _blend(shapes: Floats, weights: Floats) -> Floats:
    return np.tensordot(weights.astype(np.float32), shapes, 1)


def warp(points: Floats, rng: np.random.Generator) -> Floats:
    """Return (n, 3) random shifts of unit variance, which are mostly alike on both sides."""
    count = 20
    directions = (rng.normal(size=(3, count)) / np.geomspace(12, 60, count)).astype(np.float32)
    offsets = rng.uniform(0, 2 * np.pi, count).astype(np.float32)
    amounts = rng.normal(0, np.sqrt(2 / count), (count, 3)).astype(np.float32)
    width = np.hypot(points[:, :1], 8)
    shifts = np.sin(np.c_[width, points[:, 1:]] @ directions + offsets) @ amounts
    shifts[:, :1] *= points[:, :1] / width
    return shifts + np.sin(points @ directions[:, -8::2] + offsets[:4]) @ amounts[:4]


@cache
def _carrier(to_gnm: bool) -> sparse.csr_array:
    """Return the matrix that spreads shifts of the face over a whole head, fading with distance."""
    gnm, face = load_gnm(), face_model().neutral
    head, face = (
        (gnm.neutral, gnm.on_face(gnm.neutral)) if to_gnm else (load_head_model().neutral, face)
    )
    return carrier(face, head)


@cache
def _teeth_and_tongue() -> Mask:
    """Say which vertices are below the nose and not joined to the skin."""
    model = load_head_model()
    tip = model.landmarks[NOSE_TIP]
    is_skin = joined_to(tip, model.triangles, len(model.neutral))
    return ~is_skin & (model.neutral[:, 1] < model.neutral[tip, 1])
