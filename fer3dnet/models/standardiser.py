"""Bringing inputs to zero mean and unit variance."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

# Beside its difference from a reference, the face itself says mostly who the person is. At full
# weight, a small network cannot learn to ignore it with a reference and to use it without.
FACE_BESIDE_REFERENCE = 0.15


class Standardiser(nn.Module):
    """Takes off each value's mean, and divides by its channel's standard deviation."""

    mean: Tensor
    std: Tensor

    def __init__(self, shape: Sequence[int], references: bool = False) -> None:
        """Take inputs of a (channels, *grid) shape, with `references` as `Encoder.joined` gives."""
        super().__init__()
        self.references = references
        self.register_buffer("mean", torch.zeros(*shape))
        self.register_buffer("std", torch.ones(shape[0], *[1] * (len(shape) - 1)))

    def fit(self, inputs: Tensor) -> None:
        """Measure a sample of (B, channels, *grid) inputs."""
        self.mean.copy_(inputs.mean(0))
        stds = (inputs - self.mean).transpose(0, 1).flatten(1).std(1)
        self.std.copy_(stds.clamp(min=1e-4).view_as(self.std))

    def forward(self, inputs: Tensor) -> Tensor:
        """Return the standardised inputs."""
        standard = torch.addcmul(-self.mean / self.std, inputs, 1 / self.std)
        if not self.references:
            return standard
        present, (face, difference) = inputs[:, -1:], standard[:, :-1].chunk(2, 1)
        weight = 1 - (1 - FACE_BESIDE_REFERENCE) * present
        return torch.cat([weight * face, present * difference, present], 1)
