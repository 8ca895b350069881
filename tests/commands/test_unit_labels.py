"""Bosphorus's action units as classes, and its poses and occlusions as a test of robustness."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from fer3dnet import load_model
from fer3dnet.encoders import TemplateMaps
from fer3dnet.headmodel.model import load_head_model
from fer3dnet.simulate.layouts import simulate
from tests.helpers import BRIEF, NARROW, SMALL, command, read_csv, read_json, refusal


@pytest.fixture(scope="module")
def units(shared):
    def make(root):
        simulate(
            root, "bosphorus", load_head_model(), 9, 2, action_units=["12L", "12R", "R30", "EYE"]
        )
        for path in [*root.rglob("*_N_N_[123].*"), *root.rglob("*_E_*")]:
            path.unlink()
        next(root.rglob("bs001_O_EYE*.bnt")).write_bytes(b"cut")

    return ["data=bosphorus", f"data.root={shared('units', make)}", "data.labels=action_units"]


@pytest.fixture(scope="module")
def units_run(units, shared):
    line = ["train", *units, "data.robustness=true", *NARROW, *SMALL, "trainer.max_steps=100"]
    return shared("units-run", lambda folder: command(*line, f"run_dir={folder}"))


def test_one_side_of_a_smile_is_told_from_the_other(units_run):
    metrics = read_json(units_run / "metrics.json")
    assert metrics["classes"] == ["neutral", "12L", "12R"]
    assert load_model(units_run).encoder.symmetric is False
    rows = read_csv(units_run / "predictions.csv")
    sided = [row for row in rows if row["part"] == "test" and row["truth"] != "neutral"]
    leads = np.array([2 * float(r[r["truth"]]) - float(r["12L"]) - float(r["12R"]) for r in sided])
    assert (len(leads), np.sum(leads > 0)) in ((8, 7), (8, 8))  # One person hardly smiles.
    assert leads.mean() > 0.25


def manifest(units, labels):
    """List the scans of some of the units under other names."""
    root = Path(units[1].partition("=")[2])
    rows = [
        f"{path},{path.name[:5]},{label}"
        for code, label in labels.items()
        for path in root.rglob(f"*_{code}_0.bnt")
    ]
    Path("list.csv").write_text("\n".join(["file,subject,label", *rows]), "utf-8")
    return ["data=manifest", "data.root=list.csv"]


def test_the_faces_and_not_the_names_say_whether_classes_differ_by_side(units):
    data = manifest(units, {"12L": "mouthSmileLeft", "12R": "mouthSmileRight"})
    command("train", *data, *NARROW, *SMALL, "trainer.max_steps=60", "run_dir=out")
    assert read_json("out/metrics.json")["test"]["accuracy"] >= 7 / 8


def test_a_run_resumes_with_the_halves_that_it_began_with(units, monkeypatch):
    line = ["train", *units, *NARROW, *SMALL, "run_dir=out"]
    with monkeypatch.context() as patched:  # As 0.4.0 did, unless a name had a side.
        patched.setattr(TemplateMaps, "suited_to", lambda encoder, _: encoder)
        command(*line)
    Path("out/metrics.json").unlink()
    command(*line)
    assert read_json("out/metrics.json")["test"]["count"] == 12
    assert load_model("out").encoder.shape[1:] == (32, 16)


def test_classes_that_only_sound_sided_keep_one_half(sets, robust_run):
    labels = {"HA": "left", "SU": "right"}
    rows = [
        f"{path},{path.parent.name},{label}"
        for code, label in labels.items()
        for path in sets.studio.rglob(f"*_{code}*.wrl")
    ]
    Path("list.csv").write_text("\n".join(["file,subject,label", *rows]), "utf-8")
    command("train", "data=manifest", "data.root=list.csv", *NARROW, *SMALL, "run_dir=out")
    assert [load_model(run).encoder.shape[1:] for run in ("out", robust_run)] == [(32, 16)] * 2


def test_a_start_that_cannot_tell_left_from_right_is_refused(units, robust_run):
    message = refusal("train", *units, *BRIEF, f"init={robust_run}")
    assert "12L and 12R differ by side" in message
    data = manifest(units, {"12L": "contempt", "N": "neutral"})
    command("train", *data, *BRIEF, f"init={robust_run}", "run_dir=out")
    assert load_model("out").classes == ("neutral", "contempt")


def with_unusable_harder_scans(units):
    shutil.copytree(units[1].partition("=")[2], "set")
    for path in [*Path("set").rglob("*_O_*.bnt"), *Path("set").rglob("*_YR_*.bnt")]:
        path.write_text(path.name)
    return [*units, "data.root=set", "data.robustness=true"]


def test_a_part_whose_harder_scans_are_all_refused_is_still_scored(units, capsys):
    command("train", *with_unusable_harder_scans(units), *NARROW, *SMALL, "run_dir=out")
    command("evaluate", "checkpoint=out", "run_dir=again")
    for run in ("out", "again"):
        metrics = read_json(f"{run}/metrics.json")
        harder = metrics["test_robustness"]
        assert (metrics["test"]["count"], harder["failed"], harder["accuracy"]) == (12, 8, 0)
    assert capsys.readouterr().out.count("0% right, of 4 (4 refused)") == 4


def test_poses_and_occlusions_are_scored_by_kind_and_never_in_the_headline(units_run, capsys):
    metrics, tested = (read_json(units_run / name) for name in ("metrics.json", "split.json"))
    assert "bs001" in tested["test"]
    harder, rows = metrics["test_robustness"], read_csv(units_run / "predictions.csv")
    counts = {
        kind: (each["count"], each["failed"]) for kind, each in harder["by_condition"].items()
    }
    assert counts == {"occlusion EYE": (4, 1), "yaw R30": (4, 0)}
    right = [row["emotion"] == "neutral" for row in rows if row["part"] == "test_robustness"]
    assert sum(each["right"] for each in harder["by_condition"].values()) == sum(right)
    assert (metrics["train"]["count"], metrics["test"]["count"]) == (12, 12)
    assert "(1 refused)" in (units_run / "report.html").read_text("utf-8")

    command("evaluate", f"checkpoint={units_run}", "run_dir=out")
    assert "occlusion EYE" in capsys.readouterr().out
    assert read_json("out/metrics.json")["test_robustness"] == harder
    command("compare", units_run, "-o", "table.csv")
    assert [row["Answers"] for row in read_csv("table.csv")] == ["12"]


def test_a_baseline_is_scored_under_poses_and_occlusions_too(units):
    shape = ["baseline.tuning_folds=2", "baseline.descriptors=[meshhos]"]
    line = ["baseline", *units, *shape, "baseline.landmarks=geometric", "run_dir=li"]
    assert "evaluate" in refusal(*line, "data.robustness=true")
    command(*line)
    command("evaluate", "checkpoint=li", *units, "data.robustness=true", "run_dir=out")
    metrics = read_json(Path("out/metrics.json"))
    assert (metrics["test"]["count"], metrics["test_robustness"]["count"]) == (12, 8)
    command("evaluate", "checkpoint=li", *with_unusable_harder_scans(units), "run_dir=refused")
    assert read_json("refused/metrics.json")["test_robustness"]["failed"] == 8
