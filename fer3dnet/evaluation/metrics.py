"""Scores of a classifier.

A confusion matrix is (..., classes, classes + 1): rows are the true class, and columns are what
was said. The last column counts the scans that failed, which are wrong answers like any other.
"""

from collections.abc import Callable

import numpy as np

from fer3dnet.core.arrays import Array, Floats, Indices

Score = Callable[[Array], Floats]

CALIBRATION_BINS = 15


def confusion_matrix(labels: Indices, predicted: Indices, classes: int) -> Indices:
    """Count (n,) answers. A scan that failed is `predicted` as the number of classes."""
    cells = np.bincount(labels * (classes + 1) + predicted, minlength=classes * (classes + 1))
    return cells.reshape(classes, classes + 1)


def accuracy(confusion: Array) -> Floats:
    """Return the share of answers that are right."""
    return _share(_hits(confusion).sum(-1), confusion.sum((-2, -1)))


def balanced_accuracy(confusion: Array) -> Floats:
    """Return the mean recall of the classes that occur."""
    return _class_mean(_share(_hits(confusion), confusion.sum(-1)), confusion)


def macro_f1(confusion: Array) -> Floats:
    """Return the mean F1 of the classes that occur.

    A failure is shared among the wrong classes, or failing would cost less than being wrong.
    """
    failed, classes = confusion[..., -1], (confusion.sum(-1) > 0).sum(-1, keepdims=True)
    others = _share(failed.sum(-1, keepdims=True) - failed, classes - 1)
    said = confusion[..., :-1].sum(-2) + others
    return _class_mean(_share(2 * _hits(confusion), confusion.sum(-1) + said), confusion)


SCORES: dict[str, Score] = {
    "accuracy": accuracy,
    "balanced_accuracy": balanced_accuracy,
    "macro_f1": macro_f1,
}


def calibration_error(confidence: Floats, right: Array) -> float:
    """Return the mean gap between (n,) confidence and accuracy, over equal bins of confidence."""
    bins = np.minimum(confidence * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)
    return float(np.abs(np.bincount(bins, right - confidence)).sum() / max(1, len(right)))


def _hits(confusion: Array) -> Array:
    return confusion.diagonal(0, -2, -1)


def _share(part: Array, whole: Array) -> Floats:
    return part / np.where(whole > 0, whole, 1)


def _class_mean(values: Floats, confusion: Array) -> Floats:
    return _share(values.sum(-1), (confusion.sum(-1) > 0).sum(-1))
