"""The network that says, for each part of a coarse depth image, where on a face it lies."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from torch import Tensor, nn
from torch.nn import functional

from fer3dnet.align.layers import Layer, doubled, normals, packed, read_weights, with_weights
from fer3dnet.core.arrays import Floats, Indices
from fer3dnet.raster.project import in_view, projected
from fer3dnet.raster.splat import splat_depth
from fer3dnet.raster.zbuffer import draw_depth

SHIPPED_DETECTOR = Path(__file__).with_name("detector.npz")
CELL_MM = 4
BLOCK, CLOSE_UP = 8, 57  # In cells.
# The middle of a face, in the standard frame.
FACE_CENTRE = np.array([0, 5, -30], np.float32)


class Detector(nn.Module):
    """A small hourglass, which takes views of any size.

    It knows faces that are turned by up to 70 degrees, rolled by up to 50, and up to 1.4 times
    too large or small. Fitting a similarity to its answers gives their pose.
    """

    def __init__(self) -> None:
        super().__init__()
        self.fine = Layer(20, 32)
        self.middle = nn.Sequential(Layer(32, 48, 2), Layer(48, 48))
        self.coarse = nn.Sequential(Layer(48, 80, 2), Layer(80, 80), Layer(80, 80), Layer(80, 48))
        self.head = nn.Sequential(Layer(48, 48), nn.Conv2d(48, 16, 1), nn.PixelShuffle(2))

    def forward(self, depth: Tensor, scanned: Tensor) -> tuple[Tensor, Tensor]:
        """Judge every other cell, from the second on, of (B, rows, cols) views.

        Args:
            depth: In mm, with its holes filled.
            scanned: False in those holes.

        Returns:
            The (B, rows // 2, cols // 2) logits that a cell shows a face, and the
            (B, rows // 2, cols // 2, 3) mm of its point in that face's standard frame.
        """
        here, known = depth[:, None, 1:, 1:], scanned[:, 1:, 1:].float()
        around = functional.avg_pool2d(
            functional.avg_pool2d(here, 4), 3, 1, 1, count_include_pad=False
        )
        relief = here - functional.interpolate(around, scale_factor=4.0, mode="bilinear")
        channels = [*normals(depth, CELL_MM), (relief[:, 0] / 15).tanh()]
        middle = self.middle(self.fine(packed([*(each * known for each in channels), known])))
        answers = self.head(middle + doubled(self.coarse(middle))).float().movedim(1, 3)
        return answers[..., 0], 40 * answers[..., 1:] + answers.new_tensor(FACE_CENTRE)


@cache
def load_detector() -> Detector:
    """Return the shipped network."""
    return with_weights(Detector, read_weights(SHIPPED_DETECTOR)[1])


@dataclass(frozen=True, eq=False)
class CoarseView:
    """A coarse depth image's place in a scan.

    Attributes:
        pose: (4, 4) similarity to the scan's frame from the view's, which is in mm, is seen from
            +z and has its origin at the middle cell.
        rows: A multiple of BLOCK, and one more.
        cols: Likewise.
        reach_mm: How far before and behind its origin it shows things.
    """

    pose: Floats
    rows: int = CLOSE_UP
    cols: int = CLOSE_UP
    reach_mm: float = np.inf

    def depth(self, points: Floats, triangles: Indices) -> Floats:
        """Draw a mesh or a cloud."""
        matrix = np.linalg.inv(self.pose)
        matrix[:2] /= CELL_MM
        matrix[:2, 3] += self.cols // 2, self.rows // 2
        points = np.ascontiguousarray(points, np.float64)
        bounds, shape = (-self.reach_mm, self.reach_mm), (self.rows, self.cols)
        if len(triangles):
            return draw_depth(projected(points, matrix, *bounds), triangles, *shape)
        return splat_depth(in_view(points, matrix, *bounds, *shape)[0], *shape, 5.0 * CELL_MM)


def judged_points(depth: Floats) -> Floats:
    """Return the (rows // 2, cols // 2, 3) mm of the cells of a view that the network judges."""
    rows, cols = depth.shape
    points = np.empty((rows // 2, cols // 2, 3))
    points[..., 0] = CELL_MM * (np.arange(1, cols, 2) - cols // 2)
    points[..., 1] = CELL_MM * (np.arange(1, rows, 2) - rows // 2)[:, None]
    points[..., 2] = depth[1::2, 1::2]
    return points
