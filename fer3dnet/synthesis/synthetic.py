"""A synthetic set: real faces, and the trios of them whose means are its new faces."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Literal, NamedTuple

import numpy as np
from pydantic import Field, PositiveInt

from fer3dnet.core.arrays import Floats, Indices
from fer3dnet.core.cache import Cache
from fer3dnet.core.emotions import EMOTIONS, emotions_among
from fer3dnet.core.errors import InputError
from fer3dnet.core.fingerprint import code_fingerprint
from fer3dnet.core.jit import kernel
from fer3dnet.core.progress import progress
from fer3dnet.core.settings import Settings
from fer3dnet.headmodel.template import Template
from fer3dnet.raster.renderer import Renderer
from fer3dnet.synthesis.bending import Method, bending_energies
from fer3dnet.synthesis.trios import count_trios, random_trios, top_trios


class TrioSettings(Settings):
    """How trios are chosen. conf/synthesis/paper.yaml explains each setting."""

    kind: Literal["trios"] = "trios"
    choice: Literal["different", "random", "single"] = "different"
    vertices: int = Field(ge=1000, le=60_000)
    energy: Method
    neighbours: int = Field(ge=4)
    rims: Literal["keep", "drop"]
    share: float = Field(gt=0, le=1)
    cap: PositiveInt


class Group(NamedTuple):
    """An expression whose faces may be mixed: an emotion, at one level if the set has levels."""

    emotion: str
    level: int | None

    def __str__(self) -> str:
        return self.emotion if self.level is None else f"{self.emotion} {self.level}"


@dataclass(frozen=True, eq=False)
class SyntheticSet:
    """A synthetic face is never stored: it is three indices, mixed and rendered when asked for.

    Attributes:
        template: The mesh that the faces share.
        faces: (N, P, 3) mm, the registered real faces; or else their (N, P, C) maps.
        subjects: The subject of each real face.
        groups: The expression groups.
        trios: (T, 3) faces, sorted by group and then by falling difference.
        differences: (T,) the shape difference D of each trio, or 0 if they were not chosen by it.
        group_of: (T,) the group of each trio.
    """

    template: Template
    faces: Floats
    subjects: tuple[str, ...]
    groups: tuple[Group, ...]
    trios: Indices
    differences: Floats
    group_of: Indices

    def __len__(self) -> int:
        return len(self.trios)

    @property
    def classes(self) -> tuple[str, ...]:
        """The emotions that occur, in the usual order."""
        return emotions_among(group.emotion for group in self.groups)

    @cached_property
    def labels(self) -> Indices:
        """The (T,) index into `classes` of each trio."""
        return np.array([self.classes.index(g.emotion) for g in self.groups])[self.group_of]

    @cached_property
    def starts(self) -> Indices:
        """Where each group's trios begin, and where the last ends."""
        return np.searchsorted(self.group_of, np.arange(len(self.groups) + 1))

    def face(self, number: int) -> Floats:
        """Return the (P, 3) mean of a trio, in mm."""
        return _mean(self.faces, self.trios[number])

    def mixed(self, seed: int, first: int, count: int) -> tuple[Floats, Indices]:
        """Return the (count, P, C) means and the classes of a stretch that `draw` gives."""
        numbers = self.draw(seed, first, count)
        return np.array([self.face(number) for number in numbers]), self.labels[numbers]

    def images(self, numbers: Indices, renderer: Renderer) -> Floats:
        """Mix and render the given trios."""
        triangles = self.template.triangles
        return renderer.batch(len(numbers), lambda at: (self.face(numbers[at]), triangles))

    def draw(self, seed: int, first: int, count: int) -> Indices:
        """Return a stretch of an endless, seeded stream of trio numbers.

        Classes take turns, as in wide mixing, and so do the groups of a class, whatever their
        sizes. A group goes through all its trios before it repeats one. Any stretch can be had
        directly, so ranks and resumed runs need no state.
        """
        numbers = np.empty(count, np.int64)
        for at in range(count):
            turn, label = divmod(first + at, len(self._class_groups))
            turn, level = divmod(turn, len(self._class_groups[label]))
            group = self._class_groups[label][level]
            start, end = self.starts[group : group + 2].tolist()
            lap, place = divmod(turn, end - start)
            numbers[at] = start + _shuffled(end - start, seed, group, lap)[place]
        return numbers

    def divided(self, share: float, seed: int) -> tuple["SyntheticSet", "SyntheticSet"]:
        """Deal `share` of each group's trios at random to one set, and the rest to another."""
        first = np.zeros(len(self), bool)
        for group, size in enumerate(np.diff(self.starts).tolist()):
            if not 0 < (taken := round(share * size)) < size:
                raise InputError(f"{self.groups[group]} has {size} trios, too few to divide")
            first[self.starts[group] + _shuffled(size, seed, group)[:taken]] = True
        one, other = (
            replace(
                self,
                trios=self.trios[kept],
                differences=self.differences[kept],
                group_of=self.group_of[kept],
            )
            for kept in (first, ~first)
        )
        return one, other

    @cached_property
    def _class_groups(self) -> list[list[int]]:
        return [
            [number for number, group in enumerate(self.groups) if group.emotion == emotion]
            for emotion in self.classes
        ]


def mixable_groups(subjects: Sequence[str], groups: Sequence[Group]) -> dict[Group, Indices]:
    """Map each group that has three subjects to its faces, refusing an emotion that has none."""
    members: dict[Group, Indices] = {
        group: np.flatnonzero([other == group for other in groups])
        for group in sorted(set(groups), key=lambda g: (EMOTIONS.index(g.emotion), g.level or 0))
    }
    kept = {
        g: faces for g, faces in members.items() if len({subjects[f] for f in faces.tolist()}) >= 3
    }
    if lacking := {g.emotion for g in groups} - {g.emotion for g in kept}:
        raise InputError(
            f"fewer than three training subjects have a usable scan of "
            f"{', '.join(sorted(lacking))}, and mixing needs three"
        )
    if len({group.emotion for group in kept}) < 2:
        raise InputError("training needs usable scans of at least two emotions")
    return kept


def synthesise(
    template: Template,
    faces: Floats,
    subjects: Sequence[str],
    groups: Sequence[Group],
    settings: TrioSettings,
    cache: Cache,
) -> SyntheticSet:
    """Pick the trios of each expression among the (N, P, 3) faces."""
    members, people = mixable_groups(subjects, groups), np.unique(subjects, return_inverse=True)[1]
    used = np.ones_like(template.rim) if settings.rims == "keep" else ~template.rim
    trios, differences = [], []
    for chosen in progress("Bending energies", len(members), members.values()):
        count = min(settings.cap, max(1, round(settings.share * count_trios(people[chosen]))))
        if settings.choice == "different":
            energies = _cached_energies(faces[chosen][:, used], settings, cache)
            best, difference = top_trios(energies, people[chosen], count)
        else:
            alone = np.repeat(np.arange(len(chosen))[:, None], 3, 1)
            best = random_trios(people[chosen], count) if settings.choice == "random" else alone
            difference = np.zeros(len(best))
        trios.append(chosen[best].astype(np.int32))
        differences.append(difference)
    group_of = np.repeat(np.arange(len(members)), [len(part) for part in trios])
    joined = np.concatenate(trios), np.concatenate(differences), group_of
    return SyntheticSet(template, faces, tuple(subjects), tuple(members), *joined)


def _cached_energies(faces: Floats, settings: TrioSettings, cache: Cache) -> Floats:
    method = settings.energy, settings.neighbours
    key = [code_fingerprint(bending_energies.__module__), faces, *method]
    return cache.arrays("energies", key, lambda: {"gamma": bending_energies(faces, *method)})[
        "gamma"
    ]


@lru_cache(maxsize=256)
def _shuffled(count: int, *seed: int) -> Indices:
    return np.random.default_rng([len(seed), *seed]).permutation(count)


@kernel
def _mean(faces: Floats, trio: Indices) -> Floats:
    return (faces[trio[0]] + faces[trio[1]] + faces[trio[2]]) * np.float32(1 / 3)
