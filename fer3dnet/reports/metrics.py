"""Scores of a classifier, and how sure they are."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fer3dnet.core.arrays import Floats, Indices

CALIBRATION_BINS = 15
RESAMPLES = 2000


def confusion_matrix(labels: Indices, predicted: Indices, classes: int) -> Indices:
    """Count cases by true class (rows) and predicted class (columns)."""
    return np.bincount(labels * classes + predicted, minlength=classes**2).reshape(classes, classes)


def accuracy(confusion: Indices) -> Floats:
    """Return the share of cases that are right, for (..., classes, classes) counts."""
    return _hits(confusion).sum(-1) / confusion.sum((-2, -1))


def balanced_accuracy(confusion: Indices) -> Floats:
    """Return the mean recall of the classes that occur."""
    return _mean_share(_hits(confusion), confusion.sum(-1), confusion)


def macro_f1(confusion: Indices) -> Floats:
    """Return the mean F1 of the classes that occur."""
    return _mean_share(2 * _hits(confusion), confusion.sum(-1) + confusion.sum(-2), confusion)


SCORES: dict[str, Callable[[Indices], Floats]] = {
    "accuracy": accuracy,
    "balanced_accuracy": balanced_accuracy,
    "macro_f1": macro_f1,
}


def calibration_error(labels: Indices, probabilities: Floats) -> float:
    """Return the mean gap between confidence and accuracy, over equal bins of confidence."""
    confidence, right = probabilities.max(1), probabilities.argmax(1) == labels
    bins = np.minimum(confidence * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)
    return float(np.abs(np.bincount(bins, right - confidence)).sum() / len(labels))


def resampled_confusions(
    labels: Indices, predicted: Indices, subjects: Sequence[str], classes: int
) -> Indices:
    """Return (RESAMPLES, classes, classes) counts, drawing whole subjects with replacement.

    One person's scans tend to be right or wrong together, so drawing scans would overstate
    how sure a score is.
    """
    names, owners = np.unique(subjects, return_inverse=True)
    each = np.zeros((len(names), classes, classes), np.int64)
    np.add.at(each, (owners, labels, predicted), 1)
    equal = np.full(len(names), 1 / len(names))
    return np.tensordot(np.random.default_rng(0).multinomial(len(names), equal, RESAMPLES), each, 1)


def score(
    labels: Indices,
    probabilities: Floats,
    subjects: Sequence[str | None],
    levels: Sequence[int | None],
    classes: Sequence[str],
) -> dict[str, Any]:
    """Return every metric as plain values. Intervals need two or more named subjects."""
    predicted = probabilities.argmax(1)
    confusion, right = confusion_matrix(labels, predicted, len(classes)), predicted == labels
    named, intervals = [subject for subject in subjects if subject], None
    if len(named) == len(subjects) and len(set(named)) > 1:
        drawn = resampled_confusions(labels, predicted, named, len(classes))
        intervals = {k: np.quantile(f(drawn), [0.025, 0.975]).tolist() for k, f in SCORES.items()}
    return {
        **{name: float(function(confusion)) for name, function in SCORES.items()},
        "calibration_error": calibration_error(labels, probabilities),
        "intervals": intervals,
        "count": len(labels),
        "subjects": len(set(named)),
        "recall": {
            classes[label]: float(right[labels == label].mean()) for label in np.unique(labels)
        },
        "recall_by_level": {
            str(level): float(right[np.array(levels) == level].mean())
            for level in sorted({level for level in levels if level is not None})
        },
        "confusion": confusion.tolist(),
    }


def _hits(confusion: Indices) -> Indices:
    return confusion.diagonal(0, -2, -1)


def _mean_share(parts: Indices, wholes: Indices, confusion: Indices) -> Floats:
    return (parts / np.maximum(wholes, 1)).sum(-1) / (confusion.sum(-1) > 0).sum(-1)
