"""Faces that vary as much as real ones: new identities, with expressions at new strengths."""

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat
from torch import Tensor

from fer3dnet.core.arrays import Indices
from fer3dnet.core.blending import Blender
from fer3dnet.core.emotions import NEUTRAL
from fer3dnet.core.faces import Batch, TrainingFaces
from fer3dnet.core.parts import part

# Of each blend. Mixing spends its time reading them, and their variance matters, not their number.
TERMS = 2


@part
class WideMixing:
    """Mixes faces with the variance of real ones, where a mean of three has only a third of it.

    Each real face is split as F = M_c + I_p + A: the mean of its class c, the identity of its
    person p, and what is left, their way of acting. With R the mean neutral face, a new face is

        R + s (M_c - R + own_acting A_j) + min(s, 1) any_acting blend(A) + identity blend(I)

    where j is a random face of class c, s is a uniformly random strength, and `blend` is a random
    sum that keeps the variance (`Blender`). A neutral face has no blend(A). This is a
    linear model of identity and expression as in Blanz and Vetter (1999), drawn from the training
    faces themselves. The defaults scored best on the benchmark's development set.

    Attributes:
        identity: The standard deviation of new identities, against that of real ones.
        own_acting: How much is kept of one subject's way of acting the class.
        any_acting: The standard deviation of a blend of everyone's ways of acting any class.
        weakest_mm: Expressions are weakened until, on average, they move the skin this far.
        strongest: And are strengthened up to this factor.
        regional: The share of each blend's variance that differs over the face.
    """

    identity: NonNegativeFloat = 1.0
    own_acting: NonNegativeFloat = 0.5
    any_acting: NonNegativeFloat = 0.85
    weakest_mm: NonNegativeFloat = 1.0
    strongest: float = Field(default=1.4, ge=1, le=4)
    regional: float = Field(default=0.3, ge=0, le=1)

    def fit(self, faces: TrainingFaces) -> None:
        """Split the faces, and stack all that new ones are sums of in one table."""
        self.faces, self._has_neutral = faces, faces.classes[0] == NEUTRAL
        means, identities, acting, owners = _decomposed(faces)
        rest = means[:1] if self._has_neutral else means.mean(0, keepdim=True)
        self._weakest = self._least_strength(means)
        self._table = torch.cat([rest, means - rest, acting, identities])
        self._blender, self._owners = Blender(faces, self.regional, TERMS), owners

    def __call__(self, batch: Batch) -> Batch:
        """Mix a face of each label."""
        labels, random = batch["label"][:, None], batch["random"]
        first_acting = 1 + len(self.faces.classes)
        first_identity = first_acting + len(self.faces.labels)
        own = self.faces.choose(batch["label"], random)[:, None]
        strength = random.uniform(1, low=self._weakest, high=self.strongest)
        plain = [
            (0 * own, torch.ones_like(strength)),
            (1 + labels, strength),
            (first_acting + own, self.own_acting * strength),
        ]
        # Weak expressions differ less from one another, and a neutral face acts nothing.
        acted = self.any_acting * strength.clamp(max=1) * (labels >= int(self._has_neutral))
        actors, acts = self._blender.draw(len(self.faces.labels), random)
        people, looks = self._blender.draw(len(self._owners), random)
        blends = [
            (first_acting + actors, acted * acts),
            (first_identity + people, self.identity * looks),
        ]
        return batch | {
            "input": self._blender.summed(self._table, blends, random, plain),
            "sources": torch.cat([own, self._owners[people], actors], 1),
        }

    def _least_strength(self, means: Tensor) -> float:
        """Set in mm, it does not depend on how boldly these people acted."""
        if not self._has_neutral:  # Faces can then only be drawn toward their common mean.
            return 1 / self.strongest
        moves = (means[1:] - means[0])[:, :3]  # Our fields all begin with x, y and z.
        moved_mm = moves.square().sum(1).reshape(len(moves), -1).mean(1).sqrt().mean().item()
        return min(1, self.weakest_mm / max(moved_mm, 1e-6))


def _decomposed(faces: TrainingFaces) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Return each class's mean, each subject's identity, each face's acting, and a face of each.

    Acting is measured from the mean of all a subject's scans, since their neutral scan would put
    its own noise into all of it. Identity is their neutral face, if they have one.
    """
    _, firsts, people = np.unique(faces.subjects, return_index=True, return_inverse=True)
    means = _means(faces, faces.values, faces.labels, len(faces.classes))
    acting = faces.values - means[faces.tensor(faces.labels)]
    identities = _means(faces, acting, people, len(firsts))
    acting -= identities[faces.tensor(people)]
    neutral = np.flatnonzero(np.array(faces.classes)[faces.labels] == NEUTRAL)
    identities += _means(faces, acting[faces.tensor(neutral)], people[neutral], len(firsts))
    return means, identities, acting, faces.tensor(firsts)


def _means(faces: TrainingFaces, values: Tensor, groups: Indices, count: int) -> Tensor:
    """Return the mean of each of `count` groups, or 0 for one that is empty."""
    sums = values.new_zeros(count, *values.shape[1:]).index_add_(0, faces.tensor(groups), values)
    sizes = np.bincount(groups, minlength=count).clip(1).astype(float)
    return sums / faces.tensor(sizes.reshape(-1, *[1] * (values.ndim - 1)))
