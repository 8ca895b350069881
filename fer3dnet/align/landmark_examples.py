"""Training examples for the landmark network."""

from functools import cache

import numpy as np
from scipy.ndimage import gaussian_filter, zoom
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial.transform import Rotation

from fer3dnet.align.landmark_net import network_view
from fer3dnet.align.rescan import holes
from fer3dnet.align.surface import COLS, GRID_X, GRID_Y, ROWS, TIP_COL, draw_surface
from fer3dnet.core.arrays import Floats, Indices, Mask
from fer3dnet.core.emotions import EMOTIONS
from fer3dnet.headmodel.model import NOSE_TIP, HeadModel
from fer3dnet.render.raster import filled
from fer3dnet.simulate.acting import Actor, draw_manner, smooth_noise


def random_head(model: HeadModel, rng: np.random.Generator) -> Floats:
    """Return (n, 3) vertices in mm, nose tip at the origin, far more varied than the model's."""
    head = Actor(model, rng, draw_manner(rng)).face(rng.choice(EMOTIONS), rng.uniform(0.1, 1.2))
    for shape in rng.choice(len(model.expression), 3):
        if model.expression_names[shape] != "mouthClose":  # It only undoes an open jaw.
            head += rng.uniform(0, 0.5) * model.expression[shape]
    if rng.random() < 0.1:
        head += rng.uniform(0.3, 1) * model.expression[np.array(model.actions()) == "eyeBlink"].sum(
            0
        )
    head += smooth_noise(model, rng, 3) * rng.uniform(0.3, [1.4, 1.8, 3.0])
    head[_teeth_and_tongue(model)] += rng.uniform([0, -3, -1], [0, 3, 7])
    return (head - head[model.landmarks[NOSE_TIP]]) * rng.lognormal([0, 0, 0.05], [0.04, 0.04, 0.1])


@cache
def _teeth_and_tongue(model: HeadModel) -> Mask:
    """Say which vertices are below the nose and not joined to the skin."""
    ends = model.triangles[:, :2].ravel(), model.triangles[:, 1:].ravel()
    edges = coo_array((np.ones(len(ends[0])), ends), (len(model.neutral),) * 2)
    part, tip = connected_components(edges, directed=False)[1], model.landmarks[NOSE_TIP]
    return (part != part[tip]) & (model.neutral[:, 1] < model.neutral[tip, 1])


def example(
    vertices: Floats, triangles: Indices, landmarks: Floats, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Show a posed face as an imperfect scanner and alignment might.

    Returns:
        The network's view in mm, and the (68, 2) landmarks in it.
    """
    placement = np.eye(4)
    placement[:3, :3] = Rotation.from_rotvec(rng.normal(0, [4, 1.5, 1.5]), degrees=True).as_matrix()
    placement[:3, :3] *= rng.lognormal(0, 0.04)
    placement[:3, 3] = rng.normal(0, [0.7, 2, 0.3])
    marks = ((landmarks - placement[:3, 3]) @ np.linalg.inv(placement[:3, :3]).T)[:, :2]
    depth = draw_surface(vertices, triangles, placement)

    side, reach = rng.uniform(64, 110), rng.uniform(82, 135)
    lost = (
        np.isnan(depth)
        | ((GRID_X / side) ** 2 + (GRID_Y / reach) ** 2 > 1)
        | (depth < -rng.uniform(70, 130))
    )
    lost |= holes(marks, 1.5, rng)
    depth = filled(depth)
    # Real faces have deeper or shallower features than the model's, and folds and wrinkles.
    depth += rng.uniform(-0.25, 0.5) * np.clip(depth - gaussian_filter(depth, 6, truncate=2), -5, 5)
    depth += _folds(rng) + _bumps(rng, 12, 0.7) + _bumps(rng, 4, 0.3)
    depth += rng.uniform(0, 0.4) * rng.standard_normal(depth.shape, np.float32)
    depth = gaussian_filter(depth, rng.uniform(0.8, 1.7), mode="nearest", truncate=3)
    depth[lost] = np.nan
    return network_view(depth), marks


def _bumps(rng: np.random.Generator, width_mm: int, height_mm: float) -> Floats:
    coarse = rng.standard_normal((ROWS // width_mm + 2, COLS // width_mm + 2), np.float32)
    return rng.uniform(0, height_mm) * zoom(coarse, width_mm, order=1)[:ROWS, :COLS]


def _folds(rng: np.random.Generator) -> Floats:
    """Return a few curved steps and grooves in mm, alike on both sides."""
    total = np.zeros((ROWS, TIP_COL + 1), np.float32)
    for _ in range(rng.integers(5)):
        x, y = GRID_X[:, TIP_COL:] - rng.uniform(0, 50), GRID_Y[:, TIP_COL:] - rng.uniform(-55, 70)
        angle = rng.uniform(0, np.pi)
        along = x * float(np.cos(angle)) + y * float(np.sin(angle))
        across = y * float(np.cos(angle)) - x * float(np.sin(angle))
        across = (across + along**2 * rng.normal(0, 0.015)) / rng.uniform(1.5, 5)
        profile = (across if rng.random() < 0.6 else -0.5) / (1 + across**2)
        total += rng.uniform(0, 4) * profile / (1 + (along / rng.uniform(8, 25)) ** 4)
    return np.c_[total[:, :0:-1], total]
