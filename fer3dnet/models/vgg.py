"""VGG-16 (Simonyan and Zisserman 2015) with large kernels in its first layers (Khan and Gilani)."""

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from fer3dnet.core.errors import InputError
from fer3dnet.core.parts import part
from fer3dnet.models.layers import ConvNet, Dropout, KernelSize, LayerCount, image_shape, pooling

# The channels of each convolution, at full width. A 2 x 2 max pool ends each stage.
STAGES = ((64, 64), (128, 128), (256, 256, 256), (512, 512, 512), (512, 512, 512))


@part
class VGG(ConvNet):
    """Thirteen convolutions and three dense layers."""

    kernel_size: KernelSize = 7
    large_layers: LayerCount = 2
    hidden: PositiveInt = 256
    batch_norm: bool = False
    dropout: Dropout = 0.5

    def __post_init__(self) -> None:
        nn.Module.__init__(self)
        channels, rows, cols = image_shape(self.input_shape)
        if cols < 2 ** len(STAGES):
            least = 2 ** len(STAGES) * rows // cols
            raise InputError(f"render.size must be at least {least} for this network")
        self.features, depth = nn.Sequential(), 0
        for stage in STAGES:
            for full_width in stage:
                layers, channels = self.convolution(depth, channels, full_width)
                self.features.extend(layers)
                depth += 1
            self.features.append(pooling(nn.MaxPool2d, 2, rows, cols))
            rows, cols = rows // 2, cols // 2
        self.head = nn.Sequential(nn.Flatten())
        for before in (channels * rows * cols, self.hidden):
            self.head.extend([nn.Linear(before, self.hidden), nn.ReLU(), nn.Dropout(self.dropout)])
        self.head.append(nn.Linear(self.hidden, self.num_classes))
        self._initialise()
        self.to(memory_format=torch.channels_last)

    def forward(self, images: Tensor) -> Tensor:
        """Return the (B, classes) logits."""
        return self.head(self.features(images.contiguous(memory_format=torch.channels_last)))

    @torch.no_grad()
    def _initialise(self) -> None:
        layers = [layer for layer in self.modules() if isinstance(layer, nn.Conv2d | nn.Linear)]
        for layer in layers:
            nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
            assert layer.bias is not None
            layer.bias.zero_()
        # Thirteen random layers without batch norm blur faces into one. Starting each near the
        # identity lets the network begin shallow and deepen as it learns. 0.3² + 0.8² keeps
        # about the variance that ReLU lets through, and small first logits keep the loss sane.
        for layer in layers[1:-3]:
            after, before, size, _ = layer.weight.shape
            outputs = torch.arange(after)
            layer.weight.mul_(0.3)[outputs, outputs % before, size // 2, size // 2] += 0.8
        layers[-1].weight.mul_(0.05)
