"""The named landmarks of Bosphorus (.lm3)."""

import re
from collections.abc import Mapping

import numpy as np

from fer3dnet.core.arrays import Floats
from fer3dnet.core.errors import InputError
from fer3dnet.scans.cells import Cells

# "Left" is the viewer's left, the -x side.
IBUG_POINTS = {
    "Outer left eyebrow": 17, "Middle left eyebrow": 19, "Inner left eyebrow": 21,
    "Inner right eyebrow": 22, "Middle right eyebrow": 24, "Outer right eyebrow": 26,
    "Outer left eye corner": 36, "Inner left eye corner": 39,
    "Inner right eye corner": 42, "Outer right eye corner": 45,
    "Nose tip": 30,
    "Left mouth corner": 48, "Upper lip outer middle": 51, "Right mouth corner": 54,
    "Upper lip inner middle": 62, "Lower lip inner middle": 66, "Lower lip outer middle": 57,
    "Chin middle": 8,
}  # fmt: skip
_BY_LOWER_NAME = {name.lower(): point for name, point in IBUG_POINTS.items()}


def parse_lm3(content: bytes) -> Floats:
    """Return (68, 3) iBUG landmarks, NaN for those that the file does not name."""
    landmarks = np.full((68, 3), np.nan)
    name, stated, found = "", None, 0
    cells = Cells(content)
    for row in range(len(cells.widths)):
        line = cells.line(row).decode(errors="replace").strip(' \t,;"')
        point = cells.values[cells.span(row)]
        if count := re.fullmatch(r"(\d{1,9})\s+landmarks:?", line, re.IGNORECASE):
            stated = int(count[1])
        elif not re.match(r"[-+.\d]", line) and name not in _BY_LOWER_NAME:
            name = " ".join(line.lower().split())
        elif name and len(point) == 3 and np.isfinite(point).all():
            if name in _BY_LOWER_NAME:
                landmarks[_BY_LOWER_NAME[name]] = point
            name, found = "", found + 1
        else:
            raise cells.fault(row, "is not x, y, z below a name")
    if not found or found < (stated or 0):
        raise InputError(f"it holds {found} of {stated or 22} landmarks; it may be cut short")
    return landmarks


def format_lm3(points: Mapping[str, Floats]) -> str:
    """Write named (3,) points."""
    rows = (f"{name}\n{x:.3f} {y:.3f} {z:.3f}\n" for name, (x, y, z) in points.items())
    return f"# 3D Landmark File\n\n{len(points)} landmarks:\n{''.join(rows)}"
