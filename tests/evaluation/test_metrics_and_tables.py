import numpy as np
import pytest

from fer3dnet.evaluation.answers import Answer, scored
from fer3dnet.reports.tables import as_latex, as_markdown


def answer(number, truth, probabilities=(), subject=None, level=None):
    said = "abc"[np.argmax(probabilities)] if probabilities else None
    return Answer(f"{number}.obj", subject, level, truth, said, probabilities)


def test_metrics_on_a_worked_example_with_an_absent_class():
    said = [[0.9, 0.1, 0], [0.9, 0.1, 0], [0.3, 0.7, 0], [0.3, 0.7, 0]]
    found = scored([*map(answer, range(4), "aaab", said, [None] * 4, [None, 2, 2, 3])], "abc")
    assert found["confusion"] == [[2, 1, 0], [0, 1, 0], [0, 0, 0]]
    assert found["accuracy"] == 0.75
    assert found["balanced_accuracy"] == pytest.approx((2 / 3 + 1) / 2)
    assert found["macro_f1"] == pytest.approx((4 / 5 + 2 / 3) / 2)
    assert found["calibration_error"] == pytest.approx((0.1 + 0.2) / 2)
    assert found["recall"] == pytest.approx({"a": 2 / 3, "b": 1})
    assert found["recall_by_level"] == {"2": 0.5, "3": 1}
    assert found["intervals"] is None


def test_failing_costs_as_much_as_being_wrong():
    right = [answer(0, "a", [1, 0]), answer(1, "b", [0, 1])]
    wrong, failed = (scored([*right, answer(2, "a", said)], "ab") for said in ([0, 1], ()))
    for name in ("accuracy", "balanced_accuracy", "macro_f1", "recall"):
        assert wrong[name] == failed[name]


def test_intervals_resample_subjects_so_repeated_scans_add_no_certainty():
    def interval(repeats):
        people = enumerate(np.repeat(np.arange(40), repeats))
        answers = [answer(n, "a", [person % 2, 0.5], f"s{person}") for n, person in people]
        return scored(answers, "ab")["intervals"]["accuracy"]

    assert interval(25) == pytest.approx(interval(1))
    assert interval(1) == pytest.approx([0.35, 0.65], abs=0.005)


def test_a_perfect_score_on_few_scans_is_not_certain():
    answers = [answer(number, "a", [1, 0], f"s{number % 5}") for number in range(35)]
    low, high = scored(answers, "ab")["intervals"]["accuracy"]
    assert high == pytest.approx(1)
    assert low < 0.025 ** (1 / 35)  # The exact limit, were the scans independent.


def test_text_stays_text_in_markdown_and_latex():
    table = [["a"], [r"<b>|\input{x}_50%"]]
    assert r"\<b\>\|\\input{x}_50%" in as_markdown(table)
    assert r"$<$b$>$$|$\textbackslash{}input\{x\}\_50\%" in as_latex(table)
