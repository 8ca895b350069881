"""Drawing the maps of a registered scan."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from fer3dnet.align.surface import TIP_COL, TIP_ROW, Surface, depth_at, sample
from fer3dnet.core.arrays import Floats, Indices, Mask
from fer3dnet.core.jit import kernel
from fer3dnet.headmodel.face import face_model
from fer3dnet.headmodel.template import Template
from fer3dnet.raster.hits import draw_hits
from fer3dnet.raster.renderer import inside_oval
from fer3dnet.raster.zbuffer import filled

# Each channel, and how far from 0 it usually strays.
GEOMETRY = {
    "x shift": 10.0, "y shift": 20.0, "z shift": 20.0,
    "normal x": 1.0, "normal y": 1.0, "curvature": 1.0, "stretch": 0.5,
}  # fmt: skip
COLOUR = {"red": 0.5, "green": 0.5, "blue": 0.5}
# From the nose tip. They take in brows, cheeks and chin, and leave out hair and neck.
SIDE_MM, TOP_MM, BOTTOM_MM = 64, 76, -84
_OVAL_MM = (60, 74, 84)
_JAW_OPEN = 0.12  # Gives the inside of the mouth a few rows.
_FLIPPED = np.array([-1, 1, 1, -1, 1, 1, 1, 1, 1, 1], np.float32)[:, None, None]
_FINE = 2  # Samples along each side of a pixel.
_CURVATURE_MM = 10  # Tighter bends are squashed, lest the nose and lips drown the skin's folds.
_MOST_STRETCH = 12  # That of the rows inside a wide open mouth.


@dataclass(frozen=True, eq=False)
class Mapper:
    """Row 0 is at the top. Symmetric maps hold the half at x > 0, from the middle outward.

    Where just one side of the face was seen, it stands in for the other.
    """

    template: Template
    size: int
    symmetric: bool
    texture: bool

    def __call__(self, surface: Surface) -> Floats:
        """Return a scan's (channels, rows, cols) maps."""
        count, flat = _FINE * self.size, self._carrier @ surface.fitted
        points = flat.T.reshape(3, count, count)
        z, *detail = _surface_samples(filled(surface.depth), flat).reshape(4, count, count)
        shifts = np.array([points[0], points[1], z]) - self._resting
        steps = -np.gradient(points[1], axis=0) * (count / (TOP_MM - BOTTOM_MM))
        stretch = np.sqrt(steps.clip(0, _MOST_STRETCH)) - 1
        colour = [*self._colour(surface, flat).reshape(3, count, count)] if self.texture else []
        fine = np.array([*shifts, *detail, stretch, *colour], np.float32)
        fine[np.isnan(fine)] = 0
        # Slopes are wrong for a few mm round a gap, too. If both sides have one, the fit stands.
        seen = (2 * surface.seen_at(flat).reshape(count, count) - 1).clip(0) ** 2 + 0.01
        rival = seen[:, ::-1] * (1 if self.symmetric else 1.01 - seen)
        own, other = self._kept(seen / (seen + rival)), self._kept(mirrored(fine))
        return _pooled(other + own * (self._kept(fine) - other)) * self.shown

    @cached_property
    def places(self) -> Floats:
        """The (rows, cols, 2) x and y in mm of each pixel on the mean face."""
        rows, cols = (np.mgrid[: self.size, : self.size] + 0.5) / self.size
        x, y = SIDE_MM * (2 * cols - 1), TOP_MM - (TOP_MM - BOTTOM_MM) * rows
        return np.dstack([self._kept(x), self._kept(y)])

    @cached_property
    def shown(self) -> Mask:
        """The (rows, cols) pixels that lie on the face. The rest are 0."""
        on_skin = self._hits[0] >= 0
        on_skin[1:-1] &= on_skin[:-2] & on_skin[2:]  # Stretch needs the rows on either side.
        both = self._kept(on_skin & on_skin[:, ::-1]).astype(np.float32)
        return (_pooled(both) == 1) & inside_oval(
            self.places[..., 0], self.places[..., 1], _OVAL_MM
        )

    @cached_property
    def mean_face(self) -> Floats:
        """The (3, rows, cols) points in mm from which the shifts are measured."""
        return _pooled(self._kept(self._resting))

    def _kept(self, whole: Floats | Mask) -> Floats:
        return np.asarray(whole[..., whole.shape[-1] // 2 :] if self.symmetric else whole)

    def _colour(self, surface: Surface, points: Floats) -> Floats:
        if surface.colour is None:
            return np.zeros((3, len(points)), np.float32)
        seen = np.where(surface.seen[..., None], surface.colour, np.float32(np.nan))
        return np.array([sample(filled(each), points) for each in seen.transpose(2, 0, 1)]) - 0.5

    @cached_property
    def _resting(self) -> Floats:
        hits, weights = self._hits
        corners = self.template.vertices[self.template.triangles[hits]]
        return np.einsum("rck,rckd->drc", weights, corners)

    @cached_property
    def _carrier(self) -> sparse.csr_array:
        """The matrix from the face model's vertices, through the template's, to the samples."""
        (hits, weights), template = self._hits, self.template
        between = template.triangles[hits.ravel()]
        shares = weights.reshape(-1, 3, 1) * template.weights[between]
        rows = np.arange(0, shares.size + 1, 9)
        entries = shares.ravel().astype(np.float32), template.corners[between].ravel(), rows
        return sparse.csr_array(entries, (hits.size, len(face_model().neutral)))

    @cached_property
    def _hits(self) -> tuple[Indices, Floats]:
        count = _FINE * self.size
        x, y, z = self.template.with_jaw_open(_JAW_OPEN).T
        cols, rows = (x / SIDE_MM + 1) / 2, (TOP_MM - y) / (TOP_MM - BOTTOM_MM)
        pixels = np.c_[cols * count - 0.5, rows * count - 0.5, z].astype(np.float32)
        return draw_hits(pixels, self.template.triangles, count, count)


def mirrored(maps: Floats) -> Floats:
    """Return the (channels, rows, cols) maps of the face's mirror image."""
    return maps[..., ::-1] * _FLIPPED[: len(maps)]


def _pooled(fine: Floats) -> Floats:
    corners = (fine[..., i::_FINE, j::_FINE] for i in range(_FINE) for j in range(_FINE))
    return np.asarray(sum(corners)) / _FINE**2


@kernel
def _surface_samples(depth: Floats, points: Floats) -> Floats:
    """Return the (4, n) depth, normal's x and y, and squashed curvature at (n, 3) points in mm."""
    rows, cols = depth.shape
    across, up, bend = np.zeros_like(depth), np.zeros_like(depth), np.zeros_like(depth)
    half, one = np.float32(0.5), np.float32(1)
    for i in range(1, rows - 1):
        for j in range(1, cols - 1):
            run, rise = (
                half * (depth[i, j + 1] - depth[i, j - 1]),
                half * (depth[i + 1, j] - depth[i - 1, j]),
            )
            facing = one / np.sqrt(one + run * run + rise * rise)
            across[i, j], up[i, j] = -run * facing, -rise * facing
    for i in range(1, rows - 1):
        for j in range(1, cols - 1):
            x = (
                half
                * _CURVATURE_MM
                * (across[i, j + 1] - across[i, j - 1] + up[i + 1, j] - up[i - 1, j])
            )
            # tanh to within 0.0002, by a continued fraction, which vectorises.
            x = min(max(np.float32(x), np.float32(-4.9)), np.float32(4.9))
            s = x * x
            bend[i, j] = (
                x
                * (135135 + s * (17325 + s * (378 + s)))
                / (135135 + s * (62370 + s * (3150 + 28 * s)))
            )
    values = np.empty((4, len(points)), np.float32)
    for at in range(len(points)):
        col, row = np.float64(points[at, 0]) + TIP_COL, np.float64(points[at, 1]) + TIP_ROW
        values[0, at], values[1, at] = depth_at(depth, col, row), depth_at(across, col, row)
        values[2, at], values[3, at] = depth_at(up, col, row), depth_at(bend, col, row)
    return values
