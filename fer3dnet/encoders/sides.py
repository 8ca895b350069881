"""Finding out from labelled faces whether their classes differ by side."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from fer3dnet.core.arrays import Floats, Indices, Mask
from fer3dnet.core.faces import TrainingFaces
from fer3dnet.encoders.mapper import mirrored

# People must agree on a lopsided difference by this many standard errors. A handful cannot
# reach that, and must then come this near to the most that their number allows.
_SURE, _NEARLY_ALL = 3, 0.6


@dataclass(frozen=True, order=True)
class Sidedness:
    """The share of two classes' difference that the mean of a face and its mirror image lacks.

    It is near 0 for two emotions, up to a half for a one-sided smile and a resting face, and near
    1 for a smile on the left and one on the right.
    """

    share: float = 0
    classes: tuple[str, ...] = ()


def sidedness(faces: TrainingFaces) -> Sidedness:
    """Return that of the most lopsided pair of classes, given maps of whole faces.

    The squared distance between two classes' means is cross-validated: it is summed over pairs of
    different people only, so that one person's crooked smile adds nothing to it. Its standard
    error is that of flipping each person's sign at random.
    """
    maps, people = faces.values.numpy(), np.unique(faces.subjects, return_inverse=True)[1]
    means = np.array([maps[faces.labels == k].mean(0) for k in range(len(faces.classes))])
    stds = np.sqrt(np.square(maps - means[faces.labels]).mean((0, 2, 3), keepdims=True))
    maps = maps / np.where(stds > 0, stds, 1)
    mirrors = np.array([mirrored(each) for each in maps])
    odd, even = ((maps + sign * mirrors).reshape(len(maps), -1) for sign in (-1, 1))
    found = [Sidedness()]
    for pair in combinations(range(len(faces.classes)), 2):
        rows = np.flatnonzero(np.isin(faces.labels, pair))
        first = faces.labels[rows] == pair[0]
        lopsided = _agreement(odd[rows], first, people[rows])
        needed = min(_SURE, _NEARLY_ALL * len(lopsided) ** 0.5)
        if lopsided.sum() > needed * np.linalg.norm(lopsided):
            symmetric = _agreement(even[rows], first, people[rows])
            # At least one standard error, or few people could make it 0 by chance.
            rest = max(symmetric.sum(), np.linalg.norm(symmetric))
            share = float(lopsided.sum() / (lopsided.sum() + rest))
            found.append(Sidedness(share, tuple(faces.classes[k] for k in pair)))
    return max(found)


def _agreement(values: Floats, first: Mask, people: Indices) -> Floats:
    """Return, for every two people, the product of their parts of the classes' difference.

    Args:
        values: (n, d) faces of two classes.
        first: (n,) whether each is of the first.
        people: (n,) who each shows.
    """
    weights = np.where(first, 1 / first.sum(), -1 / (~first).sum()).astype(np.float32)
    centred = values - np.abs(weights) @ values / 2
    parts = ((np.unique(people)[:, None] == people) * weights) @ centred
    return (parts @ parts.T)[np.triu_indices(len(parts), 1)]
