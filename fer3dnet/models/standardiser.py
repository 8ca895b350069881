"""Bringing inputs to zero mean and unit variance."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn


class Standardiser(nn.Module):
    """Takes off each value's mean, and divides by its channel's standard deviation."""

    mean: Tensor
    std: Tensor

    def __init__(self, shape: Sequence[int]) -> None:
        """Leave inputs of a (channels, *grid) shape as they are, until it is fitted."""
        super().__init__()
        self.register_buffer("mean", torch.zeros(*shape))
        self.register_buffer("std", torch.ones(shape[0], *[1] * (len(shape) - 1)))

    def fit(self, inputs: Tensor) -> None:
        """Measure a sample of (B, channels, *grid) inputs."""
        self.mean.copy_(inputs.mean(0))
        stds = (inputs - self.mean).transpose(0, 1).flatten(1).std(1)
        self.std.copy_(stds.clamp(min=1e-4).view_as(self.std))

    def forward(self, inputs: Tensor) -> Tensor:
        """Return the standardised inputs."""
        return (inputs - self.mean) / self.std
