"""The landmarks that the fit is drawn to: the network's, and perhaps a dataset's."""

from dataclasses import dataclass

import numpy as np
import torch

from fer3dnet.align.landmark_net import CELL_MM, WINDOW, LandmarkNet
from fer3dnet.align.layers import inference
from fer3dnet.align.surface import sample
from fer3dnet.core.arrays import Floats
from fer3dnet.raster.zbuffer import filled

# How far a dataset's landmarks are trusted, in mm. Chins and brows have no sharp feature.
PLACED_MM = np.repeat([3.5, 1.8, 1.5], [17, 10, 41])[:, None]
_MISPLACED_MM = 12  # Landmarks this far from the network's belong to another scan.


@dataclass(frozen=True, eq=False)
class Landmarks:
    """The (68, 3) `points`, and the standard `errors` of each coordinate, both in mm."""

    points: Floats
    errors: Floats

    def guided_by(self, placed: Floats) -> "Landmarks":
        """Join a dataset's (68, 3) points, NaN where unknown, weighing each by its precision."""
        if not mean_miss_mm(self.points[:, :2], placed[:, :2]) < _MISPLACED_MM:
            return self
        # The network errs alike over a whole feature, so it only steadies the placed points.
        own, theirs, given = (3 * self.errors) ** -2.0, PLACED_MM**-2.0, np.isfinite(placed)
        points = (own * self.points + theirs * placed) / (own + theirs)
        errors = (own + theirs) ** -0.5
        return Landmarks(np.where(given, points, self.points), np.where(given, errors, self.errors))


def predicted_landmarks(depth: Floats, network: LandmarkNet) -> tuple[Landmarks, Floats]:
    """Return a posed scan's landmarks, and its depth image less what covers the face."""
    views = (torch.from_numpy(view) for view in (filled(depth[WINDOW]), np.isfinite(depth[WINDOW])))
    with inference():
        both = network(*(torch.stack([view, view.flip(1)]) for view in views))
        flat, log_errors, covered = (
            (plain[0] + mirror[1]).numpy() / 2
            for plain, mirror in zip(both, both.mirrored(), strict=True)
        )
    depth = depth.copy()
    depth[WINDOW][1:, 1:][(covered > 0).repeat(CELL_MM, 0).repeat(CELL_MM, 1)] = np.nan
    # It learnt its errors on simulated heads, and errs more on others.
    errors = 1.5 * np.hypot(np.exp(log_errors), 0.5)
    # Depth is read off the surface, which drops away steeply beside the lips and the jaw.
    z = sample(depth, flat)
    z, z_errors = np.where(np.isnan(z), 0, z), np.where(np.isnan(z), 1e6, 12 * errors.max(1))
    return Landmarks(np.column_stack([flat, z]), np.column_stack([errors, z_errors])), depth


def mean_miss_mm(points: Floats, placed: Floats) -> float:
    """Return the mean distance to those `placed` points that are known; 0 if none is."""
    misses = np.linalg.norm(points - placed, axis=1)[~np.isnan(placed).any(1)]
    return float(misses.mean()) if len(misses) else 0.0
