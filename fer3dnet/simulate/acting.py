"""Simulated people, and how each acts the emotions."""

from functools import cache

import numpy as np

from fer3dnet.core.arrays import Floats
from fer3dnet.core.emotions import EMOTIONS
from fer3dnet.headmodel.model import HeadModel

# FACS action units, as weights of ARKit's face actions.
ACTION_UNITS: dict[int, dict[str, float]] = {
    1: {"browInnerUp": 1.2}, 2: {"browOuterUp": 1.1}, 4: {"browDown": 1}, 5: {"eyeWide": 1},
    6: {"cheekSquint": 0.6}, 7: {"eyeSquint": 0.8}, 9: {"noseSneer": 1, "mouthUpperUp": 0.2},
    10: {"mouthUpperUp": 0.7}, 12: {"mouthSmile": 0.8}, 14: {"mouthDimple": 0.7},
    15: {"mouthFrown": 0.9}, 16: {"mouthLowerDown": 0.6}, 17: {"mouthShrugLower": 0.5},
    18: {"mouthPucker": 0.4}, 20: {"mouthStretch": 0.85},
    23: {"mouthPucker": 0.15, "mouthRollLower": 0.2, "mouthRollUpper": 0.2},
    24: {"mouthPress": 0.6}, 25: {"jawOpen": 0.08, "mouthLowerDown": 0.25},
    26: {"jawOpen": 0.25}, 27: {"jawOpen": 0.55},
}  # fmt: skip
# The share of posed expressions that show each unit in CK+ (Lucey et al. 2010).
UNIT_RATES: dict[str, dict[int, float]] = {
    "neutral": {},
    "anger": {4: .89, 5: .13, 6: .18, 7: .71, 9: .07, 14: .16, 15: .07, 17: .87, 18: .09, 23: .8,
              24: .73},
    "disgust": {4: .61, 6: .31, 7: .56, 9: .98, 10: .12, 17: .68, 24: .12, 25: .15},
    "fear": {1: .88, 2: .4, 4: .84, 5: .64, 6: .12, 7: .24, 10: .16, 12: .08, 14: .2, 16: .16,
             17: .12, 20: 1, 25: .92, 26: .12},
    "happiness": {6: .96, 7: .1, 12: .97, 16: .06, 25: .97, 26: .07},
    "sadness": {1: .93, 2: .25, 4: .82, 15: .82, 17: .96, 18: .07, 23: .11},
    "surprise": {1: .98, 2: .98, 5: .84, 25: .99, 26: .12, 27: .87},
}  # fmt: skip
_RATES = np.array([[UNIT_RATES[e].get(unit, 0) for unit in ACTION_UNITS] for e in EMOTIONS])


class Actor:
    """One person: a head, a resting expression, and their own way of showing each emotion."""

    def __init__(self, model: HeadModel, rng: np.random.Generator, manner: Floats) -> None:
        """Draw a person, who shares the `manner` of acting of their dataset."""
        self.model, self.rng = model, rng
        identity = rng.normal(size=len(model.identity)).astype(np.float32)
        self.head = model.neutral + np.tensordot(identity, model.identity, 1)
        # Some parts of a face move more freely than others.
        self.mobility = rng.uniform(0.85, 1.3) + 0.25 * smooth_noise(model, rng, 1)
        self.rest = rng.exponential(0.05, len(ACTION_UNITS))
        self.rest[-2:] = 0  # No one rests with a dropped jaw.
        probability = rng.uniform(0.8, 1) * (_RATES + manner) + rng.uniform(0.01, 0.07)
        self.acting = (rng.random(probability.shape) < probability) * rng.uniform(
            0.4, 1.25, probability.shape
        )
        self.acting[EMOTIONS.index("neutral")] = 0
        self.lopsided = rng.uniform(0.05, 0.25)

    def face(self, emotion: str, strength: float) -> Floats:
        """Return the (n, 3) vertices in mm of one take, where a `strength` of 1 is the peak."""
        shown = strength * self.acting[EMOTIONS.index(emotion)]
        units = shown * self.rng.uniform(0.8, 1.2, len(shown))
        units += self.rest * self.rng.uniform(0.3, 1.7, len(shown))
        weights = units @ _unit_weights(self.model)
        weights *= 1 + self.lopsided * self.rng.uniform(-1, 1, len(weights))
        weights = np.minimum(weights, 1.2).astype(np.float32)
        return self.head + self.mobility * np.tensordot(weights, self.model.expression, 1)


def draw_manner(rng: np.random.Generator) -> Floats:
    """Return how much more often than in CK+ a dataset's people show each unit in each emotion."""
    return rng.normal(0, rng.uniform(0.03, 0.15), _RATES.shape)


def smooth_noise(model: HeadModel, rng: np.random.Generator, count: int) -> Floats:
    """Return (n, count) random fields of unit variance that vary over a few centimetres."""
    waves = _waves(model)
    return waves @ rng.normal(0, np.sqrt(2 / waves.shape[1]), (waves.shape[1], count)).astype("f4")


@cache
def _waves(model: HeadModel) -> Floats:
    rng = np.random.default_rng(0)
    directions = rng.normal(size=(3, 64)) / np.geomspace(12, 60, 64)
    # Three quarters of them are alike on both sides of the face.
    mirrored = np.c_[np.hypot(model.neutral[:, 0], 5), model.neutral[:, 1:]]
    phases = np.where(np.arange(64) % 4, mirrored @ directions, model.neutral @ directions)
    return np.sin(phases + rng.uniform(0, 2 * np.pi, 64)).astype(np.float32)


@cache
def _unit_weights(model: HeadModel) -> Floats:
    actions = model.actions()
    return np.array([[unit.get(name, 0) for name in actions] for unit in ACTION_UNITS.values()])
