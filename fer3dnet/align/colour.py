"""A scan's colour, seen from the front."""

import numpy as np

from fer3dnet.align.surface import COLS, ROWS, Surface, grid_pixels
from fer3dnet.core.arrays import Array, Floats, Indices, plain_array
from fer3dnet.core.jit import inlined, kernel
from fer3dnet.raster.hits import draw_hits
from fer3dnet.raster.zbuffer import fill_holes
from fer3dnet.scans.scan import Scan

_FINE = 2  # Samples along each side of a cell, as textures are finer than the grid.
_HIDDEN_MM = 5  # More than a cell's depth on a steep cheek, and less than a lip's thickness.
_MOST_REPEATS = 1e6  # Of a picture; a texture point beyond that is damaged.


def frontal_colour(scan: Scan, surface: Surface) -> Floats | None:
    """Project a scan's texture, or else its points' colours, on the grid of its surface.

    Returns:
        (ROWS, COLS, 3) float32 RGB in [0, 1], with row 0 at the bottom and NaN where no colour was
        seen, or None if none was seen at all. What covers the face keeps its own colour;
        `surface.seen` says where that is.
    """
    if not scan.has_colour:
        return None
    pixels = grid_pixels(scan.vertices, surface.placement)
    if scan.colours is not None and not len(scan.triangles):
        image = _cloud_colour(pixels, scan.colours, surface)
    else:
        image = _mesh_colour(pixels, scan)
    return None if np.isnan(image).all() else image.clip(0, 1)


def _mesh_colour(pixels: Floats, scan: Scan) -> Floats:
    pixels[:, :2] = (pixels[:, :2] + 0.5) * _FINE - 0.5
    hits, weights = draw_hits(pixels, scan.triangles, _FINE * ROWS, _FINE * COLS)
    sums = np.zeros((ROWS, COLS, 4), np.float32)  # Red, green, blue and the count of samples.
    plain = np.ones(len(scan.triangles), bool)
    for patch in scan.texture:
        if not isinstance(patch.picture, str):
            own = np.full(len(scan.triangles), -1, np.int32)
            own[patch.triangles], plain[patch.triangles] = np.arange(len(patch.triangles)), False
            uv, picture = plain_array(patch.uv, np.float32), plain_array(patch.picture, np.uint8)
            _add_texture(sums, hits, weights, own, uv, picture)
    if scan.colours is not None:
        _add_colours(sums, hits, weights, plain, scan.triangles, scan.colours)
    return _means(sums)


def _cloud_colour(pixels: Floats, colours: Floats, surface: Surface) -> Floats:
    """Average each cell's points, and fill the gaps between points where the face was seen."""
    sums = np.zeros((ROWS, COLS, 4), np.float32)
    _add_points(sums, pixels, colours, surface.depth - _HIDDEN_MM)
    channels = np.moveaxis(_means(sums), 2, 0).copy()
    for channel in channels:
        fill_holes(channel, surface.seen)
    return np.stack(tuple(channels), 2)


@kernel
def _means(sums: Floats) -> Floats:
    means = np.empty((ROWS, COLS, 3), np.float32)
    for row in range(ROWS):
        for col in range(COLS):
            for channel in range(3):
                means[row, col, channel] = sums[row, col, channel] / sums[row, col, 3]
    return means


@inlined
def _add(sums: Floats, row: int, col: int, red: float, green: float, blue: float) -> None:
    if not np.isnan(red + green + blue):
        sums[row, col, 0] += red
        sums[row, col, 1] += green
        sums[row, col, 2] += blue
        sums[row, col, 3] += 1


@inlined
def _mixed(values: Floats, corners: tuple[int, int, int], shares: Floats, column: int) -> float:
    a, b, c = corners
    return (
        shares[0] * values[a, column]
        + shares[1] * values[b, column]
        + shares[2] * values[c, column]
    )


@inlined
def _neighbours(place: float, size: int) -> tuple[int, int, float]:
    """Return the two pixels round a place in a repeating picture, and the second's weight."""
    shifted = (place - np.floor(place)) * size + 0.5
    after = int(shifted)
    return (after or size) - 1, after if after < size else 0, shifted - after


@inlined
def _bilinear(
    picture: Array, down: tuple[int, int, float], across: tuple[int, int, float], channel: int
) -> float:
    (top, bottom, y), (left, right, x) = down, across
    upper = (1 - x) * picture[top, left, channel] + x * picture[top, right, channel]
    lower = (1 - x) * picture[bottom, left, channel] + x * picture[bottom, right, channel]
    return ((1 - y) * upper + y * lower) / 255


@kernel
def _add_texture(
    sums: Floats, hits: Indices, weights: Floats, own: Indices, uv: Floats, picture: Array
) -> None:
    """Add the samples of one patch; `own` gives each triangle's row of `uv`, or -1."""
    places = uv.reshape(-1, 2)
    for row in range(hits.shape[0]):
        for col in range(hits.shape[1]):
            first = 3 * own[hits[row, col]] if hits[row, col] >= 0 else -1
            if first < 0:
                continue
            corners, shares = (first, first + 1, first + 2), weights[row, col]
            u, v = _mixed(places, corners, shares, 0), _mixed(places, corners, shares, 1)
            if abs(u) + abs(v) < _MOST_REPEATS:
                down, across = _neighbours(v, picture.shape[0]), _neighbours(u, picture.shape[1])
                red = _bilinear(picture, down, across, 0)
                green = _bilinear(picture, down, across, 1)
                blue = _bilinear(picture, down, across, 2)
                _add(sums, row // _FINE, col // _FINE, red, green, blue)


@kernel
def _add_colours(
    sums: Floats, hits: Indices, weights: Floats, plain: Array, triangles: Indices, colours: Floats
) -> None:
    """Add the samples of the triangles that are `plain`, from the colours of their corners."""
    for row in range(hits.shape[0]):
        for col in range(hits.shape[1]):
            hit = hits[row, col]
            if hit >= 0 and plain[hit]:
                corners = triangles[hit, 0], triangles[hit, 1], triangles[hit, 2]
                red = _mixed(colours, corners, weights[row, col], 0)
                green = _mixed(colours, corners, weights[row, col], 1)
                blue = _mixed(colours, corners, weights[row, col], 2)
                _add(sums, row // _FINE, col // _FINE, red, green, blue)


@kernel
def _add_points(sums: Floats, pixels: Floats, colours: Floats, farthest: Floats) -> None:
    for at in range(len(pixels)):
        x, y = pixels[at, 0] + 0.5, pixels[at, 1] + 0.5
        if 0 <= x < COLS and 0 <= y < ROWS and pixels[at, 2] > farthest[int(y), int(x)]:
            _add(sums, int(y), int(x), colours[at, 0], colours[at, 1], colours[at, 2])
