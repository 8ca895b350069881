"""A simulated range scanner and its faults."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from fer3dnet.core.arrays import Floats, Indices
from fer3dnet.headmodel.model import NOSE_TIP, HeadModel
from fer3dnet.raster.zbuffer import draw_depth

# Brows, eyes, lips and nostrils, where structured light fails.
_HOLE_SITES = (18, 20, 23, 25, 37, 40, 44, 47, 62, 66, 32, 34)


@dataclass(frozen=True)
class Scanner:
    """The ranges from which each scan's conditions are drawn.

    Attributes:
        step_mm: Distance between points.
        noise_mm: Standard deviation of depth.
        tilt_degrees: Standard deviation of the head's turn about each axis.
        jitter: Each cell keeps one of jitter x jitter samples, so that points form no lattice.
        oval: Whether scans are cropped to an oval.
        holes: The most holes in a scan.
        spikes: The greatest share of points that are spikes.
    """

    step_mm: tuple[float, float]
    noise_mm: tuple[float, float]
    tilt_degrees: float
    jitter: int
    oval: bool
    holes: int
    spikes: float

    def scan(
        self, model: HeadModel, head: Floats, rng: np.random.Generator
    ) -> tuple[Floats, Floats]:
        """Pose a head's (n, 3) vertices and scan them in perspective from +z.

        Returns:
            The (rows, cols, 3) grid, row 0 at the bottom and NaN where a point is missing, and
            the (68, 3) landmarks, both in mm.
        """
        turn = Rotation.from_rotvec(rng.normal(0, self.tilt_degrees, 3), degrees=True).as_matrix()
        head = (head - head[model.landmarks].mean(0)) @ turn.T
        marks = head[model.landmarks]
        grid = self._sample(head, model.triangles, marks, rng)
        rows, cols, _ = grid.shape

        lost = grid[..., 2] < marks[NOSE_TIP, 2] - rng.uniform(78, 125)
        if self.oval:
            y, x = np.ogrid[-1 : 1 : rows * 1j, -1 : 1 : cols * 1j]
            lost |= np.hypot(x, y) > rng.uniform(0.98, 1.25)
        for site in rng.choice(_HOLE_SITES, rng.integers(self.holes + 1), replace=False):
            x, y = grid[..., 0] - marks[site, 0], grid[..., 1] - marks[site, 1]
            lost |= np.hypot(x / rng.uniform(1, 8), y / rng.uniform(1, 5)) < 1
        grid[lost] = np.nan
        spiked = rng.random(lost.shape) < rng.uniform(0, self.spikes)
        grid[..., 2] += rng.normal(0, np.where(spiked, 15, rng.uniform(*self.noise_mm)))
        offset = rng.normal(0, 30, 3)
        return grid + offset, marks + offset

    def _sample(
        self, head: Floats, triangles: Indices, marks: Floats, rng: np.random.Generator
    ) -> Floats:
        distance, step = rng.uniform(700, 1500), rng.uniform(*self.step_mm)
        low = marks[:, :2].min(0) - rng.uniform(0, 30, 2)
        high = marks[:, :2].max(0) + rng.uniform([0, 15], [30, 50])
        (cols, rows), fine = ((high - low) / step).astype(int), step / self.jitter
        # Magnification, unlike depth, is linear across a triangle seen in perspective.
        magnified = distance / (distance - head[:, 2:])
        pixels = np.c_[(head[:, :2] * magnified - low) / fine, magnified].astype(np.float32)
        seen = draw_depth(pixels, triangles, rows * self.jitter, cols * self.jitter)
        i, j = np.mgrid[:rows, :cols] * self.jitter + rng.integers(0, self.jitter, (2, rows, cols))
        shrink = 1 / seen[i, j].astype(np.float64)
        x, y = low[0] + j * fine, low[1] + i * fine
        return np.dstack([x * shrink, y * shrink, distance * (1 - shrink)])


STUDIO = Scanner((1.5, 2.3), (0.03, 0.15), 4, jitter=2, oval=True, holes=1, spikes=0)
FIELD = Scanner((0.7, 1.2), (0.1, 0.4), 7, jitter=1, oval=False, holes=7, spikes=0.003)
