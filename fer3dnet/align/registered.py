"""Registration for users: results in the scan's own frame and units."""

import os
from dataclasses import dataclass, replace

import numpy as np

from fer3dnet.align.correspondence import landmarks_of, template_mesh
from fer3dnet.align.landmark_net import LandmarkNet, load_landmark_net
from fer3dnet.align.register import register
from fer3dnet.core.arrays import Floats, Indices, Mask
from fer3dnet.core.mesh import transformed
from fer3dnet.headmodel.template import Template, build_template
from fer3dnet.scans.read import read_scan
from fer3dnet.scans.scan import Scan

ScanLike = Scan | Floats | str | os.PathLike[str]
VERTICES = 15_000


@dataclass(frozen=True, eq=False)
class RegisteredFace:
    """The template on a scan. Vertex k is the same point of the skin on everyone.

    Attributes:
        vertices: (P, 3), in the scan's own frame and units.
        triangles: (m, 3) indices, the same for every scan.
        landmarks: (68, 3) iBUG points, in the scan's own frame and units.
        transform: (4, 4) similarity from that frame to the standard one, in which the face is
            upright and has the mean size in mm, with its nose tip at the origin.
        seen: (P,) false where the scan has a gap or something covers the skin. Such vertices
            come from the face model, and follow the other side of the face.
        residual_mm: Mean distance from the fitted model to the scan, in the standard frame.
        quality: From 0 to 1. It falls with noise, with the residual and with unseen features.
    """

    vertices: Floats
    triangles: Indices
    landmarks: Floats
    transform: Floats
    seen: Mask
    residual_mm: float
    quality: float


def register_scan(
    scan: ScanLike, vertices: int = VERTICES, weights: str | os.PathLike[str] | None = None
) -> RegisteredFace:
    """Lay the template on the face in a scan.

    Args:
        scan: A scan, its file or its points, in any pose and units. If it has landmarks, they
            guide the fit.
        vertices: How many the template has, from 1,000 to 60,000.
        weights: A file from `fer3dnet train-landmarks`, in place of the shipped network.

    Raises:
        InputError: The scan shows no face, too little of one, or several.
    """
    return registered_face(as_scan(scan), build_template(vertices), load_landmark_net(weights))


def registered_face(scan: Scan, template: Template, network: LandmarkNet) -> RegisteredFace:
    """Do as `register_scan` does, with a template and a network that serve many scans."""
    surface = register(scan, network, guided=True)
    mesh = template_mesh(surface, template)
    return RegisteredFace(
        transformed(mesh, surface.placement),
        template.triangles.copy(),
        transformed(landmarks_of(surface), surface.placement),
        np.linalg.inv(surface.placement),
        surface.seen_at(mesh) > 0.5,
        surface.residual_mm,
        surface.quality,
    )


def find_landmarks(scan: ScanLike, weights: str | os.PathLike[str] | None = None) -> Floats:
    """Return the (68, 3) iBUG landmarks, from geometry alone, in the scan's own frame and units.

    The arguments and errors are those of `register_scan`, but a scan's landmarks are ignored.
    """
    surface = register(replace(as_scan(scan), landmarks=None), load_landmark_net(weights))
    return transformed(landmarks_of(surface), surface.placement)


def as_scan(scan: ScanLike, texture: bool = False) -> Scan:
    """Read a file, or wrap an array of points."""
    if isinstance(scan, str | os.PathLike):
        return read_scan(scan, texture=texture)
    return scan if isinstance(scan, Scan) else Scan(scan)
