"""VGG-16 with large kernels in its first layers."""

from typing import Literal

import torch
from pydantic import Field, PositiveInt, field_validator
from torch import Tensor, nn

from fer3dnet.core.errors import InputError
from fer3dnet.core.settings import Settings
from fer3dnet.models.network import Network, Shape

# The channels of each convolution, at full width. A 2 x 2 max pool ends each stage.
STAGES = ((64, 64), (128, 128), (256, 256, 256), (512, 512, 512), (512, 512, 512))


class LayerSettings(Settings):
    """What our own networks share. conf/model explains each setting."""

    kernel_size: int = Field(ge=1, le=31)
    large_layers: int = Field(ge=0, le=13)
    width: float = Field(gt=0, le=4)
    hidden: PositiveInt
    batch_norm: bool
    dropout: float = Field(ge=0, lt=1)

    @field_validator("kernel_size")
    @classmethod
    def _odd(cls, size: int) -> int:
        if size % 2 == 0:
            raise ValueError("it must be odd, so that the kernel has a centre")
        return size


class VggSettings(LayerSettings):
    """The paper's network."""

    kind: Literal["vgg"] = "vgg"


def convolution(
    settings: LayerSettings, depth: int, before: int, full_width: int, stride: int = 1
) -> tuple[nn.Sequential, int]:
    """Return the layers of the convolution at some depth, and how many channels they give."""
    kernel = settings.kernel_size if depth < settings.large_layers else 3
    after = max(1, round(full_width * settings.width))
    norm = [nn.BatchNorm2d(after)] if settings.batch_norm else []
    layer = nn.Conv2d(before, after, kernel, stride, kernel // 2)
    return nn.Sequential(layer, *norm, nn.ReLU(inplace=True)), after


class Vgg(Network):
    """Thirteen convolutions and three dense layers."""

    def __init__(self, settings: VggSettings, shape: Shape, classes: int) -> None:
        super().__init__(shape)
        channels, rows, cols = shape
        if cols < 2 ** len(STAGES):
            least = 2 ** len(STAGES) * rows // cols
            raise InputError(f"render.size must be at least {least} for this network")
        self.features, depth = nn.Sequential(), 0
        for stage in STAGES:
            for full_width in stage:
                layers, channels = convolution(settings, depth, channels, full_width)
                self.features.extend(layers)
                depth += 1
            self.features.append(nn.MaxPool2d(2))
            rows, cols = rows // 2, cols // 2
        self.head = nn.Sequential(nn.Flatten())
        for before in (channels * rows * cols, settings.hidden):
            self.head.extend(
                [nn.Linear(before, settings.hidden), nn.ReLU(), nn.Dropout(settings.dropout)]
            )
        self.head.append(nn.Linear(settings.hidden, classes))

    def members(self, centred: Tensor) -> list[Tensor]:
        """Return the logits."""
        return [self.head(self.features(centred))]

    @torch.no_grad()
    def initialise(self, images: Tensor) -> None:
        """Prepare to train from scratch, given a sample of training images."""
        super().initialise(images)
        layers = [layer for layer in self.modules() if isinstance(layer, nn.Conv2d | nn.Linear)]
        for layer in layers:
            nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
            assert layer.bias is not None
            layer.bias.zero_()
        # Thirteen random layers without batch norm blur faces into one. Starting each near the
        # identity lets the network begin shallow and deepen as it learns.
        for layer in layers[1:-3]:
            after, before, size, _ = layer.weight.shape
            outputs = torch.arange(after)
            layer.weight.mul_(0.3)[outputs, outputs % before, size // 2, size // 2] += 0.8
        layers[-1].weight.mul_(0.05)
