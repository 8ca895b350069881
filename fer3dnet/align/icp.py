"""Fitting the mean face to a depth image, and judging the fit."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial.transform import Rotation

from fer3dnet.align.surface import depth_at
from fer3dnet.core.arrays import Floats
from fer3dnet.core.jit import kernel
from fer3dnet.headmodel.face import Anchors

# How much a step in each of rotation (rad), shift (mm) and log scale is held back.
_DAMPING = (300, 300, 300, 0.03, 0.03, 0.03, 3000)
_STIFFNESS = 1.0


def fit_anchors(
    depth: Floats, cell_mm: float, anchors: Anchors, poses: Floats, slack: Sequence[float]
) -> tuple[Floats, Floats]:
    """Improve many guesses at once, by robust point-to-plane steps in pose and shape.

    Args:
        depth: A depth image whose first cell is at x = y = 0.
        cell_mm: The width of its cells.
        anchors: The mean face.
        poses: (n, 4, 4) similarities from the anchors' frame to the image's.
        slack: For each step, the multiple of their tolerance at which points stop counting.

    Returns:
        The poses, and (n,) scores up to 1 for how much like a face the image is in each.
    """
    poses, shapes = poses.copy(), np.zeros((len(poses), len(anchors.modes)))
    points = np.tile(anchors.points.astype(np.float64), (len(poses), 1, 1))
    outward = np.einsum("kpa,pa->pk", anchors.modes, anchors.normals, order="C")
    holding = np.diag([*_DAMPING, *[_STIFFNESS] * len(anchors.modes)])
    for factor in slack:
        gaps, tolerance = _gaps(depth, cell_mm, points, poses), anchors.tolerance
        sums = _normal_equations(gaps, points, anchors.normals, outward, tolerance, poses, factor)
        sums[:, 7:, -1] -= _STIFFNESS * shapes
        steps = np.linalg.solve(sums[..., :-1] + holding, sums[..., -1:])[..., 0]
        change = np.exp(steps[:, 6, None, None]) * Rotation.from_rotvec(steps[:, :3]).as_matrix()
        poses[:, :3, 3:] += poses[:, :3, :3] @ steps[:, 3:6, None]
        poses[:, :3, :3] = poses[:, :3, :3] @ change
        if shapes.size:
            shapes += steps[:, 7:]
            points = anchors.points + np.tensordot(shapes, anchors.modes, 1)
    return poses, _likeness(_gaps(depth, cell_mm, points, poses), points[..., 2], anchors)


def scale_of(pose: Floats) -> float:
    """Return the scale of a (4, 4) similarity."""
    return float(np.linalg.norm(pose[:3, 0]))


def _likeness(gaps: Floats, heights: Floats, anchors: Anchors) -> Floats:
    """Correlate the relief that is left when the best oval is taken from the face and the image.

    Distance would say little, since half of any head-sized oval lies close to a face.
    """
    (x, y), weights = anchors.points[:, :2].T / 50, 1 / anchors.tolerance
    oval = np.stack([x**0, x, y, x * x, x * y, y * y, x**4, x * x * y], 1)
    basis, seen = np.linalg.qr(oval * weights[:, None])[0], np.abs(gaps) < 25
    both = np.array([heights, heights + np.where(seen, gaps, 0)]) * weights
    expected, found = both - both @ basis @ basis.T
    found *= seen
    # Unlike plain correlation, this also falls if the relief is too shallow.
    return 2 * (expected * found).sum(1) / (expected**2 + found**2).sum(1)


@kernel
def _gaps(depth: Floats, cell_mm: float, points: Floats, poses: Floats) -> Floats:
    """Return how far the image lies before each point in each pose, in the points' own mm."""
    gaps = np.empty(points.shape[:2])
    for guess in range(len(poses)):
        m = poses[guess]
        scale = np.sqrt(m[0, 0] ** 2 + m[1, 0] ** 2 + m[2, 0] ** 2)
        for at in range(points.shape[1]):
            x, y, z = points[guess, at, 0], points[guess, at, 1], points[guess, at, 2]
            right = m[0, 0] * x + m[0, 1] * y + m[0, 2] * z + m[0, 3]
            up = m[1, 0] * x + m[1, 1] * y + m[1, 2] * z + m[1, 3]
            forward = m[2, 0] * x + m[2, 1] * y + m[2, 2] * z + m[2, 3]
            gaps[guess, at] = (depth_at(depth, right / cell_mm, up / cell_mm) - forward) / scale
    return gaps


@kernel
def _normal_equations(
    gaps: Floats,
    points: Floats,
    normals: Floats,
    outward: Floats,
    tolerance: Floats,
    poses: Floats,
    slack: float,
) -> Floats:
    unknowns = 7 + outward.shape[1]
    equations, row = np.zeros((len(poses), unknowns, unknowns + 1)), np.empty(unknowns + 1)
    for guess in range(len(poses)):
        m, sums = poses[guess], equations[guess]
        scale = np.sqrt(m[0, 0] ** 2 + m[1, 0] ** 2 + m[2, 0] ** 2)
        for at in range(len(normals)):
            x, y, z = points[guess, at, 0], points[guess, at, 1], points[guess, at, 2]
            nx, ny, nz = normals[at, 0], normals[at, 1], normals[at, 2]
            facing = (m[2, 0] * nx + m[2, 1] * ny + m[2, 2] * nz) / scale
            if np.isnan(gaps[guess, at]) or facing <= 0:
                continue
            residual = gaps[guess, at] * facing
            # Seen edge on, any gap gives a small residual, so such points count for little.
            weight = min(1.0, 9 * facing**2) / (tolerance[at] ** 2 + (residual / slack) ** 2)
            row[0], row[1], row[2] = y * nz - z * ny, z * nx - x * nz, x * ny - y * nx
            row[3], row[4], row[5], row[6] = nx, ny, nz, x * nx + y * ny + z * nz
            for mode in range(outward.shape[1]):
                row[7 + mode] = outward[at, mode]
            row[unknowns] = residual
            for i in range(unknowns):
                weighted = weight * row[i]
                for j in range(unknowns + 1):
                    sums[i, j] += weighted * row[j]
    return equations
