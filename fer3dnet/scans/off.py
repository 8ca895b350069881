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
_KEYWORD = re.compile(
    rb"(?:\s|#[^\r\n]*+)*+((?:ST|[CN]){0,3}(4?n?)OFF)([ \t]+BINARY)?", re.IGNORECASE
)


def parse_off(content: bytes, texture: bool = False) -> Scan:
    """Read a vertex a line and then the polygons, each of which other numbers may follow."""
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
    vertices, faces = (
        1 + np.arange(vertex_count),
        _polygon_rows(cells, 1 + vertex_count, face_count),
    )
    points, colours = _vertices(cells, vertices), None
    if texture and vertex_count and b"C" in (letters := keyword[1].upper() if keyword else b""):
        first = 6 if b"CN" in letters else 3  # Geomview puts normals first, and MeshLab's NC last.
        if cells.widths[1] >= first + 3 + 2 * (b"ST" in letters):  # Or it indexes a palette.
            colours = cells.columns(vertices, range(first, first + 3))
    return Scan(points, _triangles(cells, faces), colours=colours)


def _vertices(cells: Cells, rows: Indices) -> Floats:
    widths = cells.widths[rows]
    cells.refuse_decimal_commas(rows)
    cells.require(rows, (widths >= 3) & (widths == widths[:1]), "is not a vertex like the first")
    return cells.columns(rows, range(3))


def _polygon_rows(cells: Cells, first: int, count: int) -> Indices:
    """Return the row that each polygon starts in, as one may run on over several."""
    rows = first + np.arange(count)
    short = cells.values[cells.firsts[rows]] >= cells.widths[rows]
    if not short.any():
        return rows
    ends = cells.firsts + 1 + cells.values[cells.firsts]
    following = np.searchsorted(cells.firsts, ends)
    # One that runs on must end with a row, or else it has taken another polygon's numbers.
    are_whole = (following == np.arange(len(ends)) + 1) & (ends <= len(cells.values))
    are_whole |= (ends > cells.firsts) & np.isin(ends, cells.firsts + cells.widths)
    row, fault = first, rows[short.argmax()]
    for number in range(count):
        if row == len(ends) or not are_whole[row]:
            raise cells.fault(fault, "has fewer corners than it states")
        rows[number], row = row, following[row]
    return rows


def _triangles(cells: Cells, rows: Indices) -> Indices:
    lengths = whole_numbers(cells.columns(rows, [0])[:, 0])
    cells.require(rows, lengths >= 0, "has a negative count of corners")
    # Take the corners alone, as the colours after them need not be whole numbers.
    ends = lengths.cumsum()
    corners = np.arange(lengths.sum()) + np.repeat(cells.firsts[rows] + 1 + lengths - ends, lengths)
    return packed_triangles(cells.values[corners], ends)
