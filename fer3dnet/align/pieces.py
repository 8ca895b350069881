"""The separate things in a scan, such as a person, a wall and stray points."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import label

from fer3dnet.core.arrays import Floats

MIN_POINTS = 300
_SAMPLE, _VOXELS, _MOST_PIECES = 8000, 32, 8
_LEAST_SAMPLE = 20  # Fewer of the sampled points say nothing of a piece's extent.


@dataclass(frozen=True, eq=False)
class Piece:
    """Points that lie together.

    Attributes:
        sample: (k, 3) some of them.
        count: How many there are in the whole scan.
    """

    sample: Floats
    count: float

    @cached_property
    def extents(self) -> Floats:
        """The (3,) sides of its box along its principal axes, the shortest first."""
        centred = self.sample - self.sample.mean(0)
        along = np.linalg.eigh(centred.T @ centred)[1].T @ centred.T
        return np.sort(np.ptp(along, axis=1))

    @cached_property
    def diagonal(self) -> float:
        """The diagonal of that box."""
        return float(np.linalg.norm(self.extents))


def pieces_of(points: Floats) -> list[Piece]:
    """Split (n, 3) points at their wide gaps, and return the largest pieces first."""
    if len(points) < MIN_POINTS:
        return []
    step = -(-len(points) // _SAMPLE)
    # Jittered, since a fixed step may pick whole columns of a grid.
    chosen = np.arange(0, len(points) - step + 1, step)
    sample = points[chosen + np.random.default_rng(0).integers(step, size=len(chosen))]
    parts = _split(sample, max(_LEAST_SAMPLE, MIN_POINTS // step), depth=0)
    parts.sort(key=len, reverse=True)
    return [Piece(part, len(part) * step) for part in parts[:_MOST_PIECES]]


def _split(points: Floats, least: int, depth: int) -> list[Floats]:
    """Group points by touching voxels, and again within each group that is small."""
    extent = np.ptp(points, axis=0).max()
    if extent < 1e-100 or depth > 12:  # The squares of less would underflow.
        return []
    voxels = tuple(((points - points.min(0)) * (_VOXELS / extent)).astype(int).T)
    occupied = np.zeros((_VOXELS + 1,) * 3, bool)
    occupied[voxels] = True
    groups = label(occupied, np.ones((3, 3, 3)))[0][voxels]
    found: list[Floats] = []
    for group in np.flatnonzero(np.bincount(groups) >= least):
        part = points[groups == group]
        is_small = np.ptp(part, axis=0).max() < extent / 3
        found += _split(part, least, depth + 1) if is_small else [part]
    # The vertices of a very coarse mesh do not touch at all.
    return found if sum(len(part) for part in found) > len(points) / 2 else [points, *found]
