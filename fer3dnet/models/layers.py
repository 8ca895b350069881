"""What our networks share."""

from collections.abc import Sequence
from typing import Annotated, Any

import torch
from pydantic import AfterValidator, Field, PositiveInt
from torch import Tensor, nn

from fer3dnet.core.errors import InputError
from fer3dnet.core.parts import part

# A few dozen people cannot support more directions than this.
FEATURES = 32


def _odd(size: int) -> int:
    if size % 2 == 0:
        raise ValueError("it must be odd, so that the kernel has a centre")
    return size


Dropout = Annotated[float, Field(ge=0, lt=1)]
KernelSize = Annotated[int, Field(ge=1, le=31), AfterValidator(_odd)]
LayerCount = Annotated[int, Field(ge=0, le=13)]


@part
class ConvNet(nn.Module):
    """The settings of a convolutional network.

    Attributes:
        input_shape: The channels, rows and columns of an image.
        kernel_size: Of the first `large_layers` convolutions. The rest are 3 x 3.
        width: Multiplies the channels of every convolution.
        hidden: The units in each of the head's two hidden layers.
    """

    input_shape: tuple[int, ...]
    num_classes: int
    kernel_size: KernelSize = 3
    large_layers: LayerCount = 1
    width: float = Field(default=0.125, gt=0, le=4)
    hidden: PositiveInt = 128
    batch_norm: bool = True
    dropout: Dropout = 0.0

    def convolution(
        self, depth: int, before: int, full_width: int, stride: int = 1
    ) -> tuple[nn.Sequential, int]:
        """Return the layers of the convolution at some depth, and how many channels they give."""
        kernel = self.kernel_size if depth < self.large_layers else 3
        after = max(1, round(full_width * self.width))
        norm = [nn.BatchNorm2d(after)] if self.batch_norm else []
        layer = nn.Conv2d(before, after, kernel, stride, kernel // 2)
        return nn.Sequential(layer, *norm, nn.ReLU(inplace=True)), after


class Uncropped(nn.Module):
    """A layer that passes on every row and column, in place of one that cropped some.

    Weights without its mark, as those of release 0.4.0 are, were learnt with the cropping layer,
    and so bring it back.
    """

    def __init__(self, layer: nn.Module, cropping: nn.Module) -> None:
        super().__init__()
        self.layer, self.cropping = layer, cropping
        self.mark: Tensor | None = nn.Buffer(torch.ones(()))

    def forward(self, images: Tensor) -> Tensor:
        """Take (B, channels, rows, cols) images."""
        return (self.cropping if self.mark is None else self.layer)(images)

    def _load_from_state_dict(self, weights: dict[str, Tensor], prefix: str, *_: Any) -> None:
        if f"{prefix}mark" not in weights:
            self.mark = None


def pooling(kind: type[nn.MaxPool2d | nn.AvgPool2d], side: int, rows: int, cols: int) -> nn.Module:
    """Return a pool whose windows grow by the rows and columns that `side` would leave over."""
    window = side + rows % side, side + cols % side
    return kind(side) if window == (side, side) else Uncropped(kind(window, side), kind(side))


def image_shape(shape: Sequence[int]) -> tuple[int, int, int]:
    """Return an input's channels, rows and columns, or refuse one that is no image."""
    if len(shape) != 3:
        raise InputError(
            f"this model needs images, and the encoder gives the shape {tuple(shape)}; "
            "model=mlp takes any shape"
        )
    return shape[0], shape[1], shape[2]


def bottleneck_head(
    values: int, hidden: int, num_classes: int, batch_norm: bool, dropout: float
) -> nn.Sequential:
    """Return layers that weigh all values into a few linear features, and classify those."""
    return nn.Sequential(
        nn.Flatten(),
        nn.Linear(values, FEATURES, bias=not batch_norm),
        nn.BatchNorm1d(FEATURES) if batch_norm else nn.Identity(),
        nn.Linear(FEATURES, hidden),
        nn.GELU(),
        nn.Dropout(dropout),
        nn.Linear(hidden, hidden),
        nn.GELU(),
        nn.Linear(hidden, num_classes),
    )
