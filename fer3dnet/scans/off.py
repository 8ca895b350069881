"""Geomview's object files (.off)."""

import re

import numpy as np

from fer3dnet.core.arrays import Floats, Indices
from fer3dnet.core.errors import InputError
from fer3dnet.scans.cells import Cells
from fer3dnet.scans.numbers import plain_text
from fer3dnet.scans.polygons import packed_triangles, whole_numbers
from fer3dnet.scans.scan import Scan

# Its letters promise texture points, colours and normals. The counts may follow without a gap.
_KEYWORD = re.compile(rb"(?:\s|#[^\r\n]*+)*+((?:ST)?C?N?(4?n?)OFF)([ \t]+BINARY)?", re.IGNORECASE)


def parse_off(content: bytes, texture: bool = False) -> Scan:
    """Read a vertex a line and then a polygon a line, each of which other numbers may follow."""
    text = plain_text(content)
    if keyword := _KEYWORD.match(text):
        if keyword[2] or keyword[3]:
            raise InputError("OFF is supported only as text and in three dimensions")
        text = text.replace(keyword[0], keyword[0][: keyword.start(1)], 1)
    cells = Cells(text)
    if not len(cells.widths) or cells.widths[0] not in (2, 3) or cells.are_words[:2].any():
        raise InputError("it does not start with OFF and the counts of its vertices and faces")
    vertex_count, face_count = whole_numbers(cells.values[:2]).tolist()
    if min(vertex_count, face_count) < 0 or vertex_count + face_count >= len(cells.widths):
        raise InputError(
            f"it is cut short: it has {len(cells.widths) - 1:,} rows for {vertex_count:,} "
            f"vertices and {face_count:,} faces"
        )
    vertices, faces = 1 + np.arange(vertex_count), 1 + vertex_count + np.arange(face_count)
    points, colours = _vertices(cells, vertices), None
    if texture and vertex_count and b"C" in (letters := keyword[1].upper() if keyword else b""):
        first = 6 if b"N" in letters else 3  # Normals come before colours.
        if cells.widths[1] >= first + 3 + 2 * (b"ST" in letters):  # Or it indexes a palette.
            colours = cells.columns(vertices, range(first, first + 3))
    return Scan(points, _triangles(cells, faces), colours=colours)


def _vertices(cells: Cells, rows: Indices) -> Floats:
    widths = cells.widths[rows]
    cells.refuse_decimal_commas(rows)
    cells.require(rows, (widths >= 3) & (widths == widths[:1]), "is not a vertex like the first")
    return cells.columns(rows, range(3))


def _triangles(cells: Cells, rows: Indices) -> Indices:
    lengths = whole_numbers(cells.columns(rows, [0])[:, 0])
    are_whole = (lengths >= 0) & (lengths < cells.widths[rows])
    cells.require(rows, are_whole, "has fewer corners than it states")
    # Take the corners alone, as the colours after them need not be whole numbers.
    ends = lengths.cumsum()
    corners = np.arange(lengths.sum()) + np.repeat(cells.firsts[rows] + 1 + lengths - ends, lengths)
    return packed_triangles(cells.values[corners], ends)
