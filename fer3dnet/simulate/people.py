"""People mixed from two head models, who differ far more than those of either, and their scans.

The figures here were chosen on the development scans that docs/model_card.md names.
"""

from functools import lru_cache

import numpy as np

from fer3dnet.core.arrays import Floats
from fer3dnet.core.emotions import EMOTIONS
from fer3dnet.headmodel.face import face_model
from fer3dnet.scans.scan import Scan
from fer3dnet.simulate.acting import smooth_noise
from fer3dnet.simulate.clutter import glasses, hand_on_face, joined, locks, with_hair
from fer3dnet.simulate.features import draw_creases, draw_features, stroked
from fer3dnet.simulate.habits import among, draw_acting, draw_lids, draw_rest
from fer3dnet.simulate.heads import warp
from fer3dnet.simulate.sensor import random_sensor
from fer3dnet.simulate.sources import UNITS, Source, load_source

# These units must move the teeth or cover the eyeballs of the mesh itself, so none is borrowed.
_NEVER_BORROWED = 26, 27, 43
# How often a person shows a whole expression of their model's, where it has any for the emotion.
_WHOLE_SHARE = 0.25
_STRONGEST_UNIT = 1.3  # Beyond this, lips and eyelids pass through one another.
# Most scans stay clear, since the faults of the others hide how weak expressions look.
_TURNED, _NOISY = 0.2, 0.2
_CLUTTER = (hand_on_face, 0.05), (locks, 0.06), (glasses, 0.02)


class Person:
    """A head with one model's mesh, whose shape and motion take after that model and another.

    Attributes:
        own: The model that gives the mesh.
        other: The second model, which may be the same.
        head: (n, 3) mm, with no expression.
    """

    def __init__(self, first: Source, second: Source, seeds: tuple[int, ...]) -> None:
        """Draw the person whom the `seeds` stand for."""
        self._seeds, rng = seeds, np.random.default_rng(seeds)
        is_first = rng.random() < first.realism / (first.realism + second.realism)
        self.own, self.other = own, other = (first, second) if is_first else (second, first)
        self.head = _draw_head(own, other, rng)
        self._rest, self._acting = draw_rest(rng), draw_acting(rng, bool(own.whole or other.whole))
        self._creases = draw_creases(rng)
        # The share of each unit that the other model makes.
        borrowed = rng.normal(rng.uniform(-0.2, 0.9), 0.3, (len(UNITS), 1)).clip(0, 1)
        borrowed[among(*_NEVER_BORROWED)] = 0
        self._own_units = _draw_units(own, rng) * (1 - borrowed)
        self._other_units = _draw_units(other, rng) * borrowed
        self._whole = {
            emotion: rng.choice(weights)
            for emotion, weights in own.whole.items()
            if rng.random() < _WHOLE_SHARE
        }
        # Skin moves more freely in some places and directions, and on one side.
        fields = 0.15 * smooth_noise(face_model(), rng, 4)
        lopsided = rng.normal(0, 0.12) * np.tanh(face_model().neutral[:, :1] / 20)
        self._mobility = 1 + own.from_face @ (fields[:, :1] + fields[:, 1:] + lopsided)

    def take(self, emotion: str, number: int) -> np.random.Generator:
        """Return the random numbers of one of the person's scans."""
        return np.random.default_rng([*self._seeds, EMOTIONS.index(emotion) + 1, number])

    def face(self, emotion: str, strength: float, rng: np.random.Generator) -> Floats:
        """Return the (n, 3) vertices in mm of one take, where a `strength` of 1 is the peak."""
        units = self._rest * rng.uniform(0.5, 1.5, len(UNITS)) + draw_lids(emotion, rng)
        if emotion not in self._whole:
            acted = strength * self._acting[EMOTIONS.index(emotion)]
            units += acted * rng.uniform(0.85, 1.15, len(UNITS))
        units = np.minimum(units, _STRONGEST_UNIT)
        own, other = self.own, self.other
        borrowed = other.on_face(other.moved(units @ self._other_units))
        on_skin = own.skin[:, None] * (own.from_face @ (borrowed + stroked(units @ self._creases)))
        weights = units @ self._own_units + strength * self._whole.get(emotion, 0)
        return self.head + self._mobility * (on_skin + own.moved(weights))

    def scan(self, emotion: str, take: int = 0) -> Scan:
        """Scan the person, with their hair and perhaps a hand in the way, by a random sensor."""
        rng = self.take(emotion, take)
        head = self.face(emotion, rng.uniform(0.7, 1.3), rng)
        hairy = with_hair(head, np.random.default_rng([*self._seeds, 0, 1]))
        things = [thing(rng) for thing, probability in _CLUTTER if rng.random() < probability]
        scene = joined([(hairy, self.own.triangles), *things])
        sensor = random_sensor(rng, _TURNED, _NOISY)
        points, triangles = sensor.capture(scene, self.own.on_face(head), rng)
        is_cloud = sensor.grain_mm and rng.random() < 0.5  # As depth cameras often deliver it.
        return Scan(points) if is_cloud else Scan(points, triangles)


@lru_cache(16)
def person(sources: tuple[str, str], seed: int, number: int) -> Person:
    """Return one of a population, mixed from two models named as `load_source` takes them."""
    first, second = map(load_source, sources)
    # The meshes' sizes give other pairs of models other people, wherever their files lie.
    return Person(first, second, (seed, number, len(first.neutral), len(second.neutral)))


def _draw_units(source: Source, rng: np.random.Generator) -> Floats:
    """Return the (len(UNITS), k) weights of one variant of each unit."""
    return source.units[rng.integers(len(source.units), size=len(UNITS)), range(len(UNITS))]


def _draw_head(own: Source, other: Source, rng: np.random.Generator) -> Floats:
    """Return (n, 3) mm: a blend of two models' means and identities, with marks of its own."""
    face = face_model()

    def identity(source: Source) -> Floats:
        # Two draws share the face, so that a model with few identities gives many.
        weights = rng.standard_normal((2, len(source.identity)), np.float32)
        first, second = np.tensordot(weights, source.identity, 1)
        angle = source.from_face @ (0.45 * smooth_noise(face, rng, 1))
        size = rng.uniform(0.4, 1.1) * source.realism**0.7
        return size * (np.cos(angle) * first + np.sin(angle) * second)

    # How two models differ hints at how an unknown face will, so each region goes its own way
    # along that line, even past either end.
    share = rng.normal(other.realism / (own.realism + other.realism) - 0.2, 0.25)
    between = other.on_face(other.neutral) - own.on_face(own.neutral)
    shifts = (share + 0.7 * smooth_noise(face, rng, 1)) * between
    shifts += other.on_face(identity(other)) + draw_features(rng)
    # Mostly in depth, since shifts across the face look like expressions.
    shifts += warp(face.neutral, rng) * rng.uniform(0.2, [0.4, 0.4, 2.2])
    head = own.neutral + identity(own) + own.from_face @ shifts
    # Set back, lest they come through lips that are thinner than their model's.
    head[own.teeth] += rng.uniform([0, -1.5, -4], [0, 1.5, -1])
    return (head * rng.lognormal([0, 0, 0.02], [0.015, 0.015, 0.07])).astype(np.float32)
