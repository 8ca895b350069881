"""VGG-16 with large kernels in its first layers."""

import torch
from pydantic import Field, PositiveInt, field_validator
from torch import Tensor, nn

from fer3dnet.core.errors import InputError
from fer3dnet.core.settings import Settings

# The channels of each convolution, at full width. A 2 x 2 max pool ends each stage.
STAGES = ((64, 64), (128, 128), (256, 256, 256), (512, 512, 512), (512, 512, 512))


class ModelSettings(Settings):
    """The network. conf/model explains each setting."""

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


def feature_side(size: int) -> int:
    """Return how many cells a side the pools leave of an image, refusing one that is too small."""
    if size < 2 ** len(STAGES):
        raise InputError(f"render.size must be at least {2 ** len(STAGES)} for this network")
    return size >> len(STAGES)


class Vgg(nn.Module):
    """Maps (B, 3, size, size) images in [0, 1] to (B, classes) logits."""

    mean: Tensor
    spread: Tensor

    def __init__(self, settings: ModelSettings, size: int, classes: int) -> None:
        super().__init__()
        side = feature_side(size)
        self.register_buffer("mean", torch.zeros(3, size, size))
        self.register_buffer("spread", torch.ones(3, 1, 1))
        self.features, channels, depth = nn.Sequential(), 3, 0
        for stage in STAGES:
            for full_width in stage:
                kernel = settings.kernel_size if depth < settings.large_layers else 3
                before, channels = channels, max(1, round(full_width * settings.width))
                self.features.append(nn.Conv2d(before, channels, kernel, padding=kernel // 2))
                if settings.batch_norm:
                    self.features.append(nn.BatchNorm2d(channels))
                self.features.append(nn.ReLU(inplace=True))
                depth += 1
            self.features.append(nn.MaxPool2d(2))
        self.head = nn.Sequential(nn.Flatten())
        for before in (channels * side * side, settings.hidden):
            self.head.extend(
                [nn.Linear(before, settings.hidden), nn.ReLU(), nn.Dropout(settings.dropout)]
            )
        self.head.append(nn.Linear(settings.hidden, classes))

    def forward(self, images: Tensor) -> Tensor:
        """Classify images."""
        centred = ((images - self.mean) / self.spread).contiguous(memory_format=torch.channels_last)
        return self.head(self.features(centred))

    @torch.no_grad()
    def initialise(self, images: Tensor) -> None:
        """Prepare to train from scratch, given a sample of training images."""
        self.mean.copy_(images.mean(0))
        self.spread.copy_((images - self.mean).std((0, 2, 3))[:, None, None].clamp(min=1e-4))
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
