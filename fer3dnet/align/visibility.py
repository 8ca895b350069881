"""Which parts of a fitted face the scan shows, and what stands in for the others."""

from functools import cache

import numpy as np

from fer3dnet.align.prior import shape_prior
from fer3dnet.align.surface import draw_surface, sample
from fer3dnet.core.arrays import Floats, Indices, Mask
from fer3dnet.headmodel.face import face_model
from fer3dnet.raster.filters import dilated
from fer3dnet.raster.zbuffer import filled

# Farther before the fitted skin than this is a hand or hair; farther behind it, a false surface.
BEFORE_MM, BEHIND_MM = 4, 6
_SLACK_CELLS = 5  # Beside a cliff, a small error sideways is a large one in depth.
_FEATURES = {"the brow": range(17, 27), "the eye": range(36, 48), "the mouth": range(48, 60)}
_FEATURE_MM = 9


def completed(depth: Floats, fitted: Floats) -> tuple[Floats, Mask]:
    """Replace all that is not this face's skin, and its holes, by the fitted face.

    Args:
        depth: The posed scan.
        fitted: (n, 3) mm, the face model's vertices on it.

    Returns:
        The depth image, which has holes only beyond the face, and where it is the scan's own.
    """
    face = face_model()
    skin, mouth = (
        draw_surface(fitted, t, np.eye(4)) for t in (face.triangles, face.mouth_triangles)
    )
    on_face, in_mouth = np.isfinite(skin), dilated(np.isfinite(mouth), _SLACK_CELLS) > 0
    lowered = np.fmax(skin, -np.inf)
    front, back = dilated(lowered, _SLACK_CELLS), -dilated(-lowered, _SLACK_CELLS)
    is_skin = (depth < front + BEFORE_MM) & ((depth > back - BEHIND_MM) | in_mouth)
    # Beyond its outline a head falls away, so what does not is no part of it.
    seen = np.where(on_face, is_skin, depth < filled(skin) + 2 * BEFORE_MM)
    # The fit's own small errors are carried into the gaps, so that these have no rim.
    errors = np.where(seen & ~in_mouth, np.clip(depth - skin, -2, 2), np.float32(np.nan))
    return np.where(seen, depth, skin + (filled(errors) if np.isfinite(errors).any() else 0)), seen


def seen_shares(seen: Mask, fitted: Floats) -> dict[str, Floats]:
    """Return how much of the brow, the eye and the mouth is seen, on each of the (2,) sides."""
    shares = np.fmax(sample(seen.astype(np.float32), fitted), 0)
    return {
        name: np.array([shares[side].mean() for side in sides])
        for name, sides in _feature_vertices().items()
    }


@cache
def _feature_vertices() -> dict[str, tuple[Indices, Indices]]:
    face, samples = face_model(), shape_prior().samples
    points, found = face.neutral[samples], {}
    for name, marks in _FEATURES.items():
        offsets = points[:, None] - face.neutral[face.landmarks[marks]]
        near = np.linalg.norm(offsets, axis=2).min(1) < _FEATURE_MM
        found[name] = samples[near & (points[:, 0] < 0)], samples[near & (points[:, 0] > 0)]
    return found
