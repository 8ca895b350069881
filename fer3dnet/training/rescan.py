"""A registered scan, as it would be had another sensor caught it, from another side."""

import numpy as np
from scipy.spatial.transform import Rotation

from fer3dnet.align.landmark_net import LandmarkNet
from fer3dnet.align.register import register_at
from fer3dnet.align.surface import Surface
from fer3dnet.core.errors import InputError
from fer3dnet.headmodel.similarity import placement
from fer3dnet.scans.scan import Scan
from fer3dnet.simulate.clutter import hand_on_face, joined
from fer3dnet.simulate.sensor import random_sensor

# The shares of rescans in which the head is turned, a depth camera is used, and a hand is seen.
TURNED, NOISY, COVERED = 0.25, 0.25, 0.1


def rescanned(surface: Surface, network: LandmarkNet, rng: np.random.Generator) -> Surface:
    """Scan a face again with a random sensor and register it, or if that fails return it."""
    scene = surface.mesh()
    if rng.random() < COVERED:
        scene = joined([scene, hand_on_face(rng)])
    mesh = random_sensor(rng, TURNED, NOISY).capture(scene, surface.fitted, rng)
    # About as far off as the detector would leave it.
    turn = Rotation.from_rotvec(rng.normal(0, 2, 3), degrees=True).as_matrix()
    try:
        return register_at(Scan(*mesh), placement(turn, rng.normal(0, 1.5, 3)), network)
    except InputError:
        return surface
