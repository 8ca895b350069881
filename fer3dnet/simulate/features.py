"""Marks of age and build, which smooth head models lack and which can pass for expressions."""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from fer3dnet.core.arrays import Floats
from fer3dnet.headmodel.face import face_model
from fer3dnet.simulate.clutter import lumps
from fer3dnet.simulate.sources import UNITS


class _Stroke(NamedTuple):
    """A ridge or groove along a line on the mean face at x > 0, and its mirror image."""

    start: tuple[float, float]  # x and y in mm.
    end: tuple[float, float]
    width_mm: float
    shift_mm: tuple[float, float, float]
    units: tuple[int, ...] = ()  # The action units that deepen it.


# Model-labelled, at sizes that look natural.
_STROKES = {
    "nasolabial fold": _Stroke((19, -2), (33, -30), 2.5, (0, 0, -0.7), (9, 10, 11, 12)),
    "cheek over it": _Stroke((27, 2), (41, -26), 6, (0, -0.3, 0.7), (6, 9, 10, 11, 12)),
    "marionette line": _Stroke((28, -35), (32, -54), 3, (0, 0, -0.5), (15, 17, 20)),
    "sagging corner": _Stroke((26, -32), (28, -33), 7, (0, -0.8, -0.3)),
    "jowl": _Stroke((44, -42), (40, -58), 11, (0.7, -1, 0.8)),
    "eye bag": _Stroke((22, 28), (40, 27), 4, (0, 0, 0.6), (6, 7)),
    "tear trough": _Stroke((15, 28), (34, 17), 3, (0, 0, -0.5), (6,)),
    "hooded lid": _Stroke((28, 50), (46, 47), 5, (0, -0.7, 0.9)),
    "brow ridge": _Stroke((8, 56), (40, 59), 8, (0, -0.6, 1.3)),
    "thick eyebrow": _Stroke((12, 56), (24, 58), 5, (0, 0, 0.7), (4,)),
    "frown line": _Stroke((5, 48), (6, 63), 2, (0, 0, -0.4), (4,)),
    "forehead line": _Stroke((0, 75), (36, 77), 2, (0, 0, -0.25), (1, 2)),
    "cheekbone": _Stroke((44, 12), (52, 18), 14, (0.6, 0, 1.3)),
    "full cheek": _Stroke((46, -12), (46, -26), 14, (1.2, 0, 1.2)),
    "upper lip": _Stroke((0, -23), (14, -26), 6, (0, 1, 1)),
    "lower lip": _Stroke((0, -39), (12, -38), 6, (0, -1.1, 1.1)),
    "pout": _Stroke((0, -38), (12, -37), 8, (0, -0.6, 1.6)),
    "groove below the lip": _Stroke((0, -48), (13, -49), 4, (0, 0, -0.8), (17,)),
    "chin": _Stroke((0, -62), (8, -62), 11, (0, 0.5, 2.2)),
    "jaw": _Stroke((0, -70), (25, -64), 20, (0, 0, 2.5)),
    "forward teeth": _Stroke((0, -31), (14, -31), 18, (0, 0, 1.4)),
    "high mouth": _Stroke((0, -31), (20, -31), 14, (0, 1.2, 0)),
    "nostril": _Stroke((15, -4), (17, -6), 7, (0.8, 0.8, 0)),
    "drooping nose": _Stroke((0, 0), (0, -4), 11, (0, -1.2, 0)),
    "flat nose": _Stroke((0, -3), (0, 20), 13, (0, 0, -2)),
    "apple of the cheek": _Stroke((28, 12), (36, 12), 18, (0, 0, 1)),
    "low bridge": _Stroke((0, 38), (0, 42), 8, (0, 0, -1.2)),
}
# Strokes that go together in real faces. Knowing so, a network can tell full lips from parted
# ones, or plump cheeks from a smile, by the rest of the face.
_AGE = {
    "nasolabial fold": 1, "cheek over it": 0.7, "marionette line": 1, "sagging corner": 0.8,
    "jowl": 0.8, "eye bag": 0.8, "tear trough": 0.8, "hooded lid": 0.6, "frown line": 1,
    "forehead line": 1, "upper lip": -0.5, "lower lip": -0.5, "high mouth": -0.5,
    "drooping nose": 0.4,
}  # fmt: skip
_BUILD = {
    "nasolabial fold": 0.8, "cheek over it": 1.8, "apple of the cheek": 2, "full cheek": 1.3,
    "cheekbone": 0.8, "jowl": 0.7, "eye bag": 0.9, "hooded lid": 0.4, "nostril": 0.3,
}  # fmt: skip
_SOFT_PROFILE = {
    "flat nose": 1.5, "nostril": 1, "upper lip": 1.3, "lower lip": 1.3, "forward teeth": 1.2,
    "chin": -0.6, "jaw": -0.7, "brow ridge": -1.2, "hooded lid": -0.5,
}  # fmt: skip
# Random bumps of these widths stand for all that the table lacks. This is their typical slope.
_RELIEF_MM, _RELIEF_SLOPE = (3, 5, 9), 0.03


def draw_features(rng: np.random.Generator) -> Floats:
    """Return one person's (p, 3) shifts in mm of the embedded face's vertices."""
    # The head models are young, so most people are made older.
    traits = [rng.exponential(0.9) - 0.4, *rng.normal(0, 1.1, 2)]
    table = [[each.get(name, 0) for each in (_AGE, _BUILD, _SOFT_PROFILE)] for name in _STROKES]
    shifts = stroked(rng.normal(np.dot(table, traits), 0.5, len(table)))
    x, y, z = face_model().neutral.T
    folded = np.c_[np.hypot(x, 3), y, z]  # Both sides get the same bumps.
    for width_mm in _RELIEF_MM:
        height_mm = _RELIEF_SLOPE * width_mm * rng.uniform(0.3, 1.5)
        shifts[:, 2] += height_mm * lumps(folded, width_mm, rng)
    shifts[:, 0] += 0.4 * np.tanh(x / 10) * lumps(folded, 8, rng)
    shifts[:, 1] += 0.6 * lumps(folded, 8, rng)
    return shifts


def draw_creases(rng: np.random.Generator) -> Floats:
    """Return how far each of a person's (len(UNITS), strokes) units deepens each stroke."""
    deepens = np.array([[unit in stroke.units for stroke in _STROKES.values()] for unit in UNITS])
    return deepens * rng.uniform(0, 1.2) * rng.uniform(0.3, 1.7, deepens.shape)


def stroked(amounts: Floats) -> Floats:
    """Return the (p, 3) shifts in mm that (strokes,) amounts of the strokes make."""
    return np.tensordot(amounts.astype(np.float32), _stroke_shapes(), 1)


@cache
def _stroke_shapes() -> Floats:
    x, y, _ = face_model().neutral.T
    sides = np.c_[np.tanh(x / 5), np.ones((len(x), 2))]

    def shape(stroke: _Stroke) -> Floats:
        line = KDTree(np.linspace(stroke.start, stroke.end, 30))
        distances = line.query(np.c_[np.abs(x), y], [1])[0]
        return np.exp(-((distances / stroke.width_mm) ** 2)) * sides * stroke.shift_mm

    return np.array(list(map(shape, _STROKES.values())), np.float32)
