import numpy as np
from scipy.special import log_softmax

from fer3dnet.core.emotions import EMOTIONS


def best_temperature(rows):
    """Search for the temperature that rows of predictions.csv still lack, with one more guess."""
    logits = np.log([[max(float(row[emotion]), 1e-7) for emotion in EMOTIONS] for row in rows])
    targets = len(rows) * np.eye(7)[[EMOTIONS.index(row["truth"]) for row in rows]] + 1 / 7
    return max(
        2 ** np.linspace(-3, 3, 241), key=lambda t: np.sum(targets * log_softmax(logits / t, 1))
    )
