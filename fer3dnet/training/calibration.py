"""Making a network's probabilities match how often it is right."""

import torch
from torch import Tensor
from torch.nn import functional


def fitted_temperature(logits: Tensor, labels: Tensor) -> float:
    """Return the divisor of (n, classes) logits under which the labels are likeliest.

    One more case is taken to be a guess, so that a few right answers do not mean certainty.
    """
    doubt, candidates = 1 / (len(labels) + 1), 2 ** torch.linspace(-3, 4, 141)
    losses = [
        functional.cross_entropy(logits / t, labels, label_smoothing=doubt) for t in candidates
    ]
    return float(candidates[torch.stack(losses).argmin()])
