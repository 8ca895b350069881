"""Dense correspondence: one template, laid on every registered scan."""

import numpy as np

from fer3dnet.align.surface import Surface, sample
from fer3dnet.core.arrays import Floats
from fer3dnet.core.errors import InputError
from fer3dnet.headmodel.face import face_model
from fer3dnet.headmodel.template import Template

MAX_RESIDUAL_MM = 1.5
MAX_LANDMARK_MISS_MM = 5
MAX_FOLDED = 0.03
# The fitted rims of parted lips lie about this far outside the edges of the opening.
LIP_EDGE_MM = 0.6


def template_mesh(surface: Surface, template: Template) -> Floats:
    """Return the template's (P, 3) vertices on a scan, in mm in the standard frame.

    They leave the fitted face along z, which folds nothing, to pick up the detail that its modes
    cannot hold.
    """
    vertices = template.carry(surface.fitted)
    gaps = np.nan_to_num(sample(surface.depth, vertices) - vertices[:, 2])
    # At the steep sides the scan may show something else, such as the neck.
    trust = np.clip(5 * template.normals[:, 2] - 0.75, 0, 1) * np.clip(2 - np.abs(gaps) / 5, 0, 1)
    is_nose = np.linalg.norm(template.vertices[:, :2], axis=1) < 28
    vertices[:, 2] += np.where(template.rim | is_nose, 1, trust) * gaps
    return vertices


def landmarks_of(surface: Surface) -> Floats:
    """Return the (68, 3) iBUG landmarks, in mm in the standard frame."""
    marks = surface.fitted[face_model().landmarks]
    upper, lower = [61, 62, 63], [67, 66, 65]
    inward = np.clip((marks[upper, 1] - marks[lower, 1]) / 2, 0, LIP_EDGE_MM)
    marks[upper, 1] -= inward
    marks[lower, 1] += inward
    gaps = sample(surface.depth, marks) - marks[:, 2]
    marks[:, 2] += np.where(np.abs(gaps) < 2, gaps, 0)  # Lips do not follow it onto the teeth.
    return marks


def check_fit(surface: Surface) -> None:
    """Raise an InputError if a fit is too poor to train on."""
    if not surface.landmark_miss_mm <= MAX_LANDMARK_MISS_MM:
        raise InputError(
            f"its landmarks do not fit it: they are {surface.landmark_miss_mm:.0f} mm off"
        )
    if not surface.residual_mm <= MAX_RESIDUAL_MM or surface.folded > MAX_FOLDED:
        raise InputError(
            f"it is poorly registered: the template stays {surface.residual_mm:.1f} mm off "
            f"and {surface.folded:.0%} of it is folded"
        )
