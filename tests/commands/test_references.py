"""`render.reference=neutral`."""

import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import trimesh

from fer3dnet import load_model, read_scan
from fer3dnet.core.emotions import EMOTIONS
from tests.helpers import BRIEF, command, read_csv, read_json, refusal

MARK = "WITH A REFERENCE"


@pytest.fixture(scope="module")
def referenced(sets, shared):
    line = ["train", *sets.robust, *sets.cross, "render.reference=neutral", "trainer.max_steps=60"]
    return shared("referenced", lambda folder: command(*line, f"run_dir={folder}"))


def probabilities(row):
    return np.array([float(row[emotion]) for emotion in EMOTIONS])


def test_a_scan_is_compared_with_another_neutral_scan_of_its_person(referenced, sets):
    rows, metrics = read_csv(referenced / "predictions.csv"), read_json(referenced / "metrics.json")
    for row in rows:
        file, reference = Path(row["file"]), Path(row["reference"])
        assert reference != file
        assert reference.parent == file.parent
        assert "_NE00" in reference.name or "_N_N_" in reference.name
    test = metrics["test"]
    assert (test["count"], test["referenced"], test["left_out"]["classes"]) == (18, 18, ["neutral"])
    assert test["balanced_accuracy"] > 0.4
    takes = Counter(path.parent.name for path in sets.field.rglob("*_N_N_*.bnt"))
    scored = Counter(row["subject"] for row in rows if row["truth"] == "neutral")
    assert {} != scored == {person: count for person, count in takes.items() if count > 1}


def test_a_copy_is_no_reference_and_a_person_without_one_is_still_scored(referenced, sets):
    one, other, _ = read_json(referenced / "split.json")["test"]
    for person, code, name in ((one, "NE", "neutral/a/1"), (one, "NE", "neutral/a/2"),
                               (one, "HA", "happy/a/1"), (other, "HA", "happy/b/1")):  # fmt: skip
        Path("set", name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(next((sets.studio / person).glob(f"*_{code}*.wrl")), f"set/{name}.wrl")
    scan = read_scan("set/neutral/a/1.wrl")
    trimesh.Trimesh(scan.vertices / 1000, scan.triangles).export("set/neutral/a/3.ply")
    line = ["cross=folder", "cross.root=set", "cross.subject_pattern=^([^/]+)/", "run_dir=out"]
    command("evaluate", f"checkpoint={referenced}", *line)
    rows = read_csv("out/predictions.csv")
    found = [(row["subject"], row["truth"], bool(row["reference"])) for row in rows]
    assert found == [("a", "happiness", True), ("b", "happiness", False)]
    assert read_json("out/metrics.json")["cross"]["referenced"] == 1


def test_every_result_says_that_references_were_used(referenced, robust_run, capsys):
    command("evaluate", f"checkpoint={referenced}", "run_dir=out")
    assert capsys.readouterr().out.count(MARK) == 3
    assert read_csv("out/predictions.csv") == read_csv(referenced / "predictions.csv")
    for run, count in ((referenced, 3), (Path("out"), 3), (robust_run, 0)):
        assert (run / "report.html").read_text("utf-8").count(MARK) == count
    for name in ("table.md", "table.csv", "table.tex"):
        command("compare", robust_run, referenced, "-o", name)
        assert Path(name).read_text("utf-8").count("with neutral references") == 2


def test_predict_takes_a_neutral_scan_or_none(referenced, robust_run):
    row = next(row for row in read_csv(referenced / "predictions.csv") if row["part"] == "test")
    line = ["predict", referenced, row["file"], row["reference"]]
    command(*line, "--neutral", row["reference"], "-o", "with.csv")
    command(*line, "-o", "without.csv")
    (face, itself), (face_alone, alone) = read_csv("with.csv"), read_csv("without.csv")
    assert (face["reference"], itself["reference"]) == (row["reference"], "")
    assert probabilities(face) == pytest.approx(probabilities(row), abs=1e-5)
    assert probabilities(face) != pytest.approx(probabilities(face_alone), abs=1e-4)
    assert probabilities(itself) == pytest.approx(probabilities(alone), abs=1e-5)
    assert load_model(referenced).embed(row["file"], row["reference"]).shape[0] == 1

    Path("empty.obj").touch()
    assert "empty.obj: " in refusal(*line, "--neutral", "empty.obj")
    message = refusal("predict", robust_run, row["file"], "--neutral", row["reference"])
    assert "train one with render.reference=neutral" in message


def test_neutral_scans_serve_even_if_they_are_no_class(sets):
    line = ["train", *sets.tiny, "render.reference=neutral", "data.neutral=false", "run_dir=out"]
    command(*line)
    metrics = read_json("out/metrics.json")
    assert (metrics["classes"], metrics["test"]["referenced"]) == (list(EMOTIONS[1:]), 18)
    shutil.copytree(sets.studio, "set", ignore=shutil.ignore_patterns("*NE00*", "*.bmp"))
    assert "needs neutral scans" in refusal(*line, "data.root=set", "run_dir=other")


def test_a_network_that_takes_references_is_scored_without_them_unless_asked(referenced, sets):
    command("evaluate", f"checkpoint={referenced}", "eval.references=false", "run_dir=alone")
    line = ["train", *sets.data, *BRIEF, f"init={referenced}"]
    command(*line, "run_dir=tuned")
    command(*line, "render.reference=neutral", "run_dir=asked")
    scores = [read_json(f"{name}/metrics.json")["test"] for name in ("alone", "tuned", "asked")]
    assert [(each["count"], each["referenced"]) for each in scores] == [(21, 0), (21, 0), (18, 18)]
