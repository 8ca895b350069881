"""RBF support vector machines on squared distances that were computed once."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from sklearn import config_context
from sklearn.svm import SVC

from fer3dnet.core.arrays import Floats, Indices

PENALTIES = (4.0, 16.0, 64.0)
# Gamma, times the mean squared distance among the training scans.
NARROWNESS = (0.125, 0.5, 2.0)
SLOPES = 2 ** np.linspace(-1, 4, 11)


@dataclass(frozen=True)
class Tuning:
    """An SVM's C and gamma, and the slope with which its margins become pairwise chances."""

    penalty: float
    gamma: float
    slope: float


@dataclass(frozen=True, eq=False)
class Svm:
    """One machine for each pair of classes, as plain arrays.

    Attributes:
        weights: (training scans, pairs) on the kernel's values; positive for a pair's first class.
        offsets: (pairs,).
        known: The classes that it was trained on.
    """

    weights: Floats
    offsets: Floats
    known: Indices

    def margins(self, kernel: Floats) -> Floats:
        """Return the (n, pairs) decision values, given the (n, training scans) kernel."""
        return kernel @ self.weights + self.offsets

    def chances(self, margins: Floats, slope: float, classes: int) -> Floats:
        """Couple pairwise chances into (n, classes) scores that sum to 1 (Price et al., 1995)."""
        first, second = np.triu_indices(len(self.known), 1)
        odds = np.zeros((len(margins), len(self.known), len(self.known)))
        odds[:, second, first] = np.exp(np.clip(slope * margins, -30, 30))
        odds[:, first, second] = 1 / odds[:, second, first]
        scores = np.zeros((len(margins), classes))
        scores[:, self.known] = 1 / (1 + odds.sum(2))
        return scores / scores.sum(1, keepdims=True)


def squared_distances(first: Floats, second: Floats) -> Floats:
    """Return the (n, m) squared distances between two sets of vectors."""
    first, second = np.asarray(first, np.float32), np.asarray(second, np.float32)
    lengths = np.einsum("ij,ij->i", first, first)[:, None] + np.einsum("ij,ij->i", second, second)
    return np.maximum(lengths - 2 * (first @ second.T), 0)


def fit_svm(kernel: Floats, labels: Indices, penalty: float) -> Svm:
    """Train on an (n, n) kernel. Every class counts alike, however many scans it has."""
    with config_context(assume_finite=True, skip_parameter_validation=True):
        fitted = SVC(C=penalty, kernel="precomputed", class_weight="balanced").fit(kernel, labels)
    count = len(fitted.classes_)
    owners = np.repeat(np.arange(count), fitted.n_support_)
    weights = np.zeros((len(labels), count * (count - 1) // 2))
    for pair, (first, second) in enumerate(combinations(range(count), 2)):
        for own, row in ((first, second - 1), (second, first)):
            weights[fitted.support_[owners == own], pair] = fitted.dual_coef_[row, owners == own]
    sign = -1 if count == 2 else 1  # scikit-learn turns a single pair round.
    return Svm(sign * weights, sign * fitted.intercept_, fitted.classes_)


def tune_svm(
    distances: Floats, labels: Indices, subjects: Sequence[str], classes: int, folds: int
) -> tuple[Tuning, Floats]:
    """Search a grid by cross-validation over subjects.

    Returns:
        The settings with the best balanced accuracy, and their (n, classes) held-out scores.
    """
    fold_of = np.unique(subjects, return_inverse=True)[1] % folds
    held_out = [fold_of == fold for fold in np.unique(fold_of)]
    fair = 1 / np.bincount(labels)[labels]
    best: tuple[float, Tuning, Floats] | None = None
    for narrowness in NARROWNESS:
        gamma = narrowness / float(distances.mean())
        kernel = np.exp(-gamma * distances, dtype=np.float64)
        scores = np.empty((len(PENALTIES), len(SLOPES), len(labels), classes))
        for held in held_out:
            among, toward = kernel[~held][:, ~held], kernel[held][:, ~held]
            for at, penalty in enumerate(PENALTIES):
                svm = fit_svm(among, labels[~held], penalty)
                margins = svm.margins(toward)
                scores[at][:, held] = [svm.chances(margins, slope, classes) for slope in SLOPES]
        for penalty, each in zip(PENALTIES, scores, strict=True):
            likeliest = (np.log(each[:, np.arange(len(labels)), labels] + 1e-9) @ fair).argmax()
            right = float((each[likeliest].argmax(1) == labels) @ fair)
            if not best or right > best[0]:
                best = right, Tuning(penalty, gamma, float(SLOPES[likeliest])), each[likeliest]
    assert best
    return best[1:]
