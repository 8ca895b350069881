"""A short run of `python -m benchmarks.coverage`."""

import pytest

from benchmarks.coverage import DESIGNS, measured_rates
from fer3dnet.evaluation.metrics import balanced_accuracy


@pytest.mark.parametrize(
    ("design", "experiments"),
    [
        ("One split, 40 people", 500),
        ("One split, 5 people", 500),
        ("Three seeds, each testing 40 of 100 people", 400),
        ("100 rounds of ten folds of 60 people", 100),
    ],
)
def test_intervals_cover_the_truth_and_equal_methods_are_seldom_told_apart(design, experiments):
    rates = measured_rates(DESIGNS[design], balanced_accuracy, experiments)
    chance = 2.5 * (0.05 * 0.95 / experiments) ** 0.5  # What so few experiments may be off by.
    assert rates == pytest.approx([0.95, 0.95, 0.05], abs=chance)
