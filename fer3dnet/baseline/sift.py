"""OpenCV's SIFT descriptor (Lowe 2004), upright, at given places."""

import cv2
import numpy as np

from fer3dnet.core.arrays import Array, Floats

PATCH = 16  # Pixels a side, as in section 3.1 of Li et al. (2015).
_SIZE = PATCH / 6  # OpenCV's four cells a side are each 1.5 keypoint sizes wide.


def sift(image: Array, pixels: Floats) -> Floats:
    """Return the (n, 128) descriptors of 16 x 16 patches of 8-bit greys at (n, 2) columns, rows."""
    points = [cv2.KeyPoint(col, row, _SIZE, 0) for col, row in pixels.tolist()]
    return np.asarray(cv2.SIFT.create().compute(image, points)[1], np.float32) / 512
