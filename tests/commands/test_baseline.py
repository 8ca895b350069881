import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

import fer3dnet
from fer3dnet.baseline import corpus
from fer3dnet.core.emotions import EMOTIONS
from fer3dnet.headmodel.model import load_head_model
from fer3dnet.simulate.layouts import simulate
from tests.commands.calibration import best_temperature
from tests.helpers import command, read_csv, read_json, refusal

QUICK = ["baseline.tuning_folds=2"]
SHAPE = [*QUICK, "baseline.descriptors=[meshhos]", "baseline.landmarks=geometric"]


@pytest.fixture(scope="module")
def baseline_run(sets, shared):
    line = ["baseline", *sets.data, *sets.cross, *QUICK]
    return shared("baseline", lambda folder: command(*line, f"run_dir={folder}"))


@pytest.fixture(scope="module")
def twelve(tmp_path_factory):
    """The people of `sets.studio` and four more, without textures."""
    root = tmp_path_factory.mktemp("twelve") / "set"
    simulate(root, "bu3dfe", load_head_model(), subjects=12, seed=1, levels=(3,))
    return root


def chances(rows):
    return np.array([[float(row[emotion]) for emotion in EMOTIONS] for row in rows])


def uncalibrated(probabilities, run):
    scores = probabilities ** fer3dnet.load_model(run).classifier.temperatures[1]
    return scores / scores.sum(1, keepdims=True)


def assert_predict_repeats(run):
    rows = [row for row in read_csv(Path(run, "predictions.csv")) if row["part"] != "val"][::4]
    command("predict", Path(run, "best.ckpt"), *(row["file"] for row in rows), "-o", "out.csv")
    assert chances(read_csv("out.csv")) == pytest.approx(chances(rows), abs=2e-3)


def test_one_command_writes_the_papers_tables_and_figure(baseline_run, run):
    metrics, tables = read_json(baseline_run / "metrics.json"), baseline_run / "tables.md"
    text = tables.read_text("utf-8")
    assert re.findall(r"## Table (\d)", text) == list("123457")
    assert "simulated scans" in text
    assert f"SIFT + HSOG + meshHOG + meshHOS ({100 * metrics['test']['accuracy']:.2f})" in text
    assert metrics["test"]["balanced_accuracy"] > 0.3
    assert len(set(metrics["baseline"]["ranking"]["hsog"]["anger"])) == 15
    assert metrics["baseline"]["landmarks_saw_tested_subjects"] == 0
    assert read_json(baseline_run / "split.json") == read_json(run / "split.json")
    assert "Table 5" in (baseline_run / "report.html").read_text("utf-8")


def test_a_saved_baseline_is_plain_and_predicts_as_it_scored(baseline_run, sets):
    assert torch.load(baseline_run / "best.ckpt", weights_only=True)["fer3dnet"]["baseline"]
    assert_predict_repeats(baseline_run)
    (cloud,) = fer3dnet.load_model(baseline_run).predict(fer3dnet.read_scan(sets.grid).vertices)
    assert sum(cloud.probabilities.values()) == pytest.approx(1)
    model, scan = fer3dnet.load_model(baseline_run), fer3dnet.read_scan(sets.mesh)
    from_scan, from_path = model.predict([scan, sets.mesh])
    assert from_scan.probabilities == pytest.approx(from_path.probabilities, abs=1e-4)
    with pytest.raises(fer3dnet.InputError, match="only a network has features"):
        model.embed(scan)
    assert "holds a baseline" in refusal("export", baseline_run, "-o", "model.onnx")


def test_compare_pairs_the_baseline_with_the_networks(baseline_run, run, robust_run):
    command("compare", run, robust_run, baseline_run, "-o", "table.csv")
    rows = read_csv("table.csv")[:3]
    names = [row["Method"] for row in rows]
    assert names[0].startswith("paper quick model.width=0.0625")
    assert names[1].startswith("robust quick model.width=0.0625")
    assert names[2] == "Li et al. baseline.tuning_folds=2"
    first, *_, last = (float(row["Balanced accuracy, %"]) for row in rows)
    assert float(rows[2]["Paired difference"]) == pytest.approx(last - first, abs=1e-3)
    assert rows[2]["Paired scans"] == "21"


def test_evaluate_repeats_a_baselines_own_answers(baseline_run):
    command("evaluate", f"checkpoint={baseline_run}", "run_dir=out")
    before = [row for row in read_csv(baseline_run / "predictions.csv") if row["part"] != "val"]
    after = read_csv("out/predictions.csv")
    assert [(r["file"], r["emotion"]) for r in after] == [(r["file"], r["emotion"]) for r in before]
    assert chances(after) == pytest.approx(chances(before), abs=2e-3)


def test_the_fused_scores_are_calibrated_on_the_cross_validation(baseline_run):
    rows = [row for row in read_csv(baseline_run / "predictions.csv") if row["part"] == "val"]
    assert best_temperature(rows) == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize(
    ("protocol", "tunings"),
    [(["split=li2"], 1), (["split=li3"], 2), (["split=li2", "baseline.tuning=each_fold"], 4)],
)
def test_no_svm_is_tuned_or_trained_on_those_it_tests(twelve, protocol, tunings, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # So that the folds run in order.
    tuned, used = {}, []
    tune, train = corpus.Corpus.tune, corpus.Corpus.train

    def tune_spy(self, distances, rows, folds):
        result = tune(self, distances, rows, folds)
        tuned[id(result[0])] = set(self.subjects[rows]), result
        return result

    def train_spy(self, distances, rows, tuning):
        used.append(set(self.subjects[rows]) | tuned[id(tuning)][0])
        return train(self, distances, rows, tuning)

    monkeypatch.setattr(corpus.Corpus, "tune", tune_spy)
    monkeypatch.setattr(corpus.Corpus, "train", train_spy)
    folds = ["split.subjects=8", "split.folds=2", "split.rounds=2"]
    data = ["data=bu3dfe", f"data.root={twelve}", "data.neutral=false"]
    command("baseline", *data, *protocol, *folds, *SHAPE, "run_dir=out")
    splits, metrics = read_json("out/splits.json"), read_json("out/metrics.json")
    assert [set(split["test"]) & seen for split, seen in zip(splits, used[:4], strict=True)] == [
        set()
    ] * 4
    assert (len(tuned), metrics["trainings"], metrics["test"]["count"]) == (tunings, 4, 96)


def test_a_cascade_that_saw_tested_subjects_says_so(sets, capsys):
    folds = ["split=kfold", "split.folds=2", "baseline.descriptors=[sift]"]
    command("baseline", *sets.data, *QUICK, *folds, "run_dir=out")
    assert "saw 4 subjects who are tested" in capsys.readouterr().out
    assert "learnt from all its data" in refusal("evaluate", "checkpoint=out")


def test_a_failed_scan_is_wrong_in_every_round_and_table(sets):
    shutil.copytree(sets.studio, "set", ignore=shutil.ignore_patterns("*.bmp"))
    next(Path("set/F0001").glob("*HA03*.wrl")).write_text("cut")
    folds = ["split=kfold", "split.folds=2", "split.rounds=2"]
    command("baseline", "data=bu3dfe", "data.root=set", *folds, *SHAPE, "run_dir=out")
    test = read_json("out/metrics.json")["test"]
    assert (test["count"], test["failed"]) == (112, 2)
    assert test["accuracy"] == pytest.approx(np.trace(test["confusion"]) / 112)
    assert f"meshHOS ({100 * test['accuracy']:.2f})" in Path("out/tables.md").read_text("utf-8")


def test_scans_without_texture_are_judged_by_shape(sets, run, capsys):
    shutil.copytree(sets.studio, "set")
    split, line = (
        read_json(run / "split.json"),
        ["baseline", "data=bu3dfe", "data.root=set", *QUICK],
    )
    for subject in (split["train"][0], split["test"][0]):
        next(Path("set", subject).glob("*HA03*.bmp")).unlink()
    command(*line, "baseline.fusion=early", "baseline.landmarks=geometric", "run_dir=some")
    assert "2 scans have no texture" in capsys.readouterr().out
    assert read_json("some/metrics.json")["test"]["count"] == 21
    assert_predict_repeats("some")

    for picture in Path("set").rglob("*.bmp"):
        picture.unlink()
    command(*line, "run_dir=none")
    assert "only shape was used" in capsys.readouterr().out
    assert read_json("none/metrics.json")["baseline"]["descriptors"] == ["meshhog", "meshhos"]
    assert re.findall(r"## Table (\d)", Path("none/tables.md").read_text("utf-8")) == list("27")
    again = [*line, "baseline.fusion=early", "baseline.landmarks=geometric", "run_dir=some"]
    assert "differs in textures" in refusal(*again)


def test_missing_textures_of_an_emotion_of_the_tested_or_of_cross_are_no_obstacle(sets, run):
    shutil.copytree(sets.studio, "set", ignore=shutil.ignore_patterns("*FE03*.bmp"))
    for subject in read_json(run / "split.json")["test"][1:]:
        shutil.rmtree(Path("set", subject))
    split = read_json(run / "split.json")
    Path("split.json").write_text(json.dumps(split | {"test": split["test"][:1]}))
    for picture in Path("set", split["test"][0]).glob("*.bmp"):
        picture.unlink()
    shutil.copytree(sets.grid.parent, "other", ignore=shutil.ignore_patterns("*.png"))
    line = ["baseline", "data=bu3dfe", "data.root=set", "split=file", "split.path=split.json"]
    line += ["cross=bosphorus", "cross.root=other", *QUICK, "run_dir=out"]
    command(*line)
    assert re.findall(r"## Table (\d)", Path("out/tables.md").read_text("utf-8")) == list("27")
    metrics = read_json("out/metrics.json")
    assert all(metrics[p]["without_colour"] == metrics[p]["count"] for p in ("test", "cross"))
    shutil.copy(sets.grid.with_suffix(".png"), "other")
    assert "differs in textures" in refusal(*line)


def test_incomplete_subjects_teach_landmarks_and_nothing_else(sets):
    shutil.copytree(sets.studio, "set")
    next(Path("set/F0001").glob("*FE03*.wrl")).unlink()
    data = ["data=bu3dfe", "data.root=set", "data.complete_subjects=true"]
    command(
        "baseline",
        *data,
        "split=kfold",
        "split.folds=3",
        *QUICK,
        "baseline.descriptors=[sift]",
        "run_dir=out",
    )
    assert "F0001" not in Path("out/splits.json").read_text() + Path(
        "out/predictions.csv"
    ).read_text("utf-8")
    section = torch.load("out/best.ckpt", weights_only=True)["fer3dnet"]
    assert "F0001" in section["provenance"]["split"]["train"]
    assert len(section["baseline"]["vectors"]["sift"]) == 49


def test_a_network_of_the_same_split_has_half_the_vote(sets, robust_run):
    line = ["baseline", *sets.data, *sets.cross, *SHAPE]
    command(*line, "run_dir=alone")
    command(*line, f"baseline.network={robust_run}", "run_dir=both")
    alone, network, both = (
        chances(row for row in read_csv(Path(run, "predictions.csv")) if row["part"] != "val")
        for run in ("alone", robust_run, "both")
    )
    alone, both = uncalibrated(alone, "alone"), uncalibrated(both, "both")
    assert both == pytest.approx((alone + network) / 2, abs=2e-3)
    assert_predict_repeats("both")
    assert "has seen" in refusal(*line, f"baseline.network={robust_run}", "seed=1")


@pytest.mark.parametrize(
    ("override", "cause"),
    [
        ("baseline.descriptors=[lbp]", "'sift', 'hsog', 'meshhog' or 'meshhos'"),
        ("baseline.descriptors=[]", "at least 1"),
        ("split=synthetic", "the baseline has none"),
        ("baseline.network=gône (1).ckpt", "gône (1).ckpt: No such file"),
    ],
)
def test_bad_settings_are_refused(sets, override, cause):
    assert cause in refusal("baseline", *sets.data, override)
