"""Filters on small float32 images, several times as fast as scipy.ndimage's.

Beyond its border an image repeats its outermost cells.
"""

import numpy as np

from fer3dnet.core.arrays import Floats, Mask
from fer3dnet.core.jit import inlined, kernel


def blurred(image: Floats, width: float) -> Floats:
    """Smooth an image with a Gaussian whose standard deviation is `width` cells."""
    reach = int(3 * width + 0.5)
    taps = np.exp(-0.5 * np.square(np.arange(-reach, reach + 1) / (width or 1)))
    taps = (taps / taps.sum()).astype(np.float32)
    return _filtered(np.ascontiguousarray(image, np.float32), taps, False)


def dilated(image: Floats | Mask, side: int) -> Floats:
    """Return the largest value in the square of `side` cells, an odd number, round each cell."""
    return _filtered(np.ascontiguousarray(image, np.float32), np.ones(side, np.float32), True)


@kernel
def _filtered(image: Floats, taps: Floats, largest: bool) -> Floats:
    """Take the weighted sum, or else the largest value, up the columns and then along the rows."""
    (rows, cols), reach = image.shape, len(taps) // 2
    result, padded = np.empty_like(image), np.empty(cols + 2 * reach, np.float32)
    line = padded[reach : reach + cols]
    for row in range(rows):
        for tap in range(len(taps)):
            _join(line, image[min(max(row + tap - reach, 0), rows - 1)], taps, tap, largest)
        for col in range(reach):
            padded[col], padded[reach + cols + col] = line[0], line[-1]
        for tap in range(len(taps)):
            _join(result[row], padded[tap : tap + cols], taps, tap, largest)
    return result


@inlined
def _join(total: Floats, values: Floats, taps: Floats, tap: int, largest: bool) -> None:
    weight = taps[tap]
    if tap == 0:
        for at in range(len(total)):
            total[at] = weight * values[at]
    elif largest:
        for at in range(len(total)):
            total[at] = values[at] if values[at] > total[at] else total[at]
    else:
        for at in range(len(total)):
            total[at] += weight * values[at]
