"""Deforming the face model onto a posed surface."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.linalg.lapack import sposv

from fer3dnet.align.prior import shape_prior
from fer3dnet.align.surface import TIP_COL, TIP_ROW, sample
from fer3dnet.core.arrays import Floats, Mask
from fer3dnet.core.jit import inlined, kernel
from fer3dnet.core.mesh import area_vectors
from fer3dnet.headmodel.face import face_model

# For each step: the share of the smooth fields that may move, the share of the samples that is
# matched, and the surface's error in mm. A step's time goes as samples x modes^2. Five steps on all
# samples take twice as long, move the face by 0.1 mm, and find its landmarks no better.
SCHEDULE = ((0, 0.25, 4.0), (0, 0.5, 1.8), (0.3, 0.7, 1.0), (1, 1, 0.7))
LEAST_GAP_MM = 1.2
_GAP_WEIGHT = 8  # A held gap has a standard error of 1/8 mm, far below the surface's.
_REACH = 5  # Cells searched each way for the closest point.


@dataclass(frozen=True, eq=False)
class _Terms:
    """The prior's k modes, gathered where the fit looks at them.

    Attributes:
        samples: (SAMPLES, 3) mm on the mean face.
        sample_modes: (SAMPLES, 3, k) mm.
        marks: (68 * 3,) mm, the mean face's landmarks.
        mark_modes: (68 * 3, k) mm.
        gap_modes: (g, k) how each mode parts the lips and eyelids at g places, in mm.
        least_gaps: (g,) the least parting that is allowed there, from the mean face's, in mm.
    """

    samples: Floats
    sample_modes: Floats
    marks: Floats
    mark_modes: Floats
    gap_modes: Floats
    least_gaps: Floats


@cache
def _terms() -> _Terms:
    face, prior = face_model(), shape_prior()
    upper, lower = np.concatenate([rim[:, 2:-2:2] for rim in face.rims], axis=1)
    resting_gaps = face.neutral[upper, 1] - face.neutral[lower, 1]
    return _Terms(
        face.neutral[prior.samples],
        prior.modes_at(prior.samples),
        face.neutral[face.landmarks].ravel(),
        np.concatenate(prior.modes_at(face.landmarks)),
        prior.modes_at(upper)[:, 1] - prior.modes_at(lower)[:, 1],
        np.minimum(0.7 * resting_gaps, LEAST_GAP_MM) - resting_gaps,
    )


def fit_face(depth: Floats, landmarks: Floats, landmark_mm: Floats) -> Floats:
    """Find the likeliest face, given the surface and landmarks, by Gauss-Newton steps.

    Each step minimises |w|^2 + |A w - b|^2 over the weights w of the modes. A row of A w - b is
    a landmark's miss along one axis, or a sample's distance to the scan's tangent plane, divided
    by its standard error.

    Args:
        depth: The posed scan, on a surface's grid.
        landmarks: (68, 3) mm in the same frame.
        landmark_mm: (68, 3) standard error of each along each axis.

    Returns:
        The face model's (n, 3) vertices in mm.
    """
    prior, terms = shape_prior(), _terms()
    errors = landmark_mm.ravel().astype(np.float32)
    targets = (landmarks.ravel() - terms.marks).astype(np.float32)
    weights = np.zeros(terms.mark_modes.shape[1], np.float32)
    touching = np.zeros(len(terms.least_gaps), bool)
    coarse, marks = prior.coarse.shape[2], len(targets)

    for step, (smooth, matched, surface_mm) in enumerate([(0, 0, 0.0), *SCHEDULE]):
        count = coarse + round(smooth * (len(weights) - coarse))
        used = round(matched * len(terms.samples))
        rows = np.empty((marks + used, count), np.float32)
        offsets = np.empty(len(rows), np.float32)
        # The first step has only the landmarks. After it, a misplaced one loses its pull.
        pulls = 1 / np.hypot(errors, (terms.mark_modes @ weights - targets) / 3 if step else 0)
        np.multiply(terms.mark_modes[:, :count], pulls[:, None], out=rows[:marks])
        offsets[:marks] = targets * pulls
        found = marks + _match(
            depth, terms.samples, terms.sample_modes, prior.normals, weights[:count],
            surface_mm, rows[marks:], offsets[marks:],
        )  # fmt: skip
        weights[:count] = _solved(rows[:found], offsets[:found], touching)
    return face_model().neutral + prior.shifts(weights)


def _solved(rows: Floats, offsets: Floats, touching: Mask) -> Floats:
    """Return the weights, holding apart the lips and eyelids that `touching` is updated to mark."""
    count, terms = rows.shape[1], _terms()
    matrix, vector, gap_modes = rows.T @ rows, offsets @ rows, terms.gap_modes[:, :count]
    matrix.flat[:: count + 1] += 1
    for _ in range(3):
        held, least = _GAP_WEIGHT * gap_modes[touching], _GAP_WEIGHT * terms.least_gaps[touching]
        whole = held.T @ held.copy()  # Without the copy NumPy mirrors a triangle, which is slower.
        whole += matrix
        _, weights, failed = sposv(whole.T, vector + least @ held, lower=True, overwrite_a=True)
        if failed:
            raise np.linalg.LinAlgError("the fit has no solution")
        slack = gap_modes @ weights - terms.least_gaps
        settled = not (slack[~touching] < -0.1).any()
        touching[:] = slack < np.where(touching & ~settled, np.inf, 0)
        if settled:
            break
    return weights


def residual_mm(depth: Floats, vertices: Floats) -> float:
    """Return the mean distance from the face model's (n, 3) vertices to what was scanned."""
    prior = shape_prior()
    points, facing = vertices.take(prior.samples, axis=0), prior.normals[:, 2]
    gaps = np.abs((sample(depth, points) - points[:, 2]) * facing)[facing > 0.5]
    return (
        float(np.minimum(gaps[np.isfinite(gaps)], 10).mean()) if np.isfinite(gaps).any() else np.inf
    )


def folded_share(vertices: Floats) -> float:
    """Return the share of the skin's area that faces the wrong way."""
    before, shares = _resting_skin()
    after = area_vectors(vertices, face_model().skin_triangles)
    return float(shares[np.einsum("ta,ta->t", before, after) < 0].sum())


@cache
def _resting_skin() -> tuple[Floats, Floats]:
    """Return the (m, 3) area vectors of the mean face's skin, and their (m,) shares of its area."""
    vectors = area_vectors(face_model().neutral, face_model().skin_triangles)
    areas = np.linalg.norm(vectors, axis=1)
    return vectors, areas / areas.sum()


@kernel
def _match(
    depth: Floats,
    samples: Floats,
    modes: Floats,
    normals: Floats,
    weights: Floats,
    surface_mm: float,
    rows: Floats,
    offsets: Floats,
) -> int:
    """Write a point-to-plane equation for each believable match, and return their number.

    As many samples are tried as there are `rows`, and they weigh as much as all would.
    """
    found, boost = 0, np.sqrt(len(samples) / len(rows))
    for at in range(len(rows)):
        px, py, pz = rx, ry, rz = samples[at, 0], samples[at, 1], samples[at, 2]
        for mode in range(len(weights)):
            px += modes[at, 0, mode] * weights[mode]
            py += modes[at, 1, mode] * weights[mode]
            pz += modes[at, 2, mode] * weights[mode]
        row, col = _closest_cell(depth, px + TIP_COL, py + TIP_ROW, pz)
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
        miss = nx * (x - px) + ny * (y - py) + nz * (z - pz)
        weight = boost * min(1.0, 2 * nz) * agreement / np.sqrt(surface_mm**2 + miss**2)
        offsets[found] = weight * (nx * (x - rx) + ny * (y - ry) + nz * (z - rz))
        wx, wy, wz = np.float32(weight * nx), np.float32(weight * ny), np.float32(weight * nz)
        for mode in range(len(weights)):
            rows[found, mode] = (
                wx * modes[at, 0, mode] + wy * modes[at, 1, mode] + wz * modes[at, 2, mode]
            )
        found += 1
    return found


@inlined
def _closest_cell(depth: Floats, x: float, y: float, z: float) -> tuple[int, int]:
    best, best_row, best_col = 15.0**2, -1, -1
    (rows, cols), i, j, reach = depth.shape, round(y), round(x), _REACH
    if 0 < i < rows - 1 and 0 < j < cols - 1:  # Nothing beyond the cell behind it can be closer.
        behind = np.sqrt((j - x) ** 2 + (i - y) ** 2 + (depth[i, j] - z) ** 2)
        reach = int(behind + 0.5) if behind < _REACH else _REACH
    for row in range(max(i - reach, 1), min(i + reach + 1, rows - 1)):
        for col in range(max(j - reach, 1), min(j + reach + 1, cols - 1)):
            squared = (col - x) ** 2 + (row - y) ** 2 + (depth[row, col] - z) ** 2
            if squared < best:
                best, best_row, best_col = squared, row, col
    return best_row, best_col
