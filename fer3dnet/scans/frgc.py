"""FRGC range grids (.abs)."""

import re
from pathlib import Path

from fer3dnet.core.errors import InputError
from fer3dnet.core.mesh import grid_triangles
from fer3dnet.scans.content import split_name
from fer3dnet.scans.numbers import plain_text, read_to_end
from fer3dnet.scans.scan import Scan
from fer3dnet.scans.texture import frame_colours, pictures_named

_HEADER = re.compile(rb"\D{0,20}(\d{1,9})\s+rows\s+(\d{1,9})\s+columns\s+pixels[^\r\n]*", re.I)


def parse_abs(text: bytes, picture: Path | None = None) -> Scan:
    """Return the valid points, row by row from the bottom, joined to their neighbours."""
    if not (header := _HEADER.match(text := plain_text(text))):
        raise InputError("it does not start with FRGC's lines of rows, columns and pixels")
    rows, cols = int(header[1]), int(header[2])
    numbers = read_to_end(text, header.end())
    if len(numbers) != 4 * rows * cols:
        raise InputError(
            f"a {rows} x {cols} grid needs {4 * rows * cols:,} numbers, and it has "
            f"{len(numbers):,}; the file may be cut short"
        )
    grid = numbers.reshape(4, rows, cols)[:, ::-1]
    valid = grid[0] == 1
    image = frame_colours(picture, rows, cols)
    colours = None if image is None else image[::-1][valid]
    return Scan(grid[1:, valid].T, grid_triangles(valid), colours=colours)


def abs_picture(path: Path) -> Path | None:
    """Find the picture of the scan's name or, as FRGC has it, with the next number."""
    stems = [split_name(path)[0]]
    if numbered := re.fullmatch(r"(\d{5}d)(\d+)", stems[0]):
        stems.append(f"{numbered[1]}{int(numbered[2]) + 1}")
    return next(pictures_named(path.parent / stem for stem in stems), None)
