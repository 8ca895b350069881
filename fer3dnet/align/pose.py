"""One rule for the pose, units and nose tip of every scan."""

from collections.abc import Iterator

import numpy as np
from scipy.spatial.transform import Rotation

from fer3dnet.align.icp import fit_anchors, scale_of
from fer3dnet.align.locate import candidate_poses
from fer3dnet.align.surface import TIP_COL, TIP_ROW, Surface, clean_depth, sample, seen_triangles
from fer3dnet.core.arrays import Floats, Indices
from fer3dnet.core.errors import InputError, blaming
from fer3dnet.headmodel.face import Anchors, embedded_anchors, face_model
from fer3dnet.render.raster import filled
from fer3dnet.scans.cloud import cloud_triangles
from fer3dnet.scans.scan import Scan

# Part of every cache key that depends on alignment; raise it when results change.
ALIGNMENT_VERSION = 1

UNITS_PER_MM = (1, 0.1, 0.01, 0.001, 1 / 25.4, 1000)
SURE_FIT, LEAST_FIT = 0.88, 0.8
LEAST_COVER = 0.7
MIN_POINTS = 300


def align_scan(scan: Scan, anchors: Anchors | None = None) -> Surface:
    """Find the face, turn it to the front, put it in mm and centre it on the nose tip.

    The scan's landmarks, if it has any, only say where to start: the result comes from the
    surface, so it does not depend on who placed them or on their scheme.

    Raises:
        InputError: The scan shows no face, or too little of one.
    """
    anchors = anchors or embedded_anchors()
    with blaming(scan.path):
        if len(scan.vertices) < MIN_POINTS:
            raise InputError(f"it is not a face scan: it has only {len(scan.vertices)} points")
        triangles = scan.triangles if len(scan.triangles) else cloud_triangles(scan.vertices)
        pose: Floats = np.eye(4)
        fit = 0.0
        for guesses in _guesses(scan, triangles, anchors):
            tried = [_refine(scan.vertices, triangles, anchors, guess) for guess in guesses]
            pose, fit = max([(pose, fit), *tried], key=lambda result: result[1])
            if fit >= SURE_FIT:
                break
        if fit < LEAST_FIT:
            raise InputError(
                f"no face was found in it: its likeness to one is {np.floor(100 * fit) / 100} "
                f"at best, and {LEAST_FIT} is needed"
            )
        if not len(scan.triangles):
            triangles = seen_triangles(scan.vertices, triangles, pose)
        pose, fit = _refine(scan.vertices, triangles, anchors, pose)
        pose = _in_true_units(pose)
        pose[:3, 3] += pose[:3, :3] @ _nose_tip(clean_depth(scan.vertices, triangles, pose))
        depth = clean_depth(scan.vertices, triangles, pose)
        return Surface(depth, pose, fit * _cover(depth))


def _guesses(scan: Scan, triangles: Indices, anchors: Anchors) -> Iterator[Floats]:
    if scan.landmarks is not None and (given := np.isfinite(scan.landmarks).all(1)).sum() >= 6:
        face = face_model()
        yield similarity(face.neutral[face.landmarks[given]], scan.landmarks[given])[None]
    yield from candidate_poses(scan.vertices, triangles, anchors)


def similarity(source: Floats, target: Floats) -> Floats:
    """Return the (4, 4) rotation, shift and scale that best take (n, 3) points to others."""
    before, after = source - source.mean(0), target - target.mean(0)
    if np.linalg.matrix_rank(after) < 2:
        raise InputError("its landmarks all lie on one line")
    pose = np.eye(4)
    pose[:3, :3] = Rotation.align_vectors(after, before)[0].as_matrix()
    pose[:3, :3] *= np.linalg.norm(after) / np.linalg.norm(before)
    pose[:3, 3] = target.mean(0) - pose[:3, :3] @ source.mean(0)
    return pose


def _refine(
    vertices: Floats, triangles: Indices, anchors: Anchors, pose: Floats
) -> tuple[Floats, float]:
    depth, on_grid = clean_depth(vertices, triangles, pose), np.eye(4)
    on_grid[:2, 3] = TIP_COL, TIP_ROW
    (fitted,), (fit,) = fit_anchors(depth, 1.0, anchors, on_grid[None], (4.0, 3.0, *[2.0] * 8))
    return pose @ np.linalg.inv(on_grid) @ fitted, float(fit)


def _in_true_units(pose: Floats) -> Floats:
    """Keep the face's real size if the scan is in a known unit; else give it the mean size."""
    scale, pose = scale_of(pose), pose.copy()
    pose[:3, :3] *= next((unit / scale for unit in UNITS_PER_MM if 0.7 < scale / unit < 1.35), 1)
    return pose


def _nose_tip(depth: Floats) -> Floats:
    """Return the (3,) centre of the nose's foremost 2 mm, which noise moves less than its peak."""
    whole, reach = filled(depth), 16
    cap = whole[TIP_ROW - reach : TIP_ROW + reach + 1, TIP_COL - reach : TIP_COL + reach + 1]
    weights = np.clip(cap - cap.max() + 2, 0, None)
    y, x = (np.mgrid[-reach : reach + 1, -reach : reach + 1] * weights).sum((1, 2)) / weights.sum()
    return np.array([x, y, sample(whole, np.array([[x, y]], np.float32))[0]])


def _cover(depth: Floats) -> float:
    """Return the share of the eyes, nose and mouth that was scanned, refusing too little."""
    regions = {  # Left, right, bottom and top, in mm.
        "the eye and brow on the left": (-48, -8, 20, 62),
        "the eye and brow on the right": (8, 48, 20, 62),
        "the nose": (-16, 16, -12, 20),
        "the mouth": (-36, 36, -58, -14),
    }
    shares = []
    for name, (left, right, bottom, top) in regions.items():
        cells = depth[TIP_ROW + bottom : TIP_ROW + top, TIP_COL + left : TIP_COL + right]
        shares.append(np.isfinite(cells).mean())
        if shares[-1] < LEAST_COVER:
            raise InputError(
                f"the face is too incomplete: {1 - shares[-1]:.0%} of {name} is missing"
            )
    return float(np.mean(shares))
