"""Head models in one form and one frame, so that people can be mixed from several."""

from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path

import numpy as np
from scipy import sparse

from fer3dnet.core.arrays import Floats, Indices, Mask
from fer3dnet.core.errors import InputError, blaming
from fer3dnet.core.mesh import transformed, vertex_normals
from fer3dnet.headmodel.face import face_model, standard_pose
from fer3dnet.headmodel.gnm import load_gnm
from fer3dnet.headmodel.model import INNER_LANDMARKS, NOSE_TIP, HeadModel, load_head_model
from fer3dnet.headmodel.similarity import similarity
from fer3dnet.simulate.acting import ACTION_UNITS
from fer3dnet.simulate.gnm_units import fit_units
from fer3dnet.simulate.matching import JAW_MM, LOWER_LIP, carrier, joined_to, match_face

EMBEDDED_SOURCES = ("makehuman", "gnm")
_AS_ACTIONS = ACTION_UNITS | {11: {"mouthUpperUp": 0.2, "cheekSquint": 0.2}, 43: {"eyeBlink": 1.0}}
UNITS = tuple(sorted(_AS_ACTIONS))
# The kinds of GNM's expressions that look like each emotion (model-labelled).
_GNM_KINDS = {
    "disgust": ("snarl",),
    "happiness": ("happy", "smile_wide"),
    "sadness": ("corners_down",),
    "surprise": ("surprise", "stretch_face"),
}
_VARIANTS = 64
# MakeHuman's faces were sculpted. At full weight, they pull the population away from real ones.
_SCULPTED = 0.3
# A sum of three people, each with this standard deviation, varies a little more than they do.
_GNM_IDENTITY = 0.75
# GNM's mean face squints, with low brows and its lids 7 mm apart. These units undo that.
_GNM_AT_EASE = {1: 0.3, 2: 0.3, 4: -0.1, 5: 0.25, 7: -0.3}


@dataclass(frozen=True, eq=False)
class Source(HeadModel):
    """A head model in the frame of the embedded face, and in correspondence with it.

    Attributes:
        units: (variants, len(UNITS), k) weights of the expression shapes that make each unit.
        face_corners: (p, 3) vertices between which each vertex of the embedded face lies.
        face_weights: (p, 3) barycentric weights on those corners.
        whole: The (count, k) weights of whole expressions, for the emotions that have any.
        realism: How much its shape counts in a person, where a model learnt from scans has 1.
    """

    units: Floats
    face_corners: Indices
    face_weights: Floats
    whole: dict[str, Floats] = field(default_factory=dict)
    realism: float = 1

    def moved(self, weights: Floats) -> Floats:
        """Return the (n, 3) shifts in mm of the expression with (k,) weights."""
        return np.tensordot(weights.astype(np.float32), self.expression, 1)

    def on_face(self, values: Floats) -> Floats:
        """Interpolate (n, d) values at the (p, d) vertices of the embedded face."""
        return np.einsum("pc,pcd->pd", self.face_weights, values[self.face_corners])

    @cached_property
    def skin(self) -> Mask:
        """The (n,) vertices that are not of the eyeballs, teeth or tongue."""
        return joined_to(self.landmarks[NOSE_TIP], self.triangles, len(self.neutral))

    @cached_property
    def teeth(self) -> Mask:
        """The (n,) vertices of the teeth and the tongue."""
        return ~self.skin & (self.neutral[:, 1] < 0)

    @cached_property
    def from_face(self) -> sparse.csr_array:
        """The (n, p) matrix that spreads shifts of the face over the head, each lip by itself."""
        drop = self.moved(self.units[:, UNITS.index(27)].mean(0))[:, 1]
        head = np.c_[self.neutral, JAW_MM * drop / drop[self.landmarks[LOWER_LIP]]]
        return carrier(self.on_face(head), head)


@cache
def load_source(name: str) -> Source:
    """Return `makehuman`, `gnm`, or the head model at a path (see docs/simulation.md)."""
    if name == "gnm":
        return _gnm()
    if name == "makehuman":
        corners = np.repeat(face_model().in_head[:, None], 3, 1)
        source = _with_units(load_head_model(), corners, np.full(corners.shape, 1 / 3))
        return replace(source, realism=_SCULPTED)
    model = load_head_model(Path(name))
    with blaming(Path(name)):
        return _matched(model)


def _gnm() -> Source:
    gnm = load_gnm()
    source = Source(
        neutral=gnm.neutral,
        triangles=gnm.triangles,
        identity=_GNM_IDENTITY * gnm.identity,
        expression=gnm.expression,
        expression_names=(),
        landmarks=gnm.face_corners[face_model().landmarks, 0],
        units=np.empty(0),
        face_corners=gnm.face_corners,
        face_weights=gnm.face_weights,
    )
    units = fit_units(source.teeth, _VARIANTS)
    ease = sum(strength * units[unit].mean(0) for unit, strength in _GNM_AT_EASE.items())

    def clearest(kind: str) -> Floats:
        """Leave out the weaker half of a kind's samples, of which many look neutral."""
        weights = gnm.samples[kind]
        sizes = weights * np.square(gnm.expression).sum((1, 2)) @ weights.mean(0)
        return weights[sizes > np.median(sizes)]

    return replace(
        source,
        neutral=source.neutral + source.moved(np.asarray(ease)),
        units=np.stack([units[unit] for unit in UNITS], 1),
        whole={e: np.concatenate(list(map(clearest, kinds))) for e, kinds in _GNM_KINDS.items()},
    )


def _matched(model: HeadModel) -> Source:
    """Lay the embedded face on a model, and move the model into that face's frame."""
    if "jawOpen" not in model.expression_names:
        raise InputError("it has no shape called jawOpen, by which its lips are told apart")
    face, marks = face_model(), model.landmarks
    inner = model.neutral[marks[INNER_LANDMARKS]], face.neutral[face.landmarks[INNER_LANDMARKS]]
    model = _placed(model, similarity(*inner))
    normals = vertex_normals(model.neutral, model.triangles)
    drop = model.expression[model.expression_names.index("jawOpen"), :, 1]
    if not (normals[marks[NOSE_TIP], 2] > 0 and drop[marks[LOWER_LIP]] < 0):
        raise InputError("its triangles must face outward, and jawOpen must lower its lower lip")
    # This leaves out the back of the head, and the linings of the lips and eyelids.
    outer = joined_to(marks[NOSE_TIP], model.triangles, len(normals)) & (normals[:, 2] > -0.5)
    skin = model.triangles[outer[model.triangles].all(1)]
    corners, weights = match_face(
        model.neutral, skin, model.neutral[marks], drop / drop[marks[LOWER_LIP]]
    )
    pose = standard_pose(np.einsum("pc,pck->pk", weights, model.neutral[corners]))
    return _with_units(_placed(model, np.linalg.inv(pose)), corners, weights)


def _placed(model: HeadModel, pose: Floats) -> HeadModel:
    pose = pose.astype(np.float32)
    return replace(
        model,
        neutral=transformed(model.neutral, pose),
        identity=model.identity @ pose[:3, :3].T,
        expression=model.expression @ pose[:3, :3].T,
    )


def _with_units(model: HeadModel, corners: Indices, weights: Floats) -> Source:
    """Make the action units of ARKit's shapes, whose sides and proportions vary a little."""
    actions = model.actions()
    units = np.array([[_AS_ACTIONS[unit].get(name, 0) for name in actions] for unit in UNITS])
    units = units * np.random.default_rng(0).uniform(0.85, 1.15, (_VARIANTS, *units.shape))
    return Source(
        **vars(model), units=units, face_corners=corners, face_weights=weights.astype(np.float32)
    )
