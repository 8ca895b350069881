"""From a registered scan to its four descriptors."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import gaussian_filter

from fer3dnet.align.surface import GRID_X, GRID_Y, TIP_COL, TIP_ROW, Surface
from fer3dnet.baseline.cascade import Cascade
from fer3dnet.baseline.fusion import OF_SHAPE
from fer3dnet.baseline.hsog import hsog
from fer3dnet.baseline.mesh_histograms import GEODESIC_MM, mesh_histograms
from fer3dnet.baseline.pooling import unit_length
from fer3dnet.baseline.sift import sift
from fer3dnet.core.arrays import Array, Floats, Indices
from fer3dnet.core.cache import digest
from fer3dnet.core.fingerprint import code_fingerprint
from fer3dnet.core.mesh import grid_triangles
from fer3dnet.headmodel.face import face_model
from fer3dnet.raster.zbuffer import filled

# Of iBUG's 68 landmarks, all but the jaw line and the inner corners of the mouth.
THE_49 = np.setdiff1d(np.arange(17, 68), [60, 64])
MESH_MM = 2  # Two rings of a finer mesh hold mostly a scanner's noise.


@dataclass(frozen=True, eq=False)
class Face:
    """A registered scan, and its (ROWS, COLS) frontal photograph if it has a texture."""

    surface: Surface
    photograph: Array | None


@dataclass(frozen=True, eq=False)
class Describer:
    """Finds landmarks with the cascade or, without it or a texture, from the geometry."""

    cascade: Cascade | None

    def __call__(self, face: Face) -> dict[str, Array]:
        """Return the (49, 2) `landmarks` in mm, and each descriptor that the face allows.

        A descriptor is a vector of unit length, in half precision since all are stored.
        """
        if self.cascade and face.photograph is not None:
            marks = self.cascade.locate(face.photograph)
        else:
            marks = face.surface.fitted[face_model().landmarks[THE_49], :2]
        found = dict(zip(OF_SHAPE, mesh_histograms(*even_mesh(face.surface, marks)), strict=True))
        if face.photograph is not None:
            pixels = marks + np.array([TIP_COL, TIP_ROW])
            found |= {"sift": sift(face.photograph, pixels), "hsog": hsog(face.photograph, pixels)}
        vectors: dict[str, Array] = {
            name: unit_length(v.ravel()).astype(np.float16) for name, v in found.items()
        }
        return {"landmarks": marks, **vectors}

    @cached_property
    def fingerprint(self) -> str:
        """A hash of all that the descriptors depend on."""
        cascade = vars(self.cascade).values() if self.cascade else ()
        return digest(code_fingerprint(__name__), *cascade)


def even_mesh(surface: Surface, marks: Floats) -> tuple[Floats, Indices, Indices]:
    """Mesh a surface round (n, 2) landmarks, alike for every scanner, and lift them onto it.

    Two rings of a scanner's own mesh span from 1 to 5 mm, and on a fine one hold mostly noise.

    Returns:
        The vertices in mm, the triangles, and the vertex of each landmark.
    """
    depth = gaussian_filter(filled(surface.depth), 0.4 * MESH_MM, mode="nearest")
    grid = np.dstack([GRID_X, GRID_Y, depth])[::MESH_MM, ::MESH_MM]
    last = np.array(grid.shape[1::-1]) - 1
    cells = np.clip(((marks - grid[0, 0, :2]) / MESH_MM).round(), 0, last).astype(np.int64)
    reach = int(GEODESIC_MM / MESH_MM) + 4
    (left, low), (right, high) = (cells.min(0) - reach).clip(0), cells.max(0) + reach
    grid = grid[low:high, left:right]
    landmarks = (cells[:, 1] - low) * grid.shape[1] + cells[:, 0] - left
    return grid.reshape(-1, 3), grid_triangles(np.ones(grid.shape[:2], bool)), landmarks
