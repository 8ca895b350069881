"""Two classes of one's own, through every command."""

from pathlib import Path

import pytest
import yaml

from fer3dnet import load_model
from fer3dnet.core.files import csv_cell
from tests.helpers import NARROW, SMALL, command, read_csv, read_json, refusal

ODD = '=Größe, <b>"50%" $x^$ ${y} |_'
CLASSES = [ODD, "pain"]


@pytest.fixture(scope="module")
def data(sets, shared):
    def make(folder):
        spellings = {"NE": ['"' + ODD.replace('"', '""') + '"'] * 2, "SU": ["pain", " pain\u200b"]}
        rows = [
            f"{path},{path.parent.name},{names[number % 2]}"
            for code, names in spellings.items()
            for number, path in enumerate(sorted(sets.studio.rglob(f"*_{code}*.wrl")))
        ]
        folder.mkdir()
        (folder / "list.csv").write_text("\n".join(["file,subject,label", *rows]), "utf-8")

    return ["data=manifest", f"data.root={shared('labels', make) / 'list.csv'}"]


@pytest.fixture(scope="module", params=["train", "baseline"])
def labelled_run(request, data, shared):
    more = {
        "train": [*NARROW, *SMALL, "trainer.max_steps=40"],
        "baseline": ["baseline.tuning_folds=2", "baseline.landmarks=geometric"],
    }[name := request.param]
    return shared(f"labels-{name}", lambda out: command(name, *data, *more, f"run_dir={out}"))


def test_they_are_learnt_and_reported_as_text(labelled_run):
    metrics = read_json(labelled_run / "metrics.json")
    assert metrics["classes"] == CLASSES
    assert metrics["test"]["accuracy"] > 0.8
    report = (labelled_run / "report.html").read_text("utf-8")
    assert "Größe, &lt;b&gt;" in report
    assert ODD not in report


def test_predict_names_them_and_writes_no_formula(labelled_run, sets):
    neutral = next(sets.mesh.parent.glob("*NE00*.wrl"))
    command("predict", labelled_run, neutral, sets.mesh, "-o", "out.csv")
    rows = read_csv("out.csv")
    assert list(rows[0])[2:4] == [f"'{ODD}", "pain"]
    assert [csv_cell(row["emotion"]) for row in rows] == CLASSES
    assert list(load_model(labelled_run).predict(neutral)[0].probabilities) == CLASSES


def test_evaluate_and_compare_read_them_again(labelled_run, run):
    command("evaluate", f"checkpoint={labelled_run}", "run_dir=out")
    before, after = (read_json(Path(each, "metrics.json")) for each in (labelled_run, "out"))
    assert before["test"]["confusion"] == after["test"]["confusion"]
    command("compare", labelled_run, "out", run, "-o", "table.csv")
    own, again, emotions = read_csv("table.csv")[:3]
    assert [row["Expressions"] for row in (own, again, emotions)] == ["2", "2", "7"]
    assert float(own["Balanced accuracy, %"]) == pytest.approx(100 * before["test"]["accuracy"])
    assert (again["Paired scans"], float(again["Paired difference"])) == ("6", 0)
    assert emotions["Paired scans"] == ""  # The same files, but it answered other questions.


def test_a_set_without_any_of_the_classes_or_with_one_is_refused(labelled_run, sets, data):
    line = ["evaluate", f"checkpoint={labelled_run}", *sets.cross]
    assert "of untrained classes" in refusal(*line)
    assert "at least two classes" in refusal("train", *data, "data.only=[Pain]")
    assert "it has no class joy, only" in refusal("train", *data, "data.only=[pain,joy]")


@pytest.mark.parametrize(
    "only", ["[étonné,neutral]", "[ étonné, 'neutral' ]", "['étonné',neutral]"]
)
def test_a_list_of_classes_may_have_accents(only, capsys):
    command("train", f"data.only={only}", "--cfg", "job", "-p", "data.only")
    assert yaml.safe_load(capsys.readouterr().out) == ["étonné", "neutral"]
