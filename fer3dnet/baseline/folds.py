"""Running a protocol: which subjects do what, and every SVM's answers in every fold."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice, product

import numpy as np

from fer3dnet.baseline.corpus import Corpus, Machine
from fer3dnet.baseline.fusion import Joined
from fer3dnet.baseline.svm import Tuning
from fer3dnet.core.arrays import Floats
from fer3dnet.core.threads import thread_map
from fer3dnet.datasets.splits import Split

LEAST_OUTSIDE = 4  # With fewer untested subjects, a fold's training subjects tune its SVMs.


@dataclass(frozen=True)
class Fold:
    """Who tunes an SVM, who trains it, and who is tested. The last do neither of the others."""

    tune: tuple[str, ...]
    train: tuple[str, ...]
    test: tuple[str, ...]


def outside_subjects(split: Split, subjects: Collection[str], in_folds: bool) -> tuple[str, ...]:
    """Return those who are not tested in a split's round or, if too few, in the split itself."""
    outside = sorted(set(subjects) - {*split.train, *split.val, *split.test})
    enough = in_folds and len(outside) >= LEAST_OUTSIDE
    return tuple(outside if enough else sorted(split.train + split.val))


@dataclass(frozen=True, eq=False)
class Answers:
    """What the SVMs of one kind said.

    Attributes:
        tested: (n, classes) scores of each fold's test scans in turn.
        held_out: For each fold's `tune`, the (corpus, classes) scores of that cross-validation,
            with NaN for other scans.
        final: The SVM that is kept.
    """

    tested: Floats
    held_out: Mapping[tuple[str, ...], Floats]
    final: Machine


def run_folds(
    corpus: Corpus,
    kinds: Sequence[Joined],
    folds: Sequence[Fold],
    final: Collection[str],
    tuning_folds: int,
) -> Mapping[Joined, Answers]:
    """Tune, train and test each kind of SVM, and train one more on the `final` subjects."""
    distances = {joined: corpus.distances(joined) for joined in kinds}

    def tune(task: tuple[Joined, tuple[str, ...]]) -> tuple[Tuning, Floats]:
        joined, subjects = task
        return corpus.tune(distances[joined], corpus.rows(subjects, joined), tuning_folds)

    def train(joined: Joined, subjects: Collection[str], tuners: tuple[str, ...]) -> Machine:
        rows = corpus.rows(subjects, joined)
        return corpus.train(distances[joined], rows, tuned[joined, tuners][0])

    def test(task: tuple[Joined, Fold]) -> Floats:
        joined, fold = task
        machine = train(joined, fold.train, fold.tune)
        return machine.scores(distances[joined][corpus.rows(fold.test)], corpus.classes)

    tasks = list(product(kinds, dict.fromkeys(fold.tune for fold in folds)))
    tuned = dict(zip(tasks, thread_map(tune, tasks, "Tuning SVMs"), strict=True))
    tested = iter(thread_map(test, list(product(kinds, folds)), "Training SVMs"))
    return {
        joined: Answers(
            np.concatenate([*islice(tested, len(folds))]),
            {fold.tune: tuned[joined, fold.tune][1] for fold in folds},
            train(joined, final, folds[0].tune),
        )
        for joined in kinds
    }
