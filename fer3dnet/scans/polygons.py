"""Triangles from the lists of polygons and strips that files hold."""

from collections.abc import Sequence

import numpy as np

from fer3dnet.core.arrays import Array, Indices, plain_array
from fer3dnet.core.errors import InputError
from fer3dnet.core.jit import kernel


def whole_numbers(values: Array) -> Indices:
    """Return indices or counts of any type as int32, refusing those that it cannot hold."""
    if np.can_cast(values.dtype, np.int32):
        return plain_array(values, np.int32)
    with np.errstate(invalid="ignore"):
        whole = values.astype(np.int32)
    if not np.array_equal(whole, values):
        wrong = values[whole != values][0]
        raise InputError(f"it has {wrong:g} where the index of a vertex or a count belongs")
    return whole


def polygon_triangles(corners: Array, starts: Array, ends: Array, strips: bool = False) -> Indices:
    """Split each `corners[start:end]`, as a fan or as a strip, into (m, 3) triangles.

    Points and lines give none. The spans must be in order, and must not overlap.
    """
    corners, starts, ends = map(whole_numbers, (corners, starts, ends))
    lengths = ends - starts
    if not len(lengths):
        return np.empty((0, 3), np.int32)
    are_ordered = (starts <= ends).all() and (ends[:-1] <= starts[1:]).all()
    if not (are_ordered and starts[0] >= 0 and ends[-1] <= len(corners)):
        raise InputError("its polygons' sizes do not fit its list of corners; it may be cut short")
    if len(corners) == 3 * len(lengths) and (lengths == 3).all():
        return corners.reshape(-1, 3)
    return _split(corners, starts, ends, strips)


def packed_triangles(corners: Array, ends: Array, strips: bool = False) -> Indices:
    """Split polygons or strips that each start where the one before ends."""
    ends = whole_numbers(ends)
    return polygon_triangles(corners, np.insert(ends, 0, 0)[:-1], ends, strips)


def joined_triangles(parts: Sequence[Indices]) -> Indices:
    """Put any number of (m, 3) lists of triangles end to end."""
    filled = [part for part in parts if len(part)] or [np.empty((0, 3), np.int32)]
    return filled[0] if len(filled) == 1 else np.concatenate(filled)


@kernel
def _split(corners: Indices, starts: Indices, ends: Indices, strips: bool) -> Indices:
    triangles, count = np.empty((len(corners), 3), np.int32), 0
    for number in range(len(starts)):
        start = starts[number]
        for at in range(start + 2, ends[number]):
            a, b, c = corners[at - 2 if strips else start], corners[at - 1], corners[at]
            if strips and (at - start) % 2:
                a, b = b, a
            if not (strips and (a == b or b == c or c == a)):  # Strips turn by repeating corners.
                triangles[count, 0], triangles[count, 1], triangles[count, 2] = a, b, c
                count += 1
    return triangles[:count]
