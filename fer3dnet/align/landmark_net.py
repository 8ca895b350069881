"""The network that finds the 68 iBUG landmarks, and what covers the face, in a posed scan."""

import os
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from fer3dnet.align.layers import (
    Layer,
    doubled,
    normals,
    packed,
    read_weights,
    with_weights,
)
from fer3dnet.align.surface import TIP_COL, TIP_ROW
from fer3dnet.core.errors import InputError, blaming
from fer3dnet.core.migrations import upgraded_landmark_net
from fer3dnet.headmodel.model import load_head_model

SHIPPED_WEIGHTS = Path(__file__).with_name("landmarks.npz")
# The network sees this far from the nose tip, in mm: a window of a surface's grid.
SIDE, BELOW, ABOVE = 80, 108, 84
WINDOW = np.s_[TIP_ROW - BELOW : TIP_ROW + ABOVE + 1, TIP_COL - SIDE : TIP_COL + SIDE + 1]
MIRRORED = (
    *range(16, -1, -1), *range(26, 16, -1), 27, 28, 29, 30, *range(35, 30, -1),
    45, 44, 43, 42, 47, 46, 39, 38, 37, 36, 41, 40,
    *range(54, 47, -1), *range(59, 54, -1), *range(64, 59, -1), 67, 66, 65,
)  # fmt: skip
CELL_MM, _PRIOR_MM, _FEATURES = 4, 12, 48


class Sighting(NamedTuple):
    """What the network makes of a batch of views.

    Attributes:
        landmarks: (B, 68, 2) x and y in mm from the nose tip.
        log_errors: (B, 68, 2) the logarithm of the mean error that it expects of each, in mm.
        covered: (B, 48, 40) logits that a cell of CELL_MM shows a hand, hair or other thing.
    """

    landmarks: Tensor
    log_errors: Tensor
    covered: Tensor

    def mirrored(self) -> "Sighting":
        """Return the same of the faces' mirror images."""
        landmarks = self.landmarks[:, MIRRORED] * self.landmarks.new_tensor([-1, 1])
        return Sighting(landmarks, self.log_errors[:, MIRRORED], self.covered.flip(2))


class LandmarkNet(nn.Module):
    """A small hourglass. A landmark is the centre of mass of its heat map."""

    usual: Tensor

    def __init__(self) -> None:
        super().__init__()
        head = load_head_model()
        self.register_buffer("usual", torch.tensor(head.neutral[head.landmarks, :2]))
        self.fine = nn.Sequential(Layer(20, 16), Layer(16, 32, 2), Layer(32, 32))
        self.middle = nn.Sequential(Layer(32, 64, 2), Layer(64, 64))
        self.coarse = nn.Sequential(Layer(64, 96, 2), Layer(96, 96), Layer(96, 96), Layer(96, 64))
        self.middle_up = Layer(64, 32)
        self.heat = nn.Sequential(Layer(32, _FEATURES), nn.Conv2d(_FEATURES, 68, 1))
        self.covered = nn.Conv2d(_FEATURES, 1, 1)
        self.error_weights = nn.Parameter(torch.zeros(68, _FEATURES, 2))
        self.error_bias = nn.Parameter(torch.zeros(68, 2))

    def forward(self, depth: Tensor, scanned: Tensor) -> Sighting:
        """Take (B, 193, 161) windows in mm with their holes filled, and where they have none."""
        holes = (~scanned[:, 1:, 1:]).float()
        fine = self.fine(packed([*normals(depth, 1), depth[:, 1:, 1:] / 60, holes]))
        middle = self.middle(fine)
        middle = self.middle_up(middle + doubled(self.coarse(middle)))
        features = self.heat[0](fine + doubled(middle))
        covered, (rows, cols) = self.covered(features)[:, 0].float(), features.shape[2:]

        x = torch.arange(cols, device=depth.device) * CELL_MM - (SIDE - CELL_MM / 2)
        y = torch.arange(rows, device=depth.device) * CELL_MM - (BELOW - CELL_MM / 2)
        places = torch.cartesian_prod(y, x).flip(1)
        # Each map starts as a wide bump at the landmark's usual place.
        across, up = (
            (line[:, None] - self.usual[:, axis]).square() / (2 * _PRIOR_MM**2)
            for axis, line in enumerate((x, y))
        )
        prior = (up[:, None] + across).flatten(0, 1)
        heat, features = (each.flatten(2).mT.float() for each in (self.heat[1](features), features))
        with torch.autocast(depth.device.type, enabled=False):
            # The floor keeps far cells from giving subnormal numbers, which are very slow.
            heat = heat - prior
            mass = (heat - heat.detach().amax(1, keepdim=True)).clamp(min=-30).exp()
            cells = torch.cat([places.expand(len(depth), -1, -1), features], 2)
            means = mass.mT @ cells / mass.sum(1)[..., None]
            errors = torch.einsum("blf,lfa->bla", means[..., 2:], self.error_weights)
        return Sighting(means[..., :2], errors + self.error_bias, covered)


def load_landmark_net(path: str | os.PathLike[str] | None = None) -> LandmarkNet:
    """Read the weights that `fer3dnet train-landmarks` wrote, or by default the shipped ones."""
    return _loaded(Path(path or SHIPPED_WEIGHTS))


@cache
def _loaded(path: Path) -> LandmarkNet:
    with blaming(path):
        version, weights = read_weights(path)
        try:
            return with_weights(LandmarkNet, upgraded_landmark_net(version, weights))
        except (KeyError, RuntimeError):
            raise InputError("it does not hold the weights of a landmark network") from None


def stored_landmark_net(weights: dict[str, Tensor] | None) -> LandmarkNet:
    """Return the network that a checkpoint holds, or else the shipped one."""
    return with_weights(LandmarkNet, weights) if weights else load_landmark_net()
