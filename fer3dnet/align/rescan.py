"""A posed scan, as another scanner and a less exact alignment might have left it."""

from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.spatial.transform import Rotation

from fer3dnet.align.surface import GRID_X, GRID_Y, SMOOTHING_MM, Surface, draw_surface
from fer3dnet.core.arrays import Floats, Mask
from fer3dnet.render.raster import filled

# Standard deviations about and along x, y and z.
TURN_DEGREES, NOSE_TIP_MM = (1.5, 0.7, 0.7), (0.4, 0.7, 0.1)
MOST_NOISE_MM = 0.5
MEAN_HOLES = 3


def rescanned(surface: Surface, landmarks: Floats, rng: np.random.Generator) -> Surface:
    """Add errors of pose and nose tip, another resolution, noise, and holes at (68, 3) features.

    Spikes need no part of their own, since alignment turns them into holes.
    """
    placement = np.eye(4)
    placement[:3, :3] = Rotation.from_rotvec(rng.normal(0, TURN_DEGREES), degrees=True).as_matrix()
    placement[:3, 3] = rng.normal(0, NOSE_TIP_MM)
    depth = draw_surface(*surface.mesh(), placement)
    lost = np.isnan(depth) | holes(landmarks, MEAN_HOLES, rng)
    depth = filled(depth)
    depth += rng.uniform(-1, 1.2) * (depth - gaussian_filter(depth, 1.2))  # Blurs, or sharpens.
    noise = gaussian_filter(rng.standard_normal(depth.shape, np.float32), SMOOTHING_MM)
    depth += rng.uniform(0, MOST_NOISE_MM) * noise
    depth[lost] = np.nan
    return replace(surface, depth=depth, placement=surface.placement @ placement)


def holes(landmarks: Floats, mean_count: float, rng: np.random.Generator) -> Mask:
    """Return cells of the surface's grid in a few ovals at the brows, eyes, nose and lips."""
    lost = np.zeros(GRID_X.shape, bool)
    for x, y in landmarks[rng.integers(17, 68, rng.poisson(mean_count)), :2]:
        lost |= np.hypot((GRID_X - x) / rng.uniform(1, 8), (GRID_Y - y) / rng.uniform(1, 5)) < 1
    return lost
