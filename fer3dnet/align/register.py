"""The one way from a scan to a registered face: find it, pose it, and fit the face model to it."""

from collections.abc import Iterator
from functools import cache
from itertools import islice

import numpy as np

from fer3dnet.align.cloud import frontal_triangles
from fer3dnet.align.fit import fit_face, folded_share, residual_mm
from fer3dnet.align.landmark_net import WINDOW, LandmarkNet, load_landmark_net
from fer3dnet.align.landmarks import mean_miss_mm, predicted_landmarks
from fer3dnet.align.pieces import MIN_POINTS
from fer3dnet.align.search import Scene, is_near
from fer3dnet.align.surface import (
    SKIN_MM,
    TIP_COL,
    TIP_ROW,
    Surface,
    clean_depth,
    draw_surface,
    sample,
)
from fer3dnet.align.visibility import completed, seen_shares
from fer3dnet.core.arrays import Floats, Indices
from fer3dnet.core.errors import InputError, blaming
from fer3dnet.core.mesh import transformed
from fer3dnet.core.threads import one_blas_thread
from fer3dnet.headmodel.face import face_model, standard_pose
from fer3dnet.headmodel.model import INNER_LANDMARKS, NOSE_TIP
from fer3dnet.headmodel.similarity import placement, similarity
from fer3dnet.scans.scan import Scan

NO_FACE = "no face was found in it"
# Of the brow, the eye and the mouth, this share must be seen on one side or the other.
LEAST_SEEN = 0.4
# Two more tests of a face, each about twice what the hardest faces give: how far the model stays
# from it, and the error that the network expects of its surer landmarks.
MOST_RESIDUAL_MM, MOST_EXPECTED_ERROR_MM = 2.0, 3.0
_MOST_FITS = 4  # A face that is refused is found again in view after view.
_NOSE_MM = 16  # From the tip, as far as the nose alone can be foremost.


@one_blas_thread()
def register(scan: Scan, network: LandmarkNet | None = None, guided: bool = False) -> Surface:
    """Find the scan's one face, put it in the standard frame and fit the face model to it.

    Args:
        scan: In any pose and units. Its landmarks, if it has any, say where to look first.
        network: The landmark network, if not the shipped one.
        guided: Whether the scan's landmarks also guide the fit.

    Raises:
        InputError: The scan shows no face, too little of one, or several.
    """
    with blaming(scan.path):
        if len(scan.vertices) < MIN_POINTS:
            raise InputError(f"it is not a face scan: it has only {len(scan.vertices)} points")
        try:
            return _only_face(scan, network or load_landmark_net(), guided)
        except np.linalg.LinAlgError as error:
            raise InputError(f"{NO_FACE}: its points are degenerate ({error})") from None


def _only_face(scan: Scan, network: LandmarkNet, guided: bool) -> Surface:
    scene, refusals = Scene(scan.vertices, scan.triangles), []

    def first_face(poses: Iterator[Floats], guided: bool) -> Surface | None:
        for pose in islice(poses, _MOST_FITS):
            try:
                return register_at(scan, pose, network, guided)
            except InputError as error:
                refusals.append(error.cause)
        return None

    if not (face := first_face(_guesses(scan, scene), guided)):
        raise InputError(refusals[0] if refusals else NO_FACE)
    if other := first_face(scene.other_faces(face.placement), guided=False):
        one, two = (", ".join(f"{x:.4g}" for x in each.placement[:3, 3]) for each in (face, other))
        raise InputError(
            f"it shows two faces, with nose tips at ({one}) and ({two}); crop it to one"
        )
    return face


def _guesses(scan: Scan, scene: Scene) -> Iterator[Floats]:
    if scan.landmarks is not None and (given := np.isfinite(scan.landmarks).all(1)).sum() >= 6:
        face, marks = face_model(), scan.landmarks[given]
        if np.linalg.matrix_rank(marks - marks[0]) < 2:
            raise InputError("its landmarks all lie on one line")
        yield from scene.confirmed(similarity(face.neutral[face.landmarks[given]], marks))
    yield from scene.faces()


def register_at(scan: Scan, pose: Floats, network: LandmarkNet, guided: bool = False) -> Surface:
    """Register the face whose pose is roughly the (4, 4) `pose`, or raise an InputError."""
    triangles = scan.triangles if len(scan.triangles) else frontal_triangles(scan.vertices, pose)
    placed = scan.landmarks if guided and scan.landmarks is not None else np.full((68, 3), np.nan)
    for _ in range(3):
        depth, _ = clean_depth(scan.vertices, triangles, pose)
        fitted, residual = _fitted(depth, network, transformed(placed, np.linalg.inv(pose)))
        change = standard_pose(fitted)
        upright = transformed(fitted, np.linalg.inv(change))
        change[:3, 3] += change[:3, :3] @ (tip := _nose_tip(upright))
        pose, fitted = pose @ change, (upright - tip).astype(np.float32)
        if is_near(np.eye(4), change):  # Then the network saw the face as it was taught to.
            break
    if not (is_near(np.eye(4), change) and residual < MOST_RESIDUAL_MM):
        raise InputError(NO_FACE)

    depth, noise_mm = clean_depth(scan.vertices, triangles, pose)
    depth, seen = completed(depth, fitted)
    shares = seen_shares(seen, fitted)
    for feature, sides in shares.items():
        if sides.max() < LEAST_SEEN:
            raise InputError(f"the face is too incomplete: neither side shows {feature}")
    # Noise of 0.5 mm after smoothing, or a residual of 1.5 mm, each cost about a third.
    roughness = 1 + max(noise_mm - SKIN_MM / 2, 0) + (residual / 2) ** 2
    quality = float(np.mean(list(shares.values()))) / roughness
    miss = mean_miss_mm(fitted[face_model().landmarks], transformed(placed, np.linalg.inv(pose)))
    return Surface(depth, seen, pose, fitted, residual, folded_share(fitted), miss, quality)


def _fitted(depth: Floats, network: LandmarkNet, placed: Floats) -> tuple[Floats, float]:
    """Return the face model's (n, 3) vertices on a posed scan, and their residual in mm."""
    if np.isfinite(depth[WINDOW]).mean() < 0.1:
        raise InputError(NO_FACE)
    landmarks, depth = predicted_landmarks(depth, network)
    expected_mm = np.sort(landmarks.errors[INNER_LANDMARKS, :2].mean(1))
    if expected_mm[int(0.3 * len(expected_mm))] > MOST_EXPECTED_ERROR_MM:
        raise InputError(NO_FACE)
    landmarks = landmarks.guided_by(placed)
    vertices = fit_face(depth, landmarks.points, landmarks.errors)
    return vertices, residual_mm(depth, vertices)


def _nose_tip(fitted: Floats) -> Floats:
    """Return the (3,) centre of the nose's foremost 2 mm, which is steadier than its peak."""
    face, reach = face_model(), _NOSE_MM
    start = fitted[face.landmarks[NOSE_TIP]]
    depth = draw_surface(fitted, _nose_triangles(), placement(np.eye(3), start))
    cap = depth[TIP_ROW - reach : TIP_ROW + reach + 1, TIP_COL - reach : TIP_COL + reach + 1]
    weights, offsets = np.fmax(cap - np.nanmax(cap) + 2, 0), np.arange(-reach, reach + 1)
    x, y = (weights.sum(axis) @ offsets / weights.sum() for axis in (0, 1))
    z = sample(depth, np.array([[x, y]], np.float32))[0]
    return start + np.array([x, y, 0 if np.isnan(z) else z])


@cache
def _nose_triangles() -> Indices:
    """Return the (m, 3) triangles within twice the reach of `_nose_tip`, which leaves it room."""
    face = face_model()
    return face.triangles[np.abs(face.neutral[face.triangles, :2]).max((1, 2)) < 2 * _NOSE_MM]
