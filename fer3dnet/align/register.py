"""Dense correspondence: one template, laid on every scan."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy.ndimage import uniform_filter

from fer3dnet.align.fit import fit_face
from fer3dnet.align.surface import Surface, sample
from fer3dnet.core.arrays import Floats
from fer3dnet.core.errors import InputError
from fer3dnet.headmodel.face import face_model
from fer3dnet.headmodel.template import Template
from fer3dnet.render.raster import filled
from fer3dnet.scans.mesh import area_vectors, transformed

if TYPE_CHECKING:
    from fer3dnet.align.landmark_net import LandmarkNet

MAX_RESIDUAL_MM = 1.5
MAX_LANDMARK_MISS_MM = 5
MAX_FOLDED = 0.03

# How far a dataset's landmarks are trusted, in mm. Chins and brows have no sharp feature.
PLACED_LANDMARK_MM = np.outer(np.repeat([3.5, 1.8, 1.5], [17, 10, 41]), np.ones(3))


@dataclass(frozen=True, eq=False)
class Registration:
    """A template on a scan.

    Attributes:
        vertices: (P, 3) mm in the surface's frame, with the nose tip at the origin.
        residual_mm: Mean distance from the fitted skin to the scan, before it is laid on it.
        folded: Share of the skin's area that faces the wrong way.
        landmark_miss_mm: Mean distance from the given landmarks; 0 if there were none.
        quality: The scan's own score.
    """

    vertices: Floats
    residual_mm: float
    folded: float
    landmark_miss_mm: float
    quality: float

    def checked(self) -> "Registration":
        """Return this fit, or raise an InputError if it is too poor to trust."""
        if not self.landmark_miss_mm <= MAX_LANDMARK_MISS_MM:
            raise InputError(
                f"its landmarks do not fit it: they are {self.landmark_miss_mm:.0f} mm off"
            )
        if not self.residual_mm <= MAX_RESIDUAL_MM or self.folded > MAX_FOLDED:
            raise InputError(
                f"registration failed: the template stays {self.residual_mm:.1f} mm off "
                f"and {self.folded:.0%} of it is folded"
            )
        return self


def register(
    surface: Surface,
    template: Template,
    landmarks: Floats | None = None,
    network: "LandmarkNet | None" = None,
) -> Registration:
    """Deform the template onto a posed scan.

    Args:
        surface: The posed scan.
        template: The mesh to deform.
        landmarks: (68, 3) in the scan's own frame, NaN where unknown. If there are none, the
            landmark network supplies them.
        network: That network, if not the shipped one.

    Returns:
        The fit, however poor. `checked` refuses a poor one.
    """
    miss = 0.0
    if landmarks is None:
        from fer3dnet.align.landmarks import fit_without_landmarks  # Imports torch.

        fitted = fit_without_landmarks(surface, network)
    else:
        posed = transformed(landmarks, np.linalg.inv(surface.placement))
        fitted = fit_face(surface, posed, PLACED_LANDMARK_MM)
        miss = np.nanmean(np.linalg.norm(fitted[face_model().landmarks] - posed, axis=1))
    laid = _lay_on_surface(surface, template, template.carry(fitted))
    return Registration(*laid, float(miss), surface.quality)


def _lay_on_surface(
    surface: Surface, template: Template, vertices: Floats
) -> tuple[Floats, float, float]:
    """Move vertices along z, which folds nothing, to pick up the detail that modes cannot hold."""
    skin = template.triangles[~template.opening[template.triangles].any(1)]
    before, after = area_vectors(template.vertices, skin), area_vectors(vertices, skin)
    areas = np.linalg.norm(before, axis=1)
    folded = areas @ ((before * after).sum(1) < 0) / areas.sum()

    gaps = sample(filled(surface.depth), vertices) - vertices[:, 2]
    scanned = sample(uniform_filter(np.isfinite(surface.depth).astype(np.float32), 9), vertices)
    facing = template.normals[:, 2]
    measured = ~template.opening & (scanned > 0.99) & (facing > 0.5)
    residual = np.minimum(np.abs(gaps * facing), 10)[measured].mean()
    # Where the scan has ended, or shows something other than this skin, the model stands in.
    trust = np.clip(2 * scanned - 0.8, 0, 1) * np.clip(5 * facing - 0.75, 0, 1)
    is_nose = np.linalg.norm(template.vertices[:, :2], axis=1) < 28
    trust = np.where(template.rim | is_nose, 1, trust * np.clip(2 - np.abs(gaps) / 5, 0, 1))
    vertices[:, 2] += np.nan_to_num(trust * gaps)
    return vertices, float(residual), float(folded)
