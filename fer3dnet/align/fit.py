"""Deforming the face model onto a posed surface."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from fer3dnet.align.prior import shape_prior
from fer3dnet.align.surface import TIP_COL, TIP_ROW, sample
from fer3dnet.core.arrays import Floats, Indices
from fer3dnet.core.jit import kernel
from fer3dnet.core.mesh import area_vectors
from fer3dnet.headmodel.face import face_model

# For each step: the share of the smooth fields that may move, and the surface's error in mm.
SCHEDULE = ((0, 5.0), (0, 2.5), (0.3, 1.5), (1, 1.0), (1, 0.7))
LEAST_GAP_MM = 1.2
_REACH = 5  # Cells searched each way for the closest point.


def fit_face(depth: Floats, landmarks: Floats, landmark_mm: Floats) -> Floats:
    """Find the likeliest face, given the surface and landmarks, by Gauss-Newton steps.

    Args:
        depth: The posed scan, on a surface's grid.
        landmarks: (68, 3) mm in the same frame.
        landmark_mm: (68, 3) standard error of each along each axis.

    Returns:
        The face model's (n, 3) vertices in mm.
    """
    face, prior = face_model(), shape_prior()
    marked, errors = face.landmarks, landmark_mm.ravel()
    mark_rows = prior.modes[marked].reshape(len(errors), -1)
    mark_offsets = (landmarks - face.neutral[marked]).ravel()
    upper, lower = np.concatenate([rim[:, 2:-2:2] for rim in face.rims], axis=1)
    gap_rows = prior.modes[upper, 1] - prior.modes[lower, 1]
    resting_gaps = face.neutral[upper, 1] - face.neutral[lower, 1]
    gap_offsets = np.minimum(0.7 * resting_gaps, LEAST_GAP_MM) - resting_gaps

    weights = np.zeros(prior.modes.shape[2], np.float32)
    touching = np.zeros(len(upper), bool)

    def solve(count: int, rows: Floats, offsets: Floats, mark_weights: Floats) -> None:
        rows = np.r_[rows, mark_rows[:, :count] * mark_weights[:, None]].astype(np.float32)
        offsets = np.r_[offsets, mark_offsets * mark_weights]
        matrix, vector = rows.T @ rows + np.eye(count), offsets.astype(np.float32) @ rows
        for _ in range(3):  # Lips and eyelids that would meet are held just apart.
            held, force = 8.0 * gap_rows[touching, :count], 8.0 * gap_offsets[touching]
            factor = cho_factor(matrix + held.T @ held, check_finite=False)
            weights[:count] = cho_solve(factor, vector + force @ held, check_finite=False)
            slack = gap_rows @ weights - gap_offsets
            settled = not (slack[~touching] < -0.1).any()
            touching[:] = slack < np.where(touching & ~settled, np.inf, 0)
            if settled:
                break

    solve(prior.coarse, np.empty((0, prior.coarse)), np.empty(0), 1 / errors)
    for share, surface_mm in SCHEDULE:
        count = prior.coarse + round(share * (len(weights) - prior.coarse))
        rows, offsets = _surface_rows(
            depth, face.neutral, prior.modes, prior.samples, prior.normals,
            weights[:count], surface_mm,
        )  # fmt: skip
        # A misplaced landmark loses its pull.
        misses = mark_rows @ weights - mark_offsets
        solve(count, rows, offsets, 1 / np.hypot(errors, misses / 3))
    return face.neutral + (prior.modes.reshape(-1, len(weights)) @ weights).reshape(-1, 3)


def residual_mm(depth: Floats, vertices: Floats) -> float:
    """Return the mean distance from the face model's (n, 3) vertices to what was scanned."""
    prior = shape_prior()
    points, facing = vertices[prior.samples], prior.normals[:, 2]
    gaps = np.abs((sample(depth, points) - points[:, 2]) * facing)[facing > 0.5]
    return (
        float(np.minimum(gaps[np.isfinite(gaps)], 10).mean()) if np.isfinite(gaps).any() else np.inf
    )


def folded_share(vertices: Floats) -> float:
    """Return the share of the skin's area that faces the wrong way."""
    face = face_model()
    before, after = (
        area_vectors(points, face.skin_triangles) for points in (face.neutral, vertices)
    )
    areas = np.linalg.norm(before, axis=1)
    return float(areas @ ((before * after).sum(1) < 0) / areas.sum())


@kernel
def _surface_rows(
    depth: Floats,
    neutral: Floats,
    modes: Floats,
    samples: Indices,
    normals: Floats,
    weights: Floats,
    surface_mm: float,
) -> tuple[Floats, Floats]:
    """Return a weighted point-to-plane equation for each sample that has a believable match."""
    rows, offsets = np.empty((len(samples), len(weights)), np.float32), np.empty(len(samples))
    point, found = np.empty(3), 0
    for at in range(len(samples)):
        rest, moves = neutral[samples[at]], modes[samples[at]]
        for axis in range(3):
            total = rest[axis]
            for mode in range(len(weights)):
                total += moves[axis, mode] * weights[mode]
            point[axis] = total
        row, col = _closest_cell(depth, point[0] + TIP_COL, point[1] + TIP_ROW, point[2])
        if row < 0:
            continue
        nx = (depth[row, col - 1] - depth[row, col + 1]) / 2
        ny = (depth[row - 1, col] - depth[row + 1, col]) / 2
        nz = 1 / np.sqrt(1 + nx * nx + ny * ny)
        nx, ny = nx * nz, ny * nz
        agreement = nx * normals[at, 0] + ny * normals[at, 1] + nz * normals[at, 2]
        if not agreement > 0.4:  # NaN beside a hole or the scan's border.
            continue
        x, y, z = col - TIP_COL, row - TIP_ROW, depth[row, col]
        miss = nx * (x - point[0]) + ny * (y - point[1]) + nz * (z - point[2])
        weight = min(1.0, 2 * nz) * agreement / np.sqrt(surface_mm**2 + miss**2)
        offsets[found] = weight * (nx * (x - rest[0]) + ny * (y - rest[1]) + nz * (z - rest[2]))
        wx, wy, wz = np.float32(weight * nx), np.float32(weight * ny), np.float32(weight * nz)
        for mode in range(len(weights)):
            rows[found, mode] = wx * moves[0, mode] + wy * moves[1, mode] + wz * moves[2, mode]
        found += 1
    return rows[:found], offsets[:found]


@kernel
def _closest_cell(depth: Floats, x: float, y: float, z: float) -> tuple[int, int]:
    best, best_row, best_col = 15.0**2, -1, -1
    for row in range(max(round(y) - _REACH, 1), min(round(y) + _REACH + 1, depth.shape[0] - 1)):
        for col in range(max(round(x) - _REACH, 1), min(round(x) + _REACH + 1, depth.shape[1] - 1)):
            squared = (col - x) ** 2 + (row - y) ** 2 + (depth[row, col] - z) ** 2
            if squared < best:
                best, best_row, best_col = squared, row, col
    return best_row, best_col
