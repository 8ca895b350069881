"""From a depth image to the three channels."""

import numpy as np

from fer3dnet.core.arrays import Floats, Mask
from fer3dnet.core.jit import inlined, kernel

_ZERO, _QUARTER, _ONE, _PI, _TINY = np.array([0, 0.25, 1, np.pi, 1e-30], np.float32)
# atan(t) / t on [0, 1] as a polynomial in t squared, highest power first; good to 1e-5 rad.
_ATAN = tuple(np.float32(c) for c in (0.0208351, -0.085133, 0.180141, -0.3302995, 0.999866))


@inlined
def _atan2(y: float, x: float) -> float:
    # Unlike the C library's, this one vectorises.
    steep = abs(y) > abs(x)
    ratio = (abs(x) if steep else abs(y)) / ((abs(y) if steep else abs(x)) + _TINY)
    t = ratio * ratio
    angle = ratio * ((((_ATAN[0] * t + _ATAN[1]) * t + _ATAN[2]) * t + _ATAN[3]) * t + _ATAN[4])
    angle = _PI * np.float32(0.5) - angle if steep else angle
    angle = _PI - angle if x < 0 else angle
    return -angle if y < 0 else angle


@inlined
def normal_angles(x: float, y: float, z: float, seamless: bool) -> tuple[float, float]:
    """Return the azimuth and elevation, in radians, of a normal of any length."""
    azimuth = _atan2(x if seamless else abs(y), z if seamless else x)
    across = np.sqrt(x * x + (z * z if seamless else y * y))
    return azimuth, _atan2(y if seamless else z, across)


@kernel
def point_channels(vertices: Floats, normals: Floats, seamless: bool) -> Floats:
    """Return the (n, 3) depth in mm and two angles in radians of each vertex."""
    values = np.empty((len(vertices), 3), np.float32)
    for at in range(len(vertices)):
        x, y, z = normals[at, 0], normals[at, 1], normals[at, 2]
        values[at, 0] = vertices[at, 2]
        values[at, 1], values[at, 2] = normal_angles(x, y, z, seamless)
    return values


@kernel
def measure_channels(corners: Floats, pixel_mm: float, seamless: bool, image: Floats) -> None:
    """Write (3, n, n) depth in mm and two angles in radians, with row 0 at the top.

    `corners` is the (n + 1, n + 1) depth at the pixels' corners, likewise. Their differences give
    the mean slope over each pixel, whatever the size or winding of the triangles under it.
    """
    size, per_mm = image.shape[1], np.float32(0.5 / pixel_mm)
    for row in range(size):
        # Slices, unlike col + 1, need no check for negative indices, so the loops vectorise.
        upper, lower = corners[row], corners[row + 1]
        upper_right, lower_right = upper[1:], lower[1:]
        depth, azimuth, elevation = image[0, row], image[1, row], image[2, row]
        for col in range(size):
            depth[col] = (upper[col] + upper_right[col] + lower[col] + lower_right[col]) * _QUARTER
        for col in range(size):
            rising, falling = upper_right[col] - lower[col], lower_right[col] - upper[col]
            x, y = -(rising + falling) * per_mm, (falling - rising) * per_mm  # The normal; z is 1.
            azimuth[col], elevation[col] = normal_angles(x, y, _ONE, seamless)


@kernel
def value_range(channel: Floats, mask: Mask) -> tuple[float, float]:
    """Return the least and greatest of the (n, n) values under the mask."""
    size = len(mask)
    low, high = np.full(size, np.inf, np.float32), np.full(size, -np.inf, np.float32)
    for row in range(size):
        values, shown = channel[row], mask[row]
        for col in range(size):
            value, least, greatest = values[col], low[col], high[col]
            low[col] = value if shown[col] & (value < least) else least
            high[col] = value if shown[col] & (value > greatest) else greatest
    return low.min(), high.max()


@kernel
def rescale(channel: Floats, mask: Mask, low: float, high: float) -> None:
    """Map `low` to 0 and `high` to 1 in place, clip to these, and zero all outside the mask."""
    start, gain = np.float32(low), np.float32(1 / max(high - low, 1e-3))
    values, shown = channel.ravel(), mask.ravel()
    for at in range(len(values)):
        value = (values[at] - start) * gain
        values[at] = min(value, _ONE) if shown[at] & (value > 0) else _ZERO
