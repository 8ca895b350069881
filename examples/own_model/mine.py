"""A model and a loss of one's own. The files in conf/ make them choices of `fer3dnet train`."""

import math

from torch import Tensor, nn


class Tiny(nn.Module):
    """Two layers. fer3dnet supplies `input_shape` and `num_classes`, and the config the rest."""

    def __init__(self, input_shape: tuple[int, ...], num_classes: int, hidden: int = 64) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Flatten(),
            nn.Linear(math.prod(input_shape), hidden),
            nn.BatchNorm1d(hidden),
            nn.ReLU(),
            nn.Linear(hidden, num_classes),
        )

    def forward(self, inputs: Tensor) -> Tensor:
        """Map (B, *input_shape) inputs to (B, num_classes) logits."""
        return self.layers(inputs)


class FocalLoss(nn.Module):
    """-(1 - p)^gamma log p, where p is the true class's probability (Lin et al. 2017).

    The greater gamma is, the less the easy faces count. At 0 it is cross-entropy.
    """

    def __init__(self, gamma: float = 2.0) -> None:
        super().__init__()
        self.gamma = gamma

    def forward(self, logits: Tensor, labels: Tensor) -> Tensor:
        """Return the mean loss of (B, classes) logits, given the (B,) true classes."""
        log_p = -nn.functional.cross_entropy(logits, labels, reduction="none")
        return -((1 - log_p.exp()) ** self.gamma * log_p).mean()
