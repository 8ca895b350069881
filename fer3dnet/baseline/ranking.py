"""Which landmarks tell an emotion from the others: section 6.2 of Li et al."""

import numpy as np
from scipy.special import expit

from fer3dnet.core.arrays import Floats, Indices, Mask

TOP = 15  # As in their Figure 5.
COMPONENTS = 24
_RIDGE, _NEWTON_STEPS = 1e-2, 5


def weak_inputs(descriptors: Floats) -> Floats:
    """Reduce (n, landmarks, d) descriptors to (landmarks, n, k): principal components, and a 1.

    With all 832 of HSOG's values, every landmark would fit the scans equally well: perfectly.
    """
    centred = np.asarray(descriptors, np.float32).swapaxes(0, 1)
    centred = centred - centred.mean(1, keepdims=True)
    basis = np.random.default_rng(0).standard_normal((centred.shape[2], COMPONENTS), np.float32)
    for _ in range(4):  # Subspace iteration.
        basis = np.linalg.qr(centred.swapaxes(1, 2) @ (centred @ basis))[0]
    scores = centred @ basis
    scores /= scores.std((1, 2), keepdims=True) + 1e-12
    return np.concatenate([scores, np.ones_like(scores[..., :1])], 2)


def ranked_landmarks(inputs: Floats, shows_emotion: Mask, top: int = TOP) -> Indices:
    """Run Gentle AdaBoost with a logistic regression for each landmark, and return those chosen.

    Each round takes the unused landmark of the least weighted error. With y = ±1 the truth and p
    that landmark's probability, each scan's weight is then multiplied by exp(-y (2p - 1))
    (Friedman, Hastie and Tibshirani 2000).
    """
    signs = np.where(shows_emotion, 1, -1)
    weights = np.where(shows_emotion, 1 / shows_emotion.sum(), 1 / (~shows_emotion).sum())
    chosen: list[int] = []
    for _ in range(top):
        weights /= weights.sum()
        votes = 2 * _logistic_probabilities(inputs, shows_emotion, weights.astype(np.float32)) - 1
        errors = (votes * signs <= 0) @ weights
        errors[chosen] = np.inf
        chosen.append(int(errors.argmin()))
        weights *= np.exp(-signs * votes[chosen[-1]])
    return np.array(chosen)


def _logistic_probabilities(inputs: Floats, wanted: Mask, weights: Floats) -> Floats:
    """Fit every landmark's weighted regression by Newton's method, and return (landmarks, n)."""
    count, scans, size = inputs.shape
    fitted, across = np.zeros((count, size, 1), np.float32), inputs.swapaxes(1, 2)
    probabilities: Floats = np.full((count, scans), 0.5, np.float32)
    ridge = _RIDGE * np.eye(size, dtype=np.float32)
    for _ in range(_NEWTON_STEPS):
        gradient = across @ (weights * (wanted - probabilities))[..., None] - _RIDGE * fitted
        variances = weights * probabilities * (1 - probabilities)
        hessian = across @ (inputs * variances[..., None]) + ridge
        fitted += np.linalg.solve(hessian, gradient)
        probabilities = expit(inputs @ fitted)[..., 0]
    return probabilities
