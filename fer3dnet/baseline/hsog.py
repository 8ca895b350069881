"""Histograms of second-order gradients: section 3.2 of Li et al. (2015).

For each of 8 directions o, the oriented gradient map is J_o = Gaussian * max(dI/do, 0). In each
circle of a daisy, the magnitudes of J_o's own gradient are summed by their orientation. The
histograms of each J_o are joined, and scaled to unit length (their equations 2 to 6).
"""

from functools import cache

import cv2
import numpy as np

from fer3dnet.baseline.pooling import BINS, orientation_bin, ring, unit_length
from fer3dnet.core.arrays import Array, Floats, Indices
from fer3dnet.core.jit import kernel

PATCH, RINGS, CIRCLES = 25, 3, 4  # Li et al.'s R, CR and C. Their L is BINS.
BLUR = PATCH / 16  # They say only that this standard deviation is proportional to R.
BLUR_REACH = round(3 * BLUR)
# Leaves room for a patch, for the blur, and for both gradients.
MARGIN = PATCH // 2 + BLUR_REACH + 2


def hsog(image: Array, pixels: Floats) -> Floats:
    """Return the (n, 8, 104) descriptors of the patches of an image at (n, 2) columns and rows.

    The oriented gradient maps are made once, since the patches of a face overlap.
    """
    centres = np.clip(pixels.round(), 0, np.array(image.shape[::-1]) - 1).astype(np.int64)
    (left, low), (right, high) = centres.min(0), centres.max(0) + 2 * MARGIN + 1
    window = np.pad(image, MARGIN, "edge")[low:high, left:right].astype(np.float32)
    rise, run = np.gradient(window)
    histograms = np.zeros((len(centres), BINS, RINGS * CIRCLES + 1, BINS), np.float32)
    for direction, (x, y) in enumerate(ring(BINS, 1).tolist()):
        gradients = np.maximum(x * run + y * rise, 0)
        blurred = cv2.GaussianBlur(gradients, (2 * BLUR_REACH + 1,) * 2, BLUR)
        _pool(blurred, centres - [left, low] + MARGIN, _members(), histograms[:, direction])
    return unit_length(histograms.reshape(len(centres), BINS, -1))


def daisy() -> Floats:
    """Return the (13, 3) x, y and radius in pixels of the circles, which fill the patch.

    The rings are evenly spaced, and the circles of a ring touch.
    """
    touching = np.sin(np.pi / CIRCLES)
    step = PATCH / 2 / (1 + touching) / RINGS
    distances = step * np.arange(1, RINGS + 1)
    rings = [np.c_[ring(CIRCLES, far), np.full(CIRCLES, far * touching)] for far in distances]
    return np.vstack([[0, 0, step * touching], *rings])


@cache
def _members() -> Indices:
    """Return the circle, row and column of each pixel of each circle, from the patch's centre."""
    rows, cols = np.mgrid[:PATCH, :PATCH] - PATCH // 2
    x, y, radius = daisy().T[..., None, None]
    return np.argwhere(np.hypot(cols - x, rows - y) <= radius) - np.array([0, 1, 1]) * (PATCH // 2)


@kernel
def _pool(blurred: Floats, centres: Indices, members: Indices, histograms: Floats) -> None:
    cols = blurred.shape[1]
    flat, count = blurred.ravel(), blurred.size - 2 * cols
    left, right, below, above = flat[cols - 1 :], flat[cols + 1 :], flat[:count], flat[2 * cols :]
    bins, strengths = np.empty(count, np.int32), np.empty(count, np.float32)
    for at in range(count):  # From the second row on, in one loop that vectorises.
        x, y = right[at] - left[at], above[at] - below[at]
        bins[at], strengths[at] = orientation_bin(x, y), np.sqrt(x * x + y * y)
    for member in range(len(members)):
        circle, offset = members[member, 0], (members[member, 1] - 1) * cols + members[member, 2]
        for mark in range(len(centres)):
            place = np.uint64(centres[mark, 1] * cols + centres[mark, 0] + offset)
            histograms[mark, circle, np.uint32(bins[place])] += strengths[place]
