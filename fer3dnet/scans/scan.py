"""The record that every reader returns."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from fer3dnet.core.arrays import Floats, Indices, Mask, plain_array
from fer3dnet.core.errors import InputError
from fer3dnet.core.mesh import checked_triangles, triangles_among
from fer3dnet.scans.colours import unit_colours
from fer3dnet.scans.grid import check_pixels, organised_triangles
from fer3dnet.scans.texture import Patch
from fer3dnet.scans.unseen import MAX_COORDINATE, seen_points


@dataclass(eq=False)
class Scan:
    """A surface in its file's own frame, units and vertex order.

    Points that mark unseen pixels (NaN, infinities, a pile at the origin, a far sentinel) are
    left out, with their triangles. Organised points may be given as a (rows, cols, 3) array, in
    which z = 0 is unseen too, and get triangles between neighbouring pixels.

    Attributes:
        vertices: (n, 3) finite points.
        triangles: (m, 3) vertex indices; m is 0 for a point cloud.
        landmarks: (68, 3) iBUG points, NaN where a point is not given, or None.
        path: The file that it was read from.
        texture: The pictures that colour it, if they were asked for and found.
        colours: (n, 3) float32 RGB in [0, 1], NaN for a point that has none, or None. They are
            given in the shape of the vertices, from 0 to 1, 255 or 65535.
    """

    vertices: Floats
    triangles: Indices = field(default_factory=lambda: np.empty((0, 3), np.int32))
    landmarks: Floats | None = None
    path: Path | None = None
    texture: tuple[Patch, ...] = ()
    colours: Floats | None = None

    def __post_init__(self) -> None:
        points = plain_array(self.vertices, np.float64)
        if not points.size:
            raise InputError("it holds no points")
        if points.ndim not in (2, 3) or points.shape[-1] != 3:
            raise InputError(
                f"vertices must have shape (n, 3) or (rows, cols, 3), not {points.shape}"
            )
        if self.colours is not None:
            given = np.asarray(self.colours)
            if given.shape != points.shape or given.dtype.kind not in "fiu":
                raise InputError(
                    f"colours must be numbers in the vertices' shape, {points.shape}, not "
                    f"{given.dtype} of shape {given.shape}"
                )
            self.colours = given.reshape(-1, 3)
        if points.ndim == 3:
            check_pixels(*points.shape[:2])
            points = np.where(points[..., 2:] == 0, np.nan, points)
        self.vertices = points.reshape(-1, 3)
        self.triangles = checked_triangles(self.triangles, len(self.vertices))
        seen = seen_points(self.vertices, self.triangles)
        if not seen.any():
            raise InputError(
                f"it holds no points: all are zero, NaN, infinite or beyond {MAX_COORDINATE:g}"
            )
        if points.ndim == 3 and not len(self.triangles):
            self.triangles = organised_triangles(points, seen.reshape(points.shape[:2]))
        if not seen.all():
            self._keep(seen)
        if self.colours is not None:  # Only now, as unseen points may have any colour.
            self.colours = unit_colours(self.colours)

    @property
    def has_colour(self) -> bool:
        """Whether it has a texture or coloured points."""
        return bool(self.texture) or self.colours is not None

    def _keep(self, seen: Mask) -> None:
        self.vertices = self.vertices.compress(seen, axis=0)
        self.colours = None if self.colours is None else self.colours.compress(seen, axis=0)
        self.triangles, numbers = triangles_among(self.triangles, seen)
        self.texture = tuple(patch.renumbered(numbers) for patch in self.texture)
