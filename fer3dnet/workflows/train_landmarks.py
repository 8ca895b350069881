"""`fer3dnet train-landmarks`."""

import logging
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch

from fer3dnet.align.landmark_net import SHIPPED_WEIGHTS, LandmarkNet, load_landmark_net
from fer3dnet.align.layers import read_weights, save_weights
from fer3dnet.align.register import register
from fer3dnet.align.surface import Surface
from fer3dnet.core.arrays import Floats
from fer3dnet.core.errors import InputError, attempt
from fer3dnet.core.files import check_output
from fer3dnet.core.mesh import transformed
from fer3dnet.core.threads import thread_map
from fer3dnet.pretrain.landmark_examples import example, landmark_loss, simulated_example
from fer3dnet.pretrain.loop import BATCH_SIZE, Example, drawn_examples, fit_network
from fer3dnet.scans.read import find_scans, landmark_files, read_scan
from fer3dnet.simulate.sensor import random_sensor

# Each example is shown about 5 times, until they would fill 4 GB.
REPEATS, MOST_EXAMPLES = 5, 40_000

log = logging.getLogger(__name__)


def train_landmarks(out: Path, folders: list[Path], steps: int, seed: int) -> None:
    """Train from scratch on the embedded head models, or adapt the shipped network to `folders`."""
    check_output(out, _is_landmark_net, ".npz")
    torch.manual_seed(seed)
    network, draw = LandmarkNet(), _mixed_with_scans(folders) if folders else simulated_example
    if folders:
        network.load_state_dict(load_landmark_net().state_dict())
    count = np.clip(steps * BATCH_SIZE // REPEATS, BATCH_SIZE, MOST_EXAMPLES)
    examples = drawn_examples(draw, count, seed)
    error = fit_network(network, landmark_loss, examples, steps, 1e-3 if folders else 3e-3, seed)
    save_weights(network, out)
    log.info("Wrote %s. Its mean error on its own examples is %.1f mm.", out, error)


def _is_landmark_net(file: Path) -> bool:
    stored = attempt(read_weights, file)
    is_ours = not isinstance(stored, InputError) and "heat.1.weight" in stored[1]
    return is_ours and not file.samefile(SHIPPED_WEIGHTS)


def _mixed_with_scans(folders: list[Path]) -> Callable[[np.random.Generator], Example]:
    def posed(pair: tuple[Path, Path]) -> tuple[Surface, Floats]:
        scan = read_scan(*pair)
        assert scan.landmarks is not None
        surface = register(scan)
        return surface, transformed(scan.landmarks, np.linalg.inv(surface.placement))

    pairs = list(landmark_files(find_scans(folders)).items())
    faces = []
    for result in thread_map(lambda pair: attempt(posed, pair), pairs, "Registering scans"):
        if isinstance(result, InputError):
            log.warning("Skipped %s", result)
        else:
            faces.append(result)
    if not faces:
        raise InputError("no usable scan in it has a .bnd or .lm3 file of its name", folders[0])
    unmarked = ~np.isfinite([marks[:, :2] for _, marks in faces]).any(0)

    def draw(rng: np.random.Generator) -> Example:
        if (
            rng.random() < 0.25
        ):  # Simulated faces keep up hands, hair and the points that the scheme lacks.
            depth, scanned, marks, covered = simulated_example(rng)
            return depth, scanned, np.where(unmarked, marks, np.nan), covered
        surface, marks = faces[rng.integers(len(faces))]
        scan = surface.mesh()
        if rng.random() < 0.5:
            scan = random_sensor(rng).capture(scan, surface.fitted, rng)
        return example(scan, marks, surface.fitted, rng)

    return draw
