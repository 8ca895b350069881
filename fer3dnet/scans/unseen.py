"""The values that scanners write for pixels which they did not see."""

import numpy as np

from fer3dnet.core.arrays import Floats, Indices, Mask

MAX_COORDINATE = 1e9  # Its fourth power, as in a squared area, still fits float32.
_LEAST_SENTINEL = 9999
_SMALL_SENTINELS = np.array([-999, 65.535], np.float32)  # 65.535 m is 16 bits of mm.
_MOST_SENTINELS = 4
_FAR = 4  # Times the width of all else.
_LONG_EDGE = 8  # Times the usual edge.


def seen_points(points: Floats, triangles: Indices) -> Mask:
    """Say which of the (n, 3) points are not NaN, infinite, piled at the origin or a sentinel."""
    x, y, z = np.abs(points).T
    reach = np.maximum(np.maximum(x, y), z)
    seen, at_origin = reach < MAX_COORDINATE, reach == 0
    if at_origin.sum() > 1 and not _is_on_surface(at_origin, seen, points, triangles):
        seen &= ~at_origin
    if reach.max(where=seen, initial=0) >= np.abs(_SMALL_SENTINELS).min():
        seen[seen] = ~_far_sentinels(points if seen.all() else points[seen])
    return seen


def _is_on_surface(at_origin: Mask, seen: Mask, points: Floats, triangles: Indices) -> bool:
    """Tell a true vertex, which STL repeats for each of its triangles, by its ordinary edges."""
    triangles = triangles[seen[triangles].all(1)]
    corners = at_origin[triangles].sum(1)
    spokes, others = triangles[corners == 1], triangles[corners == 0]
    if not len(spokes) or not len(others):
        return bool(len(spokes))
    usual = np.median(np.linalg.norm(points[others[:, 0]] - points[others[:, 1]], axis=1))
    return bool(np.median(np.linalg.norm(points[spokes], axis=2).max(1)) <= _LONG_EDGE * usual)


def _far_sentinels(points: Floats) -> Mask:
    """Mark the points with a coordinate that looks like a sentinel and lies far from the rest."""
    single = points.astype(np.float32)
    marked = (np.abs(single) >= _LEAST_SENTINEL) & (points == np.rint(points))
    marked |= np.isin(single, _SMALL_SENTINELS)
    if not marked.any():
        return marked[:, 0]
    # In a small unit most coordinates are large whole numbers, but a sentinel is a common one.
    values, counts = np.unique(points[marked], return_counts=True)
    marked = np.isin(points, values[np.lexsort((np.abs(values), counts))[-_MOST_SENTINELS:]])
    rest = points[~marked.any(1)]
    if len(rest) < 3:
        return np.zeros(len(points), bool)
    low, high = np.quantile(rest, [0.01, 0.99], axis=0)
    margin = _FAR * (high - low).max()
    return (marked & ((points < low - margin) | (points > high + margin))).any(1)
