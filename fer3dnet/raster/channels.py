"""From a depth image to Khan and Gilani's three channels: depth, azimuth and elevation."""

import math

import numpy as np

from fer3dnet.core.arrays import Floats, Mask
from fer3dnet.core.jit import inlined, kernel

_ZERO, _QUARTER, _ONE, _PI = np.array([0, 0.25, 1, np.pi], np.float32)
_TINY, _LEAST_RANGE = np.array([1e-30, 1e-3], np.float32)
# atan(t) / t on [0, 1] as a polynomial in t squared, highest power first; good to 1e-5 rad.
_ATAN = tuple(np.float32(c) for c in (0.0208351, -0.085133, 0.180141, -0.3302995, 0.999866))


@inlined
def atan2(y: float, x: float) -> float:
    """Unlike the C library's, this one vectorises."""
    steep = abs(y) > abs(x)
    ratio = (abs(x) if steep else abs(y)) / ((abs(y) if steep else abs(x)) + _TINY)
    t = ratio * ratio
    angle = ratio * ((((_ATAN[0] * t + _ATAN[1]) * t + _ATAN[2]) * t + _ATAN[3]) * t + _ATAN[4])
    angle = _PI * np.float32(0.5) - angle if steep else angle
    angle = _PI - angle if x < 0 else angle
    return -angle if y < 0 else angle


@inlined
def normal_angles(x: float, y: float, z: float, seamless: bool) -> tuple[float, float]:
    """Return the azimuth and elevation, in radians, of a normal of any length.

    For a unit normal they are |atan2(y, x)| and asin(z) or, if `seamless`, atan2(x, z) and asin(y).
    """
    azimuth = atan2(x if seamless else abs(y), z if seamless else x)
    across = math.sqrt(x * x + (z * z if seamless else y * y))
    return azimuth, atan2(y if seamless else z, across)


@kernel
def point_channels(vertices: Floats, normals: Floats, seamless: bool) -> Floats:
    """Return the (n, 3) depth in mm and two angles in radians of each vertex."""
    values = np.empty((len(vertices), 3), np.float32)
    for at in range(len(vertices)):
        x, y, z = normals[at, 0], normals[at, 1], normals[at, 2]
        values[at, 0] = vertices[at, 2]
        values[at, 1], values[at, 2] = normal_angles(x, y, z, seamless)
    return values


@inlined
def pixel_channels(
    corners: tuple[float, float, float, float], pixel_mm: float, depth_mm: float, seamless: bool
) -> tuple[float, float, float]:
    """Return a pixel's depth in mm and angles in radians, from z at its corners in reading order.

    Their differences give the mean slope over the pixel, whatever the size or winding of the
    triangles under it.
    """
    upper_left, upper_right = max(corners[0], -depth_mm), max(corners[1], -depth_mm)
    lower_left, lower_right = max(corners[2], -depth_mm), max(corners[3], -depth_mm)
    rising, falling = upper_right - lower_left, lower_right - upper_left
    azimuth, elevation = normal_angles(
        -rising - falling, falling - rising, pixel_mm + pixel_mm, seamless
    )
    return (upper_left + upper_right + lower_left + lower_right) * _QUARTER, azimuth, elevation


@kernel
def measure_channels(
    corners: Floats, pixel_mm: float, depth_mm: float, seamless: bool, image: Floats
) -> None:
    """Write the (3, n, n) channels, given the (n + 1, n + 1) depth at the pixels' corners."""
    for row in range(image.shape[1]):
        # Slices, unlike col + 1, need no check for negative indices, so the loop vectorises.
        upper, lower = corners[row], corners[row + 1]
        upper_right, lower_right = upper[1:], lower[1:]
        depth, azimuth, elevation = image[0, row], image[1, row], image[2, row]
        for col in range(image.shape[1]):
            around = upper[col], upper_right[col], lower[col], lower_right[col]
            channels = pixel_channels(around, pixel_mm, depth_mm, seamless)
            depth[col], azimuth[col], elevation[col] = channels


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


@inlined
def rescaled(value: float, low: float, high: float, shown: bool) -> float:
    """Map `low` to 0 and `high` to 1, and clip to these. What is not shown, or is NaN, gives 0."""
    share = (value - low) / max(high - low, _LEAST_RANGE)
    return min(share, _ONE) if shown & (share > 0) else _ZERO


@kernel
def normalise(image: Floats, mask: Mask, ranges: Floats) -> None:
    """Rescale (3, n, n) channels in place to (3, 2) ranges or, if there are none, to their own."""
    shown = mask.ravel()
    for channel in range(3):
        low, high = value_range(image[channel], mask)
        if len(ranges):
            low, high = ranges[channel, 0], ranges[channel, 1]
        values = image[channel].ravel()
        for at in range(len(values)):
            values[at] = rescaled(values[at], low, high, shown[at])
