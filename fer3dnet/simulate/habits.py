"""Which action units a person shows at rest, and in each emotion.

The figures that cite no study were chosen on the development scans that docs/model_card.md names.
"""

from typing import NamedTuple

import numpy as np

from fer3dnet.core.arrays import Floats, Mask
from fer3dnet.core.emotions import EMOTIONS, NEUTRAL
from fer3dnet.simulate.acting import UNIT_RATES
from fer3dnet.simulate.sources import UNITS

# The share of 230 people who showed each unit in Du, Tao and Martinez (2014). Of the commonest
# units they say only that it is over 70%.
_MOST = 0.9
DU_RATES: dict[str, dict[int, float]] = {
    "neutral": {},
    "anger": {4: _MOST, 7: _MOST, 24: _MOST, 10: .26, 17: .52, 23: .29},
    "disgust": {9: _MOST, 10: _MOST, 17: _MOST, 4: .31, 24: .26},
    "fear": {1: _MOST, 4: _MOST, 20: _MOST, 25: _MOST, 2: .57, 5: .63, 26: .33},
    "happiness": {12: _MOST, 25: _MOST, 6: .51},
    "sadness": {4: _MOST, 15: _MOST, 1: .6, 6: .5, 11: .26, 17: .67},
    "surprise": {1: _MOST, 2: _MOST, 25: _MOST, 26: _MOST, 5: .66},
}  # fmt: skip
_DU_SHARE = 0.25  # The others act as in CK+, whose table also lists the rare units.


class _Way(NamedTuple):
    """A way of acting that some people have, on top of what the studies give them."""

    emotion: str
    share: float
    shown: tuple[int, ...]
    dropped: tuple[int, ...] = ()
    strengths: tuple[float, float] = (0.45, 1.1)


_SHUT_LIPS, _UPPER_FACE = (17, 23, 24), (1, 2, 4, 5, 6, 7)
_WAYS = (
    _Way("anger", 0.7, (4,)),  # Without the brows, anger is much like a sad mouth.
    # Bared teeth, a scream and a laugh, which the studies' sitters seldom posed.
    _Way("anger", 0.08, (10, 16, 25), _SHUT_LIPS),
    _Way("disgust", 0.15, (10, 16, 25), _SHUT_LIPS),
    _Way("fear", 0.06, (25, 27), _SHUT_LIPS),
    _Way("happiness", 0.18, (25, 27), _SHUT_LIPS),
    _Way("sadness", 0.15, (15, 17), _UPPER_FACE),  # Few can slant their brows at will.
)
# What real expressions show, and sums of ARKit's shapes lack: a snarl and a broad smile that bare
# the teeth, a mouth that widens as it turns down, and a mild surprise.
_LIFELIKE_WAYS = (
    _Way("disgust", 0.45, (10, 25), _SHUT_LIPS),
    _Way("happiness", 0.35, (10, 16), (), (0.3, 0.8)),
    _Way("happiness", 0.3, (20,), (), (0.2, 0.6)),
    _Way("sadness", 0.45, (15, 17), _UPPER_FACE, (0.3, 0.9)),
    _Way("sadness", 0.6, (17, 20), (25,), (0.3, 0.9)),
    _Way("sadness", 0.4, (14,), (), (0.2, 0.8)),
    _Way("sadness", 0.35, (23, 24), (), (0.2, 0.7)),
    _Way("surprise", 0.3, (26,), (5, 27), (0.2, 0.9)),
)
# Looks that some people have at rest: the units, the share of people, and the greatest strength.
_RESTING_LOOKS = (
    ((1, 2), 1, -0.3),  # Brows that rest lower than an attentive sitter's.
    ((1, 2), 0.12, 0.3),  # High brows.
    ((4,), 0.2, 0.3),  # Heavy brows.
    ((5,), 0.2, 0.7),  # Wide eyes.
    ((7,), 0.15, 0.6),  # Narrow eyes.
    ((12,), 0.1, 0.15),  # A hint of a smile.
    ((15,), 0.1, 0.2),  # A mouth that turns down.
    ((25,), 0.15, 0.6),  # Parted lips.
)


def draw_rest(rng: np.random.Generator) -> Floats:
    """Return the (len(UNITS),) strengths in a person's resting face."""
    rest = rng.normal(0.02, 0.04, len(UNITS)) * ~among(26, 27)
    for units, share, strongest in _RESTING_LOOKS:
        rest[among(*units)] += (rng.random() < share) * strongest * rng.random()
    return rest


def draw_acting(rng: np.random.Generator, has_real_expressions: bool) -> Floats:
    """Return the (len(EMOTIONS), len(UNITS)) strengths at the peak of a person's expressions.

    Args:
        rng: The person's random numbers.
        has_real_expressions: Whether their models hold whole ones, which need no imitating.
    """
    study = DU_RATES if rng.random() < _DU_SHARE else UNIT_RATES
    rates = np.array([[study[emotion].get(unit, 0) for unit in UNITS] for emotion in EMOTIONS])
    # People leave out more than in the studies, whose sitters were coached, and add stray units.
    probability = rng.uniform(0.85, 1) * rates + rng.uniform(0.01, 0.05) * ~among(27, 43)
    acting = (rng.random(rates.shape) < probability) * rng.uniform(0.45, 1.2, rates.shape)
    for way in _WAYS if has_real_expressions else _WAYS + _LIFELIKE_WAYS:
        if rng.random() < way.share:
            row = acting[EMOTIONS.index(way.emotion)]
            row[among(*way.dropped)] = 0
            row[among(*way.shown)] = rng.uniform(*way.strengths, len(way.shown))
    # Some act mostly with the eyes and brows, and some mostly with the mouth.
    upper, lower = rng.lognormal(0, 0.25, (2, len(EMOTIONS), 1))
    acting *= np.where(among(*_UPPER_FACE), upper, lower)
    acting[:, among(26)] *= 1 - acting[:, among(27)].clip(0, 1)  # Both lower the one jaw.
    acting[EMOTIONS.index(NEUTRAL)] = 0
    return acting


def draw_lids(emotion: str, rng: np.random.Generator) -> Floats:
    """Return (len(UNITS),) strengths that may shut the eyes, as sitters do against the light."""
    share = 0.15 if emotion == NEUTRAL else 0.06
    return among(43) * (rng.random() < share) * min(rng.uniform(0.4, 1.6), 1)


def among(*units: int) -> Mask:
    """Say which of UNITS are among those given."""
    return np.array([unit in units for unit in UNITS])
