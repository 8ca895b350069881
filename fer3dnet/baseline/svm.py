"""RBF support vector machines on squared distances that were computed once.

The kernel is K(u, v) = exp(-gamma |u - v|²), and C and gamma are tuned by cross-validation,
as in section 5.2 of Li et al. (2015), who give no grid.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from sklearn import config_context
from sklearn.svm import SVC

from fer3dnet.core.arrays import Floats, Indices

C_GRID = (4.0, 16.0, 64.0)
# Divided by the mean squared distance among the scans, so that one grid suits every descriptor.
GAMMA_GRID = (0.125, 0.5, 2.0)
SLOPE_GRID = 2 ** np.linspace(-1, 4, 11)


@dataclass(frozen=True)
class Tuning:
    """An SVM's C and gamma, and the slope of the sigmoid that makes its margins probabilities."""

    C: float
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

    def probabilities(self, margins: Floats, slope: float, classes: int) -> Floats:
        """Couple (n, pairs) margins into (n, classes) probabilities (Price et al. 1995).

        With r_ij = sigmoid(slope margin_ij) for class i against j, p_i is proportional to
        1 / (1 + sum over j of r_ji / r_ij). A class that it was not trained on gets 0.
        """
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


def fit_svm(kernel: Floats, labels: Indices, c: float) -> Svm:
    """Train on an (n, n) kernel. Every class counts alike, however many scans it has."""
    with config_context(assume_finite=True, skip_parameter_validation=True):
        fitted = SVC(C=c, kernel="precomputed", class_weight="balanced").fit(kernel, labels)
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
        The C and gamma of the best balanced accuracy, with the slope of the greatest likelihood,
        and their (n, classes) held-out probabilities.
    """
    fold_of = np.unique(subjects, return_inverse=True)[1] % folds
    held_out = [fold_of == fold for fold in np.unique(fold_of)]
    balance = 1 / np.bincount(labels)[labels]
    best: tuple[float, Tuning, Floats] | None = None
    for relative_gamma in GAMMA_GRID:
        gamma = relative_gamma / float(distances.mean())
        kernel = np.exp(-gamma * distances, dtype=np.float64)
        scores = np.empty((len(C_GRID), len(SLOPE_GRID), len(labels), classes))
        for held in held_out:
            train_kernel, test_kernel = kernel[~held][:, ~held], kernel[held][:, ~held]
            for at, c in enumerate(C_GRID):
                svm = fit_svm(train_kernel, labels[~held], c)
                margins = svm.margins(test_kernel)
                scores[at][:, held] = [svm.probabilities(margins, s, classes) for s in SLOPE_GRID]
        for c, each in zip(C_GRID, scores, strict=True):
            of_truth = each[:, np.arange(len(labels)), labels]
            likeliest = (np.log(of_truth + 1e-9) @ balance).argmax()
            right = float((each[likeliest].argmax(1) == labels) @ balance)
            if not best or right > best[0]:
                best = right, Tuning(c, gamma, float(SLOPE_GRID[likeliest])), each[likeliest]
    assert best
    return best[1:]
