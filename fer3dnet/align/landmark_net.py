"""The network that finds the 68 iBUG landmarks in a posed depth image."""

from functools import cache
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from fer3dnet.align.surface import TIP_COL, TIP_ROW
from fer3dnet.core.arrays import Floats
from fer3dnet.core.errors import InputError, blaming, check_format
from fer3dnet.core.files import atomic
from fer3dnet.headmodel.model import load_head_model
from fer3dnet.render.raster import filled

SHIPPED_WEIGHTS = Path(__file__).with_name("landmarks.npz")
FORMAT_VERSION = 1
# The network sees this far from the nose tip, in mm.
SIDE, BELOW, ABOVE = 80, 108, 84
MIRRORED = (
    *range(16, -1, -1), *range(26, 16, -1), 27, 28, 29, 30, *range(35, 30, -1),
    45, 44, 43, 42, 47, 46, 39, 38, 37, 36, 41, 40,
    *range(54, 47, -1), *range(59, 54, -1), *range(64, 59, -1), 67, 66, 65,
)  # fmt: skip
_CELL_MM, _PRIOR_MM = 4, 12


def network_view(depth: Floats) -> Floats:
    """Cut the network's (193, 161) window from a surface's depth image, and fill its holes."""
    return filled(depth[TIP_ROW - BELOW : TIP_ROW + ABOVE + 1, TIP_COL - SIDE : TIP_COL + SIDE + 1])


def _layer(before: int, after: int, stride: int = 1) -> nn.Module:
    convolution = nn.Conv2d(before, after, 3, stride, 1, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(after), nn.ReLU(inplace=True))


class LandmarkNet(nn.Module):
    """A small hourglass. A landmark is the centre of mass of its heat map."""

    usual: Tensor

    def __init__(self) -> None:
        super().__init__()
        head = load_head_model()
        self.register_buffer("usual", torch.tensor(head.neutral[head.landmarks, :2]))
        self.fine = nn.Sequential(_layer(16, 16), _layer(16, 32, 2), _layer(32, 32))
        self.middle = nn.Sequential(_layer(32, 64, 2), _layer(64, 64))
        self.coarse = nn.Sequential(
            _layer(64, 96, 2), _layer(96, 96), _layer(96, 96), _layer(96, 64)
        )
        self.middle_up = _layer(64, 32)
        self.heat = nn.Sequential(_layer(32, 48), nn.Conv2d(48, 68, 1))

    def forward(self, depth: Tensor) -> Tensor:
        """Map (B, 193, 161) views in mm to (B, 68, 2) x and y in mm from the nose tip."""
        across = (depth[:, 1:, 1:] + depth[:, :-1, 1:] - depth[:, 1:, :-1] - depth[:, :-1, :-1]) / 2
        up = (depth[:, 1:, 1:] + depth[:, 1:, :-1] - depth[:, :-1, 1:] - depth[:, :-1, :-1]) / 2
        facing = (1 + across * across + up * up).rsqrt()
        shape = torch.stack([across * facing, up * facing, facing, depth[:, 1:, 1:] / 60], 1)
        cells = functional.pixel_unshuffle(shape, 2).contiguous(memory_format=torch.channels_last)

        fine = self.fine(cells)
        middle = self.middle(fine)
        middle = self.middle_up(middle + _doubled(self.coarse(middle)))
        heat = self.heat(fine + _doubled(middle)).float()
        x = torch.arange(heat.shape[3], device=heat.device) * _CELL_MM - (SIDE - _CELL_MM / 2)
        y = torch.arange(heat.shape[2], device=heat.device) * _CELL_MM - (BELOW - _CELL_MM / 2)
        # Each map starts as a wide bump at the landmark's usual place.
        usual_x, usual_y = self.usual.T[..., None, None]
        heat = heat - ((x - usual_x) ** 2 + (y[:, None] - usual_y) ** 2) / (2 * _PRIOR_MM**2)
        mass = heat.flatten(2).softmax(2).view(heat.shape)
        return torch.stack([(mass.sum(2) * x).sum(2), (mass.sum(3) * y).sum(2)], 2)


def _doubled(features: Tensor) -> Tensor:
    return functional.interpolate(features, scale_factor=2.0)


def mirrored(landmarks: Tensor) -> Tensor:
    """Return the (B, 68, 2) landmarks of the faces' mirror images."""
    return landmarks[:, MIRRORED] * landmarks.new_tensor([-1, 1])


def save_landmark_net(network: LandmarkNet, path: Path) -> None:
    """Write the weights as plain arrays."""
    arrays = {name: tensor.cpu().numpy() for name, tensor in network.state_dict().items()}
    with atomic(path) as scratch, scratch.open("wb") as file:
        np.savez_compressed(file, allow_pickle=False, format_version=FORMAT_VERSION, **arrays)


@cache
def load_landmark_net(path: Path = SHIPPED_WEIGHTS) -> LandmarkNet:
    """Read weights that `save_landmark_net` wrote."""
    with blaming(path), path.open("rb") as file:
        try:
            arrays = dict(np.lib.npyio.NpzFile(file, allow_pickle=False))
            check_format(int(arrays.pop("format_version")), FORMAT_VERSION, path)
            return landmark_net_of({name: torch.tensor(array) for name, array in arrays.items()})
        except (KeyError, RuntimeError, BadZipFile):
            raise InputError("it does not hold the weights of a landmark network") from None


def landmark_net_of(weights: dict[str, Tensor]) -> LandmarkNet:
    """Return the network with these weights, ready to find landmarks."""
    with torch.device("meta"):  # Leaves the caller's random numbers untouched.
        network = LandmarkNet()
    network.load_state_dict(weights, assign=True)
    return network.eval()
