import numpy as np
import pytest

from fer3dnet.reports.comparison import Run, as_latex, as_markdown, comparison_table
from fer3dnet.reports.metrics import score


def test_metrics_on_a_worked_example_with_an_absent_class():
    chances = np.array([[0.9, 0.1, 0], [0.9, 0.1, 0], [0.3, 0.7, 0], [0.3, 0.7, 0]])
    found = score(np.array([0, 0, 0, 1]), chances, [None] * 4, [None, 2, 2, 3], "abc")
    assert found["confusion"] == [[2, 1, 0], [0, 1, 0], [0, 0, 0]]
    assert found["accuracy"] == 0.75
    assert found["balanced_accuracy"] == pytest.approx((2 / 3 + 1) / 2)
    assert found["macro_f1"] == pytest.approx((4 / 5 + 2 / 3) / 2)
    assert found["calibration_error"] == pytest.approx((0.1 + 0.2) / 2)
    assert found["recall"] == pytest.approx({"a": 2 / 3, "b": 1})
    assert found["recall_by_level"] == {"2": 0.5, "3": 1}
    assert found["intervals"] is None


def test_intervals_resample_subjects_so_repeated_scans_add_no_certainty():
    def interval(repeats):
        people = np.repeat(np.arange(40), repeats)
        names, chances = [f"s{person}" for person in people], np.eye(2)[people % 2]
        return score(0 * people, chances, names, [None] * len(people), "ab")["intervals"][
            "accuracy"
        ]

    assert interval(25) == interval(1) == pytest.approx([0.35, 0.65], abs=0.026)


def run_of(kernel, seed, accuracy):
    test = {"accuracy": accuracy, "intervals": None, "simulated": True, "shares_subjects": False}
    settings = {"scans": "x", "seed": seed, "model": {"kernel": kernel}, "data": {"kind": "bu3dfe"}}
    split = {"train": ["a", "b"], "val": ["c"], "test": ["d", "e"]}
    return Run(settings, {"classes": "1234567", "test": test}, split)


def test_runs_are_grouped_by_method_and_subtracted_seed_by_seed():
    runs = [run_of(3, 0, 0.5), run_of(3, 1, 0.7), run_of(7, 1, 0.73), run_of(7, 0, 0.51)]
    _, first, second = comparison_table(runs, "accuracy")
    assert first[:6] == [
        "model.kernel=3",
        "simulated, BU-3DFE layout",
        "7E",
        "60:40",
        "2",
        "60.0 ± 14.1",
    ]
    assert second[-1] == "+2.0 (-10.7 to 14.7)"


def test_text_stays_text_in_markdown_and_latex():
    table = [["a"], [r"<b>|\input{x}_50%"]]
    assert r"\<b\>\|\\input{x}_50%" in as_markdown(table)
    assert r"$<$b$>$$|$\textbackslash{}input\{x\}\_50\%" in as_latex(table)
