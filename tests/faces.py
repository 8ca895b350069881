"""Simulated scans whose true landmarks are known."""

from dataclasses import replace
from functools import cache

import numpy as np
from scipy.spatial.transform import Rotation

from fer3dnet import Scan
from fer3dnet.headmodel.face import face_model
from fer3dnet.headmodel.model import INNER_LANDMARKS, load_head_model
from fer3dnet.simulate.acting import Actor, draw_manner
from fer3dnet.simulate.clutter import joined
from fer3dnet.simulate.sensor import Sensor

SENSOR = Sensor((3, -4, 2), 1.5, 0, 0.1, 0, "seen", 0, np.inf, 15)


@cache
def head(emotion, seed=0):
    rng = np.random.default_rng(seed)
    return Actor(load_head_model(), rng, draw_manner(rng)).face(emotion, 1).astype(np.float32)


def scanned(emotion, seed=0, things=(), **sensor):
    """Return a scan, in the sensor's frame, that carries its true landmarks."""
    vertices, model, sensor = head(emotion, seed), load_head_model(), replace(SENSOR, **sensor)
    scene, face = joined([(vertices, model.triangles), *things]), vertices[face_model().in_head]
    points, triangles = sensor.capture(scene, face, np.random.default_rng(seed))
    return Scan(points @ sensor.turn.T, triangles, vertices[model.landmarks] @ sensor.turn.T)


def bare(scan):
    return Scan(scan.vertices, scan.triangles)


def without(scan, lost):
    """Cut out some vertices."""
    return Scan(np.where(lost[:, None], np.nan, scan.vertices), scan.triangles)


def miss_mm(found, true):
    return np.linalg.norm((found - true)[INNER_LANDMARKS], axis=1).mean()


def lip_gap(marks):
    return np.linalg.norm(marks[62] - marks[66])


def turned(axes, degrees):
    return Rotation.from_euler(axes, degrees, degrees=True).as_matrix().T
