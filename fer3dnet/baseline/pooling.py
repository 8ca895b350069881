"""What the histograms of HSOG and meshHOG share."""

import numpy as np

from fer3dnet.core.arrays import Floats
from fer3dnet.core.jit import inlined
from fer3dnet.raster.channels import atan2

BINS = 8  # Of every histogram in Li et al. (2015).


@inlined
def orientation_bin(x: float, y: float) -> int:
    """Return floor(t BINS / 2 pi + 1/2) mod BINS, which is Li et al.'s equation 3.

    Here t is arctan(y / x), stretched from a half turn to a whole one.
    """
    return int((atan2(y, x) / np.float32(np.pi) + np.float32(1.5)) * BINS + np.float32(0.5)) % BINS


def ring(count: int, distance: float) -> Floats:
    """Return (count, 2) places round the origin, clockwise from the x axis."""
    angles = -2 * np.pi * np.arange(count) / count
    return distance * np.c_[np.cos(angles), np.sin(angles)]


def unit_length(values: Floats) -> Floats:
    """Scale the last axis to length 1, unless it is all zero."""
    lengths = np.sqrt(np.einsum("...i,...i->...", values, values))
    return values / np.maximum(lengths, 1e-12)[..., None]
