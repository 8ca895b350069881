"""The Point Cloud Library's files (.pcd), as text, binary and compressed."""

from itertools import accumulate

import numpy as np

from fer3dnet.core.arrays import Array
from fer3dnet.core.errors import InputError
from fer3dnet.core.jit import kernel
from fer3dnet.scans.content import check_size
from fer3dnet.scans.headers import binary_values, header_count, header_lines
from fer3dnet.scans.numbers import byte_at, plain_text, read_to_end
from fer3dnet.scans.scan import Scan

_TYPES = {"f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"}


def parse_pcd(content: bytes, texture: bool = False) -> Scan:
    """Read x, y, z and any colour, as organised points if the file has rows and columns."""
    header, start = _header(content)
    rows, cols = _shape(header)
    kinds, counts, axes = _fields(header, texture)
    points, sizes = (
        rows * cols,
        [int(kind[1]) * count for kind, count in zip(kinds, counts, strict=True)],
    )
    offsets = [0, *accumulate(sizes)]
    if header["data"] == ["ascii"]:
        text = plain_text(content)
        numbers = read_to_end(text, _header(text)[1])
        if len(numbers) != points * sum(counts):
            raise InputError(
                f"its header describes {points * sum(counts):,} numbers, and it has "
                f"{len(numbers):,}; it may be cut short"
            )
        columns = [numbers[sum(counts[:axis]) :: sum(counts)] for axis in axes]
    elif header["data"] == ["binary"]:
        table = binary_values(content, start, points * sum(sizes), "u1").reshape(points, -1)
        columns = [
            table[:, offsets[at] : offsets[at + 1]].view(f"<{kinds[at]}")[:, 0] for at in axes
        ]
    elif header["data"] == ["binary_compressed"]:  # All values of one field, then of the next.
        table = _unpacked(content, start, points * sum(sizes))
        columns = [
            table[points * offsets[at] : points * offsets[at + 1]].view(f"<{kinds[at]}")
            for at in axes
        ]
    else:
        raise InputError("its DATA is not ascii, binary or binary_compressed")
    vertices = np.stack(columns[:3], 1, dtype=np.float64)
    shape = (rows, cols, 3) if min(rows, cols) > 1 else (points, 3)
    colours = _colours(columns[3], kinds[axes[3]]).reshape(shape) if columns[3:] else None
    return Scan(vertices.reshape(shape), colours=colours)


def _colours(packed: Array, kind: str) -> Array:
    """Unpack (n, 3) RGB from 32 bits of 0xAARRGGBB, which may pose as a float."""
    if packed.itemsize == 8:  # From text, where some write opaque colours as whole numbers.
        is_float = kind == "f4" and not ((packed >= 0xFF000000) & (packed < 2**32)).all()
        packed = packed.astype("<f4") if is_float else packed.astype(np.int64).astype("<u4")
    return np.ascontiguousarray(packed).view(np.uint8).reshape(-1, 4)[:, 2::-1]


def _header(content: bytes) -> tuple[dict[str, list[str]], int]:
    lines, start = header_lines(content, "DATA", "PCD")
    return {key: values for key, *values in lines}, start


def _shape(header: dict[str, list[str]]) -> tuple[int, int]:
    """Return the rows and columns, of which the oldest files state only the product."""
    stated = {
        key: header_count(" ".join(header[key]))
        for key in ("width", "height", "points")
        if key in header
    }
    rows, cols = stated.get("height", 1), stated.get("width", stated.get("points", 0))
    if rows * cols != stated.get("points", rows * cols):
        raise InputError(f"its header gives a {rows} x {cols} grid but {stated['points']:,} points")
    if not rows * cols:
        raise InputError("it holds no points")
    return rows, cols


def _fields(header: dict[str, list[str]], texture: bool) -> tuple[list[str], list[int], list[int]]:
    """Return each field's type and count of values, and the places of x, y, z and a colour."""
    names = header.get("fields", header.get("columns", []))
    defaults = {"type": "f", "size": "4", "count": "1"}
    types, sizes, counts = (header.get(key, [word] * len(names)) for key, word in defaults.items())
    kinds = list(map(str.__add__, types, sizes))
    if not (len(names) == len(types) == len(sizes) == len(counts) and _TYPES.issuperset(kinds)):
        raise InputError("its FIELDS do not each have a valid SIZE, TYPE and COUNT")
    if not all(axis in names and counts[names.index(axis)] == "1" for axis in "xyz"):
        raise InputError("its FIELDS do not include x, y and z")
    colours = [
        at
        for at, name in enumerate(names)
        if texture and name in ("rgb", "rgba") and (sizes[at], counts[at]) == ("4", "1")
    ]
    return kinds, list(map(header_count, counts)), [*map(names.index, "xyz"), *colours[:1]]


def _unpacked(content: bytes, start: int, size: int) -> Array:
    packed_size, stated = binary_values(content, start, 2, "<u4").tolist()
    packed = binary_values(content, start + 8, packed_size, "u1")
    check_size(size)
    if stated != size or _unpack_lzf(packed, unpacked := np.empty(size, np.uint8)) != size:
        raise InputError("its compressed points are damaged")
    return unpacked


@kernel
def _unpack_lzf(packed: Array, unpacked: Array) -> int:
    """Undo LZF compression, and return the count of bytes written, or -1 at a fault.

    The top three bits of a control byte are 0 before literal bytes, or else give the length of
    a run to copy from earlier in the output.
    """
    at = count = 0
    while at < len(packed):
        control, at = byte_at(packed, at), at + 1
        length, is_literal = control >> 5, control < 32
        if is_literal:
            source, length = at, control + 1
            at += length
        else:
            at += 1 + (length == 7)
            source = count - ((control & 31) << 8) - byte_at(packed, at - 1) - 1
            length += 2 + (byte_at(packed, at - 2) if length == 7 else 0)
        if at > len(packed) or source < 0 or count + length > len(unpacked):
            return -1
        for step in range(length):
            unpacked[count + step] = (
                packed[source + step] if is_literal else unpacked[source + step]
            )
        count += length
    return count
