"""VTK's legacy files (.vtk), as text and binary, with the cells of versions 1 to 5."""

import re

import numpy as np

from fer3dnet.core.arrays import Array, Indices
from fer3dnet.core.errors import InputError
from fer3dnet.core.jit import kernel
from fer3dnet.scans.headers import binary_values, header_lines
from fer3dnet.scans.numbers import plain_text, read_exactly
from fer3dnet.scans.polygons import joined_triangles, polygon_triangles, whole_numbers
from fer3dnet.scans.scan import Scan

_TYPES = {
    "char": "i1", "signed_char": "i1", "unsigned_char": "u1", "short": "i2", "unsigned_short": "u2",
    "int": "i4", "unsigned_int": "u4", "long": "i8", "unsigned_long": "u8", "vtkidtype": "i4",
    "vtktypeint32": "i4", "vtktypeint64": "i8", "vtktypeuint32": "u4", "vtktypeuint64": "u8",
    "float": "f4", "double": "f8",
}  # fmt: skip
_DATASETS = ("polydata", "unstructured_grid", "structured_grid")
_TRIANGLE, _STRIP, _POLYGON, _PIXEL, _QUAD = 5, 6, 7, 8, 9
_LINE_END = rb"[ \t]*(?:\r?\n|\r|\Z)"
_OPENING = re.compile(
    rb"\W{0,100}vtk[^\r\n]*+(?:\r\n?|\n)[^\r\n]*+\s++(ASCII|BINARY)", re.IGNORECASE
)
_SECTION = re.compile(
    rb"(POINTS|VERTICES|LINES|POLYGONS|TRIANGLE_STRIPS|CELLS|CELL_TYPES|POINT_DATA|CELL_DATA)"
    rb"[ \t]+(\d{1,18})(?:[ \t]+(\w{1,18}))?" + _LINE_END,
    re.IGNORECASE,
)
_CELL_ARRAY = re.compile(rb"\s*(?:OFFSETS|CONNECTIVITY)[ \t]+(\w{1,18})" + _LINE_END, re.IGNORECASE)

_Cells = tuple[Indices, Indices, Indices]  # Corners, and where each cell starts and ends in them.


def parse_vtk(content: bytes) -> Scan:
    """Read the points, polygons and strips, and pass over lines, solid cells and attributes."""
    reader = _Reader(content)
    vertices, triangles = np.empty(0), []
    cells: _Cells | None = None
    seen = set()
    while section := _SECTION.search(reader.content, reader.at):
        name, count, last = section[1].upper(), int(section[2]), section[3] or b""
        reader.at = section.end()
        if name.endswith(b"_DATA"):
            break
        if name in seen:
            raise InputError(f"it has two sections of {name.decode()}")
        seen.add(name)
        if name == b"POINTS":
            vertices = reader.values(3 * count, last)
        elif name == b"CELL_TYPES" and cells:
            triangles += _typed_triangles(cells, reader.values(count, b"int"))
            cells = None
        elif name == b"CELLS":
            cells = reader.cells(count, last)
        elif name in (b"POLYGONS", b"TRIANGLE_STRIPS"):
            triangles.append(polygon_triangles(*reader.cells(count, last), name != b"POLYGONS"))
        else:
            reader.cells(count, last)
    if cells:
        raise InputError("it is cut short: its CELLS have no CELL_TYPES")
    return Scan(vertices.reshape(-1, 3), joined_triangles(triangles))


def _typed_triangles(cells: _Cells, types: Array) -> list[Indices]:
    corners, starts, ends = cells
    if len(types) != len(starts):
        raise InputError(f"it has {len(starts):,} CELLS but {len(types):,} CELL_TYPES")
    fans, strips = np.isin(types, [_TRIANGLE, _POLYGON, _QUAD]), np.isin(types, [_STRIP, _PIXEL])
    return [
        polygon_triangles(corners, starts[fans], ends[fans]),
        polygon_triangles(corners, starts[strips], ends[strips], strips=True),
    ]


class _Reader:
    """Reads arrays in turn, from below the header."""

    def __init__(self, content: bytes) -> None:
        if not (opening := _OPENING.match(content)):
            raise InputError("it does not start as legacy VTK: a version, a title, ASCII or BINARY")
        self.is_binary = opening[1].upper() == b"BINARY"
        self.content = content if self.is_binary else plain_text(content)
        start = (_OPENING.match(self.content) or opening).end()  # A title may hold any keyword.
        lines, self.at = header_lines(self.content, "DATASET", "legacy VTK", start)
        if (dataset := " ".join(lines[-1][1:])) not in _DATASETS:
            known = ", ".join(_DATASETS).upper()
            raise InputError(f"its DATASET is {dataset.upper()[:30]!r}, not one of {known}")

    def values(self, count: int, kind: bytes) -> Array:
        if not (code := _TYPES.get(kind.decode().lower())):
            raise InputError(f"it has {kind.decode()!r} where the type of an array belongs")
        if self.is_binary:
            values = binary_values(self.content, self.at, count, f">{code}")
            self.at += values.nbytes
        else:
            values, self.at = read_exactly(self.content, self.at, count)
        return values

    def cells(self, count: int, size: bytes) -> _Cells:
        if not size.isdigit():
            raise InputError("a list of its cells does not state its size")
        if _CELL_ARRAY.match(self.content, self.at):  # Version 5 has offsets, and then corners.
            offsets = self._cell_array(count)
            return self._cell_array(int(size)), offsets[:-1], offsets[1:]
        numbers = whole_numbers(self.values(int(size), b"int"))
        starts, ends = _spans(numbers, min(count, len(numbers)))
        if len(starts) < count:
            raise InputError(f"a list of its cells holds {len(starts):,} of {count:,}")
        return numbers, starts, ends

    def _cell_array(self, count: int) -> Indices:
        if not (heading := _CELL_ARRAY.match(self.content, self.at)):
            raise InputError("it is cut short: its OFFSETS have no CONNECTIVITY")
        self.at = heading.end()
        return whole_numbers(self.values(count, heading[1]))


@kernel
def _spans(numbers: Indices, count: int) -> tuple[Indices, Indices]:
    """Find up to `count` cells, each of which is its length and then its corners."""
    starts, ends = np.empty(count, np.int32), np.empty(count, np.int32)
    at = found = 0
    while found < count and at < len(numbers) and 0 <= numbers[at] < len(numbers) - at:
        starts[found] = at + 1
        ends[found] = at = at + 1 + numbers[at]
        found += 1
    return starts[:found], ends[:found]
