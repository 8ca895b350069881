"""A scan's texture, seen from the front."""

import cv2
import numpy as np

from fer3dnet.align.surface import COLS, ROWS, Surface, grid_pixels
from fer3dnet.core.arrays import Array
from fer3dnet.raster.hits import draw_hits
from fer3dnet.raster.zbuffer import filled
from fer3dnet.scans.scan import Scan

_FINE = 2  # Samples along each side of a pixel, as textures are finer than the grid.


def frontal_photograph(scan: Scan, surface: Surface) -> Array | None:
    """Return (ROWS, COLS) 8-bit greys on the surface's grid, or None if the face has no texture.

    Holes and the background take the colour round them, so that their edges are no features.
    """
    if not scan.texture:
        return None
    pixels = grid_pixels(scan.vertices, surface.placement)
    pixels[:, :2] = (pixels[:, :2] + 0.5) * _FINE - 0.5
    hits, weights = draw_hits(pixels, scan.triangles, _FINE * ROWS, _FINE * COLS)
    greys = np.full(hits.shape, np.nan, np.float32)
    for patch in scan.texture:
        picture = np.asarray(patch.picture, np.float32)
        within = np.full(len(scan.triangles) + 1, -1)  # The last is for pixels without a hit.
        within[patch.triangles] = np.arange(len(patch.triangles))
        own = within[hits]
        corners = (patch.uv * picture.shape[::-1] - 0.5).astype(np.float32)
        places = np.einsum("rck,rckd->rcd", weights, corners.take(own, 0))
        seen = cv2.remap(picture, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
        np.copyto(greys, seen, where=own >= 0)
    if np.isnan(greys).all():
        return None
    return (
        cv2.resize(filled(greys), (COLS, ROWS), interpolation=cv2.INTER_AREA).round().astype("u1")
    )
