"""The scans that Bosphorus has beside the emotions: action units, turned heads and occlusions.

An action unit (AU) is one movement of the face in the Facial Action Coding System. L and R are the
subject's own left and right, which lie at +x and -x.
"""

import zlib
from collections.abc import Collection, Mapping
from copy import copy
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy.spatial.transform import Rotation

from fer3dnet.core.arrays import Floats, Indices
from fer3dnet.core.errors import InputError
from fer3dnet.headmodel.model import NOSE_TIP, HeadModel
from fer3dnet.simulate import clutter
from fer3dnet.simulate.acting import ACTION_UNITS, Actor

# Weights of ARKit's face actions, for the units that no emotion shows as well.
_UNITS: Mapping[int, Mapping[str, float]] = ACTION_UNITS | {
    22: {"mouthFunnel": 0.7},
    28: {"mouthRollLower": 0.8, "mouthRollUpper": 0.8},
    34: {"cheekPuff": 0.7},
    43: {"eyeBlink": 1},
    44: {"eyeSquint": 1, "eyeBlink": 0.3, "cheekSquint": 0.4},
}
# How much of each unit a label asks for.
UNIT_SCANS: Mapping[str, Mapping[int, float]] = {
    **{f"LFAU_{unit}": {unit: 1} for unit in (9, 10, 12, 14, 15, 16, 17, 18, 20)},
    **{f"LFAU_{unit}": {unit: 1} for unit in (22, 23, 24, 25, 26, 27, 28, 34)},
    "LFAU_12L": {12: 1}, "LFAU_12R": {12: 1}, "LFAU_12LW": {12: 0.45},
    **{f"UFAU_{unit}": {unit: 1} for unit in (1, 2, 4, 43, 44)},
    "CAU_A22A25": {22: 1, 25: 2}, "CAU_A26A12lw": {26: 1, 12: 0.45},
}  # fmt: skip
_SIDES = {"LFAU_12L": 1, "LFAU_12R": -1}
# Degrees by which the subject looks up, and to their left.
POSE_SCANS: Mapping[str, tuple[int, int]] = {
    **{f"YR_R{yaw}": (0, -yaw) for yaw in (10, 20, 30, 45, 90)},
    "YR_L45": (0, 45), "YR_L90": (0, 90),
    "PR_U": (25, 0), "PR_SU": (12, 0), "PR_SD": (-12, 0), "PR_D": (-25, 0),
    "CR_RU": (20, -45), "CR_RD": (-20, -45),
}  # fmt: skip
OCCLUSION_SCANS = ("O_EYE", "O_MOUTH", "O_GLASSES", "O_HAIR")
CODES = (*UNIT_SCANS, *POSE_SCANS, *OCCLUSION_SCANS)

# Units that few people can keep still while they make another.
_COMPANIONS = {
    1: (2, 4), 2: (1, 5), 4: (7,), 9: (4, 10), 10: (9, 25), 12: (6, 25), 15: (17,), 16: (25,),
    17: (15,), 20: (25,), 23: (24,), 24: (17,), 27: (16,), 44: (4,),
}  # fmt: skip
_COMPANION_PROBABILITY, _STRAY_PROBABILITY = (
    0.4,
    0.04,
)  # The second makes about one stray unit in a scan.
_MOST_STRAY = 0.3  # Of a unit's usual size; more would make it another label.
_STRENGTHS = (0.75, 1.25)  # Of a person's try at a label, on top of how mobile their face is.
_MOST_WEIGHT = 1.3  # Beyond this, a linear shape folds the skin.
_DISTINCT_MM = 2  # A resting face changes by about this much from one scan to the next.
_DARK = 0.15  # The lightness of hair and of spectacle frames.


@dataclass(frozen=True, eq=False)
class Take:
    """What stands before the scanner for one scan.

    Attributes:
        model: The head model, whose triangles also cover whatever hides the face.
        vertices: (n, 3) mm, the head's and then those of what hides it.
        lightness: (n,) from 0 to 1, or None if the scan is not photographed.
    """

    model: HeadModel
    vertices: Floats
    lightness: Floats | None


def chosen_codes(model: HeadModel, labels: bool | Collection[str]) -> list[str]:
    """Return the codes, such as LFAU_12L, of the scans that are asked for.

    Args:
        model: The head model.
        labels: True for all that it can show, or codes, labels such as 12L and classes such as YR.

    Raises:
        InputError: A label is unknown, or the model cannot show it.
    """
    shown = [*_distinct_units(model), *POSE_SCANS, *OCCLUSION_SCANS]
    if isinstance(labels, bool):
        return shown if labels else []
    wanted = set()
    for label in [labels] if isinstance(labels, str) else labels:
        named = {
            code for code in CODES if label.upper() in (code.upper(), *code.upper().split("_"))
        }
        if not named:
            raise InputError(f"{label!r} is not one of Bosphorus's labels: {', '.join(CODES)}")
        if named.isdisjoint(shown):
            raise InputError(f"this head model has no shapes that show {label!r} distinctly")
        wanted |= named
    return [code for code in shown if code in wanted]


def code_rng(stream: Collection[int], code: str) -> np.random.Generator:
    """Return a scan's own generator, so that it is the same whichever others are written."""
    return np.random.default_rng([*stream, zlib.crc32(code.encode())])


def stage(code: str, actor: Actor, skin: Floats | None, rng: np.random.Generator) -> Take:
    """Have a person, whose skin has the (n,) lightness `skin`, show one of the `CODES`."""
    actor = copy(actor)
    actor.rng = rng
    model, head = actor.model, actor.face("neutral", 0)
    if code in UNIT_SCANS:
        return Take(model, head + _movement(code, actor), skin)
    if code in POSE_SCANS:
        up, left = POSE_SCANS[code]
        return Take(model, Rotation.from_euler("xy", [-up, left], degrees=True).apply(head), skin)
    cover = _facing_forward(*_cover(code, head, head[model.landmarks], rng))
    vertices, triangles = clutter.joined([(head, model.triangles), cover])
    if skin is not None:
        is_hand = code in ("O_EYE", "O_MOUTH")
        skin = np.r_[skin, np.full(len(cover[0]), np.median(skin) if is_hand else _DARK)]
    return Take(replace(model, triangles=triangles), vertices, skin)


def _movement(code: str, actor: Actor) -> Floats:
    """Return the (n, 3) mm by which a person's try at a label moves their resting face."""
    model, rng, asked = actor.model, actor.rng, UNIT_SCANS[code]
    companions = {other for unit in asked for other in _COMPANIONS.get(unit, ())}
    strays = {
        unit: rng.uniform(0, _MOST_STRAY)
        for unit in ACTION_UNITS
        if rng.random() < (_COMPANION_PROBABILITY if unit in companions else _STRAY_PROBABILITY)
        and unit not in (*asked, 26, 27)  # A jaw does not drop by accident.
    }
    weights = rng.uniform(*_STRENGTHS) * _asked(model, code, rng.uniform(0, _MOST_STRAY))
    weights += _weights(model, strays)
    weights *= 1 + actor.lopsided * rng.uniform(-1, 1, len(weights))
    # Eyelids stop where they meet, however mobile the face is.
    are_lids = np.array(model.actions()) == "eyeBlink"
    lids = np.ones(len(weights)) if 43 in asked else weights
    free, lids = np.where([~are_lids, are_lids], [weights.clip(0, _MOST_WEIGHT), lids], 0)
    return actor.mobility * _blend(model, free) + _blend(model, lids)


def _asked(model: HeadModel, code: str, other_side: float = 0) -> Floats:
    """Return a label's weight of each expression shape; `other_side` moves with a one-sided one."""
    weights = _weights(model, UNIT_SCANS[code])
    if side := _SIDES.get(code):
        weights *= np.where(_shape_sides(model) == side, 1, other_side)
    return weights


def _weights(model: HeadModel, units: Mapping[int, float]) -> Floats:
    actions = model.actions()
    return np.array(
        [sum(size * _UNITS[unit].get(name, 0) for unit, size in units.items()) for name in actions],
        float,
    )


def _blend(model: HeadModel, weights: Floats) -> Floats:
    return np.tensordot(weights.astype(np.float32), model.expression, 1)


@cache
def _shape_sides(model: HeadModel) -> Floats:
    """Return 1 or -1 for each shape that mostly moves +x or -x, and else 0, whatever its name."""
    motion = np.square(model.expression).sum(2)
    sides = np.sign(model.neutral[:, 0] - model.neutral[model.landmarks[NOSE_TIP], 0])
    return np.round(motion @ sides / np.maximum(motion.sum(1), 1e-9))


@cache
def _distinct_units(model: HeadModel) -> list[str]:
    """List the labels that move some point by 2 mm from rest, and from each label before them."""
    kept, movements = [], [np.zeros_like(model.neutral)]
    for code in UNIT_SCANS:
        movement = _blend(model, _asked(model, code))
        if min(np.linalg.norm(movement - each, axis=1).max() for each in movements) > _DISTINCT_MM:
            kept.append(code)
            movements.append(movement)
    return kept


def _facing_forward(vertices: Floats, triangles: Indices) -> clutter.Mesh:
    """Wind all triangles alike as seen from +z, so that they are shaded smoothly."""
    a, b, c = vertices[triangles.T]
    return vertices, np.where(np.cross(b - a, c - a)[:, 2:] < 0, triangles[:, ::-1], triangles)


def _cover(code: str, head: Floats, marks: Floats, rng: np.random.Generator) -> clutter.Mesh:
    """Return what hides part of a head's (n, 3) vertices, given its (68, 3) landmarks."""
    side = rng.choice([-1, 1])
    eye = marks[42:48].mean(0) if side > 0 else marks[36:42].mean(0)
    if code == "O_GLASSES":
        vertices, triangles = clutter.glasses(rng)
        bridge = vertices[np.abs(vertices[:, 0]).argmin()]
        return vertices + marks[27] + [0, 0, 6] - bridge, triangles
    if code == "O_HAIR":  # A lock that falls from the parting across one eye.
        turn = Rotation.from_euler("z", side * rng.uniform(0.1, 0.4)).as_matrix()
        radii = rng.uniform([16, 60, 12], [30, 85, 18])
        vertices, triangles = clutter.ellipsoid(np.zeros(3), radii, turn, points=2000)
        vertices[:, 2] += 1.5 * clutter.lumps(vertices * [1, 0.2, 1], 3, rng)
        vertices[:, 2] -= 0.4 * side * vertices[:, 0]  # It follows the face's curve.
        return vertices + eye + [side * 10, 20, 10], triangles
    vertices, triangles = clutter.hand(rng)
    # The fingers point up over an eye, and across over the mouth.
    place, lean = (eye, -side * 0.3) if code == "O_EYE" else (marks[66], side * 1.3)
    vertices = Rotation.from_euler("z", lean + rng.normal(0, 0.2)).apply(vertices)
    place = place + rng.normal(0, 4, 3)
    place[2] = head[np.hypot(*(head - place).T[:2]) < 20, 2].max() + rng.uniform(3, 12)
    return vertices + place, triangles
