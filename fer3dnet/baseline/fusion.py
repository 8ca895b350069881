"""The four descriptors by name, and ways to combine them."""

from collections.abc import Callable, Collection
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from scipy.special import softmax

from fer3dnet.core.arrays import Floats, Mask

Descriptor: TypeAlias = Literal["sift", "hsog", "meshhog", "meshhos"]
# The descriptors that one SVM sees, joined end to end.
Joined: TypeAlias = tuple[Descriptor, ...]

TITLES: dict[Descriptor, str] = {
    "sift": "SIFT", "hsog": "HSOG", "meshhog": "meshHOG", "meshhos": "meshHOS",
}  # fmt: skip
# 49 landmarks times 128, 13 x 8 x 8, and 9 x 8 values, as in Li et al. (2015).
LENGTHS: dict[Descriptor, int] = {"sift": 6272, "hsog": 40_768, "meshhog": 3528, "meshhos": 3528}
OF_SHAPE: tuple[Descriptor, ...] = ("meshhog", "meshhos")


class Method(NamedTuple):
    """Descriptors, fused `early` into one SVM, or `late` as the mean of their SVMs' scores."""

    descriptors: Joined
    fusion: Literal["early", "late"] = "late"

    @property
    def machines(self) -> list[Joined]:
        """What each of its SVMs sees."""
        if self.fusion == "early":
            return [self.descriptors]
        return [(name,) for name in self.descriptors]

    @property
    def without_texture(self) -> "Method":
        """What stands in for it on a scan that has only shape."""
        kept = tuple(name for name in self.descriptors if name in OF_SHAPE)
        return Method(kept or OF_SHAPE, self.fusion)

    def __str__(self) -> str:
        names = " + ".join(TITLES[name] for name in self.descriptors)
        return names if len(self.descriptors) == 1 else f"{self.fusion} fusion: {names}"


def needs_texture(descriptors: Collection[Descriptor]) -> bool:
    """Say whether any of the descriptors comes from the photograph."""
    return not set(descriptors) <= set(OF_SHAPE)


def fused(
    method: Method,
    scores: Callable[[Joined], Floats],
    textured: Mask,
    network: Floats | None = None,
) -> Floats:
    """Return the (n, classes) mean of the SVMs' scores, with a network's as half the vote."""
    result = np.mean([scores(each) for each in method.machines], 0)
    if not textured.all():
        shape = np.mean([scores(each) for each in method.without_texture.machines], 0)
        result = np.where(textured[:, None], result, shape)
    return result if network is None else (result + network) / 2


def log_scores(scores: Floats) -> Floats:
    """Return fused scores as logits. A class that no SVM learnt scores 0, which has no log."""
    return np.log(scores.clip(1e-12))


def calibrated(scores: Floats, textured: Mask, temperatures: Floats) -> Floats:
    """Return softmax(log(scores) / temperature) of (n, classes) scores, changing no verdict.

    The (2,) or (2, n) `temperatures` are for scans with a texture, and for those without.
    """
    own = np.where(textured, temperatures[0], temperatures[1])
    return softmax(log_scores(scores) / own[:, None], 1)
