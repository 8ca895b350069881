"""Tuning, training and testing SVMs on parts of one set of described scans."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from fer3dnet.baseline.fusion import (
    LENGTHS,
    Descriptor,
    Joined,
    Method,
    calibrated,
    fused,
    needs_texture,
)
from fer3dnet.baseline.svm import Svm, Tuning, fit_svm, squared_distances, tune_svm
from fer3dnet.core.arrays import Array, Floats, Indices, Mask
from fer3dnet.core.errors import InputError


def stacked(described: Sequence[Mapping[str, Array]], name: Descriptor) -> Floats:
    """Return one descriptor of every scan as rows, which are zero where a scan lacks it."""
    blank = np.zeros(LENGTHS[name], np.float16)
    return np.array([each.get(name, blank) for each in described])


def _textured(described: Sequence[Mapping[str, Array]]) -> Mask:
    return np.array(["sift" in each for each in described])


@dataclass(frozen=True, eq=False)
class Machine:
    """A trained SVM, its settings, and the rows of the scans that it was trained on."""

    svm: Svm
    tuning: Tuning
    rows: Indices

    def scores(self, distances: Floats, classes: int) -> Floats:
        """Return (n, classes) uncalibrated probabilities, given (n, all rows) squared distances."""
        margins = self.svm.margins(np.exp(-self.tuning.gamma * distances[:, self.rows]))
        return self.svm.probabilities(margins, self.tuning.slope, classes)


@dataclass(frozen=True, eq=False)
class Classifier:
    """A method's SVMs.

    Attributes:
        vectors: The (rows, values) descriptors of the scans that they learnt from.
        temperatures: (2,) that calibrate the scores of scans with a texture, and without.
    """

    method: Method
    machines: Mapping[Joined, Machine]
    vectors: Mapping[Descriptor, Floats]
    temperatures: Floats

    def probabilities(
        self, described: Sequence[Mapping[str, Array]], classes: int, network: Floats | None
    ) -> Floats:
        """Return the (n, classes) probabilities of new scans."""

        @cache
        def distances(name: Descriptor) -> Floats:
            return squared_distances(stacked(described, name), self.vectors[name])

        def of(joined: Joined) -> Floats:
            return self.machines[joined].scores(np.sum([*map(distances, joined)], 0), classes)

        textured = _textured(described)
        return calibrated(fused(self.method, of, textured, network), textured, self.temperatures)


class Corpus:
    """Labelled scans, as the squared distances between their descriptors."""

    def __init__(
        self,
        described: Sequence[Mapping[str, Array]],
        descriptors: Collection[Descriptor],
        labels: Indices,
        subjects: Sequence[str],
        classes: int,
    ) -> None:
        self.labels, self.subjects, self.classes = labels, np.array(subjects), classes
        self.textured = _textured(described)
        self._distances = {}
        for name in descriptors:
            vectors = stacked(described, name).astype(np.float32)
            self._distances[name] = squared_distances(vectors, vectors)

    def rows(self, subjects: Collection[str], joined: Joined = ()) -> Indices:
        """Return the scans of some subjects that have all the `joined` descriptors."""
        usable = self.textured if needs_texture(joined) else True
        return np.flatnonzero(np.isin(self.subjects, list(subjects)) & usable)

    def distances(self, joined: Joined) -> Floats:
        """Return the (n, n) squared distances, which add up when vectors are joined."""
        return np.sum([self._distances[name] for name in joined], 0)

    def tune(self, distances: Floats, rows: Indices, folds: int) -> tuple[Tuning, Floats]:
        """Choose an SVM's settings on some scans. Also returns (n, classes) held-out scores."""
        people = self.subjects[rows].tolist()
        scores = np.full((len(self.labels), self.classes), np.nan)
        try:
            tuning, scores[rows] = tune_svm(
                distances[np.ix_(rows, rows)], self.labels[rows], people, self.classes, folds
            )
        except ValueError:
            raise InputError(
                f"{len(rows)} scans of {len(set(people))} subjects are too few to tune an SVM on"
            ) from None
        return tuning, scores

    def train(self, distances: Floats, rows: Indices, tuning: Tuning) -> Machine:
        """Train an SVM on some scans."""
        kernel = np.exp(-tuning.gamma * distances.take(rows, 0).take(rows, 1)).astype(np.float64)
        return Machine(fit_svm(kernel, self.labels[rows], tuning.C), tuning, rows)
