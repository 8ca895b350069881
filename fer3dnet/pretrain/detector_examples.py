"""Training examples for the detector, and its loss."""

from dataclasses import replace

import numpy as np
import torch
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation
from torch import Tensor
from torch.nn import functional

from fer3dnet.align.detector import FACE_CENTRE, CoarseView, Detector, judged_points
from fer3dnet.core.arrays import Floats
from fer3dnet.core.mesh import transformed
from fer3dnet.headmodel.similarity import placement
from fer3dnet.pretrain.loop import Example
from fer3dnet.pretrain.non_faces import creature, egg, lone_hand, terrain, wrong_head
from fer3dnet.raster.zbuffer import filled
from fer3dnet.simulate.clutter import Mesh, cluttered, joined
from fer3dnet.simulate.heads import random_head
from fer3dnet.simulate.sensor import Sensor, random_sensor

ON_FACE_MM = 6
_THINGS = egg, egg, terrain, creature, creature, lone_hand  # The likest to faces come twice.


def detector_examples(rng: np.random.Generator) -> list[Example]:
    """Return several views of one random head, and of things that are no face.

    Each is a depth image, where that was scanned, which of its judged cells show a face, and
    where on the face they lie.
    """
    head = random_head(rng)
    skin, examples = KDTree(head.face[::2], balanced_tree=False), []
    for _ in range(2):
        scene, sensor = cluttered(head.vertices, head.triangles, rng), _coarse_sensor(rng, 0.55)
        if rng.random() < 0.2:
            wall, triangles = terrain(rng)
            scene = joined([scene, (wall * [2, 2, 0.1] - [0, 0, rng.uniform(220, 600)], triangles)])
        # A fifth are whole meshes, which show all sides.
        scan = _captured(scene, head.face, sensor, rng) if rng.random() < 0.8 else scene
        if rng.random() < 0.45:
            scan = _cropped(scan, rng)
        examples += [
            _view(scan, pose, skin, rng) for pose in (_searching(sensor, rng), _close_up(rng))
        ]
    for scene in wrong_head(head, rng), _THINGS[rng.integers(len(_THINGS))](rng):
        sensor = _coarse_sensor(rng, 0.3)
        scan = _captured(scene, None, sensor, rng) if rng.random() < 0.6 else scene
        scan = _cropped(scan, rng) if rng.random() < 0.25 else scan
        pose = (
            _close_up(rng)
            if rng.random() < 0.6
            else _searching(replace(sensor, degrees=tuple(rng.normal(0, 12, 3))), rng)
        )
        examples.append(_view(scan, pose, None, rng))
    return examples


def detector_loss(network: Detector, batch: list[Tensor], mirror: bool) -> tuple[Tensor, Tensor]:
    """Return the loss of a batch of examples, and the mean error of its face's points in mm."""
    depth, scanned, is_face, wanted = batch
    if mirror:
        depth, scanned, is_face, wanted = (each.flip(2) for each in batch)
        wanted = wanted * wanted.new_tensor([-1, 1, 1])
    logits, found = network(depth.float(), scanned)
    judged = scanned[:, 1::2, 1::2]
    telling = functional.binary_cross_entropy_with_logits(logits[judged], is_face[judged].float())
    error = torch.linalg.vector_norm((found - wanted)[is_face], dim=1).mean()
    return telling + error / 20, error


def _coarse_sensor(rng: np.random.Generator, turned: float) -> Sensor:
    sensor = random_sensor(rng, turned)
    step_mm = rng.uniform(3, 6.5)
    cliff_mm = sensor.cliff_mm + 3 * step_mm
    return replace(sensor, step_mm=step_mm, noise_mm=1.4 * sensor.noise_mm, cliff_mm=cliff_mm)


def _captured(scene: Mesh, face: Floats | None, sensor: Sensor, rng: np.random.Generator) -> Mesh:
    """Scan a scene as a mesh or, now and then, as a cloud."""
    vertices, triangles = sensor.capture(scene, face, rng, reach_mm=170)
    return vertices, triangles[:0] if rng.random() < 0.3 else triangles


def _cropped(scan: Mesh, rng: np.random.Generator) -> Mesh:
    vertices, triangles = scan
    radii = rng.uniform([62, 80, 70], [120, 140, 130]).astype(np.float32)
    kept = np.square((vertices - FACE_CENTRE) / radii).sum(1) < 1
    if rng.random() < 0.1:
        kept &= rng.choice([-1, 1]) * vertices[:, 0] < rng.uniform(0, 45)
    a, b, c = kept[triangles.T]
    return np.where(kept[:, None], vertices, np.nan), triangles[a & b & c]


def _searching(sensor: Sensor, rng: np.random.Generator) -> Floats:
    """Return a similarity from the standard frame to a first view, along the sensor's axis."""
    pitch, yaw = rng.normal(0, 22 if rng.random() < 0.3 else 3, 2)
    yaw *= abs(sensor.degrees[1]) < 40  # Any farther, and the face would be turned away.
    roll = rng.uniform(-52, 52) if rng.random() < 0.5 else rng.normal(0, 8)
    turn = Rotation.from_euler("xyz", [pitch, yaw, roll], degrees=True).as_matrix() @ sensor.turn
    scale = 1.42 ** rng.uniform(-1, 1)
    return placement(turn, rng.normal(0, 22, 3) - scale * turn @ FACE_CENTRE, scale)


def _close_up(rng: np.random.Generator) -> Floats:
    """Return a similarity from the standard frame to a view that an earlier guess has aimed."""
    roughness = rng.uniform(0.3, 2)
    turn = Rotation.from_rotvec(rng.normal(0, 6 * roughness, 3), degrees=True).as_matrix()
    shift = rng.normal(0, 5 * roughness, 3) - FACE_CENTRE
    return placement(turn, shift, rng.lognormal(0, 0.07 * roughness))


def _view(scan: Mesh, pose: Floats, skin: KDTree | None, rng: np.random.Generator) -> Example:
    vertices, triangles = scan
    depth = CoarseView(np.linalg.inv(pose)).depth(vertices, triangles.astype(np.int32))
    depth += (rng.random(depth.shape) < rng.choice([0, 0.01])) * rng.normal(0, 12, depth.shape)
    points = np.nan_to_num(transformed(judged_points(depth), np.linalg.inv(pose)), nan=1000)
    is_face = np.zeros(points.shape[:2], bool)
    if skin is not None:
        is_face = np.isfinite(skin.query(points, distance_upper_bound=ON_FACE_MM)[0])
    return (
        np.nan_to_num(filled(depth)).astype("f2"),
        np.isfinite(depth),
        is_face,
        points.astype("f2"),
    )
