"""What every network shares."""

import torch
from torch import Tensor, nn

# The channels, rows and columns of an input.
Shape = tuple[int, int, int]


class Network(nn.Module):
    """Maps (B, channels, rows, cols) images to (B, classes) logits."""

    mean: Tensor
    spread: Tensor

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(shape))
        self.register_buffer("spread", torch.ones(shape[0], 1, 1))

    def forward(self, images: Tensor) -> Tensor:
        """Classify images."""
        return self.opinions(images).mean(0)

    def opinions(self, images: Tensor) -> Tensor:
        """Return the (members, B, classes) logits of parts that each learn to answer alone."""
        centred = ((images - self.mean) / self.spread).contiguous(memory_format=torch.channels_last)
        return torch.stack(self.members(centred))

    def members(self, centred: Tensor) -> list[Tensor]:
        """Return each member's logits, given images of zero mean and unit spread."""
        raise NotImplementedError

    @torch.no_grad()
    def initialise(self, images: Tensor) -> None:
        """Prepare to train, given a sample of training images."""
        self.mean.copy_(images.mean(0))
        self.spread.copy_((images - self.mean).std((0, 2, 3))[:, None, None].clamp(min=1e-4))
