"""Making probabilities match how often they are right, by temperature scaling (Guo et al. 2017)."""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from fer3dnet.core.arrays import Floats, Indices

# The temperatures tried, as powers of 2.
LOWEST, HIGHEST = -3, 7


def fitted_temperature(logits: Floats, labels: Indices) -> float:
    """Return the divisor of (n, classes) logits under which the (n,) labels are likeliest.

    One more case is taken to be a guess, so that a few right answers do not mean certainty.
    """
    smoothing, classes = 1 / (len(labels) + 1), logits.shape[1]
    targets = (1 - smoothing) * np.eye(classes)[labels] + smoothing / classes

    def cross_entropy(power: float) -> float:
        return -np.sum(targets * log_softmax(logits.astype(np.float64) / 2**power, 1))

    return float(2 ** minimize_scalar(cross_entropy, bounds=(LOWEST, HIGHEST)).x)
