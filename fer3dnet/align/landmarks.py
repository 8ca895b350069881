"""Landmarks from geometry alone: the network's guess, refined on the surface."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from fer3dnet.align.fit import fit_face
from fer3dnet.align.landmark_net import LandmarkNet, load_landmark_net, mirrored, network_view
from fer3dnet.align.pose import align_scan
from fer3dnet.align.surface import Surface, sample
from fer3dnet.core.arrays import Floats
from fer3dnet.headmodel.face import face_model
from fer3dnet.render.raster import filled
from fer3dnet.scans.mesh import transformed
from fer3dnet.scans.scan import Scan

# How far the network is trusted along x, y and z, in mm. Depth is read off the surface, which
# drops away steeply beside the lips and the jaw.
FOUND_LANDMARK_MM = np.outer(np.repeat([4.0, 1.5, 1.0], [17, 10, 41]), [1, 1, 12])


def find_landmarks(scan: Scan | Floats, weights: str | os.PathLike[str] | None = None) -> Floats:
    """Return the (68, 3) iBUG landmarks in the scan's own frame and units.

    Args:
        scan: A face, or its (n, 3) points, in any pose and units. Its landmarks are ignored.
        weights: A file from `fer3dnet train-landmarks`, in place of the shipped network.

    Raises:
        InputError: The scan shows no face, or too little of one.
    """
    surface = align_scan(replace(scan, landmarks=None) if isinstance(scan, Scan) else Scan(scan))
    marks = fit_without_landmarks(surface, load_landmark_net(Path(weights)) if weights else None)
    marks = marks[face_model().landmarks]
    gaps = sample(surface.depth, marks) - marks[:, 2]
    marks[:, 2] += np.where(np.abs(gaps) < 2, gaps, 0)
    return transformed(marks, surface.placement)


def fit_without_landmarks(surface: Surface, network: LandmarkNet | None = None) -> Floats:
    """Return the face model's (n, 3) vertices in mm, fitted from the network's landmarks."""
    view = torch.from_numpy(network_view(surface.depth))
    with torch.inference_mode():
        found = (network or load_landmark_net())(torch.stack([view, view.flip(1)]))
        flat = ((found[:1] + mirrored(found[1:]))[0] / 2).numpy()
    marks = np.c_[flat, sample(filled(surface.depth), flat)]
    return fit_face(surface, marks, FOUND_LANDMARK_MM)
