"""The learning rate over a run."""

import math

from torch.optim import Optimizer
from torch.optim.lr_scheduler import LambdaLR, LRScheduler


def warm_up_cosine(optimizer: Optimizer, total_steps: int, warm_up: float = 0.05) -> LRScheduler:
    """Scale the rate at step t of T by min((t + 1) / (warm_up T), (1 + cos(pi t / T)) / 2).

    The decay is that of Loshchilov and Hutter (2017), without restarts.
    """
    rising = max(1, warm_up * total_steps)
    return LambdaLR(
        optimizer,
        lambda step: min((step + 1) / rising, (1 + math.cos(math.pi * step / total_steps)) / 2),
    )
