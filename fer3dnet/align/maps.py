"""Maps of a face in the template's own coordinates: a pixel is the same skin on everyone."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from pydantic import Field, NonNegativeFloat

from fer3dnet.align.surface import Surface, sample
from fer3dnet.core.arrays import Floats, Indices, Mask
from fer3dnet.core.settings import Settings
from fer3dnet.headmodel.template import Template
from fer3dnet.raster.hits import draw_hits
from fer3dnet.raster.renderer import inside_oval
from fer3dnet.raster.zbuffer import filled

# Each channel, and how far from 0 it usually strays.
CHANNELS = {
    "x shift": 10.0, "y shift": 20.0, "z shift": 20.0,
    "normal x": 1.0, "normal y": 1.0, "curvature": 1.0, "stretch": 0.5,
}  # fmt: skip
SIDE_MM, TOP_MM, BOTTOM_MM = 64, 76, -84
_OVAL_MM = (60, 74, 84)
_JAW_OPEN = 0.12  # Gives the inside of the mouth a few rows.
_FLIPPED = np.array([-1, 1, 1, -1, 1, 1, 1], np.float32)
_FINE = 2  # Samples along each side of a pixel.


class MapSettings(Settings):
    """The maps, and the sensor faults that they get in training. See conf/render/maps.yaml."""

    kind: Literal["maps"] = "maps"
    size: int = Field(ge=16, le=256, multiple_of=2)
    rescans: int = Field(ge=0, le=20)
    noise: NonNegativeFloat

    @property
    def shape(self) -> tuple[int, int, int]:
        """The channels, rows and columns of one face's maps."""
        return len(CHANNELS), self.size, self.size // 2


@dataclass(frozen=True, eq=False)
class Mapper:
    """Draws the maps of registered scans.

    A face and its mirror image show the same emotion, so the maps are the mean of the two, and
    hold only the half at x > 0. Where just one side was seen, they are that side's. Row 0 is at
    the top, and column 0 at the middle of the face.
    """

    settings: MapSettings
    template: Template

    def __call__(self, surface: Surface) -> Floats:
        """Return a scan's (channels, size, size / 2) maps."""
        points, depth = self._carried(self.template.carry(surface.fitted)), filled(surface.depth)
        rise, run = np.gradient(depth)
        facing = 1 / np.sqrt(1 + run * run + rise * rise)
        across, up = -run * facing, -rise * facing
        # Squashed, lest the cliffs at the nose and lips drown the folds of the skin.
        curvature = np.tanh(10 * (np.gradient(across, axis=1) + np.gradient(up, axis=0)))
        flat = points.reshape(-1, 3)
        z, *detail = (
            sample(image, flat).reshape(points.shape[:2])
            for image in (depth, across, up, curvature)
        )
        shifts = np.dstack([points[..., :2], z]) - self._resting
        steps = -np.gradient(points[..., 1], axis=0) * len(points) / (TOP_MM - BOTTOM_MM)
        fine = np.nan_to_num(np.dstack([shifts, *detail, np.sqrt(steps.clip(0, 12)) - 1]))
        half = len(fine) // 2
        # Slopes are wrong for a few mm round a gap, too. If both sides have one, the fit stands.
        seen = (2 * surface.seen_at(flat).reshape(len(fine), -1, 1) - 1).clip(0) ** 2 + 0.01
        own = seen[:, half:] / (seen[:, half:] + seen[:, half - 1 :: -1])
        both = own * fine[:, half:] + (1 - own) * fine[:, half - 1 :: -1] * _FLIPPED
        return np.moveaxis(_pooled(both) * self.shown[..., None], 2, 0).astype(np.float32)

    @cached_property
    def places(self) -> Floats:
        """The (size, size / 2, 2) x and y in mm of each pixel on the mean face."""
        size = self.settings.size
        rows, cols = np.mgrid[:size, : size // 2] + 0.5
        return np.dstack([2 * SIDE_MM * cols / size, TOP_MM - (TOP_MM - BOTTOM_MM) * rows / size])

    @cached_property
    def shown(self) -> Mask:
        """The (size, size / 2) pixels that lie on the face. The rest are 0."""
        on_skin = self._hits[0] >= 0
        on_skin[1:-1] &= on_skin[:-2] & on_skin[2:]  # Stretch needs the rows on either side.
        both = (on_skin & on_skin[:, ::-1])[:, len(on_skin) // 2 :]
        x, y = np.moveaxis(self.places, 2, 0)
        return (_pooled(both) == 1) & inside_oval(x, y, _OVAL_MM)

    @cached_property
    def _resting(self) -> Floats:
        return self._carried(self.template.vertices)

    def _carried(self, vertices: Floats) -> Floats:
        hits, weights = self._hits
        return (weights[..., None, :] @ vertices[self.template.triangles[hits]])[..., 0, :]

    @cached_property
    def _hits(self) -> tuple[Indices, Floats]:
        count = _FINE * self.settings.size
        x, y, z = self.template.with_jaw_open(_JAW_OPEN).T
        cols, rows = (x / SIDE_MM + 1) / 2, (TOP_MM - y) / (TOP_MM - BOTTOM_MM)
        pixels = np.c_[cols * count - 0.5, rows * count - 0.5, z].astype(np.float32)
        return draw_hits(pixels, self.template.triangles, count, count)


def as_greys(maps: Floats) -> Floats:
    """Unfold (channels, n, n / 2) maps into (channels, n, n) whole faces in [0, 1], to look at."""
    whole = np.concatenate([maps[..., ::-1] * _FLIPPED[:, None, None], maps], axis=2)
    return (0.5 + whole / np.reshape(list(CHANNELS.values()), (-1, 1, 1)) / 2).clip(0, 1)


def _pooled(fine: Floats | Mask) -> Floats:
    rows, cols, *rest = fine.shape
    return fine.reshape(rows // _FINE, _FINE, cols // _FINE, _FINE, *rest).mean((1, 3))
