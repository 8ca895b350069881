"""The 83 landmarks of BU-3DFE and BU-4DFE (.bnd)."""

import numpy as np

from fer3dnet.core.arrays import Floats, Indices
from fer3dnet.core.errors import InputError
from fer3dnet.scans.tables import number_rows

COUNT = 83


def _ibug_weights() -> Floats:
    """Return the (68, 83) weights that make iBUG points; a row of zeros has no counterpart."""
    weights = np.zeros((68, COUNT))
    weights[8, 75] = 1  # Only the chin: the rest of the two outlines differ.
    weights[range(48, 68), range(48, 68)] = 1
    for step in range(5):  # A brow's middle line lies between its upper and lower edges.
        weights[21 - step, [16 + step, 25 - step]] = 0.5
        weights[22 + step, [26 + step, 35 - step]] = 0.5
    for first, ring in ((0, [39, 38, 37, 36, 41, 40]), (8, [42, 43, 44, 45, 46, 47])):
        for step, point in enumerate(ring):  # Six points round an eye, from its eight.
            before, thirds = divmod(4 * step, 3)
            weights[point, first + before] = 1 - thirds / 3
            weights[point, first + (before + 1) % 8] = thirds / 3
    return weights


_TO_IBUG = _ibug_weights()


def parse_bnd(content: bytes) -> Floats:
    """Return (68, 3) iBUG landmarks, NaN for the nose and the jaw line."""
    rows = number_rows(content)
    if len(rows) < COUNT or rows.shape[1] not in (3, 4):
        raise InputError(
            f"it has {len(rows)} rows of {rows.shape[1]} numbers, not {COUNT} of index, x, y, z"
        )
    if not np.isfinite(rows[:COUNT]).all():
        raise InputError("a coordinate is NaN or infinite")
    return np.where(_TO_IBUG.sum(1, keepdims=True) > 0, _TO_IBUG @ rows[:COUNT, -3:], np.nan)


def format_bnd(vertices: Floats, chosen: Indices) -> str:
    """Write the 83 `chosen` of a mesh's (n, 3) vertices."""
    return "".join(
        f"{index}\t\t{x:g}\t\t{y:g}\t\t{z:g}\r\n"
        for index, (x, y, z) in zip(chosen, vertices[chosen], strict=True)
    )
