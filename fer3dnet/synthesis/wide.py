"""Faces that vary as much as real ones: new identities, with expressions at new strengths."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from pydantic import Field, NonNegativeFloat

from fer3dnet.core.arrays import Floats, Indices
from fer3dnet.core.emotions import emotions_among
from fer3dnet.core.settings import Settings
from fer3dnet.synthesis.blending import Blender

TERMS = 6
# How far a region reaches. On a mesh, a quick change of weight would itself raise a bump.
MAP_REGION_MM, MESH_REGION_MM = 12, 45


class WideSettings(Settings):
    """How faces are mixed. conf/synthesis/wide.yaml explains each setting."""

    kind: Literal["wide"] = "wide"
    vertices: int = Field(ge=1000, le=60_000)
    identity: NonNegativeFloat
    own_acting: NonNegativeFloat
    any_acting: NonNegativeFloat
    weakest_mm: NonNegativeFloat
    strongest: float = Field(ge=1, le=4)
    regional: float = Field(ge=0, le=1)


@dataclass(frozen=True, eq=False)
class WideSet:
    """Splits each real face into its emotion's mean, an identity and a way of acting.

    Attributes:
        faces: (N, P, C) real faces in correspondence: vertices, or maps. Both begin with mm
            along x, y and z.
        places: (P, 2) mm, where on the mean face each value lies.
        subjects: The subject of each real face.
        emotions: The emotion of each.
        settings: How widely to mix.
        region_mm: How far apart two places may still take after the same people.
    """

    faces: Floats
    places: Floats
    subjects: tuple[str, ...]
    emotions: tuple[str, ...]
    settings: WideSettings
    region_mm: float = MESH_REGION_MM

    @cached_property
    def classes(self) -> tuple[str, ...]:
        """The emotions that occur, in the usual order."""
        return emotions_among(self.emotions)

    def mixed(self, seed: int, first: int, count: int) -> tuple[Floats, Indices]:
        """Return (count, P, C) new faces and their classes, which take turns."""
        rng, settings = np.random.default_rng([seed, first]), self.settings
        means, identities, acting = self._parts
        labels = (first + np.arange(count)) % len(self.classes)
        has_neutral = self.classes[0] == "neutral"
        rest = means[0] if has_neutral else means.mean(0)
        actors = self._by_class[labels, rng.integers(self._counts[labels])]
        strengths = rng.uniform(self._weakest, settings.strongest, (count, 1, 1)).astype(np.float32)

        faces = np.zeros((count, *rest.shape), np.float32)
        self._blender.add(faces, acting, settings.any_acting, TERMS, rng)
        # Weak expressions differ less from one another, and a neutral face acts nothing.
        faces *= np.minimum(strengths, 1) * (labels >= has_neutral)[:, None, None]
        faces += strengths * ((means - rest)[labels] + settings.own_acting * acting[actors]) + rest
        self._blender.add(faces, identities, settings.identity, TERMS, rng)
        return faces, labels

    @cached_property
    def _weakest(self) -> float:
        """The least strength. Set in mm, it does not depend on how boldly these people acted."""
        if self.classes[0] != "neutral":  # Faces can then only be drawn toward their common mean.
            return 1 / self.settings.strongest
        means = self._parts[0][..., :3]
        moved_mm = np.sqrt(np.square(means[1:] - means[0]).sum(2).mean(1)).mean()
        return min(1, self.settings.weakest_mm / max(float(moved_mm), 1e-6))

    @cached_property
    def _blender(self) -> Blender:
        return Blender(self.places, self.faces.shape[2], self.region_mm, self.settings.regional)

    @cached_property
    def _labels(self) -> Indices:
        return np.array([self.classes.index(emotion) for emotion in self.emotions])

    @cached_property
    def _counts(self) -> Indices:
        return np.bincount(self._labels)

    @cached_property
    def _by_class(self) -> Indices:
        """The faces of each class, repeated to one length."""
        members = (np.flatnonzero(self._labels == label) for label in range(len(self.classes)))
        return np.array([np.resize(faces, self._counts.max()) for faces in members])

    @cached_property
    def _parts(self) -> tuple[Floats, Floats, Floats]:
        """The mean of each class, the identity of each subject and the acting of each face.

        Acting is measured from the mean of all a subject's scans, since their neutral scan would
        put its own noise into all of it. Identity is their neutral face, if they have one.
        """
        people = np.unique(self.subjects, return_inverse=True)[1]
        means = _means(self.faces, self._labels)
        rest = self.faces - means[self._labels]
        identities = _means(rest, people)
        rest -= identities[people]
        neutral = np.array(self.emotions) == "neutral"
        posed, owners = np.unique(people[neutral], return_inverse=True)
        if len(posed):
            identities[posed] += _means(rest[neutral], owners)
        return means, identities, rest


def _means(faces: Floats, groups: Indices) -> Floats:
    return np.array([faces[groups == group].mean(0) for group in range(groups.max() + 1)])
