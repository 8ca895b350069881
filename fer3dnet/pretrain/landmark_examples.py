"""Training examples for the landmark network, and its loss."""

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor
from torch.nn import functional

from fer3dnet.align.landmark_net import CELL_MM, WINDOW, LandmarkNet
from fer3dnet.align.surface import (
    COLS,
    GRID_X,
    GRID_Y,
    ROWS,
    TIP_COL,
    blurred,
    clean_depth,
    draw_surface,
)
from fer3dnet.core.arrays import Floats
from fer3dnet.core.mesh import transformed
from fer3dnet.headmodel.face import face_model
from fer3dnet.headmodel.similarity import placement
from fer3dnet.pretrain.loop import Example
from fer3dnet.raster.zbuffer import filled
from fer3dnet.simulate.clutter import Mesh, cluttered
from fer3dnet.simulate.heads import random_head
from fer3dnet.simulate.sensor import random_sensor

COVERED_MM = 4  # Anything this far before the skin covers it.


def simulated_example(rng: np.random.Generator) -> Example:
    """Scan a random head, among clutter and with a random sensor."""
    head = random_head(rng)
    scene = cluttered(head.vertices, head.triangles, rng)
    scan = random_sensor(rng).capture(scene, head.face, rng)
    return example(scan, head.face[face_model().landmarks], head.face, rng)


def example(scan: Mesh, landmarks: Floats, face: Floats, rng: np.random.Generator) -> Example:
    """Show a scan in the standard frame as a rough detection would pose it.

    Args:
        scan: The mesh, in mm.
        landmarks: (68, 3) mm, NaN where unknown.
        face: (p, 3) mm, the face model on its skin.
        rng: For the errors of pose, the cropping and the skin's details.

    Returns:
        The network's window, where that was scanned, its (68, 2) landmarks, and the share of each
        coarse cell that is covered. The last two are NaN where unknown.
    """
    roughness = rng.uniform(0.2, 1.1)
    turn = Rotation.from_rotvec(roughness * rng.normal(0, [4, 3, 2]), degrees=True).as_matrix()
    shift = roughness * rng.normal(0, [1.8, 2.8, 2.5])
    pose = placement(turn, shift, rng.lognormal(0, 0.05 * roughness))
    depth, _ = clean_depth(*scan, pose)

    side, reach = rng.uniform(60, 130), rng.uniform(78, 150)
    lost = np.isnan(depth) | ((GRID_X / side) ** 2 + (GRID_Y / reach) ** 2 > 1)
    lost |= depth < -rng.uniform(70, 140)
    if rng.random() < 0.06:  # The edge of the sensor's field cuts the face.
        lost |= rng.choice([-1, 1]) * GRID_X + rng.normal(0, 0.2) * GRID_Y > rng.uniform(0, 50)
    depth[lost] = np.nan
    skin = draw_surface(face, face_model().triangles, pose)
    covered = np.heaviside(depth - skin - COVERED_MM, 0)[WINDOW][1:, 1:]
    covered = covered.reshape(-1, CELL_MM, covered.shape[1] // CELL_MM, CELL_MM)
    with np.errstate(invalid="ignore"):
        shares = np.nansum(covered, (1, 3)) / np.isfinite(covered).sum((1, 3))

    # Real faces have deeper or shallower features than the models', and folds and wrinkles.
    depth = np.nan_to_num(filled(depth))
    depth += rng.uniform(-0.25, 0.4) * np.clip(depth - blurred(depth, 4), -4, 4)
    depth += _folds(rng) + _bumps(rng, 12, 0.6) + _bumps(rng, 4, 0.2)
    marks = transformed(landmarks, np.linalg.inv(pose))[:, :2]
    view = filled(np.where(lost, np.nan, depth)[WINDOW].astype(np.float32))
    return np.nan_to_num(view).astype("f2"), ~lost[WINDOW], marks.astype("f4"), shares.astype("f2")


def landmark_loss(network: LandmarkNet, batch: list[Tensor], mirror: bool) -> tuple[Tensor, Tensor]:
    """Return the loss of a batch of examples, and the mean error of its landmarks in mm."""
    depth, scanned, wanted, shares = batch
    if mirror:
        found = network(depth.float().flip(2), scanned.flip(2)).mirrored()
    else:
        found = network(depth.float(), scanned)
    known, judged = wanted.isfinite().all(2), shares.isfinite()
    misses, log_errors = (found.landmarks - wanted.nan_to_num())[known], found.log_errors[known]
    distances = (misses.square().sum(1) + 0.01).sqrt()
    # Laplace's likelihood teaches the expected errors. Points that cannot be seen then count for
    # less, by the root of that error, as in Seitzer et al.'s beta-NLL (2022).
    likelihood = (log_errors + misses.detach().abs() / log_errors.exp()).mean()
    weights = (-log_errors.detach().mean(1) / 2).exp()
    covering = functional.binary_cross_entropy_with_logits(
        found.covered[judged], shares[judged].float(), reduction="sum"
    ) / judged.sum().clamp(min=1)
    loss = (weights * distances).sum() / weights.sum() + 0.3 * likelihood + 2 * covering
    return loss, distances.mean()


def _bumps(rng: np.random.Generator, width_mm: int, height_mm: float) -> Floats:
    coarse = rng.standard_normal((ROWS // width_mm + 2, COLS // width_mm + 2), np.float32)
    fine = functional.interpolate(torch.from_numpy(coarse)[None, None], None, width_mm, "bicubic")
    return rng.uniform(0, height_mm) * fine.numpy()[0, 0, :ROWS, :COLS]


def _folds(rng: np.random.Generator) -> Floats:
    """Return a few curved steps and grooves in mm, alike on both sides."""
    total = np.zeros((ROWS, TIP_COL + 1), np.float32)
    for _ in range(rng.integers(5)):
        x, y = GRID_X[:, TIP_COL:] - rng.uniform(0, 50), GRID_Y[:, TIP_COL:] - rng.uniform(-55, 70)
        angle = rng.uniform(0, np.pi)
        along = x * float(np.cos(angle)) + y * float(np.sin(angle))
        across = y * float(np.cos(angle)) - x * float(np.sin(angle))
        across = (across + along**2 * rng.normal(0, 0.015)) / rng.uniform(2, 5)
        profile = (across if rng.random() < 0.6 else -0.5) / (1 + across**2)
        total += rng.uniform(0, 3) * profile / (1 + (along / rng.uniform(8, 25)) ** 4)
    return np.c_[total[:, :0:-1], total]
