"""Bosphorus range grids (.bnt)."""

import os
import struct

import numpy as np

from fer3dnet.core.arrays import Floats
from fer3dnet.core.errors import InputError
from fer3dnet.core.mesh import grid_triangles
from fer3dnet.scans.scan import Scan
from fer3dnet.scans.texture import Patch

_HEADER = struct.Struct("<HHdH")  # Rows, columns, the mark of a missing value, the name's length.
_COUNT = struct.Struct("<I")
_PLANES = 5  # x, y, z and the texture's u, v.
_MISSING = -1e9


def parse_bnt(content: bytes, texture: bool = False) -> Scan:
    """Return the valid points, row by row from the bottom, joined to their neighbours."""
    try:
        rows, cols, missing, name_length = _HEADER.unpack_from(content)
        (count,) = _COUNT.unpack_from(content, _HEADER.size + name_length)
    except struct.error:
        raise InputError("the file is cut short: it ends inside the header") from None
    start = _HEADER.size + name_length + _COUNT.size
    if count != _PLANES * rows * cols:
        raise InputError(f"its header gives a {rows} x {cols} grid but {count:,} numbers")
    if len(content) < (size := start + 8 * count):
        raise InputError(f"the file is cut short: it has {len(content):,} of {size:,} bytes")
    grid = np.frombuffer(content, "<f8", count, start).reshape(_PLANES, rows, cols)
    valid = (grid[:3] != missing).all(0)
    points = grid[:3].reshape(3, -1).take(np.flatnonzero(valid), axis=1).T
    triangles = grid_triangles(valid)
    if not texture:
        return Scan(points, triangles)
    name = os.fsdecode(content[_HEADER.size :][:name_length].rstrip(b"\0"))
    patch = Patch(np.arange(len(triangles)), grid[3:, valid].T[triangles], name)
    return Scan(points, triangles, texture=(patch,))


def format_bnt(grid: Floats, picture_name: str, uv: Floats | None = None) -> bytes:
    """Write a (rows, cols, 3) grid, row 0 at the bottom and NaN where a point is missing.

    `uv` is (rows, cols, 2), from the picture's top left. Without it, the picture spans the grid.
    """
    rows, cols, _ = grid.shape
    v, u = (np.mgrid[:rows, :cols] + 0.5) / [[[rows]], [[cols]]]
    points = np.where(np.isnan(grid).any(2), _MISSING, np.moveaxis(grid, 2, 0))
    places = (u, 1 - v) if uv is None else np.moveaxis(np.nan_to_num(uv), 2, 0)
    body, name = np.array([*points, *places], "<f8"), picture_name.encode()
    header = _HEADER.pack(rows, cols, _MISSING, len(name)) + name + _COUNT.pack(body.size)
    return header + body.tobytes()
