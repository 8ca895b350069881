"""What our networks share."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import AfterValidator, Field, PositiveInt
from torch import nn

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
