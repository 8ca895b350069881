"""New faces as the means of three real ones (Khan and Gilani)."""

import copy
import logging
from collections import defaultdict
from typing import Any, Literal, Self

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from fer3dnet.core.arrays import Floats, Indices
from fer3dnet.core.blending import weighted_sums
from fer3dnet.core.errors import InputError
from fer3dnet.core.faces import Batch, TrainingFaces
from fer3dnet.core.fingerprint import code_fingerprint
from fer3dnet.core.parts import part
from fer3dnet.core.progress import progress
from fer3dnet.synthesis.bending import Method, bending_energies
from fer3dnet.synthesis.trios import count_trios, random_trios, top_trios

_LARGE_PRIME = 104_729

log = logging.getLogger(__name__)


@part
class TrioMeans:
    """A new face is (F_i + F_j + F_k) / 3, of three subjects in one group: a class at one level.

    The trios kept are those of the greatest shape difference D(i, j, k), the mean of the six
    thin-plate bending energies among them. A face is stored as its three indices.

    Attributes:
        choice: The most `different` trios; or `random` ones; or each `single` face, unmixed.
        energy: `sparse`, or `dense` for the exact solve.
        neighbours: For `sparse`: more is slower and closer.
        rims: `drop` leaves the mouth, the eyes and their rims out of the energy.
        share: Of each group's trios, how many to keep. The paper keeps 64,000 of 161,700.
        cap: The most trios of one group.
    """

    choice: Literal["different", "random", "single"] = "different"
    energy: Method = "sparse"
    neighbours: int = Field(default=64, ge=4)
    rims: Literal["keep", "drop"] = "keep"
    share: float = Field(default=0.3958, gt=0, le=1)
    cap: int = Field(default=64_000, ge=1)

    def fit(self, faces: TrainingFaces) -> None:
        """Pick the trios of each group, sorted by falling difference."""
        self.faces, people = faces, np.unique(faces.subjects, return_inverse=True)[1]
        groups = _groups(faces, people)
        meshes = self._meshes() if self.choice == "different" else None
        trios, differences = [], []
        for members in progress("Bending energies", len(groups), groups):
            count = min(self.cap, max(1, round(self.share * count_trios(people[members]))))
            if meshes is not None:
                best, difference = top_trios(
                    self._energies(meshes[members]), people[members], count
                )
            else:
                alone = np.repeat(np.arange(len(members))[:, None], 3, 1)
                best = random_trios(people[members], count) if self.choice == "random" else alone
                difference = np.zeros(len(best))
            trios.append(members[best])
            differences.append(difference)
        group_of = np.repeat(np.arange(len(groups)), list(map(len, trios)))
        self._list(np.concatenate(trios), np.concatenate(differences), group_of)
        log.info("%s trios in %d groups", f"{len(self.trios):,}", len(groups))

    def __call__(self, batch: Batch) -> Batch:
        """Let a class's groups take turns, each going through all its trios before it repeats."""
        random, (first_group, groups) = batch["random"], self._of_class[batch["label"]].T
        turn = random.tensor(random.index // len(self.faces.classes))
        start, size = self._of_group[first_group + turn % groups].T
        turn = turn // groups
        # Each lap starts elsewhere, so that a trio meets other company in its batch.
        place = (turn + turn // size * _LARGE_PRIME) % size
        return self._mixed(self._shuffled(random.seed)[start + place], batch)

    def listed(self, batch: Batch) -> Batch:
        """Add the means and labels of the trios whose numbers are the samples' indices."""
        random = batch["random"]
        batch["label"] = random.tensor(self.labels[random.index])
        return self._mixed(random.tensor(self.trios[random.index]), batch)

    def facts(self, number: int) -> dict[str, Any]:
        """Return a trio's level, subjects and D. D is 0 if trios were not chosen by it."""
        trio = self.trios[number]
        return {
            "level": self.faces.levels[trio[0]],
            **{f"subject_{n}": self.faces.subjects[face] for n, face in enumerate(trio, 1)},
            "D": float(self.differences[number]),
        }

    def divided(self, share: float, seed: int) -> tuple[Self, Self]:
        """Deal `share` of each group's trios at random to one mixer, and the rest to another."""
        first = np.zeros(len(self.trios), bool)
        for group, size in enumerate(np.diff(self.starts).tolist()):
            if not 0 < (taken := round(share * size)) < size:
                name = self.faces.classes[self.labels[self.starts[group]]]
                raise InputError(f"{name} has {size} trios, too few to divide")
            first[self.starts[group] + _permutation(size, seed, group)[:taken]] = True
        halves = copy.copy(self), copy.copy(self)
        for half, kept in zip(halves, (first, ~first), strict=True):
            half._list(self.trios[kept], self.differences[kept], self._group_of[kept])
        return halves

    def _list(self, trios: Indices, differences: Floats, group_of: Indices) -> None:
        self.trios, self.differences, self._group_of = trios, differences, group_of
        self.labels = self.faces.labels[trios[:, 0]]
        self.starts = np.searchsorted(group_of, np.arange(group_of[-1] + 2))
        groups = np.bincount(self.labels[self.starts[:-1]])
        self._of_class = self.faces.tensor(np.c_[groups.cumsum() - groups, groups])
        self._of_group = self.faces.tensor(np.c_[self.starts[:-1], np.diff(self.starts)])
        self._orders: dict[int, Tensor] = {}

    def _shuffled(self, seed: int) -> Tensor:
        """Return the (T, 3) trios, in a random order within each group."""
        if seed not in self._orders:
            keys = np.random.default_rng(seed).random(len(self.trios))
            self._orders[seed] = self.faces.tensor(self.trios[np.lexsort((keys, self._group_of))])
        return self._orders[seed]

    def _mixed(self, trios: Tensor, batch: Batch) -> Batch:
        thirds = torch.full(trios.shape, 1 / 3, device=trios.device)
        return batch | {"input": weighted_sums(self.faces.values, trios, thirds), "sources": trios}

    def _meshes(self) -> Floats:
        meshes, rim = self.faces.scans.meshes()
        return meshes if self.rims == "keep" else meshes[:, ~rim]

    def _energies(self, meshes: Floats) -> Floats:
        method = self.energy, self.neighbours
        key = [code_fingerprint(bending_energies.__module__), meshes, *method]
        return self.faces.scans.cache.arrays(
            "energies", key, lambda: {"gamma": bending_energies(meshes, *method)}
        )["gamma"]


def _groups(faces: TrainingFaces, people: Indices) -> list[Indices]:
    """Return the faces of each class and level that has three subjects."""
    members = defaultdict(list)
    for number, level in enumerate(faces.levels):
        members[faces.labels[number], level or 0].append(number)
    groups = [np.array(each) for _, each in sorted(members.items()) if len({*people[each]}) >= 3]
    if lacking := {*faces.classes} - {faces.classes[faces.labels[each[0]]] for each in groups}:
        raise InputError(
            f"no three training subjects show {', '.join(sorted(lacking))} at one level, "
            "and trios need three"
        )
    return groups


def _permutation(count: int, *seed: int) -> Indices:
    return np.random.default_rng([len(seed), *seed]).permutation(count)
