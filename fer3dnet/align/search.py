"""Finding faces in a scan of unknown units, orientation and extent.

Poses are (4, 4) similarities from the standard frame to the scan's. No unit is assumed: every
size that is tried is a share of the scan's own extent.
"""

from collections.abc import Iterable, Iterator
from functools import cache
from itertools import product

import numpy as np
import torch
from scipy.ndimage import label
from scipy.spatial.transform import Rotation

from fer3dnet.align.detector import (
    BLOCK,
    CELL_MM,
    FACE_CENTRE,
    CoarseView,
    judged_points,
    load_detector,
)
from fer3dnet.align.layers import inference
from fer3dnet.align.pieces import Piece, pieces_of
from fer3dnet.core.arrays import Floats, Indices, Mask
from fer3dnet.core.mesh import transformed
from fer3dnet.headmodel.similarity import difference, placement, scale_of, similarity
from fer3dnet.raster.zbuffer import filled

# Guesses at a piece's diagonal, from a cropped face to a room. Each is within the detector's
# tolerance of the next.
DIAGONALS_MM = 270 * 1.5 ** np.arange(8)
# A search gives up after views of this many cells, which take a few seconds.
MOST_CELLS = 8_000_000
# Of the detector's mean probability from the brow to the mouth. Faces have over 0.9, and the
# likest other things about 0.6.
LEAST_CONFIDENCE = 0.8
_LEAST_CELLS = 25  # Judged cells, of 8 x 8 mm. A whole face has about 300.
_LEAST_RELIEF_MM, _LEAST_WIDTH_MM, _MARGIN_MM = 20, 60, 16
# What is broader than any head, and too flat to have one in front of it, is a wall or a floor.
_WALL_MM, _WALL_RELIEF_MM = 500, 60
_MOST_POINTS = 150_000  # A denser mesh is drawn sooner as a cloud, and looks the same.
_HEAD_CENTRE, _HEAD_RADII = np.array([[0, 15, -85], [100, 135, 135]], np.float32)
_QUARTER_TURNS = Rotation.from_euler("y", [[0], [90], [-90], [180]], degrees=True).as_matrix()


def is_near(one: Floats, other: Floats) -> bool:
    """Say whether two poses are so alike that a network would see the same from both."""
    degrees, growth = difference(one, other)
    return degrees < 7 and growth < 0.09


class Scene:
    """A scan, made ready to be looked at from many sides."""

    def __init__(self, vertices: Floats, triangles: Indices) -> None:
        self.pieces = pieces_of(vertices)
        if len(vertices) > _MOST_POINTS:
            vertices, triangles = vertices[:: 1 + len(vertices) // 400_000], triangles[:0]
        self._points, self._triangles = np.ascontiguousarray(vertices), triangles

    def faces(self) -> Iterator[Floats]:
        """Yield the poses of what may be faces, from the likeliest and cheapest views first."""
        from_camera = all(map(_is_before_a_camera, self.pieces))
        return self._search(
            _framed(piece, turn, diagonal_mm / piece.diagonal)
            for turn, diagonal_mm in _tries(from_camera)
            for piece in self.pieces
        )

    def other_faces(self, pose: Floats) -> Iterator[Floats]:
        """Yield faces of the same size and way up as the one at `pose`, outside its head."""
        scale = scale_of(pose)
        to_ball = np.linalg.inv(pose @ placement(np.diag(_HEAD_RADII), _HEAD_CENTRE))

        def outside(points: Floats) -> Mask:
            offsets = transformed(points, to_ball)
            return np.einsum("...a,...a", offsets, offsets) > 1

        parts = (piece.part(outside(piece.sample)) for piece in self.pieces)
        rest = [piece for piece in parts if len(piece.sample) > _LEAST_CELLS]
        views = (
            _framed(piece, turn @ pose[:3, :3].T / scale, 1 / scale)
            for piece in rest
            for turn in _QUARTER_TURNS
        )
        return (found for found in self._search(views) if outside(transformed(FACE_CENTRE, found)))

    def confirmed(self, pose: Floats) -> Iterator[Floats]:
        """Improve a guess by looking at it from the front, and yield it if it shows a face."""
        centred = placement(np.eye(3), FACE_CENTRE)
        for _ in range(4):
            view = CoarseView(pose @ centred, reach_mm=120.0)
            points, probabilities, places = self._look(view)
            if (probabilities > 0.5).sum() < _LEAST_CELLS:
                return
            before, pose = pose, view.pose @ _fitted_pose(places, points, probabilities)
            if is_near(before, pose):
                break
        if _is_face(pose, view, points, probabilities):
            yield pose

    def _search(self, views: Iterable[CoarseView | None]) -> Iterator[Floats]:
        spent = 0
        for view in filter(None, views):
            if (spent := spent + view.rows * view.cols + len(self._points) // 40) > MOST_CELLS:
                return
            points, probabilities, places = self._look(view)
            for cells in _clusters(view, points, probabilities):
                guess = view.pose @ _fitted_pose(places[cells], points[cells], probabilities[cells])
                yield from self.confirmed(guess)

    def _look(self, view: CoarseView) -> tuple[Floats, Floats, Floats]:
        """Return the judged cells' (n, 3) mm, their probabilities and their places on a face."""
        depth = view.depth(self._points, self._triangles)
        points = judged_points(depth)
        if (known := np.isfinite(points[..., 2])).sum() < _LEAST_CELLS:
            return np.empty((0, 3)), np.empty(0), np.empty((0, 3))
        images = (torch.from_numpy(image[None]) for image in (filled(depth), np.isfinite(depth)))
        with inference():
            logits, places = load_detector()(*images)
        return points[known], logits.sigmoid().numpy()[0, known], places.numpy()[0, known]


def _is_face(pose: Floats, view: CoarseView, points: Floats, probabilities: Floats) -> bool:
    """Say whether the detector is sure, from the brow to the mouth, of a face at `pose`."""
    x, y, z = transformed(points, np.linalg.solve(pose, view.pose)).T
    central = (np.abs(x) < 45) & (np.abs(y) < 55) & (z < 8) & (z > -70)
    sides = central & (x < 4), central & (x > -4)  # One may be turned away, or covered.
    # A side has about 75 cells, and a few sure ones are not enough.
    return any(probabilities[side].sum() / max(side.sum(), 40) > LEAST_CONFIDENCE for side in sides)


def _framed(piece: Piece, turn: Floats, mm_a_unit: float) -> CoarseView | None:
    """Frame a piece after a (3, 3) rotation, unless at this size it could hold no face."""
    relief, breadth, length = mm_a_unit * piece.extents
    is_sparse = breadth * length > piece.count * (3 * CELL_MM) ** 2
    is_wall = breadth > _WALL_MM and relief < _WALL_RELIEF_MM
    if is_sparse or is_wall or relief < _LEAST_RELIEF_MM or breadth < _LEAST_WIDTH_MM:
        return None
    turned = turn @ piece.sample.T
    low, high = turned.min(1), turned.max(1)
    width, height, depth = mm_a_unit * (high - low) + 2 * _MARGIN_MM
    cols, rows = (BLOCK * int(np.ceil(side / CELL_MM / BLOCK)) + 1 for side in (width, height))
    return CoarseView(
        placement(turn.T, (low + high) / 2 @ turn, 1 / mm_a_unit), rows, cols, float(depth / 2)
    )


def _is_before_a_camera(piece: Piece) -> bool:
    """Say whether a camera at the origin, looking along +z with a wide lens, would see it all."""
    x, y, z = piece.sample.T
    return bool((2 * z > np.maximum(np.abs(x), np.abs(y))).all())


@cache
def _tries(from_camera: bool) -> list[tuple[Floats, float]]:
    """Return each rotation with each diagonal, the likeliest and cheapest first."""
    tries = sorted(product(_directions(from_camera), DIAGONALS_MM), key=lambda t: t[0][1] * t[1])
    return [(turn, diagonal_mm) for (turn, _), diagonal_mm in tries]


def _directions(from_camera: bool) -> list[tuple[Floats, float]]:
    """Return rotations into views that between them see any face, and how rarely each is right."""
    # Scanners have y up and z toward the sensor, and cameras the opposite of both.
    scanner, camera = np.eye(3), np.diag([1.0, -1, -1])
    usual = [(camera, 1.0), (scanner, 2.5)] if from_camera else [(scanner, 1.0), (camera, 1.5)]
    others = [
        (
            Rotation.from_euler("z", roll, degrees=True)
            * Rotation.align_vectors([0, 0, 1], axis)[0],
            rarity,
        )
        for axis in product((1, 0, -1), repeat=3)
        if (rarity := {1: 4.0 if axis[2] else 6.0, 3: 16.0}.get(sum(map(abs, axis))))
        for roll in (0, 90, 180, 270)
    ]
    return usual + [
        (turn.as_matrix(), rarity)
        for turn, rarity in others
        if not any(np.allclose(turn.as_matrix(), known) for known, _ in usual)
    ]


def _clusters(view: CoarseView, points: Floats, probabilities: Floats) -> list[Indices]:
    """Return the three strongest groups of touching cells that are likely to show a face."""
    likely = np.flatnonzero(probabilities > 0.5)
    if len(likely) < _LEAST_CELLS:
        return []
    # Blocks of 2 x 2 judged cells, which bridge a narrow shadow.
    middle = np.array([view.cols, view.rows]) / 2
    blocks = tuple(((points[likely, :2] / CELL_MM + middle) // 4).astype(int).T)
    image = np.zeros((view.cols // 4 + 1, view.rows // 4 + 1), bool)
    image[blocks] = True
    groups = label(image, np.ones((3, 3)))[0][blocks]
    sizes = np.bincount(groups)
    return [likely[groups == k] for k in np.argsort(-sizes)[:3] if sizes[k] >= _LEAST_CELLS]


def _fitted_pose(places: Floats, points: Floats, probabilities: Floats) -> Floats:
    """Return the similarity from places on a face to the points that show them, robustly."""
    weights = trust = np.square(probabilities * (probabilities > 0.5))
    for _ in range(3):
        pose = similarity(places, points, weights)
        weights = trust / (1 + np.square(transformed(places, pose) - points).sum(1) / 8**2)
    return pose
