"""Wavefront meshes (.obj), with their vertices in order across groups and textures."""

import os
import re
from collections.abc import Callable
from itertools import pairwise

import numpy as np

from fer3dnet.core.arrays import Array, Floats, Indices
from fer3dnet.core.jit import kernel
from fer3dnet.core.mesh import fan_triangles
from fer3dnet.scans.numbers import HASH, SPACE, bad_line, byte_at, line_end, number_at, plain_text
from fer3dnet.scans.scan import Scan
from fer3dnet.scans.texture import Patch, fanned_uv

_VERTEX, _FACE, _TEXTURE, _SLASH = b"vft/"
_NO_INDEX = -2
_UV, _XYZ, _XYZRGB = 2, 3, 6  # How many numbers are taken from each point's line.
# A picture's name follows any options, such as -s 1 1 1, -clamp on or -imfchan r.
_OPTIONS = re.compile(
    rb"(?:-(?:(?:imfchan|type|colorspace)\s+\w+|[a-z]+(?:\s+(?:on|off|[-+.\d]+)(?=\s))*+)\s+)*+"
)


def parse_obj(
    text: bytes, library: Callable[[str], bytes] | None = None, picture: str = ""
) -> Scan:
    """Read positions and polygons, and the colour if `library` fetches material libraries.

    If they name no picture, the texture is the one named `picture`.
    """
    text = _joined(text)
    if not library:
        points, corners = _checked(text, _XYZ)
        return Scan(points, fan_triangles(corners))
    points, corners = _checked(text, _XYZRGB)
    extra = points[:, 3:]  # A few writers put normals here, some of which point well backward.
    colours = None if np.isnan(extra).all() or (extra < -0.5).any() else extra
    patches = _patches(text, library, picture)
    return Scan(points[:, :3], fan_triangles(corners), texture=patches, colours=colours)


def _patches(text: bytes, library: Callable[[str], bytes], picture: str) -> tuple[Patch, ...]:
    pictures: dict[bytes, str] = {}
    for _, name in _statements(b"mtllib", text):
        for each in dict.fromkeys([name, *name.split()]):  # Spaces may part names, or lie in one.
            pictures |= _material_pictures(_joined(library(os.fsdecode(each))))
    points, corners = _checked(text, _UV)
    if not (pictures or picture) or not len(points):
        return ()
    mapped = (fan_triangles(corners) >= 0).all(1)
    uv = fanned_uv(points, np.where(corners == _NO_INDEX, 0, corners))
    uses = _statements(b"usemtl", text) if pictures else []
    # Polygons before any usemtl take the first picture, as many exporters write none.
    names = [next(iter(pictures.values()), picture), *(pictures.get(use, "") for _, use in uses)]
    runs = pairwise([0, *(start for start, _ in uses), len(text)])
    counts = [len(fan_triangles(_checked(text[start:end], _XYZ)[1])) for start, end in runs]
    distinct, numbers = np.unique(names, return_inverse=True)
    owners = np.where(mapped, np.repeat(numbers, counts), -1)
    chosen = {
        name: np.flatnonzero(owners == at) for at, name in enumerate(distinct.tolist()) if name
    }
    return tuple(Patch(own, uv[own], name) for name, own in chosen.items() if len(own))


def _material_pictures(library: bytes) -> dict[bytes, str]:
    pictures, material = {}, b""
    for line in filter(None, map(bytes.strip, library.splitlines())):
        keyword, *rest = line.split(None, 1)
        if rest and keyword.lower() == b"newmtl":
            material = rest[0]
        elif rest and keyword.lower() == b"map_kd":
            pictures[material] = os.fsdecode(_OPTIONS.sub(b"", rest[0], 1).strip(b'"'))
    return pictures


def _joined(text: bytes) -> bytes:
    text = plain_text(text)
    if b"\\" not in text:  # Finding one byte is much quicker than replacing two.
        return text
    return text.replace(b"\\\r\n", b" ").replace(b"\\\n", b" ")


def _statements(keyword: bytes, text: bytes) -> list[tuple[int, bytes]]:
    """Return where each line with a keyword starts, and the name that it gives."""
    found = re.finditer(rb"(?<![^\r\n])[ \t]*%b[ \t]+([^\r\n]*)" % keyword, text)
    return [(match.start(), match[1].strip()) for match in found]


def _checked(text: bytes, size: int) -> tuple[Floats, Indices]:
    coordinates, corners, bad = _read(np.frombuffer(text, np.uint8), size)
    if bad >= 0:
        raise bad_line(text, bad, "is cut short or malformed")
    return coordinates.reshape(-1, size), corners


@kernel
def _read(text: Array, size: int) -> tuple[Floats, Indices, int]:
    """Return coordinates, polygons ended by -1, and where the first bad line starts, or -1.

    Both are those of the surface, or those of its texture if a point's `size` is 2.
    """
    # Pages that are never written take no memory.
    coordinates, corners = np.empty(len(text) + size), np.empty(len(text) // 2 + 1, np.int64)
    values = count = start = 0
    of_texture = size == _UV
    while start < len(text):
        kind = byte_at(text, start)
        if kind <= SPACE:
            start += 1
            continue
        at, end, found = start + 1, line_end(text, start), 0
        is_point = kind == _VERTEX and (not of_texture or byte_at(text, at) == _TEXTURE)
        at += is_point and of_texture
        if (is_point or kind == _FACE) and byte_at(text, at) <= SPACE:
            while at < end and byte_at(text, at) != HASH:
                if byte_at(text, at) <= SPACE:
                    at += 1
                    continue
                number, after = number_at(text, at)
                if after == at:
                    return coordinates, corners, start
                at, found = after, found + 1
                if kind == _FACE:
                    slashed = byte_at(text, at) == _SLASH
                    if of_texture:
                        number = number_at(text, at + 1)[0] if slashed else 0.0
                    # Indices count from 1, or back from the last point.
                    given = int(number) if abs(number) < 1e12 else 0
                    index = given - 1 if given > 0 else values // size + given
                    corners[count], count = index if index >= 0 and given else _NO_INDEX, count + 1
                    while slashed and byte_at(text, at) > SPACE:
                        at += 1
                elif found <= size:
                    coordinates[values], values = number, values + 1
                if byte_at(text, at) > SPACE and byte_at(text, at) != HASH:
                    return coordinates, corners, start
            # A polygon of two corners draws nothing, and is a fault only where the file ends.
            if found < min(size, _XYZ) and (kind != _FACE or end == len(text)):
                return coordinates, corners, start
            if kind == _FACE:
                corners[count], count = -1, count + 1
            elif found < size:  # It has no colour, but perhaps a weight.
                values += size - found
                coordinates[values - 3 : values] = np.nan
        start = end
    return coordinates[:values].copy(), corners[:count], -1
