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
    start, end = weights @ source, weights @ target
    before, after = source - start, target - end
    left, _, right = np.linalg.svd((after.T * weights) @ before)
    left[:, 2] *= np.linalg.det(left @ right)  # Never a reflection.
    spreads = [weights @ np.square(points).sum(1) for points in (before, after)]
    pose = np.eye(4)
    pose[:3, :3] = left @ right * np.sqrt(spreads[1] / spreads[0])
    pose[:3, 3] = end - pose[:3, :3] @ start
    return pose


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
