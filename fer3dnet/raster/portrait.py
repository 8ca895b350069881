"""Faces drawn for people to look at, not for a network."""

import numpy as np

from fer3dnet.core.arrays import Floats, Indices
from fer3dnet.raster.hits import draw_hits
from fer3dnet.raster.renderer import Renderer

PORTRAIT = Renderer(
    size=256,
    field_mm=190,
    angles="seamless",
    scaling="fixed",
    mask_mm=(68, 84, 92),
    radius_mm=112,
    depth_mm=112,
)


def portrait(vertices: Floats, triangles: Indices) -> Floats:
    """Return (256, 256) greys of a mesh in the standard frame, lit from the upper left."""
    (image,) = PORTRAIT.batch(1, lambda _: (vertices.astype(np.float32), triangles))
    azimuth, elevation = (image[1:] - 0.5) * np.pi
    light = np.cos(elevation) * (0.88 * np.cos(azimuth) - 0.28 * np.sin(azimuth))
    light += 0.38 * np.sin(elevation)
    return np.where(image.any(0), 0.1 + 0.82 * light.clip(0, 1), 1)


def painted(vertices: Floats, triangles: Indices, values: Floats) -> Floats:
    """Return the (P,) values of a mesh's vertices where `portrait` draws them, and elsewhere 0."""
    size = PORTRAIT.size
    pixels = vertices * [1, -1, 1] * size / PORTRAIT.field_mm + (size - 1) / 2
    hits, weights = draw_hits(pixels.astype(np.float32), triangles, size, size)
    return (weights * values[triangles[hits]]).sum(2) * PORTRAIT.masks[0]
