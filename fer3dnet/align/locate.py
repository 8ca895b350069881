"""Finding the face in a scan of unknown units, orientation and extent."""

from collections.abc import Iterator
from itertools import product

import numpy as np
from scipy.ndimage import maximum_filter, uniform_filter
from scipy.spatial.transform import Rotation

from fer3dnet.align.icp import fit_anchors, scale_of
from fer3dnet.core.arrays import Floats, Indices
from fer3dnet.headmodel.face import Anchors
from fer3dnet.render.raster import draw_depth, filled

CELL_MM = 3.0
# Guesses at a scan's diagonal in mm, from a cropped face to a head on its shoulders and chest.
DIAGONALS_MM = (230, 310, 420, 570, 770, 1040)
_NOSES, _KEPT, _ANCHORS = 5, 3, 200
_SLACK = (6.0, 5.0, 4.0, 3.0, 3.0, 2.0, 2.0, 1.5, 1.5, 1.5)


def candidate_poses(vertices: Floats, triangles: Indices, anchors: Anchors) -> Iterator[Floats]:
    """Yield (n, 4, 4) similarities from the anchors to the scan, from ever wider searches."""
    low, high = np.quantile(vertices[:: 1 + len(vertices) // 5000], [0.005, 0.995], axis=0)
    centre, diagonal = (low + high) / 2, float(np.linalg.norm(high - low))
    if not diagonal:
        return
    centred = (vertices - centre).astype(np.float32)
    every_scale = [guess / diagonal for guess in DIAGONALS_MM]
    directions = sorted(product((1, 0, -1), repeat=3), key=np.count_nonzero)[1:]
    searches = [(directions[:6], every_scale, 8), (directions[6:], every_scale, 8)]
    if 130 < diagonal < 1500:  # Most scans are upright, frontal and in millimetres.
        searches.insert(0, ([(0, 0, 1)], [1.0], 1))
    for views, scales, rolls in searches:
        found: list[tuple[float, Floats]] = []
        for view, scale in product(views, scales):
            to_view = scale * Rotation.align_vectors([(0, 0, 1)], [view])[0].as_matrix()
            seen = centred @ to_view.T.astype(np.float32)
            poses, scores = _search_view(seen, triangles, anchors, rolls, 0.6 * diagonal * scale)
            poses[:, :3] = np.linalg.inv(to_view) @ poses[:, :3]
            poses[:, :3, 3] += centre
            found += zip(scores, poses, strict=True)
        if found:
            found.sort(key=lambda pair: -pair[0])
            yield np.array([pose for _, pose in found[: _KEPT if rolls > 1 else 1]])


def _search_view(
    vertices: Floats, triangles: Indices, anchors: Anchors, rolls: int, reach_mm: float
) -> tuple[Floats, Floats]:
    """Try the mean face on each bump that might be a nose, seen from +z."""
    cells = int(2 * reach_mm / CELL_MM) + 2
    pixels = vertices.copy()
    pixels[:, :2] = (vertices[:, :2] + reach_mm) / CELL_MM
    depth = draw_depth(pixels, triangles, cells, cells)
    noses = _bumps(depth, _NOSES if rolls > 1 else 4 * _NOSES)
    poses: Floats = np.tile(np.eye(4), (len(noses), rolls, 1, 1))
    turns = np.outer(np.arange(rolls) * 2 * np.pi / rolls, [0, 0, 1])
    poses[:, :, :3, :3], poses[:, :, :3, 3] = (
        Rotation.from_rotvec(turns).as_matrix(),
        noses[:, None],
    )
    poses = poses.reshape(-1, 4, 4)
    if not len(poses):
        return poses, np.empty(0)
    poses, scores = fit_anchors(depth, CELL_MM, anchors.rigid(_ANCHORS), poses, _SLACK)
    poses[:, :2, 3] -= reach_mm
    plausible = np.array([0.7 < scale_of(pose) < 1.4 for pose in poses])
    return poses[plausible], scores[plausible]


def _bumps(depth: Floats, count: int) -> Floats:
    """Return (n, 3) points in mm: the foremost, and those that stand out most all round."""
    known = ~np.isnan(depth)
    smooth = uniform_filter(filled(depth), 3)
    around = np.pad(smooth, 6, mode="edge")
    rows, cols = depth.shape

    def ring(up: int, right: int) -> Floats:
        return around[6 + up : 6 + up + rows, 6 + right : 6 + right + cols]

    # A nose falls away across every diameter, whatever the tilt; a ridge or a cliff does not.
    across = [ring(i, j) + ring(-i, -j) for i, j in ((0, 6), (4, 4), (6, 0), (4, -4))]
    height = smooth - np.max(across, axis=0) / 2
    # The rim of a cliff, such as a chin above the neck, stands out more than any nose.
    height -= np.clip(np.max(across, axis=0) - np.min(across, axis=0) - 40, 0, None) / 4
    inland = uniform_filter(known.astype(np.float32), 9) > 0.8
    height = np.where(inland, height, 0)
    if inland.any():  # A flat nose hardly stands out, but is still in front.
        height.flat[np.where(inland, smooth, -np.inf).argmax()] = np.inf
    row, col = np.nonzero((height == maximum_filter(height, 7)) & (height > 2))
    best = np.argsort(-height[row, col])[:count]
    return np.c_[col * CELL_MM, row * CELL_MM, smooth[row, col]][best]
