"""Photographs of simulated heads, which texture their scans."""

import io

import numpy as np
from PIL import Image
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from fer3dnet.core.arrays import Floats
from fer3dnet.core.mesh import vertex_normals
from fer3dnet.headmodel.model import NOSE_TIP, HeadModel
from fer3dnet.raster.hits import draw_hits

PIXELS, FIELD_MM = 384, 260
# Lines of landmarks, how far round them the skin is darker in mm, and by what factor.
_MARKINGS = (
    ([17, 18, 19, 20, 21], 4, 0.3), ([22, 23, 24, 25, 26], 4, 0.3),
    ([36, 37, 38, 39], 2, 0.3), ([42, 43, 44, 45], 2, 0.3),
    ([48, 61, 62, 63, 54, 65, 66, 67], 6, 0.65),
)  # fmt: skip


def complexion(model: HeadModel, rng: np.random.Generator) -> Floats:
    """Return the (n,) lightness of a person's skin, with darker brows, lashes and lips."""
    lightness = np.full(len(model.neutral), rng.uniform(0.4, 0.95))
    for line, reach_mm, factor in _MARKINGS:
        marks = model.neutral[model.landmarks[line]]
        near = KDTree(np.linspace(marks[:-1], marks[1:], 10).reshape(-1, 3)).query(model.neutral)[0]
        lightness *= 1 - (1 - factor) * np.exp(-((near / reach_mm) ** 4))
    return lightness


class Camera:
    """Sees a head that has been placed for scanning, from straight ahead or from one side."""

    def __init__(self, model: HeadModel, head: Floats, marks: Floats, degrees: float) -> None:
        """Place the (n, 3) head such that its landmarks lie at the (68, 3) `marks`."""
        whole = np.c_[head, np.ones(len(head))]
        self.head = whole @ np.linalg.lstsq(whole[model.landmarks], marks)[0]
        self.triangles, self.centre = model.triangles, marks[NOSE_TIP] - [0, 0, 30]
        self.turn = Rotation.from_euler("y", degrees, degrees=True).as_matrix()

    def uv(self, points: Floats) -> Floats:
        """Return where (..., 3) points appear, from 0 to 1 from the picture's top left."""
        return 0.5 + ((points - self.centre) @ self.turn)[..., :2] * [1, -1] / FIELD_MM

    def photograph(self, lightness: Floats) -> Floats:
        """Return a (PIXELS, PIXELS) picture in [0, 1], lit from the front and above."""
        pixels = np.c_[self.uv(self.head) * PIXELS - 0.5, self.head @ self.turn[:, 2]]
        hits, weights = draw_hits(pixels.astype(np.float32), self.triangles, PIXELS, PIXELS)
        light = np.abs(vertex_normals(self.head, self.triangles) @ [0, 0.35, 0.94])
        greys = (lightness * (0.3 + 0.7 * light)).astype(np.float32)
        return (greys[self.triangles[hits]] * weights).sum(2)


def picture_file(greys: Floats, kind: str) -> bytes:
    """Encode greys in [0, 1] as a bmp or png file."""
    Image.fromarray((255 * greys.clip(0, 1)).astype(np.uint8)).save(file := io.BytesIO(), kind)
    return file.getvalue()
