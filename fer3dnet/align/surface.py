"""A posed scan as a clean depth image."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from fer3dnet.core.arrays import Floats, Indices, Mask
from fer3dnet.core.jit import inlined, kernel
from fer3dnet.core.mesh import corners_of, grid_triangles
from fer3dnet.raster.filters import blurred as blurred
from fer3dnet.raster.project import projected
from fer3dnet.raster.zbuffer import draw_depth, filled

# The grid has one cell a millimetre, and the nose tip at this column and row.
COLS, ROWS, TIP_COL, TIP_ROW = 193, 225, 96, 120
GRID_Y, GRID_X = (np.mgrid[:ROWS, :COLS] - [[[TIP_ROW]], [[TIP_COL]]]).astype(np.float32)
NEAREST_MM, FARTHEST_MM = 35.0, -125.0
SMOOTHING_MM = 0.9
SPIKE_MM = 1.5
SKIN_MM = 0.1  # Skin's own fine relief, which the estimate of noise cannot tell from noise.
_MIDDLE = np.s_[TIP_ROW - 50 : TIP_ROW + 70, TIP_COL - 50 : TIP_COL + 51]


@dataclass(frozen=True, eq=False)
class Surface:
    """A registered scan in the standard frame: upright, of the mean size, nose tip at the origin.

    Attributes:
        depth: (ROWS, COLS) z in mm, with row 0 at the bottom. Where the face was not seen, the
            fitted one stands in. Beyond the face, what was not scanned is NaN.
        seen: (ROWS, COLS) true where the depth is the scan's own.
        placement: (4, 4) similarity from this frame to the scan's own.
        fitted: (n, 3) mm, the face model's vertices.
        residual_mm: Mean distance from the fitted skin to the scan.
        folded: Share of the fitted skin's area that faces the wrong way.
        landmark_miss_mm: Mean distance from the landmarks that guided the fit; 0 if none did.
        quality: From 0 to 1. It falls with noise, with the residual and with unseen features.
        colour: (ROWS, COLS, 3) RGB in [0, 1], NaN where unknown, if it was asked for and found.
    """

    depth: Floats
    seen: Mask
    placement: Floats
    fitted: Floats
    residual_mm: float
    folded: float
    landmark_miss_mm: float
    quality: float
    colour: Floats | None = None

    def seen_at(self, points: Floats) -> Floats:
        """Return how much of the skin round each of (n, 3) points was seen, from 0 to 1."""
        return np.nan_to_num(sample(blurred(self.seen.astype(np.float32), 2), points))

    def mesh(self) -> tuple[Floats, Indices]:
        """Return the grid's vertices in mm, NaN in its holes, and triangles over all of it."""
        vertices, triangles = _grid()
        return np.column_stack([vertices, self.depth.ravel()]), triangles


@cache
def _grid() -> tuple[Floats, Indices]:
    points = np.c_[GRID_X.ravel(), GRID_Y.ravel()]
    return points, grid_triangles(np.ones((ROWS, COLS), bool)).astype(np.int32)


def draw_surface(vertices: Floats, triangles: Indices, placement: Floats) -> Floats:
    """Draw a mesh on the grid that the (4, 4) `placement` lays on it."""
    return draw_depth(grid_pixels(vertices, placement), triangles, ROWS, COLS)


def grid_pixels(vertices: Floats, placement: Floats) -> Floats:
    """Return the (n, 3) column, row and z on that grid; NaN for what is far from the face.

    What floats far before or behind the face then hides nothing.
    """
    points = np.ascontiguousarray(vertices, np.float64)
    return projected(points, to_grid(placement), FARTHEST_MM, NEAREST_MM)


def to_grid(placement: Floats) -> Floats:
    """Return the (4, 4) matrix from a scan's frame to the column, row and z on that grid."""
    matrix = np.linalg.inv(placement)
    matrix[:2, 3] += TIP_COL, TIP_ROW
    return matrix


def clean_depth(vertices: Floats, triangles: Indices, placement: Floats) -> tuple[Floats, float]:
    """Draw a mesh without its spikes and sensor noise. Its holes stay holes.

    Returns:
        The depth image, and the noise in mm that the usual smoothing left. The more that is, the
        more the image is smoothed.
    """
    pixels = grid_pixels(vertices, placement)
    depth = draw_depth(pixels, _without_curtains(pixels, triangles), ROWS, COLS)
    smooth = blurred(filled(_without_spikes(depth)), SMOOTHING_MM)
    noise_mm = _noise_mm(smooth[_MIDDLE], np.isfinite(depth[_MIDDLE]))
    if noise_mm > SKIN_MM:
        smooth = blurred(smooth, min(3.0, 3 * (noise_mm - SKIN_MM) ** 0.5))
    smooth[np.isnan(depth)] = np.nan
    return smooth, noise_mm


def _noise_mm(depth: Floats, known: Mask) -> float:
    """Estimate the standard deviation of fine ripples. Taking a blur off twice drops curves."""
    for _ in range(2):
        depth = depth - blurred(depth, 2)
    ripples = np.abs(depth[known])
    middle = len(ripples) // 2
    return 1.48 * float(np.partition(ripples, middle)[middle]) if len(ripples) else 0.0


@inlined
def apart(pixels: Floats, one: int, other: int) -> float:
    """Return the squared distance between two of (n, 3) points, as seen from the front."""
    return (pixels[one, 0] - pixels[other, 0]) ** 2 + (pixels[one, 1] - pixels[other, 1]) ** 2


@kernel
def _without_curtains(pixels: Floats, triangles: Indices) -> Indices:
    """Drop the long slivers with which meshing joins a near edge to what lies behind it.

    Seen from anywhere but the scanner, they would pass for skin.
    """
    kept, count = np.empty_like(triangles), 0
    for number in range(len(triangles)):
        a, b, c = corners_of(triangles, number)
        if np.isnan(pixels[a, 0]):
            continue
        ab, bc, ca = apart(pixels, a, b), apart(pixels, b, c), apart(pixels, c, a)
        kept[count, 0], kept[count, 1], kept[count, 2] = a, b, c
        longest = max(ab, bc, ca)
        if longest < 6**2:
            count += 1
        else:
            za, zb, zc = pixels[a, 2], pixels[b, 2], pixels[c, 2]
            shortest = min(ab + (za - zb) ** 2, bc + (zb - zc) ** 2, ca + (zc - za) ** 2)
            count += longest < 4**2 * shortest
    return kept[:count]


@kernel
def _without_spikes(depth: Floats) -> Floats:
    """Blank each cell that stands clear of most cells within 3 mm, in front or behind."""
    rows, cols = depth.shape
    padded = np.full((rows + 6, cols + 6), np.nan, np.float32)
    padded[3:-3, 3:-3] = depth
    result, gap = depth.copy(), np.float32(SPIKE_MM)
    for row in range(rows):
        line = depth[row]
        known, above = np.zeros(cols, np.float32), np.zeros(cols, np.float32)
        below = np.zeros(cols, np.float32)
        for up in range(7):
            for right in range(7):
                others = padded[row + up, right : right + cols]
                for col in range(cols):
                    step = others[col] - line[col]
                    known[col] += np.float32(step == step)
                    above[col] += np.float32(step > 2 * gap)  # Lip lines are real grooves.
                    below[col] += np.float32(step < -gap)
        for col in range(cols):
            if max(above[col], below[col]) > 0.7 * known[col]:
                result[row, col] = np.nan
    return result


@inlined
def depth_at(depth: Floats, col: float, row: float) -> float:
    """Interpolate a depth image; NaN beside a hole or outside."""
    if not (0 <= col < depth.shape[1] - 1 and 0 <= row < depth.shape[0] - 1):
        return np.nan
    j, i = int(col), int(row)
    lower = depth[i, j] + (col - j) * (depth[i, j + 1] - depth[i, j])
    upper = depth[i + 1, j] + (col - j) * (depth[i + 1, j + 1] - depth[i + 1, j])
    return lower + (row - i) * (upper - lower)


@kernel
def sample(image: Floats, points: Floats) -> Floats:
    """Interpolate a (ROWS, COLS) image at the x and y of points in mm."""
    values = np.empty(len(points), np.float32)
    for at in range(len(points)):
        col, row = np.float64(points[at, 0]) + TIP_COL, np.float64(points[at, 1]) + TIP_ROW
        values[at] = depth_at(image, col, row)
    return values
