"""What the detector and the landmark network share: layers, inputs and weight files."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self, TypeVar, cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import fuse_conv_bn_weights

from fer3dnet.core.errors import InputError, check_format
from fer3dnet.core.files import atomic
from fer3dnet.core.threads import one_thread

Net = TypeVar("Net", bound=nn.Module)

FORMAT_VERSION = 3


class Layer(nn.Sequential):
    """A 3 x 3 convolution with batch norm and ReLU.

    Outside training the norm is folded into the convolution, which saves a pass over its output.
    """

    folded_weight: Tensor
    folded_bias: Tensor

    def __init__(self, before: int, after: int, stride: int = 1) -> None:
        convolution = nn.Conv2d(before, after, 3, stride, 1, bias=False)
        super().__init__(convolution, nn.BatchNorm2d(after), nn.ReLU(inplace=True))
        self.stride = stride
        self.register_load_state_dict_post_hook(Layer._fold)

    def forward(self, features: Tensor) -> Tensor:
        """Take (B, before, rows, cols) features."""
        if self.training:
            return super().forward(features)
        weight, bias = self.folded_weight, self.folded_bias
        return functional.conv2d(features, weight, bias, self.stride, 1).relu_()

    def train(self, mode: bool = True) -> Self:
        """Start or end training."""
        super().train(mode)._fold()
        return self

    def _fold(self, *_: object) -> None:
        if not self.training:
            convolution, norm = cast("tuple[Any, Any]", (self[0], self[1]))
            statistics = norm.running_mean, norm.running_var, norm.eps, norm.weight, norm.bias
            weight, bias = fuse_conv_bn_weights(convolution.weight, None, *statistics)
            self.register_buffer("folded_weight", weight.detach(), persistent=False)
            self.register_buffer("folded_bias", bias.detach(), persistent=False)


def doubled(features: Tensor) -> Tensor:
    """Repeat each cell of (B, C, rows, cols) features 2 x 2 times."""
    return functional.interpolate(features, scale_factor=2.0)


def normals(depth: Tensor, cell_mm: float) -> list[Tensor]:
    """Return the three parts of the unit normal between each four cells of (B, rows, cols) mm."""
    rising, falling = depth[:, 1:, 1:] - depth[:, :-1, :-1], depth[:, :-1, 1:] - depth[:, 1:, :-1]
    across, up = (rising + falling) / (2 * cell_mm), (rising - falling) / (2 * cell_mm)
    facing = (1 + across * across + up * up).rsqrt()
    return [across * facing, up * facing, facing]


def packed(channels: list[Tensor]) -> Tensor:
    """Stack (B, rows, cols) images, and fold each 2 x 2 cells into channels."""
    # The same as pixel_unshuffle, in half its time.
    squares = torch.stack(channels, 1).unflatten(3, (-1, 2)).unflatten(2, (-1, 2))
    cells = squares.permute(0, 1, 3, 5, 2, 4).flatten(1, 3)
    return cells.contiguous(memory_format=torch.channels_last)


@contextmanager
def inference() -> Iterator[None]:
    """Run a small network on the calling thread alone, as the other cores have their own scans."""
    torch.get_num_threads()  # Makes torch set up this thread now, and not after the limit.
    with torch.inference_mode(), one_thread("openmp"):
        yield


def with_weights(kind: type[Net], weights: Mapping[str, Tensor]) -> Net:
    """Return a network with these weights, ready for use."""
    with torch.device("meta"):  # Leaves the caller's random numbers untouched.
        network = kind()
    network.load_state_dict(weights, assign=True)
    return network.to(memory_format=torch.channels_last).eval()


def save_weights(network: nn.Module, path: Path) -> None:
    """Write a network's weights as plain arrays."""
    arrays = {name: tensor.cpu().numpy() for name, tensor in network.state_dict().items()}
    with atomic(path) as scratch, scratch.open("wb") as file:
        np.savez_compressed(file, allow_pickle=False, format_version=FORMAT_VERSION, **arrays)


def read_weights(path: Path) -> tuple[int, dict[str, Tensor]]:
    """Return the format version and the weights that `save_weights` wrote."""
    with path.open("rb") as file:
        try:
            arrays = dict(np.lib.npyio.NpzFile(file, allow_pickle=False))
            version = int(arrays.pop("format_version"))
            weights = {name: torch.tensor(array) for name, array in arrays.items()}
        except Exception as error:  # Its type depends on where the file goes wrong.
            raise InputError(f"it is damaged, or holds no network's weights ({error})") from None
    check_format(version, FORMAT_VERSION, path)
    return version, weights
