"""The renderer that training, evaluation and prediction share."""

from collections.abc import Callable
from functools import lru_cache
from typing import Literal

import numpy as np
from pydantic import Field, PositiveFloat

from fer3dnet.core.arrays import Floats, Indices, Mask
from fer3dnet.core.errors import InputError
from fer3dnet.core.jit import kernel
from fer3dnet.core.mesh import checked_triangles, facing_forward, vertex_normals
from fer3dnet.core.settings import Settings
from fer3dnet.core.threads import thread_count, thread_map
from fer3dnet.raster.channels import measure_channels, normalise, point_channels
from fer3dnet.raster.gridfit import gridfit
from fer3dnet.raster.zbuffer import draw_depth, fill_holes

CHANNELS = ("depth", "azimuth", "elevation")
_ANGLE_RANGES = {
    "polar": ((0, np.pi), (0, np.pi / 2)),
    "seamless": ((-np.pi / 2, np.pi / 2), (-np.pi / 2, np.pi / 2)),
}


class Renderer(Settings):
    """Draws surfaces from the front, centred on the origin, where the nose tip belongs.

    Attributes:
        size: Pixels a side.
        field_mm: Width and height of the view.
        angles: Of the normal n, `polar` is |atan2(ny, nx)| and asin(nz), and `seamless` is
            atan2(nx, nz) and asin(ny).
        scaling: `minmax` stretches each channel of each image; `fixed` keeps physical ranges.
        radius_mm: Surface farther than this from the nose tip, such as a neck, counts as a hole.
        depth_mm: Surface farther than this behind the nose tip is flattened to this depth.
        mask_mm: How far the face's oval reaches to each side, up and down; None shows all.
        surface: `zbuffer` draws the triangles; `gridfit` fits smooth sheets to the vertices.
        smoothness: For `gridfit`, the weight of bending against misfit.
    """

    size: int = Field(default=224, ge=8, le=2048)
    field_mm: PositiveFloat = 168
    angles: Literal["polar", "seamless"] = "polar"
    scaling: Literal["minmax", "fixed"] = "minmax"
    radius_mm: PositiveFloat = 100
    depth_mm: PositiveFloat = 60
    mask_mm: tuple[PositiveFloat, PositiveFloat, PositiveFloat] | None = (60, 76, 82)
    surface: Literal["zbuffer", "gridfit"] = "zbuffer"
    smoothness: PositiveFloat = 1

    def __call__(self, vertices: Floats, triangles: Indices | None = None) -> Floats:
        """Render (B, P, 3) vertices in mm to (B, 3, size, size) float32 in [0, 1].

        The (m, 3) `triangles` are shared by the batch. Without them each item is a point cloud.
        """
        vertices = np.asarray(vertices, np.float32)
        if vertices.ndim != 3 or vertices.shape[2] != 3:
            raise InputError(f"vertices must have shape (B, P, 3), not {vertices.shape}")
        if triangles is None or not len(triangles):
            from fer3dnet.raster.cloud import cloud_triangles  # Imports SciPy.

            return self.batch(len(vertices), lambda i: (vertices[i], cloud_triangles(vertices[i])))
        checked = checked_triangles(triangles, vertices.shape[1])
        return self.batch(len(vertices), lambda i: (vertices[i], checked))

    def batch(self, count: int, mesh: Callable[[int], tuple[Floats, Indices]]) -> Floats:
        """Render meshes that `mesh` makes one at a time, on the thread that draws them."""
        images = np.empty((count, 3, self.size, self.size), np.float32)
        shown, ranges = self.masks[0], self.fixed_ranges

        def draw(numbers: Indices) -> None:
            for number in numbers:
                self.measure(*mesh(number), images[number])
                normalise(images[number], shown, ranges)

        thread_map(draw, np.array_split(np.arange(count), max(1, min(count, thread_count()))))
        return images

    def measure(self, vertices: Floats, triangles: Indices, image: Floats) -> None:
        """Write a float32 mesh's (3, size, size) depth in mm and angles in radians, unmasked."""
        pixel_mm, seamless = self.field_mm / self.size, self.angles == "seamless"
        if self.surface == "zbuffer":
            corners = _draw_corners(vertices, triangles, self.masks[1], pixel_mm, self.radius_mm)
            lengths = np.array([pixel_mm, self.depth_mm], np.float32)
            measure_channels(corners, lengths[0], lengths[1], seamless, image)
            return
        near = np.linalg.norm(vertices, axis=1) <= self.radius_mm
        vertices = np.maximum(vertices, np.array([-np.inf, -np.inf, -self.depth_mm], np.float32))
        normals = vertex_normals(vertices, facing_forward(vertices, triangles))
        pixels = vertices[:, :2] / pixel_mm + (self.size - 1) / 2
        used = near & normals.any(1) & ((pixels >= 0) & (pixels <= self.size - 1)).all(1)
        values = point_channels(vertices[used], normals[used], seamless)
        image[:, ::-1] = (
            gridfit(pixels[used], values, self.size, self.smoothness) if used.any() else np.nan
        )

    @property
    def shape(self) -> tuple[int, int, int]:
        """The channels, rows and columns of an image."""
        return len(CHANNELS), self.size, self.size

    @property
    def fixed_ranges(self) -> Floats:
        """The (3, 2) values that map to 0 and 1; empty if each image is stretched to its own."""
        ranges = np.array([(-self.depth_mm, 0), *_ANGLE_RANGES[self.angles]], np.float32)
        return ranges if self.scaling == "fixed" else ranges[:0]

    @property
    def masks(self) -> tuple[Mask, Mask]:
        """The pixels that are shown, and their corners."""
        return _masks(self.size, self.field_mm, tuple(self.mask_mm or (np.inf,) * 3))


@lru_cache(maxsize=16)  # Not on the instance, where `==` would compare it and a copy keep it.
def _masks(size: int, field_mm: float, reach_mm: tuple[float, ...]) -> tuple[Mask, Mask]:
    centres = ((np.arange(size) + 0.5) / size - 0.5) * field_mm
    shown = inside_oval(centres, -centres[:, None], reach_mm)
    padded = np.pad(shown, 1)
    return shown, padded[1:, 1:] | padded[:-1, 1:] | padded[1:, :-1] | padded[:-1, :-1]


def inside_oval(x: Floats, y: Floats, reach_mm: tuple[float, ...]) -> Mask:
    """Say which places, in mm, lie in an oval that reaches so far to each side, up and down."""
    side, up, down = reach_mm
    power = np.where(y > 0, 3.5, 2.0)  # Squarer above, as the brows are wider than the chin.
    return np.abs(x / side) ** power + np.abs(y / np.where(y > 0, up, down)) ** power <= 1


@kernel
def _draw_corners(
    vertices: Floats, triangles: Indices, wanted: Mask, pixel_mm: float, radius_mm: float
) -> Floats:
    count = len(wanted)
    middle, per_mm = np.float32((count - 1) / 2), np.float32(1 / pixel_mm)
    pixels = np.empty((len(vertices), 3), np.float32)
    for at in range(len(vertices)):
        pixels[at, 0] = vertices[at, 0] * per_mm + middle
        pixels[at, 1] = middle - vertices[at, 1] * per_mm
        pixels[at, 2] = vertices[at, 2]
    depth = draw_depth(pixels, triangles, count, count)
    squares = ((np.arange(count) - middle) ** 2 * pixel_mm**2).astype(np.float32)
    for row in range(count):
        line, left = depth[row], np.float32(radius_mm**2 - squares[row])
        for col in range(count):
            z = line[col]
            line[col] = z if squares[col] + z * z <= left else np.float32(np.nan)
    fill_holes(depth, wanted)
    return depth
