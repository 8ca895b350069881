"""How sure a score is, or a difference of two: a jackknife over people, and over seeds.

One person's answers are right or wrong together, in every fold and round, so people are the
independent samples. docs/statistics.md gives the equations.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from fer3dnet.core.arrays import Floats, Indices
from fer3dnet.evaluation.metrics import Score

CONFIDENCE = 0.95


@dataclass(frozen=True, eq=False)
class Outcomes:
    """A method's answers. Scans, people and seeds are numbered from 0.

    Attributes:
        scans: (n,) what each answer is about. A scan may be asked about many times.
        people: (n,) who it shows, or -1 if that is unknown.
        seeds: (n,) which repeat of the whole experiment gave it. Folds and rounds share one.
        labels: (n,) the true class.
        predicted: (n,) the class that was said, or `classes` if the scan failed.
        classes: How many there are.
    """

    scans: Indices
    people: Indices
    seeds: Indices
    labels: Indices
    predicted: Indices
    classes: int


class Estimate(NamedTuple):
    """A value and its 95% interval, which needs two or more named people."""

    value: float
    interval: tuple[float, float] | None = None


class Difference(NamedTuple):
    """One method's score less another's on the same `scans`, and the two-sided p-value of 0."""

    estimate: Estimate
    p_value: float | None
    scans: int


def estimate_score(outcomes: Outcomes, score: Score) -> Estimate:
    """Score all answers together. The interval is Wilson's, for the sample size they are worth."""
    weights = np.ones(len(outcomes.scans))
    scores, seed_effects = _jackknife(outcomes, score, outcomes.people, weights)
    value, scans = float(scores[-1]), len(np.flatnonzero(np.bincount(outcomes.scans)))
    if not _has_people(outcomes.people):
        return Estimate(value)
    variance, freedom = _variance(scores, seed_effects, scans)
    share = np.clip(value, 1 / scans, 1 - 1 / scans)
    # t² / n in Wilson's formula, where n = share (1 - share) / variance.
    pull = _quantile(freedom) ** 2 * variance / (share * (1 - share))
    reach = np.sqrt(pull * value * (1 - value) + pull**2 / 4)
    low, high = np.clip((value + pull / 2 + np.array([-reach, reach])) / (1 + pull), 0, 1).tolist()
    return Estimate(value, (low, high))


def paired_difference(outcomes: Outcomes, reference: Outcomes, score: Score) -> Difference | None:
    """Subtract the reference's score on the scans that both were asked about, if there are any.

    Each scan weighs the same on both sides: the smaller of its two numbers of answers.
    """
    both = outcomes, reference
    asked = [np.bincount(o.scans, minlength=1 + max(e.scans.max() for e in both)) for o in both]
    weights = np.minimum(*asked)
    if not (scans := len(np.flatnonzero(weights))):
        return None
    owners = np.full(len(weights), -1)
    for each in both:  # Two runs may name one person differently, or only one may name them.
        owners[each.scans] = np.where(each.people < 0, owners[each.scans], each.people)
    seeds = 1 + max(each.seeds.max() for each in both)
    (ours, our_seeds), (theirs, their_seeds) = (
        _jackknife(each, score, owners[each.scans], (weights / own.clip(1))[each.scans], seeds)
        for each, own in zip(both, asked, strict=True)
    )
    value = float(ours[-1] - theirs[-1])
    if not _has_people(owners[weights > 0]):
        return Difference(Estimate(value), None, scans)
    variance, freedom = _variance(ours - theirs, our_seeds - their_seeds, scans)
    error = float(np.sqrt(variance))
    low, high = np.clip(value + _quantile(freedom) * np.array([-error, error]), -1, 1).tolist()
    p_value = float(2 * stdtr(freedom, -abs(value) / error))
    return Difference(Estimate(value, (low, high)), p_value, scans)


def _jackknife(
    outcomes: Outcomes, score: Score, people: Indices, weights: Floats, seeds: int = 0
) -> tuple[Floats, Floats]:
    """Leave out each of the answers' (n,) `people` in turn, and last no one.

    Returns:
        The (people + 1,) scores, and with each the (people + 1, seeds) effects of leaving out a
        seed too, whose squares sum to the jackknife's variance over seeds.
    """
    used, classes = weights > 0, outcomes.classes
    owners = np.unique(people[used], return_inverse=True)[1]
    shape = owners.max() + 2, max(seeds, outcomes.seeds.max() + 1) + 1, classes, classes + 1
    places = owners, outcomes.seeds[used], outcomes.labels[used], outcomes.predicted[used]
    # The last person and the last seed have no answers, so leaving them out leaves out nothing.
    counts = np.bincount(np.ravel_multi_index(places, shape), weights[used], np.prod(shape))
    counts = counts.reshape(shape)
    kept = counts.sum((0, 1)) - counts.sum(0) - counts.sum(1, keepdims=True) + counts
    scores = score(kept.round(9))  # A class that was left out whole must count exactly nothing.
    present = counts.any((0, 2, 3))
    centred = scores - scores[:, present].mean(1, keepdims=True)
    return scores[:, -1], centred * present * np.sqrt(1 - 1 / present.sum())


def _variance(values: Floats, seed_effects: Floats, scans: int) -> tuple[float, float]:
    """Return the variance of a `_jackknife`'s value, and its degrees of freedom."""
    people, seeds = len(values) - 1, int(seed_effects.any(0).sum())
    # A few people can agree by chance, so it is at least what one changed answer would give.
    of_people = max((people - 1) * values[:-1].var(), 1 / scans**2)
    # Seeds differ partly by the luck of their answers, which people already account for.
    luck = (people - 1) * seed_effects[:-1].var(0).sum()
    of_seeds = max(np.square(seed_effects[-1]).sum() - luck, 0)
    variance = of_people + of_seeds
    return variance, variance / (of_people / (people - 1) + of_seeds / max(seeds - 1, 1))


def _has_people(people: Indices) -> bool:
    return bool(0 <= people.min() < people.max())


def _quantile(freedom: float) -> float:
    return float(stdtrit(freedom, (1 + CONFIDENCE) / 2))
