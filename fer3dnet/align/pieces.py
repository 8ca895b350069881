"""The separate things in a scan, such as a person, a wall and stray points."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import label

from fer3dnet.core.arrays import Floats, Mask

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

    def part(self, kept: Mask) -> "Piece":
        """Return the piece with only some of its sample. Its count stays an upper bound."""
        return Piece(self.sample.T.compress(kept, axis=1).T, self.count)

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
    sample = points.take(chosen + np.random.default_rng(0).integers(step, size=len(chosen)), axis=0)
    parts = _split(sample.T.copy(), max(_LEAST_SAMPLE, MIN_POINTS // step), depth=0)
    parts.sort(key=np.size, reverse=True)
    return [Piece(part.T, part.shape[1] * step) for part in parts[:_MOST_PIECES]]


def _split(points: Floats, least: int, depth: int) -> list[Floats]:
    """Group points by touching voxels, and again within each group that is small.

    The points are (3, n), along which NumPy reduces much faster than across (n, 3).
    """
    extent = np.ptp(points, axis=1).max()
    if extent < 1e-100 or depth > 12:  # The squares of less would underflow.
        return []
    voxels = ((points - points.min(1, keepdims=True)) * (_VOXELS / extent)).astype(int)
    occupied = np.zeros(voxels.max(1) + 1, bool)
    numbers = np.ravel_multi_index(tuple(voxels), occupied.shape)
    occupied.put(numbers, True)
    groups = label(occupied, np.ones((3, 3, 3), bool))[0].take(numbers)
    found: list[Floats] = []
    for group in np.flatnonzero(np.bincount(groups) >= least):
        part = points.compress(groups == group, axis=1)
        is_small = np.ptp(part, axis=1).max() < extent / 3
        found += _split(part, least, depth + 1) if is_small else [part]
    # The vertices of a very coarse mesh do not touch at all.
    return found if sum(part.size for part in found) > points.size / 2 else [points, *found]
