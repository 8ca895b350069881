"""The losses of the two recipes."""

import math
from collections.abc import Callable
from typing import Literal

import torch
from torch import Tensor, nn

# From (B, classes) logits and (B,) labels to their mean loss.
Loss = Callable[[Tensor, Tensor], Tensor]


def named_loss(name: Literal["binary", "cross_entropy"], label_smoothing: float = 0) -> Loss:
    """Return the loss that `training.loss` names."""
    if name == "binary":
        return binary_cross_entropy_after_softmax
    return nn.CrossEntropyLoss(label_smoothing=label_smoothing)


def binary_cross_entropy_after_softmax(logits: Tensor, labels: Tensor) -> Tensor:
    """Khan and Gilani's loss: the mean over classes of -y log p - (1 - y) log(1 - p).

    It works from the logits, so that it stays finite when a probability rounds to 1.
    """
    log_probabilities = logits.log_softmax(1)
    own = torch.eye(logits.shape[1], dtype=torch.bool, device=logits.device)
    log_others = log_probabilities[:, None].masked_fill(own, -math.inf).logsumexp(2)
    return -torch.where(own[labels], log_probabilities, log_others).mean()
