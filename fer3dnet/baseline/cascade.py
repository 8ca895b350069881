"""iPar-CLR (Asthana et al. 2014): landmarks from a cascade of linear regressions on SIFT.

Level k moves the shape's parameters p by f(p) W_k, where f is the descriptors at the landmarks and
a 1. W_k minimises the sum of |p* - p - f(p) W_k|² over perturbations p of the true p*, plus
RIDGE |W_k|². This is equation 1 of Li et al. (2015), solved for the parameters.
"""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from scipy.linalg import solve

from fer3dnet.align.surface import TIP_COL, TIP_ROW
from fer3dnet.baseline.sift import sift
from fer3dnet.core.arrays import Array, Floats
from fer3dnet.core.progress import progress
from fer3dnet.core.threads import thread_map

# For each level, from coarse to fine: the size of its pixels, and the greatest standard deviation
# by which a mode of shape is perturbed, in mm.
LEVELS = ((3, 40.0), (2, 10.0), (1.5, 5.0), (1, 2.5))
MODES, COMPONENTS, RIDGE = 24, 20, 3.0
PERTURBATIONS, BATCH = 10, 40


@dataclass(frozen=True, eq=False)
class Regression:
    """Ridge regression that can take more examples without keeping the earlier ones.

    Attributes:
        weights: (features, targets).
        inverse: (features, features) the inverse of X'X + RIDGE I.
    """

    weights: Floats
    inverse: Floats

    @classmethod
    def untrained(cls, features: int, targets: int) -> "Regression":
        """Return the regression of no examples."""
        return cls(np.zeros((features, targets)), np.eye(features) / RIDGE)

    def updated(self, features: Floats, targets: Floats) -> "Regression":
        """Return the regression of these examples and all earlier ones, by Woodbury's identity.

        With V the `inverse`, and X and Y the new rows, the gain is G = V X' (I + X V X')^-1.
        Then W becomes W + G (Y - X W), and V becomes V - G X V.
        """
        projected = features @ self.inverse
        gain = solve(np.eye(len(features)) + projected @ features.T, projected, assume_a="pos").T
        weights = self.weights + gain @ (targets - features @ self.weights)
        return Regression(weights, self.inverse - gain @ projected)


@dataclass(frozen=True, eq=False)
class Cascade:
    """Finds landmarks in frontal photographs. A shape is `mean + parameters @ modes`.

    Attributes:
        mean: (2 n,) x and y in mm from the nose tip.
        modes: (k, 2 n) orthonormal: shift, scale and turn, then the main changes of shape.
        stds: (k,) mm, the standard deviation of each parameter.
        components: (128, COMPONENTS) that shorten each SIFT descriptor.
        weights: (levels, features, k) from the descriptors to a step in the parameters.
    """

    mean: Floats
    modes: Floats
    stds: Floats
    components: Floats
    weights: Floats

    def locate(self, photograph: Array) -> Floats:
        """Return the (n, 2) landmarks in mm."""
        parameters = np.zeros((1, len(self.modes)))
        for level, weights in enumerate(self.weights):
            parameters += self.features(photograph, parameters, level) @ weights
        return (self.mean + parameters @ self.modes).reshape(-1, 2)

    def features(self, photograph: Array, parameters: Floats, level: int) -> Floats:
        """Return a row for each of (m, k) shapes: its short descriptors, and a 1."""
        found = _descriptors(photograph, self.mean + parameters @ self.modes, LEVELS[level][0])
        short = (found @ self.components).reshape(len(parameters), -1)
        return np.c_[short, np.ones(len(short))]

    def examples(
        self, photograph: Array, shape: Floats, level: int, seed: int
    ) -> tuple[Floats, Floats]:
        """Perturb a face's true (n, 2) shape, and return the features and the steps back."""
        stds = np.minimum(self.stds, LEVELS[level][1])
        errors = np.random.default_rng([level, seed]).normal(0, stds, (PERTURBATIONS, len(stds)))
        true = self.modes @ (shape.ravel() - self.mean)
        return self.features(photograph, true + errors, level), -errors


def train_cascade(photographs: Array, shapes: Floats) -> Cascade:
    """Learn from (m, ROWS, COLS) frontal photographs and their (m, n, 2) landmarks in mm.

    No level waits for the one before: each samples its own perturbations. Faces are added a batch
    at a time, by the incremental update, so memory does not grow with their number.
    """
    cascade = _shape_model(photographs, shapes)
    size = COMPONENTS * shapes.shape[1] + 1
    regressions = [Regression.untrained(size, len(cascade.modes)) for _ in LEVELS]
    starts = range(0, len(shapes), BATCH)
    for first in progress("Training iPar-CLR", len(starts), starts):
        faces = range(first, min(first + BATCH, len(shapes)))

        def updated(level: int, faces: range = faces) -> Regression:
            examples = [cascade.examples(photographs[n], shapes[n], level, n) for n in faces]
            return regressions[level].updated(*map(np.concatenate, zip(*examples, strict=True)))

        regressions[:] = thread_map(updated, range(len(LEVELS)))
    return replace(cascade, weights=np.array([each.weights for each in regressions], np.float32))


def _shape_model(photographs: Array, shapes: Floats) -> Cascade:
    mean = shapes.mean(0, dtype=np.float64)
    x, y = (mean - mean.mean(0)).T
    motions = [np.c_[x * 0 + 1, x * 0], np.c_[x * 0, x * 0 + 1], np.c_[x, y], np.c_[-y, x]]
    rigid = np.linalg.qr(np.reshape(motions, (4, -1)).T)[0].T
    changes = (shapes - mean).reshape(len(shapes), -1)
    main = np.linalg.svd(changes - changes @ rigid.T @ rigid, full_matrices=False)[2]
    modes = np.r_[rigid, main[: min(MODES, len(shapes) - 1)]]
    stds = np.hypot((changes @ modes.T).std(0), 1)

    some = range(0, len(shapes), 1 + len(shapes) // BATCH)
    found = np.concatenate([_descriptors(photographs[n], shapes[n], 1.5) for n in some])
    components = np.linalg.eigh(found.T @ found)[1][:, -COMPONENTS:]
    return Cascade(mean.ravel(), modes, stds, components.copy(), np.empty(0))


def _descriptors(photograph: Array, shapes: Floats, pixel_mm: float) -> Floats:
    small = cv2.resize(
        photograph, None, fx=1 / pixel_mm, fy=1 / pixel_mm, interpolation=cv2.INTER_AREA
    )
    return sift(
        small, (shapes.reshape(-1, 2) + np.array([TIP_COL, TIP_ROW]) + 0.5) / pixel_mm - 0.5
    )
