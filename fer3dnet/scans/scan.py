"""The record that every reader returns."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from fer3dnet.core.arrays import Floats, Indices
from fer3dnet.core.errors import InputError
from fer3dnet.scans.texture import Patch


@dataclass(eq=False)
class Scan:
    """A surface in its file's own frame, units and vertex order.

    Attributes:
        vertices: (n, 3) points.
        triangles: (m, 3) vertex indices; m is 0 for a point cloud.
        landmarks: (68, 3) iBUG points, NaN where a point is not given, or None.
        path: The file that it was read from.
        texture: The pictures that colour it, if they were asked for and found.
    """

    vertices: Floats
    triangles: Indices = field(default_factory=lambda: np.empty((0, 3), np.int32))
    landmarks: Floats | None = None
    path: Path | None = None
    texture: tuple[Patch, ...] = ()

    def __post_init__(self) -> None:
        self.vertices = np.ascontiguousarray(self.vertices, np.float64)
        if not self.vertices.size:
            raise InputError("it holds no points")
        if self.vertices.ndim != 2 or self.vertices.shape[1] != 3:
            raise InputError(f"vertices must have shape (n, 3), not {self.vertices.shape}")
        if not np.isfinite(self.vertices).all():
            row = np.isfinite(self.vertices).all(1).argmin()
            raise InputError(f"vertex {row} has a coordinate that is NaN or infinite")
        self.triangles = checked_triangles(self.triangles, len(self.vertices))


def checked_triangles(triangles: Indices, vertex_count: int) -> Indices:
    """Return (m, 3) int32 indices that are safe for compiled code, which checks no bounds."""
    triangles = np.asarray(triangles)
    if triangles.ndim != 2 or triangles.shape[1] != 3:
        raise InputError(f"triangles must have shape (m, 3), not {triangles.shape}")
    if triangles.size and not 0 <= triangles.min() <= triangles.max() < vertex_count:
        raise InputError(f"a triangle refers to a vertex outside the {vertex_count:,} that exist")
    return np.ascontiguousarray(triangles, np.int32)
