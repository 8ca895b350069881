"""A scan's colour as a grey photograph from the front."""

import numpy as np

from fer3dnet.align.colour import frontal_colour
from fer3dnet.align.surface import Surface
from fer3dnet.core.arrays import Array
from fer3dnet.raster.zbuffer import filled
from fer3dnet.scans.scan import Scan

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)  # ITU-R BT.601, as in Pillow and OpenCV.


def frontal_photograph(scan: Scan, surface: Surface) -> Array | None:
    """Return (ROWS, COLS) 8-bit greys on the surface's grid, or None if the face has no colour.

    Holes and the background take the colour round them, so that their edges are no features.
    """
    if (colour := frontal_colour(scan, surface)) is None:
        return None
    return filled(255 * (colour @ _LUMA)).round().astype(np.uint8)
