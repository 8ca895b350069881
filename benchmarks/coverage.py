"""`python -m benchmarks.coverage` checks the 95% intervals on experiments whose truth is known.

An answer is right if a sum of normal effects is above zero: of the class, the person, the scan,
the training and luck. So each method's true confusion matrix follows from the normal distribution.
"""

import argparse
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from fer3dnet.core.arrays import Floats, Indices
from fer3dnet.evaluation.intervals import Outcomes, estimate_score, paired_difference
from fer3dnet.evaluation.metrics import SCORES, Score

# A person has one neutral scan and two of each emotion. Happiness is easy, and fear hard.
LABELS = np.array([0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 6, 6])
EASE = np.array([0, -0.3, 0, -0.7, 0.9, -0.3, 0.6])
CLASSES = len(EASE)
# Standard deviations of the effects that methods share, of those of each method, and of luck.
PERSON, SCAN, OWN_PERSON, OWN_SCAN, LUCK = 0.45, 0.7, 0.2, 0.4, 0.4
# A reference that scores about 78%, a method as good, and one about 6 points better.
SKILLS = 0.85, 0.85, 1.1


@dataclass(frozen=True)
class Design:
    """An experiment.

    Attributes:
        people: How many the set has.
        tested: How many of them each seed draws to test on.
        seeds: Of the reference, and of the other methods.
        rounds: How often each seed tests them all.
        folds: How many trainings share a round.
        training_std: Of a training's effect; 0.04 is about one point. One seed cannot show it.
    """

    people: int
    tested: int
    seeds: tuple[int, int] = (1, 1)
    rounds: int = 1
    folds: int = 1
    training_std: float = 0


DESIGNS = {
    "One split, 40 people": Design(40, 40),
    "One split, 10 people": Design(10, 10),
    "One split, 5 people": Design(5, 5),
    "Three seeds, each testing 40 of 100 people": Design(100, 40, (3, 3), training_std=0.04),
    "Three seeds on the same 40 people": Design(40, 40, (3, 3), training_std=0.04),
    "The same, with seeds that do not matter": Design(40, 40, (3, 3)),
    "The same, with seeds 3 points apart": Design(40, 40, (3, 3), training_std=0.12),
    "Three seeds on the same 105 people": Design(105, 105, (3, 3), training_std=0.04),
    "Two seeds on the same 5 people": Design(5, 5, (2, 2), training_std=0.04),
    "Five seeds against three, each 40 of 100": Design(100, 40, (3, 5), training_std=0.04),
    "Ten folds of 60 people": Design(60, 60, folds=10, training_std=0.04),
    "100 rounds of ten folds of 60 people": Design(60, 60, rounds=100, folds=10, training_std=0.04),
}


class Rates(NamedTuple):
    """How often intervals held the true score and difference, and equal methods got p < 0.05."""

    score: float
    difference: float
    false_positives: float


def measured_rates(design: Design, score: Score, experiments: int, seed: int = 0) -> Rates:
    """Run seeded experiments, each on new people."""
    rng, events = np.random.default_rng(seed), []
    truth, _, better_truth = (float(score(true_confusion(design, skill))) for skill in SKILLS)
    for _ in range(experiments):
        reference, equal, better = experiment(design, rng)
        low, high = estimate_score(reference, score).interval
        least, most = paired_difference(better, reference, score).estimate.interval
        p_value = paired_difference(equal, reference, score).p_value
        events.append([low <= truth <= high, least <= better_truth - truth <= most, p_value < 0.05])
    return Rates(*np.mean(events, 0))


def true_confusion(design: Design, skill: float) -> Floats:
    """Return the answers expected of one person. A wrong one names the next class."""
    std = np.linalg.norm([PERSON, SCAN, OWN_PERSON, OWN_SCAN, LUCK, design.training_std])
    right, counts = ndtr((skill + EASE) / std), np.bincount(LABELS)
    said = np.diag(counts * right) + np.roll(np.diag(counts * (1 - right)), 1, 1)
    return np.c_[said, np.zeros(CLASSES)]


def experiment(design: Design, rng: np.random.Generator) -> list[Outcomes]:
    """Draw people, and return each method's answers on them."""

    def effects(of_person: float, of_scan: float) -> Floats:
        shape = design.people, len(LABELS)
        return rng.normal(0, of_person, (design.people, 1)) + rng.normal(0, of_scan, shape)

    shared = EASE[LABELS] + effects(PERSON, SCAN)
    drawn = [rng.permutation(design.people)[: design.tested] for _ in range(max(design.seeds))]
    # (seeds, rounds, tested) people, in the order of their folds.
    tested = rng.permuted(np.repeat(np.array(drawn)[:, None], design.rounds, 1), axis=2)
    return [
        _answers(design, skill + shared + effects(OWN_PERSON, OWN_SCAN), tested[:seeds], rng)
        for skill, seeds in zip(SKILLS, (*design.seeds, design.seeds[1]), strict=True)
    ]


def _answers(design: Design, ease: Floats, tested: Indices, rng: np.random.Generator) -> Outcomes:
    trainings = rng.normal(0, design.training_std, (*tested.shape[:2], design.folds))
    margins = ease[tested] + np.repeat(trainings, design.tested // design.folds, 2)[..., None]
    predicted = np.where(rng.normal(margins, LUCK) > 0, LABELS, (LABELS + 1) % CLASSES)
    people, seeds = tested[..., None], np.arange(len(tested))[:, None, None, None]
    scans = people * len(LABELS) + np.arange(len(LABELS))
    columns = np.broadcast_arrays(scans, people, seeds, LABELS, predicted)
    return Outcomes(*(column.ravel() for column in columns), CLASSES)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.coverage")
    parser.add_argument("--experiments", type=int, default=4000, help="for each design")
    parser.add_argument("--metric", choices=SCORES, default="balanced_accuracy")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    print("| Design | Score covered, % | Difference covered, % | False positives, % |")
    print("| --- | --- | --- | --- |")
    for name, each in DESIGNS.items():
        rates = measured_rates(each, SCORES[options.metric], options.experiments, options.seed)
        print(f"| {name} | {' | '.join(f'{100 * rate:.1f}' for rate in rates)} |", flush=True)
