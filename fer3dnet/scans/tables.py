"""Point clouds and landmarks that are written as a point a line (.xyz, .asc, .pts)."""

import re
from pathlib import Path

import numpy as np

from fer3dnet.core.arrays import Floats, Indices
from fer3dnet.core.errors import InputError
from fer3dnet.scans.cells import Cells
from fer3dnet.scans.colours import look_like_colours
from fer3dnet.scans.content import read_start
from fer3dnet.scans.scan import Scan

MAX_TITLE_ROWS = 1000
MAX_LABELS = 8
_HEADER_BYTES = 2**16

_NAMESAKES = {
    b"version:": "a list of landmarks in iBUG's format",
    b"ncols": "an Esri grid",
    b"-----begin": "a key or a signature",
}
_AXIS = re.compile(
    r"(?:(?:pos|position|points?|coord|coordinate|vertex)[ _.:]?)?([xyz])"
    r"(?:[ _./-]?(?:[cmuµ]?m|coord|coordinate|pos|position))?"
)
_COLOUR = re.compile(r"(?:(?:colou?r|diffuse)[ _.:]?)?([rgb])(?:ed|reen|lue|f)?")
# A comment's mark, a label such as "Columns:", quotes, and units in brackets.
_DECORATION = re.compile(r"^[\s#/%]*(?:\w+:\s)?|[\"']|[(\[][^()\[\]]*[)\]]")


def parse_points(content: bytes, counted: bool = False, texture: bool = False) -> Scan:
    """Read the columns that a header names x, y and z, or else the first three of numbers.

    Args:
        content: The file.
        counted: Whether lines of one number, as in Leica's .pts, count the points below them.
        texture: Whether to read colours too.
    """
    if namesake := _namesake(content):
        raise InputError(f"it is {namesake}, not a point cloud")
    cells = Cells(content)
    rows = _data_rows(cells, counted)
    axes = _axes(cells, rows)
    return Scan(cells.columns(rows, axes), colours=_colours(cells, rows, axes) if texture else None)


def is_point_table(path: Path) -> bool:
    """Tell a point cloud from the other kinds of file that share its suffix."""
    return not _namesake(read_start(path, 100))


def number_rows(content: bytes) -> Floats:
    """Read (n, columns) rows of three or more numbers, below any title, header or count."""
    cells = Cells(content)
    rows = _data_rows(cells, counted=False)
    return cells.columns(rows, range(cells.widths[rows[0]]))


def _namesake(content: bytes) -> str | None:
    start = content[:100].lstrip().lower()
    return next((kind for mark, kind in _NAMESAKES.items() if start.startswith(mark)), None)


def _data_rows(cells: Cells, counted: bool) -> Indices:
    """Return the rows below the titles, which must all have as many cells."""
    titles = range(min(len(cells.widths), MAX_TITLE_ROWS))
    if (first := next((row for row in titles if _is_data(cells, row)), None)) is None:
        raise InputError("it holds no rows of coordinates")
    rows = np.arange(first, len(cells.widths))
    if counted:
        is_count = (cells.widths == 1) & ~cells.are_words[cells.firsts]
        rows, stated = rows[~is_count[first:]], cells.values[cells.firsts[is_count]]
        if len(stated) and stated.sum() != len(rows):
            raise InputError(
                f"it has {len(rows):,} of {stated.sum():,.0f} points; it may be cut short"
            )
    if (width := cells.widths[first]) < 3:
        raise cells.fault(first, "has no x, y and z")
    if not (are_alike := cells.widths[rows] == width).all():
        # Blame the first row if neither of the next two is like it.
        if not are_alike[1:3].any() and len(rows) > 2:
            raise cells.fault(first, f"has {width} columns, unlike the rows below it")
        cells.refuse_decimal_commas(rows)
        cells.require(rows, are_alike, f"does not have the {width} columns of the rows above it")
    return rows


def _is_data(cells: Cells, row: int) -> bool:
    """Tell a row of data, even a damaged one, from a title, a header, a count or a grid's size."""
    are_numbers, values = ~cells.are_words[cells.span(row)], cells.values[cells.span(row)]
    if (are_numbers[:-2] & are_numbers[1:-1] & are_numbers[2:]).any():
        return True
    has_fraction = (values[are_numbers] % 1 > 0).any()
    return bool(are_numbers.mean() > 0.5 and (has_fraction or (len(values) > 2 and are_numbers[0])))


def _axes(cells: Cells, rows: Indices) -> list[int]:
    """Return the columns of x, y and z."""
    width, firsts = cells.widths[rows[0]], cells.firsts[rows]
    names = _header(cells.text[: cells.positions[rows[0]]], width)
    count, named = len(names), list(map(names.index, "xyz")) if names else []
    if count == width:
        return named
    if count == width - 1 and len(rows) > 1:  # pandas and R give no name to the rows' numbers.
        numbers = cells.values[firsts]
        if (numbers == np.rint(numbers)).all() and (np.diff(numbers) > 0).all():
            return [column + 1 for column in named]
    # A title may mention x y z in passing, but between commas a column may be empty.
    may_have_gaps = re.search(b"[,;|\t]", cells.line(rows[0]))
    is_title = width == 3 and named == sorted(named) and not may_have_gaps
    if count and named != [0, 1, 2] and not is_title:
        raise cells.fault(rows[0], f"has {width} columns, and the header names {count}")
    labels = 0
    while labels < min(width - 3, MAX_LABELS) and cells.are_words[firsts + labels].all():
        labels += 1
    return [labels, labels + 1, labels + 2]


def _colours(cells: Cells, rows: Indices, axes: list[int]) -> Floats | None:
    """Return the columns that a header names r, g and b, or else three that look like colours."""
    width, firsts = cells.widths[rows[0]], cells.firsts[rows, None]
    names = _header(cells.text[: cells.positions[rows[0]]], width)
    if names and len(names) == width - (unnamed := axes[0] - names.index("x")):
        if not {*"rgb"} <= {*names}:
            return None
        return cells.values[firsts + [unnamed + names.index(name) for name in "rgb"]]
    rest = cells.values[firsts + np.arange(max(axes) + 1, width)]
    # Of four columns, the first is an intensity, unless the last is an alpha that never changes.
    starts = (1, 0) if rest.shape[1] == 4 and np.ptp(rest[:, 3]) else (0, 1, 3, 4)
    triples = (rest[:, start : start + 3] for start in starts if start + 3 <= rest.shape[1])
    return next(filter(look_like_colours, triples), None)


def _header(above: bytes, width: int) -> list[str | None]:
    """Find the last line that names x, y and z, and return each name as one of xyzrgb or None."""
    for line in reversed(above[-_HEADER_BYTES:].decode(errors="replace").lower().splitlines()):
        plain = _DECORATION.sub("", line)
        for separators in (r"[,;|\t]", r"[,;|\s]"):  # Names may hold spaces, if others part them.
            names = filter(None, map(str.strip, re.split(separators, plain)))
            matches = (_AXIS.fullmatch(name) or _COLOUR.fullmatch(name) for name in names)
            axes = [match[1] if match else None for match in matches]
            if {*"xyz"} <= {*axes}:
                return axes
            if len(axes) == width and len(missing := {*"xyz"} - {*axes}) == 1:
                raise InputError(f"its header names no column {missing.pop()}: {line[:60]!r}")
    return []
