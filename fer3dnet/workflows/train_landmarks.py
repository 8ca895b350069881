"""`fer3dnet train-landmarks`."""

import logging
from pathlib import Path

import numpy as np
import torch

from fer3dnet.align.landmark_examples import random_head
from fer3dnet.align.landmark_net import LandmarkNet, load_landmark_net, save_landmark_net
from fer3dnet.align.landmark_training import FaceSource, train_landmark_net
from fer3dnet.align.pose import align_scan
from fer3dnet.align.surface import Surface
from fer3dnet.core.arrays import Floats, Indices
from fer3dnet.core.errors import InputError, attempt
from fer3dnet.core.files import check_output
from fer3dnet.core.threads import thread_map
from fer3dnet.headmodel.model import load_head_model
from fer3dnet.scans.mesh import transformed
from fer3dnet.scans.read import find_scans, landmark_files, read_scan

log = logging.getLogger(__name__)


def train_landmarks(out: Path, folders: list[Path], steps: int, seed: int) -> None:
    """Train from scratch on the embedded head model, or adapt the shipped network to `folders`."""
    check_output(out, ".npz")
    torch.manual_seed(seed)
    network, source = LandmarkNet(), _mixed_with_scans(folders) if folders else _simulated
    if folders:
        network.load_state_dict(load_landmark_net().state_dict())
    error = train_landmark_net(network, source, steps, 1e-3 if folders else 4e-3, seed)
    save_landmark_net(network, out)
    log.info("Wrote %s. Its mean error on its own examples is %.1f mm.", out, error)


def _simulated(rng: np.random.Generator) -> tuple[Floats, Indices, Floats]:
    model = load_head_model()
    head = random_head(model, rng)
    return head, model.triangles, head[model.landmarks]


def _mixed_with_scans(folders: list[Path]) -> FaceSource:
    def posed(pair: tuple[Path, Path]) -> tuple[Surface, Floats]:
        scan = read_scan(*pair)
        assert scan.landmarks is not None
        surface = align_scan(scan)
        return surface, transformed(scan.landmarks, np.linalg.inv(surface.placement))

    pairs = list(landmark_files(find_scans(folders)).items())
    faces = []
    for result in thread_map(lambda pair: attempt(posed, pair), pairs, "Aligning scans"):
        if isinstance(result, InputError):
            log.warning("Skipped %s", result)
        else:
            faces.append(result)
    if not faces:
        raise InputError("no usable scan in it has a .bnd or .lm3 file of its name", folders[0])
    unmarked = ~np.isfinite([marks for _, marks in faces]).any(0)

    def draw(rng: np.random.Generator) -> tuple[Floats, Indices, Floats]:
        if rng.random() < 0.25:  # Simulated faces keep up the points that the scheme lacks.
            vertices, triangles, marks = _simulated(rng)
            return vertices, triangles, np.where(unmarked, marks, np.nan)
        surface, marks = faces[rng.integers(len(faces))]
        return *surface.mesh(), marks

    return draw
