"""One scan from the several parts of a file."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from fer3dnet.core.arrays import Floats, Indices
from fer3dnet.core.errors import InputError
from fer3dnet.core.mesh import checked_triangles
from fer3dnet.scans.polygons import joined_triangles
from fer3dnet.scans.scan import Scan
from fer3dnet.scans.texture import Patch

MAX_REPEATS = 5_000_000  # Points and triangles, beyond one for each byte of the file.
MAX_PARTS = 50_000


class Scene:
    """Collects parts, and bounds how far a file may expand by using them again and again."""

    def __init__(self, file_size: int) -> None:
        self._room = file_size + MAX_REPEATS
        self._vertices: list[Floats] = []
        self._triangles: list[Indices] = []
        self._patches: list[Patch] = []
        self._colours: dict[int, Floats] = {}  # By the number of the first vertex.
        self._vertex_count = self._triangle_count = 0

    def reserve(self, count: int) -> None:
        """Count points or triangles against the bound, before they are made."""
        self._room -= count
        if self._room < 0:
            raise InputError(f"it expands to over {MAX_REPEATS:,} more points than it stores")

    def add(
        self,
        vertices: Floats,
        triangles: Indices,
        patches: Iterable[Patch] = (),
        colours: Floats | None = None,
    ) -> None:
        """Add (n, 3) placed vertices and colours; triangles and patches count from its first."""
        if len(self._vertices) == MAX_PARTS:
            raise InputError(f"it has over {MAX_PARTS:,} parts")
        own, first = checked_triangles(triangles, len(vertices)), self._triangle_count
        if colours is not None:
            if len(colours) != len(vertices):
                raise InputError(f"it has {len(colours):,} colours for {len(vertices):,} points")
            self._colours[self._vertex_count] = colours
        self._vertices.append(vertices)
        self._triangles.append(own + self._vertex_count if self._vertex_count else own)
        self._patches += [replace(patch, triangles=patch.triangles + first) for patch in patches]
        self._vertex_count += len(vertices)
        self._triangle_count += len(own)

    def scan(self) -> Scan:
        """Join the parts."""
        vertices = np.concatenate([np.empty((0, 3)), *self._vertices])
        colours = None
        if self._colours:
            colours = np.full(vertices.shape, np.nan, np.float32)
            for first, own in self._colours.items():
                colours[first : first + len(own)] = own
        triangles = joined_triangles(self._triangles)
        return Scan(vertices, triangles, texture=tuple(self._patches), colours=colours)
