"""A small network for faces in correspondence, made of two that vote."""

import torch
from torch import Tensor, nn

from fer3dnet.core.parts import part
from fer3dnet.models.layers import ConvNet, bottleneck_head, image_shape, pooling

# The channels at full width and the stride of each convolution.
LAYERS = ((96, 1), (192, 2), (192, 1), (384, 2))
MOST_ROWS = 12  # Finer feature maps are pooled, so that the head does not grow with the input.


@part
class Compact(ConvNet):
    """One member weighs every pixel directly, and the other looks through convolutions.

    Where pixels correspond, the first needs few people to learn from. The second can find
    wrinkles that lie in different places on each of them.
    """

    def __post_init__(self) -> None:
        nn.Module.__init__(self)
        channels, rows, cols = image_shape(self.input_shape)
        head = self.hidden, self.num_classes, self.batch_norm, self.dropout
        self.direct = bottleneck_head(channels * rows * cols, *head)
        self.convolved = nn.Sequential()
        for depth, (full_width, stride) in enumerate(LAYERS):
            layers, channels = self.convolution(depth, channels, full_width, stride)
            self.convolved.extend(layers)
            rows, cols = -(-rows // stride), -(-cols // stride)
        pool = -(-rows // MOST_ROWS)
        self.convolved.append(
            pooling(nn.AvgPool2d, pool, rows, cols) if pool > 1 else nn.Identity()
        )
        self.convolved.append(bottleneck_head(channels * (rows // pool) * (cols // pool), *head))
        self.to(memory_format=torch.channels_last)

    def forward(self, images: Tensor) -> Tensor:
        """Return the (B, classes) mean of the members' logits."""
        return self.member_logits(images).mean(0)

    def member_logits(self, images: Tensor) -> Tensor:
        """Return (2, B, classes) logits, so that each member can be taught to answer alone."""
        images = images.contiguous(memory_format=torch.channels_last)
        return torch.stack([self.direct(images.permute(0, 2, 3, 1)), self.convolved(images)])
