"""Similarities: a rotation, a shift and one scale, as a (4, 4) matrix."""

import numpy as np

from fer3dnet.core.arrays import Floats


def similarity(source: Floats, target: Floats, weights: Floats | None = None) -> Floats:
    """Return the similarity that takes (n, 3) points nearest to others, by weighted least squares.

    The rotation is Kabsch's. The scale is the ratio of the spreads (Horn 1987), which noise in
    either set does not shrink.
    """
    weights = np.ones(len(source)) if weights is None else weights.astype(np.float64)
    weights = weights / weights.sum()
    pairs = np.concatenate([source.T, target.T])
    means = pairs @ weights
    centred = pairs - means[:, None]
    covariance = (centred * weights) @ centred.T
    left, _, right = np.linalg.svd(covariance[3:, :3])
    left[:, 2] *= np.linalg.det(left @ right)  # Never a reflection.
    before, after = covariance.diagonal().reshape(2, 3).sum(1)
    linear = left @ right * np.sqrt(after / before)
    return placement(linear, means[3:] - linear @ means[:3])


def placement(rotation: Floats, shift: Floats | float = 0, scale: float = 1) -> Floats:
    """Return the similarity that scales, turns by a (3, 3) matrix, and then shifts."""
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = scale * rotation, shift
    return pose


def scale_of(pose: Floats) -> float:
    """Return the scale of a similarity."""
    return float(np.linalg.norm(pose[:3, 0]))


def difference(one: Floats, other: Floats) -> tuple[float, float]:
    """Return how far two similarities differ: in degrees, and in the logarithm of their scale."""
    change = np.linalg.solve(one[:3, :3], other[:3, :3])
    scale = scale_of(change)
    cosine = np.clip((np.trace(change) / scale - 1) / 2, -1, 1)
    return float(np.degrees(np.arccos(cosine))), abs(float(np.log(scale)))
