"""Stereolithography files (.stl), binary and text."""

import re

import numpy as np

from fer3dnet.core.arrays import Floats
from fer3dnet.core.errors import InputError
from fer3dnet.scans.cells import Cells
from fer3dnet.scans.headers import binary_values
from fer3dnet.scans.numbers import LOWER_CASE
from fer3dnet.scans.scan import Scan

_TITLE_BYTES, _HEADER_BYTES = 80, 84
_FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])


def parse_stl(content: bytes) -> Scan:
    """Read triangles, each with three vertices of its own."""
    # Binary files may start with "solid" too, but a count that fits the size limit has a low byte.
    is_text = re.match(rb"\W*solid", content[:_TITLE_BYTES], re.IGNORECASE) and not re.search(
        rb"[\0-\x08]", content[_TITLE_BYTES:_HEADER_BYTES]
    )
    vertices = _from_text(content) if is_text else _from_binary(content)
    return Scan(vertices, np.arange(len(vertices), dtype=np.int32).reshape(-1, 3))


def _from_binary(content: bytes) -> Floats:
    (count,) = binary_values(content, _TITLE_BYTES, 1, "<u4").tolist()
    # Writers that stream their triangles leave the count at 0.
    count = count or (len(content) - _HEADER_BYTES) // _FACET.itemsize
    corners = binary_values(content, _HEADER_BYTES, count, _FACET)["corners"]
    return corners.astype(np.float64).reshape(-1, 3)


def _from_text(content: bytes) -> Floats:
    cells = Cells(content)
    initials = np.frombuffer(cells.text, np.uint8)[cells.positions] | LOWER_CASE
    if not cells.line(-1).lower().replace(b" ", b"").startswith(b"endsolid"):
        raise InputError("it is cut short: it does not end with endsolid")
    rows = np.flatnonzero(initials == ord("v"))
    cells.require(rows, cells.widths[rows] == 4, "is not a vertex with x, y and z")
    if len(rows) % 3:
        raise InputError(f"its {len(rows):,} vertices do not make whole triangles")
    return cells.columns(rows, [1, 2, 3])
