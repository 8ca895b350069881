"""The values that scanners write for pixels which they did not see."""

import numpy as np

from fer3dnet.core.arrays import Floats, Indices, Mask
from fer3dnet.core.jit import kernel

MAX_COORDINATE = 1e9  # Its fourth power, as in a squared area, still fits float32.
_LEAST_SENTINEL = 9999
_METRES_SENTINEL = 65.535  # The most that 16 bits of mm can hold.
_MOST_SENTINELS = 4
_FAR = 4  # Times the width of all else.
_LONG_EDGE = 8  # Times the usual edge.


def seen_points(points: Floats, triangles: Indices) -> Mask:
    """Say which of the (n, 3) points are not NaN, infinite, piled at the origin or a sentinel."""
    seen, at_origin, marked = _survey(points)
    if np.count_nonzero(at_origin) > 1 and not _is_on_surface(at_origin, seen, points, triangles):
        seen &= ~at_origin
    if marked.any() and (marked := marked[seen]).any():
        seen[seen] = ~_far_sentinels(points[seen], marked)
    return seen


@kernel
def _survey(points: Floats) -> tuple[Mask, Mask, Mask]:
    """Mark the points in range, those at the origin, and the coordinates that may be sentinels."""
    in_range, at_origin = np.empty(len(points), np.bool_), np.empty(len(points), np.bool_)
    marked = np.empty(points.shape, np.bool_)
    for row in range(len(points)):
        size = abs(points[row, 0]) + abs(points[row, 1]) + abs(points[row, 2])
        in_range[row], at_origin[row] = size < MAX_COORDINATE, size == 0
        for axis in range(3):
            value = points[row, axis]
            is_round = (abs(value) >= _LEAST_SENTINEL) & (value == np.rint(value))
            marked[row, axis] = is_round | (value == -999) | (abs(value - _METRES_SENTINEL) < 1e-4)
    return in_range, at_origin, marked


def _is_on_surface(at_origin: Mask, seen: Mask, points: Floats, triangles: Indices) -> bool:
    """Tell a true vertex, which STL repeats for each of its triangles, by its ordinary edges."""
    triangles = triangles[seen[triangles].all(1)]
    corners = at_origin[triangles].sum(1)
    spokes, others = triangles[corners == 1], triangles[corners == 0]
    if not len(spokes) or not len(others):
        return bool(len(spokes))
    usual = np.median(np.linalg.norm(points[others[:, 0]] - points[others[:, 1]], axis=1))
    return bool(np.median(np.linalg.norm(points[spokes], axis=2).max(1)) <= _LONG_EDGE * usual)


def _far_sentinels(points: Floats, marked: Mask) -> Mask:
    """Mark the points with a coordinate that may be a sentinel and lies far from the rest."""
    # In a small unit most coordinates are large whole numbers, but a sentinel is a common one.
    values, counts = np.unique(points[marked], return_counts=True)
    marked = np.isin(points, values[np.lexsort((np.abs(values), counts))[-_MOST_SENTINELS:]])
    rest = points[~marked.any(1)]
    if len(rest) < 3:
        return np.zeros(len(points), bool)
    low, high = np.quantile(rest, [0.01, 0.99], axis=0)
    margin = _FAR * (high - low).max()
    return (marked & ((points < low - margin) | (points > high + margin))).any(1)
