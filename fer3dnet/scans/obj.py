"""Wavefront meshes (.obj).

trimesh renumbers their vertices for textures and groups, and drops a polygon that is cut short.
"""

import codecs

import numpy as np

from fer3dnet.core.arrays import Array, Floats, Indices
from fer3dnet.core.errors import InputError
from fer3dnet.core.jit import kernel
from fer3dnet.scans.mesh import fan_triangles
from fer3dnet.scans.numbers import HASH, SPACE, byte_at, line_end, number_at
from fer3dnet.scans.scan import Scan

_VERTEX, _FACE, _SLASH = b"vf/"


def parse_obj(text: bytes) -> Scan:
    """Read positions and polygons, and pass over all else."""
    text = text.removeprefix(codecs.BOM_UTF8).replace(b"\\\r\n", b" ").replace(b"\\\n", b" ")
    coordinates, corners, bad = _read(np.frombuffer(text, np.uint8))
    if bad >= 0:
        number, line = text.count(b"\n", 0, bad) + 1, text[bad : bad + 40].splitlines()[0]
        raise InputError(f"line {number} is cut short or malformed: {line.decode('latin-1')!r}")
    return Scan(coordinates.reshape(-1, 3), fan_triangles(corners))


@kernel
def _read(text: Array) -> tuple[Floats, Indices, int]:
    """Return coordinates, polygons ended by -1, and where the first bad line starts, or -1."""
    # Pages that are never written take no memory.
    coordinates, corners = np.empty(len(text) // 2 + 1), np.empty(len(text) // 2 + 1, np.int64)
    values = count = start = 0
    while start < len(text):
        kind = byte_at(text, start)
        if kind <= SPACE:
            start += 1
            continue
        at, end, found = start + 1, line_end(text, start), 0
        if (kind == _VERTEX or kind == _FACE) and byte_at(text, at) <= SPACE:
            while at < end and byte_at(text, at) != HASH:
                if byte_at(text, at) <= SPACE:
                    at += 1
                    continue
                number, after = number_at(text, at)
                if after == at:
                    return coordinates, corners, start
                at, found = after, found + 1
                if kind == _FACE:
                    index = int(min(max(number, -1e12), 1e12))  # From 1, or back from the last.
                    index = index - 1 if index > 0 else values // 3 + index
                    corners[count], count = index if index >= 0 and number else -2, count + 1
                    if byte_at(text, at) == _SLASH:
                        while byte_at(text, at) > SPACE:
                            at += 1
                elif found <= 3:
                    coordinates[values], values = number, values + 1
                if byte_at(text, at) > SPACE and byte_at(text, at) != HASH:
                    return coordinates, corners, start
            if found < 3:
                return coordinates, corners, start
            if kind == _FACE:
                corners[count], count = -1, count + 1
        start = end
    return coordinates[:values].copy(), corners[:count], -1
